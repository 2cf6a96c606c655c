"""One profiler on one load, once. A trial's result is a dictionary of figures."""

import contextlib
import math
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench import meter
from bench.cost import stacks
from bench.cost.loads import CPUS, ENDLESS, IDLE, Load, Log
from bench.cost.profilers import PATIENCE_SECONDS, Profiler, Setting

from support.everprof import run, running, wait_until

ALWAYS_ON_HZ, ON_DEMAND_HZ = 19, 997
LOAD_WARM_UP_SECONDS = 3
LEAD_IN_SECONDS = 0.2
STARTS = 7
FEWEST_FOR_PERCENTILE = 10

Figures = dict[str, float]


class Plan(NamedTuple):
    warm_up_seconds: float
    seconds: float
    whole_machine: bool


class RunningLoad(NamedTuple):
    load: Load
    directory: Path
    group: meter.Cgroup


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="everprof-bench-") as directory:
        yield Path(directory)


def latency_figures(latencies: list[float]) -> Figures:
    figures = {"operation_seconds": statistics.mean(latencies)} if latencies else {}
    if len(latencies) >= FEWEST_FOR_PERCENTILE:
        figures["p99_seconds"] = latencies[math.ceil(0.99 * len(latencies)) - 1]
    return figures


def stack_figures(tally: stacks.Tally, work_cpu_seconds: float, frequency_hz: int) -> Figures:
    figures = {"samples": tally.samples, "kept": tally.samples / (work_cpu_seconds * frequency_hz)}
    if tally.with_user_frames:
        figures["whole"] = tally.whole / tally.with_user_frames
    return figures


@contextlib.contextmanager
def endless(load: Load) -> Iterator[RunningLoad]:
    with (
        scratch() as directory,
        meter.cgroup() as group,
        running(*group.wrap(*load.command(directory, ENDLESS))) as process,
    ):

        def has_begun() -> bool:
            assert process.poll() is None, meter.text_of(directory / "errors")
            return any(path.stat().st_size for path in directory.glob("operations.*"))

        if load is not IDLE:
            wait_until(has_begun, PATIENCE_SECONDS, pause=0.1)
            time.sleep(LOAD_WARM_UP_SECONDS)
        yield RunningLoad(load, directory, group)
        assert process.poll() is None, meter.text_of(directory / "errors")


def always_on(kind: type[Profiler], work: RunningLoad, plan: Plan) -> Figures:
    """The cost of a window of time. For a profiler that is no agent, it includes finishing the output."""
    with contextlib.ExitStack() as cleanup:
        directory, own = cleanup.enter_context(scratch()), cleanup.enter_context(meter.cgroup())
        cost = cleanup.enter_context(meter.Meter(own, poll_seconds=0.2 if plan.whole_machine else 0.02))
        profiler = kind(Setting(directory, own, None if plan.whole_machine else work.group, ALWAYS_ON_HZ))
        sampled = meter.Cgroup(work.group.path.parent, None) if plan.whole_machine else work.group
        with work.group.frozen() if plan.whole_machine else contextlib.nullcontext():
            profiler.start(cleanup)  # In the guest this can take a minute of its only CPU.
        work_cpu_at_start = sampled.cpu_seconds()
        time.sleep(plan.warm_up_seconds if kind.is_agent else LEAD_IN_SECONDS)

        log, written_before = Log(work.load, work.directory), profiler.written_bytes()
        work_cpu_before, since, before = sampled.cpu_seconds(), time.time(), cost.read()
        time.sleep(plan.seconds)
        after, until, work_cpu_after = cost.read(), time.time(), sampled.cpu_seconds()
        written_after, window = profiler.written_bytes(), after - before

        cleanup.enter_context(work.group.frozen())
        profiler.finish()
        used = window if kind.is_agent else cost.read() - before
        written = written_after - written_before if kind.is_agent else profiler.written_bytes()
        figures = {
            "cpu_share": (used.cpu_seconds + used.bpf_seconds) / (window.at * CPUS),
            "bpf_share": used.bpf_seconds / (window.at * CPUS),
            "warm_up_cpu_seconds": before.cpu_seconds + before.bpf_seconds,
            "steady_bytes": cost.steady_bytes(before.at, after.at),
            "peak_bytes": cost.peak_bytes(),
            "peak_resident_bytes": cost.peak_resident_bytes,
            "wakeups_per_second": window.wakeups / window.at,
            "bytes_per_minute": 60 * written / window.at,
            "busy": (work_cpu_after - work_cpu_before) / (window.at * CPUS),
        }
        if work.load is IDLE:
            return figures
        tally = profiler.tally(since)
        sampled_cpu_seconds = tally.seconds * figures["busy"] * CPUS or work_cpu_after - work_cpu_at_start
        figures |= stack_figures(tally, sampled_cpu_seconds, ALWAYS_ON_HZ)
        return figures | latency_figures(log.latencies(since, until))


def on_demand(kind: type[Profiler], load: Load) -> Figures:
    """The cost of profiling a command, from the start to the finished file."""
    with scratch() as directory, scratch() as work_directory, meter.cgroup() as own, meter.cgroup() as work:
        profiler, log = kind(Setting(directory, own, work, ON_DEMAND_HZ)), Log(load, work_directory)
        command = work.wrap(*load.command(work_directory, load.short_count))
        with meter.Meter(own, poll_seconds=0.01) as cost:
            before = cost.read()
            result = run(*own.wrap(*profiler.recording(), *command), status=None, timeout=PATIENCE_SECONDS)
            assert result.returncode == 0, result.stderr + meter.text_of(work_directory / "errors")
            profiler.finish()
            used = cost.read() - before
        figures = {
            "cpu_seconds": used.cpu_seconds + used.bpf_seconds,
            "bpf_seconds": used.bpf_seconds,
            "wall_seconds": used.at,
            "steady_bytes": cost.steady_bytes(before.at),
            "peak_bytes": cost.peak_bytes(),
            "peak_resident_bytes": cost.peak_resident_bytes,
            "bytes": profiler.written_bytes(),
        }
        figures |= stack_figures(profiler.tally(0), work.cpu_seconds(), ON_DEMAND_HZ)
        return figures | latency_figures(log.latencies())


def start(kind: type[Profiler]) -> Figures:
    """How long it takes to record `true`. Joining a cgroup takes milliseconds, so this runs in none."""
    times = []
    for _ in range(STARTS):
        with scratch() as directory:
            command = kind(Setting(directory, None, None, ON_DEMAND_HZ)).recording()
            began = time.monotonic()
            run(*command, "true", timeout=None)  # With a timeout, Python polls for the exit.
            times.append(time.monotonic() - began)
    return {"wall_seconds": statistics.median(times)}
