"""Prometheus's own tool accepts /metrics and the manual's alerting rules."""

import re

from support.collector import collecting
from support.configured import configured, spinning
from support.everprof import TESTS, run
from support.fake_api_server import fake_api_server


def test_metrics_and_alerts(tmp_path, promtool):
    with spinning() as busy, collecting() as first, collecting() as second:
        pushes = "--push", first.destination, "--push", second.destination
        with (
            fake_api_server() as server,
            configured(tmp_path, busy.pid, "--interval", "200ms", *pushes, *server.options) as agent,
        ):
            agent.wait_for("everprof_store_profiles_total")
            text = agent.client.send("/metrics").body.decode()
    assert 'destination="pyroscope-2"' in text
    assert not run(promtool, "check", "metrics", input=text).stderr

    (rules,) = re.findall(r"```yaml\n(.*?)```", (TESTS.parent / "docs/monitoring.md").read_text(), re.DOTALL)
    (tmp_path / "rules.yaml").write_text(rules)
    run(promtool, "check", "rules", tmp_path / "rules.yaml")
    assert set(re.findall(r"everprof_\w+", rules)) <= set(re.findall(r"# TYPE (\w+)", text))
