"""agent, record and doctor with --push, on real programs."""

import itertools
import json
import os
import signal
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.everprof import EVERPROF, everprof, fails, running, wait_until
from support.pprof import Profile, Sample
from support.store import NO_PROXY, listed, stored_profiles

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="BPF and namespaces need root")


@pytest.mark.parametrize(
    ("destination", "words"),
    [
        ("http://user:secret@127.0.0.1", "KIND=URL"),
        ("pyro=http://127.0.0.1", "the kinds are: pyroscope"),
        ("pyroscope=file:///secret", "not valid"),
    ],
)
def test_a_bad_destination_is_wrong_usage(tmp_path, destination, words):
    message = fails("agent", "--pid", os.getpid(), "--store", tmp_path, "--push", destination, status=2)
    assert words in message and "secret" not in message


BESIDE_REDIS = """
for n in 1 2 3; do
    redis-server --port 0 --unixsocket "$PWD/redis$n" --save '' >/dev/null &
    until redis-cli -s redis$n ping >/dev/null 2>&1; do sleep 0.05; done
    redis-benchmark -s redis$n -q -l -c 2 -P 16 -r 1000 -t set,get >/dev/null &
done
exec "$@"
"""


def agent_beside_redis(directory, collector):
    agent = [EVERPROF, "agent", "--store", "store", "--listen", "none", "-F", 997, "--interval", "500ms"]
    agent += ["--label", "team=cache", "--push", collector.destination]
    namespace = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    return running(*namespace, "sh", "-c", BESIDE_REDIS, "sh", *agent, cwd=directory, env=NO_PROXY)


def terminate(unshare):
    """The agent is the namespace's first process, so the others end with it."""
    (agent,) = Path(f"/proc/{unshare.pid}/task/{unshare.pid}/children").read_text().split()
    os.kill(int(agent), signal.SIGTERM)
    assert unshare.wait(timeout=60) == 0


def by_stack(profiles):
    totals = Counter()
    for profile in profiles:
        for sample in profile.samples:
            totals[tuple(sample.names)] += sample.values[1]
    return totals


@needs_root
def test_redis_arrives_labelled_and_whole(tmp_path, collector):
    collector.answer = lambda push: (200 if collector.attempts else 503, {})
    with agent_beside_redis(tmp_path, collector) as unshare:
        wait_until(lambda: collector.services().count("redis-server") >= 2)
        before_the_end = len(listed(tmp_path / "store"))
        terminate(unshare)

    stored = stored_profiles(tmp_path / "store")
    assert len(stored) > before_the_end
    assert by_stack(push.profile for push in collector.accepted) == by_stack(profile for _, profile in stored)
    collector.assert_no_duplicates()

    redis = [push for push in collector.accepted if push.labels["service_name"] == "redis-server"]
    labels = redis[0].labels
    assert (labels["team"], labels["host"], labels["__name__"]) == (
        "cache",
        socket.gethostname(),
        "process_cpu",
    )
    assert "pid" not in labels
    assert (
        len(
            {entry["labels"]["pid"] for entry, _ in stored if entry["deployment"]["target"] == "redis-server"}
        )
        == 3
    )
    total = sum(push.profile.total() for push in redis)
    assert sum(push.profile.total(Sample.whole.fget) for push in redis) >= 0.98 * total
    assert sum(push.profile.total(lambda sample: "aeMain" in sample.names) for push in redis) >= 0.9 * total


@pytest.fixture
def busy(build):
    with running("nice", build("shares.c"), 600, stdout=subprocess.DEVNULL) as process:
        yield process


def agent_of(process, store, collector, prefix=(), env=NO_PROXY, **options):
    command = [EVERPROF, "agent", "--pid", process.pid, "--store", store, "-F", 997, "--interval", "100ms"]
    return running(
        *prefix, *command, "--listen", "127.0.0.1:0", "--push", collector.destination, env=env, **options
    )


def wait_for_more(pushes, count):
    wanted = len(pushes) + count
    wait_until(lambda: len(pushes) >= wanted)


@needs_root
def test_every_interval_arrives_after_an_outage_with_two_kills(tmp_path, busy, collector):
    store = tmp_path / "store"
    collector.answer_with(503)
    for intervals in 15, 30:
        with agent_of(busy, store, collector):
            wait_for_more(collector.attempts, 1)
            wait_until(lambda least=intervals: len(listed(store)) >= least, pause=0.2)

    backlog = {profile.time_ns for _, profile in stored_profiles(store)}
    collector.answer_with(200)
    with agent_of(busy, store, collector) as agent:
        wait_until(lambda: backlog < {push.profile.time_ns for push in collector.accepted})
        agent.terminate()
        assert agent.wait(timeout=60) == 0
    arrived = sorted((push.profile.time_ns, push.profile.total()) for push in collector.accepted)
    assert arrived == sorted((profile.time_ns, profile.total()) for _, profile in stored_profiles(store))


@needs_root
def test_clock_steps_and_a_pause_leave_durations_right_and_times_current(tmp_path, build, busy, collector):
    shift = tmp_path / "shift"
    env = NO_PROXY | {
        "LD_PRELOAD": str(build("shift_clock.c", "-shared", "-fPIC")),
        "CLOCK_SHIFT_FILE": str(shift),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }

    def has_arrived(seconds):
        return (
            collector.accepted
            and abs(collector.accepted[-1].profile.time_ns / 1e9 - time.time() - seconds) < 60
        )

    with agent_of(busy, tmp_path / "store", collector, env=env) as agent:
        for seconds in 0, 7200, -7200, 0:
            (tmp_path / "next").write_text(str(seconds))
            (tmp_path / "next").rename(shift)
            wait_until(lambda seconds=seconds: has_arrived(seconds))
        for number in signal.SIGSTOP, signal.SIGCONT:
            busy.send_signal(number)
            agent.send_signal(number)
            time.sleep(0.5 if number == signal.SIGSTOP else 0)  # the pause itself
        wait_for_more(collector.accepted, 3)
        agent.terminate()
        assert agent.wait(timeout=60) == 0

    profiles = [profile for _, profile in stored_profiles(tmp_path / "store")]
    assert len(collector.accepted) == len(profiles)
    assert all(0 < profile.duration_ns < 60e9 for profile in profiles)
    for earlier, later in itertools.pairwise(profiles):
        gap = (later.time_ns - earlier.time_ns - earlier.duration_ns) / 1e9
        assert -0.1 < gap - 7200 * round(gap / 7200) < 60


@needs_root
def test_an_agent_that_starts_on_a_full_disk_ships_from_memory(tmp_path, busy, collector):
    fill = f'mount -t tmpfs -o size=64k none {tmp_path} && (cat /dev/zero >{tmp_path}/other; exec "$@")'
    prefix = "unshare", "--mount", "sh", "-c", fill, "sh"
    with agent_of(busy, tmp_path / "store", collector, prefix, stderr=subprocess.PIPE, text=True) as agent:
        wait_for_more(collector.accepted, 3)
        os.killpg(agent.pid, signal.SIGTERM)
        assert "kept in memory" in agent.stderr.read()


def test_record_pushes_what_it_writes(tmp_path, build, collector):
    collector.answer = lambda push: (200 if collector.attempts else 503, {})
    options = "--label", "run=7", "--no-kernel", "-o", tmp_path / "out.pb.gz", "--push", collector.destination
    result = everprof("record", *options, "--", build("shares.c"), 0.2, env=NO_PROXY)

    written = Profile((tmp_path / "out.pb.gz").read_bytes())
    assert by_stack(push.profile for push in collector.accepted) == by_stack([written]) and written.total()
    assert all(sample.labels["run"] == "7" for sample in written.samples)
    assert "shares" in collector.services() and collector.accepted[0].labels["run"] == "7"
    assert f"pyroscope: {len(collector.accepted)} profiles sent\n" in result.stderr


def test_record_fails_and_keeps_its_file_if_the_collector_refuses(tmp_path, build, collector):
    collector.answer = lambda push: (400, {}, "no such tenant")
    options = "-o", tmp_path / "out.pb.gz", "--push", collector.destination
    result = everprof("record", *options, "--", build("shares.c"), 0.1, env=NO_PROXY, status=125)
    assert "no such tenant" in result.stderr and Profile((tmp_path / "out.pb.gz").read_bytes()).total()


def test_doctor_tries_each_destination(collector):
    collector.answer = (
        lambda push: (401, {}, "bad: hunter22") if "Authorization" in push.headers else (200, {})
    )
    with_password = collector.destination.replace("//", "//me:hunter22@") + "/other"
    result = everprof(
        "doctor", "--json", "--push", collector.destination, "--push", with_password, status=1, env=NO_PROXY
    )
    good, bad = json.loads(result.stdout)["checks"][-2:]
    assert (good["name"], good["status"], collector.services()) == (
        "push pyroscope",
        "ok",
        ["everprof-doctor"],
    )
    assert (bad["name"], bad["status"]) == ("push pyroscope-2", "failed")
    assert "401" in bad["detail"] and "credentials" in bad["remedy"] and "hunter" not in result.stdout
