import shutil

import pytest

from support.everprof import run


@pytest.fixture(scope="session")
def promtool(tmp_path_factory):
    """Debian's package is unpacked, since installing it would start a server."""
    if found := shutil.which("promtool"):
        return found
    directory = tmp_path_factory.mktemp("prometheus")
    run("apt-get", "download", "prometheus", cwd=directory)
    run("dpkg", "-x", *directory.glob("*.deb"), directory)
    return directory / "usr/bin/promtool"
