"""A write that fails, once or for good, and a kill in the place of each write."""

import errno

import pytest

from faults.plan import FOREVER, IS_FULL, KILL, WRITES

FAULTS = {
    "once": {"error": errno.EIO, "count": 1},
    "no space": {"error": errno.ENOSPC, "count": FOREVER},
    "read-only": {"error": errno.EROFS, "count": FOREVER},
}


@pytest.mark.parametrize("fault", FAULTS if IS_FULL else ["once"])
def test_record(subjects, sweep_of, fault):
    sweep = sweep_of(subjects.recording("-o", "a.pb.gz", "-o", "a.svg"))
    sweep.nth(WRITES, 100 if IS_FULL else 2, **FAULTS[fault])
    sweep.conclude()


@pytest.mark.parametrize("fault", FAULTS if IS_FULL else ["no space"])
def test_export(subjects, sweep_of, fault):
    sweep = sweep_of(subjects.reading("export", "--store", subjects.store, "-o", "out/"))
    sweep.nth(WRITES, 100 if IS_FULL else 5, **FAULTS[fault])
    sweep.conclude()


@pytest.mark.skipif(not IS_FULL, reason="part of make test-faults")
@pytest.mark.parametrize("fault", [*FAULTS, "kill"])
@pytest.mark.parametrize("new_store", [True, False], ids=["new store", "old store"])
def test_agent(subjects, sweep_of, fault, new_store):
    sweep = sweep_of(subjects.agent(new_store))
    sweep.nth(WRITES, 25, **FAULTS.get(fault, {"error": KILL, "count": 1}))
    sweep.conclude()
