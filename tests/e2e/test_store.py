"""list and export, and the store under kills and a full disk."""

import csv
import json
import os
import re
import signal
import sqlite3
import subprocess
import threading

import pytest

from support import pprof
from support.everprof import EVERPROF, everprof, fails, running
from support.store import filling, listed, noise, stored_profiles

HOSTILE = '=cmd|"/c calc",\x1b[2J<b>\r'


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Six intervals from 2026-04-22T20:00:00Z, of two services."""
    path = tmp_path_factory.mktemp("history") / "store"
    with filling(path) as filler:
        for n in range(6):
            web = 7, {"service_name": "web", "zone": "north"}, {"main;serve": n + 1}
            filler.commit(10 * n, web, (0, {"service_name": HOSTILE}, {"main": 1}))
        filler.finish()
    return path


def metadata(folder):
    with open(folder / "metadata.csv", newline="") as file:
        return list(csv.DictReader(file))


def token_in(log):
    return re.findall(r"--page-token (\S+)", log)[-1]


def test_list_pages_as_json(store):
    page = json.loads(everprof("list", "--store", store, "--json", "--page-size", 5).stdout)
    assert len(page["profiles"]) == 5 and page["nextPageToken"]
    assert page["profiles"][2] == {
        "name": "3",
        "profileType": "CPU",
        "startTime": "2026-04-22T20:00:10Z",
        "duration": "10s",
        "labels": {"service_name": "web", "zone": "north", "pid": "7"},
        "deployment": {"target": "web", "labels": {"service_name": "web", "zone": "north"}},
    }
    assert page["profiles"][1]["deployment"]["target"] == HOSTILE
    assert [int(entry["name"]) for entry in listed(store, "--page-size", 5)] == list(range(1, 13))
    assert listed(store, "--type", "wall") == []


def test_list_selects_and_echoes_the_range(store):
    selection = (
        "--match",
        "zone!=north",
        "--from",
        "2026-04-22T20:00:10Z",
        "--to",
        "2026-04-22T22:00:30+02:00",
    )
    result = everprof("list", "--store", store, *selection, env={**os.environ, "TZ": "UTC"})
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["Name", "4", "6"]
    assert "\x1b" not in result.stdout
    assert "from 2026-04-22T20:00:10Z to 2026-04-22T20:00:30Z" in result.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--page-token", "3-00000000"], "page token"),
        (["--page-size", "1001"], "1000"),
        (["--from", "teatime"], "not a time"),
        (["--from", "-1m", "--to", "-2m"], "is empty"),
        (["--match", "web"], "KEY=VALUE"),
    ],
)
@pytest.mark.parametrize("command", ["list", "export"])
def test_wrong_usage(store, tmp_path, command, options, words):
    assert words in fails(command, "--store", store, *options, status=2, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_export_failures_name_their_cause(store, tmp_path):
    assert "no store" in fails("export", "--store", tmp_path, cwd=tmp_path)
    assert "no stored profile" in fails("export", "--store", store, "--match", "zone=x", cwd=tmp_path)
    (tmp_path / "metadata.csv").write_text("theirs")
    assert "not from an export" in fails("export", "--store", store, "-o", f"{tmp_path}/")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


def test_export_writes_files_and_text_cells(store, tmp_path):
    everprof("export", "--store", store, cwd=tmp_path)
    (folder,) = tmp_path.glob("profiles_[0-9]*")
    rows = metadata(folder)
    assert len(rows) == 12
    assert rows[10] == {
        "File": "profile000011.pb.gz",
        "Name": "11",
        "ProfileType": "CPU",
        "Target": "web",
        "Duration": "10s",
        "Labels": '{"service_name":"web","zone":"north","pid":"7"}',
    }
    assert pprof.read(folder / rows[10]["File"]).total(lambda sample: sample.labels["pid"] == 7) == 6
    assert rows[1]["Target"] == '\'=cmd|"/c calc",?[2J<b>?'
    assert json.loads(rows[1]["Labels"]) == {"service_name": HOSTILE}


def test_export_to_a_file_is_the_sum(store, tmp_path):
    everprof("export", "--store", store, "-o", tmp_path / "all.pb.gz")
    profile = pprof.read(tmp_path / "all.pb.gz")
    assert (profile.total(lambda sample: sample.labels.get("zone") == "north"), profile.total()) == (21, 27)


def test_export_resumes_after_a_torn_line_with_an_old_token(store, tmp_path):
    export = "export", "--store", store, "-o", f"{tmp_path}/"
    token = token_in(everprof(*export, "--max-profiles", 3, "--page-size", 2).stderr)
    everprof(*export, "--page-token", token, "--max-profiles", 4)
    os.truncate(tmp_path / "metadata.csv", (tmp_path / "metadata.csv").stat().st_size - 5)
    assert "holds an export already" in fails(*export)
    everprof(*export, "--page-token", token)
    assert [(row["File"], row["Name"]) for row in metadata(tmp_path)] == [
        (f"profile{n:06}.pb.gz", str(n)) for n in range(1, 13)
    ]


def numbered(filler, n):
    """Three profiles, whose totals are their sequence numbers plus 40."""
    profiles = [(1, {"service_name": "s"}, {"mark": 3 * n + i, **noise(40)}) for i in (1, 2, 3)]
    return filler.commit(10 * n, *profiles)


def test_export_is_interrupted_while_profiles_come_and_expire(tmp_path):
    store, folder = tmp_path / "store", tmp_path / "out"
    export = "export", "--store", store, "-o", f"{folder}/", "--page-size", 4
    token, intervals = "", iter(range(1000))
    with filling(store, max_bytes=256 << 10) as filler:
        for ending in [signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL]:
            for _ in range(15):
                numbered(filler, next(intervals))
            adding = threading.Thread(target=lambda: [numbered(filler, next(intervals)) for _ in range(5)])
            adding.start()
            with running(EVERPROF, *export, "--page-token", token, stderr=subprocess.PIPE, text=True) as run:
                log = run.stderr.readline()
                run.send_signal(ending)
                token = token_in(log + run.stderr.read())
            adding.join()
        assert filler.finish()["expired"] > 0
    everprof(*export, "--page-token", token)

    rows = metadata(folder)
    names = [int(row["Name"]) for row in rows]
    assert names == sorted(set(names))
    assert set(names) >= {int(entry["name"]) for entry in listed(store)}
    assert [row["File"] for row in rows] == sorted(file.name for file in folder.glob("*.pb.gz"))
    assert [pprof.read(folder / row["File"]).total() - 40 for row in rows] == names


def test_kills_leave_whole_intervals_and_no_stray_files(tmp_path):
    store, committed = tmp_path / "store", 0
    for life in range(6):
        with filling(store) as filler:
            committed = len(listed(store)) // 3 if life else 0
            numbered(filler, committed)
            threading.Timer(0.005 * life, filler.process.kill).start()
            try:
                while numbered(filler, committed + 1):
                    committed += 1
            except BrokenPipeError:
                filler.process.stdin = None

    stored = stored_profiles(store)
    assert len(stored) in (3 * committed + 3, 3 * committed + 6)
    assert [profile.total() - 40 for _, profile in stored] == list(range(1, len(stored) + 1))
    assert sorted(os.listdir(store)) == ["lock", "profiles.db", "profiles.db-shm", "profiles.db-wal"]
    assert sqlite3.connect(store / "profiles.db").execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_keeps_the_newest_profiles(tmp_path):
    on_small_disk = (
        "unshare",
        "--mount",
        "sh",
        "-c",
        f'mount -t tmpfs -o size=2m none {tmp_path} && exec "$@"',
        "sh",
    )
    with filling(tmp_path / "store", prefix=on_small_disk) as filler:
        for n in range(100):
            counts = filler.commit(300 * n, (1, {"service_name": "s"}, noise(1000)))
        assert counts["stored"] == 100 and counts["expired"] > 0

        enter = "nsenter", "--mount", "--target", filler.process.pid
        listing = subprocess.check_output(
            [str(word) for word in (*enter, EVERPROF, "list", "--json", "--store", tmp_path / "store")]
        )
        assert json.loads(listing)["profiles"][-1]["startTime"] == "2026-04-23T04:15:00Z"
        filler.finish()
