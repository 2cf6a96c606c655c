"""A running agent follows its configuration file."""

import itertools
from datetime import datetime

import pytest

from support.collector import collecting
from support.configured import configured, replace_file, spinning
from support.everprof import wait_until
from support.store import listed, stored_profiles

FAST = "interval: 200ms\nfrequency: 199\n"
TAKEN = "everprof_samples_taken_total"
INTERVALS = "everprof_intervals_total"


@pytest.fixture
def busy():
    with spinning() as process:
        yield process.pid


def test_sighup_changes_labels_rules_rate_and_destinations_without_a_gap(tmp_path, busy):
    path = tmp_path / "c.yaml"
    path.write_text(FAST + "label: {stage: one, owner: file}")
    with (
        collecting() as collector,
        configured(tmp_path, busy, "--config", path, "--label", "owner=flag") as agent,
    ):
        agent.wait_for_labels(stage="one", owner="flag")
        with agent.reloading():
            replace_file(
                path,
                f"interval: 400ms\nfrequency: 500\nlabel: {{stage: two, owner: file}}\n"
                f"push: {collector.destination}\n"
                "relabel_configs: [{source_labels: [stage], target_label: copy, replacement: $1!}]",
            )
            agent.hang_up()
        agent.wait_for_labels(stage="two", owner="flag", copy="two!")
        assert wait_until(lambda: collector.accepted)[0].labels["stage"] == "two"
        wait_until(lambda: stored_profiles(agent.store)[-1][1].period == 2_000_000)
        assert agent.metrics()["everprof_interval_seconds"] == 0.4

        with agent.reloading():
            replace_file(path, FAST)
            agent.hang_up()
        wait_until(lambda: not any("destination" in series for series in agent.metrics()))
    assert " 0 dropped" in agent.log()

    entries = listed(agent.store)
    spans = sorted(
        (datetime.fromisoformat(e["startTime"]).timestamp(), float(e["duration"][:-1])) for e in entries
    )
    assert len(spans) >= 3
    for (start, length), (following, _) in itertools.pairwise(spans):
        assert following == pytest.approx(start + length, abs=0.005)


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
        agent.wait_for(INTERVALS, agent.metrics()[INTERVALS] + 10)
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
            replace_file(path, FAST + off + "\nlabel: {stage: three}")
            agent.hang_up()
        agent.wait_for(INTERVALS, agent.metrics()[INTERVALS] + 2)
        before = agent.metrics()
        agent.wait_for(INTERVALS, before[INTERVALS] + 2)
        assert agent.metrics()["everprof_samples_kept_total"] == before["everprof_samples_kept_total"]


def test_sighup_without_a_file_does_not_end_a_daemon(tmp_path, busy):
    with configured(tmp_path, busy) as agent:
        agent.hang_up()
        wait_until(lambda: "nothing to reload" in agent.log())
        assert agent.health() == (200, "ok")
