"""What heap costs and how right it is. Run it as root on a quiet machine.

PYTHONPATH=tests python3 -m bench.heap cost       # a malloc and a free, in each allocator
PYTHONPATH=tests python3 -m bench.heap accuracy   # the worst error of a call site, at the default sampling
PYTHONPATH=tests python3 -m bench.heap redis      # its CPU time for a SET
"""

import json
import sys
import tempfile
from pathlib import Path

from support import pprof
from support.everprof import EVERPROF, PROGRAMS, run, running, wait_until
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
SETS = 20_000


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


def redis(folder: Path) -> None:
    socket = folder / "redis.sock"
    load = "redis-benchmark", "-s", socket, "-t", "set", "-n", SETS, "-r", 10**8, "-d", 200, "-P", 16

    def microseconds_a_set() -> float:
        run("redis-cli", "-s", socket, "flushall")
        clock = Path(f"/proc/{server.pid}/schedstat")
        before = int(clock.read_text().split()[0])
        run(*load)
        return (int(clock.read_text().split()[0]) - before) / SETS / 1000

    with running(
        "redis-server", "--port", 0, "--unixsocket", socket, "--save", "", "--logfile", "log", cwd=folder
    ) as server:
        wait_until(socket.exists)
        plain = microseconds_a_set()
        with running(*RECORD[:-1], "-p", server.pid, cwd=folder):
            wait_until(lambda: "[uprobes]" in Path(f"/proc/{server.pid}/maps").read_text())
            print(f"a SET takes {plain:.1f} µs, and with heap {microseconds_a_set():.1f} µs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        {"cost": cost, "accuracy": accuracy, "redis": redis}[sys.argv[1]](Path(directory))
