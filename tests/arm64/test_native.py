"""Native programs whose call chains are known, and Debian's own."""

import re

import pytest

from support.arm64_programs import CHAIN_BUILDS

CHAIN = "outer", "middle", "inner", "burn", "spin"
CHAINS = {name: f"chain_{name}" for name in CHAIN_BUILDS}
SHAPES = {
    "recursion": "shapes recursion 500",
    "large_frames": "shapes large_frames 4",
    "ends_in_call": "shapes ends_in_call",
    "realigned": "shapes realigned 16",
    "in_vdso": "shapes in_vdso",
    "lazy": "LD_BIND_NOT=1 shapes in_vdso",
    "handler": "shapes handler 0",
    "other_stack": "shapes handler 1",
    "musl_handler": "musl_shapes handler 1",
    "generated": "shapes generated",
    "jit_framed": "framed_shapes generated",
    "misdescribed": "shapes wrong_unwind_data 1",
    "coroutine": "shapes coroutine",
    "long_jumps": "shapes long_jumps",
    "new_threads": "shapes new_threads",
    "musl_threads": "musl_shapes new_threads",
    "vforks": "shapes vforks",
    "paths": "shapes paths 3000",
    "in_thread": "chain_signed thread",
    "musl_main": "musl_chain",
    "musl_in_thread": "musl_chain thread",
    "throwing": "throwing",
    "assembly": "assembly",
}
WORKLOADS = {
    "xz": "xz -T2 --block-size 100000 -c /usr/bin/sqlite3 >/dev/null",
    "sqlite3": """sqlite3 :memory: 'create table t as select value a, hex(randomblob(8)) b
        from generate_series(1, 15000);
        create index i on t(b); select count(*) from t x join t y using(b)'""",
    "openssl": """openssl genrsa 1024 >/dev/null
        openssl enc -chacha20 -k x -pbkdf2 </bin/busybox | openssl sha512""",
    "short_lived": "sqlite3 -version; " * 40,
}


def samples_in(profile, function):
    samples = [sample for sample in profile.samples if function in sample.names]
    assert sum(sample.values[0] for sample in samples) >= 10
    return samples


def assert_whole(profile, *chain):
    for sample in samples_in(profile, chain[-1]):
        assert not sample.truncated and sample.calls(*chain), sample.names


def in_file(path):
    return lambda sample: any(frame.mapping and frame.mapping.path == path for frame in sample.user)


@pytest.fixture(scope="module")
def shapes(record_each):
    reading = {"dd": "dd if=/dev/zero of=/dev/null bs=1M count=100"}
    return record_each(CHAINS | SHAPES | WORKLOADS | reading)


@pytest.fixture(scope="module")
def plain(record_each):
    return record_each(
        CHAINS | {"handler": SHAPES["handler"], "sqlite3": WORKLOADS["sqlite3"]}, sampler="perf"
    )


def test_the_processor_signs_return_addresses(guest):
    assert "paca" in guest.run("grep Features /proc/cpuinfo").stdout.split()


@pytest.mark.parametrize("name", CHAINS)
def test_every_way_of_building_gives_the_same_stack(shapes, name):
    assert_whole(shapes[name], "main", *CHAIN)
    assert shapes[name].share(lambda sample: sample.whole, lambda sample: "spin" in sample.names) == 1


def test_deep_and_odd_frames(shapes):
    assert_whole(shapes["recursion"], "main", *["recursion"] * 500, "burn", "spin")
    assert_whole(shapes["large_frames"], "main", *["large_frames"] * 4, "burn", "spin")
    assert_whole(shapes["ends_in_call"], "main", "ends_in_call", "never_returns", "burn", "spin")
    assert_whole(shapes["realigned"], "main", "realigned", "burn", "spin")
    assert_whole(shapes["misdescribed"], "main", "wrong_unwind_data", "misdescribed", "burn", "spin")
    assert_whole(shapes["coroutine"], "coroutine_body", *["recursion"] * 3, "burn", "spin")


@pytest.mark.parametrize("name", ["handler", "other_stack", "musl_handler"])
def test_a_signal_that_interrupts_a_leaf(shapes, name):
    for sample in samples_in(shapes[name], "spin"):
        chain = "main", "handler", "interrupted", sample.user[3].name, "on_signal", "burn", "spin"
        assert not sample.truncated and sample.calls(*chain), sample.names


def test_the_vdso(shapes):
    for sample in filter(in_file("[vdso]"), samples_in(shapes["in_vdso"], "in_vdso")):
        assert sample.whole and sample.calls("main", "in_vdso"), sample.names
    assert shapes["in_vdso"].share(in_file("[vdso]"), lambda sample: "main" in sample.names) > 0.2
    assert shapes["in_vdso"].total(lambda sample: sample.calls("in_vdso", "clock_gettime@plt"))


def test_generated_code_is_passed_if_its_caller_keeps_a_frame_pointer(shapes):
    assert_whole(shapes["jit_framed"], "main", "generated", "[generated code]", "burn", "spin")
    for sample in samples_in(shapes["generated"], "spin"):
        assert sample.names[-4:] == ["spin", "burn", "[generated code]", "[truncated: no unwind data]"]


def test_longjmp_itself_has_no_caller_rather_than_a_wrong_one(shapes):
    for sample in shapes["long_jumps"].samples:
        assert not sample.truncated or len(sample.user) == 2, sample.names
    assert shapes["long_jumps"].whole_share() > 0.7


@pytest.mark.parametrize("name", ["in_thread", "musl_main", "musl_in_thread"])
def test_threads_and_musl(shapes, name):
    assert_whole(shapes[name], *CHAIN)


def test_assembly_without_unwind_data(shapes):
    assert_whole(shapes["assembly"], "main", "hash")
    assert_whole(shapes["assembly"], "main", "multiply")
    assert shapes["assembly"].whole_share() > 0.99


def test_many_paths_are_not_confused(shapes):
    for sample in samples_in(shapes["paths"], "spin"):
        bits = [name == "one" for name in reversed(sample.names) if name in ("zero", "one")]
        assert sample.whole and [not bit for bit in bits[:17]] == bits[17:]


@pytest.mark.parametrize("name", ["lazy", "new_threads", "musl_threads", "vforks", "throwing"])
def test_awkward_moments(shapes, name):
    assert shapes[name].whole_share() > 0.97


@pytest.mark.parametrize("name", WORKLOADS)
def test_debians_programs(shapes, report, name):
    assert report(name, shapes[name]) >= 0.99


def test_kernel_frames_are_named(shapes):
    assert shapes["dd"].share(lambda sample: sample.calls("__arm64_sys_read", "ksys_read", "vfs_read")) > 0.5


def test_the_plain_sampler(plain, report):
    for name in CHAINS:
        assert_whole(plain[name], "main", *CHAIN)
    for sample in samples_in(plain["handler"], "spin"):
        assert sample.whole and sample.calls("main", "handler", "interrupted"), sample.names
    assert report("sqlite3, plain sampler", plain["sqlite3"]) >= 0.99


def test_every_instruction(guest, record_property):
    """The stack at each step of a single-stepped program, against the calls that it has made."""
    result = guest.run("step_check -1000000 tour 'skip the loader'", timeout=1800)
    record_property("every instruction", result.stdout.strip())
    exact, cut, wrong = map(int, re.findall(r"\d+", result.stdout))
    assert exact > 10000 and wrong == 0 and cut / exact < 0.001, result.stderr
