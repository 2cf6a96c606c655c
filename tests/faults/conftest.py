import pytest

from faults.plan import Plan, Sweep
from support.everprof import running

pytest.register_assert_rewrite("faults.subjects")


@pytest.fixture
def plan(build, tmp_path):
    return Plan(build("failing.c", "-shared", "-fPIC", name="libfailing.so"), tmp_path / "plan")


@pytest.fixture
def sweep_of(plan, tmp_path):
    return lambda attempt: Sweep(plan, tmp_path, attempt)


@pytest.fixture(scope="session")
def subjects(build, tmp_path_factory):
    from faults.subjects import Subjects  # after the line above, so that its assertions show their values

    return Subjects(build, tmp_path_factory.mktemp("subjects"))


@pytest.fixture
def light_load(subjects):
    """The PID of a shell whose children have samples in every interval."""
    with running("sh", "-c", f"while :; do {subjects.program} burn 2; sleep 0.04; done") as shell:
        yield shell.pid
