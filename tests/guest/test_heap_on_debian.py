"""heap. Before Linux 6.6 each probe is a perf event."""

import json

import pytest

from support.heap import ALLOC_SPACE, C_PLACES, OPERATOR_PLACES, TRUE_AMOUNTS, amounts

pytestmark = pytest.mark.usefixtures("needs_bpf")


def record(machine, command):
    result = machine.run(f"everprof record --type heap --heap-sample 1 -- {command}")
    assert "leaves out" not in result.stderr
    return machine.profile(), result.stdout


def test_c_allocators(machine):
    profile, _ = record(machine, "sites each")
    assert {place: amounts(profile, place) for place in C_PLACES} == dict.fromkeys(C_PLACES, TRUE_AMOUNTS)


def test_operators_that_throw(machine):
    profile, caught = record(machine, "operators")
    assert [amounts(profile, place) for place in OPERATOR_PLACES] == [TRUE_AMOUNTS] * len(OPERATOR_PLACES)
    assert caught == "60\n"


def test_threads(machine):
    profile, output = record(machine, "sites shares 100")
    truth = json.loads(output)
    assert {place: amounts(profile, place)[ALLOC_SPACE] for place in truth} == truth


def test_target_outlives_a_killed_agent(machine):
    result = machine.run("""
        mkfifo /tmp/steps
        sites steps </tmp/steps >/dev/null &
        target=$!
        exec 3>/tmp/steps
        start agent --type heap -p $target --listen none --store /heap --interval 1s 3>&-
        has_heap() {
            printf wb >&3
            sleep 1
            everprof list --store /heap | grep -qi heap
        }
        await has_heap
        kill -KILL $started
        printf skq >&3
        wait $target
    """)
    assert "leaves out" not in result.stderr
