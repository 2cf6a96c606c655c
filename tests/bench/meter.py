"""What a group of processes costs: CPU time, the run time of its BPF programs, memory and wake-ups.

    with meter.cgroup() as group, meter.Meter(group) as cost, running(*group.wrap(EVERPROF, "agent")):
        before = cost.read()
        time.sleep(10)
        used = cost.read() - before
    print(used.cpu_seconds, used.bpf_seconds, cost.steady_bytes(before.at), cost.peak_bytes())

Needs root. Works with cgroup v2 alone, and with v2 beside a v1 memory controller.
"""

import contextlib
import ctypes
import operator
import os
import re
import shlex
import signal
import statistics
import struct
import threading
import time
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import NamedTuple

from support.cgroups import own_cgroup
from support.everprof import wait_until

SYS_BPF = 321
BPF_PROG_GET_FD_BY_ID, BPF_ENABLE_STATS, BPF_STATS_RUN_TIME = 13, 32, 0
PERF_RING = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) .*\[perf_event\]$", re.MULTILINE)
SURVEY_SECONDS = 0.25


def bpf_descriptor(command: int, argument: int) -> int:
    """For the bpf() commands that take one number and return a descriptor."""
    libc = ctypes.CDLL(None, use_errno=True)
    descriptor = libc.syscall(SYS_BPF, command, struct.pack("I", argument), 4)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), f"bpf({command}): {os.strerror(ctypes.get_errno())}")
    return descriptor


def text_of(path: Path | str) -> str:
    """Empty if the process or the descriptor has gone."""
    try:
        return Path(path).read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def numbers_in(path: Path | str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"^(\w+):?\s+(\d+)$", text_of(path), re.MULTILINE)}


class Memory(NamedTuple):
    """In bytes. Pages of files are left out, as the kernel can take them back."""

    anonymous: int
    kernel: int  # BPF maps and rings, page tables, stacks, slabs
    perf_rings: int  # which the kernel charges to no cgroup


@dataclass
class Cgroup:
    path: Path
    v1_memory: Path | None

    def wrap(self, *command: object) -> list[str]:
        """A command that moves itself here and then becomes `command`."""
        folders = filter(None, (self.path, self.v1_memory))
        moves = "".join(f"echo 0 >{shlex.quote(f'{folder}/cgroup.procs')}; " for folder in folders)
        return ["sh", "-ec", moves + 'exec "$@"', "sh", *map(str, command)]

    def pids(self) -> list[int]:
        return [int(pid) for pid in text_of(self.path / "cgroup.procs").split()]

    def cpu_seconds(self) -> float:
        return numbers_in(self.path / "cpu.stat")["usage_usec"] / 1e6

    def charged_bytes(self) -> tuple[int, int]:
        """Anonymous and kernel memory."""
        if self.v1_memory:
            stat = numbers_in(self.v1_memory / "memory.stat")
            return stat["rss"] + stat["shmem"], int(text_of(self.v1_memory / "memory.kmem.usage_in_bytes"))
        stat = numbers_in(self.path / "memory.stat")
        return stat["anon"] + stat["shmem"], stat["kernel"]

    def resident_bytes(self) -> int:
        sizes = [text_of(f"/proc/{pid}/statm").split() for pid in self.pids()]
        return sum(int(pages[1]) for pages in sizes if pages) * os.sysconf("SC_PAGE_SIZE")

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        (self.path / "cgroup.freeze").write_text("1")
        try:
            yield
        finally:
            (self.path / "cgroup.freeze").write_text("0")

    def end_processes(self) -> bool:
        """Whether none was left."""
        pids = self.pids()
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not pids


def current_v1_memory() -> Path | None:
    own = re.search(r"^\d+:memory:/(.*)$", text_of("/proc/self/cgroup"), re.MULTILINE)
    mount = re.search(r"^\S+ (\S+) cgroup \S*\bmemory\b", text_of("/proc/mounts"), re.MULTILINE)
    return Path(mount[1], own[1]) if own and mount else None


@contextlib.contextmanager
def cgroup() -> Iterator[Cgroup]:
    """A new cgroup with memory accounting. Whatever is still in it at the end is killed."""
    parent = current_v1_memory()
    with own_cgroup() as path, own_cgroup(parent) if parent else contextlib.nullcontext() as v1_memory:
        if not v1_memory and not (path / "memory.stat").exists():
            (path.parent / "cgroup.subtree_control").write_text("+memory")
        group = Cgroup(path, v1_memory)
        try:
            yield group
        finally:
            wait_until(group.end_processes)


@dataclass
class Reading:
    """Totals since the meter's start. Subtract two for a span."""

    at: float  # time.monotonic()
    cpu_seconds: float  # of the processes, those that have ended included
    bpf_seconds: float
    bpf_runs: int
    wakeups: int

    def __sub__(self, earlier: "Reading") -> "Reading":
        return Reading(*map(operator.sub, astuple(self), astuple(earlier)))


class Meter:
    """Watches a cgroup from a thread. The kernel times all BPF programs for as long as a meter is open.

    It keeps a descriptor of each BPF program that it sees, so the run time outlasts the program's owner.
    The kernel's own peak includes cached files, so memory is polled instead.
    """

    def __init__(self, group: Cgroup, poll_seconds: float = 0.02) -> None:
        self.group, self.poll_seconds = group, poll_seconds
        self.history: list[tuple[float, Memory]] = []
        self.peak_resident_bytes = 0  # as ps shows it: with mapped files, without the kernel's
        self._programs: dict[int, int] = {}
        self._sleeps: dict[str, int] = {}
        self._perf_ring_bytes = 0
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "Meter":
        self._statistics = bpf_descriptor(BPF_ENABLE_STATS, BPF_STATS_RUN_TIME)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closed.set()
        self._thread.join()
        for descriptor in (self._statistics, *self._programs.values()):
            os.close(descriptor)

    def read(self) -> Reading:
        self._survey()
        with self._lock:
            programs = [numbers_in(f"/proc/self/fdinfo/{held}") for held in self._programs.values()]
            self.history.append((now := time.monotonic(), self.memory()))
            return Reading(
                now,
                self.group.cpu_seconds(),
                sum(program["run_time_ns"] for program in programs) / 1e9,
                sum(program["run_cnt"] for program in programs),
                sum(self._sleeps.values()),
            )

    def memory(self) -> Memory:
        return Memory(*self.group.charged_bytes(), self._perf_ring_bytes)

    def steady_bytes(self, start: float, end: float = float("inf")) -> int:
        """The median between two values of Reading.at."""
        return statistics.median_low(sum(memory) for at, memory in self.history if start <= at <= end)

    def peak_bytes(self) -> int:
        return max(sum(memory) for _, memory in self.history)

    def _watch(self) -> None:
        next_survey = 0.0
        while not self._closed.is_set():
            if time.monotonic() >= next_survey:
                self._survey()
                next_survey = time.monotonic() + max(SURVEY_SECONDS, 5 * self.poll_seconds)
            self.history.append((time.monotonic(), self.memory()))
            self.peak_resident_bytes = max(self.peak_resident_bytes, self.group.resident_bytes())
            self._closed.wait(self.poll_seconds)

    def _survey(self) -> None:
        """Looks at what only the processes themselves can tell."""
        with self._lock:
            pids = self.group.pids()
            rings = [ring for pid in pids for ring in PERF_RING.findall(text_of(f"/proc/{pid}/maps"))]
            self._perf_ring_bytes = sum(int(end, 16) - int(start, 16) for start, end in rings)
            for thread in text_of(self.group.path / "cgroup.threads").split():
                if sleeps := numbers_in(f"/proc/{thread}/status").get("voluntary_ctxt_switches"):
                    self._sleeps[thread] = sleeps
            for pid in pids:
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    self._hold_programs(pid)

    def _hold_programs(self, pid: int) -> None:
        for name in os.listdir(f"/proc/{pid}/fd"):
            if os.readlink(f"/proc/{pid}/fd/{name}").startswith("anon_inode:bpf"):
                program = numbers_in(f"/proc/{pid}/fdinfo/{name}").get("prog_id")
                if program and program not in self._programs:
                    self._programs[program] = bpf_descriptor(BPF_PROG_GET_FD_BY_ID, program)
