"""Prometheus's own tool accepts /metrics and the manual's alerting rules."""

import re
import shutil

import pytest

from support.collector import collecting
from support.configured import configured, spinning
from support.everprof import TESTS, run


@pytest.fixture(scope="module")
def promtool(tmp_path_factory):
    """Debian's package is unpacked, since installing it would start a server."""
    if found := shutil.which("promtool"):
        return found
    directory = tmp_path_factory.mktemp("prometheus")
    run("apt-get", "download", "prometheus", cwd=directory)
    run("dpkg", "-x", *directory.glob("*.deb"), directory)
    return directory / "usr/bin/promtool"


def test_metrics_and_alerts(tmp_path, promtool):
    with spinning() as busy, collecting() as first, collecting() as second:
        pushes = "--push", first.destination, "--push", second.destination
        with configured(tmp_path, busy.pid, "--interval", "200ms", *pushes) as agent:
            agent.wait_for("everprof_store_profiles_total")
            text = agent.client.send("/metrics").body.decode()
    assert 'destination="pyroscope-2"' in text
    assert not run(promtool, "check", "metrics", input=text).stderr

    (rules,) = re.findall(r"```yaml\n(.*?)```", (TESTS.parent / "docs/monitoring.md").read_text(), re.DOTALL)
    (tmp_path / "rules.yaml").write_text(rules)
    run(promtool, "check", "rules", tmp_path / "rules.yaml")
    assert set(re.findall(r"everprof_\w+", rules)) <= set(re.findall(r"# TYPE (\w+)", text))
