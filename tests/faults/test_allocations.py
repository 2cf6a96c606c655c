"""An allocation that fails costs counted samples or a clear error: never a signal, nor a wrong answer."""

import pytest

from faults.plan import ALLOCATIONS, IS_FULL

# Threads make the Nth allocation another in each run, and `make test` must be repeatable.
full_only = pytest.mark.skipif(not IS_FULL, reason="part of make test-faults")

READERS = {
    "report of a file": "report FILE",
    "report of the store": "report --store STORE --from 2026-01-01 --match service_name=~w.* --focus serve",
    "report into files": "report FILE -o a.svg -o a.html -o a.parquet -o a.speedscope.json -o a.json",
    "diff": "diff --base FILE --new FILE",
    "list": "list --store STORE --json --profile-bytes",
    "export": "export --store STORE -o out/",
}


@pytest.mark.parametrize("name", READERS)
def test_reading(subjects, sweep_of, name):
    words = {"FILE": subjects.file, "STORE": subjects.store}
    sweep = sweep_of(subjects.reading(*(words.get(word, word) for word in READERS[name].split())))
    sweep.nth(ALLOCATIONS, 150 if IS_FULL else 3, count=1)
    if IS_FULL:
        sweep.nth(ALLOCATIONS, 30)
        sweep.sites(ALLOCATIONS)
    sweep.conclude()


def sweep_in_three_ways(sweep):
    sweep.sites(ALLOCATIONS)
    sweep.nth(ALLOCATIONS, 40, count=1)
    sweep.nth(ALLOCATIONS, 20)
    sweep.conclude()


@full_only
def test_record(subjects, sweep_of):
    sweep_in_three_ways(sweep_of(subjects.recording()))


@full_only
def test_record_of_other_types(subjects, sweep_of):
    sweep = sweep_of(subjects.recording("--type", "wall,mutex,heap,calls", "--probe", "alpha", "--quality"))
    sweep.sites(ALLOCATIONS)
    sweep.conclude()


@full_only
def test_agent(subjects, sweep_of):
    sweep_in_three_ways(sweep_of(subjects.agent()))


@full_only
def test_symbol_child(subjects, sweep_of, plan):
    plan.shared.in_child = True
    sweep = sweep_of(subjects.recording())
    sweep.sites(ALLOCATIONS)
    sweep.conclude()
