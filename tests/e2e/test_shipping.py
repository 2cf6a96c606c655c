"""From the store to a collector, on good days and bad."""

import os
import signal
import socket
from collections import Counter
from pathlib import Path

import pytest

from support.collector import collecting
from support.everprof import EVERPROF, fails, running, wait_until
from support.pprof import Sample
from support.store import NO_PROXY, filling, listed, noise, seconds_ago, stored_profiles


@pytest.fixture
def collector():
    with collecting() as server:
        yield server


def service(name, pid=1, stacks=None):
    return pid, {"service_name": name}, stacks or {"main;work": 1}


def services(collector):
    return [push.labels["service_name"] for push in collector.accepted]


def test_equal_labels_are_merged_and_names_made_valid(tmp_path, collector):
    labels = {"service_name": "web", "app.kubernetes.io/part-of": "é" * 2000, "9": "x"}
    labels |= {f"extra{n}": "x" for n in range(40)}
    address = collector.destination.replace("//", "//user:secret@") + "/prefix/"
    with filling(tmp_path / "store", address) as filler:
        filler.commit(0, (1, labels, {"main;a": 2}), service("db"), (2, labels, {"main;a": 3, "main;b": 1}))
        wait_until(lambda: len(collector.accepted) == 2)
        assert filler.finish()["sent"] == 3

    web = collector.accepted[0]
    assert {sample.names[0]: sample.values[0] for sample in web.profile.samples} == {"a": 5, "b": 1}
    assert web.profile.duration_ns == 10e9
    assert (web.labels["__name__"], web.labels["service_name"], web.labels["_9"]) == (
        "process_cpu",
        "web",
        "x",
    )
    assert web.labels["app_kubernetes_io_part_of"] == "é" * 1024
    assert web.path.startswith("/prefix/push") and web.headers["Authorization"] == "Basic dXNlcjpzZWNyZXQ="
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "store").iterdir())


def test_a_large_profile_is_split(tmp_path, collector):
    with filling(tmp_path / "store", collector.destination) as filler:
        filler.commit(0, service("big", stacks=noise(17000)))
        wait_until(lambda: sum(push.profile.total() for push in collector.accepted) == 17000)
        assert filler.finish()["sent"] == 1
    collector.assert_no_duplicates()


def test_a_refusal_is_skipped_and_retry_after_obeyed(tmp_path, collector):
    answers = iter([(200, {}), (400, {}), (429, {"Retry-After": "1"}), (200, {})])
    collector.answer = lambda push: next(answers)
    with filling(tmp_path / "store", collector.destination) as filler:
        filler.commit(0, service("a"), service("bad"), service("c"))
        wait_until(lambda: len(collector.attempts) == 4)
        counts = filler.finish()
    assert services(collector) == ["a", "c"]
    assert collector.attempts[3] - collector.attempts[2] >= 1
    assert (counts["sent"], counts["refused"], len(listed(tmp_path / "store"))) == (2, 1, 3)


def test_an_outage_with_kills_loses_and_repeats_nothing(tmp_path, collector):
    store = tmp_path / "store"
    with filling(store) as filler:
        filler.commit(0, service("before the destination was added"))

    collector.answer = lambda push: (200 if push.labels["service_name"] == "1a" else None, {})
    for life in range(2):
        with filling(store, collector.destination) as filler:
            for n in range(1 + 15 * life, 16 + 15 * life):
                filler.commit(seconds_ago(400 - 10 * n), service(f"{n}a"), service(f"{n}b"))
                wait_until(lambda: collector.accepted)
            wait_until(lambda: filler.status()["failed"] >= 2)

    collector.answer_with(200)
    with filling(store, collector.destination) as filler:
        filler.wait_until_idle()
    backlog = [f"{n}{letter}" for n in range(1, 30) for letter in "ab"]
    assert services(collector) == ["1a", "30a", "30b", *backlog[1:]]


def test_retention_beats_a_slow_collector(tmp_path, collector):
    collector.answer_with(503)
    with filling(tmp_path / "store", collector.destination, max_bytes=256 << 10) as filler:
        for n in range(24):
            filler.commit(10 * n, service(str(n), stacks=noise(300)))
        collector.answer_with(200)
        counts = filler.wait_until_idle()
    assert counts["missed"] > 0 and counts["sent"] == len(collector.accepted) == 24 - counts["missed"]


def test_a_silent_collector_holds_up_neither_the_others_nor_the_end(tmp_path, collector):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"pyroscope=http://127.0.0.1:{silent.getsockname()[1]}"
        with filling(tmp_path / "store", address, collector.destination) as filler:
            filler.commit(0, service("a"))
            wait_until(lambda: collector.accepted)
            counts = filler.finish()
    assert (counts["sent"], counts["waiting"]) == (0, 1)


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
    agent = [EVERPROF, "agent", "--store", "store", "--listen", "none", "-F", 499, "--interval", "1s"]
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


@pytest.mark.skipif(os.geteuid() != 0, reason="BPF and PID namespaces need root")
def test_redis_arrives_labelled_and_whole(tmp_path, collector):
    collector.answer = lambda push: (200 if collector.attempts else 503, {})
    with agent_beside_redis(tmp_path, collector) as unshare:
        wait_until(lambda: services(collector).count("redis-server") >= 2)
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
