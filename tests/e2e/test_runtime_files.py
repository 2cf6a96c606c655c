"""Containers' names from their runtimes' files. tests/cluster has the same with real runtimes."""

import json
import os
import shutil

import pytest

from support.pods import cgroup_of, container_id, describing, make_pod, public, write_docker_files, write_json

ID = container_id("one")
DOCKER = f"/system.slice/docker-{ID}.scope"
WEB = {"container_id": ID, "container": "web", "image": "nginx:1.27", "version": "1.27"}
KUBELET_LABELS = {
    "io.kubernetes.container.name": "web",
    "io.kubernetes.pod.name": "front-0",
    "io.kubernetes.pod.namespace": "shop",
}


@pytest.fixture
def host(tmp_path):
    return tmp_path / "host"


@pytest.fixture
def describer(tmp_path):
    with describing(tmp_path) as started:
        yield started


def write_podman_files(path):
    metadata = json.dumps({"image-name": "nginx:1.27", "name": "before_rename"})
    entries = [{"id": container_id(number), "names": ["other"]} for number in range(500)]
    return write_json(path, [*entries, {"id": ID, "names": ["web"], "metadata": metadata}])


def test_docker_and_a_container_that_is_gone(host, describer):
    write_docker_files(host, ID, "web", "nginx:1.27")
    assert describer.wait(DOCKER) == WEB
    shutil.rmtree(host / "var")
    assert describer.ask(f"/docker/{ID}") == ("known", WEB)


def test_docker_with_its_data_elsewhere(host, describer):
    write_json(host / "etc/docker/daemon.json", {"data-root": "/link"})
    (host / "link").symlink_to("/data")
    write_docker_files(host, ID, "web", "nginx:1.27", data="data")
    assert describer.wait(DOCKER) == WEB


@pytest.mark.parametrize(
    "place", ["var/lib/containers/storage/overlay-containers/", "data/vfs-containers/volatile-"]
)
def test_podman(host, describer, place):
    write_podman_files(host / f"{place}containers.json")
    (host / "etc/containers").mkdir(parents=True)
    (host / "etc/containers/storage.conf").write_text('[storage]\n#graphroot = "/no"\n graphroot="/data"\n')
    assert describer.wait(f"/machine.slice/libpod-{ID}.scope/container") == WEB


@pytest.mark.parametrize(("owner", "expected"), [(1234, WEB), (0, {"container_id": ID})])
def test_a_users_own_runtime_is_believed_only_in_their_own_files(host, describer, owner, expected):
    path = write_podman_files(
        host / "home/u/.local/share/containers/storage/overlay-containers/containers.json"
    )
    os.chown(path, owner, owner)
    (host / "etc").mkdir()
    (host / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nu:x:1234:1234::/home/u:/bin/sh\n")
    assert describer.wait(f"/user.slice/user-1234.slice/user@1234.service/libpod-{ID}.scope") == expected
    assert describer.wait(DOCKER) == {"container_id": ID}


@pytest.mark.parametrize("runtime", ["containerd", "cri-o", "docker"])
def test_pods_without_an_api_server(host, describer, runtime):
    if runtime == "containerd":
        notes = {"container-type": "container", "container-name": "web", "image-name": "nginx:1.27"}
        notes |= {"sandbox-name": "front-0", "sandbox-namespace": "shop"}
        path = host / f"run/containerd/io.containerd.runtime.v2.task/k8s.io/{ID}/config.json"
        write_json(path, {"annotations": {f"io.kubernetes.cri.{key}": notes[key] for key in notes}})
    elif runtime == "cri-o":
        path = host / f"run/containers/storage/overlay-containers/{ID}/userdata/config.json"
        write_json(path, {"annotations": KUBELET_LABELS | {"io.kubernetes.cri-o.ImageName": "nginx:1.27"}})
    else:
        write_docker_files(host, ID, "k8s_web_front-0", "nginx:1.27", labels=KUBELET_LABELS)
    labels = describer.wait(cgroup_of(make_pod("front-0"), ID))
    assert public(labels) == WEB | {"pod": "front-0", "namespace": "shop"}


@pytest.mark.parametrize(
    "content",
    [b"", b"\xff\0]", b'{"ID": 1, "Config": []}', b'{"Name": "' + b"a" * 10**6, None],
    ids=["empty", "binary", "mistyped", "endless", "fifo"],
)
def test_a_file_that_says_nothing_leaves_the_id(host, describer, content):
    path = write_docker_files(host, ID, "web", "nginx:1.27")
    path.unlink()
    if content is None:
        os.mkfifo(path)
    else:
        path.write_bytes(content)
    assert describer.wait(DOCKER) == {"container_id": ID}
    assert not describer.lines("warning")
