"""Ways to run programs that generate code."""

import subprocess

from support import pprof
from support.everprof import EVERPROF, running

NAMESPACES = "unshare", "--pid", "--fork", "--mount-proc", "--kill-child"

# Takes a script, which runs as PID 1 with an empty /tmp. The working directory stays within reach.
CONTAINER = *NAMESPACES, "sh", "-ec", 'mount -t tmpfs none /tmp; exec sh -ec "$0" "$@"'


def attached(process, pid, directory):
    """Records a process that waits for a line, from then until its end."""
    path = directory / "attached.pb.gz"
    with running(EVERPROF, "record", "--pid", pid, "-o", path, stderr=subprocess.PIPE, text=True) as recorder:
        assert any("recording" in line for line in recorder.stderr)
        process.communicate(b"\n", timeout=120)
        recorder.communicate(timeout=60)
    return pprof.read(path)
