"""Turns trials into Markdown tables, and holds everprof's figures against its aims."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bench.cost.profilers import PROFILERS
from bench.cost.results import Key, Trial

MIB = 1 << 20
PART_TITLES = {"always-on": "19 Hz", "guest": "19 Hz, guest", "on-demand": "997 Hz", "start": "Start"}
SET_APART = "storm", "idle"  # in the always-on part


class Figure(NamedTuple):
    scale: float
    unit: str = ""
    digits: int | None = None  # after the point; None gives about three in all
    combine: Callable[[list[float]], float] = statistics.mean  # over workloads


FIGURES = {
    "cpu_share": Figure(100, "%"),
    "cpu_seconds": Figure(1, " s", combine=sum),
    "steady_bytes": Figure(1 / MIB, digits=0),
    "peak_bytes": Figure(1 / MIB, digits=0),
    "peak_resident_bytes": Figure(1 / MIB, digits=0),
    "slowdown": Figure(100, "%", 1),
    "p99_change": Figure(100, "%", 0, statistics.median),
    "p99_seconds": Figure(1000, " ms"),
    "kept": Figure(100, "%", 0),
    "whole": Figure(100, "%", 1),
    "bytes_per_minute": Figure(1 / MIB, "/min"),
    "bytes": Figure(1 / MIB, combine=sum),
    "wakeups_per_second": Figure(1, digits=1),
    "wall_seconds": Figure(1, " s", combine=sum),
}
COLUMNS = {
    "CPU": ("cpu_share", "cpu_seconds"),
    "Steady MiB": ("steady_bytes",),
    "Peak MiB": ("peak_bytes",),
    "Slowdown": ("slowdown",),
    "p99 change": ("p99_change",),
    "Samples kept": ("kept",),
    "Whole stacks": ("whole",),
    "MiB written": ("bytes_per_minute", "bytes"),
}
DETAIL_COLUMNS = COLUMNS | {
    "Peak RSS MiB": ("peak_resident_bytes",),
    "p99": ("p99_seconds",),
    "Wake-ups/s": ("wakeups_per_second",),
    "Time": ("wall_seconds",),
}
RANGED_IN_SUMMARY = "cpu_share", "peak_bytes", "slowdown", "whole"


def number(value: float, digits: int | None = None) -> str:
    if digits is None:
        digits = 3 if abs(value) < 1 else 2 if abs(value) < 10 else 1 if abs(value) < 100 else 0
    return f"{round(value, digits) + 0.0:,.{digits}f}"


def cell(name: str, middle: float, values: list[float]) -> str:
    figure = FIGURES[name]
    text, low, high = (number(v * figure.scale, figure.digits) for v in (middle, min(values), max(values)))
    return text + figure.unit + (f" ({low} to {high})" if low != high else "")


def markdown(titles: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, ["---"] * len(titles), *rows))


def against_no_profiler(key: Key, trials: dict[Key, Trial]) -> dict[str, float]:
    """The baseline is the trial of the same round."""
    own, baseline = trials[key].figures, trials.get(key._replace(profiler="none"), Trial({}, {})).figures
    if key.profiler == "none":
        return {name: own[name] for name in ("p99_seconds", "wall_seconds") if name in own}
    changes = {"slowdown": "operation_seconds", "p99_change": "p99_seconds"}
    return own | {
        new: own[old] / baseline[old] - 1 for new, old in changes.items() if old in own.keys() & baseline
    }


class Report:
    def __init__(self, trials: dict[Key, Trial]) -> None:
        self.machines = sorted(
            {f"{key.part}: {trial.conditions['machine']}" for key, trial in trials.items()}
        )
        # By part, workload and profiler, and then by figure: the value of each repeat.
        self.values: dict[tuple[str, str, str], dict[str, list[float]]] = defaultdict(dict)
        for key in trials:
            for name, value in against_no_profiler(key, trials).items():
                self.values[key[:3]].setdefault(name, []).append(value)

    def workloads(self, part: str) -> list[str]:
        return list(dict.fromkeys(workload for its_part, workload, _ in self.values if its_part == part))

    def medians(self, part: str, workloads: list[str], profiler: str, name: str) -> dict[str, float]:
        repeats = {w: self.values.get((part, w, profiler), {}).get(name) for w in workloads}
        return {workload: statistics.median(values) for workload, values in repeats.items() if values}

    def details(self) -> str:
        """A row for each workload and profiler: the median of the repeats, and their range."""
        rows = []
        for part, title in PART_TITLES.items():
            for workload, profiler in ((w, p) for w in self.workloads(part) for p in PROFILERS[part]):
                if values := self.values.get((part, workload, profiler)):
                    cells = [
                        "".join(
                            cell(n, statistics.median(values[n]), values[n]) for n in names if n in values
                        )
                        for names in DETAIL_COLUMNS.values()
                    ]
                    rows.append([f"{title}: {workload}", profiler, *cells])
        return markdown(["Work", "Profiler", *DETAIL_COLUMNS], rows)

    def summary(self) -> str:
        """A row for each group of workloads and profiler: their medians combined, and the range of those."""
        rows = []
        for part, group in self._groups():
            for profiler in PROFILERS[part]:
                if workloads := list(self.medians(part, group, profiler, "peak_bytes")):
                    work = workloads[0] if len(workloads) == 1 else f"{len(workloads)} workloads"
                    cells = [
                        "".join(self._combined(part, workloads, profiler, name) for name in names)
                        for names in COLUMNS.values()
                    ]
                    rows.append([f"{PART_TITLES[part]}: {work}", profiler, *cells])
        return markdown(["Work", "Profiler", *COLUMNS], rows)

    def aims(self) -> str:
        rows = [
            [what, number(value) + unit, f"{limit:g}{unit}", "met" if value <= limit else "MISSED"]
            for what, value, limit, unit in self._aims()
        ]
        return markdown(["everprof", "Measured", "At most", ""], rows)

    def _busy(self) -> list[str]:
        return [workload for workload in self.workloads("always-on") if workload not in SET_APART]

    def _groups(self) -> Iterator[tuple[str, list[str]]]:
        yield "always-on", self._busy()
        yield from (("always-on", [workload]) for workload in SET_APART)
        yield from ((part, self.workloads(part)) for part in ("guest", "on-demand"))

    def _combined(self, part: str, workloads: list[str], profiler: str, name: str) -> str:
        medians = list(self.medians(part, workloads, profiler, name).values())
        if not medians:
            return ""
        middle = FIGURES[name].combine(medians)
        return cell(name, middle, medians if name in RANGED_IN_SUMMARY else [middle])

    def _aims(self) -> Iterator[tuple[str, float, float, str]]:
        everything = self.workloads("always-on")
        for what, part, workloads, name, scale, limit, unit in (
            ("CPU on busy CPUs", "always-on", self._busy(), "cpu_share", 100, 0.1, "%"),
            ("CPU", "always-on", ["storm"], "cpu_share", 100, 1, "%"),
            ("Steady memory", "always-on", everything, "steady_bytes", 1 / MIB, 32, " MiB"),
            ("Peak memory", "always-on", everything, "peak_bytes", 1 / MIB, 96, " MiB"),
            ("Wake-ups", "always-on", ["idle"], "wakeups_per_second", 1, 2, " a second"),
            ("Time to record", "start", ["true"], "wall_seconds", 1000, 150, " ms"),
        ):
            if medians := self.medians(part, workloads, "everprof", name):
                worst = max(medians, key=medians.get)
                where = f"worst of {len(medians)}: {worst}" if len(medians) > 1 else worst
                yield f"{what} ({where})", medians[worst] * scale, limit, unit
        for what, part, peer, name, limit in (
            ("CPU", "guest", "otel", "cpu_share", 0.5),
            ("Steady memory", "guest", "otel", "steady_bytes", 0.25),
            ("Peak memory", "guest", "otel", "peak_bytes", 0.25),
            ("CPU of record", "on-demand", "perf-dwarf", "cpu_seconds", 0.2),
            ("Peak memory of record", "on-demand", "perf-dwarf", "peak_bytes", 0.5),
            ("Peak RSS of record", "on-demand", "perf-dwarf", "peak_resident_bytes", 0.5),
            ("CPU of record", "on-demand", "perf-inline", "cpu_seconds", 0.2),
            ("Peak memory of record", "on-demand", "perf-inline", "peak_bytes", 0.5),
        ):
            ours, theirs = (self.medians(part, self.workloads(part), who, name) for who in ("everprof", peer))
            if both := ours.keys() & theirs:
                ratio = sum(ours[workload] for workload in both) / sum(theirs[workload] for workload in both)
                yield f"{what} over that of {peer} (sum of {len(both)})", ratio, limit, ""
