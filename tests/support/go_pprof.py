"""Asks `go tool pprof`."""

import re
from collections import namedtuple

from support.go import TOOLCHAINS, go

Top = namedtuple("Top", "total rows")  # rows: {name: (flat, cumulative)}


def top(*arguments, toolchain=TOOLCHAINS[0]):
    """Exact values, with nothing pruned. Fails on any warning."""
    exact = ["-top", "-nodefraction=0", "-edgefraction=0", "-nodecount=0", "-unit=nanoseconds"]
    if any("space" in str(argument) for argument in arguments):
        exact[-1] = "-unit=bytes"
    result = go(toolchain, "tool", "pprof", *exact, *arguments)
    assert result.stderr == ""

    rows = {}
    row = r"(?m)^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$"
    for flat, cumulative, name in re.findall(row, result.stdout):
        rows[name] = int(flat), int(cumulative)
    return Top(int(re.search(r" of (\d+)\w* total", result.stdout)[1]), rows)
