"""The agent's CPU and memory on a full node, behind the chart's resources. As root, after `make`:

unshare -pf --mount-proc python3 tests/bench/daemonset.py [SECONDS [HZ]]

110 pods, of which six run real programs in turn and the rest wake once a second. The agent labels,
stores and pushes. A higher frequency stands for more CPUs: 152 Hz on two is 19 Hz on sixteen.
"""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from workloads import WORKLOADS

from support.cgroups import own_cgroup
from support.collector import collecting
from support.everprof import EVERPROF, running
from support.fake_api_server import fake_api_server
from support.pods import cgroup_of, make_pod

PODS = 110
BUSY = "redis", "python", "gcc", "openssl", "xz", "short"


def announce_pod(server, top: Path, name: str) -> str:
    """Returns the shell command that enters the pod."""
    entries = {f"example.com/key-{number}": "v" * 40 for number in range(10)}
    folder = top / cgroup_of(server.announce(make_pod(name, labels=entries, annotations=entries))).lstrip("/")
    folder.mkdir(parents=True)
    return f"echo 0 >{folder}/cgroup.procs"


def write_load(server, top: Path, work: Path) -> str:
    idle = [announce_pod(server, top, f"idle-{number}") for number in range(PODS - len(BUSY))]
    lines = [f"({enter}; while sleep 1; do :; done) &" for enter in idle] + ["while :; do"]
    for name in BUSY:
        (work / name).mkdir()
        lines.append(
            f"({announce_pod(server, top, name)}; cd {name}; {WORKLOADS[name].prepare(work / name)})"
        )
    return "\n".join([*lines, "done"])


def proportional_kib(pid: int) -> int:
    """Of a process and its children."""
    total = 0
    with contextlib.suppress(OSError, TypeError):
        total = int(re.search(r"Pss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(proportional_kib(int(child)) for child in children.read_text().split())
    return total


def measure(seconds: int, hertz: int, stack: contextlib.ExitStack) -> None:
    work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    top, server, collector = map(stack.enter_context, (own_cgroup(), fake_api_server(), collecting()))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    stack.enter_context(running("sh", "-c", write_load(server, top, work), cwd=work, **quiet))

    options = (
        "--store",
        work / "store",
        "--listen=none",
        f"--frequency={hertz}",
        f"--push={collector.destination}",
    )
    log = stack.enter_context((work / "log").open("w"))
    agent = stack.enter_context(running(EVERPROF, "agent", *options, *server.options, stderr=log))
    sizes_mib, deadline = [], time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(0.5)
        sizes_mib.append(proportional_kib(agent.pid) // 1024)
    agent.terminate()
    usage = os.wait4(agent.pid, 0)[2]

    cpu_seconds = usage.ru_utime + usage.ru_stime
    samples = int(re.search(r"(\d+) samples stored", (work / "log").read_text())[1])
    pods = len({push.labels["pod"] for push in collector.accepted if "pod" in push.labels})
    print(f"{samples / seconds:.0f} samples a second, as of {samples / seconds / 19:.1f} busy CPUs at 19 Hz")
    print(f"{len(collector.accepted)} profiles of {pods} pods pushed")
    print(f"CPU, with the start: {cpu_seconds / seconds * 1000:.0f} millicores")
    print(f"memory (PSS): {sizes_mib[-1]} MiB at the end, {max(sizes_mib)} MiB at most")


if __name__ == "__main__":
    assert os.getpid() == 1, __doc__
    with contextlib.ExitStack() as resources:
        measure(
            int(sys.argv[1]) if sys.argv[1:] else 120, int(sys.argv[2]) if sys.argv[2:] else 152, resources
        )
