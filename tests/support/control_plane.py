"""A real etcd and kube-apiserver on loopback, with RBAC. Neither calls any other host."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import yaml

from support.everprof import TESTS, run, running, wait_until

MANIFEST = TESTS.parent / "packaging/kubernetes/everprof.yaml"
CHART = TESTS.parent / "packaging/kubernetes/chart"
GUESTS_ADDRESS = "10.96.0.1"  # of the service `kubernetes`, where a QEMU guest finds the API server


def tool(name):
    path = shutil.which(name, path=os.environ.get("KUBERNETES_TOOLS")) or shutil.which(name)
    assert path, f"{name} is neither in KUBERNETES_TOOLS nor in PATH; docs/kubernetes.md says how to get it"
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def objects_of(text):
    return [each for each in yaml.safe_load_all(text) if each]


def render_chart(*options, release="everprof"):
    fixed = "--namespace", "everprof", "--kube-version", "1.34.0"
    return objects_of(run(tool("helm"), "template", release, CHART, *fixed, *options).stdout)


def collection_of(item):
    root = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
    namespace = item["metadata"].get("namespace")
    return f"{root}{f'/namespaces/{namespace}' if namespace else ''}/{item['kind'].lower()}s"


def path_of(item):
    return f"{collection_of(item)}/{item['metadata']['name']}"


class ControlPlane:
    def __init__(self, work, stack):
        self.work, self.stack = Path(work), stack
        self.port, self.etcd_url = free_port(), f"http://127.0.0.1:{free_port()}"
        self.url, self.admin_token = f"https://127.0.0.1:{self.port}", secrets.token_hex()
        self.certificate, self.key = self.work / "server.crt", self.work / "server.key"
        self.server, self.warnings = None, []
        run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"),
            *("-addext", f"subjectAltName=IP:127.0.0.1,IP:{GUESTS_ADDRESS}"),
            *("-keyout", self.key, "-out", self.certificate),
        )
        (self.work / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        trust = ssl.create_default_context(cafile=self.certificate)
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        self.opener = urllib.request.build_opener(*handlers)

    def spawn(self, name, *arguments):
        log = self.stack.enter_context((self.work / f"{name}.log").open("a"))
        command = running(tool(name), *arguments, stdout=log, stderr=subprocess.STDOUT, env={})
        return self.stack.enter_context(command)

    def start_etcd(self):
        peer = f"http://127.0.0.1:{free_port()}"
        self.spawn(
            *("etcd", f"--data-dir={self.work}/etcd", f"--initial-cluster=default={peer}"),
            *(f"--listen-client-urls={self.etcd_url}", f"--advertise-client-urls={self.etcd_url}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
        )

    def start_server(self, *options):
        self.server = self.spawn(
            *("kube-apiserver", f"--etcd-servers={self.etcd_url}", f"--secure-port={self.port}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *(f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}"),
            *(f"--token-auth-file={self.work}/tokens.csv", "--authorization-mode=RBAC"),
            *(f"--service-account-key-file={self.key}", f"--service-account-signing-key-file={self.key}"),
            *("--service-account-issuer=test", "--service-cluster-ip-range=10.96.0.0/24"),
            *("--allow-privileged", "--enable-priority-and-fairness=false", *options),
        )
        wait_until(self.is_ready, timeout=300, pause=0.2)

    def is_ready(self):
        assert self.server.poll() is None, (self.work / "kube-apiserver.log").read_text()[-2000:]
        with contextlib.suppress(OSError, AssertionError):
            return self.call("GET", "/readyz") == "ok"

    def kill_server(self):
        self.server.kill()
        self.server.wait()

    def start_controllers(self):
        """Those that turn a DaemonSet or a Deployment into pods on a node."""
        options = (
            f"--kubeconfig={self.write_kubeconfig(self.work)}",
            "--leader-elect=false",
            "--secure-port=0",
        )
        controllers = "daemonset,deployment,replicaset,root-ca-cert-publisher,garbagecollector"
        self.spawn("kube-scheduler", *options)
        self.spawn(
            "kube-controller-manager",
            *options,
            f"--controllers={controllers}",
            f"--root-ca-file={self.certificate}",
        )

    def write_kubeconfig(self, folder, url=None):
        (folder / "ca.crt").write_bytes(self.certificate.read_bytes())
        cluster = {"server": url or self.url, "certificate-authority": "ca.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.admin_token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(yaml.safe_dump(config))
        return folder / "kubeconfig"

    def compact(self):
        etcdctl = tool("etcdctl"), f"--endpoints={self.etcd_url}"
        (status,) = json.loads(run(*etcdctl, "endpoint", "status", "-w", "json", env={}).stdout)
        run(*etcdctl, "compact", "--physical", status["Status"]["header"]["revision"], env={})

    def call(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.admin_token}", "Content-Type": kind}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            with self.opener.open(request, timeout=120) as answer:
                self.warnings += answer.headers.get_all("Warning", [])
                text = answer.read().decode()
                return json.loads(text) if text.startswith("{") else text
        except urllib.error.HTTPError as refusal:
            raise AssertionError(f"{method} {path}: {refusal.read().decode()}") from None

    def create(self, item, query=""):
        return self.call("POST", f"{collection_of(item)}?fieldValidation=Strict{query}", item)

    def make(self, kind, name, namespace=None, **fields):
        metadata = {"name": name, "namespace": namespace} | fields.pop("metadata", {})
        return self.create({"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields})

    def make_namespace(self, name):
        self.make("Namespace", name)
        self.make("ServiceAccount", "default", name)

    def run_pod(self, pod):
        """Creates a pod, and reports its status as a kubelet would."""
        created = self.create(pod)
        return self.call("PATCH", f"{path_of(created)}/status", {"status": pod["status"]})

    def token(self, account, secret=None):
        """Of a service account in everprof's namespace. It lapses when the secret is deleted."""
        spec = {"boundObjectRef": {"kind": "Secret", "name": secret}} if secret else {}
        path = f"/api/v1/namespaces/everprof/serviceaccounts/{account}/token"
        return self.call("POST", path, {"spec": spec})["status"]["token"]


@contextlib.contextmanager
def control_plane(work):
    with contextlib.ExitStack() as stack:
        plane = ControlPlane(work, stack)
        plane.start_etcd()
        plane.start_server()
        yield plane
