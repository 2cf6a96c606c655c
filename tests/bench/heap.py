"""What heap costs and how right it is. Run it as root on a quiet machine.

PYTHONPATH=tests python3 -m bench.heap cost       # a malloc and a free, in each allocator
PYTHONPATH=tests python3 -m bench.heap accuracy   # the worst error of a call site, at the default sampling
PYTHONPATH=tests python3 -m bench.heap programs   # the CPU time of real programs
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from support import pprof
from support.everprof import EVERPROF, PROGRAMS, run
from support.heap import ALLOC_SPACE, INUSE_SPACE, amounts

RECORD = EVERPROF, "record", "--type", "heap", "--"
ALLOCATORS = {
    "glibc": ("gcc",),
    "musl": ("musl-gcc",),
    "jemalloc": ("gcc", "-Wl,--no-as-needed", "-ljemalloc"),
    "tcmalloc": ("gcc", "-Wl,--no-as-needed", "-ltcmalloc_minimal"),
}
NEW_AND_DELETE = """
#include <cstdio>
#include <ctime>
int main() {
    for (int i = 0; i < 200000; i++) { char *volatile bytes = new char[64]; delete[] bytes; }
    printf("%f", clock() * 1e9 / CLOCKS_PER_SEC / 200000);
}"""
REAL_PROGRAMS = {
    "python3 -m compileall": "cp -r /usr/lib/python3.11/asyncio . && python3 -m compileall -fq asyncio",
    "gcc -O2": f"gcc -O2 -D_GNU_SOURCE -c {PROGRAMS}/heap/sites.c",
    "zstd -9": "zstd -9 -qf /usr/bin/python3.11 -o packed",
}


def built(folder: Path, allocator: str) -> Path:
    compiler, *flags = ALLOCATORS[allocator]
    run(
        compiler,
        "-O2",
        "-D_GNU_SOURCE",
        "-pthread",
        "-o",
        folder / allocator,
        PROGRAMS / "heap/sites.c",
        *flags,
    )
    return folder / allocator


def print_cost(folder: Path, title: str, *command: object) -> None:
    plain, probed = (float(run(*prefix, *command, cwd=folder).stdout) for prefix in ((), RECORD))
    print(f"{title:30} {plain:5.0f} ns, and with heap {probed:5.0f} ns")


def cost(folder: Path) -> None:
    for allocator, (compiler, *flags) in ALLOCATORS.items():
        print_cost(folder, f"{allocator}, malloc and free", built(folder, allocator), "pairs", 1_000_000)
        if compiler == "gcc" and flags:
            run("g++", "-O2", "-o", folder / "new", "-xc++", "-", *flags, input=NEW_AND_DELETE)
            print_cost(folder, f"{allocator}, new and delete", folder / "new")


def accuracy(folder: Path) -> None:
    program = built(folder, "glibc")
    for rounds in 1_000, 10_000, 100_000:
        errors = []
        for _ in range(5):
            truth = json.loads(run(*RECORD, program, "shares", rounds, cwd=folder).stdout)
            profile = pprof.read(folder / "profile.pb.gz")
            found = [(amounts(profile, place)[ALLOC_SPACE], true) for place, true in truth.items()]
            found.append((amounts(profile, "leak")[INUSE_SPACE], truth["leak"]))
            errors.append(max(abs(value / true - 1) for value, true in found))
        print(
            f"{sum(truth.values()) / 1e6:4.0f} MB: worst site of each run",
            *(f"{error:.1%}" for error in errors),
        )


def cpu_seconds(folder: Path, prefix: tuple[object, ...], script: str) -> float:
    run(*prefix, "bash", "-c", f"TIMEFORMAT='%U %S'; {{ time ({script}); }} 2>times", cwd=folder)
    return sum(map(float, (folder / "times").read_text().split()))


def programs(folder: Path) -> None:
    for title, script in REAL_PROGRAMS.items():
        plain, probed = (
            statistics.median(cpu_seconds(folder, prefix, script) for _ in range(5))
            for prefix in ((), RECORD)
        )
        print(f"{title:22} {plain:.2f} s, and with heap {probed:.2f} s ({probed / plain - 1:+.0%})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        {"cost": cost, "accuracy": accuracy, "programs": programs}[sys.argv[1]](Path(directory))
