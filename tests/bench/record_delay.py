"""How long after its end a 10 s recording is written, which depends on the size of the program's DWARF.

    PYTHONPATH=tests python3 -m bench.record_delay [RECORD OPTIONS] -- COMMAND...

The command must stay busy for longer than that.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import pprof
from support.everprof import EVERPROF, running


def main(options: list[str], command: list[str]) -> None:
    with tempfile.TemporaryDirectory() as directory, running(*command, stdout=subprocess.DEVNULL) as target:
        output = Path(directory) / "profile.pb.gz"
        record = EVERPROF, "record", "-p", target.pid, "-d", "10s", "-o", output, *options
        with running(*record) as recorder:
            _, _, usage = os.wait4(recorder.pid, 0)
            exit_ns = time.time_ns()
        profile = pprof.read(output)
    delay = (exit_ns - profile.time_ns - profile.duration_ns) / 1e9
    with_lines = profile.share(lambda sample: sample.user[0].line, among=lambda sample: sample.user)
    print(f"written {delay:.2f} s after its end; {with_lines:.1%} of the samples have a line at their leaf")
    print(f"CPU {usage.ru_utime + usage.ru_stime:.2f} s, peak resident {usage.ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    separator = sys.argv.index("--")
    main(sys.argv[1:separator], sys.argv[separator + 1 :])
