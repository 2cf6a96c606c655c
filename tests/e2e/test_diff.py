import json
import random

import pytest

from support import made_profiles, pprof
from support.everprof import everprof, fails
from support.made_profiles import SECOND, write_cpu


def diff(base, new, *arguments, status=0):
    result = json.loads(
        everprof("diff", "--json", "--base", *base, "--new", *new, *arguments, status=status).stdout
    )
    return result, {row["name"]: row for row in result["rows"]}


def noisy_runs(folder, seed, stacks, noise=0.04, count=5):
    """Each function varies by `noise` from run to run, which is over ten times its sampling error."""
    chance = random.Random(seed)
    return [
        write_cpu(
            folder / f"{seed}-{run}",
            {key: time * chance.gauss(1, noise) for key, time in stacks.items()},
            10000,
        )
        for run in range(count)
    ]


PROGRAM = {"main;parse": 20, "main;solve": 60, "main;emit": 20, "main;log": 0.2}


def test_a_function_that_doubles_leaves_the_other_alone(tmp_path):
    base, new = write_cpu(tmp_path / "a", {"f": 1, "g": 1}), write_cpu(tmp_path / "b", {"f": 2, "g": 1})
    _, rows = diff([base], [new])
    assert (rows["f"]["self"]["relative"], rows["g"]["self"]["relative"]) == (1, 0)
    text = everprof("diff", "--base", base, "--new", new).stdout
    assert "+100.0%" in text
    assert "Scale   none" in text
    assert "from sampling alone" in text


def test_equal_work_at_different_rates_is_no_change(tmp_path):
    work = {"f": 10, "g": 5}
    result, _ = diff(
        [write_cpu(tmp_path / "a", work, 19)], [write_cpu(tmp_path / "b", work, 99)], "--fail-above", 1
    )
    assert result["total"]["relative"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("how", "scale"), [("none", 1), ("duration", 0.5), ("total", 0.25)])
def test_normalizing_says_how_it_scaled(tmp_path, how, scale):
    base = write_cpu(tmp_path / "a", {"f": 1, "g": 1}, seconds=10)
    new = write_cpu(tmp_path / "b", {"f": 6, "g": 2}, seconds=20)
    result, rows = diff([base], [new, new], "--normalize", how, "--focus", "f")
    assert (result["scale"], rows["f"]["self"]["after"]) == pytest.approx((scale, 6 * SECOND * scale))
    text = everprof("diff", "--base", base, "--new", new, "--normalize", how).stdout
    assert how == "none" or f"multiplied by {scale} to match Before's {how}" in text


def test_noise_comes_from_the_spread_between_runs(tmp_path):
    base, new = noisy_runs(tmp_path, 1, PROGRAM, 0.15), noisy_runs(tmp_path, 2, PROGRAM, 0.15)
    assert any(row["self"]["significant"] for row in diff(base[:1], new[:1])[1].values())
    assert not any(row["self"]["significant"] for row in diff(base, new, "--fail-above", "1%")[1].values())


def test_the_gate_catches_one_slower_function_in_a_total_that_passes(tmp_path):
    base, slower = noisy_runs(tmp_path, 1, PROGRAM), noisy_runs(tmp_path, 3, PROGRAM | {"main;parse": 26})
    diff(base, noisy_runs(tmp_path, 2, PROGRAM), "--fail-above", "10%")
    result, rows = diff(base, slower, "--fail-above", "10%", status=3)
    assert not result["total"]["regression"]
    assert [name for name, row in rows.items() if row["self"]["regression"]] == ["parse"]
    diff(base, slower, "--fail-above", "50%")
    diff(slower, base, "--fail-above", "10%")
    text = everprof("diff", "--base", *base, "--new", *slower, "--fail-above", "10%", status=3).stdout
    assert "parse" in text.split("FAIL")[1]


def test_the_gate_sees_growth_that_is_spread_over_callees(tmp_path):
    def runs(seed, time):
        return noisy_runs(tmp_path, seed, PROGRAM | {f"main;save;f{i}": time for i in range(10)})

    _, rows = diff(runs(1, 0.4), runs(2, 0.8), "--fail-above", "10%", status=3)
    assert [name for name, row in rows.items() if row["total"]["regression"]] == ["save"]


def test_small_functions_fail_only_on_request(tmp_path):
    base, new = noisy_runs(tmp_path, 1, PROGRAM), noisy_runs(tmp_path, 2, PROGRAM | {"main;log": 0.6})
    assert "at least 1%" in everprof("diff", "--base", *base, "--new", *new, "--fail-above", "10%").stdout
    diff(base, new, "--fail-above", "10%", "--min-share", "0.1%", status=3)


def test_stripped_frames_do_not_differ_by_address(tmp_path):
    base = write_cpu(tmp_path / "a", {"main;libz.so.1.2+0x10": 1, "main;libz.so.1.2+0x90": 2}, build_id="old")
    moved = write_cpu(
        tmp_path / "b", {"main;libz.so.1.3+0x90": 1, "main;libz.so.1.3+0xf0": 2}, build_id="new"
    )
    _, rows = diff([base], [moved], "--fail-above", "10%")
    assert {name: row["total"]["change"] for name, row in rows.items()} == {
        "main": 0,
        "libz.so (no symbols)": 0,
    }
    assert "libz.so.1.2+0x10" in diff([base], [base])[1]


def test_callers_show_where_the_change_comes_from(tmp_path):
    base = write_cpu(tmp_path / "a", {"f;malloc": 1, "g;malloc": 1})
    new = write_cpu(tmp_path / "b", {"f;malloc": 1, "g;malloc": 3})
    callers = diff([base], [new], "--callers", "malloc")[0]["match"]["callers"]["rows"]
    assert [(row["name"], row["total"]["change"]) for row in callers] == [("g", 2 * SECOND), ("f", 0)]


def test_the_difference_is_written_as_pprof(tmp_path):
    base, new = write_cpu(tmp_path / "a", {"f": 1, "g": 3}), write_cpu(tmp_path / "b", {"f": 2, "g": 1})
    everprof("diff", "--base", base, base, "--new", new, "-o", tmp_path / "diff.pb.gz")
    written = pprof.read(tmp_path / "diff.pb.gz")
    assert written.total(lambda sample: sample.names == ["g"], column=1) == -2 * SECOND
    assert written.total(lambda sample: "pprof::base" in sample.labels, column=1) == -4 * SECOND


def test_errors_name_the_cause(tmp_path):
    cpu, empty = write_cpu(tmp_path / "cpu", {"f": 1}), write_cpu(tmp_path / "empty", {})
    heap = made_profiles.write(tmp_path / "heap", [("f", [1], {})], types=[("inuse_space", "bytes")])
    assert "nothing to compare" in fails("diff", status=2)
    assert "on neither side" in fails("diff", cpu, cpu, status=2)
    assert "--new is missing" in fails("diff", "--base", cpu, status=2)
    assert "not a percentage" in fails("diff", "--base", cpu, "--new", cpu, "--fail-above", "-1", status=2)
    assert "has no samples" in fails("diff", "--base", cpu, "--new", empty, "--fail-above", "10%")
    assert "inuse_space" in fails("diff", "--base", cpu, "--new", heap)
