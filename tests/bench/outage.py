"""
What an agent delivers after an outage, how fast, and in how much memory. Needs root.

    PYTHONPATH=tests python3 tests/bench/outage.py
"""

import contextlib
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from support.collector import Collector, collecting, with_age_limit
from support.everprof import EVERPROF, PROGRAMS, run, running, wait_until
from support.store import NO_PROXY, filling, listed, seconds_ago, service, stored_profiles

SERVICES, STACKS = 2, 10


def private_kib(agent: subprocess.Popen) -> int:
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{agent.pid}/status").read_text())[1])


@contextlib.contextmanager
def agent_of(pid: int, store: Path, collector: Collector) -> Iterator[subprocess.Popen]:
    options = "--pid", pid, "--store", store, "--interval", "1s", "-F", 97, "--listen", "none"
    with running(EVERPROF, "agent", *options, "--push", collector.destination, env=NO_PROXY) as agent:
        yield agent


def outage_with_kills(store: Path, pid: int) -> None:
    with collecting() as collector:
        collector.answer_with(503)
        for intervals in 15, 30:
            with agent_of(pid, store, collector) as agent:
                memory = []
                while not memory or len(listed(store)) < intervals:
                    time.sleep(2)
                    memory.append(private_kib(agent))
                print(f"down, {intervals} intervals stored; private KiB every 2 s: {memory}")
        with agent_of(pid, store, collector) as agent:
            collector.answer_with(200)
            wait_until(lambda: len(collector.accepted) >= len(listed(store)), timeout=120, pause=0.5)
            agent.terminate()
            agent.wait()
    stored = sorted((profile.time_ns, profile.total()) for _, profile in stored_profiles(store))
    arrived = sorted((push.profile.time_ns, push.profile.total()) for push in collector.accepted)
    print(f"stored {len(stored)}, arrived {len(arrived)}, each once with its total: {stored == arrived}")


def fill_two_hours(store: Path, collector: Collector) -> None:
    names = [f"function_{n}" for n in range(300)]
    stacks = [";".join(random.choices(names, k=12)) for _ in range(1000)]
    first = seconds_ago(7200)
    collector.answer_with(503)
    with filling(store, collector.destination) as filler:
        for second in range(first, first + 7200, 10):
            profiles = [
                service(f"old-{n}", n + 1, dict.fromkeys(random.sample(stacks, STACKS), 1))
                for n in range(SERVICES)
            ]
            filler.commit(second, *profiles)


def two_hours(store: Path, pid: int) -> None:
    with collecting() as collector:
        fill_two_hours(store, collector)
        collector.attempts.clear()
        collector.answer = with_age_limit(3600)
        started, started_wall, memory = time.monotonic(), time.time(), []
        with agent_of(pid, store, collector) as agent:
            while len(collector.attempts) == len(collector.accepted) or (
                time.monotonic() - max(push.time for push in collector.attempts[-50:] if is_old(push)) < 5
            ):
                time.sleep(2)
                memory.append(private_kib(agent))
            agent.terminate()
            agent.wait()

    old = [push for push in collector.accepted if is_old(push)]
    seconds, size = old[-1].time - old[0].time, sum(push.size for push in old)
    intervals = len({push.profile.time_ns for push in old})
    delays = [
        push.time - started + started_wall - (push.profile.time_ns + push.profile.duration_ns) / 1e9
        for push in collector.accepted
        if not is_old(push)
    ]
    collector.assert_no_duplicates()
    print(
        f"{len(old)} profiles of {intervals} intervals in {seconds:.0f} s, {size / seconds / 1024:.0f} KiB/s"
    )
    oldest = started_wall - min(push.profile.time_ns for push in old) / 1e9
    print(f"the oldest was {oldest:.0f} s old at the start")
    print(f"{len(collector.attempts) - len(collector.accepted)} requests were refused as too old")
    print(f"{len(delays)} new profiles arrived {min(delays):.2f} to {max(delays):.2f} s after their end")
    print(f"private KiB every 2 s: {memory}")


def is_old(push: tuple) -> bool:
    return push.labels["service_name"].startswith("old-")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        run("gcc", "-O2", "-o", directory / "shares", PROGRAMS / "shares.c")
        with running("nice", directory / "shares", 3600) as busy:
            outage_with_kills(directory / "short", busy.pid)
            two_hours(directory / "long", busy.pid)


if __name__ == "__main__":
    main()
