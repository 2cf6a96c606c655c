"""/metrics, /healthz, the log, and what systemd hears."""

import contextlib
import json
import os
import re
import select
import time
from datetime import datetime

import pytest

from support.collector import collecting
from support.configured import ServiceManager, configured, spinning
from support.everprof import EVERPROF, TESTS, run, wait_until
from support.store import stored_profiles

FAST = "--interval", "100ms", "-F", 199


@pytest.fixture
def busy():
    with spinning() as process:
        yield process.pid


def test_metrics_account_for_samples_pushes_and_our_own_use(tmp_path, busy):
    def of_collector(name):
        return f'everprof_destination_{name}{{destination="pyroscope",kind="pyroscope"}}'

    with collecting() as collector:
        collector.answer_with(503)
        destination = collector.destination.replace("//", "//user:hunter2@")
        with configured(tmp_path, busy, *FAST, "--push", destination, "--label", "a=private") as agent:
            agent.wait_for(of_collector("failed_requests_total"))
            wait_until(lambda: agent.health() == (200, "degraded: cannot push to pyroscope"))
            agent.wait_for(of_collector("lag_seconds"), 0.1)
            assert agent.metrics()[of_collector("up")] == 0

            collector.answer_with(200)
            agent.wait_for(of_collector("sent_profiles_total"))
            agent.wait_for("everprof_samples_whole_total")
            wait_until(lambda: agent.health() == (200, "ok"))
            metrics = agent.metrics()
            assert metrics[of_collector("sent_profiles_total")] <= len(collector.accepted)

    stored = sum(profile.total() for _, profile in stored_profiles(agent.store))
    kept = metrics["everprof_samples_kept_total"]
    assert metrics["everprof_samples_whole_total"] <= kept <= metrics["everprof_samples_taken_total"]
    assert kept <= stored
    for part in "daemon", "symbols", "bpf", "perf_rings":
        assert metrics[f'everprof_memory_bytes{{part="{part}"}}'] > 0
    assert metrics['everprof_memory_bytes{part="bpf"}'] > 1 << 20, "the ring alone is as large"
    for part in "daemon", "symbols", "bpf":
        assert metrics[f'everprof_cpu_seconds_total{{part="{part}"}}'] > 0
    assert not re.search("hunter2|private", "".join(metrics)) and "hunter2" not in agent.log()

    manual = (TESTS.parent / "docs/monitoring.md").read_text()
    assert not {name for series in metrics if f"`{(name := series.split('{')[0])}`" not in manual}


def test_json_logs(tmp_path, busy):
    with configured(tmp_path, busy, "--log-format", "json") as agent:
        pass
    entries = [json.loads(line) for line in agent.log().splitlines()]
    assert any(entry["level"] == "info" and entry["msg"].startswith("sampling at 19 Hz") for entry in entries)
    assert all(
        abs(datetime.fromisoformat(entry["time"]).timestamp() - time.time()) < 600 for entry in entries
    )


def test_the_journal_gets_priorities_and_other_streams_do_not(tmp_path):
    with (tmp_path / "log").open("w") as log:
        status = os.fstat(log.fileno())
    environment = os.environ | {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}
    run("sh", "-c", '"$0" agent --wrong 2>"$1"', EVERPROF, tmp_path / "log", status=2, env=environment)
    assert (tmp_path / "log").read_text().startswith("<3>everprof: unknown option")
    assert run(EVERPROF, "agent", "--wrong", status=2, env=environment).stderr.startswith("everprof: ")


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_of_start_reload_progress_and_stop(tmp_path, busy, abstract):
    path = tmp_path / "c.yaml"
    path.write_text("")
    address = f"@everprof-test-{os.getpid()}" if abstract else str(tmp_path / "n")
    with (
        contextlib.closing(ServiceManager(address, watchdog_seconds=0.4)) as manager,
        configured(tmp_path, busy, "--config", path, variables=manager.variables) as agent,
    ):
        assert manager.next_with("READY")["STATUS"].startswith("Sampling at 19 Hz")
        manager.next_with("WATCHDOG")
        with agent.sampling_thread_held():
            manager.drain()
            assert agent.metrics()["everprof_enabled"] == 1, "the other threads go on"
            assert not select.select([manager.socket], [], [], 0.3)[0]
        manager.next_with("WATCHDOG")

        path.write_text("frequency: none")
        asked = time.monotonic()
        agent.hang_up()
        assert int(manager.next_with("RELOADING")["MONOTONIC_USEC"]) >= int(asked * 1e6)
        assert manager.next_with("READY")["STATUS"].endswith("degraded: the last reload failed")
        agent.process.terminate()
        assert manager.next_with("STOPPING")["STOPPING"] == "1"
