"""From the store to a collector, on good days and bad."""

import itertools
import os
import socket
import threading
import time
from pathlib import Path

import pytest

from support.collector import collecting, with_age_limit
from support.everprof import wait_until
from support.store import filling, listed, noise, seconds_ago, service


def test_equal_labels_are_merged_and_names_made_valid(tmp_path, collector):
    labels = {"service_name": "web", "app.kubernetes.io/part-of": "é" * 2000, "9": "x"}
    crowded = {"service_name": "db"} | {f"extra{n}": "x" for n in range(40)}
    with filling(tmp_path / "store", collector.destination + "/prefix/") as filler:
        filler.commit(
            0, (1, labels, {"main;a": 2}), (3, crowded, {"main": 1}), (2, labels, {"main;a": 3, "main;b": 1})
        )
        assert filler.wait_until_idle()["sent"] == 3

    web = collector.accepted[0]
    assert collector.services() == ["web", "db"] and web.path.startswith("/prefix/push")
    assert {sample.names[0]: sample.values[0] for sample in web.profile.samples} == {"a": 5, "b": 1}
    assert web.profile.duration_ns == 10e9 and not any(sample.labels for sample in web.profile.samples)
    assert (web.labels["__name__"], web.labels["_9"]) == ("process_cpu", "x")
    assert web.labels["app_kubernetes_io_part_of"] == "é" * 1024


def test_each_destination_chooses_types_and_sample_labels(tmp_path, collector):
    wanted = collector.destination + "|sample_labels=thread", collector.destination + "/heap|types=heap"
    with filling(tmp_path / "store", *wanted) as filler:
        filler.commit(0, service("a"))
        assert [(each["sent"], each["filtered"]) for each in filler.wait_until_idle()["destinations"]] == [
            (1, 0),
            (0, 1),
        ]
    assert [sample.labels for sample in collector.accepted[0].profile.samples] == [{"thread": "main"}]


def stacks_of(collector):
    return sorted(sample.names[0] for push in collector.accepted for sample in push.profile.samples)


def test_a_large_profile_is_split(tmp_path, collector):
    stacks = noise(1000)
    with filling(tmp_path / "store", collector.destination + "|max_request_size=32K") as filler:
        filler.commit(0, service("big", stacks=stacks))
        assert filler.wait_until_idle()["sent"] == 1
    assert stacks_of(collector) == sorted(stacks) and len(collector.attempts) > 2
    collector.assert_no_duplicates()


def test_a_lower_size_limit_is_learnt(tmp_path, collector):
    collector.answer = lambda push: (413 if push.size > 5000 else 200, {})
    first, second = noise(500), noise(500)
    with filling(tmp_path / "store", collector.destination) as filler:
        filler.commit(0, service("big", stacks=first))
        failed = filler.wait_until_idle()["failed"]
        filler.commit(10, service("big", stacks=second))
        counts = filler.wait_until_idle()
    assert failed and (counts["sent"], counts["failed"]) == (2, failed)
    assert stacks_of(collector) == sorted(first | second)
    collector.assert_no_duplicates()


def test_a_split_profile_goes_on_after_a_kill_in_parts_of_another_size(tmp_path, collector):
    collector.answer = lambda push: (200 if len(collector.accepted) < 3 else 503, {})
    stacks = noise(500)
    with filling(tmp_path / "store", collector.destination + "|max_request_size=4K") as filler:
        filler.commit(0, service("big", stacks=stacks))
        wait_until(lambda: filler.status()["failed"] >= 2)
    collector.answer_with(200)
    with filling(tmp_path / "store", collector.destination) as filler:
        assert filler.wait_until_idle()["sent"] == 1
    assert stacks_of(collector) == sorted(stacks)
    collector.assert_no_duplicates()


def test_a_refusal_is_skipped_and_retry_after_obeyed(tmp_path, collector):
    answers = iter([(200, {}), (400, {}), (429, {"Retry-After": "1"}), (200, {})])
    collector.answer = lambda push: next(answers)
    with filling(tmp_path / "store", collector.destination) as filler:
        filler.commit(0, service("a"), service("bad"), service("c"))
        counts = filler.wait_until_idle()
    assert collector.services() == ["a", "c"]
    assert collector.attempts[3].time - collector.attempts[2].time >= 1
    assert (counts["sent"], counts["refused"], len(listed(tmp_path / "store"))) == (2, 1, 3)


def test_a_profile_that_the_collector_fails_on_is_set_aside(tmp_path, collector):
    collector.answer = lambda push: (500 if push.labels["service_name"] == "bad" else 200, {})
    with filling(tmp_path / "store", collector.destination) as filler:
        filler.commit(0, service("a"), service("bad"), service("c"))
        wait_until(lambda: filler.status()["sent"] == 2)
        assert filler.status()["waiting"] == 1
    collector.answer_with(200)
    with filling(tmp_path / "store", collector.destination) as filler:
        filler.wait_until_idle()
    assert collector.services() == ["a", "c", "bad"]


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
            assert not filler.status()["healthy"] and filler.status()["lag"] >= 380

    collector.answer_with(200)
    with filling(store, collector.destination) as filler:
        counts = filler.wait_until_idle()
    backlog = [f"{n}{letter}" for n in range(1, 30) for letter in "ab"]
    assert collector.services() == ["1a", "30a", "30b", *backlog[1:]]
    assert (counts["sent"], counts["healthy"], counts["lag"]) == (59, True, 0)


def make_backlog(store, collector, ages):
    """Each profile is named for its age in seconds."""
    collector.answer_with(503)
    with filling(store, collector.destination) as filler:
        for age in ages:
            filler.commit(seconds_ago(age), service(str(age)))
    collector.attempts.clear()


def test_a_backlog_is_paced_and_new_profiles_pass_it(tmp_path, collector):
    make_backlog(tmp_path / "store", collector, range(1000, 0, -10))
    collector.answer_with(200)
    with filling(tmp_path / "store", collector.destination + "|drain_rate=4K") as filler:
        wait_until(lambda: len(collector.accepted) >= 4)
        filler.commit(seconds_ago(0), service("new"))
        wait_until(lambda: "new" in collector.services())
        assert filler.status()["waiting"] > 50
    assert collector.services()[:4] == ["10", "1000", "990", "980"]

    # The first is sent after the newest has arrived, and the third when two are paid for.
    newest, first, second, third = collector.accepted[:4]
    assert third.time - newest.time >= (first.size + second.size) / 4096


@pytest.mark.parametrize(("limit", "keys"), [(3600, ""), (5400, ""), (1800, ""), (3600, "|max_age=1h")])
def test_of_two_hours_all_within_the_collectors_age_limit_arrives(tmp_path, collector, limit, keys):
    ages = range(7300, 0, -200)
    ages = [age for age in ages if abs(age - limit) >= 100]
    make_backlog(tmp_path / "store", collector, ages)
    collector.answer = with_age_limit(limit)
    with filling(tmp_path / "store", collector.destination + keys) as filler:
        counts = filler.wait_until_idle()
    young = [age for age in ages if age < limit]
    assert sorted(map(int, collector.services())) == sorted(young)
    assert (counts["sent"], counts["too_old"]) == (len(young), len(ages) - len(young))
    assert counts["failed"] == (0 if keys else max((3600 - limit) // 200, 1))
    assert len(listed(tmp_path / "store")) == len(ages)


def test_retention_beats_a_slow_collector(tmp_path, collector):
    collector.answer_with(503)
    with filling(tmp_path / "store", collector.destination + "|drain_rate=1G", max_bytes=256 << 10) as filler:
        for n in range(24):
            filler.commit(10 * n, service(str(n), stacks=noise(300)))
        collector.answer_with(200)
        filler.configure(collector.destination + "|drain_rate=512M")  # a change ends the backoff
        counts = filler.wait_until_idle()
    assert counts["missed"] > 0 and counts["sent"] == len(collector.accepted) == 24 - counts["missed"]


def test_a_silent_collector_shows_and_holds_up_neither_the_others_nor_the_end(tmp_path, collector):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"pyroscope=http://127.0.0.1:{silent.getsockname()[1]}"
        destinations = address + "|timeout=1h", address + "/other|timeout=100ms", collector.destination
        with filling(tmp_path / "store", *destinations) as filler:
            for n in range(3):
                filler.commit(10 * n, service("a"))
                wait_until(lambda count=n + 1: len(collector.accepted) == count)
            wait_until(
                lambda: filler.status()["waiting"] == 3 and filler.status()["destinations"][1]["failed"]
            )
            hanging, timed_out, good = filler.finish()["destinations"]
    assert (hanging["sent"], hanging["waiting"], good["healthy"]) == (0, 3, True)
    assert not timed_out["healthy"] and "timed out" in timed_out["problem"]


@pytest.mark.parametrize("head", [b"", b"\r\n"], ids=["headers", "body"])
def test_an_endless_answer_is_cut_off(tmp_path, head):
    with socket.create_server(("127.0.0.1", 0)) as server:
        destination = f"pyroscope=http://127.0.0.1:{server.getsockname()[1]}|timeout=1h"
        with filling(tmp_path / "store", destination) as filler:
            filler.commit(0, service("a"))
            with server.accept()[0] as connection, pytest.raises(ConnectionError):
                connection.sendall(b"HTTP/1.1 503 Busy\r\n" + head)
                for _ in range(1000):
                    connection.sendall(b"X-More: %s\r\n" % (b"x" * 50_000))
            assert "503" in wait_until(lambda: filler.status()["problem"])


def test_a_slow_collector_gets_requests_side_by_side_and_each_profile_once(tmp_path, collector):
    names, under_way, crowds = [str(n) for n in range(24)], set(), []
    faults = {"6": 503, "7": 503, "9": 400}

    def answer_slowly(push):
        name = push.labels["service_name"]
        under_way.add(name)
        time.sleep(0.11)  # the slowness itself
        crowds.append(len(under_way))
        under_way.remove(name)
        return faults.pop(name, 200), {}

    collector.answer = answer_slowly
    with filling(tmp_path / "store", collector.destination) as filler:
        filler.commit(0, *map(service, names))
        counts = filler.wait_until_idle()
    assert sorted([*collector.services(), "9"], key=int) == names and 1 < max(crowds) <= 8
    assert (counts["sent"], counts["refused"], counts["failed"]) == (23, 1, 3)


def thread_count(filler):
    return len(list(Path(f"/proc/{filler.process.pid}/task").iterdir()))


def test_destinations_change_while_it_runs(tmp_path, collector):
    arrived, release = threading.Event(), threading.Event()

    def hold(push):
        arrived.set()
        release.wait(30)
        return 200, {}

    with collecting() as other, filling(tmp_path / "store", collector.destination) as filler:
        filler.wait_until_idle()
        threads = thread_count(filler)
        collector.answer = hold
        filler.commit(0, service("0"))
        assert arrived.wait(30)
        filler.configure(collector.destination, other.destination + "|name=other")
        wait_until(lambda: filler.status()["destinations"][1]["idle"])
        release.set()
        filler.commit(10, service("1"))
        assert [each["failed"] for each in filler.wait_until_idle()["destinations"]] == [0, 0]

        counts = filler.configure(collector.destination + "|name=renamed|headers=X-New: yes")
        assert [(each["name"], each["sent"]) for each in counts["destinations"]] == [("renamed", 2)]
        wait_until(lambda: thread_count(filler) <= threads)
        filler.commit(20, service("2"))
        filler.wait_until_idle()
        assert other.services() == ["1"]

        filler.configure(other.destination)
        filler.wait_until_idle()
        assert other.services() == ["1", "2"]
    assert collector.services() == ["0", "1", "2"]
    assert [push.headers["X-New"] for push in collector.accepted] == [None, None, "yes"]


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")
def test_what_a_full_disk_keeps_out_of_the_store_is_sent_from_memory(tmp_path, collector):
    mount = f'mount -t tmpfs -o size=1m none {tmp_path} && exec "$@"'
    prefix, names = ("unshare", "--mount", "sh", "-c", mount, "sh"), map(str, itertools.count())
    with filling(tmp_path / "store", collector.destination, prefix=prefix) as filler:

        def commit(stacks):
            name = next(names)
            counts = filler.commit(seconds_ago(0), service(name, stacks=noise(stacks)))
            wait_until(lambda: name in collector.services())
            return counts

        filler.wait_until_idle()
        hog = Path(f"/proc/{filler.process.pid}/root{tmp_path}/hog")
        with pytest.raises(OSError, match="No space"):
            hog.write_bytes(bytes(1 << 20))
        assert [commit(4000)["dropped"] for _ in range(2)] == [1, 2]
        hog.unlink()
        assert commit(1)["stored"] == 1
        assert filler.wait_until_idle()["sent"] == 3
    assert collector.services() == ["0", "1", "2"]
