"""Single-steps a program, and compares the unwound stack with the true one at every instruction."""

import re

from support.everprof import BUILD, run

NO_TABLES = "-fno-asynchronous-unwind-tables"


def step_through(*arguments):
    result = run(BUILD / "tests/tools/step_check", *arguments)
    exact, cut, wrong = map(int, re.findall(r"\d+", result.stdout))
    assert exact > 15000
    assert wrong == 0, result.stderr
    return cut / exact, result.stderr


def test_glibc_with_lazy_binding_signals_threads_and_vfork(build):
    cut, places = step_through(-1000000, build("stacks/tour.c", "-lm", "-Wl,-z,lazy"), "skip the loader")
    assert cut == 0, places


def test_the_loader_from_its_first_instruction():
    cut, places = step_through(16000, "true")
    assert cut == 0, places


def test_musl_without_any_unwind_data(build):
    cut, places = step_through(1000000, build("stacks/tour.c", "-static", NO_TABLES, compiler="musl-gcc"))
    assert cut < 0.001, places
