"""Labels from the API server, and its faults. tests/kubernetes has the same against a real one."""

import os
import re
import socket
from pathlib import Path

import pytest

from support.everprof import BUILD, run, wait_until
from support.fake_api_server import fake_api_server
from support.pods import NODE, cgroup_of, container_id, describing, make_pod, owned_by, public

META = "__meta_kubernetes_"


@pytest.fixture
def server():
    with fake_api_server() as started:
        yield started


@pytest.fixture
def describer(server, tmp_path):
    with describing(tmp_path, *server.options) as started:
        wait_until(lambda: server.queries(watch=True))
        yield started


def test_labels_of_a_pod(server, tmp_path):
    applied = "kubectl.kubernetes.io/last-applied-configuration"
    pod = make_pod(
        "cart-5d9c7-x2x",
        labels={"pod-template-hash": "5d9c7", "example.com/team": "pay", "empty": ""},
        annotations={"note": 'a "b"\n}' + "é" * 2000, applied: "hunter2", "everprof/types": "cpu, wall"},
        ownerReferences=owned_by("ReplicaSet", "cart-5d9c7"),
    )
    pod["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": "hunter2"}]
    pod["status"]["containerStatuses"][0]["image"] = "sha256:0123"
    server.announce(pod)
    with describing(tmp_path, *server.options) as describer:
        labels = describer.wait(cgroup_of(pod), zone="north-1a")
        host = describer.wait("/system.slice/kubelet.service")

    assert public(host) == {"node": NODE, "zone": "north-1a"}
    assert public(labels) == public(host) | {
        "container": "app",
        "container_id": container_id("cart-5d9c7-x2x"),
        "image": "registry.example:5000/shop/cart:1.4",
        "namespace": "shop",
        "pod": "cart-5d9c7-x2x",
        "service_name": "cart",
        "version": "1.4",
    }
    assert labels[META + "pod_label_example_com_team"] == "pay"
    assert labels[META + "pod_labelpresent_empty"] == "true"
    assert labels[META + "pod_controller_name"] == "cart-5d9c7"
    assert labels[META + "node_label_topology_kubernetes_io_zone"] == "north-1a"
    assert labels[META + "pod_annotation_note"].startswith('a "b"\n}é')
    assert len(labels[META + "pod_annotation_note"].encode()) == 1024
    assert labels["__types__"] == "cpu,wall" and "__profile__" not in labels
    assert "hunter2" not in repr(labels)
    assert server.queries(watch=False) == [{"fieldSelector": f"spec.nodeName={NODE}", "resourceVersion": "0"}]
    assert not any("Authorization" in headers for _, _, headers in server.requests)


def test_workloads_and_versions(server, describer):
    cases = [
        ({"ownerReferences": owned_by("StatefulSet", "db")}, "service_name", "db"),
        ({"ownerReferences": owned_by("ReplicaSet", "bare-set")}, "service_name", "bare-set"),
        ({"ownerReferences": owned_by("Job", "backup-29471040")}, "service_name", "backup"),
        ({"ownerReferences": owned_by("Job", "migrate-42")}, "service_name", "migrate-42"),
        ({"ownerReferences": owned_by("Unheard", "of")}, "service_name", "of"),
        ({"ownerReferences": [7, {"name": 1}], "labels": {"app": "till"}}, "service_name", "till"),
        ({"generateName": "runner-"}, "service_name", "runner"),
        ({"labels": {"version": "1", "app.kubernetes.io/version": "2"}}, "version", "2"),
        ({"image": "cart:3@sha256:abcd"}, "version", "3"),
        ({"image": "cart@sha256:abcd"}, "version", None),
        ({"image": "host:5000/cart"}, "version", None),
        ({"image": "cart:latest"}, "version", None),
        ({"annotations": {"everprof/profile": "false"}}, "__profile__", "false"),
        ({"annotations": {"everprof/profile": "off"}}, "__profile__", "false"),
        ({"annotations": {"everprof/profile": "True"}}, "__profile__", None),
    ]
    for number, (fields, key, expected) in enumerate(cases):
        pod = server.announce(make_pod(f"pod-{number}", **fields))
        assert describer.wait(cgroup_of(pod)).get(key) == expected, fields


def test_every_shape_of_cgroup(server, describer):
    pod, stranger = server.announce(make_pod("cart")), cgroup_of(make_pod("stranger"))
    uid, identity = pod["metadata"]["uid"], container_id("cart")
    in_slice = f"kubepods-pod{uid.replace('-', '_')}.slice"
    for path in (
        f"/kubepods.slice/{in_slice}/crio-{identity}.scope/container",
        f"/kubepods.slice/{in_slice}/docker-{identity}.scope",
        f"/system.slice/containerd.service/{in_slice}:cri-containerd:{identity}",
        f"/kubepods/besteffort/pod{uid}/{identity}",
        f"/../../pod{uid}/crio-{identity}",
        f"/../{identity}",
        stranger + cgroup_of(pod),
        cgroup_of(pod) + stranger,
        cgroup_of(pod) + f"/docker/{container_id('inner')}",
    ):
        describer.wait(path, pod="cart", container="app")
    for path in (f"/kubepods/pod{uid}/crio-conmon-{identity}", f"/kubepods/pod{uid}/new-runtime-7"):
        describer.wait(path, pod="cart", container=None, container_id=None)


def test_a_static_pod_is_found_by_its_mirror(server, describer):
    mirror = {"kubernetes.io/config.mirror": "ab" * 16}
    server.announce(make_pod(f"etcd-{NODE}", annotations=mirror, ownerReferences=owned_by("Node", NODE)))
    describer.wait(f"/kubepods/burstable/pod{'ab' * 16}", service_name="etcd")


def test_a_pod_from_before_its_announcement_until_after_its_deletion(server, describer):
    pod = make_pod("cart")
    statuses = pod["status"].pop("containerStatuses")
    describer.wait(cgroup_of(pod), "pending", pod=None)
    server.announce(pod)
    describer.wait(cgroup_of(pod), "pending", pod="cart", container=None)

    pod["status"]["initContainerStatuses"] = statuses
    server.announce(pod, "MODIFIED")
    assert describer.wait(cgroup_of(pod), container="app")[META + "pod_container_init"] == "true"

    statuses[0]["containerID"] = f"cri-o://{container_id(3)}"
    statuses[0]["lastState"] = {"terminated": {"containerID": f"cri-o://{container_id(2)}"}}
    server.announce(pod, "DELETED")
    for run_id in (container_id(3), container_id(2), container_id("cart")):
        describer.wait(cgroup_of(pod, run_id), pod="cart", container="app")


def test_a_watch_goes_on_from_its_bookmark_with_the_new_token(server, tmp_path):
    token = tmp_path / "token"
    token.write_text("first\n")
    with describing(tmp_path, *server.options, "--kubernetes-token-file", token) as describer:
        server.send({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "1"}}})
        wait_until(lambda: server.queries(watch=True))
        server.send({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "7&a"}}})
        wait_until(lambda: describer.lines("bookmark at version 7"))
        token.write_text("second")
        server.end_watches()
        wait_until(lambda: len(server.queries(watch=True)) > 1)

    assert server.queries(watch=True)[1]["resourceVersion"] == "7&a"
    assert len(server.queries(watch=False)) == 1
    tokens = [headers["Authorization"] for _, _, headers in server.requests]
    assert (tokens[0], tokens[-1]) == ("Bearer first", "Bearer second")


@pytest.mark.parametrize("answer", [(410, {}), (200, {"type": "ERROR", "object": {"code": 410}})])
def test_lost_history_brings_a_new_list(server, describer, answer):
    server.pods["missed"] = make_pod("missed")
    server.fault = lambda path, query: "watch" in query and answer
    server.end_watches()
    describer.wait(cgroup_of(server.pods["missed"]), pod="missed")
    assert "resourceVersion" not in server.queries(watch=False)[1]
    assert not describer.lines("warning")


def test_an_outage_warns_once_and_keeps_what_is_known(server, describer):
    known, unknown = server.announce(make_pod("known")), make_pod("unknown")
    describer.wait(cgroup_of(known))
    server.fault = lambda path, query: (403, {"message": "pods is forbidden"})
    server.end_watches()
    describer.wait(cgroup_of(unknown), "unavailable", node=NODE, pod=None)
    describer.wait(cgroup_of(known), pod="known")
    describer.wait("/system.slice/cron.service")
    wait_until(lambda: len(describer.lines("forbidden")) > 1)

    server.fault = lambda path, query: None
    describer.wait(cgroup_of(unknown), "pending")
    (warning,) = describer.lines("warning")
    assert "pods is forbidden" in warning and "list and watch pods" in warning


@pytest.mark.parametrize(
    "body", [b"<html>", {"type": "ERROR", "object": {"code": 500}}], ids=["html", "error"]
)
def test_watches_that_begin_well_and_fail_are_one_outage(server, tmp_path, body):
    server.fault = lambda path, query: "watch" in query and (200, body)
    with describing(tmp_path, *server.options) as describer:
        wait_until(lambda: len(describer.lines("watching pods: ")) > 1)
        assert (len(describer.lines("warning")), describer.lines("answers again")) == (1, [])
        server.fault = lambda path, query: None
        server.announce(make_pod("first"))
        wait_until(lambda: any(query["resourceVersion"] == "1" for query in server.queries(watch=True)))
        server.announce(make_pod("second"))
        describer.wait(cgroup_of(make_pod("unknown")), "pending")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, b"<html>"), "not JSON"),
        ((200, b"[" * 100000), "not JSON"),
        ((200, b'{"items": [{"metadata": '), "broke off"),
        ((200, b"{}"), "not a list of pods"),
        ((500, b"x" * 100000), "status 500"),
    ],
    ids=["html", "deep", "cut", "empty", "long"],
)
def test_an_answer_that_is_no_list(server, tmp_path, answer, cause):
    server.fault = lambda path, query: answer
    with describing(tmp_path, *server.options) as describer:
        describer.wait(cgroup_of(make_pod("cart")), "unavailable")
        (warning,) = describer.lines("warning")
    assert cause in warning


def test_a_malformed_pod_costs_only_its_own_labels(server, describer):
    odd = make_pod("odd", annotations={"nul": "a\0b", "number": 1})
    odd |= {"spec": [[1]], "status": {"containerStatuses": [None, {"containerID": "x://" + "y" * 999}]}}
    broken = [make_pod("list", annotations=["everprof/profile"]), make_pod("big", labels={"a": "b" * 600000})]
    for pod in (*broken, *broken, odd):
        server.announce(pod)
    server.send(b'{"type": "ADDED", "object": {"metadata": {"name": nonsense}}}\n')

    describer.wait(cgroup_of(server.announce(make_pod("sound"))), pod="sound")
    describer.wait(cgroup_of(odd).rpartition("/")[0], pod="odd")
    assert [describer.ask(cgroup_of(pod))[0] for pod in broken] == ["pending", "pending"]
    assert len(describer.lines("warning")) == len(describer.lines("a pod is left out")) == 2


def test_what_is_not_used_takes_no_memory(server, describer):
    def peak_kib():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{describer.process.pid}/status").read_text())[1])

    before, pod = peak_kib(), make_pod("wordy")
    pod["spec"]["containers"][0]["args"] = [""] * 1_000_000
    describer.wait(cgroup_of(server.announce(pod)), container="app")
    assert peak_kib() - before < 3000


def test_a_server_that_never_answers_does_not_hold_up_the_end(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        variables = {"KUBERNETES_SERVICE_HOST": "127.0.0.1"}
        variables["KUBERNETES_SERVICE_PORT"] = str(silent.getsockname()[1])
        (tmp_path / "token").write_text("token")
        options = "--kubernetes=in-cluster", f"--kubernetes-node={NODE}", "--kubernetes-token-file=token"
        with describing(tmp_path, *options, cwd=tmp_path, env=os.environ | variables) as describer:
            assert describer.ask("/")[1]["host"] == NODE
            silent.settimeout(30)
            connection, _ = silent.accept()
        connection.close()


def test_without_the_right_to_get_nodes_only_the_zone_is_lost(server, tmp_path):
    server.fault = lambda path, query: "nodes" in path and (403, {})
    with describing(tmp_path, *server.options) as describer:
        wait_until(lambda: describer.lines("may not get nodes"))
        describer.wait(cgroup_of(server.announce(make_pod("cart"))), pod="cart", node=NODE, zone=None)
        assert not describer.lines("warning")


def test_a_wrong_node_is_named(server, tmp_path):
    with describing(tmp_path, *server.options[:3], "node-2") as describer:
        wait_until(lambda: describer.lines("there is no node node-2"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--kubernetes=127.0.0.1", "not an API server"),
        ("--kubernetes=in-cluster", "--kubernetes-node"),
        ("--kubernetes=in-cluster --kubernetes-node=a", "this is not a pod"),
        ("--kubernetes=https://a:b@127.0.0.1 --kubernetes-node=a", "has a user"),
        ("--kubernetes-node=a&b", "not a node's name"),
        ("--host-root=/dev/null", "Not a directory"),
    ],
)
def test_wrong_options(options, words):
    result = run(BUILD / "tests/tools/describe_cgroups", *options.split(), status=2, env={}, input="")
    assert words in result.stderr and len(result.stderr.splitlines()) == 1
