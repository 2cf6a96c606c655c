import pytest


@pytest.fixture(scope="session")
def stages(build):
    """A workload that needs no library."""
    return build("three_stages.c", "-g", "-static")
