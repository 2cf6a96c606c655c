"""Java frames with the releases of HotSpot that conda-forge has, on real work, and beside Flight Recorder."""

import json
from collections import Counter

import pytest

from support import conda, java
from support.everprof import run


@pytest.fixture(scope="module", params=[11, 17, 21, 22, 23, 24, 25])
def jdk(request, tmp_path_factory):
    home = conda.environment(f"openjdk={request.param}") / "lib/jvm"
    return java.Jdk.at(home, tmp_path_factory.mktemp("classes"))


class TestRelease(java.Checks):
    pass


def test_a_virtual_thread_stands_on_its_carrier(jdk, tmp_path):
    if jdk.release < 21:
        pytest.skip("virtual threads came with release 21")
    profile, _ = java.record(tmp_path, *jdk.command("Virtual", 1))

    def is_mounted(sample):
        return sample.whole and "jdk.internal.vm.Continuation.run" in sample.names

    def is_complete_or_marked(sample):
        depth = sample.names.count("com.example.Virtual.descend")
        return depth == 11 or "[virtual thread's frames in the heap]" in sample.names

    assert profile.share(is_mounted, java.is_mixing) > 0.98
    assert profile.share(is_complete_or_marked, java.is_mixing) > 0.98


def flight_recorder_stacks(jdk, path):
    command = (
        jdk.home / "bin/jfr",
        "print",
        "--json",
        "--stack-depth",
        2048,
        "--events",
        "jdk.ExecutionSample",
    )
    for event in json.loads(run(*command, path, timeout=600).stdout)["recording"]["events"]:
        methods = [frame["method"] for frame in event["values"]["stackTrace"]["frames"]]
        yield [f"{method['type']['name'].replace('/', '.')}.{method['name']}" for method in methods]


def shares(stacks, depth):
    """Lambdas' classes are left out, as their names differ."""
    counts = Counter(name for stack in stacks for name in set(stack[:depth]) if "$$Lambda" not in name)
    return Counter({name: count / len(stacks) for name, count in counts.items()})


def test_javac_is_whole_named_and_as_flight_recorder_sees_it(jdk, tmp_path):
    recording = tmp_path / "javac.jfr"
    flags = (
        f"-J-XX:StartFlightRecording=settings=profile,filename={recording}",
        "-J-XX:FlightRecorderOptions=stackdepth=2048",
    )
    profile, _ = java.record(tmp_path, jdk.home / "bin/javac", *flags, *java.write_sources(tmp_path, 150))
    whole, named = profile.share(lambda sample: sample.whole, java.is_java), java.named_share(profile)
    print(f"{profile.total(java.is_java)} Java stacks, {whole:.2%} whole; {named:.2%} of frames named")
    assert whole > 0.99 and named > 0.99

    # Flight Recorder samples only threads that run Java code.
    main = "com.sun.tools.javac.Main.main"
    theirs = [stack for stack in flight_recorder_stacks(jdk, recording) if main in stack]
    ours = [
        sample.names
        for sample in profile.samples
        for _ in range(sample.values[0])
        if main in sample.names and sample.frames[0].file.endswith(".java")
    ]
    print(f"{len(ours)} samples, and {len(theirs)} by Flight Recorder")
    for title, depth, count in ("total", None, 40), ("self", 1, 10):
        our, their = shares(ours, depth), shares(theirs, depth)
        worst = max(abs(our[name] - share) for name, share in their.most_common(count))
        print(f"{title}: its {count} top functions differ by {worst:.1%} at most")
        assert worst < 0.05 + 2 / len(theirs) ** 0.5
