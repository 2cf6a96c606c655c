"""What wall and mutex cost. Run it as root on a quiet machine.

A program of context switches beside the agent, and the agent's CPU time for 10,000 idle threads:

    PYTHONPATH=tests python3 -m bench.waiting switches [wall|mutex [SECONDS [ROUNDS]]]
    PYTHONPATH=tests python3 -m bench.waiting idle [SECONDS [wall|mutex]]
"""

import contextlib
import json
import math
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

IDLE_THREADS = 10_000
SETTLING_SECONDS = 25
PASSING_THREADS = "everprof-wall\n", "everprof-locks\n"


@contextlib.contextmanager
def agent_of(folder: Path, pid: int, types: str) -> Iterator[Agent]:
    replace_file(folder / "c.yaml", f"type: {types}")
    with configured(folder, pid, "--config", folder / "c.yaml") as agent:
        yield agent


def switches(
    folder: Path, program: Path, kind: str = "wall", seconds: int = 120, rounds: int = 300_000
) -> None:
    """Takes turns with and without the type, in one agent that also takes cpu. A round is two switches."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    usual, changed = [], []
    with running("sh", **pipes) as shell, agent_of(folder, shell.pid, "cpu") as agent:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for types, found in ("cpu", usual), (f"cpu,{kind}", changed):
                with agent.reloading():
                    replace_file(folder / "c.yaml", f"type: [{types}]")
                    agent.hang_up()
                print(program, "switches", rounds, file=shell.stdin)
                found.append(json.loads(shell.stdout.readline()))

    rate = 2 * rounds / statistics.median(times["cpu"] for times in usual) * 1e9
    print(f"{rate:,.0f} switches a second of CPU time; {len(usual)} pairs of runs")
    for clock in "cpu", "elapsed":
        changes = [math.log(more[clock] / less[clock]) for more, less in zip(changed, usual, strict=True)]
        error = 2 * statistics.stdev(changes) / len(changes) ** 0.5
        print(f"{clock} time with {kind}: {math.expm1(statistics.mean(changes)):+.2%} ±{error:.2%}")


def cpu_by_thread(pid: int) -> Counter:
    used = Counter()
    for task in Path(f"/proc/{pid}/task").iterdir():
        used[(task / "comm").read_text().strip()] += int((task / "schedstat").read_text().split()[0])
    return used


def status_field(task: Path, name: str) -> int:
    return int((task / "status").read_text().partition(f"\n{name}:")[2].split()[0])


def pass_count(pid: int) -> int:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    watcher = next(task for task in tasks if (task / "comm").read_text() in PASSING_THREADS)
    return status_field(watcher, "voluntary_ctxt_switches")


def idle(folder: Path, program: Path, seconds: int = 60, kind: str = "wall") -> None:
    with running(program, "idle", IDLE_THREADS, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with agent_of(folder, target.pid, kind) as agent:
            time.sleep(SETTLING_SECONDS)
            before, passes = cpu_by_thread(agent.process.pid), -pass_count(agent.process.pid)
            time.sleep(seconds)
            used = cpu_by_thread(agent.process.pid) - before
            passes += pass_count(agent.process.pid)
            memory = status_field(Path(f"/proc/{agent.process.pid}"), "VmRSS")
    threads = {
        sample.labels["tid"]
        for _, profile in stored_profiles(agent.store)[-2:-1]
        for sample in profile.samples
        if sample.whole and "stay_idle" in sample.names
    }
    print(f"{passes} passes, {len(threads)} threads with whole stacks, {memory / 1024:.0f} MiB resident")
    for name, nanoseconds in [*used.most_common(), ("in all", used.total())]:
        print(f"{nanoseconds / seconds / 1e9:7.3%} of a core  {name}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        built = Path(directory) / "waiting"
        run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", built, PROGRAMS / "waiting.c")
        options = (int(word) if word.isdigit() else word for word in sys.argv[2:])
        {"switches": switches, "idle": idle}[sys.argv[1]](Path(directory), built, *options)
