"""What a recording at 997 Hz costs from its start to named stacks, beside perf with DWARF. Needs root.

    PYTHONPATH=tests python3 -m bench.record_cost [--rounds N] [--without-perf] [WORKLOAD | PROGRAM]...

A WORKLOAD is one of bench.workloads, and a PROGRAM is the path of any other. CPU is that of the profiler and
its children, less the workload's, plus everprof's time in BPF. The kernel's copying of stacks for perf is
not counted. Memory is the highest sum of the peak resident sizes of those processes, plus BPF maps.
perf is spared the inlined frames that everprof gives: with them it can take fifty times as long.
"""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.workloads import WORKLOADS

from support import pprof
from support.everprof import EVERPROF

USUAL = ["redis", "postgres", "gcc", "short", "python"]
FREQUENCY = "997"
POLL_SECONDS = 0.02
RING_BUFFER_MAP = 27


class Cost(NamedTuple):
    cpu_ms: float
    peak_mib: float
    samples: float = 0


def text_of(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def number_after(label: str, text: str) -> int:
    match = re.search(rf"^{label}:\s*(\d+)", text, re.MULTILINE)
    return int(match[1]) if match else 0


def own_processes(pid: int) -> Iterator[Path]:
    """The profiler and its descendants, without the shell that runs the workload."""
    process = Path(f"/proc/{pid}")
    if text_of(process / "comm") == "bash\n":
        return
    yield process
    for thread in listing(process / "task"):
        for child in text_of(thread / "children").split():
            if text_of(Path(f"/proc/{child}/cmdline")) != text_of(process / "cmdline"):  # not yet exec'd
                yield from own_processes(int(child))


def listing(directory: Path) -> list[Path]:
    try:
        return list(directory.iterdir())
    except OSError:
        return []


def map_bytes(pid: int) -> int:
    """A ring is mapped, and so part of the resident size already."""
    infos = {
        number_after("map_id", text): text for text in map(text_of, listing(Path(f"/proc/{pid}/fdinfo")))
    }
    return sum(
        number_after("memlock", text)
        for text in infos.values()
        if number_after("map_type", text) not in (0, RING_BUFFER_MAP)
    )


def measure(command: list[str | Path], directory: Path) -> Cost:
    resident_kib = maps = polls = 0
    with (directory / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=log)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peaks = (number_after("VmHWM", text_of(own / "status")) for own in own_processes(process.pid))
        resident_kib = max(resident_kib, sum(peaks))
        if (polls := polls + 1) % 25 == 0:
            maps = max(maps, map_bytes(process.pid))
        time.sleep(POLL_SECONDS)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    assert process.returncode == 0, text_of(directory / "log")
    return Cost((ended[2].ru_utime + ended[2].ru_stime) * 1e3, resident_kib / 1024 + maps / 2**20)


def measure_around(profiler: list[str | Path], workload: str, directory: Path) -> Cost:
    script = WORKLOADS[workload].prepare(directory) if workload in WORKLOADS else shlex.quote(workload)
    shell = ["bash", "-c", 'sh -ec "$0" >/dev/null 2>&1 && times >times', script]
    cost = measure([*profiler, "--", *shell], directory)
    times = re.findall(r"(\d+)m([\d.]+)s", (directory / "times").read_text())
    return cost._replace(cpu_ms=cost.cpu_ms - sum(int(m) * 60e3 + float(s) * 1e3 for m, s in times))


def with_everprof(workload: str, directory: Path) -> Cost:
    cost = measure_around(
        [EVERPROF, "record", "--verbose", "-F", FREQUENCY, "-o", "out.pb.gz"], workload, directory
    )
    in_bpf = re.search(r"spent ([\d.]+) ms in BPF", text_of(directory / "log"))
    assert in_bpf, text_of(directory / "log")
    samples = sum(sample.values[0] for sample in pprof.read(directory / "out.pb.gz").samples)
    return Cost(cost.cpu_ms + float(in_bpf[1]), cost.peak_mib, samples)


def with_perf(workload: str, directory: Path) -> Cost:
    record = [
        "perf",
        "record",
        "--no-buildid-cache",
        "-e",
        "cpu-clock",
        "-F",
        FREQUENCY,
        "--call-graph",
        "dwarf",
    ]
    recording = measure_around([*record], workload, directory)
    samples = re.search(r"\((\d+) samples\)", text_of(directory / "log"))
    naming = measure(["perf", "script", "--no-inline"], directory)
    return Cost(
        recording.cpu_ms + naming.cpu_ms,
        max(recording.peak_mib, naming.peak_mib),
        int(samples[1]) if samples else 0,
    )


def row(name: str, costs: list[Cost]) -> str:
    cells = (
        f"{c.samples:8.0f} {c.cpu_ms:8.0f} {c.cpu_ms * 1e3 / max(c.samples, 1):9.1f} {c.peak_mib:6.1f}"
        for c in costs
    )
    return f"{name:10}" + "   ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--without-perf", action="store_true")
    parser.add_argument("workloads", nargs="*", default=USUAL)
    arguments = parser.parse_args()
    profilers = [with_everprof] if arguments.without_perf else [with_everprof, with_perf]

    print(" " * 10 + "   ".join(f"{name:>34}" for name in ("everprof", "perf")[: len(profilers)]))
    print(" " * 10 + "   ".join([" samples   CPU ms µs/sample    MiB"] * len(profilers)))
    medians = []
    for workload in arguments.workloads:
        runs: list[list[Cost]] = [[] for _ in profilers]
        for _ in range(arguments.rounds):
            for profiler, costs in zip(profilers, runs, strict=True):
                with tempfile.TemporaryDirectory() as directory:
                    os.chmod(directory, 0o755)
                    costs.append(profiler(workload, Path(directory)))
        medians.append([Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in runs])
        print(row(Path(workload).name, medians[-1]), flush=True)
    sums = [Cost(*map(sum, zip(*costs, strict=True))) for costs in zip(*medians, strict=True)]
    print(row("sum", sums))
    if not arguments.without_perf:
        ours, theirs = sums
        cpu, memory = ours.cpu_ms / theirs.cpu_ms, ours.peak_mib / theirs.peak_mib
        print(f"{cpu:.1%} of perf's CPU, {memory:.1%} of its memory")


if __name__ == "__main__":
    main()
