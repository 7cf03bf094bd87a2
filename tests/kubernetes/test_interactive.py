"""The autoscaling cluster and the notebook, under the real operator."""

import re
import shutil
import time

import dask
import pandas as pd
import pytest
import yaml

from .control_plane import REPOSITORY, until
from .editing import edit

pytestmark = pytest.mark.kubernetes

GUIDE = (REPOSITORY / "docs" / "kubernetes.md").read_text()
OWN_CLUSTER, STANDING_CLUSTER = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)


def test_the_notebook_cluster_grows_with_work_and_keeps_to_its_limits(plane, deploy):
    edit(deploy / "notebook" / "autoscaler.yaml", "maximum: 8", "maximum: 2")
    edit(deploy / "notebook" / "settings.yaml", "4Gi", "3Gi")
    plane.kubectl("apply", "--kustomize", deploy / "notebook")
    names = {}
    # Naming the guide's setting here undoes it afterwards.
    with dask.config.set({"distributed.comm.timeouts.connect": 120, "daskmlp.expected-workers": 0}):
        exec(STANDING_CLUSTER, names)
    with names["client"] as client:
        work = client.map(time.sleep, [1] * 900, pure=False)
        client.wait_for_workers(2, timeout=150)
        workers = client.scheduler_info()["workers"].values()
        client.cancel(work)
    assert [(w["nthreads"], w["memory_limit"]) for w in workers] == [(2, 3 * 2**30)] * 2


def run_as_client(plane, *command):
    """Run a command to success in a pod like the shipped client, and return its log."""
    pod = next(yaml.safe_load_all((REPOSITORY / "deploy" / "setup" / "client.yaml").read_text()))
    pod["metadata"]["name"] = "guest"
    pod["spec"]["restartPolicy"] = "Never"
    pod["spec"]["containers"][0] |= {
        "args": command,
        "env": [
            {"name": "DASKMLP_STORAGE", "value": "/data"},
            {"name": "DASK_KUBERNETES__RESOURCE_TIMEOUT", "value": "15"},
        ],
    }
    for _ in range(3):
        plane.kubectl("create", "--filename=-", manifest=pod)
        guest = until(lambda: plane.kubelet.pod("guest"), "the pod")
        until(lambda guest=guest: guest.phase != "Running", "the command", seconds=240)
        # Two of the operator's handlers race to set a cluster's phase, and the wrong one can win.
        if "not actioned after 15" not in guest.log.read_text():
            break
        plane.clear()
    assert guest.phase == "Succeeded"
    return guest.log.read_text()


def test_the_guide_starts_a_cluster_of_its_own(plane):
    use = "print('Sum:', client.submit(sum, [1, 2]).result()); cluster.close()"
    assert "Sum: 3" in run_as_client(plane, "python", "-c", OWN_CLUSTER + use)


def test_the_notebook_runs(plane, volume):
    shutil.copy(REPOSITORY / "notebooks" / "4-kubernetes.ipynb", volume)
    run_as_client(plane, "jupyter", "execute", "/data/4-kubernetes.ipynb")
    (path,) = volume.glob("*/predictions.parquet")
    predictions = pd.read_parquet(path)
    assert (predictions["prediction"] == predictions["ring"]).mean() > 0.95
    assert not plane.get("daskclusters")["items"]
