"""CPU profiles of a whole machine, with the sampler that everprof chooses."""

import re

import pytest


def within(name):
    return lambda sample: name in sample.names


def of_program(comm):
    return lambda sample: sample.labels.get("comm") == comm


def is_whole(sample):
    return sample.whole


@pytest.fixture(scope="module")
def everything(machine, has_bpf):
    result = machine.run("""
        start record -F 199 --all
        sampled burn 500

        # A module that is new to the recorder, whose work is done by kernel threads.
        insmod /loop.ko
        truncate -s 16M /disk
        losetup /dev/loop0 /disk
        timeout 2 sh -c 'while dd if=/dev/zero of=/dev/loop0 bs=1M count=16 oflag=direct; do :; done' \\
            2>/dev/null || true

        ulimit -l unlimited
        (bpf_burn 1 &) | read -r _
        sleep 4
        stop
    """)
    assert ("plain perf sampler" in result.stderr) != has_bpf
    return machine.profile()


def test_user_stacks_are_whole(everything):
    assert everything.share(is_whole, among=within("burn")) > 0.98


def test_kernel_threads_are_sampled_without_a_user_stack(everything):
    def of_worker(sample):
        return sample.labels.get("comm", "").startswith(("kworker/", "loop0"))

    assert everything.total(of_worker) > 10
    assert everything.share(lambda sample: not sample.user, among=of_worker) == 1
    assert everything.share(within("kthread"), among=of_worker) > 0.8


def test_module_loaded_after_the_start_is_named(everything):
    assert everything.total(lambda sample: {"loop_process_work", "loop_queue_work"} & set(sample.names)) > 10


def test_bpf_program_loaded_after_the_start_is_named(everything):
    def in_program(sample):
        return re.fullmatch("bpf_prog_[0-9a-f]+_guest_burn", sample.names[0])

    assert everything.share(in_program, among=of_program("bpf_burn")) > 0.5


def test_softirq_on_an_idle_cpu_is_counted_and_idleness_is_not(needs_bpf, machine):
    machine.run("""
        # The first CPU sends, and the second, which has no task to run, receives.
        second_cpu on
        taskset -p 1 $$
        echo 2 >/sys/class/net/lo/queues/rx-0/rps_cpus
        start record -F 997 --all
        sleep 10 | nc -l -p 7000 >/dev/null &
        sleep 1
        timeout 2 nc 127.0.0.1 7000 </dev/zero || true
        stop
        echo 0 >/sys/class/net/lo/queues/rx-0/rps_cpus
    """)

    def on_idle_cpu(sample):
        return not sample.labels.get("pid")

    def in_interrupt(sample):
        return any(re.search("sysvec|softirq|interrupt", name) for name in sample.names)

    profile = machine.profile()
    assert profile.total(lambda sample: on_idle_cpu(sample) and "net_rx_action" in sample.names) > 10
    assert profile.share(in_interrupt, among=on_idle_cpu) > 0.95


def test_awkward_stacks_of_a_commands_children_are_whole(needs_bpf, machine):
    """The sparse stack spans 800 KiB. The budget of stack bytes lasts for 46 such samples in a row."""
    machine.run("everprof record -F 199 -- sh -c 'sampled handler 300; sampled sparse 150'")
    profile = machine.profile()
    for caller in "on_signal", "sparse_frames":
        assert profile.share(is_whole, among=within(caller)) > 0.95


@pytest.mark.parametrize("sampler", ["auto", pytest.param("perf", marks=pytest.mark.thorough)])
def test_sampling_follows_the_online_cpus(machine, sampler):
    machine.run(f"""
        burn_on_second_cpu() {{
            cp /bin/sampled /$1
            sleep 3
            taskset 2 /$1 burn 500
        }}
        start record -F 199 --all --sampler {sampler}
        second_cpu on
        burn_on_second_cpu came_late
        second_cpu off
        second_cpu on
        burn_on_second_cpu came_back
        second_cpu off
        sampled burn 500
        stop
    """)
    profile = machine.profile()
    for is_work in map(of_program, ("came_late", "came_back", "sampled")):
        assert profile.total(is_work) == pytest.approx(100, rel=0.2)
        assert profile.share(is_whole, among=is_work) > 0.9


def test_unit_is_followed_through_a_restart(machine):
    machine.run("""
        service=/sys/fs/cgroup/system.slice/busy.service
        run_service() {
            sh -c "echo \\$\\$ >$service/cgroup.procs; exec sampled $1 2000"
        }
        mkdir -p $service
        start agent --store /unit --listen none --unit busy
        run_service thread
        sampled coroutine 500
        rmdir $service
        mkdir $service
        sleep 3
        run_service burn
        stop
        everprof export --store /unit -o profile.pb.gz
    """)
    profile = machine.profile()
    before = profile.total(within("thread_main"))
    after = profile.total(lambda sample: sample.calls("main", "burn"))
    assert min(before, after) > 10
    assert profile.total(within("burn")) <= before + after
