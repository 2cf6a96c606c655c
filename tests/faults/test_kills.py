"""kill -9 at random moments, from the agent's first instruction on."""

import os
import random
import time

from faults.plan import IS_FULL
from faults.subjects import BRISK, STORE_FILES, assert_sound
from support.configured import Agent
from support.everprof import EVERPROF, running, wait_until
from support.store import NO_PROXY, listed, stored_profiles

KILLS = 100 if IS_FULL else 4


def live_and_die(command, directory, chance, is_early):
    """Returns the profiles and samples that the agent has said are committed."""
    environment = NO_PROXY | {"TMPDIR": str(directory / "tmp")}
    with (
        (directory / "agent.log").open("w") as log,
        running(*command, stdin=log, stderr=log, env=environment, cwd=directory / "tmp") as process,
    ):
        if is_early:
            time.sleep(chance.uniform(0, 0.3))
            return 0, 0
        agent = Agent(process, directory)
        agent.wait_for("everprof_store_profiles_total")
        time.sleep(chance.uniform(0, 0.3))
        metrics = agent.metrics()
        time.sleep(chance.uniform(0, 0.1))
        assert process.poll() is None and "damaged" not in agent.log(), agent.log()
    return metrics["everprof_store_profiles_total"], metrics["everprof_store_samples_total"]


def test_each_leaves_all_that_was_committed_and_nothing_else(tmp_path, light_load, collector, cgroup):
    store, chance, known = tmp_path / "store", random.Random(1), []
    (tmp_path / "tmp").mkdir()
    command = "sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, EVERPROF, "agent", *BRISK
    command += "-p", light_load, "--store", store, "--push", collector.destination
    command += "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"

    for life in range(KILLS):
        profiles, samples = live_and_die(command, tmp_path, chance, is_early=life % 4 == 3)
        wait_until(lambda: not (cgroup / "cgroup.procs").read_text())
        assert set(os.listdir(store)) <= STORE_FILES and not os.listdir(tmp_path / "tmp")
        assert_sound(store)

        entries = listed(store, "--page-size", 1000)
        assert entries[: len(known)] == known and len(entries) >= len(known) + profiles
        if new := entries[len(known) :]:
            since = new[0]["startTime"]
            assert sum(profile.total() for _, profile in stored_profiles(store, "--from", since)) >= samples
        known = entries

    assert [int(entry["name"]) for entry in known] == list(range(1, len(known) + 1))
    times = {profile.time_ns for _, profile in stored_profiles(store)}
    assert {push.profile.time_ns for push in collector.accepted} <= times, "what was sent was committed"
    print(f"\n{KILLS} kills, {len(known)} profiles")
