"""Counts the whole stacks in each profiler's output by one rule: the outermost frames show a thread's entry.

glibc's entries have names only with libc6-dbg.
"""

import bisect
import functools
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.whole_stacks import KERNEL_START, PERF_FRAME

from support import pprof
from support.everprof import run
from support.pprof import Message

GLIBC_FOLDER = Path("/lib/x86_64-linux-gnu")
GLIBC_FILES = "libc.so.6", "ld-linux-x86-64.so.2"
BPFTRACE_ENTRY = re.compile(r"^@\[(.*?)\]: (\d+)$", re.MULTILINE | re.DOTALL)
BPFTRACE_FRAME = re.compile(r"^\s+([0-9a-f]+) ([^+\s]+)", re.MULTILINE)


@dataclass
class Tally:
    samples: int = 0
    with_user_frames: int = 0
    whole: int = 0
    seconds: float = 0  # that the samples span, where this is not the time for which the profiler ran

    def add(self, user_names: list[str], count: int = 1) -> None:
        """The leaf comes first."""
        self.samples += count
        self.with_user_frames += count if user_names else 0
        self.whole += count if any(map(pprof.is_entry, user_names[-3:])) else 0


def of_pprof(path: Path) -> Tally:
    profile = pprof.read(path)
    return Tally(profile.total(), profile.total(lambda s: s.user), profile.total(lambda s: s.whole))


def of_perf_script(text: str) -> Tally:
    tally = Tally()
    for sample in filter(str.strip, text.split("\n\n")):
        tally.add([name for at, name, _ in PERF_FRAME.findall(sample) if int(at, 16) < KERNEL_START])
    return tally


def of_bpftrace(text: str) -> Tally:
    tally = Tally()
    for key, count in BPFTRACE_ENTRY.findall(text):
        tally.add(
            [name for at, name in BPFTRACE_FRAME.findall(key) if int(at, 16) < KERNEL_START], int(count)
        )
    return tally


@functools.cache
def glibc_symbols(file_name: str) -> list[tuple[int, bool, str]]:
    """Sorted by address; of several names for one address, an entry's is the last."""
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "--notes", GLIBC_FOLDER / file_name).stdout)[1]
    table = run(
        "nm", "--defined-only", f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    ).stdout
    functions = re.findall(r"^([0-9a-f]+) [tTW] ([^@\s]+)", table, re.MULTILINE)
    return sorted((int(address, 16), pprof.is_entry(name), name) for address, name in functions)


def glibc_name(file_name: str, address: int) -> str:
    if file_name not in GLIBC_FILES:
        return ""
    symbols = glibc_symbols(file_name)
    return symbols[bisect.bisect(symbols, (address + 1,)) - 1][2]


def otlp_samples(body: bytes) -> Iterator[tuple[list[str], list[int]]]:
    """The names of each sample's user frames, and its times. Native frames come as a file and an address."""
    request = Message(body)
    tables = Message(request[2])
    mappings, locations, functions, attributes, stacks = (tables.messages(field) for field in (1, 2, 3, 6, 7))
    text = [raw.decode(errors="replace") for raw in tables.all(5)]

    def is_kernel(location: Message) -> bool:
        return any(Message(attributes[index][2])[1] == b"kernel" for index in location.numbers(4))

    def name(location: Message) -> str:
        names = [text[functions[line[1]][1]] for line in location.messages(3)]
        return names[-1] if names else glibc_name(text[mappings[location[1]][4]], location[2])

    names = [None if is_kernel(location) else name(location) for location in locations]
    profiles = [p for resource in request.messages(1) for s in resource.messages(2) for p in s.messages(2)]
    for sample in (sample for profile in profiles for sample in profile.messages(2)):
        frames = [names[index] for index in stacks[sample[1]].numbers(1)]
        times_ns = [time_ns for raw in sample.all(5) for (time_ns,) in struct.iter_unpack("<Q", raw)]
        yield [frame for frame in frames if frame is not None], times_ns


def of_otlp(bodies: list[bytes], since: float) -> Tally:
    """Of the samples after a value of time.time()."""
    tally = Tally()
    for names, times_ns in (sample for body in bodies for sample in otlp_samples(body)):
        ages = [time_ns / 1e9 - since for time_ns in times_ns if time_ns / 1e9 >= since]
        tally.add(names, len(ages))
        tally.seconds = max([tally.seconds, *ages])
    return tally
