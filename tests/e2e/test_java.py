"""Java frames with Debian's HotSpot. tests/runtimes has the other releases."""

import pytest

from support import java


@pytest.fixture(scope="module")
def jdk(tmp_path_factory):
    return java.Jdk.at(java.DEBIAN_JDK, tmp_path_factory.mktemp("classes"))


class TestDebian(java.Checks):
    pass
