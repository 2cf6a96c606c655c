"""Java programs, and the checks that every release of HotSpot must pass."""

import math
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import pprof
from support.everprof import EVERPROF, PROGRAMS, run, running

SOURCES = PROGRAMS / "java"
DEBIAN_JDK = Path("/usr/lib/jvm/java-17-openjdk-amd64")
UNKNOWN = "[unknown Java code]", "[generated code]"
SHARES = {"half": 0.5, "third": 0.3, "fifth": 0.2}


@dataclass
class Jdk:
    home: Path
    classes: Path

    @classmethod
    def at(cls, home, classes):
        """Compiles the test programs."""
        run(home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", classes, *SOURCES.glob("*.java"))
        return cls(home, classes)

    @property
    def release(self):
        return int(re.search(r"\d+", run(self.home / "bin/java", "--version").stdout)[0])

    def command(self, program, *arguments, flags=()):
        return self.home / "bin/java", *flags, "-cp", self.classes, f"com.example.{program}", *arguments


def record(folder, *arguments, prefix=()):
    """Returns the profile, and what was printed."""
    result = run(*prefix, EVERPROF, "record", "-F", 999, *arguments, cwd=folder, timeout=600)
    return pprof.read(folder / "profile.pb.gz"), result.stderr


def line_of(program, comment):
    lines = (SOURCES / f"{program}.java").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def is_java(sample):
    return any(frame.file.endswith(".java") or frame.name in UNKNOWN for frame in sample.frames)


def is_mixing(sample):
    return sample.user and sample.user[0].name == "com.example.Shares.mix"


def places(sample):
    """Of the test programs' frames, from the outermost on."""
    prefix = "com.example."
    return [(f.name.removeprefix(prefix), f.line) for f in sample.frames[::-1] if f.name.startswith(prefix)]


def named_share(profile):
    def count(where):
        return sum(s.values[0] for s in profile.samples for frame in s.frames if where(frame))

    named = count(lambda frame: frame.file.endswith(".java"))
    return named / (named + count(lambda frame: frame.name in UNKNOWN))


def check_shares(profile):
    assert profile.total(is_mixing) > 100
    assert profile.share(lambda sample: sample.whole, is_mixing) > 0.99
    for name, expected in SHARES.items():
        chain = [
            ("Shares.main", line_of("Shares", "main")),
            ("Shares.outer", line_of("Shares", "outer")),
            ("Shares.middle", line_of("Shares", f"calls {name}")),
            (f"Shares.{name}", line_of("Shares", name)),
        ]
        error = math.sqrt(expected * (1 - expected) / profile.total(is_mixing))
        share = profile.share(lambda sample, chain=chain: places(sample)[:-1] == chain, is_mixing)
        assert share == pytest.approx(expected, abs=4 * error + 0.02)

    loop = line_of("Shares", "loop"), line_of("Shares", "body")
    assert profile.share(lambda sample: sample.user[0].line in loop, is_mixing) > 0.95
    assert profile.share(lambda sample: "JavaMain" in sample.names, is_mixing) > 0.99
    assert {sample.user[0].file for sample in profile.samples if is_mixing(sample)} == {
        "com/example/Shares.java"
    }


def write_sources(folder, count):
    """Work for javac: generics, lambdas and streams. Returns the files."""
    for number in range(count):
        (folder / f"Unit{number}.java").write_text(f"""
            import java.util.*;
            import java.util.stream.*;
            class Unit{number}<T extends Comparable<T>> {{
                Map<Integer, List<String>> group(List<T> items) {{
                    return items.stream().sorted().map(item -> item + "{number}")
                        .collect(Collectors.groupingBy(String::length));
                }}
                int count() {{ return new Unit{number // 2}<String>().group(List.of("a")).size(); }}
            }}""")
    return sorted(folder.glob("Unit*.java"))


class Checks:
    """A test module inherits these and provides the fixture `jdk`."""

    def test_a_command_has_its_names_lines_and_shares(self, jdk, tmp_path):
        check_shares(record(tmp_path, *jdk.command("Shares", 0.6))[0])

    def test_interpreted_frames_with_the_plain_sampler(self, jdk, tmp_path):
        profile, _ = record(tmp_path, "--sampler", "perf", *jdk.command("Shares", 0.5, flags=["-Xint"]))
        check_shares(profile)
        assert profile.share(lambda sample: sample.user[0].line == line_of("Shares", "body"), is_mixing) > 0.3

    def test_attaching_to_a_container_finds_inlined_frames(self, jdk, tmp_path):
        """The JDK is at a path that only the container has."""
        inside = tmp_path / "jdk"
        inside.mkdir()
        eager = (
            "-XX:CompileThresholdScaling=0.05",
            "-XX:CompileCommand=quiet",
            "-XX:CompileCommand=inline,*.mix",
        )
        command = Jdk(inside, jdk.classes).command("Shares", 600, flags=eager)
        script = f'mount --bind {jdk.home} {inside} && LD_LIBRARY_PATH={jdk.home.parent} exec "$@"'
        container = "unshare", "-mpf", "--mount-proc", "sh", "-c", script, "sh"

        with running(*container, *command, stdout=subprocess.PIPE) as outer:
            assert outer.stdout.readline() == b"ready\n"
            pid = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
            for seconds in 1, 4, 16:  # on a busy machine, a second is not enough
                profile, _ = record(tmp_path, "-p", pid, "-d", f"{seconds}s")
                inlined = profile.total(lambda sample: is_mixing(sample) and sample.user[0].inlined)
                if inlined > 200:
                    break
        assert inlined > 200
        check_shares(profile)

    def test_jni_goes_both_ways(self, jdk, build, tmp_path):
        include = jdk.home / "include"
        library = build("java/native.c", "-shared", "-fPIC", f"-I{include}", f"-I{include}/linux")
        profile, _ = record(tmp_path, *jdk.command("Native", 0.4, library))
        down = "com.example.Native.main", "com.example.Native.down", "Java_com_example_Native_down"
        up = "JVM call_stub", "com.example.Native.up", "com.example.Shares.half"

        assert profile.share(lambda s: s.whole and s.calls(*down), lambda s: "burn_in_c" in s.names) > 0.97
        assert profile.share(lambda s: s.whole and s.calls(*down) and s.calls(*up), is_mixing) > 0.97

    def test_a_deoptimized_frame_keeps_its_line(self, jdk, tmp_path):
        flags = "-Xbatch", "-XX:CompileCommand=dontinline,*Deoptimized.below"
        command = jdk.command("Deoptimized", 0.3, flags=flags)
        profile, _ = record(tmp_path, *command)
        place = "Deoptimized.voided", line_of("Deoptimized", "voided")

        assert profile.share(lambda sample: sample.whole and place in places(sample), is_mixing) > 0.97

    def test_reused_addresses_never_give_an_earlier_name(self, jdk, tmp_path):
        flags = "-Xbatch", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=4m"
        profile, _ = record(tmp_path, *jdk.command("Churn", 1, flags=flags))
        pairs = [
            (found[0], sample.labels["thread"])
            for sample in profile.samples
            for name in sample.names
            if (found := re.search(r"Copy\d+", name))
        ]

        assert len(set(pairs)) > 2
        assert [(copy, thread) for copy, thread in pairs if copy != thread] == []

    def test_an_unknown_release_keeps_its_native_frames(self, jdk, build, tmp_path):
        agent = build("java/falsify.c", "-shared", "-fPIC")
        flag = f"-agentpath:{agent}=Abstract_VM_Version::_vm_major_version"
        profile, printed = record(tmp_path, *jdk.command("Shares", 0.2, flags=[flag]))

        assert len(re.findall(rf"HotSpot {jdk.release}\S* is not supported", printed)) == 1
        assert profile.total(lambda sample: "[generated code]" in sample.names) > 50
        assert profile.total(lambda sample: sample.whole and "JavaMain" in sample.names) > 0
        assert not any(places(sample) for sample in profile.samples)

    @pytest.mark.parametrize(
        "field", ["Method::_constMethod", "CodeHeap::_segmap", "ConstantPool::_pool_holder"]
    )
    def test_garbage_gives_placeholders(self, jdk, build, tmp_path, field):
        agent = build("java/falsify.c", "-shared", "-fPIC")
        profile, _ = record(tmp_path, *jdk.command("Shares", 0.2, flags=[f"-agentpath:{agent}={field}"]))

        assert profile.total(lambda sample: UNKNOWN[0] in sample.names) > 50
        assert not any(frame.file.endswith(".java") for sample in profile.samples for frame in sample.frames)
