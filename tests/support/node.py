"""Checks of JavaScript frames that every release of Node must pass."""

import math
import re
import subprocess
from pathlib import Path

import pytest

from support import pprof
from support.everprof import PROGRAMS, everprof, run, running

SPLIT = PROGRAMS / "node/split.js"
CHURN = PROGRAMS / "node/churn.mjs"
CHURNING = "--expose-gc", "--compact-on-every-full-gc", CHURN
SHARES = {"half": 0.5, "third": 0.3, "fünftel": 0.2}
UNNAMED = "[unknown JavaScript]", "[generated code]"
INTERPRETER = "Builtins_InterpreterEntryTrampoline"
LINES = {
    found[1]: number
    for number, text in enumerate(SPLIT.read_text().splitlines(), 1)
    if (found := re.search(r"// line: (.+)", text))
}

# Without the last flag, V8 keeps no lines for code that it does not optimize.
INTERPRETED = "--max-lazy", "--no-opt", "--no-maglev", "--no-sparkplug", "--no-enable-lazy-source-positions"
BASELINE = "--no-opt", "--no-maglev", "--always-sparkplug", "--no-enable-lazy-source-positions"


def record(folder, *arguments, **options):
    everprof("record", "-o", folder / "node.pb.gz", *arguments, **options)
    return pprof.read(folder / "node.pb.gz")


def is_javascript(frame):
    return frame.file.endswith("js") or frame.file.startswith("node:")


def is_spinning(sample):
    return "spin" in sample.names


def named_share(profile):
    """The interpreter is rightly the leaf while it builds a frame. Further up, it stands for a function."""
    named = unnamed = 0
    for sample in profile.samples:
        names = [frame.name for frame in sample.user]
        named += sample.values[0] * sum(map(is_javascript, sample.user))
        unnamed += sample.values[0] * (sum(map(names.count, UNNAMED)) + names[1:].count(INTERPRETER))
    return named / (named + unnamed)


def whole_share(profile):
    """Of the samples that have a user stack: those of exec and exit have none."""
    return profile.share(lambda sample: sample.whole, lambda sample: sample.user)


def check_split(profile, file=SPLIT, with_lines=True):
    def chain_of(sample):
        own = [frame for frame in sample.frames[::-1] if frame.file == str(file)]
        return [(frame.name, frame.line if with_lines else 0) for frame in own[1:5]]

    count = profile.total(is_spinning)
    assert count > 100
    assert profile.share(lambda sample: sample.whole, is_spinning) > 0.99
    assert (
        profile.share(lambda sample: sample.calls("main", "Builtins_ArrayMap", "round"), is_spinning) > 0.95
    )
    for name, expected in SHARES.items():
        places = ("main", "main"), ("round", f"round {name}"), (name, name), ("spin", "spin")
        chain = [(function, LINES[mark] if with_lines else 0) for function, mark in places]
        share = profile.share(lambda sample, chain=chain: chain_of(sample) == chain, is_spinning)
        assert share == pytest.approx(expected, abs=4 * math.sqrt(expected * (1 - expected) / count) + 0.03)

    mixing = [frame for sample in profile.samples for frame in sample.frames if frame.name == "mix"]
    assert {(frame.file, frame.start_line) for frame in mixing} == {(str(file), LINES["mix"] - 1)}
    assert LINES["mix"] in {frame.line for frame in mixing}
    return mixing


def check_links(sample):
    """Returns the numbers of the generated functions in a sample of CHURN."""
    links = [frame for frame in sample.frames[::-1] if re.fullmatch(r"link\d+", frame.name)]
    numbers = [int(frame.name.removeprefix("link")) for frame in links]

    assert [frame.file for frame in links] == [f"/links/{number}.js" for number in numbers], links
    assert len({number // 4 for number in numbers}) <= 1 and numbers == sorted(set(numbers)), sample.names
    return numbers


class Checks:
    """A test module inherits these and provides the fixture `node`, the program's path."""

    def test_a_command_has_its_names_lines_and_shares(self, node, tmp_path):
        mixing = check_split(record(tmp_path, "--", node, SPLIT, 1))
        assert any(frame.inlined for frame in mixing)

    @pytest.mark.parametrize("flags", [INTERPRETED, BASELINE], ids=["interpreted", "baseline"])
    def test_unoptimized_frames(self, node, flags, tmp_path):
        profile = record(tmp_path, "--", node, *flags, SPLIT, 0.7)

        def is_in_builtin(sample):
            return is_spinning(sample) and sample.frames[0].name.startswith("Builtins_")

        assert not any(frame.inlined for frame in check_split(profile))
        assert profile.share(is_in_builtin, is_spinning) > 0.2
        assert profile.share(lambda sample: sample.user[1].name in ("spin", "mix"), is_in_builtin) > 0.95

    def test_a_worker_thread(self, node, tmp_path):
        profile = record(tmp_path, "--", node, SPLIT, 1, "worker")
        check_split(profile)
        assert profile.share(lambda sample: "node::Start" in sample.names, is_spinning) == 0

    def test_the_plain_sampler(self, node, tmp_path):
        check_split(record(tmp_path, "--sampler", "perf", "--", node, SPLIT, 1), with_lines=False)

    def test_attaching_to_a_container(self, node, tmp_path):
        """Node and the script are at paths that only the container has."""
        inside = tmp_path / "inside"
        inside.mkdir()
        # Maglev gets to compile `main` here, and V8's own lines are wrong in a loop that it has peeled.
        peels = "--maglev-loop-peeling" in run(node, "--v8-options").stdout
        command = f"prefix/bin/{node.name} {'--no-maglev-loop-peeling' if peels else ''} {SPLIT.name} 600"
        script = f"""mount -t tmpfs none {inside} && cd {inside} && mkdir prefix && cp {SPLIT} . &&
            mount --rbind {node.parent.parent} prefix && exec {command}"""
        container = "unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", script

        with running(*container, stdout=subprocess.PIPE) as outer:
            assert outer.stdout.readline() == b"ready\n"
            pid = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
            for seconds in 1, 4, 16:  # on a busy machine, a second is not enough
                profile = record(tmp_path, "-p", pid, "-d", f"{seconds}s")
                if profile.total(is_spinning) > 400:
                    break
        check_split(profile, inside / SPLIT.name)

    def test_moved_and_reused_objects_never_give_a_wrong_name(self, node, tmp_path):
        profile = record(tmp_path, "--", node, *CHURNING, 1.5)
        seen = set()

        for sample in profile.samples:
            numbers = check_links(sample)
            assert not numbers or "runChain" in sample.names or set(UNNAMED) & set(sample.names), sample.names
            seen.update(numbers)
        assert len(seen) > 10
        assert whole_share(profile) > 0.99
        assert named_share(profile) > 0.9

        def is_matching(sample):
            return "[regular expression]" in sample.names

        assert profile.total(lambda sample: sample.whole and is_matching(sample) and "match" in sample.names)
        assert profile.share(lambda s: "hash" in s.names, lambda s: "SHA256_Update" in s.names) > 0.8
        assert {f.file for s in profile.samples for f in s.frames if f.name == "sortWords"} == {str(CHURN)}
