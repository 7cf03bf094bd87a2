"""Every manifest, as the API server judges it."""

import json

import pytest
import yaml

from daskmlp.kubernetes import cluster_spec

from .editing import edit

pytestmark = pytest.mark.kubernetes


def build(plane, folder):
    return {doc["kind"]: doc for doc in yaml.safe_load_all(plane.kubectl("kustomize", folder))}


def roles(manifest):
    spec = manifest["spec"]
    if manifest["kind"] == "DaskJob":
        spec = spec["cluster"]["spec"] | {"runner": spec["job"]}
    return {role: value["spec"] for role, value in spec.items()}


def dry_run(plane, manifest):
    """Check a Dask resource, then its pod specs as plain Pods, which are checked more closely."""
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": role}, "spec": dict(spec)}
        for role, spec in roles(manifest).items()
    ]
    for pod in pods:
        pod["spec"].pop("serviceAccountName", None)  # A dry run does not create it.
    items = {"apiVersion": "v1", "kind": "List", "items": [manifest, *pods]}
    options = "--dry-run=server", "--validate=strict", "--warnings-as-errors"
    plane.kubectl("create", *options, "--filename=-", manifest=items)


@pytest.mark.parametrize("folder", ["train", "predict", "notebook"])
@pytest.mark.parametrize("components", [["volume"], ["s3"], ["volume", "s3", "gpu"]], ids="+".join)
def test_every_pod_spec_passes_a_dry_run(control_plane, deploy, folder, components):
    lines = "".join(f"  - ../components/{name}\n" for name in components)
    edit(deploy / folder / "kustomization.yaml", "  - ../components/volume\n", lines)
    built = build(control_plane, deploy / folder)
    manifest = built.get("DaskJob") or built["DaskCluster"]
    dry_run(control_plane, manifest)

    containers = {role: spec["containers"][0] for role, spec in roles(manifest).items()}
    assert len({container["image"] for container in containers.values()}) == 1
    with_card = [r for r, c in containers.items() if "nvidia.com/gpu" in c["resources"]["limits"]]
    assert with_card == (["worker"] if "gpu" in components else [])


def test_cluster_spec_is_the_cluster_of_the_manifests(control_plane, deploy):
    everything = "components/volume\n  - ../components/s3\n  - ../components/gpu"
    edit(deploy / "notebook" / "kustomization.yaml", "components/volume", everything)
    shipped = build(control_plane, deploy / "notebook")["DaskCluster"]
    image = roles(shipped)["worker"]["containers"][0]["image"]
    options = {"gpu": True, "claim": "daskmlp-data", "secret": "daskmlp-s3"}
    ours = cluster_spec("notebook-mlp", image, workers=1, **options)
    assert ours["spec"] == shipped["spec"]
    dry_run(control_plane, cluster_spec("x" * 53, image, env={"A": "b"}, **options))


def test_a_new_name_and_size_reach_every_field_that_depends_on_them(control_plane, deploy):
    edit(deploy / "train" / "kustomization.yaml", "namePrefix: train-1-", "namePrefix: churn-")
    edit(deploy / "train" / "settings.yaml", "replicas, value: 2", "replicas, value: 7")
    built = build(control_plane, deploy / "train")
    assert '"mlp' not in json.dumps(built)
    assert built["Role"]["rules"][0]["resourceNames"] == ["churn-mlp-runner"]
    own_pods = {"matchLabels": {"dask.org/cluster-name": "churn-mlp"}}
    assert built["NetworkPolicy"]["spec"]["podSelector"] == own_pods
    assert built["NetworkPolicy"]["spec"]["ingress"] == [{"from": [{"podSelector": own_pods}]}]
    env = roles(built["DaskJob"])["runner"]["containers"][0]["env"]
    assert {"name": "DASK_DASKMLP__EXPECTED_WORKERS", "value": "7"} in env
