"""wall and mutex on the oldest kernel that is supported, and for a whole machine."""

import json
from pathlib import Path

import pytest

from support import guest, pprof
from support.everprof import EVERPROF


def test_wall_and_mutex(tmp_path, build):
    root = tmp_path / "root"
    guest.make_root(root, Path(__file__).with_name("waiting_init"), (EVERPROF, build("waiting.c")))
    guest.boot(guest.Kernel(), root, tmp_path)

    for log in "record.log", "agent.log":
        assert "refuses" not in (tmp_path / log).read_text()
    truth = json.loads((tmp_path / "truth.json").read_text())
    wall, mutex = pprof.read(tmp_path / "profile.pb.gz"), pprof.read(tmp_path / "profile.mutex.pb.gz")

    def time_in(profile, name):
        return profile.total(lambda sample: name in sample.names, 1)

    # Emulated passes are too few to divide a thread's time by. Its sum, and a steady thread's, are exact.
    (divider,) = {sample.labels["tid"] for sample in wall.samples if sample.labels["thread"] == "divider"}
    divided = wall.total(lambda sample: sample.labels["tid"] == divider, 1)
    assert divided == pytest.approx(truth["elapsed"], rel=0.2)
    assert time_in(wall, "stay_idle") > truth["elapsed"] / 2
    assert time_in(mutex, "wait_for_lock") == pytest.approx(truth["wait_for_lock"], rel=0.2)
    assert time_in(mutex, "stay_idle") == 0
    assert time_in(pprof.read(tmp_path / "deadlock.pb.gz"), "wait_for_lock") > 0
    assert {"wall", "mutex"} <= set((tmp_path / "list.txt").read_text().lower().split())
