"""The watch against a real API server, with the rights that the chart gives."""

import contextlib
import os
import signal

from support.control_plane import path_of
from support.everprof import wait_until
from support.pods import NODE, cgroup_of, container_id, describing, make_pod, owned_by, public


def watching(plane, work, token):
    (work / "token").write_text(token)
    options = "--kubernetes=in-cluster", f"--kubernetes-node={NODE}", f"--kubernetes-token-file={work}/token"
    variables = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(plane.port)}
    return describing(work, *options, f"--kubernetes-ca-file={plane.certificate}", env=os.environ | variables)


@contextlib.contextmanager
def stopped(describer):
    describer.process.send_signal(signal.SIGSTOP)
    yield
    describer.process.send_signal(signal.SIGCONT)


def versions(describer, words):
    return [int(line.split()[-1]) for line in describer.lines(words)]


def test_pods_of_this_node_come_change_and_go(plane, tmp_path):
    owner = {"ownerReferences": owned_by("ReplicaSet", "cart-5d9"), "labels": {"pod-template-hash": "5d9"}}
    first = plane.run_pod(make_pod("cart-5d9-a", **owner))
    elsewhere = plane.run_pod(make_pod("elsewhere", node="node-2"))
    with watching(plane, tmp_path, plane.token("everprof")) as describer:
        assert public(describer.wait(cgroup_of(first), zone="north-1a")) == {
            "container": "app",
            "container_id": container_id("cart-5d9-a"),
            "host": NODE,
            "image": "registry.example:5000/shop/cart:1.4",
            "namespace": "shop",
            "node": NODE,
            "pod": "cart-5d9-a",
            "service_name": "cart",
            "version": "1.4",
            "zone": "north-1a",
        }
        plane.call("PATCH", path_of(first), {"metadata": {"annotations": {"everprof/profile": "false"}}})
        describer.wait(cgroup_of(first), __profile__="false")
        plane.call("DELETE", f"{path_of(first)}?gracePeriodSeconds=0")
        describer.wait(cgroup_of(plane.run_pod(make_pod("later"))), pod="later", container="app")

        describer.wait(cgroup_of(first), pod="cart-5d9-a")
        assert describer.ask(cgroup_of(elsewhere))[0] == "pending"
        assert not describer.lines("warning")


def test_bookmarks_move_a_quiet_watch_along(plane, tmp_path):
    with watching(plane, tmp_path, plane.token("everprof")) as describer:
        wait_until(lambda: describer.lines("watching pods"))
        latest = int(plane.run_pod(make_pod("far", node="node-2"))["metadata"]["resourceVersion"])
        wait_until(lambda: any(seen >= latest for seen in versions(describer, "bookmark")), timeout=180)

        plane.kill_server()
        describer.wait(cgroup_of(make_pod("unknown")), "unavailable")
        assert versions(describer, "watching pods from")[-1] >= latest
        plane.start_server()
        describer.wait(cgroup_of(plane.run_pod(make_pod("after-restart"))), pod="after-restart", timeout=120)
        assert len(describer.lines("warning")) == len(describer.lines("answers again")) == 1


def test_a_restart_a_compaction_and_a_new_token(plane, tmp_path):
    secret = plane.make("Secret", "lease", "everprof")
    before = plane.run_pod(make_pod("before"))
    with watching(plane, tmp_path, plane.token("everprof", "lease")) as describer:
        describer.wait(cgroup_of(before))
        wait_until(lambda: describer.lines("watching pods"))
        plane.call("DELETE", path_of(secret))
        with stopped(describer):
            plane.kill_server()
            plane.start_server("--watch-cache=false")  # so that etcd itself answers for the history
            missed = plane.run_pod(make_pod("missed"))
            plane.compact()

        describer.wait(cgroup_of(missed), "unavailable")
        describer.wait(cgroup_of(before), pod="before")
        (warning,) = describer.lines("warning")
        assert "status 401" in warning

        (tmp_path / "new").write_text(plane.token("everprof"))
        (tmp_path / "new").rename(tmp_path / "token")
        describer.wait(cgroup_of(missed), pod="missed", container="app", timeout=120)
        assert describer.lines("status 410") and len(describer.lines("listed pods")) == 2
        describer.wait(cgroup_of(plane.run_pod(make_pod("after"))), pod="after")
        assert len(describer.lines("warning")) == 1


def test_missing_rights_are_named_and_may_be_given_later(plane, tmp_path):
    plane.make("ServiceAccount", "powerless", "everprof")
    pod = plane.run_pod(make_pod("hidden"))
    with watching(plane, tmp_path, plane.token("powerless")) as describer:
        describer.wait(cgroup_of(pod), "unavailable", pod=None)
        binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/everprof"
        subjects = plane.call("GET", binding)["subjects"]
        plane.call("PATCH", binding, {"subjects": [*subjects, subjects[0] | {"name": "powerless"}]})
        describer.wait(cgroup_of(pod), pod="hidden")
        (warning,) = describer.lines("warning")
    assert 'cannot list resource "pods"' in warning


def test_a_server_of_another_authority_is_not_believed(plane, tmp_path):
    with describing(tmp_path, f"--kubernetes={plane.url}", f"--kubernetes-node={NODE}") as describer:
        describer.wait(cgroup_of(make_pod("unknown")), "unavailable")
        (warning,) = describer.lines("warning")
    assert "certificate" in warning
