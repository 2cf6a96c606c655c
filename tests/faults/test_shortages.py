"""Descriptors that run out, a ring that overflows, and a symbol child that crashes or hangs."""

import contextlib
import os
import resource
import signal
import subprocess

import pytest

from faults.plan import IS_FULL
from faults.subjects import BRISK
from support.configured import configured, replace_file
from support.everprof import running, wait_until
from support.processes import children_of, has_ended
from support.store import stored_profiles

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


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


@contextlib.contextmanager
def agent_and_shell(directory, subjects, options=BRISK):
    """Yields the agent, and a function that runs a command in its scope. The accounts must balance."""
    with running("sh", **PIPES) as shell, configured(directory, shell.pid, *options) as agent:

        def run_in_scope(command):
            os.write(shell.stdin.fileno(), f"{command}; echo\n".encode())
            shell.stdout.readline()

        yield agent, run_in_scope
    subjects.assert_accounted(agent.store, agent.log())


def assert_gets_lines(agent, run_in_scope, subjects, name):
    """A program that the agent has not met gets names and source lines."""
    copy = agent.store.parent / name

    def has_lines():
        run_in_scope(f"rm -f {copy}; cp {subjects.program} {copy}; {copy} burn 50")
        profiles = (profile for _, profile in stored_profiles(agent.store, "--match", f"comm={name}"))
        frames = (frame for profile in profiles for sample in profile.samples for frame in sample.frames)
        return any(frame.name == "alpha" and frame.line for frame in frames)

    wait_until(has_lines, timeout=120, pause=0.3)


def test_the_agent_recovers_when_descriptors_return(tmp_path, subjects):
    with agent_and_shell(tmp_path, subjects) as (agent, run_in_scope):
        pid = agent.process.pid
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (20, limits[1]))
        run_in_scope(f"{subjects.program} burn 100")
        wait_until(lambda: "too many files are open" in agent.log())
        wait_until(lambda: stored_profiles(agent.store, "--match", "comm=alpha"))
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        assert_gets_lines(agent, run_in_scope, subjects, "later")
        assert agent.health() == (200, "ok")


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_the_agent_replaces_its_symbol_child(tmp_path, subjects, blow):
    with agent_and_shell(tmp_path, subjects) as (agent, run_in_scope):
        assert_gets_lines(agent, run_in_scope, subjects, "before")
        children = children_of(agent.process.pid)
        for child in children:
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, blow)
        assert_gets_lines(agent, run_in_scope, subjects, "after")
        wait_until(lambda: all(map(has_ended, children)))


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_what_a_full_ring_drops_is_counted(tmp_path, subjects, sampler):
    """The ring keeps the size that it got for the first frequency."""
    config, dropped = tmp_path / "config", 'everprof_samples_dropped_total{reason="ring_full"}'
    config.write_text("frequency: 1")
    options = "--sampler", sampler, "--config", config, "--interval", "100ms", "--cpu-limit", "none"
    with agent_and_shell(tmp_path, subjects, options) as (agent, run_in_scope):
        with agent.reloading():
            replace_file(config, "frequency: 5000")
            agent.hang_up()
        for milliseconds in 500, 2000, 8000:
            with agent.sampling_thread_held():
                run_in_scope(f"{subjects.program} burn {milliseconds}")
            agent.wait_for("everprof_intervals_total", agent.metrics()["everprof_intervals_total"] + 3)
            if agent.metrics()[dropped]:
                break
    assert "found the ring full" in agent.log()
