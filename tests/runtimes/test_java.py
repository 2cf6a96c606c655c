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


def test_javac_is_whole_named_and_as_flight_recorder_sees_it(jdk, tmp_path):
    recording = tmp_path / "javac.jfr"
    flags = (
        f"-J-XX:StartFlightRecording=settings=profile,filename={recording}",
        "-J-XX:FlightRecorderOptions=stackdepth=2048",
    )
    profile, _ = java.record(tmp_path, jdk.home / "bin/javac", *flags, *java.write_sources(tmp_path, 300))
    assert profile.share(lambda sample: sample.whole, java.is_java) > 0.99
    assert java.named_share(profile) > 0.99

    # Flight Recorder samples only threads that run Java code.
    main = "com.sun.tools.javac.Main.main"
    theirs = [stack for stack in flight_recorder_stacks(jdk, recording) if main in stack]
    counts = Counter(name for stack in theirs for name in set(stack) if "$$Lambda" not in name)

    def runs_java(sample):
        return main in sample.names and sample.frames[0].file.endswith(".java")

    differences = [
        abs(profile.share(lambda sample, name=name: name in sample.names, runs_java) - count / len(theirs))
        for name, count in counts.most_common(40)
    ]
    print(f"{len(theirs)} samples; the 40 top totals differ by {max(differences):.1%} at most")
    assert max(differences) < 0.05 + 2 / len(theirs) ** 0.5
