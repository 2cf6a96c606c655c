"""Python frames, with every version of CPython."""

import pytest

from support.conda import environment
from support.python import (
    PHASES,
    Frames,
    Settings,
    burns_in,
    check_layout,
    check_line_tables,
    check_shares,
    has,
    record,
)

VERSIONS = "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"


def interpreter(version):
    package = "python-freethreading" if version.endswith("t") else "python"
    return environment(f"{package}={version.rstrip('t')}", name=f"python-{version}") / "bin/python"


@pytest.fixture(scope="module", params=VERSIONS)
def python(request):
    return interpreter(request.param)


class TestFrames(Frames):
    pass


class TestSettings(Settings):
    pass


def test_layout_is_that_of_the_headers(python):
    check_layout(python)


def test_lines_are_those_that_python_gives(python):
    check_line_tables(python)


@pytest.mark.parametrize("version", VERSIONS[:-1])  # the package of 3.15 has no shared library
def test_shared_library(version, build, tmp_path):
    prefix = interpreter(version).parent.parent
    library = next(prefix.glob("lib/libpython3.*.so.1.0"))
    command = "env", f"PYTHONHOME={prefix}", build("python/embedding.c"), library, PHASES, 0.6, "shares"
    check_shares(record(tmp_path, "--", *command))


def test_frames_around_code_of_the_experimental_jit(tmp_path):
    profile = record(tmp_path, "--", "env", "PYTHON_JIT=1", interpreter("3.14"), PHASES, 0.6, "shares")
    assert profile.share(burns_in("shares"), among=lambda sample: "[generated code]" in sample.names) > 0.9
    assert profile.share(has("Work.half"), among=burns_in("shares")) == pytest.approx(0.5, abs=0.07)


def test_trampolines_for_perf_do_not_double_the_frames(tmp_path):
    dump = "/tmp/jit-$!.dump"
    script = f"{interpreter('3.13')} -X perf_jit {PHASES} 0.6 shares & wait; rm -f {dump}"
    profile = record(tmp_path, "--", "sh", "-c", script)
    check_shares(profile)
    assert profile.share(lambda sample: "[generated code]" in sample.names, among=burns_in("shares")) < 0.01
