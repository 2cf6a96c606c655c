"""The manifest and the chart are equal, and a real API server takes both."""

import pytest
import yaml

from support.control_plane import CHART, MANIFEST, objects_of, path_of, render_chart, tool
from support.everprof import everprof, run

EVERY_VALUE = {
    "image": {"repository": "registry.example/everprof", "tag": "7"},
    "imagePullSecrets": [{"name": "registry"}],
    "config": {"frequency": 49},
    "capabilities": ["BPF", "PERFMON"],
    "rbac": {"readNodes": False},
    "serviceAccount": {"name": "profiler", "annotations": {"a": "b"}},
    "affinity": {"podAntiAffinity": {}},
    "priorityClassName": "system-node-critical",
    "podLabels": {"a": "b"},
    "podAnnotations": {"a": "b"},
    "extraEnv": [{"name": "EVERPROF_INTERVAL", "value": "15s"}],
    "extraVolumes": [{"name": "token", "secret": {"secretName": "token"}}],
    "extraVolumeMounts": [{"name": "token", "mountPath": "/token"}],
}


def by_kind(items):
    return {item["kind"]: item for item in items}


def test_the_manifest_is_the_rendered_chart_and_its_namespace():
    manifest = by_kind(objects_of(MANIFEST.read_text()))
    assert manifest.pop("Namespace")["metadata"]["name"] == "everprof"
    assert manifest == by_kind(render_chart())


def test_the_chart_is_lint_free_and_of_this_version():
    run(tool("helm"), "lint", "--strict", CHART)
    assert (
        yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
        in everprof("--version").stdout.split()
    )


def test_the_pod_is_not_privileged():
    pod = by_kind(render_chart())["DaemonSet"]["spec"]["template"]["spec"]
    context = pod["containers"][0]["securityContext"]
    assert "privileged" not in context and "hostNetwork" not in pod
    assert context["readOnlyRootFilesystem"] and context["capabilities"]["drop"] == ["ALL"]
    assert [volume["name"] for volume in pod["volumes"] if "hostPath" in volume] == ["store"]


def test_the_agent_can_write_its_store_and_its_downloads_and_nothing_else():
    (container,) = by_kind(render_chart())["DaemonSet"]["spec"]["template"]["spec"]["containers"]
    writable = {mount["mountPath"] for mount in container["volumeMounts"] if not mount.get("readOnly")}
    assert writable == {"/var/lib/everprof", "/var/cache/everprof"}


def test_the_server_admits_the_daemonsets_pod_without_a_warning(plane):
    daemonset = plane.call("GET", path_of(by_kind(render_chart())["DaemonSet"]))
    pod = daemonset["spec"]["template"] | {"apiVersion": "v1", "kind": "Pod"}
    pod["metadata"] |= {"name": "everprof-1", "namespace": "everprof"}
    plane.create(pod, "&dryRun=All")
    assert not plane.warnings


@pytest.mark.parametrize("version", ["1.25.0", "1.34.0"])
def test_the_server_takes_the_chart_with_every_value_set(plane, tmp_path, version):
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(EVERY_VALUE))
    items = render_chart("--values", tmp_path / "values.yaml", "--kube-version", version, release="other")
    created = by_kind(plane.create(item, "&dryRun=All") for item in items)
    plane.warnings.clear()

    assert created["ClusterRoleBinding"]["subjects"][0]["name"] == "profiler"
    assert [rule["resources"] for rule in created["ClusterRole"]["rules"]] == [["pods"]]
    assert yaml.safe_load(created["ConfigMap"]["data"]["everprof.yaml"])["frequency"] == 49
    (container,) = created["DaemonSet"]["spec"]["template"]["spec"]["containers"]
    assert container["securityContext"]["allowPrivilegeEscalation"] is False
    assert ("appArmorProfile" in container["securityContext"]) == (version == "1.34.0")


def test_helm_installs_upgrades_and_removes_it(plane, tmp_path):
    helm = tool("helm"), "--kubeconfig", plane.write_kubeconfig(tmp_path), "--namespace", "everprof"
    options = {"env": {"HOME": str(tmp_path)}}
    run(*helm, "install", "second", CHART, **options)
    run(*helm, "upgrade", "second", CHART, "--set", "config.frequency=49", **options)
    settings = plane.call("GET", "/api/v1/namespaces/everprof/configmaps/second-everprof")
    assert "frequency: 49" in settings["data"]["everprof.yaml"]
    run(*helm, "uninstall", "second", **options)
