"""What Go's heap, mutex, block and goroutine profiles cost, and how late the last reading is. Run it as root.

PYTHONPATH=tests python3 -m bench.go_profiles prometheus PATH_OF_PROMETHEUS
PYTHONPATH=tests python3 -m bench.go_profiles goroutines [COUNT]
PYTHONPATH=tests python3 -m bench.go_profiles exit [RUNS]
"""

import contextlib
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.waiting import cpu_by_thread

from support import pprof
from support.configured import configured
from support.everprof import everprof, running, wait_until
from support.go import TOOLCHAINS, build_go
from support.go_records import PIPES, TYPES, ask
from support.store import listed

INTERVAL_SECONDS, INTERVALS = 2, 5
QUERY = "api/v1/query?query=sum(rate(%7B__name__%3D~%22go_memstats_alloc_bytes_total%22%7D%5B1m%5D))"
SCRAPE_ITSELF = (
    "scrape_configs: [{job_name: self, scrape_interval: 200ms, static_configs: [{targets: ['%s']}]}]"
)


def print_agent_costs(folder: Path, pid: int, types: tuple[str, ...]) -> None:
    """One agent for each type, side by side."""
    with contextlib.ExitStack() as stack:
        agents = {}
        for name in types:
            (folder / name).mkdir()
            options = "--type", name, "--interval", f"{INTERVAL_SECONDS}s"
            agents[name] = stack.enter_context(configured(folder / name, pid, *options))
        time.sleep(2 * INTERVAL_SECONDS)
        before = {name: cpu_by_thread(agent.process.pid) for name, agent in agents.items()}
        time.sleep(INTERVALS * INTERVAL_SECONDS)
        for name, agent in agents.items():
            used = cpu_by_thread(agent.process.pid) - before[name]
            print(
                f"{name}: {used.total() / INTERVALS / 1e6:.1f} ms of the agent's CPU time an interval, "
                f"{used['everprof-go'] / INTERVALS / 1e6:.2f} ms of it for reading; "
                f"{len(listed(agent.store))} profiles stored"
            )


@contextlib.contextmanager
def busy_prometheus(folder: Path, path: str) -> Iterator[tuple[int, Callable[[str], bytes], threading.Event]]:
    """It scrapes itself and answers eight clients. DEBUG has it turn on its mutex and block profiles."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    (folder / "prometheus.yml").write_text(SCRAPE_ITSELF % address)
    options = "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"
    opener, stop = urllib.request.build_opener(urllib.request.ProxyHandler({})), threading.Event()

    def get(route: str) -> bytes:
        with contextlib.suppress(OSError):
            return opener.open(f"http://{address}/{route}").read()
        return b""

    def query() -> None:
        while not stop.wait(0.02):
            get(QUERY)
            get("api/v1/labels")

    with running(path, *options, cwd=folder, env={"DEBUG": "1"}, stderr=subprocess.DEVNULL) as server:
        wait_until(lambda: get("-/ready"), timeout=90)
        for _ in range(8):
            threading.Thread(target=query, daemon=True).start()
        yield server.pid, get, stop


def by_leaf(profile: pprof.Profile) -> Counter:
    sums = Counter()
    for sample in profile.samples:
        sums[tuple(sample.names[:1])] += sample.values[-1]
    return sums


def prometheus(folder: Path, path: str) -> None:
    with busy_prometheus(folder, os.path.abspath(path)) as (pid, get, stop_clients):
        print_agent_costs(folder, pid, TYPES)
        print(everprof("record", "--type", ",".join(TYPES), "-p", pid, "-d", "10s", cwd=folder).stderr)
        stop_clients.set()
        time.sleep(1)
        for name in "heap", "goroutine":
            theirs = pprof.Profile(get(f"debug/pprof/{name}?gc=1"))
            everprof("record", "--type", name, "-p", pid, "-d", "1ms", "-o", "now.pb.gz", cwd=folder)
            ours = pprof.read(folder / "now.pb.gz")
            common = (by_leaf(ours) & by_leaf(theirs)).total()
            print(
                f"{name}: {ours.total(column=-1):,} here, {theirs.total(column=-1):,} by /debug/pprof "
                f"just before, {common:,} in common by function"
            )


def goroutines(folder: Path, count: str = "10000") -> None:
    with running(build_go(TOOLCHAINS[-1], "records"), **PIPES) as process:
        ask(process, f"crowd {count}")
        print_agent_costs(folder, process.pid, ("goroutine",))


def before_exit(folder: Path, runs: str = "7") -> None:
    program = build_go(TOOLCHAINS[-1], "records")
    for duration in "20ms", "200ms", "2s":
        shares = []
        for _ in range(int(runs)):
            result = everprof(
                "record", "--type", "heap", "--", program, input=f"churn {duration}", cwd=folder
            )
            seen = pprof.read(folder / "profile.pb.gz").total(lambda sample: sample.names[0] == "main.churn")
            shares.append(seen / int(result.stdout))
        print(
            f"{duration}: {statistics.median(shares):.1%} of the allocations seen; at worst {min(shares):.1%}"
        )


if __name__ == "__main__":
    benchmarks = {"prometheus": prometheus, "goroutines": goroutines, "exit": before_exit}
    with tempfile.TemporaryDirectory() as directory:
        benchmarks[sys.argv[1]](Path(directory), *sys.argv[2:])
