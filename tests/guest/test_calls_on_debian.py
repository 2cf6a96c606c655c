"""calls. Before Linux 6.6 each probe is a perf event."""

import pytest

from support.calls import counts

pytestmark = pytest.mark.usefixtures("needs_bpf")


def test_counts_of_threads_are_exact(machine):
    machine.run("everprof record --type calls --probe 'parse_*' -- calling threads 4000")
    profile = machine.profile()
    assert counts(profile, 2) == {
        ("parse_digit", "parse_number"): 4000,
        ("parse_number", "read_header"): 1000,
        ("parse_number", "read_body"): 3000,
    }
    assert any(not sample.truncated and "read_all" in sample.names for sample in profile.samples)


def test_counts_of_children_are_exact(machine):
    machine.run("everprof record --type calls --probe 'parse_*' --probe-reach file -- calling children 100")
    assert counts(machine.profile()) == {"parse_digit": 1000, "parse_number": 1000}


def test_many_probes_need_the_newer_links(kernel, machine):
    result = machine.run("everprof record --type calls --probe 'str*' -- calling plain 1", status=None)
    if kernel.version >= (6, 6):
        assert result.returncode == 0
        assert "calls: probed" in result.stderr
    else:
        assert (result.returncode, result.stdout) == (125, "")
        assert "lacks the uprobe_multi" in result.stderr
        assert "the limit is 32" in result.stderr
