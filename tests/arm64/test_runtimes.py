"""Go, CPython and generated code."""

import pytest

from support.go import TOOLCHAINS, lines_of, toolchain_id

MAIN = "runtime.goexit", "runtime.main", "main.main"


def has(name):
    return lambda sample: name in sample.names


def passes(*names):
    """Whether these functions are on the stack in this order, the outermost first."""

    def test(sample):
        stack = reversed(sample.names)
        return all(name in stack for name in names)

    return test


def at(leaf, phase):
    return lambda sample: sample.names[:1] == [leaf] and sample.labels.get("phase") == phase


@pytest.fixture(scope="module", params=TOOLCHAINS, ids=toolchain_id)
def release(request):
    return request.param.release


@pytest.fixture(scope="module")
def go_programs(record_each, release):
    return record_each(
        {"phases": f"phases{release} -each=150ms", "mixed": f"mixed{release}"}, options=["--no-kernel"]
    )


@pytest.fixture(scope="module")
def phases(go_programs):
    return go_programs["phases"]


@pytest.fixture(scope="module")
def mixed(go_programs):
    return go_programs["mixed"]


def test_go_stacks_are_whole(report, release, phases, mixed):
    shares = report(f"Go 1.{release}", phases), report(f"Go 1.{release} with C", mixed)
    assert min(shares) >= 0.99


def test_go_leaves_have_their_callers_and_lines(phases):
    chain = "main.inlined", "main.middle", "main.inner", "main.spin"
    assert phases.share(lambda sample: sample.calls(*chain), at("main.spin", "inlined")) == 1
    lines = {sample.user[1].line for sample in filter(at("main.spin", "inlined"), phases.samples)}
    assert [*lines] == lines_of("phases", "calls spin")
    assert (
        phases.share(lambda sample: sample.names.count("main.descend") == 101, at("main.spin", "deep")) == 1
    )
    assert phases.share(passes(*MAIN, "main.fault", "runtime.sigpanic"), at("main.spin", "fault")) == 1


def test_go_stacks_cross_to_the_goroutine(phases):
    assert phases.share(passes("runtime.goexit", "runtime.systemstack"), has("runtime.systemstack")) > 0.97
    assert phases.total(lambda sample: sample.calls("main.descend", "runtime.newstack", "runtime.copystack"))
    assert phases.share(has("runtime.goexit"), has("runtime.copystack")) > 0.9
    assert phases.share(passes("runtime.mstart", "runtime.mcall"), has("runtime.gosched_m")) > 0.97


def test_go_stacks_cross_the_vdso_and_signal_handlers(phases):
    def in_vdso(sample):
        return sample.labels.get("phase") == "clock" and sample.user[0].mapping.path == "[vdso]"

    assert phases.share(passes(*MAIN, "main.clock", "time.Now"), in_vdso) > 0.9
    assert phases.total(passes(*MAIN, "main.signal", "syscall.Tgkill", "runtime.sigtramp"))
    assert phases.share(lambda sample: sample.whole, has("runtime.sigtramp")) > 0.9


def test_stacks_cross_between_go_and_c(mixed):
    there_and_back = "runtime.asmcgocall", "c_between", "runtime.cgocallback", "main.goBetween"

    def from_thread(sample):
        return sample.names[:1] in (["c_spin"], ["main.spin"]) and "main.main" not in sample.names

    assert mixed.share(passes(*MAIN, "main.call", "runtime.asmcgocall"), at("c_spin", "call")) == 1
    for leaf in "c_spin", "main.spin":
        assert mixed.share(passes(*MAIN, "main.callback", *there_and_back * 2), at(leaf, "callback")) == 1
    assert mixed.share(passes("c_thread", "c_between", "main.goBetween"), from_thread) == 1


@pytest.fixture(scope="module")
def others(record_each):
    in_thread = 'threading.Thread(target=runpy.run_path, args=["/mnt/python/brief.py"]).start()'
    jit = "load 0 made run 0 a 100 spin 0 3"
    return record_each(
        {
            "brief": "python3 -S /mnt/python/brief.py 0.2",
            "in_thread": f"python3 -S -c 'import runpy, threading; {in_thread}' 0.2",
            "extensions": "python3 /mnt/python/mixed.py 1",
            "map": f"tiny_jit map {jit}",
            "dump": f"tiny_jit dump {jit}",
            "node": "pretend_node",
        },
        frequency=499,
    )


def test_python_frames_from_the_first_sample(others):
    is_in_errand = passes("Py_RunMain", "<module>", "main", "Errand.run")
    assert others["brief"].share(is_in_errand, passes("_PyRun_SimpleFileObject", "PyEval_EvalCode")) > 0.95


def test_python_frames_in_a_thread(others):
    in_thread = others["in_thread"].only(lambda sample: sample.labels["tid"] != sample.labels["pid"])
    is_in_errand = passes("Thread.run", "run_path", "<module>", "main", "Errand.run")
    assert in_thread.total(is_in_errand) > 80  # of the 100 samples that it runs for
    assert in_thread.whole_share() >= 0.99


def test_python_among_c_extensions(others, report):
    profile = others["extensions"]
    assert report("CPython 3.11", profile) >= 0.99
    assert profile.share(passes("<module>", "pack", "compress"), has("BZ2_bzCompress")) == 1
    assert profile.total(
        passes("<module>", "match", "SequenceMatcher.ratio", "SequenceMatcher.find_longest_match")
    )


def test_generated_code_is_named_by_its_file(others):
    for profile in others["map"], others["dump"]:
        assert (
            profile.share(
                lambda sample: sample.whole and sample.calls("enter", "made", "leaf_a"), has("leaf_a")
            )
            == 1
        )
    # Only a jitdump has the code, which tells where it has no frame.
    assert (
        others["dump"].share(lambda sample: sample.whole and sample.calls("enter", "made"), has("made")) == 1
    )


def test_a_runtime_that_is_not_known_here_is_said_to_be_so(others):
    assert others["node"].messages.count("JavaScript frames are not named on arm64") == 1
    assert others["node"].share(lambda sample: sample.whole, has("spin")) == 1
