"""Runs everprof and other programs."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("EVERPROF_BUILD", TESTS.parent / "build"))
EVERPROF = BUILD / "everprof"
PROGRAMS = TESTS / "programs"


def run(*command, status=0, timeout=120, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    options.setdefault("errors", "replace")
    result = subprocess.run([str(word) for word in command], capture_output=True, timeout=timeout, **options)
    assert status is None or result.returncode == status, (
        f"{command} ended with {result.returncode}:\n{result.stdout}\n{result.stderr}"
    )
    return result


def everprof(*arguments, **options):
    return run(EVERPROF, *arguments, **options)


def fails(*arguments, status=1, **options):
    """Runs everprof, expects a one-line error and returns it."""
    lines = everprof(*arguments, status=status, **options).stderr.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


@contextlib.contextmanager
def running(*command, **options):
    """Starts a command in a process group of its own, and ends that group afterwards."""
    with subprocess.Popen([str(word) for word in command], start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, timeout=30, pause=0.02):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(pause)
    return result
