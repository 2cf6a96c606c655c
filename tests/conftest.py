import signal

import pytest

from support.cgroups import own_cgroup
from support.collector import collecting
from support.everprof import PROGRAMS, run

pytest.register_assert_rewrite("support.java", "support.verifier")


def pytest_configure():
    """A shell's background job and nohup ignore these signals, and our programs would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in signal.SIGQUIT, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build("spin.c", "-static") compiles tests/programs/spin.c once, by default without frame pointers."""
    built = {}

    def compile_once(source, *flags, compiler="gcc", name=None):
        key = source, flags, compiler, name
        if key not in built:
            path = tmp_path_factory.mktemp("program") / (name or (PROGRAMS / source).stem)
            command = compiler, "-O2", "-D_GNU_SOURCE", "-pthread", "-o", path, PROGRAMS / source, *flags
            run(*command, cwd=path.parent)  # gfortran leaves module files where it runs
            built[key] = path
        return built[key]

    return compile_once


@pytest.fixture
def cgroup():
    with own_cgroup() as made:
        yield made


@pytest.fixture
def collector():
    with collecting() as server:
        yield server
