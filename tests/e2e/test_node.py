"""JavaScript frames with the Node that is on PATH. tests/runtimes has the other releases."""

import shutil
from pathlib import Path

import pytest

from support import pprof
from support.everprof import everprof, run
from support.node import Checks, whole_share

OLDEST_RELEASE = 20


@pytest.fixture(scope="module")
def node():
    path = shutil.which("node")
    if not path or int(run(path, "-p", "parseInt(process.versions.node)").stdout) < OLDEST_RELEASE:
        pytest.skip(f"PATH has no Node {OLDEST_RELEASE} or newer; `make test-runtimes` fetches them")
    return Path(path).resolve()


class TestInstalled(Checks):
    pass


def test_an_unknown_version_keeps_its_native_stacks(build, tmp_path):
    program = build("node/future.c", "-rdynamic")
    result = everprof("record", "-o", tmp_path / "p.pb.gz", "--", "sh", "-c", f"{program}; {program}")
    profile = pprof.read(tmp_path / "p.pb.gz")

    assert result.stderr.count(f"{program} has V8 99.7, which is not known") == 1
    assert whole_share(profile) > 0.99
    assert profile.share(lambda sample: "main" in sample.names) > 0.8
