"""Profiles of Go programs."""

import functools
import re
from collections import Counter
from itertools import pairwise

import pytest

from support import pprof
from support.everprof import everprof, run
from support.go import TOOLCHAINS, build_go, go, lines_of, toolchain_id, without_section_headers

every_toolchain = pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=toolchain_id)
MAIN = ("runtime.goexit", "runtime.main", "main.main")


def record(program, *arguments, options=()):
    output = program.with_suffix(".pb.gz")
    everprof("record", "--no-kernel", *options, "-o", output, "--", program, *arguments)
    return pprof.read(output)


def stripped(path):
    copy = path.with_name(f"{path.name}-stripped")
    run("strip", "-o", copy, path)
    return copy


@functools.cache
def phases(toolchain):
    """Our profile of a stripped program, and runtime/pprof's of the same run."""
    program = stripped(build_go(toolchain, "phases"))
    theirs = program.with_name("theirs.pb.gz")
    return record(program, "-each=250ms", "-profile", theirs), pprof.read(theirs)


@functools.cache
def mixed(toolchain):
    return record(build_go(toolchain, "mixed"))


def has(name):
    return lambda sample: name in sample.names


def passes(*names):
    """Whether these functions are on the stack in this order, the outermost first."""

    def test(sample):
        stack = reversed(sample.names)
        return all(name in stack for name in names)

    return test


def in_phase(name):
    return lambda sample: sample.labels.get("phase") == name


def spins_in(name):
    return lambda sample: in_phase(name)(sample) and sample.names[:1] == ["main.spin"]


def commonest_stack(profile, where):
    stacks = Counter()
    for sample in filter(where, profile.samples):
        stacks[tuple(frame for frame in sample.user if frame.name != "runtime.goexit")[1:]] += sample.values[
            0
        ]
    return stacks.most_common(1)[0][0]


def calls_of(profile):
    calls = Counter()
    for sample in profile.samples:
        for call in {(caller.name, caller.line, callee.name) for callee, caller in pairwise(sample.user)}:
            calls[call] += sample.values[0]
    return calls


@every_toolchain
def test_stacks_are_whole_and_named(toolchain):
    for profile in phases(toolchain)[0], mixed(toolchain):
        assert profile.share(lambda sample: sample.whole, among=has_go_frames) > 0.99
    profile = phases(toolchain)[0]
    frames = {frame for sample in profile.samples for frame in sample.user if frame.mapping}
    assert all(frame.name and frame.line for frame in frames if "phases" in frame.mapping.path)


def has_go_frames(sample):
    return any(frame.file.endswith((".go", ".s")) for frame in sample.user)


@every_toolchain
def test_inlined_calls_have_their_lines(toolchain):
    inner, middle, outer = commonest_stack(phases(toolchain)[0], spins_in("inlined"))[:3]
    assert [(frame.name, [frame.line], frame.inlined) for frame in (inner, middle, outer)] == [
        ("main.inner", lines_of("phases", "calls spin"), True),
        ("main.middle", lines_of("phases", "calls inner"), True),
        ("main.inlined", lines_of("phases", "calls middle"), False),
    ]
    assert inner.file.endswith("/phases/main.go")
    assert [outer.start_line] == lines_of("phases", "starts inlined")
    assert [inner.start_line] == (lines_of("phases", "starts inner") if toolchain.release >= 20 else [0])


@every_toolchain
@pytest.mark.parametrize("phase", ["inlined", "wrapped", "fault", "labelled"])
def test_stack_is_that_of_runtime_pprof(toolchain, phase):
    def describe(frame):
        return frame.name, frame.file, frame.line, frame.start_line if toolchain.release >= 20 else None

    ours, theirs = (commonest_stack(profile, spins_in(phase)) for profile in phases(toolchain))
    assert [*map(describe, ours)] == [*map(describe, theirs)]


@every_toolchain
def test_calls_and_shares_agree_with_runtime_pprof(toolchain):
    ours, theirs = phases(toolchain)
    # A profiling signal that waits for another's handler arrives at the start of asyncPreempt.
    frequent = {
        call for call, count in calls_of(theirs).items() if count >= 8 and "asyncPreempt" not in call[2]
    }
    assert len(frequent) > 20
    assert frequent - calls_of(ours).keys() == set()
    for phase in "inlined", "wrapped", "deep", "clock", "fault", "labelled":
        assert ours.share(in_phase(phase)) == pytest.approx(theirs.share(in_phase(phase)), abs=0.05)


@every_toolchain
def test_stacks_cross_to_the_goroutine(toolchain):
    profile = phases(toolchain)[0]

    def share(where, name):
        return profile.share(where, among=has(name))

    assert share(passes("runtime.goexit", "runtime.systemstack"), "runtime.systemstack") > 0.97
    assert profile.total(passes(*MAIN, "main.allocate", "runtime.mallocgc", "runtime.systemstack"))
    assert profile.total(passes("runtime.goexit", "runtime.gcBgMarkWorker", "runtime.systemstack"))
    assert profile.total(lambda sample: sample.calls("main.descend", "runtime.newstack", "runtime.copystack"))
    assert share(has("runtime.goexit"), "runtime.copystack") > 0.9
    assert (
        share(lambda sample: sample.names[-2:] == ["runtime.mcall", "runtime.mstart"], "runtime.gosched_m")
        > 0.97
    )
    assert (
        profile.share(lambda sample: sample.names.count("main.descend") == 101, among=spins_in("deep")) == 1
    )


@every_toolchain
def test_stacks_cross_the_vdso_and_signal_handlers(toolchain):
    profile = phases(toolchain)[0]

    def in_vdso(sample):
        return in_phase("clock")(sample) and sample.user[0].mapping.path == "[vdso]"

    assert profile.share(passes(*MAIN, "main.clock", "time.Now"), among=in_vdso) > 0.9
    assert profile.total(passes(*MAIN, "main.signal", "syscall.Tgkill", "runtime.sigtramp"))
    assert profile.share(lambda sample: sample.whole, among=has("runtime.sigtramp")) > 0.9
    faulting = next(
        frame for frame in commonest_stack(profile, spins_in("fault")) if frame.name == "main.fault"
    )
    assert [faulting.line] == lines_of("phases", "faults")


@every_toolchain
def test_labels_are_those_of_the_running_goroutine(toolchain):
    profile = phases(toolchain)[0]
    for phase in "inlined", "wrapped", "deep", "clock", "allocate":
        assert profile.share(in_phase(phase), among=has(f"main.{phase}")) == 1
    assert profile.share(has("main.inlined"), among=spins_in("inlined")) == 1

    expected = {key: key.upper() for key in "abcdefg"} | {"long": "x" * 255, "go_pid": "mine"}
    assert profile.share(lambda sample: expected.items() <= sample.labels.items(), spins_in("labelled")) == 1
    assert all(isinstance(sample.labels["pid"], int) for sample in profile.samples)


@every_toolchain
def test_stacks_cross_between_go_and_c(toolchain):
    profile = mixed(toolchain)
    down_and_up = (
        "runtime.cgocall",
        "runtime.asmcgocall",
        "c_between",
        "runtime.cgocallback",
        "main.goBetween",
    )

    def share(where, leaf, phase):
        return profile.share(
            where, among=lambda sample: sample.names[:1] == [leaf] and in_phase(phase)(sample)
        )

    assert share(passes(*MAIN, "main.call", "runtime.asmcgocall"), "c_spin", "call") == 1
    for leaf in "c_spin", "main.spin":
        assert share(passes(*MAIN, "main.callback", *down_and_up, *down_and_up), leaf, "callback") == 1

    def from_thread(sample):
        return sample.names[:1] in (["c_spin"], ["main.spin"]) and "main.main" not in sample.names

    assert profile.share(passes("c_thread", "c_between", "main.goBetween"), among=from_thread) == 1
    assert profile.share(lambda sample: sample.whole, among=from_thread) == 1


@every_toolchain
def test_pie_without_section_headers(toolchain, tmp_path):
    program = without_section_headers(build_go(toolchain, "mixed", "-buildmode=pie"), tmp_path / "bare")
    profile = record(program, "callback")
    assert profile.share(passes(*MAIN, "main.callback", "main.goBetween"), among=has("main.spin")) == 1


@every_toolchain
def test_plain_sampler_has_one_stack(toolchain):
    program = stripped(build_go(toolchain, "phases"))
    profile = record(program, "inlined", "grow", "yield", options=["--sampler", "perf"])

    def is_in_chain_or_marked(sample):
        """A preempting signal runs on a stack of its own, which is then the one that is copied."""
        in_handler = any(name.startswith("runtime.sigreturn") for name in sample.names)
        return (in_handler and not sample.whole) or passes(*MAIN, "main.inlined", "main.inner")(sample)

    assert profile.share(is_in_chain_or_marked, among=has("main.spin")) == 1
    assert profile.share(lambda sample: sample.whole, among=has("runtime.gosched_m")) > 0.97
    assert profile.share(has("[truncated: goroutine not copied]"), among=has("runtime.copystack")) > 0.9


def test_profile_guides_the_compiler_as_runtime_pprof_does(tmp_path):
    toolchain = TOOLCHAINS[-1]
    if toolchain.release < 21:
        pytest.skip("profile-guided optimization needs Go 1.21 or later on PATH")
    program = build_go(toolchain, "hotcalls")
    record(program, "-each=600ms", "-profile", tmp_path / "theirs.pb.gz")

    def inlined_lines(*flags):
        # Unlike -pgo, this does not compile the standard library again.
        flags = "-gcflags=" + " ".join(["-m", *flags])
        messages = go(toolchain, "build", "-o", tmp_path / "program", flags, "./hotcalls").stderr
        return sorted(
            map(int, re.findall(r"main\.go:(\d+):\d+: inlining call to (?:mix|stir)$", messages, re.M))
        )

    assert inlined_lines() == []
    assert inlined_lines(f"-pgoprofile={tmp_path / 'theirs.pb.gz'}") == lines_of("hotcalls", "hot")
    assert inlined_lines(f"-pgoprofile={program.with_suffix('.pb.gz')}") == lines_of("hotcalls", "hot")
