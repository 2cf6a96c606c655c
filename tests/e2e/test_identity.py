"""Whatever a process does to its files and mappings, code gets its own name or none."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

from support import pprof
from support.everprof import EVERPROF, PROGRAMS, everprof, run, running, wait_until


@pytest.fixture
def program(build):
    """Builds with the same layout, whose busy functions are named alpha and omega."""
    return lambda name, *flags: build("life.c", f"-DWORK={name}", *flags, name=name)


@pytest.fixture
def library(build):
    return lambda name, *flags: build(
        "burn_library.c", "-shared", "-fPIC", f"-DWORK={name}", *flags, name=f"lib{name}.so"
    )


@pytest.fixture
def record(tmp_path):
    def record_command(*command):
        everprof("record", "--", *command, cwd=tmp_path)
        return pprof.read(tmp_path / "profile.pb.gz")

    return record_command


@pytest.fixture
def attach(tmp_path):
    """Starts a program that says `ready` and waits; runs the block; then records the rest of its life."""

    @contextlib.contextmanager
    def attach_to(*command):
        with running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path) as target:
            target.stdout.readline()
            yield target
            with running(EVERPROF, "record", "-p", target.pid, cwd=tmp_path, stderr=-1) as recorder:
                wait_until(lambda: b"recording" in recorder.stderr.readline())
                target.stdin.close()
                assert recorder.wait(60) == 0
        target.profile = pprof.read(tmp_path / "profile.pb.gz")

    return attach_to


def count(profile, name, where=lambda sample: True):
    return profile.total(lambda sample: name in sample.names and where(sample))


def assert_whole_in(profile, name, least=60):
    assert count(profile, name) >= least
    assert count(profile, name, lambda sample: not sample.whole) == 0


def test_exec_at_the_same_addresses(program, record):
    alpha, omega = program("alpha", "-no-pie"), program("omega", "-no-pie")
    profile = record(alpha, *["burn", 10, "exec", omega, "burn", 10, "exec", alpha] * 10)

    for name in "alpha", "omega":
        assert_whole_in(profile, name)
        assert count(profile, name, lambda sample, name=name: sample.labels["comm"] != name) == 0


def test_exec_from_a_thread_after_the_main_one_has_ended(program, record):
    profile = record(program("alpha"), "thread", "burn", 100, "exec", program("omega"), "burn", 100)
    assert_whole_in(profile, "alpha")
    assert_whole_in(profile, "omega")


def test_a_running_process_without_its_main_thread(program, attach):
    with attach(program("alpha"), "thread", "ready", "wait", "burn", 200) as target:
        pass
    assert_whole_in(target.profile, "alpha")


def test_a_child_of_a_running_process(program, attach):
    with attach(program("alpha"), "ready", "wait", "fork", "burn", 200) as target:
        pass
    assert_whole_in(target.profile, "alpha")


def test_a_reused_pid_is_two_processes(program, tmp_path):
    again = "echo 99 >/proc/sys/kernel/ns_last_pid"  # of the new PID namespace only
    script = f"{again}; {program('alpha')} burn 100; {again}; {program('alpha')} burn 100; true"
    run("unshare", "-pf", "--mount-proc", EVERPROF, "record", "-o", "each/", "sh", "-c", script, cwd=tmp_path)

    profiles = [pprof.read(path) for path in (tmp_path / "each").glob("alpha*")]
    assert [{sample.labels["pid"] for sample in profile.samples} for profile in profiles] == [{100}, {100}]


@pytest.mark.parametrize("replacement", [None, "omega"])
def test_an_executable_deleted_or_replaced_before_the_start(program, attach, tmp_path, replacement):
    path = Path(shutil.copy(program("alpha"), tmp_path / "service"))
    with attach(path, "ready", "wait", "burn", 200) as target:
        path.unlink()
        if replacement:
            shutil.copy(program(replacement), path)
    assert_whole_in(target.profile, "alpha")
    assert count(target.profile, "omega") == 0


def test_short_children_of_a_deleted_executable(program, attach, tmp_path):
    path = Path(shutil.copy(program("alpha"), tmp_path / "service"))
    with attach(path, "ready", "wait", "children", 300) as target:
        path.unlink()
    assert_whole_in(target.profile, "alpha")
    assert count(target.profile, "[service]") == 0


def test_a_program_that_deletes_itself(program, record, tmp_path):
    path = shutil.copy(program("alpha"), tmp_path / "service")
    assert_whole_in(record(path, "unlink", path, "burn", 200), "alpha")


def test_one_inode_overwritten_between_runs(program, record):
    run_as = "cp -p {0} same; ./same name {1} burn {2}; ".format
    # On a busy machine, the short runs can be overwritten before they are named.
    script = "".join(
        run_as(program("alpha"), "first", ms) + run_as(program("omega"), "second", ms)
        for ms in (200, 30, 30, 30, 30)
    )
    profile = record("sh", "-c", script)

    for name, thread in ("alpha", "first"), ("omega", "second"):
        assert count(profile, name) > 60
        assert count(profile, name, lambda sample, thread=thread: sample.labels["thread"] != thread) == 0


def test_one_inode_overwritten_and_restored_before_it_is_looked_at(program, record):
    alpha, omega = program("alpha"), program("omega")
    script = f"""
        cp -p {alpha} same; ./same name first burn 300
        kill -STOP $PPID
        cp -p {omega} same; ./same name second burn 30; cp -p {alpha} same
        kill -CONT $PPID
        ./same name first burn 300
    """
    profile = record("sh", "-c", script)

    assert any(sample.labels["thread"] == "second" for sample in profile.samples)
    assert count(profile, "alpha") > 60
    assert count(profile, "alpha", lambda sample: sample.labels["thread"] != "first") == 0


def test_a_long_unchanged_file_overwritten_with_its_size_and_time(program, record, tmp_path):
    """Of such a file only the change time is looked at again."""
    for name in "alpha", "omega":
        os.utime(shutil.copy(program(name, "-g"), tmp_path), (1, 1))
    run("cp", "-p", "alpha", "same", cwd=tmp_path)
    wait_until(lambda: time.time() - (tmp_path / "same").stat().st_ctime > 2)
    script = "./same name first burn 300; cp -p omega same; ./same name second burn 300"
    profile = record("sh", "-c", script)

    assert count(profile, "omega") > 60
    assert count(profile, "alpha", lambda sample: sample.labels["thread"] != "first") == 0


def test_builds_with_one_size_and_time_in_one_inode(program, record, tmp_path):
    for name in "alpha", "omega":
        os.utime(shutil.copy(program(name, "-g"), tmp_path), (1, 1))
    assert (tmp_path / "alpha").stat().st_size == (tmp_path / "omega").stat().st_size
    run_as = "cp -p {0} same; ./same name {1} burn 300; ".format
    profile = record("sh", "-c", run_as("alpha", "first") + run_as("omega", "second"))

    for name, thread in ("alpha", "first"), ("omega", "second"):
        assert count(profile, name) > 60
        assert count(profile, name, lambda sample, thread=thread: sample.labels["thread"] != thread) == 0


def test_libraries_that_take_turns_at_one_address(program, library, record):
    turn = ["name", "first", "load", library("alpha"), "call", 10]
    turn += ["name", "second", "load", library("omega"), "call", 10]
    profile = record(program("host"), *turn * 10)

    for name, thread in ("alpha", "first"), ("omega", "second"):
        assert_whole_in(profile, name)
        assert count(profile, name, lambda sample, thread=thread: sample.labels["thread"] != thread) == 0


def test_a_library_in_a_memfd(program, library, record):
    assert_whole_in(record(program("host"), "load-memfd", library("alpha"), "call", 200), "alpha")


def test_a_library_inside_a_zip(program, library, record, tmp_path):
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("first", "x" * 10000)
        entry = zipfile.ZipInfo("lib/libalpha.so")
        entry.extra = bytes(-(archive.fp.tell() + 30 + len(entry.filename)) % 4096)
        archive.writestr(entry, library("alpha").read_bytes())
    offset = (tmp_path / "app.zip").read_bytes().index(b"\x7fELF")

    profile = record(program("host"), "load", library("alpha"), "map-text", "app.zip", offset, "call", 200)
    assert_whole_in(profile, "alpha")
    assert any(mapping.path.endswith("app.zip") for mapping in profile.mappings)


@pytest.mark.parametrize("flags", [(), ("-fuse-ld=mold",), ("-Wl,-z,noseparate-code",)])
def test_text_copied_onto_anonymous_memory(program, library, record, attach, flags):
    copy = program("host"), "load", library("alpha", *flags), "copy-text", library("alpha", *flags)
    assert_whole_in(record(*copy, "call", 200), "alpha")

    with attach(*copy, "ready", "wait", "call", 200) as target:
        pass
    assert_whole_in(target.profile, "alpha")


def test_other_code_in_the_place_of_a_library_does_not_get_its_names(program, library, record, tmp_path):
    original = library("alpha").read_bytes()
    rounds = (49999).to_bytes(4, "little")
    assert rounds in original
    (tmp_path / "other").write_bytes(original.replace(rounds, (40000).to_bytes(4, "little")))

    profile = record(program("host"), "load", library("alpha"), "copy-text", "other", "call", 200)
    assert count(profile, "alpha") == 0
    assert count(profile, "[generated code]") > 60


def test_code_moved_by_mremap(program, library, record):
    assert_whole_in(record(program("host"), "load", library("alpha"), "call-moved", 200), "count_down")


def test_a_library_loaded_after_chroot(program, library, record, tmp_path):
    shutil.copy(library("alpha"), tmp_path / "plugin.so")
    assert_whole_in(record(program("host"), "chroot", ".", "load", "/plugin.so", "call", 200), "alpha")


@pytest.mark.parametrize("name", [b"caf\xe9", "123456789012345"[:14].encode() + "é".encode()])
def test_names_that_are_not_utf8(program, record, tmp_path, name):
    path = shutil.copy(program("alpha"), tmp_path / os.fsdecode(name))
    labels = next(s.labels for s in record(path, "burn", 100).samples if "alpha" in s.names)
    assert labels["comm"] == labels["thread"] == name[:15].decode(errors="replace").replace("\ufffd", "?")


def test_a_damaged_file_costs_only_its_own_frames(program, library, record, tmp_path):
    data = bytearray(library("alpha").read_bytes())
    data[0x28:0x30] = (1 << 40).to_bytes(8, "little")  # where the section headers are
    headers = run("readelf", "-lW", library("alpha")).stdout
    at = int(next(line for line in headers.splitlines() if "GNU_EH_FRAME" in line).split()[1], 16)
    data[at : at + 200] = b"\xff" * 200
    (tmp_path / "damaged.so").write_bytes(data)

    profile = record(program("host"), "load", "./damaged.so", "call", 100, "burn", 100)
    assert_whole_in(profile, "host")
    assert profile.total(lambda s: s.user and s.user[0].mapping and "damaged" in s.user[0].mapping.path) > 60


def test_a_library_truncated_while_it_is_mapped(program, library, record, tmp_path):
    shutil.copy(library("alpha"), tmp_path / "plugin.so")
    victim = f"{program('omega')} load ./plugin.so call 5000"
    profile = record("sh", "-c", f"{victim} & sleep 0.1; : >plugin.so; wait; {program('host')} burn 100")
    assert_whole_in(profile, "host")


def test_many_mappings(program, library, attach):
    steps = "mappings", 60000, "ready", "wait", "burn", 300, "load", library("omega"), "call", 100
    with attach(program("alpha"), *steps) as target:
        pass
    assert_whole_in(target.profile, "alpha")
    assert_whole_in(target.profile, "omega")


def test_thousands_of_short_processes(program, record):
    profile = record("sh", "-c", f"for i in $(seq 1000); do {program('alpha')} burn 0.3; done")
    assert_whole_in(profile, "alpha", least=150)
    assert profile.share(lambda sample: sample.whole, among=lambda sample: sample.user) > 0.98


def test_recovery_after_lost_events(program, tmp_path):
    alpha, omega = program("alpha", "-no-pie"), program("omega", "-no-pie")
    steps = "burn", 50, "ready", "wait", "flood", 100000, "exec", omega, "ready", "wait", "burn", 300
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running(EVERPROF, "record", alpha, *steps, cwd=tmp_path, **pipes) as recorder:
        for number in signal.SIGSTOP, signal.SIGCONT:
            recorder.stdout.readline()
            recorder.send_signal(number)
            os.write(recorder.stdin.fileno(), b"\n")
        assert b"process events were lost" in recorder.stderr.read()

    profile = pprof.read(tmp_path / "profile.pb.gz")
    assert_whole_in(profile, "omega", least=200)
    assert count(profile, "alpha", lambda sample: sample.labels["comm"] != "alpha") == 0


def test_a_library_is_replaced_unseen_among_very_many_mappings(program, library, tmp_path):
    """`maps` is too long to be read again for half a minute."""
    pause = "ready", "wait"
    before = "mappings", 60000, "load", library("alpha"), *pause, "call", 500, *pause
    unseen = "flood", 50000, "load", library("omega"), "name", "later", *pause
    steps = *before, *unseen, "call", 200, "burn", 200, *pause
    with running(program("host"), *steps, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with running(EVERPROF, "record", "-p", target.pid, cwd=tmp_path, stderr=subprocess.PIPE) as recorder:
            wait_until(lambda: b"recording" in recorder.stderr.readline())
            for number in signal.SIGSTOP, signal.SIGCONT, signal.SIGINT:
                os.write(target.stdin.fileno(), b"\n")
                target.stdout.readline()
                recorder.send_signal(number)
            assert b"process events were lost" in recorder.stderr.read()

    profile = pprof.read(tmp_path / "profile.pb.gz")
    assert count(profile, "alpha", lambda sample: sample.labels["thread"] == "later") == 0
    assert count(profile, "host", lambda sample: sample.whole) > 60


def overlay_script(tmp_path, binary, name, command):
    """Runs `command` in a mount namespace where an overlay of its own, at `app`, holds the binary."""
    for part in "lower", "upper", "work":
        (tmp_path / name / part).mkdir(parents=True)
    (tmp_path / "app").mkdir(exist_ok=True)
    shutil.copy(binary, tmp_path / name / "lower/service")
    options = f"lowerdir={name}/lower,upperdir={name}/upper,workdir={name}/work"
    return f"unshare -m sh -c 'mount -t overlay -o {options} overlay app && {command}'"


@pytest.mark.parametrize("prepare", ["true", "touch app/service"], ids=["lower", "copied-up"])
def test_two_overlays_with_different_programs_at_one_path(program, record, tmp_path, prepare):
    loop = prepare + "; for i in $(seq 150); do app/service name {} burn 1; done"
    first = overlay_script(tmp_path, program("alpha"), "first", loop.format("first"))
    second = overlay_script(tmp_path, program("omega"), "second", loop.format("second"))
    profile = record("sh", "-c", f"{first} & {second}; wait")

    for name, thread in ("alpha", "first"), ("omega", "second"):
        assert_whole_in(profile, name, least=100)
        assert count(profile, name, lambda sample, thread=thread: sample.labels["thread"] != thread) == 0


def test_a_tmpfs_can_be_unmounted_soon_after_its_program_has_ended(program, record, tmp_path):
    (tmp_path / "mount").mkdir()
    script = (
        f"mount -t tmpfs tmpfs mount && cp {program('alpha', '-g')} mount && mount/alpha burn 100 && "
        "for i in $(seq 100); do umount mount && exit; sleep 0.2; done; exit 1"
    )
    assert_whole_in(record("unshare", "-m", "sh", "-c", script), "alpha")


@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="this kernel has no FUSE")
def test_a_file_that_never_opens_costs_only_its_own_frames(program, tmp_path):
    (tmp_path / "mount").mkdir()
    server = "unshare", "-m", sys.executable, PROGRAMS / "stalling_fs.py", program("omega"), "mount"
    with running(*server, cwd=tmp_path, stdout=subprocess.PIPE) as file_system:
        file_system.stdout.readline()
        stalling = f"/proc/{file_system.pid}/cwd/mount/program"
        command = EVERPROF, "record", stalling, "burn", 100, "exec", program("alpha"), "burn", 100
        with running(*command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as recorder:
            said = "".join(itertools.takewhile(lambda line: "wrote" not in line, recorder.stderr))
            file_system.kill()

    profile = pprof.read(tmp_path / "profile.pb.gz")
    assert "program: reading it hangs" in said and ", 0 dropped" in said
    assert_whole_in(profile, "alpha")
    assert count(profile, "[program]") > 60


@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="this kernel has no FUSE")
def test_an_overlay_on_a_slow_file_system_does_not_hold_up_the_main_thread(program, tmp_path):
    for name in "layer", "overlay":
        (tmp_path / name).mkdir()
    server = sys.executable, PROGRAMS / "stalling_fs.py", program("omega"), "layer", "overlay"
    with running("unshare", "-m", *server, cwd=tmp_path, stdout=subprocess.PIPE) as file_system:
        assert file_system.stdout.readline()
        app = f"/proc/{file_system.pid}/cwd/overlay/program"
        script = f"for i in $(seq 10); do {app} burn 50; done"
        with running(EVERPROF, "record", "--", "sh", "-c", script, cwd=tmp_path) as recorder:
            try:
                assert recorder.wait(120) == 0
            finally:
                file_system.kill()  # Nothing else ends a process that waits for it.
    assert_whole_in(pprof.read(tmp_path / "profile.pb.gz"), "omega")
