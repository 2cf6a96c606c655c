"""heap on the oldest kernel that is supported, where each probe is a perf event."""

import json
from pathlib import Path

from support import guest, pprof
from support.everprof import EVERPROF
from support.heap import ALLOC_SPACE, C_PLACES, OPERATOR_PLACES, TRUE_AMOUNTS, amounts


def test_heap(tmp_path, build):
    root = tmp_path / "root"
    operators = build("heap/operators.cc", "-Wl,--no-as-needed", "-ltcmalloc_minimal", compiler="g++")
    guest.make_root(root, Path(__file__).with_name("heap_init"), (EVERPROF, build("heap/sites.c"), operators))
    guest.boot(guest.Kernel(), root, tmp_path)

    for log in tmp_path.glob("*.log"):
        assert "leaves out" not in log.read_text()
    for name, places in ("sites", C_PLACES), ("operators", OPERATOR_PLACES):
        profile = pprof.read(tmp_path / f"{name}.pb.gz")
        assert {place: amounts(profile, place) for place in places} == dict.fromkeys(places, TRUE_AMOUNTS)
    assert (tmp_path / "caught.txt").read_text() == "60\n"

    truth, threads = json.loads((tmp_path / "truth.json").read_text()), pprof.read(tmp_path / "threads.pb.gz")
    assert {place: amounts(threads, place)[ALLOC_SPACE] for place in truth} == truth
    assert "heap" in (tmp_path / "list.txt").read_text().lower()
    assert (tmp_path / "status.txt").read_text() == "0\n"
