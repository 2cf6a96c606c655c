"""The machinery of `make bench`. Nothing here judges a cost."""

import os
import sys

from bench.cost import results
from bench.cost.report import Report
from bench.cost.results import Key, Trial

from support.everprof import TESTS, run

BUSY_COMMAND = "dd if=/dev/urandom of=/dev/null bs=1M count=100"


def bench(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(TESTS)}
    return run(sys.executable, "-B", "-m", "bench.cost", *arguments, env=environment, **options)


def report_of(rows):
    return Report({Key(*key): Trial(figures, {"machine": "any"}) for *key, figures in rows})


def test_a_recording_is_measured_and_then_not_run_again(tmp_path):
    path = tmp_path / "results.json"
    arguments = "on-demand", "--command", BUSY_COMMAND, "--profilers", "everprof", "--repeats", 1
    bench(*arguments, "--results", path)
    saved = path.read_text()
    figures = results.loads(saved)[Key("on-demand", "dd", "everprof", 0)].figures
    assert min(figures[name] for name in ("cpu_seconds", "peak_bytes", "samples", "bytes")) > 0

    assert "| 997 Hz: dd | everprof |" in bench(*arguments, "--results", path).stdout
    assert path.read_text() == saved


def test_slowdown_is_against_the_same_round():
    rounds = (1.0, 1.1), (2.0, 2.4), (4.0, 5.2)
    report = report_of(
        ("always-on", "redis", profiler, repeat, {"operation_seconds": seconds})
        for repeat, pair in enumerate(rounds)
        for profiler, seconds in zip(("none", "everprof"), pair, strict=True)
    )
    assert "| 20.0% (10.0 to 30.0) |" in report.details()


def test_a_ratio_takes_only_the_workloads_that_both_profilers_ran():
    report = report_of(
        [
            ("on-demand", "redis", "everprof", 0, {"cpu_seconds": 1}),
            ("on-demand", "redis", "perf-dwarf", 0, {"cpu_seconds": 4}),
            ("on-demand", "rustc", "perf-dwarf", 0, {"cpu_seconds": 100}),
        ]
    )
    assert "(sum of 1) | 0.250 | 0.2 | MISSED |" in report.aims()
