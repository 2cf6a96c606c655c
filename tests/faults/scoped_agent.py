"""An agent whose scope is a shell that the test gives commands to."""

import contextlib
import os
import subprocess

from faults.subjects import BRISK
from support.configured import configured
from support.everprof import running, wait_until
from support.store import stored_profiles


class Shell:
    def __init__(self, process, store, program):
        self.process, self.store, self.program = process, store, program

    def run(self, command):
        """Returns its exit status."""
        os.write(self.process.stdin.fileno(), f"{command}; echo $?\n".encode())
        return int(self.process.stdout.readline())

    def has_lines(self, comm):
        profiles = (profile for _, profile in stored_profiles(self.store, "--match", f"comm={comm}"))
        frames = (frame for profile in profiles for sample in profile.samples for frame in sample.frames)
        return any(frame.name == "alpha" and frame.line for frame in frames)

    def assert_gets_lines(self, comm):
        """A program that the agent has not met gets names and source lines."""
        copy = self.store.parent / comm
        command = f"rm -f {copy} && cp {self.program} {copy} && {copy} burn 50"
        wait_until(lambda: self.run(command) == 0 and self.has_lines(comm), timeout=120, pause=0.3)


@contextlib.contextmanager
def agent_and_shell(directory, subjects, options=BRISK):
    """Afterwards, the accounts must balance and match the store."""
    with (
        running("sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=directory) as shell,
        configured(directory, shell.pid, *options) as agent,
    ):
        yield agent, Shell(shell, agent.store, subjects.program)
    subjects.assert_accounted(agent.store, agent.log())
