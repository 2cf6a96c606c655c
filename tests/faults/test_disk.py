"""A small disk of our own, which is full or read-only."""

import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from faults.plan import WRITES
from faults.subjects import BRISK, assert_sound
from support.accounts import account_in
from support.configured import configured
from support.everprof import EVERPROF, run, running, wait_until
from support.store import listed

STORED, TAKEN = "everprof_store_profiles_total", "everprof_samples_taken_total"


class Disk:
    """A tmpfs at `path` in another mount namespace. We reach it as `view`, and programs through `enter`."""

    def __init__(self, holder, path):
        self.path, self.view = path, Path(f"/proc/{holder.pid}/root{path}")
        self.enter = "nsenter", "--mount", "--target", holder.pid

    def fill(self):
        with pytest.raises(OSError, match="No space"):
            (self.view / ".hog").write_bytes(bytes(8 << 20))

    def everprof(self, *arguments, **options):
        return run(*self.enter, EVERPROF, *arguments, **options)


@pytest.fixture
def disk(tmp_path):
    path = tmp_path / "store"
    path.mkdir()
    script = f"mount -t tmpfs -o size=4m,mode=700 none {path} && echo && read line"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running("unshare", "--mount", "sh", "-c", script, **pipes) as holder:
        assert holder.stdout.readline()
        yield Disk(holder, path)


def wait_for_more(agent, series):
    agent.wait_for(series, agent.metrics()[series] + 1)


def test_the_agent_goes_on_as_the_disk_fills_and_empties(tmp_path, disk, light_load):
    with configured(tmp_path, light_load, *BRISK, prefix=disk.enter) as agent:
        agent.wait_for(STORED)
        disk.fill()
        enough = agent.metrics()[STORED] + 50  # a log that has its full size needs no more room
        wait_until(lambda: "is full" in agent.log() or agent.metrics()[STORED] > enough)
        wait_for_more(agent, TAKEN)
        (disk.view / ".hog").unlink()
        wait_for_more(agent, STORED)
        wait_until(lambda: agent.health() == (200, "ok"))
    account = account_in(agent.log())
    assert account.balances() and "damaged" not in agent.log()
    assert_sound(shutil.copytree(disk.view, tmp_path / "copy"))
    assert int(listed(tmp_path / "copy")[-1]["name"]) == account.profiles


def test_the_agent_rides_out_a_disk_that_turns_read_only(tmp_path, plan, subjects, light_load, collector):
    """As ext4 does after an error. A remount cannot, while a file is open for writing."""
    options = *BRISK, "--push", collector.destination
    with configured(tmp_path, light_load, *options, variables=plan.variables) as agent:
        agent.wait_for(STORED)
        plan.fail(WRITES, error=errno.EROFS)
        wait_until(lambda: "pushed from memory" in agent.log())
        wait_until(lambda: "the store is dropping profiles" in agent.health()[1])
        wait_for_more(
            agent, 'everprof_destination_sent_profiles_total{destination="pyroscope",kind="pyroscope"}'
        )
        plan.relent()
        wait_for_more(agent, STORED)
        wait_until(lambda: agent.health() == (200, "ok"))
    subjects.assert_accounted(agent.store, agent.log())
    assert account_in(agent.log()).unstored
    assert_sound(agent.store)


@pytest.mark.parametrize("has_store", [False, True])
def test_the_agent_starts_on_a_full_disk(tmp_path, disk, subjects, light_load, collector, has_store):
    if has_store:
        shutil.copytree(subjects.store, disk.view, dirs_exist_ok=True)
    disk.fill()
    options = *BRISK, "--push", collector.destination, "--listen", "127.0.0.1:0"
    with configured(tmp_path, light_load, *options, prefix=disk.enter) as agent:
        wait_until(lambda: collector.accepted)
        if has_store:
            (disk.view / ".hog").unlink()
            wait_for_more(agent, STORED)
    assert account_in(agent.log()).balances()
    assert ("kept in memory" in agent.log()) != has_store
    assert not (disk.view / "token.new").exists()


def test_record_on_a_full_disk_keeps_the_earlier_file(disk, subjects):
    (disk.view / "a.pb.gz").write_text("earlier")
    disk.fill()
    result = disk.everprof("record", "-o", disk.path / "a.pb.gz", subjects.program, "burn", 5, status=125)
    assert "No space left on device; free some space" in result.stderr.splitlines()[-1]
    assert sorted(os.listdir(disk.view)) == [".hog", "a.pb.gz"]
    assert (disk.view / "a.pb.gz").read_text() == "earlier"


def test_a_read_only_disk_can_be_read_and_is_named_as_the_cause(disk, subjects):
    shutil.copytree(subjects.store, disk.view, dirs_exist_ok=True)
    run(*disk.enter, "mount", "-o", "remount,ro", disk.path)
    assert len(json.loads(disk.everprof("list", "--json", "--store", disk.path).stdout)["profiles"]) == 6

    agent = disk.everprof("agent", "-p", os.getpid(), "--listen", "none", "--store", disk.path, status=1)
    record = disk.everprof("record", "-o", disk.path / "a.pb.gz", "echo", "ran", status=125)
    assert "Read-only file system" in agent.stderr and "Read-only file system" in record.stderr
    assert not record.stdout


@pytest.mark.parametrize("command", ["report", "report --json", "diff", "list", "list --json"])
def test_a_standard_output_without_room_is_an_error(subjects, command):
    inputs = {
        "report": [subjects.file],
        "diff": ["--base", subjects.file, "--new", subjects.file],
        "list": ["--store", subjects.store],
    }
    arguments = *command.split(), *inputs[command.split()[0]]
    assert "No space" in run("sh", "-c", '"$@" >/dev/full', "sh", EVERPROF, *arguments, status=1).stderr
