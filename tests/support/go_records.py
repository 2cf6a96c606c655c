"""Drives tests/programs/go/records, and compares our profiles of it with its own."""

import contextlib
import signal
import subprocess
import urllib.request
from collections import Counter

import pytest

from support import pprof
from support.everprof import EVERPROF, running

TYPES = "heap", "mutex", "block", "goroutine"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
OUR_LABELS = {"pid", "tid", "comm", "thread", "state", "bytes"}


def ask(process, line):
    print(line, file=process.stdin, flush=True)
    return process.stdout.readline().strip()


@contextlib.contextmanager
def held(*command):
    """A process that becomes the command when it is sent a line."""
    with running("sh", "-c", 'read -r _; exec "$@"', "sh", *command, **PIPES) as process:
        yield process


class Recording:
    """Of a process that outlives it, so that the last reading comes after all that the block does."""

    def __init__(self, process, folder, types=TYPES, options=()):
        self.folder, self.types = folder, types
        command = EVERPROF, "record", "-p", process.pid, "--type", ",".join(types), *options
        self.running = running(*command, cwd=folder, stderr=subprocess.PIPE, text=True)

    def __enter__(self):
        self.recorder, self.log = self.running.__enter__(), ""
        while "recording;" not in self.log:
            self.log += self.recorder.stderr.readline() or pytest.fail(self.log)
        return self

    def __exit__(self, *failure):
        self.recorder.send_signal(signal.SIGINT)
        self.log += self.recorder.stderr.read()
        status = self.recorder.wait()
        self.running.__exit__(*failure)
        assert status == 0, self.log

    def __getitem__(self, name):
        return pprof.read(
            self.folder / ("profile.pb.gz" if name == self.types[0] else f"profile.{name}.pb.gz")
        )


def own_profiles(process, folder):
    url = ask(process, f"publish {folder}")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return {name: pprof.Profile(opener.open(url + name, timeout=60).read()) for name in TYPES}


def record_both(program, folder):
    """Our recording of the program from its start, and its own profiles at the end."""
    with held(program) as process, Recording(process, folder) as ours:
        print(file=process.stdin)
        for command in "park", "work", "work":
            ask(process, command)
        return ours, own_profiles(process, folder)


def is_hidden(frame):
    """Go's profiles lack the root, and some releases show the wrapper of a go statement."""
    return frame.name == "runtime.goexit" or ".gowrap" in frame.name or frame.name.startswith("[truncated")


def by_stack(profile, prefix, column):
    """The sums by labels and whole stack, lines included, for the stacks through functions of this prefix."""
    sums = Counter()
    for sample in profile.samples:
        if any(name.startswith(prefix) for name in sample.names):
            stack = tuple((frame.name, frame.line) for frame in sample.frames if not is_hidden(frame))
            labels = frozenset(item for item in sample.labels.items() if item[0] not in OUR_LABELS)
            sums[stack, labels] += sample.values[column]
    return +sums


def assert_agreement(ours, theirs):
    for name in TYPES:
        assert ours[name].types == theirs[name].types
        prefix = "main.park" if name == "goroutine" else "main.work"
        for column, (kind, unit) in enumerate(theirs[name].types):
            expected = by_stack(theirs[name], prefix, column)
            assert expected, (name, kind)
            # Each side has measured the speed of the processor's counter for itself.
            slack, rounding = (0.02, 100) if unit == "nanoseconds" else (0, 0)
            found = by_stack(ours[name], prefix, column)
            wrong = [
                (found[key], expected[key], key)
                for key in found | expected
                if abs(found[key] - expected[key]) > slack * expected[key] + rounding
            ]
            assert not wrong, f"{name} {kind}: {wrong}"
    assert ours["heap"].period == theirs["heap"].period
