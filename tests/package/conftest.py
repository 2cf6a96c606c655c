import pytest


def pytest_collection_modifyitems(items):
    """The guest takes longest, so it starts first."""
    items.sort(key=lambda item: item.path.name != "test_service.py")


@pytest.fixture(scope="session")
def stages(build):
    """A workload that needs no library."""
    return build("three_stages.c", "-g", "-static")
