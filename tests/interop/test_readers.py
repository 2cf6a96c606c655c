"""What other programs write, everprof reads, and the other way round, with equal totals."""

import json
import os
import random
import shutil
import signal
import subprocess
from collections import Counter

import duckdb
import pyarrow.compute
import pyarrow.parquet
import pytest

from support import foreign_pprof, go_pprof, pprof
from support.everprof import EVERPROF, everprof, run, running, wait_until
from support.foreign_pprof import AWKWARD_NAMES, START_NS
from support.go import TOOLCHAINS, build_go, toolchain_id


@pytest.fixture(scope="module", params=TOOLCHAINS, ids=toolchain_id)
def toolchain(request):
    return request.param


@pytest.fixture(scope="module")
def go_profiles(toolchain, tmp_path_factory):
    """Two runs of a Go program that profiles itself."""
    folders = [tmp_path_factory.mktemp("go") for _ in range(2)]
    for folder in folders:
        run(build_go(toolchain, "selfprofiling"), cwd=folder)
    return folders


def sql(query, path):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.from_parquet(str(path)).create_view("samples")
        return database.sql(query).fetchall()


def arrow(path):
    table = pyarrow.parquet.read_table(path)
    table.validate(full=True)
    return table


def flat_values(top):
    return {name: flat for name, (flat, _) in top.rows.items() if flat}


@pytest.mark.parametrize(
    "name, sample_type",
    [
        ("cpu", "cpu"),
        ("cpu", "samples"),
        ("heap", "inuse_space"),
        ("allocs", "alloc_space"),
        ("goroutine", "goroutine"),
    ],
)
def test_every_reader_gets_the_totals_of_go_tool_pprof(toolchain, go_profiles, tmp_path, name, sample_type):
    sources = [folder / f"{name}.pb.gz" for folder in go_profiles]
    options = "-symbolize=none", f"-sample_index={sample_type}"
    expected = go_pprof.top(*options, *sources, toolchain=toolchain)
    assert expected.total > 0
    outputs = [
        word for end in ("pb.gz", "parquet", "folded", "speedscope.json") for word in ("-o", f"out.{end}")
    ]
    everprof("report", *sources, "--sample-type", sample_type, *outputs, cwd=tmp_path)

    assert go_pprof.top(*options, tmp_path / "out.pb.gz", toolchain=toolchain) == expected

    by_leaf = "select stack[1].function, sum(value) s from samples group by all having s > 0"
    assert dict(sql(by_leaf, tmp_path / "out.parquet")) == flat_values(expected)
    assert pyarrow.compute.sum(arrow(tmp_path / "out.parquet")["value"]).as_py() == expected.total

    folded = Counter()
    for line in (tmp_path / "out.folded").read_text().splitlines():
        stack, value = line.rsplit(" ", 1)
        folded[stack.split(";")[-1]] += int(value)
    assert folded == {name.replace(";", ":"): flat for name, flat in flat_values(expected).items()}

    (track,) = json.loads((tmp_path / "out.speedscope.json").read_text())["profiles"]
    assert sum(track["weights"]) == expected.total


def test_parquet_holds_what_a_recording_does(build, tmp_path):
    program = build("allocating.c", "-g")
    everprof("record", "--timeline", "-o", "out.pb.gz", "-o", "out.parquet", "--", program, cwd=tmp_path)
    profile, table = pprof.read(tmp_path / "out.pb.gz"), arrow(tmp_path / "out.parquet")
    times = table["time"].cast("int64").to_pylist()

    assert table.num_rows == len(profile.samples) > 100
    for sample, time_us, row in zip(
        profile.samples, times, table.drop_columns("time").to_pylist(), strict=True
    ):
        assert time_us == sample.labels.pop("timestamp") // 1000
        assert (row["duration_ns"], row["period"]) == (profile.duration_ns, profile.period)
        assert (row["type"], row["unit"], row["value"]) == ("cpu", "nanoseconds", sample.values[1])
        assert row["all_values"] == [("samples", sample.values[0]), ("cpu", sample.values[1])]
        assert dict(row["labels"]) == {key: str(value) for key, value in sample.labels.items()}
        for frame, got in zip(sample.frames, row["stack"], strict=True):
            assert (got["function"], got["file"], got["line"]) == (frame.name, frame.file, frame.line)
            assert (got["address"], got["inlined"]) == (frame.address, frame.inlined)
            if frame.mapping:
                assert (got["mapping"], got["build_id"]) == (frame.mapping.path, frame.mapping.build_id)
                assert got["file_offset"] == frame.address - frame.mapping.start + frame.mapping.offset


def many_samples():
    """Several row groups, with more names in each than two bytes can number."""
    pick = random.Random(1)
    return [([f"f{pick.randrange(90000)}" for _ in range(30)], [1, index + 1]) for index in range(20000)]


@pytest.mark.parametrize(
    "make_samples",
    [
        lambda: [],
        lambda: [([], [1, 10])],
        lambda: [([], [1, -10]), (["a"], [1, 2**62], {"k": "v", "n": -1}), ([], [1, 5], {"k": "w"})],
        lambda: [([name], [1, 10], {name: name}) for name in AWKWARD_NAMES],
        many_samples,
    ],
    ids=["empty", "no-stack", "mixed", "awkward", "many"],
)
def test_parquet_rows_read_back(tmp_path, make_samples):
    samples, path = make_samples(), tmp_path / "out.parquet"
    everprof("report", foreign_pprof.write(tmp_path / "in.pb.gz", samples), "-o", path)
    expected = [
        (names[::-1], values[1], {key: str(value) for key, value in dict(*labels).items()})
        for names, values, *labels in samples
    ]

    assert sql("select [f.function for f in stack], value, labels from samples", path) == expected
    assert sql("select distinct epoch_ns(time) from samples", path) == [(START_NS,)] * bool(samples)
    rows = arrow(path).select(["stack", "value", "labels"]).to_pylist()
    assert [
        ([f["function"] for f in row["stack"]], row["value"], dict(row["labels"])) for row in rows
    ] == expected


@pytest.mark.parametrize(
    "variable, library, written, sample_type, function",
    [
        ("CPUPROFILE", "libprofiler.so.0", "out", "cpu", "burn"),
        ("HEAPPROFILE", "libtcmalloc.so.4", "out.0001.heap", "inuse_space", "keep_blocks"),
    ],
)
def test_gperftools_profiles_get_names(build, tmp_path, variable, library, written, sample_type, function):
    program = shutil.copy(build("allocating.c"), tmp_path / "program")
    run(program, cwd=tmp_path, env={**os.environ, variable: "out", "LD_PRELOAD": library})
    everprof("report", written, "-o", "named.pb.gz", cwd=tmp_path)

    named = go_pprof.top(f"-sample_index={sample_type}", "-symbolize=none", tmp_path / "named.pb.gz")
    assert (
        named.total
        == go_pprof.top(f"-sample_index={sample_type}", "-symbolize=none", tmp_path / written).total
    )
    assert named.rows[function][1] > 0.8 * named.total

    # Such a profile has no build IDs, so a newer file may be another program.
    os.utime(program, (0, (tmp_path / written).stat().st_mtime + 10))
    result = everprof("report", written, "--format", "folded", cwd=tmp_path)
    assert "has changed since" in result.stderr
    assert "[program]" in result.stdout and function not in result.stdout


def test_go_tool_pprof_opens_every_export(toolchain, build, tmp_path):
    program, store = shutil.copy(build("allocating.c"), tmp_path / "program"), tmp_path / "store"

    def stored():
        listed = everprof("list", "--store", store, "--json", "--match", "comm=program", status=None)
        return listed.returncode == 0 and len(json.loads(listed.stdout)["profiles"]) >= 2

    with running("sh", "-c", f"while :; do {program}; done") as loop:
        options = "--pid", loop.pid, "--store", store, "--interval", "1s", "--listen", "none", "-F", "499"
        with running(EVERPROF, "agent", "--listen", "none", *options, stderr=subprocess.DEVNULL) as agent:
            wait_until(stored)
            agent.send_signal(signal.SIGTERM)
            assert agent.wait(30) == 0
    program.unlink()

    everprof("export", "--store", store, "-o", f"{tmp_path}/exported/")
    paths = list((tmp_path / "exported").glob("*.pb.gz"))
    assert len(paths) >= 2
    for path in paths:
        assert go_pprof.top(path, toolchain=toolchain).total == pprof.read(path).total(column=1)
