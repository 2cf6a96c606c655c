import contextlib
import uuid
from pathlib import Path

from support.everprof import run, wait_until


@contextlib.contextmanager
def own_cgroup(root=None):
    """A new slice, by default of the unified hierarchy, which is removed with all below it."""
    root = root or run("findmnt", "-n", "-f", "-t", "cgroup2", "-o", "TARGET").stdout.strip()
    top = Path(root) / f"everprof-test-{uuid.uuid4().hex}.slice"
    top.mkdir()
    try:
        yield top
    finally:
        wait_until(lambda: run("find", top, "-depth", "-type", "d", "-delete", status=None).returncode == 0)
