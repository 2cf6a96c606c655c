"""How often `diff --fail-above 10%` is right, on real runs. Usage: diff_gate.py [RUNS_A_VERSION]

Records the same program and one whose `parse` does 30% more work, in turns, and gives the gate
each five turns.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from support.everprof import PROGRAMS, everprof, run  # noqa: E402

ROUNDS = 1000
RUNS_A_SIDE = 5
VERSIONS = {"base": 0, "same": 0, "slower": 30}


def gate_fails(base, new):
    status = everprof("diff", "--fail-above", "10%", "--base", *base, "--new", *new, status=None).returncode
    assert status in (0, 3)
    return status == 3


def main(folder, turns):
    program = folder / "three_stages"
    run("gcc", "-O2", "-o", program, PROGRAMS / "three_stages.c")
    runs = {version: [folder / f"{version}-{turn}.pb.gz" for turn in range(turns)] for version in VERSIONS}
    for turn in range(turns):
        for version, percent in VERSIONS.items():
            everprof("record", "-o", runs[version][turn], "--", program, ROUNDS, percent)
    windows = [slice(first, first + RUNS_A_SIDE) for first in range(0, turns - RUNS_A_SIDE + 1, RUNS_A_SIDE)]
    for version in ("same", "slower"):
        failures = sum(gate_fails(runs["base"][window], runs[version][window]) for window in windows)
        print(f"{version}: the gate failed {failures} of {len(windows)} times")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 50)
