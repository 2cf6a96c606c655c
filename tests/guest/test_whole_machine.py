"""What needs a machine of its own. One boot runs the script `init`; the tests read what it left."""

import json
import re
from pathlib import Path

import pytest

from support import guest, pprof
from support.everprof import EVERPROF


@pytest.fixture(scope="module")
def results(build, tmp_path_factory):
    kernel = guest.Kernel()
    root, results = tmp_path_factory.mktemp("guest") / "root", tmp_path_factory.mktemp("results")
    programs = EVERPROF, build("sampled.c", "-fno-stack-clash-protection"), build("bpf_burn.c")
    guest.make_root(root, Path(__file__).with_name("init"), programs)
    (root / "loop.ko").write_bytes(kernel.module("loop"))
    guest.boot(kernel, root, results)
    return results


def profile_of(results, name):
    assert (results / f"{name}.pb.gz").exists(), (results / f"{name}.log").read_text()
    return pprof.read(results / f"{name}.pb.gz")


@pytest.fixture(scope="module")
def machine(results):
    return profile_of(results, "machine")


def within(name):
    return lambda sample: name in sample.names


def of_program(comm):
    return lambda sample: sample.labels.get("comm") == comm


def is_whole(sample):
    return sample.whole


def test_doctor_finds_bpf_on_the_host(results):
    checks = {
        check["name"]: check["status"]
        for check in json.loads((results / "doctor.json").read_text())["checks"]
    }
    assert [checks[name] for name in ("kernel", "pid_namespace", "sampler", "kernel_names")] == ["ok"] * 4


def test_user_stacks_are_whole(machine):
    assert machine.share(is_whole, among=within("burn")) > 0.98


def test_kernel_threads_are_sampled_without_a_user_stack(machine):
    def of_worker(sample):
        return sample.labels.get("comm", "").startswith("kworker/")

    assert machine.total(of_worker) > 10
    assert machine.share(lambda sample: not sample.user, among=of_worker) == 1
    assert machine.share(within("worker_thread"), among=of_worker) > 0.8


def test_softirq_on_an_idle_cpu_is_counted_and_idleness_is_not(results):
    def on_idle_cpu(sample):
        return not sample.labels.get("pid")

    def in_interrupt(sample):
        return any(re.search("sysvec|softirq|interrupt", name) for name in sample.names)

    profile = profile_of(results, "idle")
    assert profile.total(lambda sample: on_idle_cpu(sample) and "net_rx_action" in sample.names) > 10
    assert profile.share(in_interrupt, among=on_idle_cpu) > 0.95


def test_module_loaded_after_the_start_is_named(machine):
    assert machine.total(within("loop_process_work")) > 10


def test_bpf_program_loaded_after_the_start_is_named(machine):
    def in_program(sample):
        return re.fullmatch("bpf_prog_[0-9a-f]+_guest_burn", sample.names[0])

    assert machine.share(in_program, among=of_program("bpf_burn")) > 0.5


@pytest.mark.parametrize("caller", ["on_signal", "sparse_frames"])
def test_awkward_stacks_of_a_commands_children_are_whole(results, caller):
    assert profile_of(results, "command").share(is_whole, among=within(caller)) > 0.95


@pytest.mark.parametrize("comm", ["came_late", "came_back"])
def test_sampling_follows_the_online_cpus(results, comm):
    """The program runs on the switched CPU alone. How often a guest's timer fires depends on its host."""
    assert (
        profile_of(results, "hotplug").total(
            lambda sample: of_program(comm)(sample) and "burn" in sample.names
        )
        > 10
    )


def test_unit_is_followed_through_a_restart(results):
    profile = profile_of(results, "unit")
    before, after = profile.total(within("thread_main")), profile.total(within("on_signal"))
    assert min(before, after) > 10
    assert profile.total(within("burn")) <= before + after


def test_debians_default_forbids_an_ordinary_user_and_is_named(results):
    assert (results / "paranoid_3.status").read_text() == "125\n"
    assert "perf_event_paranoid is 3" in (results / "paranoid_3.log").read_text()


@pytest.mark.parametrize(
    ("name", "warning"),
    [("paranoid_2", "time in the kernel is left out"), ("lockdown", "lockdown")],
)
def test_plain_perf_sampler_stands_in(results, name, warning):
    assert profile_of(results, name).share(is_whole, among=within("burn")) > 0.98
    assert warning in (results / f"{name}.log").read_text()


def test_hidden_kernel_addresses_cost_only_the_kernels_names(results):
    assert profile_of(results, "kptr_restrict").share(is_whole, among=within("faults")) > 0.98
    assert "kptr_restrict" in (results / "kptr_restrict.log").read_text()
