"""One arm64 guest serves all tests. Its programs are built first, as they go onto its disk."""

import copy
import shlex
from pathlib import Path

import pytest

from support import arm64_guest, pprof
from support.arm64_programs import build_programs

DEBIAN_PROGRAMS = "busybox-static", "libgmp10", "musl-dev", "openssl", "python3", "sqlite3", "xz-utils"


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    root = arm64_guest.unpacked(arm64_guest.KERNEL_PACKAGE, *arm64_guest.library_packages(), *DEBIAN_PROGRAMS)
    files, work = tmp_path_factory.mktemp("files"), tmp_path_factory.mktemp("guest")
    build_programs(root, files)
    with arm64_guest.boot(root, Path(__file__).with_name("init"), files, work) as booted:
        yield booted


def has_user_frames(sample):
    return any(frame.name != "[kernel]" for frame in sample.user)


class Recording(pprof.Profile):
    def __init__(self, data, result):
        super().__init__(data)
        self.output, self.messages = result.stdout, result.stderr

    def only(self, where):
        part = copy.copy(self)
        part.samples = [*filter(where, self.samples)]
        return part

    def whole_share(self):
        return self.share(arm64_guest.reaches_entry, among=has_user_frames)


@pytest.fixture(scope="session")
def record(guest):
    def record_command(*command, frequency=499, sampler="bpf", options=()):
        words = (
            "everprof",
            "record",
            "-F",
            frequency,
            "--sampler",
            sampler,
            *options,
            "-o",
            "out.pb.gz",
            "--",
            *command,
        )
        result = guest.run(shlex.join(map(str, words)), timeout=1800)
        return Recording(guest.read("out.pb.gz"), result)

    return record_command


@pytest.fixture(scope="session")
def record_each(record):
    """
    Takes commands by name, and returns their profiles by name. Starting everprof is slow here, so one
    recording has them all, and each command's first word is copied to its name to tell them apart.
    """

    def record_commands(commands, **options):
        lines = []
        for name, command in commands.items():
            program = next(word for word in command.split() if "=" not in word)
            lines += f"cp $(which {program}) /tmp/{name}", command.replace(program, f"/tmp/{name}")
        profile = record("sh", "-ec", "\n".join(lines), **{"frequency": 997, **options})
        return {
            name: profile.only(lambda sample, name=name: sample.labels["comm"] == name) for name in commands
        }

    return record_commands


@pytest.fixture
def report(record_property):
    """Returns the share of a profile's stacks that are whole, and notes it for the summary."""

    def note(name, profile):
        share = profile.whole_share()
        record_property(name, f"{share:.2%} of {profile.total(has_user_frames)} stacks are whole")
        return share

    return note


def pytest_terminal_summary(terminalreporter):
    for outcome in "passed", "failed":
        for result in terminalreporter.stats.get(outcome, []):
            for name, figure in result.user_properties:
                terminalreporter.write_line(f"{name}: {figure}")
