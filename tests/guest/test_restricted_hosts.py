"""A kernel or its settings withhold something: everprof does the rest, and says what is missing."""

import json

import pytest

EVERY_TYPE = "--type cpu,wall,mutex,heap,calls --probe burn"


def assert_whole(profile, name="burn"):
    assert profile.share(lambda sample: sample.whole, among=lambda sample: name in sample.names) > 0.98


def lines_with(text, result):
    return [line for line in result.stderr.splitlines() if text in line]


def doctor(machine, prefix=""):
    report = json.loads(machine.run(f"{prefix} everprof doctor --json").stdout)
    return {check["name"]: check for check in report["checks"]}


def test_doctor_finds_everything(needs_bpf, machine):
    checks = doctor(machine)
    for name in "kernel", "pid_namespace", "sampler", "profile_types", "kernel_names", "files", "cgroups":
        assert checks[name]["status"] == "ok", checks[name]


def test_kernel_without_the_bpf_sampler_keeps_cpu_profiles(has_bpf, machine):
    if has_bpf:
        pytest.skip("this kernel runs the BPF sampler; `make test-kernels` has one that cannot")
    result = machine.run(f"everprof record -F 199 {EVERY_TYPE} -- sampled burn 300")
    assert_whole(machine.profile())
    for loss in "plain perf sampler", "wall and offcpu", "mutex leaves out", "heap leaves out", "calls:":
        (line,) = lines_with(loss, result)
        assert "BPF lacks task storage" in line

    checks = doctor(machine)
    assert checks["sampler"]["status"] == checks["profile_types"]["status"] == "limited"
    assert "BPF lacks task storage" in checks["sampler"]["detail"]
    assert "wall, offcpu, native mutex, native heap, calls:" in checks["profile_types"]["detail"]


@pytest.mark.thorough
def test_kernel_without_uprobes_loses_only_heap_and_calls(needs_bpf, kernel, machine):
    if kernel.version >= (6, 6):
        pytest.skip("uprobe_multi links cannot be hidden")
    hiding = """unshare -m sh -c 'mount -t tmpfs none /sys/bus/event_source/devices && exec "$@"' sh"""
    result = machine.run(f"{hiding} everprof record -F 199 {EVERY_TYPE} -- sampled burn 300")
    assert len(lines_with("CONFIG_UPROBE_EVENTS", result)) == 2
    assert_whole(machine.profile())
    assert machine.profile("profile.wall.pb.gz").total(lambda sample: "burn" in sample.names, 1) > 0

    detail = doctor(machine, hiding)["profile_types"]["detail"]
    assert detail.startswith("missing native heap, calls: this kernel has no uprobes")


def test_debians_default_forbids_an_ordinary_user_and_is_named(machine):
    result = machine.run("su nobody -c 'everprof record -o nobody.pb.gz -- true'", status=125)
    assert "perf_event_paranoid is 3" in result.stderr


@pytest.mark.parametrize("lockable_kib", [64, pytest.param(8192, marks=pytest.mark.thorough)])
def test_ordinary_user_gets_the_plain_sampler(machine, lockable_kib):
    result = machine.run(f"""
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        ulimit -l {lockable_kib}
        su nobody -c 'everprof record -F 199 -o nobody.pb.gz -- sampled burn 300'
    """)
    assert_whole(machine.profile("nobody.pb.gz"))
    assert len(lines_with("time in the kernel is left out", result)) == 1


@pytest.mark.thorough
def test_root_with_little_lockable_memory(machine, has_bpf):
    result = machine.run("""
        ulimit -l 64
        /bin/setpriv --bounding-set=-ipc_lock,-sys_resource everprof record -F 199 -- sampled burn 300
    """)
    assert_whole(machine.profile())
    assert len(lines_with("plain perf sampler", result)) == (not has_bpf)
    assert not lines_with("forbidden", result)


@pytest.mark.thorough
def test_without_cap_sys_admin_debians_default_is_named(machine):
    result = machine.run("/bin/setpriv --bounding-set=-sys_admin everprof record -- true", status=125)
    assert "CAP_PERFMON is not enough" in result.stderr


def test_hidden_kernel_addresses_cost_only_the_kernels_names(machine):
    result = machine.run("""
        echo 2 >/proc/sys/kernel/kptr_restrict
        everprof record -F 199 -- sampled faults 20000
    """)
    assert_whole(machine.profile(), "faults")
    assert len(lines_with("kptr_restrict", result)) == 1


@pytest.mark.irreversible
@pytest.mark.parametrize("mode", [pytest.param("integrity", marks=pytest.mark.thorough), "confidentiality"])
def test_lockdown(machine, has_bpf, mode):
    result = machine.run(f"""
        echo {mode} >/sys/kernel/security/lockdown
        everprof record -F 199 -- sampled burn 300
    """)
    assert_whole(machine.profile())
    assert len(lines_with("lockdown for confidentiality", result)) == (mode == "confidentiality")
    assert len(lines_with("plain perf sampler", result)) == (mode == "confidentiality" or not has_bpf)
