"""Hosts that lack something: a capability, a kernel feature, or the fix of a lock-up."""

import json
import os

import pytest

from support import pprof, verifier
from support.configured import configured, spinning
from support.everprof import EVERPROF, everprof, run, wait_until

FIXED = "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)"
UNFIXED = "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"
WITHOUT_BTF = "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"


@pytest.fixture
def record(build, tmp_path):
    """Expects whole stacks, and returns the lines of the messages."""
    program = build("sampled.c", "-fno-stack-clash-protection")

    def record_burning(*arguments, prefix=(), **options):
        command = *prefix, EVERPROF, "record", *arguments, "--", program, "burn", 50
        messages = run(*command, cwd=tmp_path, **options).stderr
        profile = pprof.read(tmp_path / "profile.pb.gz")
        assert profile.share(lambda sample: sample.whole, among=lambda sample: "burn" in sample.names) > 0.9
        return messages.splitlines()

    return record_burning


@pytest.fixture
def as_kernel(build):
    def environment(release, version):
        return os.environ | {
            "LD_PRELOAD": str(build("other_release.c", "-shared", "-fPIC")),
            "KERNEL_RELEASE": release,
            "KERNEL_VERSION": version,
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    return environment


def doctor(*prefix, **options):
    report = json.loads(run(*prefix, EVERPROF, "doctor", "--json", **options).stdout)
    return {check["name"]: check for check in report["checks"]}


def count(text, lines):
    return sum(text in line for line in lines)


@pytest.mark.parametrize(
    ("without", "check"),
    [
        ("-bpf", None),
        ("-perfmon", None),
        ("-checkpoint_restore", None),
        ("-dac_read_search", None),
        ("-sys_resource", None),
        ("-sys_ptrace", "files"),
        ("-checkpoint_restore,-sys_admin", "files"),
        ("-dac_read_search,-dac_override", "files"),
        ("-setuid,-setgid,-setpcap", None),
    ],
)
def test_bpf_sampler_survives_each_missing_capability(record, without, check):
    prefix = "setpriv", f"--bounding-set={without}"
    assert not count("plain perf sampler", record(prefix=prefix))
    if check:
        assert f"CAP_{without[1:].split(',')[0].upper()}" in doctor(*prefix)[check]["remedy"]


def test_without_btf_each_lost_type_is_one_line(record):
    lines = record("--type", "cpu,wall,mutex,heap,calls", prefix=WITHOUT_BTF)
    for loss in "plain perf sampler", "wall and offcpu", "mutex leaves out", "heap leaves out", "calls:":
        (line,) = (line for line in lines if loss in line)
        assert "CONFIG_DEBUG_INFO_BTF" in line

    types = doctor(*WITHOUT_BTF)["profile_types"]
    assert types["status"] == "limited"
    assert types["detail"].startswith("missing wall, offcpu, native mutex, native heap, calls: ")
    assert types["detail"].count("CONFIG_DEBUG_INFO_BTF") == 1


def test_recording_fails_if_no_type_is_left(tmp_path):
    arguments = "--type", "wall,calls", "--sampler", "perf", "--", "touch", "ran"
    assert "--sampler perf turns it off" in everprof("record", *arguments, status=125, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_kernel_that_can_lock_up_gets_no_bpf_unless_told(record, as_kernel):
    unfixed = as_kernel("6.1.0-9-amd64", UNFIXED)
    assert count("BPF can lock up Linux 6.1.27", record(env=unfixed)) == 1
    assert not count("plain perf sampler", record("--sampler", "bpf", env=unfixed))
    assert not count("plain perf sampler", record(env=as_kernel("6.1.0-10-amd64", FIXED)))

    checks = doctor(env=unfixed)
    assert [checks[name]["status"] for name in ("kernel", "sampler", "profile_types")] == ["limited"] * 3


def test_old_version_with_new_features_gets_them_all(as_kernel):
    checks = doctor(env=as_kernel("4.18.0-553.el8.x86_64", "#1 SMP"))
    assert checks["kernel"]["detail"] == "Linux 4.18.0"
    assert [checks[name]["status"] for name in ("kernel", "sampler", "profile_types")] == ["ok"] * 3


def test_every_bpf_program_uses_at_most_half_of_the_verifiers_limit(build, tmp_path):
    lister, expected = build("bpf_programs.c"), verifier.expected_programs(follows_children=True)
    with spinning() as target, configured(tmp_path, target.pid, *verifier.EVERY_TYPE) as agent:

        def list_once_complete():
            listing = run(lister, agent.process.pid).stdout
            return listing if expected <= set(verifier.parse(listing)) else None

        verifier.assert_headroom(wait_until(list_once_complete, timeout=60, pause=0.2), expected)
