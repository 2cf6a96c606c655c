"""What /proc says of processes that a test has started."""

import contextlib
from pathlib import Path


def stat_fields(pid):
    """From the state on; none if the process is gone."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    return []


def live_processes(field, value):
    pids = (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit())
    return [pid for pid in pids if (fields := stat_fields(pid)) and int(fields[field]) == value]


def children_of(pid):
    return live_processes(1, pid)


def has_ended(pid):
    return stat_fields(pid)[:1] in ([], ["Z"], ["X"])
