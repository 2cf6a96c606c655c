"""`record` as a user meets it: its figures, its manners towards the command, and its errors."""

import math
import os
import re
import signal
import subprocess

import pytest

from support import pprof
from support.everprof import EVERPROF, everprof, fails, running, wait_until


@pytest.fixture
def life(build):
    return build("life.c")


def test_shares_and_total_are_right(build, tmp_path):
    result = everprof("record", "--", build("shares.c"), 2, cwd=tmp_path)
    profile = pprof.read(tmp_path / "profile.pb.gz")

    assert profile.types == [("samples", "count"), ("cpu", "nanoseconds")]
    for name, expected in ("fifty", 0.5), ("thirty", 0.3), ("twenty", 0.2):
        error = math.sqrt(expected * (1 - expected) / profile.total())
        share = profile.share(lambda sample, name=name: sample.calls("main", name, "work"))
        assert share == pytest.approx(expected, abs=4 * error)
    assert profile.total(column=1) / 1e9 == pytest.approx(float(result.stdout), rel=0.05)
    assert profile.mappings[0].path == str(build("shares.c"))
    assert re.fullmatch("[0-9a-f]{40}", profile.mappings[0].build_id)


def test_summary_accounts_for_every_sample(life, tmp_path):
    summary = everprof("record", life, "burn", 200, cwd=tmp_path).stderr
    taken = re.search(r"(\d+) samples taken: [\d.]+% whole, [\d.]+% named, 0 dropped", summary)

    assert int(taken[1]) == pprof.read(tmp_path / "profile.pb.gz").total()
    assert re.search(r"Self.*Total", summary)
    assert re.search(r"% .*\btoil\b", summary)


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_samples_carry_their_labels(life, tmp_path, sampler):
    command = life, "thread", "name", "helper", "burn", 100
    everprof("record", "--sampler", sampler, "--label", "run=7", *command, cwd=tmp_path)
    labels = next(s.labels for s in pprof.read(tmp_path / "profile.pb.gz").samples if "toil" in s.names)

    assert (labels["comm"], labels["thread"], labels["run"]) == ("life", "helper", "7")
    assert labels["tid"] > 0 and labels["pid"] not in (0, labels["tid"])


def test_the_plain_sampler_knows_the_names_of_running_threads(life, tmp_path):
    with running(life, "thread", "name", "helper", "ready", "burn", 60000, stdout=-1) as target:
        target.stdout.readline()
        everprof("record", "--sampler", "perf", "-p", target.pid, "-d", "500ms", cwd=tmp_path)
    samples = [s for s in pprof.read(tmp_path / "profile.pb.gz").samples if "toil" in s.names]
    assert {(sample.labels["comm"], sample.labels["thread"]) for sample in samples} == {("life", "helper")}


def test_a_folder_gets_a_profile_for_each_process(life, tmp_path):
    everprof("record", "-o", "each/", "-o", "all.pb.gz", life, "burn", 80, "fork", "burn", 80, cwd=tmp_path)
    profiles = [pprof.read(path) for path in (tmp_path / "each").glob("life*")]

    assert [len({sample.labels["pid"] for sample in profile.samples}) for profile in profiles] == [1, 1]
    assert pprof.read(tmp_path / "all.pb.gz").total() == sum(
        pprof.read(path).total() for path in (tmp_path / "each").iterdir()
    )


def test_the_busiest_executable_is_the_main_mapping(build, life, tmp_path):
    busy = build("life.c", name="busy")
    everprof("record", life, "burn", 30, "exec", busy, "burn", 200, cwd=tmp_path)
    assert pprof.read(tmp_path / "profile.pb.gz").mappings[0].path == str(busy)


def test_no_kernel_keeps_the_time_and_drops_the_frames(tmp_path):
    command = "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000"
    for flags, name in ([], "with.pb.gz"), (["--no-kernel"], "without.pb.gz"):
        summary = everprof("record", *flags, "-o", name, *command, cwd=tmp_path).stderr
        profile = pprof.read(tmp_path / name)
        assert f"{profile.total()} samples taken" in summary
        in_kernel = profile.share(lambda sample: len(sample.user) < len(sample.frames))
        assert in_kernel == 0 if flags else in_kernel > 0.5


def test_quality_names_the_stripped_binary_and_the_remedy(build, tmp_path):
    stripped = build("life.c", "-s", name="bare")
    report = everprof("record", "--quality", stripped, "burn", 100, cwd=tmp_path).stderr
    assert re.search(rf"100\.0%.*{stripped}\n.*stripped.*--debug-dir", report)

    leaves = [s.user[0] for s in pprof.read(tmp_path / "profile.pb.gz").samples if s.user]
    own = [frame for frame in leaves if frame.mapping and frame.mapping.path == str(stripped)]
    busiest = max({frame.name for frame in own}, key=lambda name: sum(f.name == name for f in own))
    assert re.fullmatch(r"bare\+0x[0-9a-f]+", busiest)
    assert len({frame.address for frame in own if frame.name == busiest}) > 1


def test_the_command_keeps_its_streams_status_and_signals(tmp_path):
    script = "cat; grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd; exit 7"
    alone = subprocess.run(["sh", "-c", script], input="text\n", capture_output=True, text=True)
    result = everprof("record", "-q", "sh", "-c", script, input="text\n", status=7, cwd=tmp_path)
    assert (result.stdout, result.stderr) == (alone.stdout, "")

    everprof("record", "sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1, cwd=tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_and_writes_the_profile(life, tmp_path, number):
    command = EVERPROF, "record", life, "burn", 100, "ready", "burn", 60000
    with running(*command, cwd=tmp_path, stdout=subprocess.PIPE) as record:
        record.stdout.readline()
        record.send_signal(number)
        assert record.wait(30) == -number
    assert pprof.read(tmp_path / "profile.pb.gz").total(lambda sample: "toil" in sample.names) > 50


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_recording_of_a_pid(life, tmp_path, number):
    with (
        running(life, "wait", "burn", 100, "ready", "wait", stdin=-1, stdout=-1) as target,
        running(EVERPROF, "record", "-p", target.pid, cwd=tmp_path, stderr=subprocess.PIPE) as record,
    ):
        wait_until(lambda: b"recording" in record.stderr.readline())
        os.write(target.stdin.fileno(), b"\n")
        target.stdout.readline()
        record.send_signal(number)
        assert record.wait(30) == 0
        assert target.poll() is None
    assert pprof.read(tmp_path / "profile.pb.gz").total(lambda sample: "toil" in sample.names) > 50


def test_a_job_that_is_killed_outright_leaves_its_profile(life, tmp_path):
    with running(EVERPROF, "record", life, "burn", 200, "wait", stdin=subprocess.PIPE, cwd=tmp_path):
        wait_until((tmp_path / "profile.pb.gz").exists)
    assert pprof.read(tmp_path / "profile.pb.gz").total(lambda sample: "toil" in sample.names) > 150
    assert os.listdir(tmp_path) == ["profile.pb.gz"]


def test_duration_ends_the_profile_and_not_the_command(life, tmp_path):
    result = everprof("record", "-d", "200ms", life, "burn", 900, "ready", cwd=tmp_path)
    assert result.stdout == "ready\n"
    assert 0 < pprof.read(tmp_path / "profile.pb.gz").total() < 800


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--frequncy", "9", "true"], 2, "did you mean --frequency"),
        (["--dur", "9", "true"], 2, "did you mean --duration"),
        (["-d", "soon", "true"], 2, "'soon' is not a duration"),
        (["-F", "0", "true"], 2, "from 1 to"),
        (["--label", "zone", "true"], 2, "KEY=VALUE"),
        (["--type", "magic", "true"], 2, "use cpu"),
        ([], 2, "nothing to profile"),
        (["-p", "1", "true"], 2, "give one"),
        (["-p", "4194303"], 1, "4194303"),
        (["-o", "/proc/none/x.pb.gz", "touch", "ran"], 125, "/proc/none"),
        (["no-such-command"], 127, "not found"),
        (["/etc/passwd"], 126, "not executable"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(tmp_path, arguments, status, message):
    (tmp_path / "profile.pb.gz").write_text("earlier")
    assert message in fails("record", *arguments, status=status, cwd=tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("profile.pb.gz", "earlier")]
