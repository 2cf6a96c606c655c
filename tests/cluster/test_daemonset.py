"""The manifest's DaemonSet, from the image, among real pods and containers."""

import re

import pytest

from support.everprof import wait_until
from support.pods import NODE

CONTAINER = {"name": "app", "image": "localhost/cart:1.4"}
RUNTIMES = {"docker": "docker", "podman": "podman --cgroup-manager cgroupfs --events-backend none"}
START_DOCKER = """systemd-run --unit engine --service-type notify -p TimeoutStartSec=600 \\
    dockerd --bridge none --iptables=false --containerd /run/containerd/containerd.sock"""


def run_deployment(plane, name, namespace="shop", **metadata):
    template = {"metadata": {"labels": {"app": name, "team": "pay"}, **metadata}}
    template["spec"] = {"containers": [CONTAINER]}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    identity = {"name": name, "namespace": namespace}
    plane.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": identity, "spec": spec})

    def running_pod():
        pods = plane.call("GET", f"/api/v1/namespaces/{namespace}/pods?labelSelector=app%3D{name}")["items"]
        return next((pod for pod in pods if pod["status"]["phase"] == "Running"), None)

    return wait_until(running_pod, timeout=900, pause=2)


def container_id(pod):
    return pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")


def busy_pushes(collector, **labels):
    return [
        push
        for push in collector.accepted
        if labels.items() <= push.labels.items() and push.profile.total(lambda sample: "toil" in sample.names)
    ]


def await_pushes(collector, count=1, **labels):
    wait_until(lambda: len(busy_pushes(collector, **labels)) >= count, timeout=600, pause=1)
    return busy_pushes(collector, **labels)


def test_a_workloads_profile_arrives_with_its_pods_labels(cluster):
    pod = run_deployment(cluster.plane, "cart")
    pushes = await_pushes(cluster.collector, 2, container_id=container_id(pod))
    expected = {
        "service_name": "cart",
        "namespace": "shop",
        "pod": pod["metadata"]["name"],
        "container": "app",
        "image": "localhost/cart:1.4",
        "version": "1.4",
        "node": NODE,
        "host": NODE,
        "zone": "north-1a",
        "team": "pay",
        "exe": "/bin/pulse",
    }
    for push in pushes:
        assert {key: push.labels.get(key) for key in expected} == expected
    assert pushes[-1].profile.total(lambda sample: "toil" in sample.names and sample.names[-1] == "_start")


def test_a_static_pod(cluster):
    await_pushes(cluster.collector, service_name="fixture", pod=f"fixture-{NODE}", container="app")


def test_the_nodes_own_services_and_kernel(cluster):
    def kubelet_in_kernel(push):
        return push.labels["service_name"] == "kubelet" and push.profile.total(
            lambda sample: "do_syscall_64" in sample.names
        )

    wait_until(lambda: any(map(kubelet_in_kernel, cluster.collector.accepted)), timeout=600, pause=1)


def test_excluded_pods_send_nothing(cluster):
    excluded = (
        run_deployment(cluster.plane, "shy", annotations={"everprof/profile": "false"}),
        run_deployment(cluster.plane, "keys", "vault"),
    )
    witness = {"service_name": "fixture"}
    await_pushes(cluster.collector, len(busy_pushes(cluster.collector, **witness)) + 5, **witness)
    sent = {push.labels.get("container_id") for push in cluster.collector.accepted}
    assert not sent & set(map(container_id, excluded))


def test_the_agent_ran_undisturbed_and_keeps_its_history_on_the_node(cluster):
    (pod,) = cluster.plane.call("GET", "/api/v1/namespaces/everprof/pods")["items"]
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
    log = cluster.guest.run("cat /var/log/pods/everprof_*/everprof/*.log").stdout
    assert "with bpf" in log.lower() and not re.search("error|warning: Kubernetes", log), log

    inside = f"ctr --namespace k8s.io tasks exec --exec-id report {container_id(pod)}"
    assert "toil" in cluster.guest.run(f"{inside} everprof report --from -1h --match namespace=shop").stdout
    assert cluster.guest.run("ls /var/lib/everprof").stdout


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_container_outside_kubernetes(cluster, runtime):
    # The guest's kernel has AppArmor, but not the program that would load a runtime's profile.
    options = "--detach --rm --network none --security-opt apparmor=unconfined"
    script = f"""{RUNTIMES[runtime]} load --input /mnt/cart.tar
        {RUNTIMES[runtime]} run {options} --name of_{runtime} localhost/cart:1.4"""
    if runtime == "docker":
        cluster.guest.run(START_DOCKER, timeout=1200)
    cluster.guest.run(script, timeout=1200)
    labels = await_pushes(cluster.collector, container=f"of_{runtime}")[0].labels
    assert (labels["image"], labels["version"], labels.get("pod")) == ("localhost/cart:1.4", "1.4", None)
