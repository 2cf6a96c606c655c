"""wall and mutex, for a command and for a whole machine."""

import json

import pytest

pytestmark = pytest.mark.usefixtures("needs_bpf")


def time_in(profile, name):
    return profile.total(lambda sample: name in sample.names, 1)


def test_wall_and_mutex(machine):
    result = machine.run("everprof record -F 199 --type wall,mutex -- waiting shares 4")
    truth = json.loads(result.stdout)
    wall, mutex = machine.profile(), machine.profile("profile.mutex.pb.gz")

    # Emulated passes are too few to divide a thread's time by. Its sum, and a steady thread's, are exact.
    (divider,) = {sample.labels["tid"] for sample in wall.samples if sample.labels["thread"] == "divider"}
    divided = wall.total(lambda sample: sample.labels["tid"] == divider, 1)
    assert divided == pytest.approx(truth["elapsed"], rel=0.2)
    assert time_in(wall, "stay_idle") > truth["elapsed"] / 2
    assert time_in(mutex, "wait_for_lock") == pytest.approx(truth["wait_for_lock"], rel=0.2)
    assert time_in(mutex, "stay_idle") == 0


def test_deadlock_from_before_the_start(machine):
    machine.run("""
        waiting deadlock >/tmp/ready &
        await test -s /tmp/ready
        everprof record --type mutex -p $! -d 1s
    """)
    assert time_in(machine.profile(), "wait_for_lock") > 0


def test_agent_stores_both_for_the_whole_machine(machine):
    machine.run("""
        start agent --type wall,mutex --listen none --store /waits --interval 2s
        waiting shares 1000 &
        has_both() {
            sleep 2
            everprof list --store /waits --page-size 1000 >list.txt
            grep -qw wall list.txt && grep -qw mutex list.txt
        }
        await has_both
        stop
    """)
