"""Compares a profile with runtime/pprof's of the same run, and what `go build -pgo` makes of each.

    PYTHONPATH=tests python3 -m bench.go_agreement

A second run under runtime/pprof shows how far that agrees with itself.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path

from support import pprof
from support.everprof import everprof, run
from support.go import TOOLCHAINS, build_go, go

TOOLCHAIN = TOOLCHAINS[-1]
INLINED = re.compile(r"hot-budget check allows inlining for call (.+) \(cost \d+\) at (\S+):(\d+):\d+ in")


def shares(profile: pprof.Profile, keys_of: Callable[[list], Iterable]) -> Counter:
    counts, total = Counter(), profile.total()
    for sample in profile.samples:
        for key in set(keys_of(sample.user)):
            counts[key] += sample.values[0] / total
    return counts


def compare_functions(ours: pprof.Profile, theirs: pprof.Profile) -> None:
    print(
        f"CPU: {ours.total(column=1) / 1e9:.2f} s, and {theirs.total(column=1) / 1e9:.2f} s by runtime/pprof"
    )
    for title, depth in ("self", 1), ("total", None):
        our, their = (shares(p, lambda frames, n=depth: (f.name for f in frames[:n])) for p in (ours, theirs))
        gaps = sorted((abs(our[name] - share), name) for name, share in their.most_common(50))
        print(f"{title} share of its top 50 functions: median gap {gaps[25][0]:.2%}; the largest:")
        for _, name in gaps[:-4:-1]:
            print(f"  {name}: {our[name]:.2%} and {their[name]:.2%}")


def calls_in(frames: list) -> list:
    return [(callee.name, Path(caller.file).name, caller.line) for callee, caller in pairwise(frames)]


def inlined_for_being_hot(profile: Path) -> set:
    flags = f"-pgo={profile}", "-gcflags=all=-d=pgodebug=1"
    messages = go(TOOLCHAIN, "build", "-o", os.devnull, *flags, "./formatting").stderr
    return {(callee, Path(file).name, int(line)) for callee, file, line in INLINED.findall(messages)}


def compare_inlining(reference: Path, others: list[Path]) -> None:
    wanted = inlined_for_being_hot(reference)
    weights = shares(pprof.read(reference), lambda frames: calls_in(frames[:2]))
    hot = {call for call in wanted if weights[call] >= 0.002}
    print(
        f"{reference.name} has {len(wanted)} call sites inlined, {len(hot)} with 0.2% of the samples or more"
    )
    for other in others:
        inlined = inlined_for_being_hot(other)
        print(f"{other.name}: {len(inlined)}, with {len(inlined & wanted)} and {len(inlined & hot)} of those")
        for call in hot - inlined:
            print("  not inlined:", *call)


def main() -> None:
    program = build_go(TOOLCHAIN, "formatting")
    ours, theirs, again = (program.with_name(f"{name}.pgo") for name in ("everprof", "pprof", "pprof-again"))
    os.environ["SOURCES"] = go(TOOLCHAIN, "env", "GOROOT").stdout.strip() + "/src/net/http/*.go"
    # A profiling signal that meets a preemption signal is counted for asyncPreempt.
    os.environ["GODEBUG"] = "asyncpreemptoff=1"
    command = program, "-each=20s", "-profile"
    everprof("record", "--no-kernel", "-o", ours, "--", *command, theirs, timeout=600)
    compare_functions(pprof.read(ours), pprof.read(theirs))
    run(*command, again, timeout=600)
    compare_inlining(theirs, [ours, again])


if __name__ == "__main__":
    main()
