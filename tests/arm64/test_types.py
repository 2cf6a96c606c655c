"""The types of profile other than CPU, and the agent."""

import json

import pytest

from support import go_records, pprof
from support.arm64_guest import reaches_entry
from support.calls import counts
from support.go import TOOLCHAINS, toolchain_id
from support.heap import C_PLACES, EXACT, TRUE_AMOUNTS, amounts


def test_wall_and_mutex(guest, record):
    wall = record("waiting", "shares", 1, frequency=199, options=["--type", "wall,mutex"])
    truth, mutex = json.loads(wall.output), pprof.Profile(guest.read("out.mutex.pb.gz"))

    def time_in(profile, name):
        return profile.total(lambda sample: name in sample.names and reaches_entry(sample), 1)

    assert time_in(wall, "stay_idle") > truth["elapsed"] / 2
    assert time_in(mutex, "wait_for_lock") == pytest.approx(truth["wait_for_lock"], rel=0.2)
    assert time_in(mutex, "stay_idle") == 0


def test_calls(record):
    profile = record(
        "calling", "threads", 400, options=["--type", "calls", "--probe", "parse_*", "--probe", "odd_*"]
    )
    assert counts(profile, 2) == {
        ("parse_digit", "parse_number"): 400,
        ("parse_number", "read_header"): 100,
        ("parse_number", "read_body"): 300,
    }
    assert any(not sample.truncated and "read_all" in sample.names for sample in profile.samples)
    assert "loop to their first instruction: odd_loop" in profile.messages
    assert "cannot probe their first instruction: odd_lock" in profile.messages


def test_heap(record):
    profile = record("sites", "each", options=["--type", "heap", *EXACT])
    assert {place: amounts(profile, place) for place in C_PLACES} == dict.fromkeys(C_PLACES, TRUE_AMOUNTS)
    assert profile.share(reaches_entry, lambda sample: sample.names[0] in C_PLACES) == 1


GO_RECORDING = """
rm -rf go; mkdir go; cd go; mkfifo asked answered
sh -c 'read -r _; exec {program}' <asked >answered &
exec 3>asked 4<answered
everprof record -p $! --type {types} 2>log 3>&- 4<&- &
until grep -q 'recording;' log; do kill -0 $!; sleep 0.1; done
echo >&3
for command in park work work "publish $PWD"; do echo "$command" >&3; read -r _ <&4; done
kill -TERM $!
wait $!
mv profile.pb.gz profile.heap.pb.gz
"""


@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=toolchain_id)
def test_gos_records_agree_with_its_own_profiles(guest, toolchain):
    guest.run(GO_RECORDING.format(program=f"records{toolchain.release}", types=",".join(go_records.TYPES)))
    go_records.assert_agreement(
        {name: pprof.Profile(guest.read(f"go/profile.{name}.pb.gz")) for name in go_records.TYPES},
        {name: pprof.Profile(guest.read(f"go/{name}")) for name in go_records.TYPES},
    )


def test_the_agent_fills_its_store(guest):
    guest.run("""
        everprof agent --listen none --store /store --interval 1s 2>agent.log &
        until everprof list --store /store 2>/dev/null | grep -q chain_signed; do
            kill -0 $!; chain_signed; sleep 1
        done
        kill $!
        wait $!
    """)
    assert "refuses" not in guest.read("agent.log").decode()
