"""Python frames, with Debian's CPython: stripped, and linked statically."""

import pytest

from support import pprof
from support.everprof import everprof
from support.python import PHASES, Frames, Settings, check_layout, check_line_tables, check_shares, record

PYTHON = "/usr/bin/python3"


@pytest.fixture(scope="module")
def python():
    return PYTHON


class TestFrames(Frames):
    pass


class TestSettings(Settings):
    pass


def test_layout_is_that_of_the_headers():
    check_layout(PYTHON)


def test_lines_are_those_that_python_gives():
    check_line_tables(PYTHON)


def test_library_that_is_loaded_late(build, tmp_path):
    command = build("python/embedding.c"), "libpython3.11.so.1.0", PHASES, 0.6, "shares"
    check_shares(record(tmp_path, "--", "env", "PYTHONHOME=/usr", *command))


def test_unknown_version_is_named_once_and_keeps_native_stacks(build, tmp_path):
    program = build("python/future.c", "-rdynamic", name="python3.11")
    result = everprof("record", "-o", tmp_path / "out.pb.gz", "--", "sh", "-c", f"{program}; {program}")
    assert result.stderr.count("is Python 3.99, whose frames cannot be read") == 1
    profile = pprof.read(tmp_path / "out.pb.gz")
    assert profile.share(lambda s: s.whole and s.calls("PyEval_EvalCode", "_PyEval_EvalFrameDefault")) > 0.8
