import json
import math
import os
import pty
import re
import subprocess

import pytest

from support import made_profiles, pprof
from support.everprof import EVERPROF, everprof, fails
from support.made_profiles import SECOND, START_NS, write_cpu

VIEWS = [(), ("--tree",), ("--bottom-up",), ("--flame",), ("--callers", "."), ("--source", ".")]


def report(*arguments, **options):
    return json.loads(everprof("report", "--json", *arguments, **options).stdout)


def seconds(rows, column="total"):
    return {row["name"]: row[column] / SECOND for row in rows if row[column]}


@pytest.fixture
def app(tmp_path):
    stacks = {"main;parse;read": 2, "main;parse;parse;lex": 3, "main;emit;read": 1, "main;emit": 3.99}
    return write_cpu(tmp_path / "profile.pb.gz", stacks | {"main;rare": 0.01})


def test_the_table_counts_recursion_once_and_reads_the_default_file(app):
    result = report(cwd=app.parent)
    assert (result["total"], result["samples"]) == (10 * SECOND, 10000)
    assert seconds(result["rows"], "self") == {"emit": 3.99, "read": 3, "lex": 3, "rare": 0.01}
    assert seconds(result["rows"])["parse"] == 5
    assert [row["name"] for row in report(app, "--sort", "total", "-n", 2)["rows"]] == ["main", "parse"]


def test_a_share_comes_with_its_sampling_error(app):
    lex = next(row for row in report(app)["rows"] if row["name"] == "lex")
    assert lex["selfMargin"] == pytest.approx(1.96 * math.sqrt(0.3 * 0.7 / 10000), rel=0.01)
    assert re.search(r"3\.00s +30\.0% (±|\+-)0\.9 .* lex", everprof("report", app).stdout)


def test_exact_counts_have_no_sampling_error(tmp_path):
    path = made_profiles.write(tmp_path / "p", [("main;f", [1234567], {})], types=[("calls", "count")])
    assert report(path)["rows"][0]["selfMargin"] is None
    assert "1,234,567" in everprof("report", path).stdout


def test_files_merge_in_time_whatever_their_rates(tmp_path):
    slow, fast = write_cpu(tmp_path / "a", {"f": 1}, 20), write_cpu(tmp_path / "b", {"f": 1, "g": 2}, 100)
    assert seconds(report(slow, fast)["rows"]) == {"f": 2, "g": 2}


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        (
            "line",
            {"ns::Map<a::b>::find map.h:7": 2, "ns::Map<a::b>::add map.h:20": 1, "copy.part.0 io.c:3": 4},
        ),
        ("class", {"ns::Map<a::b>": 3, "[app]": 4}),
        ("file", {"/src/map.h": 3, "/src/io.c": 4}),
        ("object", {"app": 7}),
        ("thread", {"worker": 6, "[no thread]": 1}),
    ],
)
def test_grouping(tmp_path, by, expected):
    samples = [
        ("main;ns::Map<a::b>::find@/src/map.h:7", (2, 2 * SECOND), {"thread": "worker"}),
        ("main;ns::Map<a::b>::add@/src/map.h:20", (1, SECOND), {}),
        ("main;copy.part.0@/src/io.c:3", (4, 4 * SECOND), {"thread": "worker"}),
    ]
    assert (
        seconds(report(made_profiles.write(tmp_path / "p", samples), "--by", by)["rows"], "self") == expected
    )


def test_the_tree_indents_where_it_branches(app):
    text = everprof("report", app, "--tree", env={"LANG": "C"}).stdout
    titles, *rows, _ = text.split("\n\n")[1].splitlines()
    lines = [row[titles.index("Top-down") :] for row in rows]
    assert lines == ["main", "|-parse", "| |-parse", "| | lex", "| `-read", "`-emit", "  read"]


def test_the_bottom_up_tree_splits_self_time_by_caller(app):
    nodes = report(app, "--bottom-up", "--focus", "read")["nodes"]
    outline = [(node["depth"], node["name"], node["total"] / SECOND) for node in nodes]
    assert outline == [(0, "read", 3), (1, "parse", 2), (2, "main", 2), (1, "emit", 1), (2, "main", 1)]


def test_flame_boxes_are_as_wide_as_their_shares(app):
    lines = everprof("report", app, "--flame", env={"COLUMNS": "100"}).stdout.splitlines()
    level = next(line for line in lines if "|emit" in line)
    assert (level.index("|parse"), level.index("|emit"), len(level)) == (0, 50, 100)


def test_callers_and_callees(app):
    (read,) = report(app, "--callers", "read")["matches"]
    assert seconds(read["callers"]["rows"]) == {"parse": 2, "emit": 1}
    (parse,) = report(app, "--callers", "^pars")["matches"]
    assert seconds(parse["callers"]["rows"]) == {"main": 5}
    assert seconds(parse["callees"]["rows"]) == {"lex": 3, "read": 2}


def test_source_is_annotated_and_lines_show_without_it(tmp_path):
    path = write_cpu(tmp_path / "p", {"f@/gone/src/f.c:2": 1, "f@/gone/src/f.c:3;g": 3})
    without = everprof("report", path, "--source", "f").stdout
    assert "--source-dir" in without
    assert re.search(r"3\.00s +75\.0% \S+ +3$", without, re.MULTILINE)
    (tmp_path / "f.c").write_text("void f(void) {\n\twork();\n\tg();\033[2J\n}\n")
    text = everprof("report", path, "--source", "f", "--source-dir", tmp_path).stdout
    assert re.search(r"3\.00s +75\.0% \S+ +3 +g\(\);\?\[2J\n +4 +}", text)


@pytest.mark.parametrize(
    ("views", "hint", "remedy"),
    [(("-n", 3), "--limit 0", ("--limit", 0)), (("--tree",), "--min-share 0", ("--tree", "--min-share", 0))],
)
def test_what_is_hidden_is_announced_with_the_flag_that_shows_it(app, views, hint, remedy):
    pruned = everprof("report", app, *views).stdout
    assert "rare" not in pruned
    assert hint in pruned
    assert "rare" in everprof("report", app, *remedy).stdout


def test_a_tiny_function_is_found_in_the_flame_graph_by_focus(app):
    assert "--focus" in everprof("report", app, "--flame").stdout
    assert "|rare" in everprof("report", app, "--flame", "--focus", "rare").stdout


def test_patterns_say_what_they_keep_and_apply_to_files_written(app, tmp_path):
    arguments = app, "--focus", "parse", "--ignore", "lex", "--hide", "^read$"
    assert "keep 2.00s (20.0%)" in everprof("report", *arguments).stdout
    everprof("report", *arguments, "-o", tmp_path / "cut.pb.gz")
    assert [sample.names for sample in pprof.read(tmp_path / "cut.pb.gz").samples] == [["parse", "main"]]


@pytest.mark.parametrize(
    ("cut", "expected"),
    [
        (("--from", "1.5s", "--to", "2s"), ["t6", "t7"]),
        (("--to", "500ms"), ["t0", "t1"]),
        (("--from", "-0.25s"), ["t11"]),
        (("--from", "2023-11-14T22:13:22.5Z"), ["t10", "t11"]),
        (("--match", "tid=~[34]"), ["t3", "t4"]),
    ],
)
def test_a_timeline_is_cut(tmp_path, cut, expected):
    samples = [(f"t{i}", (1, 1000), {"timestamp": START_NS + i * SECOND // 4, "tid": i}) for i in range(12)]
    result = report(made_profiles.write(tmp_path / "p", samples, seconds=3), *cut)
    assert [row["name"] for row in result["rows"]] == expected
    assert sum(result["timeline"]["steps"]) == 1000 * len(expected)
    if cut[0] != "--match":
        assert result["durationNanos"] == len(expected) * SECOND // 4


def on_terminal(*arguments, columns):
    ours, theirs = pty.openpty()
    settings = {"TERM": "xterm", "LANG": "C.UTF-8", "COLUMNS": str(columns)}
    with subprocess.Popen([EVERPROF, *arguments], stdout=theirs, stderr=theirs, env=settings) as process:
        os.close(theirs)
        output = subprocess.run(["cat"], stdin=ours, capture_output=True, check=False).stdout
    os.close(ours)
    assert process.returncode == 0, output
    return output.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("view", [*VIEWS, ("--by", "who"), ("--by", "file"), ("--json",), "diff"])
def test_hostile_names_stay_text(tmp_path, view):
    hostile = "a\033]0;title\007\033[2J\r\n\x9b31m\u202e%s%n"
    samples = [([f"{hostile}@/{hostile}:1", hostile * 2], (5, SECOND), {"who": hostile})]
    types = [("samples", "count"), (hostile, hostile)]
    path = made_profiles.write(tmp_path / "p\033[2J", samples, types, program=hostile, comments=[hostile])
    arguments = ("diff", "--base", path, "--new", path) if view == "diff" else ("report", path, *view)
    text = re.sub(r"\033\[0(;\d+)*m", "", on_terminal(*arguments, columns=200))
    assert "title" in text
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
    assert "\u202e" not in text or view == ("--json",)


def test_long_and_wide_names_fit_the_terminal(tmp_path):
    path = write_cpu(tmp_path / "p", {"start_" + "漢" * 100 + "_end": 1})
    text = re.sub(r"\033\[[\d;]*m", "", on_terminal("report", path, columns=80))
    row = next(line for line in text.splitlines() if "start_" in line)
    assert "_end" in row
    assert len(row) + row.count("漢") <= 80


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_takes_odd_profiles(tmp_path, view):
    deep = [f"f{i % 7}" for i in range(20000)]
    odd = [(deep, (1, 1), {}), ([], (1, 5), {}), ("big@x:4294967295", (0, 2**61), {}), ("zero", (1, 0), {})]
    assert everprof("report", made_profiles.write(tmp_path / "p", odd, seconds=0), *view).stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("--sample-type", "alloc_space"), 1, "it has samples, cpu"),
        (("--by", "colour"), 1, "no sample has the label 'colour'"),
        (("--callers", "nobody"), 1, "no function with samples matches 'nobody'"),
        (("--focus", "nobody"), 1, "the patterns leave no sample"),
        (("--focus", "("), 2, "not a regular expression"),
        (("--from", "1s"), 1, "record with --timeline"),
        (("--from", "soon"), 2, "'soon' is not a time"),
        (("--match", "pid=1"), 1, "no sample is selected"),
        (("--tree", "--flame"), 2, "give one"),
        (("--store", "/nowhere"), 2, "not both"),
        (("-o", "flame.png"), 2, "use .svg or .html"),
        (("/",), 1, "name its files"),
    ],
)
def test_errors_name_the_cause(app, arguments, status, message):
    assert message in fails("report", app, *arguments, status=status)


@pytest.mark.parametrize("view", ["--callers", "--source"])
def test_a_pattern_without_a_match_prints_no_heading(app, view):
    assert not everprof("report", app, view, "nobody", status=1).stdout


def test_a_runaway_pattern_is_stopped(tmp_path):
    path = write_cpu(tmp_path / "p", {"a" * 60 + "!": 1})
    assert "takes too long" in fails("report", path, "--focus", "^(a+)+$")


def test_types_that_cannot_be_merged(app, tmp_path):
    heap = made_profiles.write(tmp_path / "heap", [("f", [1], {})], types=[("inuse_space", "bytes")])
    assert "inuse_space" in fails("report", app, heap)
