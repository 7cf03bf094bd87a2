"""A cluster spec for dask-kubernetes, whose own default runs commands that Dask no longer has."""

import re
from collections.abc import Mapping
from typing import Any

__all__ = ["cluster_spec"]

# The operator appends "-scheduler", and a Service's name holds 63 characters.
_NAME = re.compile(r"[a-z]([a-z0-9-]{0,51}[a-z0-9])?")
# With no unit it would be bytes, and with "m" thousandths of one: neither is ever meant.
_SIZE = re.compile(r"(?=[0-9.]*[1-9])[0-9]+(\.[0-9]+)?[MGT]i?")
_PORTS = {"tcp-comm": 8786, "http-dashboard": 8787}


def cluster_spec(
    name: str,
    image: str,
    *,
    workers: int = 2,
    cpus: int = 2,
    memory: str = "4Gi",
    scratch: str = "10Gi",
    gpu: bool = False,
    claim: str | None = None,
    secret: str | None = None,
    env: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Describe a Dask cluster for ``KubeCluster(custom_cluster_spec=...)``.

    Parameters
    ----------
    name : str
        Up to 53 lowercase letters, digits and hyphens, starting with a letter.
    image : str
        The image of the scheduler and the workers, with the same daskmlp as this process.
    workers : int, default 2
        How many workers start.
    cpus : int, default 2
        Each worker's cores, and so its threads.
    memory : str, default "4Gi"
        Each worker's memory, for Kubernetes and for Dask.
    scratch : str, default "10Gi"
        The local disk that each worker asks for, to spill a shuffle to.
    gpu : bool, default False
        Give each worker one NVIDIA card. The image needs the ``cuda`` extra.
    claim : str, optional
        A PersistentVolumeClaim that the workers mount at ``/data``.
    secret : str, optional
        A Secret whose keys become the workers' environment variables, such as S3 credentials.
    env : mapping of str to str, optional
        Environment variables for the scheduler and the workers, taken literally.

    Returns
    -------
    dict
        A ``DaskCluster``, which may be edited further.

    Raises
    ------
    ValueError
        For a value that the operator would accept, only for the cluster never to start.

    Examples
    --------
    >>> spec = cluster_spec("churn", "daskmlp:0.2.0", workers=4, claim="daskmlp-data")
    >>> cluster = KubeCluster(custom_cluster_spec=spec, namespace="daskmlp")  # doctest: +SKIP
    """
    _require("name", name, _NAME, "up to 53 lowercase letters, digits and inner hyphens")
    _require("image", image, re.compile(r"\S+"), "an image's name, such as 'daskmlp:0.2.0'")
    _require("memory", memory, _SIZE, "a size as Kubernetes writes it, such as '4Gi'")
    _require("scratch", scratch, _SIZE, "a size as Kubernetes writes it, such as '10Gi'")
    for argument, count, least in ("workers", workers, 0), ("cpus", cpus, 1):
        if type(count) is not int or count < least:
            raise ValueError(f"{argument} must be an integer of at least {least}, not {count!r}.")

    scheduler, worker = _scheduler(image), _worker(image, cpus, memory, scratch)
    for role in scheduler, worker:
        # Kubernetes would expand $(NAME) in a value.
        for key, value in (env or {}).items():
            variable = {"name": key, "value": str(value).replace("$", "$$")}
            role["containers"][0].setdefault("env", []).append(variable)
    (container,) = worker["containers"]
    if gpu:
        container["resources"]["limits"]["nvidia.com/gpu"] = "1"
        worker["tolerations"] = [
            {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
        ]
    if claim:
        worker["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": claim}})
        container["volumeMounts"].append({"name": "data", "mountPath": "/data"})
    if secret:
        container["envFrom"] = [{"secretRef": {"name": secret}}]
    return {
        "apiVersion": "kubernetes.dask.org/v1",
        "kind": "DaskCluster",
        # The operator copies the label to the pods, where a NetworkPolicy looks for it.
        "metadata": {"name": name, "labels": {"daskmlp/interactive": "true"}},
        "spec": {
            "scheduler": {"spec": scheduler, "service": _service(name)},
            "worker": {"replicas": workers, "spec": worker},
        },
    }


def _require(argument: str, value: object, pattern: re.Pattern[str], meaning: str) -> None:
    if not (isinstance(value, str) and pattern.fullmatch(value)):
        raise ValueError(f"{argument} must be {meaning}, not {value!r}.")


def _scheduler(image: str) -> dict[str, Any]:
    return _pod(
        name="scheduler",
        image=image,
        args=["dask", "scheduler"],
        ports=[{"name": n, "containerPort": port, "protocol": "TCP"} for n, port in _PORTS.items()],
        # Patient, since a busy scheduler must not drop out of its Service.
        readinessProbe={
            "httpGet": {"path": "/health", "port": "http-dashboard"},
            "periodSeconds": 5,
            "timeoutSeconds": 5,
            "failureThreshold": 24,
        },
        resources={"limits": {"cpu": "1", "memory": "2Gi"}},
    )


def _worker(image: str, cpus: int, memory: str, scratch: str) -> dict[str, Any]:
    pod = _pod(
        name="worker",
        image=image,
        args=[
            "dask",
            "worker",
            "--name=$(DASK_WORKER_NAME)",
            "--nthreads=$(WORKER_CPUS)",
            "--memory-limit=$(WORKER_MEMORY)",
            "--local-directory=/scratch",
        ],
        # Read from the limits, so that the two agree even after the spec is edited.
        env=[
            {"name": variable, "valueFrom": {"resourceFieldRef": {"resource": f"limits.{limit}"}}}
            for variable, limit in [("WORKER_CPUS", "cpu"), ("WORKER_MEMORY", "memory")]
        ],
        resources={
            "limits": {"cpu": str(cpus), "memory": memory},
            "requests": {"ephemeral-storage": scratch},
        },
        volumeMounts=[{"name": "scratch", "mountPath": "/scratch"}],
    )
    return pod | {"volumes": [{"name": "scratch", "emptyDir": {}}]}


def _pod(**container: Any) -> dict[str, Any]:
    """Return a pod of one container that meets the "restricted" Pod Security Standard."""
    unprivileged = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    return {
        "automountServiceAccountToken": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 1000,
            "runAsGroup": 1000,
            "fsGroup": 1000,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container | {"securityContext": unprivileged}],
    }


def _service(name: str) -> dict[str, Any]:
    return {
        # Whoever reaches a scheduler can run code on it, so it gets no outside address.
        "type": "ClusterIP",
        "selector": {"dask.org/cluster-name": name, "dask.org/component": "scheduler"},
        "ports": [
            {"name": n, "port": port, "targetPort": n, "protocol": "TCP"}
            for n, port in _PORTS.items()
        ],
    }
