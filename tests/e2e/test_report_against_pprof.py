"""report agrees with `go tool pprof`, function by function, on profiles that Go and everprof wrote."""

import json

import pytest

from support import go_pprof
from support.everprof import everprof, run
from support.go import TOOLCHAINS, build_go


def assert_same_as_pprof(sample_type, *paths, **patterns):
    ours = [f"--{key}={value}" for key, value in patterns.items()]
    report = json.loads(everprof("report", "--json", "--sample-type", sample_type, *ours, *paths).stdout)
    top = go_pprof.top("-symbolize=none", f"-sample_index={sample_type}", *ours, *paths)
    assert top.rows
    assert {row["name"]: (row["self"], row["total"]) for row in report["rows"]} == top.rows
    assert report["total"] == top.total


@pytest.fixture(scope="module")
def from_go(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    run(build_go(TOOLCHAINS[0], "selfprofiling"), cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("sample_type", "names", "patterns"),
    [
        ("cpu", ["cpu"], {}),
        ("alloc_space", ["allocs"], {"focus": r"json\.", "ignore": "Marshal", "hide": "Interface|pprof/"}),
        ("alloc_objects", ["heap", "allocs"], {}),
        ("goroutine", ["goroutine"], {}),
    ],
)
def test_profiles_from_go(from_go, sample_type, names, patterns):
    assert_same_as_pprof(sample_type, *(from_go / f"{name}.pb.gz" for name in names), **patterns)


def test_a_recording_whose_program_is_gone(build, tmp_path):
    program, path = tmp_path / "program", tmp_path / "profile.pb.gz"
    run("cp", build("three_stages.c", "-g"), program)
    everprof("record", "-o", path, "--", program, 300)
    program.unlink()
    assert_same_as_pprof("cpu", path)
    assert "solve three_stages.c:" in everprof("report", "--by", "line", path).stdout
