"""How many samples a second the agent's pipeline takes on one core, and how that scales. Needs root.

    make build/tests/bench/player/player
    PYTHONPATH=tests python3 -m bench.replay [OPTIONS OF THE PLAYER]

Records Redis, SQLite, xz and a short build, and replays copies of that; see player/main.c.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from bench import workloads

from support.everprof import BUILD

PLAYER = BUILD / "tests/bench/player/player"

SCRIPT = """
    redis-server --port 0 --unixsocket socket --save '' &
    until redis-cli -s socket ping 2>&1; do sleep 0.2; done
    redis-benchmark -s socket -n 60000 -P 8 -r 50000 -t incr,sadd,zadd,get
    redis-cli -s socket shutdown
    sed s/700000/200000/ work.sql | sqlite3 work.db
    head -c 2M text | xz -T4 -1 --block-size=256KiB
    for n in $(seq 14); do gcc -O2 -DN=$n -c unit.c; done
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        for prepare in workloads.sqlite, workloads.xz, workloads.gcc:
            prepare(Path(directory))
        command = "sh", "-c", f"exec >/dev/null; {SCRIPT}"
        namespace = "unshare", "--pid", "--kill-child", "--mount-proc"
        subprocess.run([*namespace, PLAYER, *sys.argv[1:], "--", *command], cwd=directory, check=True)


if __name__ == "__main__":
    main()
