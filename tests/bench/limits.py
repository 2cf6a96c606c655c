"""The time and memory that it takes to refuse input past each limit, as the table in docs/limits.md.

    PYTHONPATH=tests python3 -m bench.limits [WORD]

WORD chooses cases by name. Each figure is the least of three runs, with the program's start.
"""

import re
import sys
import tempfile
import time
from pathlib import Path

from support import web
from support.everprof import run
from support.oversized import CASES, REQUESTS, send_request

RUNS = 3


def measure(command, words):
    """GNU time, unlike this process, is too small to count towards its child's peak."""
    *refusal, figures = run(
        "/usr/bin/time", "-q", "-f", "%e %U %S %M", *command, status=None
    ).stderr.splitlines()
    assert words in "".join(refusal), refusal
    wall, user, system, peak_kib = map(float, figures.split())
    return user + system, wall, peak_kib


def print_row(name, cpu, wall, peak_kib):
    print(f"| {name} | {cpu:.2f} s | {wall:.2f} s | {peak_kib / 1024:.0f} MiB |", flush=True)


def measure_request(client, name):
    def cpu():
        tasks = Path(f"/proc/{client.process.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in tasks) / 1e9

    cpu_before, start = cpu(), time.monotonic()
    assert send_request(client, name).status == REQUESTS[name][2]
    wall = time.monotonic() - start
    status = Path(f"/proc/{client.process.pid}/status").read_text()
    return cpu() - cpu_before, wall, int(re.search(r"VmHWM:\s+(\d+)", status)[1])


def main(word=""):
    print("| Input | CPU time | Wall time | Peak memory |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        for case in (case for case in CASES if word in case.name):
            command = case.write(Path(directory, "input"))
            print_row(case.name, *map(min, *(measure(command, case.words) for _ in range(RUNS))))
        with web.serving("--store", web.make_history(Path(directory))) as client:
            for name in (name for name in REQUESTS if word in name):
                print_row(name, *map(min, *(measure_request(client, name) for _ in range(RUNS))))


if __name__ == "__main__":
    main(*sys.argv[1:])
