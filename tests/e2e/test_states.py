"""Sample types that are states, such as memory in use, over many intervals of the store."""

import json

import pytest

from support import made_profiles, pprof
from support.everprof import BUILD, everprof, run
from support.heap import amounts
from support.web import HISTORY_START, moment, serving

SECOND = 10**9
STEP = 600
INTERVALS = 24  # four hours, of which the earlier ones are rolled up
HEAP = [
    (f"{kind}_{what}", unit)
    for kind in ("alloc", "inuse")
    for what, unit in (("objects", "count"), ("space", "bytes"))
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """PIDs 1 and 2 each leak 100 bytes an interval beside a steady 1,000. PID 3 ends after the fourth."""
    folder = tmp_path_factory.mktemp("states")
    lines = []
    for interval in range(INTERVALS):
        count = interval + 1
        samples = [("main;leak", (1, 100, count, 100 * count), {}), ("main;steady", (0, 0, 1, 1000), {})]
        heap = made_profiles.write(folder / f"heap{count}", samples, HEAP)
        parked = made_profiles.write(
            folder / f"parked{count}", [("main;park", (count,), {})], [("goroutine", "count")]
        )
        when = (HISTORY_START + STEP * interval) * SECOND, STEP * SECOND
        lines += [
            (*when, "heap", pid, heap, f"service_name=s{pid}") for pid in (1, 2, 3) if pid < 3 or count <= 4
        ]
        lines.append((*when, "goroutine", 1, parked, "service_name=s1"))
    text = "".join("\t".join(map(str, line)) + "\n" for line in lines)
    run(BUILD / "tests/tools/store_import", folder / "store", input=text)
    return folder / "store"


def summed(store, *options):
    everprof("report", "--store", store, "--from", moment(0), *options, "-o", store.parent / "sum.pb.gz")
    return pprof.read(store.parent / "sum.pb.gz")


@pytest.mark.parametrize("count", [2, 6, 15, INTERVALS])
def test_a_range_has_the_sums_of_all_its_intervals_and_the_state_of_its_last(store, count):
    profile = summed(store, "--type", "heap", "--to", moment(STEP * count))
    made, alive = 2 * count + min(count, 4), 3 if count <= 4 else 2

    assert amounts(profile, "leak") == (made, 100 * made, alive * count, alive * count * 100)
    assert amounts(profile, "steady") == (0, 0, alive, alive * 1000)
    assert summed(store, "--type", "goroutine", "--to", moment(STEP * count)).total() == count


def test_a_process_that_has_ended_has_its_last_reading_when_it_is_asked_for(store):
    assert amounts(summed(store, "--type", "heap", "--match", "service_name=s3"), "leak") == (4, 400, 4, 400)


def test_a_chart_has_the_last_reading_of_each_step(store):
    with serving("--store", store) as client:
        asked = {"type": "heap", "by": "service_name", "step": f"{6 * STEP}s"}
        live = client.json("/api/v1/totals", **asked)
        made = client.json("/api/v1/totals", **asked, sampleType="alloc_space")

    assert live["all"]["steps"] == [2 * (1000 + 100 * count) for count in (6, 12, 18, 24)]
    assert [live["all"]["total"], *(group["total"] for group in live["groups"])] == [6800, 3400, 3400, 1400]
    assert made["all"]["steps"] == [1600, 1200, 1200, 1200]


def test_a_diff_compares_the_ends_of_unequal_ranges_unscaled(store):
    base = "--base-from", moment(0), "--base-to", moment(6 * STEP)
    new = "--from", moment(6 * STEP), "--to", moment(INTERVALS * STEP)
    everprof("diff", "--store", store, "--type", "heap", *base, *new, "-o", store.parent / "diff.pb.gz")
    found = json.loads(everprof("diff", "--store", store, "--type", "heap", *base, *new, "--json").stdout)

    assert found["normalize"] == "none"
    difference = pprof.read(store.parent / "diff.pb.gz")
    assert difference.total(lambda sample: sample.names[0] == "leak", -1) == 2 * 1800
    assert difference.total(lambda sample: sample.names[0] == "steady", -1) == 0
