import pytest

from daskmlp.kubernetes import cluster_spec


def container(spec, role):
    return spec["spec"][role]["spec"]["containers"][0]


def test_sizes_reach_the_workers():
    spec = cluster_spec("a", "daskmlp:1", workers=5, cpus=3, memory="1.5Gi", scratch="20G")
    assert spec["spec"]["worker"]["replicas"] == 5
    assert container(spec, "worker")["resources"] == {
        "limits": {"cpu": "3", "memory": "1.5Gi"},
        "requests": {"ephemeral-storage": "20G"},
    }


def test_the_scheduler_gets_no_card_no_storage_and_no_outside_address():
    spec = cluster_spec("a", "daskmlp:1", gpu=True, claim="data", secret="keys")
    assert spec["spec"]["scheduler"] == cluster_spec("a", "daskmlp:1")["spec"]["scheduler"]
    assert spec["spec"]["scheduler"]["service"]["type"] == "ClusterIP"


@pytest.mark.parametrize("role", ["scheduler", "worker"])
def test_environment_values_are_not_expanded(role):
    spec = cluster_spec("a", "daskmlp:1", env={"NOTE": "$(HOME) costs $5"})
    assert {"name": "NOTE", "value": "$$(HOME) costs $$5"} in container(spec, role)["env"]


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        *[("name", name) for name in ["x" * 54, "", "Churn", "1st", "a-", "a.b", "{HOME}", "a\n"]],
        *[("memory", size) for size in ["4GB", "4", "400m", "0Gi", 4]],
        ("scratch", "lots"),
        ("image", ""),
        ("image", None),
        ("workers", -1),
        ("workers", True),
        ("cpus", 0),
        ("cpus", 0.5),
    ],
)
def test_what_could_never_start_is_refused(argument, value):
    with pytest.raises(ValueError, match=f"^{argument} must be"):
        cluster_spec(**{"name": "a", "image": "daskmlp:1", argument: value})
