"""How many stacks of real programs are whole, with everprof and with perf.

    sudo PYTHONPATH=tests python3 -m bench.whole_stacks [--without-perf] [WORKLOAD...]

A stack counts by its frames and not by what its profiler says of it: it is whole if its outermost
frames show a thread's entry. Samples without user frames are left out. Needs libc6-dbg and linux-perf.
"""

import argparse
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.workloads import WORKLOADS, Workload

from support import pprof
from support.everprof import EVERPROF, run

FREQUENCY_HZ = 997
KERNEL_START = 1 << 63
PERF_FRAME = re.compile(r"^\s*([0-9a-f]+) (.*) \((.*)\)$", re.MULTILINE)


class Place(NamedTuple):
    path: str
    file_offset: int


def run_under(workload: Workload, *profiler: object) -> str:
    with tempfile.TemporaryDirectory() as directory:
        script = workload.prepare(Path(directory))
        command = "sh", "-ec", f"exec >/dev/null; {script}"
        return run(*profiler, "--", *command, cwd=directory, timeout=600).stderr


def with_everprof(workload: Workload, output: Path) -> tuple[pprof.Profile, int]:
    """The profile, and how many samples were dropped."""
    summary = run_under(workload, EVERPROF, "record", "-F", FREQUENCY_HZ, "-o", output)
    return pprof.read(output), int(re.search(r"(\d+) dropped", summary)[1])


def entry_places(profile: pprof.Profile) -> set[Place]:
    """Where threads begin, so that perf is not marked down for a binary whose names it cannot read."""
    return {
        Place(frame.mapping.path, frame.address - frame.mapping.start + frame.mapping.offset + after_call)
        for sample in profile.samples
        for frame in sample.user[-3:]
        for after_call in (0, 1)
        if frame.mapping and pprof.is_entry(frame.name)
    }


def perf_stacks(output: Path) -> Iterator[list[tuple[str, Place]]]:
    """The user frames of each sample that has some, the leaf first."""
    options = "--fields", "ip,sym,dso", "--no-inline", "--no-demangle", "--max-stack", 1000
    for sample in run("perf", "script", "-i", output, *options, timeout=1800).stdout.split("\n\n"):
        frames = [(name, Place(path, int(at, 16))) for at, name, path in PERF_FRAME.findall(sample)]
        if user := [frame for frame in frames if frame[1].file_offset < KERNEL_START]:
            yield user


def with_perf(workload: Workload, method: str, entries: set[Place], output: Path) -> float:
    """The share of whole stacks."""
    options = "-e", "cpu-clock", "-F", FREQUENCY_HZ, "--call-graph", method, "--no-buildid", "-m", "32M"
    run_under(workload, "perf", "record", *options, "-o", output)
    verdicts = [
        any(pprof.is_entry(name) or place in entries for name, place in stack[-3:])
        for stack in perf_stacks(output)
    ]
    output.unlink()
    return sum(verdicts) / len(verdicts)


def measure(workload: Workload, perf_methods: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as directory:
        profile, dropped = with_everprof(workload, Path(directory, "profile.pb.gz"))
        whole = profile.share(lambda sample: sample.whole, among=lambda sample: sample.user)
        entries = entry_places(profile)
        others = [with_perf(workload, way, entries, Path(directory, "perf.data")) for way in perf_methods]
    return [f"{profile.total():,}", str(dropped), f"{whole:.2%}", *(f"{share:.1%}" for share in others)]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--without-perf", action="store_true")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    perf_methods = [] if arguments.without_perf else ["dwarf,8192", "dwarf,65528", "fp"]

    titles = "Workload", "Samples", "Dropped", "everprof", *(f"perf, {way}" for way in perf_methods)
    print_row(*titles)
    print_row(*["---"] * len(titles))
    for name in arguments.workloads or WORKLOADS:
        workload = WORKLOADS[name]
        if workload.is_installed:
            print_row(name, *measure(workload, perf_methods))
        else:
            print_row(name, f"{workload.program} is not installed")


if __name__ == "__main__":
    main()
