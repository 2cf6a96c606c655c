"""report agrees with `go tool pprof`, function by function, on profiles that Go and everprof wrote."""

import json
import re

import pytest

from support.everprof import PROGRAMS, everprof, run

PPROF_ROW = re.compile(r" *(-?\d+)\S* +\S+% +\S+% +(-?\d+)\S* +\S+% +(.*?)(?: \((?:partial-)?inline\))?")
UNITS = {"nanoseconds": "ns", "bytes": "B", "count": "minimum"}


def assert_same_as_pprof(*paths, **options):
    ours = [word for key, value in options.items() for word in (f"--{key.replace('_', '-')}", value)]
    theirs = [f"-{key.replace('sample_type', 'sample_index')}={value}" for key, value in options.items()]
    report = json.loads(everprof("report", "--json", *ours, *paths).stdout)
    flags = "-top", "-symbolize=none", "-nodefraction=0", f"-unit={UNITS[report['unit']]}"
    text = run("go", "tool", "pprof", *flags, *theirs, *paths, timeout=600).stdout
    rows = {row[3]: (int(row[1]), int(row[2])) for row in map(PPROF_ROW.fullmatch, text.splitlines()) if row}
    assert rows
    assert {row["name"]: (row["self"], row["total"]) for row in report["rows"]} == rows
    assert report["total"] == int(re.search(r"of (\d+)\S* total", text)[1])


@pytest.fixture(scope="module")
def from_go(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    run("go", "run", PROGRAMS / "self_profiling.go", cwd=folder, timeout=600)
    return folder


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["cpu"], {}),
        (["cpu"], {"focus": r"json\.", "ignore": "mallocgc", "hide": "reflect|strconv/"}),
        (["allocs"], {}),
        (["heap", "allocs"], {"sample_type": "alloc_objects"}),
        (["goroutine"], {}),
    ],
)
def test_profiles_from_go(from_go, names, options):
    assert_same_as_pprof(*(from_go / f"{name}.pb.gz" for name in names), **options)


def test_a_recording_whose_program_is_gone(build, tmp_path):
    program, path = tmp_path / "program", tmp_path / "profile.pb.gz"
    run("cp", build("three_stages.c", "-g"), program)
    everprof("record", "-o", path, "--", program, 300)
    program.unlink()
    assert_same_as_pprof(path)
    assert "solve three_stages.c:" in everprof("report", "--by", "line", path).stdout
