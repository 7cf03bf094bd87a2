import os
import shutil

import numpy as np
import pandas as pd
import pytest

from .control_plane import REPOSITORY, ControlPlane, until


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    if "PRIVATE_HOSTS" not in os.environ:
        pytest.fail("Run these tests with tests/kubernetes/run, which isolates them.")
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as plane:
        plane.start()
        plane.kubectl("apply", "--kustomize", REPOSITORY / "deploy" / "setup")
        until(lambda: "spec" in plane.get("pods", "client") and plane.kubelet.pods, "the client")
        until(lambda: plane.get("serviceaccounts", "default")["kind"] != "Status", "an account")
        yield plane


@pytest.fixture
def plane(control_plane):
    """The control plane, for a test that starts pods. A failure shows the end of their logs."""
    pods = control_plane.folder / "pods"
    earlier = set(pods.iterdir())
    yield control_plane
    for folder in sorted(set(pods.iterdir()) - earlier):
        print(f"--- {folder.name}\n{(folder / 'log').read_text()[-3000:]}")
    control_plane.clear()


@pytest.fixture
def deploy(tmp_path):
    """A copy of the shipped manifests, to edit as a user would."""
    return shutil.copytree(REPOSITORY / "deploy", tmp_path / "deploy")


@pytest.fixture
def table():
    """Two classes that no straight line separates."""
    x, y = np.random.default_rng(0).normal(size=(2, 4000))
    return pd.DataFrame({"x": x, "y": y, "label": np.where(x * y > 0, "same", "opposite")})


@pytest.fixture
def volume(plane, table):
    """The folder behind /data, with the files that the shipped jobs name."""
    folder = plane.kubelet.claim("daskmlp-data")
    for path in folder.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    table.to_csv(folder / "train.csv", index=False)
    table.drop(columns="label").to_csv(folder / "new.csv", index=False)
    return folder
