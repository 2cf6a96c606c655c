"""The agent, and mapped files that shrink, hang or lose their file system."""

import os
import subprocess
import sys

import pytest

from faults.plan import IS_FULL
from faults.scoped_agent import agent_and_shell
from support.everprof import PROGRAMS, run, running, wait_until
from support.store import listed


@pytest.mark.parametrize("types", ["cpu", "cpu,wall,heap"] if IS_FULL else ["cpu"])
def test_a_tmpfs_can_be_unmounted_while_the_interval_is_open(tmp_path, subjects, types):
    options = "--interval", "10m", "-F", 997, "--type", types
    script = (
        f"mkdir mount && mount -t tmpfs none mount && cp {subjects.program} mount && mount/alpha burn 100 && "
        "for i in $(seq 150); do umount mount 2>/dev/null && exit; sleep 0.2; done; exit 1"
    )
    with agent_and_shell(tmp_path, subjects, options) as (_, shell):
        assert shell.run(f"unshare -m sh -c '{script}'") == 0
    assert shell.has_lines("alpha")


def test_a_library_is_truncated_at_any_stage_of_being_read(tmp_path, subjects):
    """With this much DWARF, the symbol child maps it."""
    (tmp_path / "filler").write_bytes(bytes(4 << 20))
    run("objcopy", "--add-section=.debug_addr=filler", subjects.library, "large.so", cwd=tmp_path)
    with agent_and_shell(tmp_path, subjects) as (_, shell):
        for n in range(40 if IS_FULL else 3):
            victim = f"{subjects.program} load ./{n}.so call 200"
            shell.run(
                f"cp large.so {n}.so; {victim} & sleep {0.005 + n * 0.003}; : >{n}.so; wait 2>/dev/null"
            )
        shell.assert_gets_lines("other")


@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="this kernel has no FUSE")
def test_a_read_that_never_returns_costs_only_its_own_frames(tmp_path, subjects):
    (tmp_path / "mount").mkdir()
    server = "unshare", "-m", sys.executable, PROGRAMS / "stalling_fs.py", subjects.program, "mount", "--read"
    with (
        agent_and_shell(tmp_path, subjects) as (agent, shell),
        running(*server, cwd=tmp_path, stdout=subprocess.PIPE) as file_system,
    ):
        file_system.stdout.readline()
        shell.run(f"mkfifo never; /proc/{file_system.pid}/cwd/mount/program burn 100 wait <>never & :")
        wait_until(lambda: "program: reading it hangs" in agent.log())
        shell.assert_gets_lines("other")
        assert listed(agent.store, "--match", "comm=program") and agent.health() == (200, "ok")
