"""JavaScript frames with the releases of Node that conda-forge has, on real work, and beside --cpu-prof."""

import json
from collections import Counter
from urllib.parse import unquote

import pytest

from support import conda
from support.node import (
    CHURNING,
    SPLIT,
    Checks,
    check_links,
    check_split,
    is_javascript,
    named_share,
    record,
    whole_share,
)


@pytest.fixture(scope="module", params=[20, 22, 24, 25, 26])
def node(request):
    return conda.environment(f"nodejs={request.param}") / "bin/node"


class TestRelease(Checks):
    pass


def test_maglev_has_lines_and_inlined_frames(node, tmp_path):
    if {"nodejs-20", "nodejs-22"} & set(node.parts):
        pytest.skip("this build has no Maglev")
    profile = record(tmp_path, "--", node, "--no-turbofan", SPLIT, 1)

    check_split(profile)
    assert profile.share(lambda sample: "spin" in sample.names, lambda sample: "round" in sample.names) > 0.9
    assert any(frame.inlined for sample in profile.samples for frame in sample.frames if is_javascript(frame))


def test_the_plain_sampler_is_not_misled_by_reused_code(node, tmp_path):
    profile = record(tmp_path, "--sampler", "perf", "--", node, *CHURNING, 3)

    assert len({number for sample in profile.samples for number in check_links(sample)}) > 10


def npm_ls(node, folder, *flags):
    """Lists npm's own dependencies."""
    npm = node.parent.parent / "lib/node_modules/npm"
    options = "--all", "--omit=dev", "--offline", "--no-update-notifier", f"--cache={folder / 'cache'}"
    command = node, *flags, npm / "bin/npm-cli.js", "ls", *options
    return record(folder, "--", *command, cwd=npm, status=None)


def test_npm_ls_is_whole_and_named(node, tmp_path):
    profile = npm_ls(node, tmp_path)
    print(f"{profile.total()} samples: {whole_share(profile):.2%} whole, {named_share(profile):.2%} named")

    assert profile.total(lambda sample: any("arborist" in frame.file for frame in sample.frames)) > 50
    assert whole_share(profile) > 0.99
    assert named_share(profile) > 0.99


def stacks_of_cpu_prof(path):
    """Each sample's JavaScript functions as (file, first line), the leaf first."""
    profile = json.loads(path.read_text())
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    parents = {child: node["id"] for node in profile["nodes"] for child in node.get("children", [])}
    for node in profile["samples"]:
        stack = []
        while node in parents:
            frame = frames[node]
            if frame["url"] and frame["lineNumber"] >= 0:
                stack.append((unquote(frame["url"].removeprefix("file://")), frame["lineNumber"] + 1))
            node = parents[node]
        if stack:
            yield stack


def shares(stacks, depth):
    stacks = [stack for stack in stacks if stack[0][0] != "node:internal/fs/promises"]
    counts = Counter(function for stack in stacks for function in set(stack[:depth]))
    return Counter({function: count / len(stacks) for function, count in counts.items()})


def test_npm_ls_is_as_cpu_prof_sees_it(node, tmp_path):
    """V8 samples by the wall clock. Stacks are left out where Node wakes a thread, and may lose its CPU."""
    profile = npm_ls(node, tmp_path, "--cpu-prof", f"--cpu-prof-dir={tmp_path}")
    theirs = list(stacks_of_cpu_prof(next(tmp_path.glob("*.cpuprofile"))))
    ours = [
        stack
        for sample in profile.samples
        if (stack := [(frame.file, frame.start_line) for frame in sample.user if is_javascript(frame)])
        and not any("Profiler" in name or "CollectGarbage" in name for name in sample.names)
        for _ in range(sample.values[0])
    ]

    for title, depth in ("self", 1), ("total", None):
        our, their = shares(ours, depth), shares(theirs, depth)
        gaps = sorted(abs(our[function] - share) for function, share in their.most_common(20))
        print(f"{title} shares of its top 20 differ by {gaps[10]:.1%} (median) and {gaps[-1]:.1%} at most")
        assert gaps[-1] < 0.1
