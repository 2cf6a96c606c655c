"""Drives tests/programs/failing.c, and sweeps a fault over everything that a run does."""

import ctypes
import itertools
import mmap
import os
import random
import shutil
import subprocess

from support.everprof import EVERPROF, run
from support.store import NO_PROXY

IS_FULL = os.environ.get("EVERPROF_FAULTS") == "full"
ALLOCATIONS, WRITES = 1, 2
KILL = 0  # in the place of an errno
FOREVER = 1 << 62
SITE_FRAMES, MAX_TRAIL, MAX_SITES = 5, 1024, 1 << 16


class Shared(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("kind", "error", "first", "past", "by_site", "in_child")),
        ("calls", ctypes.c_uint64),
        ("failures", ctypes.c_uint64),
        ("trail", ctypes.c_uint64 * SITE_FRAMES * MAX_TRAIL),
        ("sites", ctypes.c_uint64 * MAX_SITES),
    )


class Plan:
    def __init__(self, library, path):
        path.write_bytes(bytes(ctypes.sizeof(Shared)))
        with path.open("r+b") as file:
            self.shared = Shared.from_buffer(mmap.mmap(file.fileno(), 0))
        self.variables = NO_PROXY | {
            "LD_PRELOAD": str(library),
            "FAULT_PLAN": str(path),
            "ASAN_OPTIONS": "verify_asan_link_order=0:" + os.environ.get("ASAN_OPTIONS", ""),
        }

    def fail(self, kind, first=0, count=FOREVER, error=KILL, by_site=False):
        """Takes effect at once, also in a program that is running."""
        shared = self.shared
        shared.past = shared.calls = shared.failures = 0
        shared.kind, shared.error, shared.by_site, shared.first = kind, error, by_site, first
        shared.past = first + count

    def relent(self):
        self.shared.past = 0

    def describe_failures(self, most=8):
        """The source lines of the last ones."""
        sites = [self.shared.trail[n % MAX_TRAIL] for n in range(self.shared.failures)][-most:]

        def lines_of(site):
            addresses = (hex(address - 1) for address in site if address)
            return " < ".join(run("addr2line", "-s", "-e", EVERPROF, *addresses, input="").stdout.split("\n"))

        return "\n".join(map(lines_of, sites))


class Sweep:
    """Runs `attempt(directory, variables)`, which asserts, under many faults. Reports every finding."""

    def __init__(self, plan, directory, attempt):
        self.plan, self.directory, self.attempt = plan, directory / "attempt", attempt
        self.runs = self.faults = 0
        self.findings = []

    def _run(self, kind, **fault):
        shutil.rmtree(self.directory, ignore_errors=True)
        self.directory.mkdir()
        self.plan.fail(kind, **fault)
        try:
            self.attempt(self.directory, self.plan.variables)
        except (AssertionError, subprocess.TimeoutExpired) as finding:
            self.findings.append(f"{fault}\n{self.plan.describe_failures()}\n{str(finding)[:4000]}")
            print(self.findings[-1], flush=True)
        self.runs += 1
        if self.runs % 100 == 0:
            print(f"{self.runs} runs", flush=True)
        self.faults += self.plan.shared.failures
        return self.plan.shared.failures

    def count_calls(self, kind):
        self._run(kind, count=0)
        return self.plan.shared.calls

    def nth(self, kind, most, **fault):
        """Fails the Nth call, for every N or for a seeded choice of `most`."""
        calls = self.count_calls(kind)
        for first in sorted(random.Random(1).sample(range(calls), min(most, calls))):
            self._run(kind, first=first, **fault)

    def sites(self, kind):
        """Fails one call at each site. A run that survives one fault goes on to the next."""
        for _ in itertools.takewhile(lambda _: self._run(kind, by_site=True), itertools.count()):
            pass

    def conclude(self):
        print(f"\n{self.runs} runs, {self.faults} calls failed")
        assert self.faults
        assert not self.findings, f"{len(self.findings)} of {self.runs} runs; see the output"
