"""Runs each C unit test program."""

from pathlib import Path

import pytest

from support.everprof import BUILD, run

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", sorted(str(p.relative_to(HERE))[:-2] for p in HERE.rglob("test_*.c")))
def test_program(name, tmp_path):
    output = run(BUILD / "tests/unit" / name, cwd=tmp_path)
    assert "[  PASSED  ]" in output.stderr
    assert "SKIPPED" not in output.stderr
