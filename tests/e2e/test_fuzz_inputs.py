"""Runs each fuzz target, without libFuzzer, on its seeds and on the inputs that once broke it."""

import pytest

from fuzz.seeds import GENERATORS, REPLAY, write_seeds
from support.everprof import TESTS, run

REGRESSIONS = TESTS / "fuzz/regressions"


@pytest.mark.parametrize("target", GENERATORS)
def test_seeds_and_regressions(target, tmp_path):
    write_seeds(target, tmp_path)
    seeds = sorted(tmp_path.iterdir())
    inputs = [*seeds, *sorted((REGRESSIONS / target).glob("*"))]
    assert seeds
    assert run(REPLAY, target, *inputs).stdout.splitlines() == [str(path) for path in inputs]


def test_every_target_has_seeds_and_every_regression_a_target():
    targets = {path.stem for path in (TESTS / "fuzz/targets").iterdir()}
    assert targets == set(GENERATORS)
    assert {path.name for path in REGRESSIONS.glob("*")} <= targets
