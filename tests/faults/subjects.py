"""Short runs of each command, with what must hold of them whatever fails."""

import contextlib
import functools
import http.client
import os
import re
import shutil
import signal
import sqlite3
import subprocess

from support import pprof
from support.accounts import account_in
from support.collector import collecting
from support.everprof import EVERPROF, everprof, run, running, wait_until
from support.store import filling, service, stored_profiles
from support.web import Client

STORE_FILES = {"lock", "token", "address", "profiles.db", "profiles.db-shm", "profiles.db-wal"}
BRISK = "--interval", "100ms", "-F", 997, "--cpu-limit", "none"
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error")
NONCE = re.compile(rb"nonce\W+\w{32}")
AGENT_CONFIG = """
label: {a: b}
relabel_configs: [{source_labels: [comm], regex: '(a).*', target_label: initial}]
destinations: [{name: central, kind: pyroscope, url: '%s', spread: none}]
"""


def assert_ended_in_order(status, log, failures=(1,)):
    """No signal, no sanitizer's report, and a failure ends with a line of ours that names a cause."""
    assert status in (0, *failures) and not SANITIZER_REPORT.search(log), f"status {status}\n{log}"
    assert not status or re.search(r"^everprof: (?!warning)\S.*\n\Z", log, re.MULTILINE), log


def assert_sound(store):
    with contextlib.closing(sqlite3.connect(f"file:{store}/profiles.db?mode=ro", uri=True)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def contents_of(directory):
    """Without the nonce of an HTML file, which is new each time."""
    files = (path for path in directory.rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): NONCE.sub(b"", path.read_bytes()) for path in files}


class Subjects:
    def __init__(self, build, directory):
        self.directory, self.expected = directory, {}
        self.program = build("life.c", "-DWORK=alpha", "-g", name="alpha")
        self.library = build("burn_library.c", "-shared", "-fPIC", "-DWORK=omega", "-g", name="libomega.so")
        self.work = "burn", 15, "children", 4, "load", self.library, "call", 10

    @functools.cached_property
    def store(self):
        """Old enough for an agent to remove, in two segments of which one is rolled up."""
        with filling(self.directory / "store") as filler:
            for second in 0, 10, 3600:
                stacks = {"main;serve;parse": 3 + second, "main;log": 1}
                filler.commit(second, service("web", 7, stacks), service("db", 8))
            filler.finish()
        return self.directory / "store"

    @functools.cached_property
    def file(self):
        everprof("export", "--store", self.store, "-o", self.directory / "all.pb.gz")
        return self.directory / "all.pb.gz"

    @functools.cached_property
    def functions(self):
        """The names in each of our two files."""
        return {
            str(path): set(re.findall(r" [tT] (\w+)", run("nm", path).stdout))
            for path in (self.program, self.library)
        }

    def assert_no_wrong_name(self, profile):
        for frame in (frame for sample in profile.samples for frame in sample.frames):
            names = frame.mapping and self.functions.get(frame.mapping.path)
            if names and not frame.inlined:
                assert frame.name in names or re.search(r"\+0x|@plt|^\[|^_|^$", frame.name), frame

    def reading(self, *arguments):
        """A command that reads. It gives just what it gives without a fault, or fails and says so."""

        def attempt(directory, variables, prefix=()):
            result = run(*prefix, EVERPROF, *arguments, cwd=directory, env=variables, status=None)
            files = contents_of(directory)
            files["standard output"] = result.stdout
            expected = self.expected.setdefault(arguments, files)
            wrong = {name for name in files | expected if files.get(name) != expected.get(name)}
            assert_ended_in_order(result.returncode, result.stderr)
            if result.returncode:  # these grow by lines or have a title; other files are whole or absent
                wrong = (wrong & set(files)) - {"standard output", "out/metadata.csv", "a.json"}
            assert not wrong, f"{[str(files.get(name))[:600] for name in wrong]}\n{result.stderr}"

        return attempt

    def recording(self, *options):
        def attempt(directory, variables, prefix=()):
            command = *prefix, EVERPROF, "record", *options, "--", self.program, *self.work
            result = run(*command, cwd=directory, env=variables, status=None)
            assert_ended_in_order(result.returncode, result.stderr, failures=(1, 125))
            assert not list(directory.glob(".*")), "a draft is left"
            profiles = [pprof.read(path) for path in directory.glob("*.pb.gz")]
            for profile in profiles:
                self.assert_no_wrong_name(profile)
            if result.returncode == 0:
                account = re.search(r"(\d+) samples taken: .*?(\d+) dropped", result.stderr)
                assert account and profiles, result.stderr
                if "--type" not in options:
                    assert profiles[0].total() == int(account[1]) - int(account[2]), result.stderr

        return attempt

    def _exercise(self, agent, target, directory):
        """Once the agent samples: work, queries and a reload. It ends when the target does."""
        log = directory / "log"
        wait_until(lambda: agent.poll() is not None or "sampling at" in log.read_text(), pause=0.005)
        if agent.poll() is not None:
            return
        os.write(target.stdin.fileno(), b"\n")
        target.stdout.readline()
        agent.send_signal(signal.SIGHUP)
        with contextlib.suppress(OSError, http.client.HTTPException):
            client = Client(re.search(r"page is at (\S+);", log.read_text())[1], timeout=2)
            token = (directory / "store/token").read_text().strip()
            for path in "/metrics", "/api/v1/aggregate", "/api/v1/totals", "/api/v1/profiles":
                client.send(f"{path}?token={token}")

    def run_agent(self, directory, variables, prefix, *options):
        """Returns its status, its log and what the collector took."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with (
            collecting() as collector,
            running(self.program, "wait", *self.work, "ready", "wait", **pipes) as target,
            (directory / "log").open("w") as log,
        ):
            (directory / "config").write_text(AGENT_CONFIG % collector.destination.partition("=")[2])
            command = *prefix, EVERPROF, "agent", "-p", target.pid, "--store", "store", "--config", "config"
            command += *BRISK, "--listen", "127.0.0.1:0", *options
            with running(*command, cwd=directory, env=variables, stdin=log, stderr=log) as agent:
                self._exercise(agent, target, directory)
                target.stdin.close()
                status = agent.wait(120)
        return status, (directory / "log").read_text(), collector.accepted

    def assert_accounted(self, store, log):
        account = account_in(log)
        assert account.balances(), log
        if "kept in memory" in log:
            return
        profiles = [profile for _, profile in stored_profiles(store, "--from", "-1h")]
        # A commit that could not be synced counts as not stored, and may yet have reached the disk.
        in_doubt = account.unstored if "disk I/O error" in log else 0
        assert len(profiles) == account.profiles or (in_doubt and len(profiles) > account.profiles), log
        if all(profile.types[-1][0] == "cpu" for profile in profiles):
            assert 0 <= sum(profile.total() for profile in profiles) - account.stored <= in_doubt, log
        for profile in profiles:
            self.assert_no_wrong_name(profile)

    def agent(self, new_store=False):
        """Without a new store it also rolls up and removes old profiles."""

        def attempt(directory, variables, prefix=()):
            store = directory / "store"
            if not new_store:
                shutil.copytree(self.store, store)
            status, log, pushes = self.run_agent(directory, variables, prefix)
            if status == -signal.SIGKILL:
                status, log, pushes = self.run_agent(directory, None, prefix)
                assert status == 0 and account_in(log).balances() and not account_in(log).unstored, log
            elif status == 0:
                self.assert_accounted(store, log)
            assert_ended_in_order(status, log)
            assert not re.search(r"the store.* damaged|stored profile is damaged", log), log
            for push in pushes:
                self.assert_no_wrong_name(push.profile)
            if (store / "profiles.db-wal").exists():
                assert_sound(store)
            assert not store.exists() or set(os.listdir(store)) <= STORE_FILES

        return attempt
