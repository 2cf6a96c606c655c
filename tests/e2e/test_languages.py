"""A frame's language in the views, and on its way through files, the store and the protocols."""

import json
import re

import pytest

from support import made_profiles, pprof
from support.everprof import everprof
from support.receivers import grpc_receiver, http_receiver, read_otlp, read_parca
from support.shipments import made, ship

STACK = (
    "start;[interpreted:python]serve@/app/web.py:3;[interpreted:python]Job.run@/app/job.py:9;"
    "[jit:java]com.example.Main.work@Main.java:5;[jit:javascript]draw@/app/ui.js:2;"
    "[jit:julia]solve@/app/s.jl:1;[jit:cobol]pay;main.serve@main.go:4"
)
LANGUAGES = {
    "start": None,
    "serve": "python",
    "Job.run": "python",
    "com.example.Main.work": "java",
    "draw": "javascript",
    "solve": "julia",
    "pay": None,
    "main.serve": "go",
}


@pytest.fixture
def path(tmp_path):
    return made_profiles.write_cpu(tmp_path / "mixed.pb.gz", {STACK: 1})


def rows(*arguments):
    return {row["name"]: row for row in json.loads(everprof("report", "--json", *arguments).stdout)["rows"]}


def mappings(profile):
    return {frame.name: frame.mapping.path for sample in profile.samples for frame in sample.frames}


def test_json_has_languages_after_a_merge(path, tmp_path):
    everprof("report", path, path, "-o", tmp_path / "merged.pb.gz")
    assert {name: row.get("language") for name, row in rows(tmp_path / "merged.pb.gz").items()} == LANGUAGES


def test_groups(path):
    assert {"[interpreted:python]", "[jit:java]", "app"} < set(rows("--by", "object", path))
    assert {"[web.py]", "Job", "com.example.Main", "[ui.js]", "[jit:cobol]"} < set(
        rows("--by", "class", path)
    )


def test_svg_has_a_colour_for_each_language(path, tmp_path):
    everprof("report", path, "-o", tmp_path / "flame.svg")
    text = (tmp_path / "flame.svg").read_text()
    legend = dict(re.findall(r'height="11" fill="(#\w+)"/><text[^>]*>([^<]*)', text))
    assert sorted(legend.values()) == ["Go", "JIT", "Java", "JavaScript", "Julia", "Python", "native"]


def test_otlp_frame_types(tmp_path):
    with http_receiver() as receiver:
        ship(tmp_path, {"kind": "otlp", "url": receiver.url}, made(tmp_path, "cpu", {}, {STACK: 1}))
    request = read_otlp(receiver.taken[0])
    assert {
        request.names(location)[0]: request.attributes(location).get("profile.frame.type")
        for location in request.tables["location"][1:]
    } == {
        **LANGUAGES,
        "start": "native",
        "serve": "cpython",
        "Job.run": "cpython",
        "com.example.Main.work": "jvm",
        "draw": "v8js",
    }


def test_pprof_collectors_get_the_mappings(tmp_path):
    shipment = made(tmp_path, "cpu", {"service_name": "web"}, {STACK: 1})
    with grpc_receiver() as receiver:
        ship(tmp_path, {"kind": "parca", "url": receiver.url, "transport": "grpc"}, shipment)
    ((_, profile),) = read_parca(receiver.taken[0])
    assert mappings(profile) == mappings(pprof.read(shipment.path))
