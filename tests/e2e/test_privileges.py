"""What everprof keeps of root's capabilities, and that what it writes is private."""

import os
import shutil
import socket
import stat
from pathlib import Path

import pytest

from support import pprof
from support.configured import configured, spinning
from support.everprof import EVERPROF, everprof, fails, run, running, wait_until
from support.store import listed, stored_profiles

NOBODY = 65534
NUMBERS = {
    "chown": 0,
    "dac_override": 1,
    "dac_read_search": 2,
    "fowner": 3,
    "kill": 5,
    "ipc_lock": 14,
    "sys_ptrace": 19,
    "sys_admin": 21,
    "sys_nice": 23,
    "lease": 28,
    "syslog": 34,
    "perfmon": 38,
    "bpf": 39,
    "checkpoint_restore": 40,
}
ALWAYS = {"perfmon", "bpf", "ipc_lock", "sys_ptrace", "dac_read_search", "checkpoint_restore", "syslog"}
if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
    ALWAYS.add("sys_admin")
UNDER_SUDO = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}


def status_of(text):
    return dict(line.split(":\t", 1) for line in text.splitlines() if ":\t" in line)


def assert_holds(pid, names, may_hold=()):
    """In each thread, and with no way to get more."""
    ours = int(status_of(Path("/proc/self/status").read_text())["CapPrm"], 16)
    wanted, optional = (sum(1 << NUMBERS[name] for name in group) for group in (names, may_hold))
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    assert len(tasks) > 1
    for task in tasks:
        try:
            status = status_of((task / "status").read_text())
        except (FileNotFoundError, ProcessLookupError):
            continue
        assert status["NoNewPrivs"] == "1"
        for kind in "CapPrm", "CapEff", "CapBnd":
            assert int(status[kind], 16) | optional == wanted & ours | optional, (kind, status[kind])


def test_agent_keeps_only_what_sampling_and_names_need(tmp_path):
    with spinning() as target, configured(tmp_path, target.pid, "--interval", "1s") as agent:
        wait_until(lambda: listed(agent.store))
        assert_holds(agent.process.pid, ALWAYS)


def test_agent_with_a_file_keeps_what_a_reload_may_need(tmp_path):
    config = tmp_path / "everprof.yaml"
    config.write_text("interval: 1s\n")
    with spinning() as target, configured(tmp_path, target.pid, "--config", config) as agent:
        assert_holds(agent.process.pid, ALWAYS | {"lease"}, may_hold={"sys_admin"})


def test_agent_can_write_to_the_store_of_the_user_who_called_sudo(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store").chmod(0o775)
    os.chown(tmp_path / "store", NOBODY, NOBODY)
    with (
        spinning() as target,
        configured(tmp_path, target.pid, "--interval", "1s", variables=UNDER_SUDO) as agent,
    ):
        wait_until(lambda: listed(agent.store))
        assert_holds(agent.process.pid, ALWAYS | {"dac_override", "fowner"})


def test_agent_can_listen_on_a_privileged_port(tmp_path):
    agent = EVERPROF, "agent", "--store", tmp_path / "store", "--listen", "127.0.0.1:80"
    with (
        spinning() as target,
        (tmp_path / "log").open("w") as log,
        running("unshare", "--net", *agent, "-p", target.pid, stderr=log) as process,
    ):
        wait_until(lambda: "sampling at" in (tmp_path / "log").read_text())
        assert f":{80:04X} " in Path(f"/proc/{process.pid}/net/tcp").read_text()
        assert_holds(process.pid, ALWAYS)


def test_record_narrows_itself_and_not_its_command(tmp_path):
    script = f"cat /proc/self/status > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/status; sleep 60"
    with running(EVERPROF, "record", "-o", tmp_path / "p.pb.gz", "--", "sh", "-c", script) as process:
        wait_until((tmp_path / "status").exists)
        assert_holds(process.pid, ALWAYS | {"chown", "dac_override", "fowner", "kill", "sys_nice"})
    theirs, ours = (status_of(path.read_text()) for path in (tmp_path / "status", Path("/proc/self/status")))
    for key in "CapPrm", "CapEff", "CapBnd", "NoNewPrivs":
        assert theirs[key] == ours[key]


def recorded_names(tmp_path, program):
    """The functions that an agent finds in a process that was there first."""
    options = "--store", tmp_path / "store", "--listen", "none", "--interval", "1s"
    with spinning() as target, running(program, "agent", "-p", target.pid, *options):
        wait_until(
            lambda: run(EVERPROF, "report", "--store", tmp_path / "store", status=None).returncode == 0
        )
    profiles = [profile for _, profile in stored_profiles(tmp_path / "store")]
    return {frame.name for profile in profiles for sample in profile.samples for frame in sample.frames}


def test_without_the_right_to_trace_root_can_still_read_roots_processes(tmp_path):
    script = (
        f'"$@" -p $$ -d 1s -o {tmp_path}/p.pb.gz & while [ ! -e {tmp_path}/p.pb.gz ]; do :; done; wait $!'
    )
    run("setpriv", "--bounding-set=-sys_ptrace", "sh", "-c", script, "sh", EVERPROF, "record")
    assert pprof.read(tmp_path / "p.pb.gz").share(lambda sample: sample.whole) > 0.9


def test_symbol_child_starts_from_a_file_that_only_another_user_may_run(tmp_path):
    program = Path(shutil.copy(EVERPROF, tmp_path))
    program.chmod(0o700)
    os.chown(program, NOBODY, NOBODY)
    assert "__libc_start_call_main" in recorded_names(tmp_path, program)


def test_root_has_a_download_cache_beside_that_of_the_service(tmp_path):
    (tmp_path / "cache/everprof").mkdir(parents=True, mode=0o700)
    os.chown(tmp_path / "cache/everprof", NOBODY, NOBODY)
    script = f'mount --bind {tmp_path}/cache /var/cache && exec "$@"'
    command = (
        EVERPROF,
        "record",
        "-o",
        tmp_path / "p.pb.gz",
        "--debuginfod",
        "http://127.0.0.1:9",
        "--",
        "true",
    )
    run("unshare", "--mount", "--net", "sh", "-c", script, "sh", *command)
    assert (tmp_path / "cache/everprof-root/debuginfod").is_dir()


def test_all_that_is_written_is_private_whatever_the_umask(tmp_path):
    written = tmp_path / "written"
    written.mkdir(mode=0o700)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        server = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        downloads = "--debuginfod", server, "--debuginfod-cache", written / "cache/debug"
        outputs = [f"-o{written}/{name}" for name in ("p.pb.gz", "p.html", "p.parquet", "each/")]
        busy = "sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done"
        everprof("record", *outputs, *downloads, "--", *busy, umask=0)
    agent = EVERPROF, "agent", "--store", written / "store", "--listen", "127.0.0.1:0", "--interval", "1s"
    with spinning() as target, running(*agent, "-p", target.pid, umask=0):
        wait_until(lambda: (written / "store/address").exists() and listed(written / "store"))
        everprof("export", "--store", written / "store", "-o", f"{written}/export/", umask=0)
        everprof("report", written / "p.pb.gz", "-o", written / "p.svg", umask=0)
        modes = {path.relative_to(written): stat.S_IMODE(path.stat().st_mode) for path in written.rglob("*")}
    assert {Path("store/token"), Path("export/metadata.csv"), Path("cache/debug")} <= modes.keys()
    assert {path: oct(mode) for path, mode in modes.items() if mode & 0o077} == {}


@pytest.mark.parametrize("planted", ["link", "directory"])
def test_download_cache_is_not_kept_in_what_another_user_planted(tmp_path, planted):
    (tmp_path / "precious").mkdir()
    if planted == "link":
        (tmp_path / "cache").symlink_to(tmp_path / "precious")
    else:
        (tmp_path / "cache/debug").mkdir(parents=True)
    run("chown", "--no-dereference", "--recursive", NOBODY, tmp_path / "cache")
    downloads = "--debuginfod", "http://127.0.0.1:9", "--debuginfod-cache", tmp_path / "cache/debug"
    with spinning() as target:
        message = fails("record", "-o", tmp_path / "p.pb.gz", *downloads, "-p", target.pid, "-d", "100ms")
    assert "another user's" in message
    assert list((tmp_path / "precious").iterdir()) == []
