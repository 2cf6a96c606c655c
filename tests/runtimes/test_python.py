"""Python frames, with every version of CPython."""

import pytest

from support.conda import environment
from support.python import PHASES, Frames, Settings, check_layout, check_line_tables, check_shares, record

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
