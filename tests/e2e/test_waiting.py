"""wall, offcpu and native mutex, and several types in one recording."""

import json
import subprocess
import sys

import pytest

from support import pprof
from support.everprof import everprof, fails, running

SECOND = 10**9


@pytest.fixture(scope="module")
def program(build):
    return build("waiting.c")


@pytest.fixture(scope="module")
def divided(program, tmp_path_factory):
    """One recording of a migrating thread that divides its time, with what it measured itself."""
    folder = tmp_path_factory.mktemp("divided")
    result = everprof("record", "--type", "wall,offcpu,cpu", "--", program, "shares", 2, "migrate", cwd=folder)
    return folder, json.loads(result.stdout), result.stderr


def time_of(profile, *names, **labels):
    return profile.total(
        lambda sample: all(name in sample.names for name in names) and labels.items() <= sample.labels.items(), 1
    )


def record(folder, *arguments):
    result = everprof("record", *arguments, cwd=folder)
    return pprof.read(folder / "profile.pb.gz"), result


def test_wall_gives_the_shares_and_adds_up_to_the_elapsed_time(divided):
    folder, truth, _ = divided
    wall = pprof.read(folder / "profile.pb.gz")
    total = time_of(wall, thread="divider")

    assert wall.types == [("samples", "count"), ("wall", "nanoseconds")]
    assert total == pytest.approx(truth["elapsed"], rel=0.03)
    for name in "compute", "take_nap", "wait_for_lock":
        assert time_of(wall, name) / total == pytest.approx(truth[name] / truth["elapsed"], abs=0.03), name
    assert time_of(wall, thread="divider", state="running") == pytest.approx(truth["cpu"], rel=0.05)
    assert wall.share(lambda sample: sample.whole, lambda sample: "take_nap" in sample.names) > 0.99


def test_a_thread_that_never_wakes_is_there_with_its_kernel_frames(divided):
    folder, truth, _ = divided
    wall = pprof.read(folder / "profile.pb.gz")
    idle = [sample for sample in wall.samples if "stay_idle" in sample.names]

    assert time_of(wall, "stay_idle", state="sleeping") == pytest.approx(truth["elapsed"], rel=0.05)
    assert any("futex" in sample.names[0] and sample.user != sample.frames for sample in idle)


def test_offcpu_is_wall_without_the_running(divided):
    folder, _, _ = divided
    wall, off_cpu = pprof.read(folder / "profile.pb.gz"), pprof.read(folder / "profile.offcpu.pb.gz")

    assert off_cpu.types[1] == ("off_cpu", "nanoseconds")
    assert time_of(off_cpu) == time_of(wall) - time_of(wall, state="running")


def test_each_type_has_its_file_and_its_summary(divided):
    folder, _, summary = divided

    assert pprof.read(folder / "profile.cpu.pb.gz").types[1] == ("cpu", "nanoseconds")
    assert all(f"\n{name}:\n" in summary for name in ("wall", "offcpu", "cpu"))
    assert "wrote profile.offcpu.pb.gz (offcpu)" in summary and " 0 dropped" in summary
    assert "take_nap" in everprof("report", "--no-kernel", "--limit", 0, cwd=folder).stdout


def test_further_types_are_named_after_each_output(tmp_path):
    outputs = "-o", "a.speedscope.json", "-o", "b", "-o", "each/", "-o", "/dev/null"
    everprof("record", "--type", "offcpu,wall", *outputs, "--", "sleep", 0.1, cwd=tmp_path)

    names = {"a.speedscope.json", "a.wall.speedscope.json", "b", "b.wall", "each"}
    assert {path.name for path in tmp_path.iterdir()} == names
    assert pprof.read(next(tmp_path.glob("each/wall/sleep.*.pb.gz"))).types[1][0] == "wall"
    assert pprof.read(next(tmp_path.glob("each/sleep.*.pb.gz"))).types[1][0] == "off_cpu"


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--type", "cpu,wall", "-o", "-"], 2, "only one profile"),
        (["--type", "wall", "-e", "page-faults"], 2, "without wall"),
        (["--type", "wall", "--sampler", "perf"], 125, "BPF sampler is not in use"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, arguments, status, message):
    result = everprof("record", *arguments, "--", "touch", "ran", status=status, cwd=tmp_path)

    assert message in result.stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_threads_that_slept_before_the_recording_count_for_all_of_it(program, tmp_path):
    with running(program, "idle", 300, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        profile, _ = record(tmp_path, "--type", "offcpu", "-p", target.pid, "-d", "500ms")

    times = {}
    for sample in profile.samples:
        if "stay_idle" in sample.names:
            assert sample.whole
            times[sample.labels["tid"]] = times.get(sample.labels["tid"], 0) + sample.values[1]
    assert len(times) == 300
    assert min(times.values()) > 0.45 * SECOND and max(times.values()) <= profile.duration_ns


def test_an_uninterruptible_wait_is_disk(program, tmp_path):
    profile, _ = record(tmp_path, "--type", "offcpu", "--", program, "disk", 1)

    assert time_of(profile, state="disk") > 0.9 * SECOND


def test_waiting_for_a_cpu_is_runnable(tmp_path):
    spin = "timeout 0.6 md5sum /dev/zero"
    profile, _ = record(tmp_path, "--type", "wall", "--", "taskset", "-c", 0, "sh", "-c", f"{spin} & {spin} & wait")

    assert time_of(profile, comm="md5sum", state="runnable") > 0.45 * time_of(profile, comm="md5sum")


def test_a_sleeping_python_thread_has_its_functions(tmp_path):
    script = "import time\ndef inner(): time.sleep(0.7)\ndef outer(): inner()\nouter()"
    profile, _ = record(tmp_path, "--type", "offcpu", "--", sys.executable, "-c", script)

    assert time_of(profile, "outer", "inner", state="sleeping") > 0.6 * SECOND


def test_top_shows_one_type(program):
    assert "one type" in fails("top", "--type", "cpu,wall", status=2)
    with running(program, "idle", 2, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        assert "futex" in everprof("top", "--type", "wall", "-p", target.pid, "-d", "300ms").stdout
