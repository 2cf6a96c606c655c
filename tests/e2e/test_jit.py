"""perf maps and jitdumps, from a small JIT whose native callees show what each generated frame must be."""

import contextlib
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import pprof
from support.everprof import EVERPROF, everprof, run, running, wait_until
from support.jit import CONTAINER, attached

UNNAMED = "[generated code]"
SHARES = "load 0 fifty load 1 thirty load 2 twenty run 0 a 150 run 1 b 90 run 2 c 60"
TRUTH = {"leaf_a": "fifty", "leaf_b": "thirty", "leaf_c": "twenty"}


@pytest.fixture
def jit(build):
    return build("tiny_jit.c")


def contained(jit, script, before=""):
    """With a /tmp of its own, in which it has the PID 1. It starts in the program's folder."""
    return *CONTAINER, f'{before}\nexec ./{jit.name} "$@"', "sh", *script.split()


def record(tmp_path, *command, options=(), cwd=None):
    log = everprof("record", *options, "-o", tmp_path / "p.pb.gz", "--", *command, cwd=cwd or tmp_path).stderr
    return pprof.read(tmp_path / "p.pb.gz"), log


def has_looked_at_a_process(recorder_pid):
    with contextlib.suppress(FileNotFoundError):
        return any(fd.readlink().name == "mem" for fd in Path(f"/proc/{recorder_pid}/fd").iterdir())


def record_contained(tmp_path, jit, script, before=""):
    # It lingers, as nothing is left of a container's files once it has ended.
    command = contained(jit, f"{script} wait", before)
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with running(
        EVERPROF, "record", "-o", tmp_path / "p.pb.gz", "--", *command, cwd=jit.parent, **options
    ) as process:
        assert process.stdout.readline() == "1\n"
        wait_until(lambda: has_looked_at_a_process(process.pid))
        log = process.communicate("\n", timeout=60)[1]
    return pprof.read(tmp_path / "p.pb.gz"), log


def callers(profile):
    """How often each leaf was called by each generated function."""
    pairs = Counter()
    for sample in profile.samples:
        names = sample.names
        for leaf, caller in zip(names, names[1:], strict=False):
            if leaf.startswith("leaf_"):
                pairs[leaf, caller] += sample.values[0]
    return pairs


def assert_shares(profile):
    pairs = callers(profile)
    assert set(pairs) == set(TRUTH.items())
    assert [pairs[pair] / pairs.total() for pair in TRUTH.items()] == pytest.approx([0.5, 0.3, 0.2], abs=0.08)
    for sample in profile.samples:
        if "leaf_a" in sample.names:
            assert sample.whole and sample.calls("main", "enter", "fifty", "leaf_a")


@contextlib.contextmanager
def waiting(jit, script, cwd):
    """Gives the process once it has come to `wait`."""
    with running(jit, *script.split(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=cwd) as process:
        try:
            assert int(process.stdout.readline()) == process.pid
            yield process
        finally:
            Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_jitdump_gives_names_lines_and_unwind_data(tmp_path, jit, sampler):
    script = "dump " + SHARES.replace("load", "bare")
    profile, _ = record(tmp_path, jit, *script.split(), options=("--sampler", sampler))
    assert_shares(profile)
    frames = {
        (frame.file, frame.line, frame.start_line, frame.mapping.path)
        for sample in profile.samples
        for frame in sample.frames[1:]
        if frame.name == "fifty"
    }
    assert frames == {("tiny.src", 11, 10, "[jit:other]")}


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_in_a_container(tmp_path, jit, kind):
    assert_shares(record_contained(tmp_path, jit, f"{kind} {SHARES}")[0])


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_attached_later(tmp_path, jit, kind):
    with waiting(jit, f"{kind} {SHARES.replace('run 0', 'wait run 0')}", tmp_path) as process:
        assert_shares(attached(process, process.pid, tmp_path))


def test_each_sample_gets_the_name_of_its_moment(tmp_path, jit):
    turn = "load 0 fifty run 0 a 5 load 0 thirty run 0 b 1 move 0 1 load 0 twenty run 1 b 2 run 0 c 2 "
    assert_shares(record(tmp_path, jit, "dump", *(turn * 40).split())[0])


@pytest.mark.parametrize("start, again", [("map", ""), ("map", "map"), ("odd-clock", "")])
def test_without_times_replaced_code_is_never_misnamed(tmp_path, jit, start, again):
    turn = f"{again} load 0 fifty run 0 a 3 {again} load 0 thirty run 0 b 3 "
    script = f"{start} load 0 twenty run 0 c 150 {turn * 20} {again} load 0 twenty run 0 c 150"
    pairs = callers(record_contained(tmp_path, jit, script)[0])
    assert all(caller in (TRUTH[leaf], UNNAMED) for leaf, caller in pairs)
    assert pairs["leaf_c", "twenty"] > 3 * pairs["leaf_c", UNNAMED]


def test_a_map_that_was_caught_empty_may_have_been_rewritten_many_times(tmp_path, jit):
    turn = "map load 0 fifty run 0 a 3 map load 0 thirty run 0 b 3 "
    emptied = f"map run 0 c 120 {turn * 2} run 0 b 60 "
    pairs = callers(record_contained(tmp_path, jit, f"map load 0 twenty run 0 c 500 {emptied * 3}")[0])
    assert pairs["leaf_b", "thirty"] + pairs["leaf_b", UNNAMED]
    assert not pairs["leaf_a", "thirty"] and not pairs["leaf_b", "fifty"]


def test_no_caller_is_lost_in_prologues_and_epilogues(tmp_path, jit):
    profile, _ = record(tmp_path, jit, "dump", "load", 0, "small", "spin", 0, 50)
    inside = [sample for sample in profile.samples if "small" in sample.names]
    assert inside and all(sample.whole and sample.calls("enter", "small") for sample in inside)


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_a_process_that_has_just_ended(tmp_path, jit, kind):
    script = f"for i in 1 2 3 4 5 6; do {jit} {kind} load 0 brief run 0 a 6 & echo $! >>pids; wait; done"
    try:
        assert set(callers(record(tmp_path, "sh", "-c", script)[0])) == {("leaf_a", "brief")}
    finally:
        for pid in (tmp_path / "pids").read_text().split():
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def test_a_fork_keeps_the_code_of_its_parent(tmp_path, jit):
    script = "dump load 0 fifty fork dump load 1 thirty run 0 a 30 run 1 b 30 load 0 twenty run 0 c 30"
    assert set(callers(record(tmp_path, jit, *script.split())[0])) == set(TRUTH.items())


# It exports spin(n), which counts down to zero.
WASM = (
    "0061736d0100000001050160017f0003020100070801047370696e00000a10010e000340200041016b22000d000b0b"
    "000e046e616d6501070100047370696e"
)


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_the_perf_map_of_node_names_webassembly(tmp_path):
    script = f"""
        const code = new WebAssembly.Module(Buffer.from("{WASM}", "hex"));
        const {{spin}} = new WebAssembly.Instance(code).exports;
        for (let i = 0; i < 50; i++) spin(1e7);"""
    profile, _ = record(tmp_path, "node", "--perf-basic-prof", "-e", script)
    Path(f"/tmp/perf-{profile.samples[0].labels['pid']}.map").unlink()
    frames = [sample.frames[0] for sample in profile.samples if sample.names[0] == "spin" and sample.whole]
    assert {frame.mapping.path for frame in frames} == {"[jit:wasm]"}


LIE = "echo '20000000 40 lie' >"


@pytest.mark.parametrize(
    "before, complaint",
    [
        (f"{LIE}/tmp/real; ln -s real /tmp/perf-1.map", "symbolic link"),
        ("mkfifo /tmp/perf-1.map", "not a regular file"),
        (f"{LIE}/tmp/perf-1.map; chown 12345 /tmp/perf-1.map", "another user"),
        (f"{LIE}/tmp/perf-1.map; sleep 0.05", ""),
    ],
    ids=["link", "fifo", "owner", "stale"],
)
def test_planted_files_give_no_names(tmp_path, jit, before, complaint):
    profile, log = record_contained(tmp_path, jit, "secret 0 run 0 a 120", before)
    assert set(callers(profile)) == {("leaf_a", UNNAMED)}
    assert log.count(complaint or "is not used") == bool(complaint)


@pytest.mark.parametrize("kind", ["append", "map"])
def test_a_stale_map_that_is_used_again(tmp_path, jit, kind):
    script = f"{kind} secret 0 load 1 thirty run 0 a 120 load 2 twenty run 2 c 60 run 1 b 30"
    pairs = set(callers(record_contained(tmp_path, jit, script, f"{LIE}/tmp/perf-1.map; sleep 0.05")[0]))
    assert {caller for leaf, caller in pairs if leaf == "leaf_a"} == {UNNAMED}
    assert kind == "append" or {("leaf_b", "thirty"), ("leaf_c", "twenty")} < pairs
    assert all(caller in (TRUTH[leaf], UNNAMED) for leaf, caller in pairs)


@pytest.mark.parametrize(
    "script, name, complaint",
    [
        ("map junk 300000 load 0 fifty", "fifty", ""),
        ("dump load 0 lie junk 5000 load 0 fifty", UNNAMED, "damaged"),
        ("map load 0 lie grow 100000000000", UNNAMED, "larger than"),
    ],
)
def test_garbage_and_huge_files(tmp_path, jit, script, name, complaint):
    profile, log = record_contained(tmp_path, jit, f"{script} run 0 a 120")
    assert set(callers(profile)) == {("leaf_a", name)} and complaint in log


def variables(tmp_path, *options, **own):
    environment = {"PATH": os.environ["PATH"], "TMPDIR": str(tmp_path), **own}
    output = everprof("record", *options, "-o", tmp_path / "p.pb.gz", "--", "env", env=environment).stdout
    return dict(set(tuple(line.split("=", 1)) for line in output.splitlines()) - set(environment.items()))


def test_switches(tmp_path):
    added = variables(tmp_path)
    assert set(added) == {"ENABLE_JITPROFILING", "JITDUMPDIR", "DOTNET_PerfMapEnabled"}
    assert Path(added["JITDUMPDIR"]).parent == tmp_path and not Path(added["JITDUMPDIR"]).exists()
    own = {"ENABLE_JITPROFILING": "0", "COMPlus_PerfMapEnabled": "3"}
    assert variables(tmp_path, "--sampler", "perf", **own) == {"PYTHONPERFSUPPORT": "1"}
    assert variables(tmp_path, "--sampler", "perf", **own, PYTHONPERFSUPPORT="0") == {}
    assert variables(tmp_path, "--sampler", "perf", "--no-jit-switches") == {}


def test_only_the_files_of_our_switches_are_removed(tmp_path, jit):
    script = f"""
        {jit} map load 0 py::f:/a.py & echo $!; wait
        {jit} map load 0 JS:f & echo $!; wait
        mkdir "$JITDUMPDIR/deep" && cd "$JITDUMPDIR/deep" && ln -s {tmp_path} link && {jit} dump; pwd"""
    output = everprof(
        "record", "--sampler", "perf", "-o", tmp_path / "p.pb.gz", "--", "sh", "-c", script
    ).stdout
    ours, theirs, directory = output.split()
    Path(f"/tmp/perf-{theirs}.map").unlink()
    assert not Path(f"/tmp/perf-{ours}.map").exists() and not Path(directory).parent.exists()
    assert (tmp_path / "p.pb.gz").exists()


def test_files_that_are_not_our_doing_stay():
    """In a /tmp of its own: a later holder of a descendant's PID, and a descendant with its own switch."""
    script = """
        map='echo 1000 10 py::f:/a.py >/tmp/perf-$$.map'
        sh -c "$map"
        ended=$(sh -c 'echo $$'); sleep 0.05; echo 1000 10 py::f:/a.py >/tmp/perf-$ended.map
        echo perf-$ended.map
        sh -c "$map"'; : >/tmp/jit-$$.dump; echo perf-$$.map jit-$$.dump'
        cd "$JITDUMPDIR"; mkdir mounted /tmp/data; : >/tmp/data/kept; mount --bind /tmp/data mounted"""
    outer = './everprof record --sampler perf -o /tmp/p.pb.gz -- sh -c "$1" && echo / && ls /tmp /tmp/data'
    environment = {"PATH": os.environ["PATH"]}
    output = run(*CONTAINER, outer, "sh", script, cwd=EVERPROF.parent, env=environment).stdout
    theirs, left = (set(part.split()) for part in output.split("/", 1))
    assert {name for name in left if name.endswith((".map", ".dump"))} == theirs and "kept" in left
