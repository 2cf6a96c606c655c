"""The files that -o writes. tests/interop has those checks that need DuckDB, Arrow or gperftools."""

import json
import re
import shutil
import xml.etree.ElementTree as xml

import pytest

from support import foreign_pprof, go_pprof, pprof
from support.everprof import everprof, fails
from support.foreign_pprof import AWKWARD_NAMES, START_NS

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def convert(tmp_path):
    def convert_samples(samples, format_name, *options, **header):
        source = foreign_pprof.write(tmp_path / "in.pb.gz", samples, **header)
        return everprof("report", source, "--format", format_name, *options).stdout

    return convert_samples


def boxes_of(picture):
    """{tooltip: (x, y, width)}"""
    return {
        group.find(f"{SVG}title").text: [
            float(group.find(f"{SVG}rect").get(key)) for key in ("x", "y", "width")
        ]
        for group in xml.fromstring(picture).iter(f"{SVG}g")
    }


def stacks_of(speedscope, track):
    frames = speedscope["shared"]["frames"]
    return [[frames[index]["name"] for index in stack] for stack in track["samples"]]


def test_folded_stacks_are_summed_and_sorted(convert):
    samples = [(["main", "b"], [1, 10], {"tid": 1}), (["main", "b"], [2, 20], {"tid": 2})]
    samples += [(["main"], [4, 40]), (["main", "a", "a"], [8, 80])]
    assert convert(samples, "folded") == "main 40\nmain;a;a 80\nmain;b 30\n"
    assert convert(samples, "folded", "--sample-type", "samples") == "main 4\nmain;a;a 8\nmain;b 3\n"


def test_speedscope_shows_a_timeline_thread_by_thread(convert):
    def at(name, tid, offset_ns):
        return ["main", name], [1, 10], {"tid": tid, "thread": "pool", "timestamp": START_NS + offset_ns}

    file = json.loads(convert([at("c", 8, 3), at("x", 7, 2), at("a", 8, 1), at("b", 8, 2)], "speedscope"))
    busy, quiet = file["profiles"]
    assert (busy["name"], busy["unit"], busy["endValue"]) == ("pool 8", "nanoseconds", 30)
    assert stacks_of(file, busy) == [["main", "a"], ["main", "b"], ["main", "c"]]
    assert (stacks_of(file, quiet), quiet["weights"]) == ([["main", "x"]], [10])


def test_svg_boxes_are_to_scale_and_omissions_are_announced(convert):
    samples = [
        (["main", "a"], [3, 750000]),
        (["main", "b"], [1, 249999]),
        (["main", "tiny", "tinier"], [1, 1]),
    ]
    picture = convert(samples, "svg")
    box = {tooltip.split()[0]: place for tooltip, place in boxes_of(picture).items()}
    assert sorted(box) == ["a", "all", "b", "main"]
    assert box["a"][1] == box["b"][1] > box["main"][1]
    assert box["a"][2] / box["main"][2] == pytest.approx(0.75, abs=0.002)
    assert box["b"][0] == pytest.approx(box["a"][0] + box["a"][2], abs=1.1)
    assert "too narrow to draw: 2" in picture


def test_names_stay_text(convert):
    samples = [(["main", name], [1, 10]) for name in AWKWARD_NAMES]

    lines = convert(samples, "folded").splitlines()
    assert len(lines) == len(samples)
    assert all(re.fullmatch(r"main;[^;\0-\x1f\x7f-\x9f]+ 10", line) for line in lines)

    file = json.loads(convert(samples, "speedscope"))
    assert [stack[1] for stack in stacks_of(file, file["profiles"][0])] == AWKWARD_NAMES

    picture = convert(samples, "svg")
    assert {element.tag.removeprefix(SVG) for element in xml.fromstring(picture).iter()} == {
        "svg",
        "style",
        "rect",
        "text",
        "g",
        "title",
    }
    assert any(tooltip.startswith(AWKWARD_NAMES[0]) for tooltip in boxes_of(picture))


def test_a_profile_without_samples_makes_valid_files(convert):
    assert convert([], "folded") == ""
    assert json.loads(convert([], "speedscope"))["profiles"][0]["samples"] == []
    assert boxes_of(convert([], "svg")) == {}


def test_julia_style_files_become_strict_ones(tmp_path):
    types = ("events", "count"), ("stack_depth", "count")
    samples = [(["top", "solve"], [1, 2])] * 3 + [(["top"], [1, 1])]
    source = foreign_pprof.write(tmp_path / "in.pb.gz", samples, types, default_type="events")
    everprof("report", source, source, "-o", tmp_path / "out.pb.gz")
    assert pprof.read(tmp_path / "out.pb.gz").total() == 8
    assert go_pprof.top(tmp_path / "out.pb.gz") == (8, {"solve": (6, 6), "top": (2, 8)})


def test_bad_input_leaves_an_existing_output_alone(tmp_path):
    source = foreign_pprof.write(tmp_path / "in.pb.gz", [(["main"], [1, 10])])
    source.write_bytes(source.read_bytes()[:-20])
    (tmp_path / "out.svg").write_text("earlier")
    assert "in.pb.gz: the gzip data is truncated" in fails("report", source, "-o", tmp_path / "out.svg")
    assert (tmp_path / "out.svg").read_text() == "earlier"


def test_go_tool_pprof_opens_a_recording_that_is_all_but_empty(tmp_path):
    everprof("record", "-F", "1", "-o", tmp_path / "out.pb.gz", "--", "true")
    assert go_pprof.top(tmp_path / "out.pb.gz").total == pprof.read(tmp_path / "out.pb.gz").total(column=1)


def test_go_tool_pprof_needs_no_binaries(build, tmp_path):
    program = shutil.copy(build("allocating.c"), tmp_path / "program")
    outputs = "-o", "all.pb.gz", "-o", "all.folded", "-o", "each/"
    everprof("record", *outputs, "--", "sh", "-c", "./program; ./program", cwd=tmp_path)
    program.unlink()

    whole = go_pprof.top(tmp_path / "all.pb.gz")
    each = list((tmp_path / "each").iterdir())
    assert len([path for path in each if re.fullmatch(r"program\.\d+\.pb\.gz", path.name)]) == 2
    assert whole.rows["burn"][1] > whole.total / 2
    assert whole.total == sum(go_pprof.top(path).total for path in each)
    assert whole.total == sum(
        int(line.split()[-1]) for line in (tmp_path / "all.folded").read_text().splitlines()
    )
