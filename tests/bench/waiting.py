"""What wall and mutex cost. Run it as root on a quiet machine.

PYTHONPATH=tests python3 -m bench.waiting switches [PAIRS]   a program of context switches, beside the agent
PYTHONPATH=tests python3 -m bench.waiting idle [SECONDS]     the agent's CPU time for 10,000 idle threads
"""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from support.configured import Agent, configured, replace_file
from support.everprof import PROGRAMS, run, running
from support.store import stored_profiles

ROUNDS = 100_000  # of two switches each
IDLE_THREADS = 10_000
SETTLING_SECONDS = 25


@contextlib.contextmanager
def agent_of(folder: Path, pid: int, types: str) -> Iterator[Agent]:
    replace_file(folder / "c.yaml", f"type: {types}")
    with configured(folder, pid, "--config", folder / "c.yaml") as agent:
        yield agent


def switches(folder: Path, program: Path, pairs: int = 40) -> None:
    """Takes turns with and without the type, in one agent that also takes cpu."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    times = {"cpu": [], "cpu,wall": [], "cpu,mutex": []}
    with running("sh", **pipes) as shell, agent_of(folder, shell.pid, "cpu") as agent:
        for _ in range(pairs):
            for types, found in times.items():
                with agent.reloading():
                    replace_file(folder / "c.yaml", f"type: [{types}]")
                    agent.hang_up()
                print(program, "switches", ROUNDS, file=shell.stdin)
                found.append(json.loads(shell.stdout.readline())["cpu"])

    usual = times.pop("cpu")
    print(f"{2 * ROUNDS / statistics.median(usual) * 1e9:,.0f} switches a second of CPU time")
    for types, found in times.items():
        changes = [more / less - 1 for more, less in zip(found, usual, strict=True)]
        error = 2 * statistics.stdev(changes) / pairs**0.5
        print(
            f"{types}: {statistics.mean(changes):+.2%} ±{error:.2%}, median {statistics.median(changes):+.2%}"
        )


def cpu_by_thread(pid: int) -> Counter:
    used = Counter()
    for task in Path(f"/proc/{pid}/task").iterdir():
        used[(task / "comm").read_text().strip()] += int((task / "schedstat").read_text().split()[0])
    return used


def status_field(task: Path, name: str) -> int:
    return int((task / "status").read_text().partition(f"\n{name}:")[2].split()[0])


def pass_count(pid: int) -> int:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    watcher = next(task for task in tasks if (task / "comm").read_text() == "everprof-wall\n")
    return status_field(watcher, "voluntary_ctxt_switches")


def idle(folder: Path, program: Path, seconds: int = 60) -> None:
    with running(program, "idle", IDLE_THREADS, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with agent_of(folder, target.pid, "wall") as agent:
            time.sleep(SETTLING_SECONDS)
            before, passes = cpu_by_thread(agent.process.pid), -pass_count(agent.process.pid)
            time.sleep(seconds)
            used = cpu_by_thread(agent.process.pid) - before
            passes += pass_count(agent.process.pid)
            memory = status_field(Path(f"/proc/{agent.process.pid}"), "VmRSS")
    _, profile = stored_profiles(agent.store)[-2]
    threads = {
        sample.labels["tid"] for sample in profile.samples if sample.whole and "stay_idle" in sample.names
    }
    print(f"{passes} passes, {len(threads)} threads with whole stacks, {memory / 1024:.0f} MiB resident")
    for name, nanoseconds in [*used.most_common(), ("in all", used.total())]:
        print(f"{nanoseconds / seconds / 1e9:7.3%} of a core  {name}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        built = Path(directory) / "waiting"
        run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", built, PROGRAMS / "waiting.c")
        {"switches": switches, "idle": idle}[sys.argv[1]](Path(directory), built, *map(int, sys.argv[2:]))
