"""What everprof costs beside other profilers. docs/performance.md has the method.

    sudo make bench ARGS='[PART...] [OPTIONS]'

always-on   agents at 19 Hz, confined to a cgroup of loads that never end
on-demand   recording a command at 997 Hz, from the start to the finished file
start       the time to record `true`
guest       always-on, on the whole of a QEMU guest, beside the profiler that OTEL_PROFILER_BIN names

With no part, all of them run; `guest` only if that variable is set.
"""

import argparse
import contextlib
import functools
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

from bench.cost import guest, results, trials
from bench.cost.loads import IDLE, LOADS, Load, outside_command
from bench.cost.profilers import OTEL_PROFILER, PROFILERS
from bench.cost.report import Report
from bench.cost.results import Key, Results, Trial

from support.everprof import BUILD
from support.guest import Guest

# addr2line takes minutes over libjvm.so and libLLVM.so, which would swamp the sums.
TOO_SLOW_TO_INLINE = "jvm", "rustc"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Benchmark:
    """A round runs each workload under each profiler. The profilers' order turns from round to round."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.results = options, Results(options.results)
        self.plan = trials.Plan(options.warm_up, options.seconds, options.inside_guest)
        self.failures = 0

    def run(self) -> None:
        with contextlib.ExitStack() as cleanup:
            machine = functools.cache(lambda: cleanup.enter_context(guest.boot()))
            for repeat in range(self.options.repeats):
                for part in self.options.parts:
                    for workload, load in self._loads(part).items():
                        keys = self._missing(part, workload, repeat)
                        if keys and part == "guest" and not self.options.inside_guest:
                            self._in_guest(machine(), keys)
                        elif keys:
                            self._here(load, keys)

    def _loads(self, part: str) -> dict[str, Load | None]:
        if part == "start":
            return {"true": None}
        if part == "on-demand" and self.options.command:
            return {Path(text.split()[0]).name: outside_command(text) for text in self.options.command}
        chosen = {name: LOADS[name] for name in self.options.workloads}
        if part == "guest":
            return {name: load for name, load in chosen.items() if name in guest.WORKLOADS}
        for name in (name for name, load in chosen.items() if not load.is_installed):
            say(f"{part} {name}: left out, as {chosen[name].program} is not installed")
        usable = {name: load for name, load in chosen.items() if load.is_installed}
        return {name: load for name, load in usable.items() if part == "always-on" or load is not IDLE}

    def _missing(self, part: str, workload: str, repeat: int) -> list[Key]:
        names = [name for name in PROFILERS[part] if name in self.options.profilers]
        if workload == "idle":
            names = [name for name in names if PROFILERS[part][name].is_agent]
        if workload in TOO_SLOW_TO_INLINE and "perf-inline" in names:
            names.remove("perf-inline")
        for name in [name for name in names if not PROFILERS[part][name].is_installed()]:
            say(f"{part} {workload}: {name} is left out, as it is not installed")
            names.remove(name)
        turn = repeat % max(len(names), 1)
        keys = [Key(part, workload, name, repeat) for name in names[turn:] + names[:turn]]
        return [key for key in keys if key not in self.results.trials]

    def _here(self, load: Load | None, keys: list[Key]) -> None:
        part = keys[0].part
        is_endless = part in ("always-on", "guest")
        with (
            self._going_on(keys[0]),
            trials.endless(load) if is_endless else contextlib.nullcontext() as work,
        ):
            for key in keys:
                kind, began = PROFILERS[part][key.profiler], time.monotonic()
                conditions = {"machine": results.machine(), "time": time.strftime("%FT%TZ", time.gmtime())}
                with self._going_on(key):
                    if is_endless:
                        figures = trials.always_on(kind, work, self.plan)
                        conditions |= self.plan._asdict()
                    else:
                        figures = trials.on_demand(kind, load) if load else trials.start(kind)
                    self.results.add({key: Trial(figures, conditions)})
                    say(f"{' '.join(map(str, key))}: took {time.monotonic() - began:.0f} s")

    def _in_guest(self, machine: Guest, keys: list[Key]) -> None:
        options = ["--workloads", keys[0].workload, "--profilers", ",".join(self.options.profilers)]
        options += ["--repeats", keys[0].repeat + 1, "--warm-up", self.plan.warm_up_seconds]
        say(guest.measure(machine, self.results, [*options, "--seconds", self.plan.seconds]).rstrip())
        self.failures += sum(key not in self.results.trials for key in keys)

    @contextlib.contextmanager
    def _going_on(self, key: Key) -> Iterator[None]:
        """One failure should not cost the rest of a long run."""
        try:
            yield
        except Exception:
            self.failures += 1
            say(f"{' '.join(map(str, key))}: failed\n{traceback.format_exc()}")


def names_among(known: list[str]) -> dict[str, object]:
    """The arguments of an option that takes some of these names."""

    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"no such name: {', '.join(sorted(unknown))}")
        return text.split(",")

    return {"type": parse, "default": known, "metavar": "NAME,...", "help": ", ".join(known)}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench.cost", None, __doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART")
    add("--workloads", **names_among(list(LOADS)))
    add("--profilers", **names_among(list({name: None for part in PROFILERS.values() for name in part})))
    add("--command", action="append", help="a shell command in the place of the on-demand loads; may repeat")
    add("--repeats", type=int, default=3, metavar="N", help="rounds (3)")
    add("--warm-up", type=float, default=22, metavar="S", help="how long an agent runs unmeasured (22)")
    add("--seconds", type=float, default=20, metavar="S", help="the window; best a multiple of 10 (20)")
    add("--results", type=Path, metavar="FILE", help="keep trials here, and skip those that it has")
    add("--report", type=Path, nargs="+", metavar="FILE", help="only print the tables of these results")
    add("--inside-guest", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()

    if unknown := set(options.parts) - set(PROFILERS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if missing := [str(path) for path in options.report or () if not path.is_file()]:
        parser.error(f"no such file: {', '.join(missing)}")
    names = [Path(text.split()[0]).name for text in options.command or () if text.strip()]
    if len(set(names)) != len(options.command or ()):
        parser.error("each --command needs a program of another name, which names its rows")
    if options.inside_guest and not guest.is_this_machine():
        parser.error("--inside-guest profiles the whole machine, and this is not the benchmark's guest")
    options.parts = options.parts or [part for part in PROFILERS if part != "guest" or OTEL_PROFILER]
    options.results = options.results or BUILD / "bench" / time.strftime("%Y%m%d-%H%M%S.json")
    return options


def print_report(all_trials: dict[Key, Trial]) -> None:
    report = Report(all_trials)
    print("\n".join(report.machines), report.details(), report.summary(), report.aims(), sep="\n\n")


def main() -> int:
    options = parse_options()
    if options.report:
        print_report({key: trial for path in options.report for key, trial in Results(path).trials.items()})
        return 0
    benchmark = Benchmark(options)
    with contextlib.suppress(KeyboardInterrupt):
        benchmark.run()
    if not options.inside_guest:
        print_report(benchmark.results.trials)
        say(f"The trials are in {options.results}; {benchmark.failures} failed.")
    return 1 if benchmark.failures else 0


if __name__ == "__main__":
    sys.exit(main())
