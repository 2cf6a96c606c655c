"""calls on the oldest kernel that is supported, which sets its uprobes one by one."""

from pathlib import Path

from support import guest, pprof
from support.calls import counts
from support.everprof import EVERPROF


def test_exact_counts_and_the_limit(tmp_path, build):
    root = tmp_path / "root"
    guest.make_root(root, Path(__file__).with_name("calls_init"), (EVERPROF, build("calling.c")))
    guest.boot(guest.Kernel(), root, tmp_path)

    assert "wrote" in (log := (tmp_path / "threads.log").read_text()), log
    threads = pprof.read(tmp_path / "threads.pb.gz")
    assert counts(threads, 2) == {
        ("parse_digit", "parse_number"): 4000,
        ("parse_number", "read_header"): 1000,
        ("parse_number", "read_body"): 3000,
    }
    assert any(not sample.truncated and "read_all" in sample.names for sample in threads.samples)
    assert counts(pprof.read(tmp_path / "children.pb.gz")) == {"parse_digit": 1000, "parse_number": 1000}

    if "lacks the uprobe_multi" in (many := (tmp_path / "many.log").read_text()):
        assert "the limit is 32" in many
        assert (tmp_path / "many.status").read_text() == "125\n"
        assert not (tmp_path / "many.out").read_text()
    else:
        assert "calls: probed" in many
