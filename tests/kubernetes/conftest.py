import pytest

from support.control_plane import MANIFEST, control_plane, objects_of
from support.pods import NODE


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    """A control plane that has taken the plain manifest."""
    with control_plane(tmp_path_factory.mktemp("control_plane")) as started:
        for item in objects_of(MANIFEST.read_text()):
            started.create(item)
        started.make_namespace("shop")
        started.make("Node", NODE, metadata={"labels": {"topology.kubernetes.io/zone": "north-1a"}})
        yield started
