"""A stand-in for the kubelet, which runs each Pod's one container as a local process group.

It honours restartPolicy, activeDeadlineSeconds and readiness probes, and gives a container only the
environment, volumes and service account that its spec asks for. It ignores images and limits.
"""

import base64
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

import httpx
from dask.utils import parse_bytes

# Mount points are made on a private /run, since the real root is not ours to write to.
ROOT = "/run/container"
ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount"


class Kubelet(threading.Thread):
    def __init__(self, api, folder, certificate, programs):
        super().__init__(daemon=True)
        self.api, self.folder, self.certificate = api, folder, certificate
        self.path = f"{programs}:{Path(sys.executable).parent}:{os.defpath}"
        self.pods = {}
        self.stopping = threading.Event()

    def run(self):
        while not self.stopping.wait(0.2):
            try:
                self._publish_services()
                self._sync()
            except Exception:  # A busy API server may time out; pytest shows this on a failure.
                traceback.print_exc()

    def pod(self, name):
        return next((pod for pod in list(self.pods.values()) if pod.name == name), None)

    def claim(self, name):
        (folder := self.folder / "claims" / name).mkdir(parents=True, exist_ok=True)
        return folder

    def _publish_services(self):
        hosts = Path(os.environ["PRIVATE_HOSTS"])
        for service in self.api.get("/api/v1/services").json()["items"]:
            name = "{name}.{namespace}".format(**service["metadata"])
            if (line := f"127.0.0.1 {name} {name}.svc.cluster.local\n") not in hosts.read_text():
                with hosts.open("a") as file:
                    file.write(line)

    def _sync(self):
        wanted = {p["metadata"]["uid"]: p for p in self.api.get("/api/v1/pods").json()["items"]}
        for uid, manifest in wanted.items():
            if uid not in self.pods:
                self.pods[uid] = Pod(self, manifest)
            self.pods[uid].sync(manifest["spec"])
        for uid in self.pods.keys() - wanted.keys():
            if self.pods[uid].stop():
                del self.pods[uid]


class Pod:
    def __init__(self, kubelet, manifest):
        self.kubelet, self.metadata, self.spec = kubelet, manifest["metadata"], manifest["spec"]
        (self.container,) = self.spec["containers"]
        self.name = self.metadata["name"]
        self.namespace_url = f"/api/v1/namespaces/{self.metadata['namespace']}"
        self.folder = kubelet.folder / "pods" / f"{self.name}-{self.metadata['uid'][:8]}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "log"
        self.log.touch()
        self.process, self.phase, self.ready, self.reported = None, "Running", False, None
        self.created, self.start_at, self.kill_at = time.monotonic(), 0, None

    def sync(self, spec):
        if self.phase == "Running":
            self._advance(spec)
        self.ready = self.process is not None and (self.ready or self._probe())
        if (self.phase, self.ready) != self.reported:
            conditions = [
                {"type": t, "status": str(self.ready)} for t in ("Ready", "ContainersReady")
            ]
            self.kubelet.api.patch(
                f"{self.namespace_url}/pods/{self.name}/status",
                json={"status": {"phase": self.phase, "conditions": conditions}},
                headers={"Content-Type": "application/merge-patch+json"},
            )
            self.reported = self.phase, self.ready

    def stop(self):
        """Ask the container to end, and tell whether it has."""
        if self.process is None:
            return True
        if self.kill_at is None:
            self.kill_at = time.monotonic() + self.spec["terminationGracePeriodSeconds"]
            self.process.terminate()
        if self.process.poll() is not None or time.monotonic() > self.kill_at:
            self._reap()
        return self.process is None

    def kill(self):
        """End the whole container at once, as the kernel does when memory runs out."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def _advance(self, spec):
        now = time.monotonic()
        if now - self.created > spec.get("activeDeadlineSeconds", float("inf")):
            if self.stop():
                self.phase = "Failed"
        elif self.process is None:
            if now >= self.start_at:
                self._start()
        elif (code := self.process.poll()) is not None:
            self._reap()
            if spec["restartPolicy"] == "Always" or (code and spec["restartPolicy"] == "OnFailure"):
                self.start_at = now + 1
            else:
                self.phase = "Failed" if code else "Succeeded"

    def _probe(self):
        if "readinessProbe" not in self.container:
            return True
        probe = self.container["readinessProbe"]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        url = f"http://127.0.0.1:{ports[probe['port']]}{probe['path']}"
        try:
            return httpx.get(url, trust_env=False).is_success
        except httpx.TransportError:
            return False

    def _reap(self):
        self.kill()
        self.process.wait()
        self.process = None

    def _start(self):
        env = self._environment()
        words = [*self.container.get("command", ()), *self.container.get("args", ())]
        script = ["mount --no-mtab -t tmpfs tmpfs /run"]
        for source, target in self._mounts():
            script += [f"mkdir -p {target}", f"mount -n --bind {shlex.quote(str(source))} {target}"]
        shell = ["unshare", "--mount", "sh", "-ec", "; ".join([*script, 'exec "$@"']), "sh"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                shell + [self._resolve(word, env) for word in words],
                env=env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _mounts(self):
        volumes = {volume["name"]: volume for volume in self.spec.get("volumes", ())}
        for mount in self.container.get("volumeMounts", ()):
            volume = volumes[mount["name"]]
            if claim := volume.get("persistentVolumeClaim"):
                yield self.kubelet.claim(claim["claimName"]), ROOT + mount["mountPath"]
                continue
            (folder := self.folder / mount["name"]).mkdir(exist_ok=True)
            if "projected" in volume:
                self._write_account(folder)
            yield folder, ACCOUNT if "projected" in volume else ROOT + mount["mountPath"]

    def _write_account(self, folder):
        url = f"{self.namespace_url}/serviceaccounts/{self.spec['serviceAccountName']}/token"
        token = self.kubelet.api.post(url, json={"spec": {}}).json()["status"]["token"]
        (folder / "token").write_text(token)
        (folder / "namespace").write_text(self.metadata["namespace"])
        (folder / "ca.crt").write_bytes(self.kubelet.certificate.read_bytes())

    def _environment(self):
        env = {
            "PATH": self.kubelet.path,
            "HOME": str(self.folder),
            "PYTHONUNBUFFERED": "1",
            "KUBERNETES_SERVICE_HOST": self.kubelet.api.base_url.host,
            "KUBERNETES_SERVICE_PORT": str(self.kubelet.api.base_url.port),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        for source in self.container.get("envFrom", ()):
            url = f"{self.namespace_url}/secrets/{source['secretRef']['name']}"
            data = self.kubelet.api.get(url).json().get("data", {})
            env |= {key: base64.b64decode(value).decode() for key, value in data.items()}
        for variable in self.container.get("env", ()):
            env[variable["name"]] = self._value(variable, env)
        return env

    def _value(self, variable, env):
        match variable.get("valueFrom"):
            case None:
                return self._resolve(variable.get("value", ""), env)
            case {"resourceFieldRef": {"resource": resource}}:
                kind, name = resource.split(".")
                return str(parse_bytes(self.container["resources"][kind][name]))
            case {"fieldRef": {"fieldPath": path}}:
                field, key = re.fullmatch(r"metadata\.(\w+)(?:\['(.+)'\])?", path).groups()
                return self.metadata[field][key] if key else self.metadata[field]
        raise NotImplementedError(variable)

    def _resolve(self, text, env):
        """Expand $(NAME) and $$ as Kubernetes does, and move paths to where they are mounted."""
        text = re.sub(r"\$\$|\$\((\w+)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", text)
        for mount in self.container.get("volumeMounts", ()):
            text = re.sub(rf"(^|=)(?={re.escape(mount['mountPath'])}(/|$))", rf"\1{ROOT}", text)
        return text
