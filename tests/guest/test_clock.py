"""The machine's clock steps two hours either way, and its processes are frozen for a while."""

import itertools
import json
from datetime import datetime

import pytest

INTERVAL = 5
NAME_WAIT = 20  # ample for a closed interval to get its names and be stored
PAUSE = 300
HOUR = 3600


def span_of(entry):
    return datetime.fromisoformat(entry["startTime"]).timestamp(), float(entry["duration"].removesuffix("s"))


@pytest.fixture(scope="module")
def looks(machine):
    """After each event: the time, and the times and durations of the stored profiles, in seconds."""
    result = machine.run(f"""
        step() {{
            date -s @$(($(date +%s) + $1)) >/dev/null
        }}
        look() {{
            sleep {2 * INTERVAL + NAME_WAIT}
            echo "$1 $(date +%s) $(everprof list --store /clock --json | tr -d '\\n')"
        }}
        sampled trickle &
        target=$!
        start agent -p $target --listen none --store /clock --interval {INTERVAL}s --retention-time 1h
        look start
        step {2 * HOUR}
        look forward
        step -{4 * HOUR}
        look back
        kill -STOP $started $target
        sleep {PAUSE}
        kill -CONT $target
        sleep 2 # an interval without a sample would leave no profile
        kill -CONT $started
        look pause
        stop
        step {2 * HOUR} # or the other tests' programs would date from the future
    """)
    found = {}
    for name, now, listing in (line.split(maxsplit=2) for line in result.stdout.splitlines()):
        found[name] = int(now), [span_of(entry) for entry in json.loads(listing)["profiles"]]
    return found


@pytest.mark.parametrize("event", ["start", "forward", "back", "pause"])
def test_the_newest_profile_is_current(looks, event):
    now, profiles = looks[event]
    start, duration = profiles[-1]
    assert -1 < now - (start + duration) < INTERVAL + NAME_WAIT
    assert duration == pytest.approx(INTERVAL, rel=0.2)


def test_steps_change_no_duration(looks):
    for event in "forward", "back":
        assert all(0 < duration < 2 * INTERVAL for _, duration in looks[event][1])


def test_retention_follows_the_clock_forward_and_removes_nothing_on_the_way_back(looks):
    now, profiles = looks["forward"]
    assert looks["start"][1]
    assert all(now - start < HOUR for start, _ in profiles)
    assert looks["back"][1][: len(profiles)] == profiles


def test_a_pause_is_one_long_profile_and_no_burst(looks):
    profiles = looks["pause"][1][len(looks["back"][1]) - 1 :]
    (longest,) = (duration for _, duration in profiles if duration > 2 * INTERVAL)
    assert longest == pytest.approx(PAUSE, abs=2 * INTERVAL)
    assert len(profiles) < PAUSE / INTERVAL / 3
    for (start, duration), (next_start, _) in itertools.pairwise(profiles):
        assert next_start == pytest.approx(start + duration, abs=0.1)


@pytest.mark.thorough
@pytest.mark.parametrize("seconds", [2 * HOUR, -2 * HOUR])
def test_a_recording_lasts_as_long_as_it_was_told(machine, seconds):
    result = machine.run(f"""
        sampled trickle &
        start record -p $! -d 5s --sampler perf
        sleep 1
        date -s @$(($(date +%s) + {seconds})) >/dev/null
        wait $started
        date +%s
    """)
    profile = machine.profile()
    assert profile.duration_ns / 1e9 == pytest.approx(5, rel=0.1)
    assert 0 < int(result.stdout) - profile.time_ns / 1e9 < 30
