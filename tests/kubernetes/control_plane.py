"""A real etcd, API server, controller manager and Dask operator, on loopback."""

import importlib.util
import json
import os
import secrets
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .kubelet import Kubelet

REPOSITORY = Path(__file__).parents[2]
SERVER = "https://127.0.0.1:6443"
NAMESPACE = "daskmlp"


def until(condition, what, seconds=150):
    """Return the first true value of `condition`. The limit allows for a very busy machine."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}."
        time.sleep(0.1)
    return value


class ControlPlane(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.certificate = folder / "apiserver.crt"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("KUBERNETES_SERVICE")}
        self.env = {k: v for k, v in self.env.items() if not k.lower().endswith("_proxy")}
        self.env |= {"KUBECONFIG": str(folder / "kubeconfig"), "KUBECACHEDIR": str(folder)}

    def start(self):
        self._start_api()
        self._spawn(
            "controllers",
            "kube-controller-manager",
            "--kubeconfig=kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
            "--controllers=deployment,replicaset,garbagecollector,serviceaccount,namespace",
        )
        operator = ["-m", "dask_kubernetes.operator.controller", "--all-namespaces", "--standalone"]
        self._spawn("operator", sys.executable, "-m", "kopf", "run", *operator)
        # What the image has on its PATH, beyond this environment.
        (programs := self.folder / "bin").mkdir()
        (programs / "daskmlp-job").symlink_to(REPOSITORY / "deploy" / "daskmlp_job.py")
        self.kubelet = Kubelet(self.api, self.folder, self.certificate, programs)
        self.kubelet.start()
        self.callback(self.kubelet.join)
        self.callback(self.kubelet.stopping.set)

    def kubectl(self, *arguments, manifest=None):
        done = subprocess.run(
            ["kubectl", f"--namespace={NAMESPACE}", *map(str, arguments)],
            input=manifest and json.dumps(manifest),
            env=self.env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, kind, name=""):
        group = "apis/kubernetes.dask.org/v1" if kind.startswith("dask") else "api/v1"
        return self.api.get(f"/{group}/namespaces/{NAMESPACE}/{kind}/{name}".rstrip("/")).json()

    def pods(self, component):
        pods = [pod["metadata"] for pod in self.get("pods")["items"]]
        return [pod["name"] for pod in pods if pod["labels"].get("dask.org/component") == component]

    def outcome(self, job):
        """Wait for a DaskJob to end, and say how."""

        def ended():
            status = self.get("daskjobs", job).get("status", {}).get("jobStatus")
            return status in ("Successful", "Failed") and status

        return until(ended, f"{job} to end")

    def clear(self):
        """Delete all work. Pods share one network here, so only one scheduler fits at a time."""

        def cleared():
            kinds = "daskjobs,daskautoscalers,daskclusters,daskworkergroups,deploy,replicasets"
            self.kubectl("delete", kinds, "--all", "--ignore-not-found", "--wait=false")
            self.kubectl("delete", "pods", "--field-selector=metadata.name!=client", "--wait=false")
            for pod in list(self.kubelet.pods.values()):
                if pod.name != "client":
                    pod.kill_at = 0
            time.sleep(0.3)
            return len(self.kubelet.pods) == 1 and not self.get("daskclusters")["items"]

        until(cleared, "the pods to end")

    def _start_api(self):
        token = self._write_credentials()
        self._spawn("etcd", "etcd", "--data-dir=etcd")
        self._spawn(
            "api",
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={SERVER}",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
        )
        until((self.folder / "apiserver.key").exists, "the API server's certificate")
        self.api = httpx.Client(
            base_url=SERVER,
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=self.certificate),
            trust_env=False,
            timeout=30,
        )
        self.enter_context(self.api)
        until(self._ready, "the API server")
        package = Path(importlib.util.find_spec("dask_kubernetes").origin).parent
        crds = package / "operator/deployment/helm/dask-kubernetes-operator/crds"
        self.kubectl("apply", "--server-side", "--filename", crds)
        until(self._serves_dask, "the custom resources")

    def _ready(self):
        with suppress(httpx.TransportError):
            return self.api.get("/readyz").is_success

    def _serves_dask(self):
        resources = self.api.get("/apis/kubernetes.dask.org/v1").json().get("resources", ())
        return len({resource["name"].split("/")[0] for resource in resources}) == 4

    def _write_credentials(self):
        token = secrets.token_hex()
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        (self.folder / "accounts.key").write_bytes(key)
        cluster = {"server": SERVER, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        (self.folder / "kubeconfig").write_text(json.dumps(config))
        return token

    def _spawn(self, name, *command):
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdout=log, stderr=log
            )
        self.callback(process.wait)
        self.callback(process.kill)
