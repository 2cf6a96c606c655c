"""How much of the verifier's limit everprof's BPF programs use. `programs/bpf_programs.c` lists that."""

import re

from support.everprof import TESTS

LIMIT = 1_000_000  # the kernel's BPF_COMPLEXITY_LIMIT_INSNS
NAME_BYTES = 15
EVERY_TYPE = "--type", "cpu,wall,mutex,heap,calls", "--probe", "no_such_function"


def expected_programs(follows_children):
    """Every program in the sources, as the kernel names it."""
    sources = "".join(path.read_text() for path in TESTS.parent.glob("bpf/*.bpf.c"))
    names = {name[:NAME_BYTES] for name in re.findall(r'^SEC\(".*"\)\nint (\w+)', sources, re.MULTILINE)}
    return names if follows_children else names - {"follow_fork", "follow_exit"}


def parse(listing):
    """A program that is loaded twice counts with its larger figure."""
    return dict(sorted((name, int(count)) for name, count in map(str.split, listing.splitlines())))


def assert_headroom(listing, expected):
    processed = parse(listing)
    print("instructions processed:", processed)
    assert set(processed) == expected
    assert all(0 < count <= LIMIT / 2 for count in processed.values()), processed
