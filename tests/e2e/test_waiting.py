"""wall, offcpu and native mutex, and several types in one recording."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import java, pprof
from support.configured import configured, labels_of, replace_file
from support.everprof import EVERPROF, PROGRAMS, everprof, fails, run, running, wait_until
from support.receivers import grpc_receiver, read_otlp, read_parca
from support.shipments import Shipment, series_of, ship, summed
from support.store import NO_PROXY, listed, stored_profiles

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="BPF needs root")

SECOND = 10**9
IDLE = "cond_wait", "sem_wait", "join"


@pytest.fixture(scope="module")
def program(build):
    return build("waiting.c")


@pytest.fixture(scope="module")
def divided(program, tmp_path_factory):
    """One recording of a migrating thread that divides its time, with what it measured itself."""
    folder = tmp_path_factory.mktemp("divided")
    result = everprof(
        "record", "--type", "wall,offcpu,cpu,mutex", "--", program, "shares", 4, "migrate", cwd=folder
    )
    return folder, json.loads(result.stdout), result.stderr


def time_of(profile, *names, **labels):
    return profile.total(
        lambda sample: all(name in sample.names for name in names)
        and labels.items() <= sample.labels.items(),
        1,
    )


def first_row(text, title):
    return text.partition(f"  {title}")[2].splitlines()[1]


def wait_for_sleepers(target):
    """Until it has said that it is ready, and all its threads sleep."""
    target.stdout.readline()
    threads = list(Path(f"/proc/{target.pid}/task").iterdir())
    wait_until(lambda: all("\nState:\tS" in (thread / "status").read_text() for thread in threads))


def record(folder, *arguments, status=0):
    result = everprof("record", *arguments, status=status, cwd=folder)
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

    # It outlives the thread that measured, by as long as the machine takes to start and end that.
    assert 0.95 * truth["elapsed"] < time_of(wall, "stay_idle", state="sleeping") <= wall.duration_ns
    assert any("futex" in sample.names[0] and sample.user != sample.frames for sample in idle)


def test_offcpu_is_wall_without_the_running(divided):
    folder, _, _ = divided
    wall, off_cpu = pprof.read(folder / "profile.pb.gz"), pprof.read(folder / "profile.offcpu.pb.gz")

    assert off_cpu.types[1] == ("off_cpu", "nanoseconds")
    assert time_of(off_cpu) == time_of(wall) - time_of(wall, state="running")


def test_mutex_has_the_waits_for_the_lock_and_no_idle_ones(divided):
    folder, truth, _ = divided
    mutex = pprof.read(folder / "profile.mutex.pb.gz")

    assert mutex.types == [("contentions", "count"), ("delay", "nanoseconds")]
    assert time_of(mutex, "wait_for_lock") == pytest.approx(truth["wait_for_lock"], rel=0.03)
    assert mutex.total(lambda sample: "wait_for_lock" in sample.names) == pytest.approx(
        truth["contentions"], abs=2
    )
    assert not any(part in name for sample in mutex.samples for name in sample.names for part in IDLE)


def test_frequent_contention_is_sampled_without_bias(program, tmp_path):
    mutex, result = record(tmp_path, "--type", "mutex", "--", program, "contend", 1500)

    contentions = mutex.total(lambda sample: "contend" in sample.names)
    # By the odds of being taken, one sigma is up to 4.5%.
    assert contentions == pytest.approx(json.loads(result.stdout)["contentions"], rel=0.25)


def test_a_deadlock_from_before_the_recording_shows_once(program, tmp_path):
    with running(program, "deadlock", stdout=subprocess.PIPE) as target:
        wait_for_sleepers(target)
        mutex, _ = record(tmp_path, "--type", "mutex", "-p", target.pid, "-d", "600ms")

    assert mutex.total(lambda sample: "wait_for_lock" in sample.names) == 1
    assert 0.1 * SECOND < time_of(mutex, "wait_for_lock") <= mutex.duration_ns


def test_a_long_wait_is_not_lost_among_many_short_ones(program, tmp_path):
    mutex, _ = record(tmp_path, "--type", "mutex", "--", program, "storm", 1200)

    assert time_of(mutex, "wait_for_lock") > 0


def test_memory_that_hangs_does_not_hold_up_other_processes(program, tmp_path):
    command = EVERPROF, "record", "--type", "offcpu", "--", program, "stuck", "3000"
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60, check=False)
    if result.returncode == 77:
        pytest.skip("userfaultfd is not available")

    assert result.returncode == 0 and "hangs; while it does" in result.stderr
    assert time_of(pprof.read(tmp_path / "profile.pb.gz"), "nap_after_hang") > 0


def test_java_threads_have_their_methods_and_locks_are_told_from_queues(tmp_path):
    run(
        java.DEBIAN_JDK / "bin/javac",
        "-J-XX:TieredStopAtLevel=1",
        "-d",
        tmp_path,
        PROGRAMS / "java/Waiting.java",
    )
    with running(java.DEBIAN_JDK / "bin/java", "-cp", tmp_path, "Waiting", stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        wall, _ = record(tmp_path, "--type", "wall,mutex", "-p", target.pid, "-d", "500ms")
    mutex = pprof.read(tmp_path / "profile.mutex.pb.gz")

    for method in "enterMonitor", "takeLock", "takeReadLock", "awaitWork":
        assert time_of(wall, f"Waiting.{method}", "java.lang.Thread.run", state="sleeping") > 0, method
        assert (time_of(mutex, f"Waiting.{method}") > 0) == (method != "awaitWork"), method


def test_each_type_has_its_file_and_its_summary(divided):
    folder, _, summary = divided

    assert pprof.read(folder / "profile.cpu.pb.gz").types[1] == ("cpu", "nanoseconds")
    assert all(f"\n{name}:" in summary for name in ("wall", "offcpu", "cpu", "mutex"))
    assert "% sleeping" in summary and "wait_for_lock" in summary.partition("\nmutex:")[2]
    assert "wrote profile.offcpu.pb.gz (offcpu)" in summary and " 0 dropped" in summary
    assert "take_nap" in everprof("report", "--no-kernel", "--limit", 0, cwd=folder).stdout


def test_further_types_are_named_after_each_output(tmp_path):
    outputs = "-o", "a.speedscope.json", "-o", "b", "-o", "each/", "-o", "/dev/null"
    everprof("record", "--type", "offcpu,wall", *outputs, "--", "sleep", 0.1, cwd=tmp_path)

    names = {"a.speedscope.json", "a.wall.speedscope.json", "b", "b.wall", "each"}
    assert {path.name for path in tmp_path.iterdir()} == names
    assert pprof.read(next(tmp_path.glob("each/wall/sleep.*.pb.gz"))).types[1][0] == "wall"
    assert pprof.read(next(tmp_path.glob("each/sleep.*.pb.gz"))).types[1][0] == "off_cpu"


def test_every_type_is_pushed(tmp_path, collector):
    options = "--type", "wall,offcpu", "--push", collector.destination
    everprof("record", *options, "--", "sleep", 0.3, cwd=tmp_path, env=NO_PROXY)

    pushed = {push.profile.types[-1][0]: push.profile.total(column=-1) for push in collector.accepted}
    assert pushed["wall"] == time_of(pprof.read(tmp_path / "profile.pb.gz"))
    assert pushed["off_cpu"] == time_of(pprof.read(tmp_path / "profile.offcpu.pb.gz")) > 0.25 * SECOND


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
        wait_for_sleepers(target)
        profile, _ = record(tmp_path, "--type", "offcpu", "-p", target.pid, "-d", "500ms")

    times = {}
    for sample in profile.samples:
        if "stay_idle" in sample.names:
            assert sample.whole
            times[sample.labels["tid"]] = times.get(sample.labels["tid"], 0) + sample.values[1]
    assert len(times) == 300
    assert min(times.values()) > 0.45 * SECOND and max(times.values()) <= profile.duration_ns


def test_threads_that_live_for_less_than_a_pass_get_their_share(program, tmp_path):
    profile, result = record(tmp_path, "--type", "offcpu", "--", program, "brief", 600)

    brief = profile.total(lambda sample: sample.labels["tid"] != sample.labels["pid"], 1)
    assert int(result.stdout) / 2 < brief < profile.duration_ns * 1.5


def test_an_uninterruptible_wait_is_disk(program, tmp_path):
    profile, _ = record(tmp_path, "--type", "offcpu", "--", program, "disk", 1)

    assert time_of(profile, state="disk") > 0.9 * SECOND


def test_waiting_for_a_cpu_is_runnable(tmp_path):
    spin = "timeout 0.6 md5sum /dev/zero"
    cpu = min(os.sched_getaffinity(0))
    profile, _ = record(
        tmp_path, "--type", "wall", "--", "taskset", "-c", cpu, "sh", "-c", f"{spin} & {spin} & wait"
    )

    assert time_of(profile, comm="md5sum", state="runnable") > 0.45 * time_of(profile, comm="md5sum")


def test_a_sleeping_python_thread_has_its_functions(tmp_path):
    script = "import time\ndef inner(): time.sleep(0.7)\ndef outer(): inner()\nouter()"
    profile, _ = record(tmp_path, "--type", "offcpu", "--", sys.executable, "-c", script)

    assert time_of(profile, "outer", "inner", state="sleeping") > 0.6 * SECOND


def test_a_sleeper_is_read_again_once_its_runtime_is_known(tmp_path):
    embedder = shutil.copy(sys.executable, tmp_path / "embedder")
    script = "import time\ndef inner(): print(flush=True); time.sleep(100)\ninner()"
    with running(
        embedder, "-c", script, stdout=subprocess.PIPE, env={"PYTHONHOME": sys.base_prefix}
    ) as target:
        target.stdout.readline()
        profile, _ = record(tmp_path, "--type", "offcpu", "-p", target.pid, "-d", "1500ms")

    assert time_of(profile, "inner", state="sleeping") > 0


@pytest.mark.parametrize("name, column", [("profile", "wall"), ("profile.mutex", "delay")])
def test_they_can_be_exported_and_compared(divided, tmp_path, name, column):
    path = divided[0] / f"{name}.pb.gz"
    total = time_of(pprof.read(path))
    everprof("report", path, "-o", "a.folded", "-o", "a.speedscope.json", "-o", "a.svg", cwd=tmp_path)
    folded = (tmp_path / "a.folded").read_text().splitlines()
    (speedscope,) = json.loads((tmp_path / "a.speedscope.json").read_text())["profiles"]

    assert sum(int(line.rpartition(" ")[2]) for line in folded) == total
    assert (speedscope["unit"], sum(speedscope["weights"])) == ("nanoseconds", total)
    assert "wait_for_lock" in (tmp_path / "a.svg").read_text()
    assert column in everprof("diff", "--base", path, "--new", path).stdout


def test_tables_are_by_waiter_unless_an_option_says_otherwise(divided):
    path = divided[0] / "profile.mutex.pb.gz"
    same = "--base", path, "--new", path

    assert "wait_for_lock" in first_row(everprof("report", path).stdout, "Function")
    assert "futex" not in everprof("diff", *same, "--limit", 0).stdout
    assert "futex" in everprof("diff", *same, "--limit", 0, "--fail-above", "10%").stdout
    for options in ("--by", "function"), ("--json",), ("--tree",), ("--callers", "futex"):
        assert "futex" in everprof("report", path, *options).stdout


@pytest.mark.parametrize(
    "kind, name, column",
    [
        ("wall", "profile", "wall"),
        ("offcpu", "profile.offcpu", "off_cpu"),
        ("mutex", "profile.mutex", "delay"),
    ],
)
def test_parca_and_otlp_get_all_of_the_time(divided, tmp_path, kind, name, column):
    shipment = Shipment(kind, {"service_name": "web"}, divided[0] / f"{name}.pb.gz")
    for folder in "parca", "otlp":
        (tmp_path / folder).mkdir()
    with grpc_receiver() as parca, grpc_receiver() as otlp:
        ship(tmp_path / "parca", {"kind": "parca", "url": parca.url}, shipment)
        ship(tmp_path / "otlp", {"kind": "otlp", "url": otlp.url, "transport": "grpc"}, shipment)
    pairs = [pair for request in parca.taken for pair in read_parca(request)]
    in_parca = [series for labels, profile in pairs for series in series_of(profile, labels)]
    in_otlp = [series for request in otlp.taken for series in read_otlp(request).series()]

    for series in in_parca, in_otlp:
        assert sum(summed(series, {})[column].values()) == time_of(pprof.read(shipment.path))


def test_top_shows_one_type(program):
    assert "one type" in fails("top", "--type", "cpu,wall", status=2)
    with running(program, "idle", 2, stdout=subprocess.PIPE) as target:
        wait_for_sleepers(target)
        shown = everprof("top", "--type", "wall", "-p", target.pid, "-d", "300ms").stdout

    assert "stay_idle" in first_row(shown.partition("Functions, by self")[2], "Function")


def test_the_agent_switches_them_on_and_off_for_chosen_services(program, tmp_path):
    config, usual = tmp_path / "c.yaml", "interval: 300ms\nfrequency: 199\n"
    rule = """relabel_configs:
      - {source_labels: [service_name], regex: chosen, target_label: __types__, replacement: 'wall,mutex'}"""
    jobs = (
        f"read; OTEL_SERVICE_NAME=chosen {program} shares 100 & OTEL_SERVICE_NAME=other {program} shares 100"
    )
    config.write_text(usual)

    def stored():
        return {(labels_of(entry)["service_name"], entry["profileType"]) for entry in listed(agent.store)}

    def reload(text):
        with agent.reloading():
            replace_file(config, text)
            agent.hang_up()

    def watches():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            threads = Path(f"/proc/{agent.process.pid}/task").glob("*/comm")
            return "everprof-wall\n" in (path.read_text() for path in threads)
        return True  # a thread is ending; ask again

    with (
        running("bash", "-c", jobs, stdin=subprocess.PIPE) as shell,
        configured(tmp_path, shell.pid, "--config", config) as agent,
    ):
        shell.stdin.close()
        reload(usual + rule)
        wait_until(lambda: {("chosen", "WALL"), ("chosen", "MUTEX"), ("other", "CPU")} <= stored())
        assert watches()
        reload(usual)
        wait_until(lambda: not watches())

    assert {kind for service, kind in stored() if service != "chosen"} == {"CPU"}
    walls = [profile for entry, profile in stored_profiles(agent.store) if entry["profileType"] == "WALL"]
    assert any(time_of(profile, "stay_idle", state="sleeping") for profile in walls)
