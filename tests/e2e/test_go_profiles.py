"""heap, mutex, block and goroutine of Go programs, from their runtime's records."""

import contextlib
import functools
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from support import pprof
from support.configured import configured, labels_of, replace_file
from support.everprof import EVERPROF, everprof, running, wait_until
from support.go import TOOLCHAINS, build_go, toolchain_id
from support.go_records import (
    PIPES,
    TYPES,
    Recording,
    ask,
    assert_agreement,
    by_stack,
    held,
    own_profiles,
    record_both,
)
from support.store import NO_PROXY, listed, stored_profiles

every_toolchain = pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=toolchain_id)
NEWEST = TOOLCHAINS[-1]
PARKED = 40


def records(toolchain=NEWEST):
    """Up to Go 1.19 the standard library comes compiled, and net/http costs nothing."""
    return build_go(toolchain, "records", "-ldflags=-s -w", *["-tags=served"] * (toolchain.release < 20))


@functools.cache
def both(toolchain):
    folder = tempfile.mkdtemp(dir=records(toolchain).parent)
    return record_both(records(toolchain), Path(folder))


def under(prefix):
    return lambda sample: any(name.startswith(prefix) for name in sample.names)


@every_toolchain
def test_a_stripped_program_agrees_with_its_own_profiles(toolchain):
    assert_agreement(*both(toolchain))
    assert not any(words in both(toolchain)[0].log for words in ("keeps no", "skipped", "not a Go program"))


@every_toolchain
def test_goroutines_have_their_states_and_whole_stacks(toolchain):
    profile = both(toolchain)[0]["goroutine"]
    parked = [sample for sample in profile.samples if under("main.park")(sample)]

    assert profile.total(under("main.park")) == PARKED
    assert all(sample.whole for sample in parked)
    for sample in parked:
        assert sample.labels["state"] == ("syscall" if "main.parkInSyscall" in sample.names else "sleeping")
    assert (
        profile.total(under("main.main")) + profile.total(lambda s: s.calls("runtime.main", "[running]")) == 1
    )
    assert not profile.total(under("runtime.gcBgMarkWorker"))


@every_toolchain
def test_a_stack_that_the_runtime_has_cut_says_so(toolchain):
    heap = both(toolchain)[0]["heap"]

    assert heap.share(lambda sample: sample.truncated, lambda s: s.names.count("main.workDiscard") > 3) == 1
    assert heap.share(lambda sample: sample.whole, under("main.workKeep")) == 1
    assert "--quality" not in both(toolchain)[0].log


def test_a_running_goroutine_gets_no_stale_stack(tmp_path):
    with running(records(), **PIPES) as process:
        ask(process, "spin")
        with Recording(process, tmp_path, ["goroutine"]) as ours:
            pass

    (spinner,) = filter(under("main.spin"), ours["goroutine"].samples)
    if spinner.labels["state"] == "running":
        assert spinner.names == ["[running]", "main.spin"]
    else:
        assert spinner.labels["state"] == "runnable" and spinner.whole


def test_goroutines_beyond_the_limit_are_weighed(tmp_path):
    with running(records(), **PIPES) as process:
        ask(process, "crowd 70000")
        with Recording(process, tmp_path, ["goroutine"]) as ours:
            pass

    assert ours["goroutine"].total() == pytest.approx(70000, abs=100)
    assert "more than 65536 goroutines" in ours.log


def test_a_command_keeps_its_last_reading_also_with_the_plain_sampler(tmp_path):
    command = EVERPROF, "record", "--sampler", "perf", "--type", "goroutine", "--", records()
    output = tmp_path / "profile.pb.gz"

    def has_all():
        recorder.send_signal(signal.SIGUSR1)  # has the file written
        return (
            output.exists()
            and output.stat().st_size
            and pprof.read(output).total(under("main.park")) == PARKED
        )

    with running(*command, cwd=tmp_path, stderr=subprocess.DEVNULL, **PIPES) as recorder:
        ask(recorder, "park")
        wait_until(has_all, pause=0.1)
        ask(recorder, "quit")
        assert recorder.wait(60) == 0
    assert pprof.read(output).total(under("main.park")) == PARKED


def record_unprofiled(program, folder, *arguments):
    with held(program, *arguments) as process, Recording(process, folder) as ours:
        assert ask(process, "") == "ready"
    return ours


@every_toolchain
def test_a_rate_that_is_off_is_told_with_the_line_that_turns_it_on(toolchain, tmp_path):
    program = build_go(toolchain, "unprofiled", "-buildmode=pie")
    source = (Path(__file__).parent.parent / "programs/go/unprofiled/main.go").read_text()

    off = record_unprofiled(program, tmp_path)
    lines = [line.partition("turns it on: ")[2] for line in off.log.splitlines() if "keeps no" in line]
    assert len(lines) == 3 and all(f"\t{line}\n" in source for line in lines)
    assert not off["heap"].total(under("main.main")) and off["goroutine"].total() == 1

    on = record_unprofiled(program, tmp_path, "on")
    assert "keeps no" not in on.log
    assert on["heap"].total(under("main.main"), 1) == pytest.approx(128 << 20, rel=0.01)


def test_an_unknown_release_is_named_and_skipped(tmp_path):
    known = f"go1.{NEWEST.release}".encode()
    program = tmp_path / "future"
    program.write_bytes(
        build_go(NEWEST, "unprofiled", "-buildmode=pie").read_bytes().replace(known, b"go1.99")
    )
    program.chmod(0o755)

    ours = record_unprofiled(program, tmp_path, "on")
    assert "future are skipped: it was built by go1.99" in ours.log
    assert not any(ours[name].total(under("runtime.")) for name in TYPES)


def test_types_that_only_go_has_say_so(tmp_path):
    with running("cat", **PIPES) as process:
        ask(process, "started")
        with Recording(process, tmp_path, ["block", "goroutine"]) as ours:
            pass

    assert "block is a profile that Go's runtime keeps, and cat is not a Go program" in ours.log
    assert "--type offcpu" in ours.log and "--type wall" in ours.log


def test_top_and_collectors_get_goroutines(tmp_path, collector):
    with running(records(), **PIPES) as process:
        ask(process, "park")
        shown = everprof("top", "--type", "goroutine", "-p", process.pid, "-d", "10ms").stdout
        options = "--type", "goroutine", "--push", collector.destination, "-d", "10ms"
        everprof("record", "-p", process.pid, *options, cwd=tmp_path, env=NO_PROXY)

    assert "main.park" in shown and "runtime.gopark" not in shown
    assert [push.profile.total(under("main.park")) for push in collector.accepted] == [PARKED]


def test_the_agent_stores_changes_through_a_restart_and_follows_its_rules(tmp_path):
    config, usual = tmp_path / "c.yaml", "interval: 200ms\n"
    rule = """relabel_configs:
      - {source_labels: [service_name], regex: chosen, target_label: __types__,
         replacement: 'block,goroutine'}"""
    jobs = f"sleep 1000 | {records()} & OTEL_SERVICE_NAME=chosen exec {records()}"
    twice = f'read -r _; sh -c "{jobs}"; OTEL_SERVICE_NAME=chosen exec {records()}'
    config.write_text(usual)

    def stored(kind):
        return [profile for entry, profile in stored_profiles(agent.store) if entry["profileType"] == kind]

    def waits(profiles):
        return sum((by_stack(profile, "main.work", 0) for profile in profiles), Counter())

    def own_waits():
        return waits([own_profiles(shell, tmp_path)["block"]])

    def reload(text):
        with agent.reloading():
            replace_file(config, text)
            agent.hang_up()

    with (
        running("sh", "-c", twice, **PIPES) as shell,
        configured(tmp_path, shell.pid, "--config", config) as agent,
    ):
        print(file=shell.stdin)
        ask(shell, "park")
        ask(shell, "work")
        before = own_waits()
        reload(usual + rule)
        wait_until(lambda: len(stored("GOROUTINE")) > 1)
        assert {profile.total(under("main.park")) for profile in stored("GOROUTINE")} == {PARKED}
        assert not waits(stored("BLOCK"))

        ask(shell, "work")
        first_life = own_waits() - before
        wait_until(lambda: waits(stored("BLOCK")) == first_life)
        assert ask(shell, "quit") == "bye"
        ask(shell, "work")
        second_life = own_waits()
        wait_until(lambda: waits(stored("BLOCK")) == first_life + second_life)

        reload(usual)
        wait_until(lambda: not has_thread(agent.process.pid, "everprof-go"))

    entries = listed(agent.store)
    assert {labels_of(entry)["service_name"] for entry in entries if entry["profileType"] != "CPU"} == {
        "chosen"
    }


def has_thread(pid, name):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return f"{name}\n" in (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/comm"))
    return True  # a thread is ending; ask again
