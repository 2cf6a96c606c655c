"""What --memory-limit and --cpu-limit give up, and what they keep. tests/bench/budgets.py has the amounts."""

import re
import signal
from pathlib import Path

import pytest

from support import pprof
from support.configured import configured, replace_file, spinning
from support.everprof import EVERPROF, everprof, fails, running, wait_until
from support.store import stored_profiles

CUT = "[truncated: memory limit]"
STEPS = {"north", "east", "south", "west"}
RATE = "everprof_effective_frequency_hertz"


@pytest.fixture(scope="module")
def least_mib():
    return int(
        re.search(r"give at least (\d+)M", fails("record", "--memory-limit", "1M", "true", status=2))[1]
    )


def kept_by_account(log):
    taken, dropped = re.search(r"(\d+) samples taken: .*?(\d+) dropped", log).groups()
    return int(taken) - int(dropped)


def stored_stacks(agent, *options):
    """Each stack's frames, from the root, and its number of samples."""
    query = (
        "--store",
        agent.store,
        "--from",
        "-1h",
        "--sample-type",
        "samples",
        "--format",
        "folded",
        "-o",
        "-",
    )
    lines = everprof("report", *query, *options, status=None).stdout.splitlines()
    return [(stack.split(";"), int(count)) for stack, _, count in (line.rpartition(" ") for line in lines)]


def send_burst(agent, target):
    """Lets the ring fill, so that one interval gets many stacks even on a machine that is busy."""

    def ticks():
        return sum(map(int, Path(f"/proc/{target.pid}/stat").read_text().split()[13:15]))

    enough = ticks() + 40
    agent.process.send_signal(signal.SIGSTOP)
    target.send_signal(signal.SIGCONT)
    wait_until(lambda: ticks() >= enough, 60)
    target.send_signal(signal.SIGSTOP)
    agent.process.send_signal(signal.SIGCONT)
    agent.wait_for("everprof_intervals_total", agent.metrics()["everprof_intervals_total"] + 1)


def test_wrong_limits(least_mib):
    for command in "agent", "top":
        assert f"at least {least_mib}M" in fails(command, "--memory-limit", f"{least_mib - 1}M", status=2)
    both = "--memory-limit", f"{least_mib}M", "--symbol-memory", f"{least_mib - 8}M"
    assert "--symbol-memory is part of --memory-limit" in fails("record", *both, "true", status=2)
    for limit in "0%", "2", "much":
        assert "share of one CPU" in fails("agent", "--cpu-limit", limit, "--check-config", status=2)


def test_record_gives_up_detail_and_keeps_every_sample(build, tmp_path, least_mib):
    log, output = tmp_path / "log", tmp_path / "profile.pb.gz"
    with running(build("straining.c"), "stacks", 600) as target, log.open("w") as errors:
        options = "-p", target.pid, "-F", 1999, "--memory-limit", f"{least_mib + 24}M", "-o", output
        with running(EVERPROF, "record", *options, stderr=errors) as recorder:
            wait_until(lambda: re.search("memory is short.*(leaving out|keeping only)", log.read_text()), 120)
            recorder.terminate()
            assert recorder.wait(120) == 0

    profile = pprof.read(output)
    assert profile.total() == kept_by_account(log.read_text())
    assert profile.total(column=1) == profile.total() * profile.period
    assert profile.total(lambda sample: sample.whole and len(sample.frames) > 900)
    warnings = re.findall("memory is short.*", log.read_text())
    assert len(warnings) == len(set(warnings)) and "raise --memory-limit" in warnings[0]


def test_the_agent_recovers_from_pressure(build, tmp_path, least_mib):
    options = "--memory-limit", f"{least_mib + 24}M", "-F", 1999, "--interval", "1s", "--cpu-limit", "none"
    with (
        running(build("straining.c"), "stacks", 600) as target,
        configured(tmp_path, target.pid, *options) as agent,
    ):
        wait_until(lambda: send_burst(agent, target) or stored_stacks(agent, "--focus", "memory limit"), 180)
        agent.wait_for('everprof_memory_pressure_rises_total{level="detail"}')
        assert agent.metrics()["everprof_memory_limit_bytes"] == (least_mib + 24) << 20

        target.send_signal(signal.SIGUSR1)
        target.send_signal(signal.SIGCONT)
        wait_until(lambda: stored_stacks(agent, "--focus", "^rest$", "--ignore", "truncated"), 120, pause=0.2)
        wait_until(lambda: agent.metrics()["everprof_memory_pressure"] < 2, 60)

    stacks = stored_stacks(agent)
    unstored = int(re.search(r"(\d+) samples could not be stored", agent.log())[1])
    assert sum(count for _, count in stacks) + unstored == kept_by_account(agent.log())
    assert all(sum(name in STEPS for name in frames) <= 16 for frames, _ in stacks if frames[0] == CUT)


def test_the_rate_follows_the_cpu_limit_and_weights_follow_the_rate(tmp_path):
    config = tmp_path / "everprof.yaml"
    config.write_text("cpu_limit: 0.0001%")
    options = "--config", config, "-F", 499, "--interval", "200ms"
    with spinning() as target, configured(tmp_path, target.pid, *options) as agent:
        wait_until(lambda: agent.metrics()[RATE] < 499)
        assert agent.health() == (200, "degraded: the CPU limit has lowered the rate")
        metrics = agent.metrics()
        assert metrics["everprof_frequency_hertz"] == 499 and metrics["everprof_frequency_lowerings_total"]
        agent.wait_for("everprof_intervals_total", metrics["everprof_intervals_total"] + 1)
        agent.wait_for("everprof_samples_taken_total", agent.metrics()["everprof_samples_taken_total"] + 1)

        replace_file(config, "cpu_limit: none")
        agent.hang_up()
        agent.wait_for(RATE, 499)

    assert agent.log().count("raise --cpu-limit") == 1
    profiles = [profile for _, profile in stored_profiles(agent.store)]
    lowered = [profile for profile in profiles if profile.period > 10**9 // 499]
    assert any(profile.total(column=1) > profile.total() * (10**9 // 499) for profile in lowered)
    assert len(lowered) < len(profiles)
