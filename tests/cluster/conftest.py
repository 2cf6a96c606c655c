"""One node: a real kubelet and containerd in a guest, whose control plane and collector are on loopback."""

import hashlib
import io
import json
import shutil
import tarfile
from collections import namedtuple
from pathlib import Path

import pytest
import yaml

from support import debian_guest
from support.collector import collecting
from support.control_plane import GUESTS_ADDRESS, MANIFEST, control_plane, objects_of, tool
from support.everprof import BUILD, wait_until
from support.guest import add_program
from support.pods import NODE

PACKAGES = "containerd", "containernetworking-plugins", "docker.io", "iproute2", "iptables", "podman", "runc"
MACHINE = {
    "memory": "3G",
    "cpus": 1,
    # While it is busy, the guest's clock goes by instructions. On a slow host, the kubelet's timers would
    # otherwise leave no time for its work.
    "qemu_options": ("-icount", "shift=1"),
    "masked_units": (
        *("containerd.service", "docker.service", "docker.socket"),
        *("podman.service", "podman-auto-update.service", "podman-restart.service"),
    ),
}
SETTINGS = {
    "destinations": [{"name": "test", "kind": "pyroscope", "url": f"http://{GUESTS_ADDRESS}:4040"}],
    "relabel_configs": [
        {"source_labels": ["namespace"], "regex": "vault", "action": "drop"},
        {"source_labels": ["__meta_kubernetes_pod_label_team"], "target_label": "team"},
    ],
}
STATIC_POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "fixture", "namespace": "shop"},
    "spec": {
        "hostNetwork": True,
        "containers": [{"name": "app", "image": "localhost/cart:1.4"}],
    },
}
Cluster = namedtuple("Cluster", "plane guest collector")


def write_image(archive, name, root, *command):
    """In the format of `docker save`, which all three runtimes read."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as files:
        files.add(root, ".")
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]}
    config = {"architecture": "amd64", "os": "linux", "config": {"Cmd": command}, "rootfs": rootfs}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    members = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    with tarfile.open(archive, "w") as image:
        for member, content in (members | {"layer.tar": layer.getvalue()}).items():
            entry = tarfile.TarInfo(member)
            entry.size = len(content)
            image.addfile(entry, io.BytesIO(content))


def gather_files(files, root, workload):
    (root / "bin").mkdir()
    add_program(root, workload)
    add_program(root, shutil.which("busybox"))
    write_image(files / "pause.tar", "localhost/pause:1", root, "/bin/busybox", "sleep", "86400")
    write_image(files / "cart.tar", "localhost/cart:1.4", root, "/bin/pulse")
    shutil.copy(max(BUILD.glob("everprof-*-image.tar"), key=lambda path: path.stat().st_mtime), files)
    shutil.copy(tool("kubelet"), files)
    shutil.copy(Path(__file__).with_name("node_setup"), files)
    (files / "static").mkdir()
    (files / "static/fixture.yaml").write_text(yaml.safe_dump(STATIC_POD))


def closed_network(ports):
    """A guest's connections to these ports reach those on loopback, and all others go nowhere."""
    forwards = (
        f"guestfwd=tcp:{GUESTS_ADDRESS}:{port}-cmd:busybox nc 127.0.0.1 {ports[port]}" for port in ports
    )
    return f"user,model=virtio-net-pci,restrict=on,ipv6=off,net=10.96.0.0/24,{','.join(forwards)}"


def install(plane):
    for item in objects_of(MANIFEST.read_text()):
        if item["kind"] == "ConfigMap":
            item["data"]["everprof.yaml"] += yaml.safe_dump(SETTINGS)
        plane.create(item)

    # No controller runs that would lift the taint of a node that has become ready.
    wait_until(lambda: plane.call("GET", "/api/v1/nodes")["items"], timeout=900, pause=2)
    plane.call("PATCH", f"/api/v1/nodes/{NODE}", {"spec": {"taints": None}})

    def is_ready():
        status = plane.call("GET", "/apis/apps/v1/namespaces/everprof/daemonsets/everprof")["status"]
        return status["numberReady"]

    wait_until(is_ready, timeout=1800, pause=2)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, build):
    work, files, root = (tmp_path_factory.mktemp(name) for name in ("cluster", "files", "root"))
    gather_files(files, root, build("pulse.c"))
    with control_plane(work) as plane, collecting() as collector:
        plane.write_kubeconfig(files, f"https://{GUESTS_ADDRESS}")
        plane.make_namespace("shop")
        plane.make_namespace("vault")
        network = closed_network({443: plane.port, 4040: collector.server_port})
        with debian_guest.boot(PACKAGES, files, work, nic=network, **MACHINE) as guest:
            try:
                guest.run("/mnt/node_setup", timeout=1200)
                plane.start_controllers()
                install(plane)
                yield Cluster(plane, guest, collector)
            finally:
                logs = guest.run("journalctl --no-pager; cat /var/log/pods/*/*/*.log", status=None)
                (work / "node.log").write_text(logs.stdout)
