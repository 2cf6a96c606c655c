"""How long a sample spends in BPF at 997 Hz, by the size of its stack. Needs root.

make build/tests/tools/bpf_time
PYTHONPATH=tests python3 -m bench.bpf_time [WORKLOAD...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.workloads import WORKLOADS

from support.everprof import BUILD

USUAL = ["redis", "postgres", "gcc", "short", "python", "rustc"]


def main(names: list[str]) -> None:
    for name in names:
        if not WORKLOADS[name].is_installed:
            print(f"\n{name} is not installed")
            continue
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory() as directory:
            os.chmod(directory, 0o755)
            script = f"exec >/dev/null 2>&1; {WORKLOADS[name].prepare(Path(directory))}"
            subprocess.run(
                [BUILD / "tests/tools/bpf_time", "--", "sh", "-c", script], cwd=directory, check=True
            )


if __name__ == "__main__":
    main(sys.argv[1:] or USUAL)
