"""The real child process: what it may do, what it holds on to, and how it ends."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.everprof import BUILD, PROGRAMS, run, running, wait_until
from support.symbols import functions, symbolizer

NOBODY = 65534


@pytest.fixture(scope="module")
def program(build):
    return build("names/inlined.c", "-g", name="inlined")


def detail(session, program):
    reply = session.ask(program, [functions(program)["outer"].start])
    assert reply["answers"][0][-1]["name"] == "outer"
    return reply["detail"]


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def has_ended(pid):
    try:
        return status_of(pid)["State"].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_is_confined(program):
    with symbolizer() as session:
        assert session.child() is None
        assert detail(session, program) == "lines"
        child = session.child()
        status = status_of(child)
        assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == int(status["CapAmb"], 16) == 0
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
        assert Path(f"/proc/{child}/environ").read_bytes() == b""
        assert os.getsid(child) == child


def test_works_without_root(program, tmp_path):
    shutil.copy(program, tmp_path / "app")
    tmp_path.chmod(0o755)
    # Descriptors and the working directory reach files whose parent directories are private.
    with (BUILD / "tests/tools/symbolize").open("rb") as tool:
        as_nobody = {"user": NOBODY, "group": NOBODY, "pass_fds": [tool.fileno()], "cwd": tmp_path}
        with symbolizer("--root", ".", program=f"/proc/self/fd/{tool.fileno()}", **as_nobody) as session:
            assert session.names("/app", [functions(program)["outer"].start]) == ["outer"]
            assert status_of(session.child())["Seccomp"] == "2"


def test_holds_no_file_between_questions(program, tmp_path):
    """With this much DWARF it is mapped rather than copied."""
    (tmp_path / "filler").write_bytes(bytes(4 << 20))
    large = tmp_path / "large"
    run("objcopy", f"--add-section=.debug_addr={tmp_path}/filler", program, large)
    with symbolizer("--root", tmp_path) as session:

        def held():
            processes = [Path(f"/proc/{pid}") for pid in (session.process.pid, session.child())]
            links = [os.path.realpath(fd) for process in processes for fd in (process / "fd").iterdir()]
            return str(tmp_path) in "".join(links + [(process / "maps").read_text() for process in processes])

        addresses = functions(program)["outer"]
        first = session.ask("/large", addresses)
        wait_until(lambda: not held())
        assert first["detail"] == "lines" and session.ask("/large", addresses) == first
        assert set(session.names("-/large", addresses)) == {"outer"}


def test_is_restarted_after_being_killed(program):
    with symbolizer() as session:
        detail(session, program)
        os.kill(session.child(), signal.SIGKILL)
        assert detail(session, program) == "lines"
        assert session.warnings() == []


def test_hang_costs_only_one_file_its_lines(program, tmp_path):
    other = shutil.copy(program, tmp_path / "other")
    with symbolizer() as session:
        detail(session, other)
        os.kill(session.child(), signal.SIGSTOP)
        assert detail(session, program) == "symbols"
        assert session.ask(program, [])["provisional"]
        assert detail(session, other) == "lines"
        [warning] = session.warnings()
        assert f"{program}: its debug data takes too long" in warning


def test_dies_with_its_parent(program):
    with symbolizer() as session:
        detail(session, program)
        child = session.child()
        os.kill(child, signal.SIGSTOP)  # so that it cannot just notice its socket closing
        session.process.kill()
        session.process.wait()
        wait_until(lambda: has_ended(child))


@pytest.mark.parametrize("sign", "~!", ids=["stamp", "build-id"])
def test_overwritten_file_is_not_read(program, sign):
    with symbolizer() as session:
        assert session.names(f"{sign}{program}", [functions(program)["outer"].start]) == [None]


def test_file_that_was_out_of_reach_is_worth_asking_about_again(program):
    address = [functions(program)["outer"].start]
    with symbolizer() as session:
        assert session.ask(f"-{program}", address)["provisional"]
        assert detail(session, program) == "lines"
        assert not session.ask(f"-{program}", address)["provisional"]


@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="this kernel has no FUSE")
def test_debug_file_that_never_opens(program, tmp_path):
    (tmp_path / "mount").mkdir()
    run("strip", "--strip-debug", "-o", tmp_path / "program", program)
    server = "unshare", "-m", sys.executable, PROGRAMS / "stalling_fs.py", program, "mount"
    with running(*server, cwd=tmp_path, stdout=subprocess.PIPE) as file_system:
        file_system.stdout.readline()
        with symbolizer("--debug-dir", f"/proc/{file_system.pid}/cwd/mount") as session:
            assert detail(session, tmp_path / "program") == "symbols"
            assert detail(session, program) == "lines"
            [warning] = session.warnings()
            assert f"{tmp_path}/program: the search for its debug file does not end" in warning
            file_system.kill()
