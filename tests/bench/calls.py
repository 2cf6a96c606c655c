"""What `--type calls` costs its target: PYTHONPATH=tests python3 -m bench.calls"""

import statistics
import tempfile
from pathlib import Path

from support import pprof
from support.calls import counts
from support.everprof import PROGRAMS, everprof, run

CALLS = 100_000
RUNS = 3
QUERY = """create table t(a primary key);
    with recursive c(x) as (select 1 union all select x + 1 from c where x < 20000)
    insert into t select x from c"""


def median_seconds(command, folder, probe=None):
    """`command` prints its own CPU seconds, which are added up."""
    recorder = ("record", "--type", "calls", "--probe", probe, "--") if probe else ()
    results = ((everprof if probe else run)(*recorder, *command, cwd=folder) for _ in range(RUNS))
    return statistics.median(sum(map(float, result.stdout.split())) for result in results)


def report(title, command, folder, probe):
    plain, probed = median_seconds(command, folder), median_seconds(command, folder, probe)
    profile = pprof.read(folder / "profile.pb.gz")
    total = counts(profile).total()
    whole = profile.total(lambda sample: not sample.truncated, 0) / total
    print(f"{title}: {plain:.3f} s -> {probed:.3f} s for {total:,} calls, ", end="")
    print(f"{(probed - plain) / total * 1e6:.1f} us a call, {whole:.1%} with whole stacks")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run("gcc", "-O2", "-pthread", "-o", folder / "calling", PROGRAMS / "calling.c")
        loop = folder / "calling", "plain", CALLS
        report("a function that begins with a push", loop, folder, "parse_number")
        report("one that begins with a load", loop, folder, "parse_digit")

        timed = 'TIMEFORMAT="%U %S"; { time "$@"; } 2>&1'
        sqlite = "bash", "-c", timed, "bash", "sqlite3", ":memory:", QUERY
        report("SQLite", sqlite, folder, "sqlite3Btree*")


if __name__ == "__main__":
    main()
