"""How soon the agent follows its file, and whether reloads cost samples. Run it as root."""

import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from support.configured import Agent, configured, replace_file, spinning  # noqa: E402
from support.store import stored_profiles  # noqa: E402

ROUNDS = 20


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def settings(round_: int) -> str:
    return f"interval: {1 + round_ % 2}s\nfrequency: {(499, 997)[round_ % 2]}\nlabel: {{round: {round_}}}"


def time_reloads(agent: Agent, path: Path, by_signal: bool) -> list[float]:
    delays = []
    for round_ in range(1, ROUNDS + 1):
        time.sleep(random.random())
        with agent.reloading():
            start = time.monotonic()
            replace_file(path, settings(round_))
            if by_signal:
                agent.hang_up()
        delays.append(time.monotonic() - start)
    return delays


def main() -> None:
    with tempfile.TemporaryDirectory() as name, spinning() as busy:
        path = Path(name) / "c.yaml"
        path.write_text(settings(0))
        with configured(Path(name), busy.pid, "--config", path) as agent:
            before = cpu_seconds(busy.pid)
            for cause in "change", "SIGHUP":
                delays = time_reloads(agent, path, cause == "SIGHUP")
                print(f"{cause}: median {statistics.median(delays):.2f} s, longest {max(delays):.2f} s")
            used = cpu_seconds(busy.pid) - before
        profiled = (
            sum(s.values[1] for _, profile in stored_profiles(agent.store) for s in profile.samples) / 1e9
        )
        print(f"through {2 * ROUNDS} reloads, {profiled:.2f} s profiled of {used:.2f} s of CPU time")


if __name__ == "__main__":
    main()
