"""Measures the Python frames of a command.

    PYTHONPATH=tests python3 -m bench.python_frames quality|py-spy|cost COMMAND...

`quality` counts whole stacks and named frames. `py-spy` compares with that profiler, from PATH, in the same
run. `cost` gives the agent's CPU time for a sample at 19 Hz; the command, in any language, lasts a minute.
"""

import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from support.configured import Agent, configured
from support.everprof import running
from support.python import UNREADABLE, frames_of, record

Stacks = Counter[tuple[str, ...]]


def quality(folder: Path, command: list[str]) -> None:
    profile = record(folder, "--", *command, timeout=600)
    frames = [frame for sample in profile.samples for frame in frames_of(sample) * sample.values[0]]
    unnamed = sum(
        sample.values[0] * (sample.names.count(UNREADABLE) + sample.names.count("_PyEval_EvalFrameDefault"))
        for sample in profile.samples
    )
    print(f"{profile.total()} samples, {profile.share(lambda s: s.whole, among=lambda s: s.user):.2%} whole")
    print(f"{len(frames) + unnamed} Python frames, {len(frames) / (len(frames) + unnamed):.2%} named")
    print(f"{sum(frame.line > 0 for frame in frames) / len(frames):.2%} of the named have a line")


def shares(stacks: Stacks, depth: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    for stack, count in stacks.items():
        for name in set(stack[-depth:]):
            counts[name] += count / stacks.total()
    return counts


def label(name: str, file: str) -> str:
    """Without the class, which py-spy gives only for some versions."""
    return f"{name.split('.')[-1]} ({Path(file).name})"


def against_py_spy(folder: Path, command: list[str]) -> None:
    spy = "py-spy", "record", "--rate", 200, "--format", "raw", "--output", folder / "spy", "--"
    profile = record(folder, "--", *spy, *command, status=None, timeout=600)
    ours: Stacks = Counter()
    theirs: Stacks = Counter()
    for sample in filter(frames_of, profile.samples):
        ours[tuple(label(frame.name, frame.file) for frame in frames_of(sample))] += sample.values[0]
    for line in (folder / "spy").read_text().splitlines():
        if calls := re.findall(r"([^; ]+) \((?:[^;]*/)?([^;/:]+)(?::\d+)?\)", line):
            theirs[tuple(label(*call) for call in calls)] += int(line.split()[-1])

    print(f"{ours.total()} samples with Python frames, and {theirs.total()} by py-spy")
    for title, depth in ("self", 1), ("total", 0):
        our, their = shares(ours, depth), shares(theirs, depth)
        for name, share in their.most_common(8):
            print(f"{title:5} {our[name]:6.1%} {share:6.1%}  {name}")


def readings(agent: Agent) -> Counter[str]:
    """Samples, and CPU seconds by thread."""
    metrics = agent.metrics()
    found = Counter(samples=metrics["everprof_samples_taken_total"])
    found["bpf"] = metrics['everprof_cpu_seconds_total{part="bpf"}']
    for task in Path(f"/proc/{agent.process.pid}/task").iterdir():
        found[(task / "comm").read_text().strip()] += int((task / "schedstat").read_text().split()[0]) / 1e9
    return found


def cost(folder: Path, command: list[str]) -> None:
    with running(*command) as process, configured(folder, process.pid) as agent:
        time.sleep(15)
        before = readings(agent)
        time.sleep(40)
        used = readings(agent) - before
    # The symbolizer reads the kernel's symbols once, whenever they are first needed. HTTP serves only us.
    samples, bpf, symbolizer, _ = (used.pop(name, 0) for name in ("samples", "bpf", "symbolizer", "http"))
    print(f"{samples:.0f} samples, each {used.total() / samples * 1e6:.0f} µs in the daemon", end=" ")
    print(f"and {bpf / samples * 1e6:.0f} µs in BPF; {symbolizer * 1e3:.0f} ms in all for native symbols")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as made:
        {"quality": quality, "py-spy": against_py_spy, "cost": cost}[sys.argv[1]](Path(made), sys.argv[2:])
