"""A running agent follows its configuration file."""

import contextlib
import re
import time
from datetime import datetime
from pathlib import Path

import pytest

from support.collector import collecting
from support.configured import configured, replace_file, spinning
from support.everprof import wait_until
from support.store import listed, stored_profiles

FAST = "interval: 100ms\nfrequency: 199\n"
INTERVALS = "everprof_intervals_total"


@pytest.fixture
def busy():
    with spinning() as process:
        yield process.pid


def start_of(entry):
    return datetime.fromisoformat(entry["startTime"]).timestamp()


def loaded_programs(agent):
    """The IDs of its BPF programs, which would be others if the sampler had been started again."""
    ids = set()
    for info in Path(f"/proc/{agent.process.pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            ids.update(re.findall(r"prog_id:\s*(\d+)", info.read_text()))
    return ids


def test_sighup_changes_labels_rules_rate_and_destinations_and_loses_no_sample(tmp_path, busy):
    path = tmp_path / "c.yaml"
    path.write_text(FAST + "label: {stage: one, owner: file}")
    with (
        collecting() as collector,
        configured(tmp_path, busy, "--config", path, "--label", "owner=flag") as agent,
    ):
        agent.wait_for_labels(stage="one", owner="flag")
        programs = loaded_programs(agent)
        with agent.reloading():
            replace_file(
                path,
                f"interval: 200ms\nfrequency: 500\nlabel: {{stage: two, owner: file}}\n"
                f"push: {collector.destination}\n"
                "relabel_configs: [{source_labels: [stage], target_label: copy, replacement: $1!}]",
            )
            agent.hang_up()
        agent.wait_for_labels(stage="two", owner="flag", copy="two!")
        wait_until(lambda: any(push.labels["stage"] == "two" for push in collector.accepted))
        wait_until(lambda: stored_profiles(agent.store)[-1][1].period == 2_000_000)
        assert agent.metrics()["everprof_interval_seconds"] == 0.2

        with agent.reloading():
            replace_file(path, FAST)
            agent.hang_up()
        wait_until(lambda: not any("destination" in series for series in agent.metrics()))
        assert loaded_programs(agent) == programs != set()
    stored = sum(profile.total() for _, profile in stored_profiles(agent.store))
    assert re.search(rf": {stored} samples taken: .* 0 dropped", agent.log())


def test_a_config_map_s_swap_of_links_is_seen(tmp_path, busy):
    """The kubelet writes a new directory, renames a link over ..data, and leaves the file's link alone."""

    def publish(version):
        (tmp_path / version).mkdir()
        (tmp_path / version / "c.yaml").write_text(FAST + f"label: {{stage: {version}}}")
        (tmp_path / "..data_tmp").symlink_to(version)
        (tmp_path / "..data_tmp").rename(tmp_path / "..data")

    publish("one")
    (tmp_path / "c.yaml").symlink_to("..data/c.yaml")
    with configured(tmp_path, busy, "--config", tmp_path / "c.yaml") as agent:
        publish("two")
        agent.wait_for_labels(stage="two")
    assert agent.log().count("reloaded") == 1


def test_a_wrong_or_missing_file_leaves_the_old_configuration_in_force(tmp_path, busy):
    path = tmp_path / "c.yaml"
    path.write_text(FAST + "label: {stage: one}")
    with configured(tmp_path, busy, "--config", path) as agent:
        with agent.reloading("failure"):
            replace_file(path, "label: {stage: two}\nintervall: 1s")
        assert agent.health() == (200, "degraded: the last reload failed")
        agent.wait_for(INTERVALS, agent.metrics()[INTERVALS] + 15)  # the file is read once a second
        assert agent.log().count(f"{path}:2: unknown key 'intervall'; did you mean 'interval'?") == 1

        with agent.reloading("failure"):
            path.unlink()
            agent.hang_up()
        assert agent.metrics()["everprof_config_last_reload_successful"] == 0
        assert not listed(agent.store, "--match", "stage!=one")

        with agent.reloading():
            replace_file(path, FAST)
            agent.hang_up()
        assert agent.health() == (200, "ok")


def test_a_key_that_needs_a_restart_says_so_until_it_is_changed_back(tmp_path, busy):
    path = tmp_path / "c.yaml"
    path.write_text(FAST)
    with configured(tmp_path, busy, "--config", path) as agent:
        with agent.reloading():
            replace_file(path, FAST + "retention_time: 1d\nstore: overridden\nlabel: {stage: two}")
            agent.hang_up()
        assert f"{path}: retention_time: this change needs a restart" in agent.log()
        assert agent.metrics()["everprof_config_restart_required"] == 1
        agent.wait_for_labels(stage="two")
        with agent.reloading():
            replace_file(path, FAST)
            agent.hang_up()
        assert agent.metrics()["everprof_config_restart_required"] == 0


@pytest.mark.parametrize("off", ["enabled: no", "type: none"])
def test_profiling_is_switched_off_and_on(tmp_path, busy, off):
    path = tmp_path / "c.yaml"
    path.write_text(FAST + off)
    with configured(tmp_path, busy, "--config", path) as agent:
        agent.wait_for(INTERVALS, 2)
        assert agent.health() == (200, "ok")
        assert not listed(agent.store)
        with agent.reloading():
            replace_file(path, FAST + "label: {stage: two}")
            agent.hang_up()
        agent.wait_for_labels(stage="two")
        with agent.reloading():
            replace_file(path, FAST + off)
            agent.hang_up()
        switched_off = time.time()
        agent.wait_for(INTERVALS, agent.metrics()[INTERVALS] + 3)
    assert max(map(start_of, listed(agent.store))) < switched_off


def test_sighup_without_a_file_does_not_end_a_daemon(tmp_path, busy):
    with configured(tmp_path, busy) as agent:
        agent.hang_up()
        wait_until(lambda: "nothing to reload" in agent.log())
        assert agent.health() == (200, "ok")
