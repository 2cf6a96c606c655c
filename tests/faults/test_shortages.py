"""Descriptors that run out, a ring that overflows, and a symbol child that crashes or hangs."""

import contextlib
import os
import resource
import signal

import pytest

from faults.plan import IS_FULL
from faults.scoped_agent import agent_and_shell
from support.configured import replace_file
from support.everprof import wait_until
from support.processes import children_of, has_ended
from support.store import stored_profiles


@pytest.mark.skipif(not IS_FULL, reason="part of make test-faults")
@pytest.mark.parametrize("command", ["record", "agent", "export"])
def test_every_limit_on_descriptors(subjects, tmp_path, command):
    attempt, most = {
        "record": (subjects.recording(), 50),
        "agent": (subjects.agent(), 80),
        "export": (subjects.reading("export", "--store", subjects.store, "-o", "out/"), 12),
    }[command]
    cpus = 2 * os.cpu_count()
    for limit in 1024, *range(5, most + cpus):  # the loader needs one, and a sanitizer another
        (tmp_path / str(limit)).mkdir()
        attempt(tmp_path / str(limit), None, prefix=("prlimit", f"--nofile={limit}"))


def test_the_agent_recovers_when_descriptors_return(tmp_path, subjects):
    with agent_and_shell(tmp_path, subjects) as (agent, shell):
        pid = agent.process.pid
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (20, limits[1]))
        shell.run(f"{subjects.program} burn 100")
        wait_until(lambda: "too many files are open" in agent.log())
        wait_until(lambda: stored_profiles(agent.store, "--match", "comm=alpha"))
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        shell.assert_gets_lines("later")
        assert agent.health() == (200, "ok")


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_the_agent_replaces_its_symbol_child(tmp_path, subjects, blow):
    with agent_and_shell(tmp_path, subjects) as (agent, shell):
        shell.assert_gets_lines("before")
        children = children_of(agent.process.pid)
        for child in children:
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, blow)
        shell.assert_gets_lines("after")
        wait_until(lambda: all(map(has_ended, children)))


@pytest.mark.parametrize("sampler", ["bpf", "perf"] if IS_FULL else ["bpf"])
def test_what_a_full_ring_drops_is_counted(tmp_path, subjects, sampler):
    """The ring keeps the size that it got for the first frequency."""
    config, dropped = tmp_path / "config", 'everprof_samples_dropped_total{reason="ring_full"}'
    config.write_text("frequency: 1")
    options = "--sampler", sampler, "--config", config, "--interval", "100ms", "--cpu-limit", "none"
    with agent_and_shell(tmp_path, subjects, options) as (agent, shell):
        with agent.reloading():
            replace_file(config, "frequency: 5000")
            agent.hang_up()
        for milliseconds in 500, 2000, 8000:
            with agent.sampling_thread_held():
                shell.run(f"{subjects.program} burn {milliseconds}")
            agent.wait_for("everprof_intervals_total", agent.metrics()["everprof_intervals_total"] + 3)
            if agent.metrics()[dropped]:
                break
    assert "found the ring full" in agent.log()
