"""Rules that exclude processes and set their frequency, with each sampler."""

import contextlib
import os
import subprocess

import pytest

from support.configured import configured, labels_of, replace_file
from support.everprof import running
from support.store import stored_profiles

TAKEN = "everprof_samples_taken_total"
BY_RULE = 'everprof_samples_dropped_total{reason="by_rule"}'
INTERVALS = "everprof_intervals_total"
DROP_SECRET = "relabel_configs: [{source_labels: [service_name], regex: secret, action: drop}]\n"

samplers = pytest.mark.parametrize("sampler", ["bpf", "perf"])


class Shell:
    """Starts the processes that the agent follows."""

    def __init__(self, process, life):
        self.process, self.life = process, life

    def burn(self, **milliseconds_by_service):
        """Runs the services side by side, each until it has had its CPU time."""
        jobs = (
            f"OTEL_SERVICE_NAME={name} {self.life} burn {ms} &"
            for name, ms in milliseconds_by_service.items()
        )
        os.write(self.process.stdin.fileno(), f"{' '.join(jobs)} wait; echo\n".encode())
        self.process.stdout.readline()


@pytest.fixture
def ruled(tmp_path, build):
    @contextlib.contextmanager
    def start(config, *options):
        (tmp_path / "c.yaml").write_text("interval: 100ms\n" + config)
        with (
            running("sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell,
            configured(tmp_path, shell.pid, "--config", tmp_path / "c.yaml", *options) as agent,
        ):
            yield agent, Shell(shell, build("life.c"))

    return start


def settled_metrics(agent):
    agent.wait_for(INTERVALS, agent.metrics()[INTERVALS] + 2)
    return agent.metrics()


def totals(agent, service):
    """Samples and milliseconds."""
    samples = [
        sample
        for entry, profile in stored_profiles(agent.store)
        if labels_of(entry)["service_name"] == service
        for sample in profile.samples
    ]
    return sum(sample.values[0] for sample in samples), sum(sample.values[1] for sample in samples) / 1e6


@samplers
def test_an_excluded_process_is_not_taken_until_a_reload_lets_it_in(ruled, tmp_path, sampler):
    with ruled("frequency: 1999\n" + DROP_SECRET, "--sampler", sampler) as (agent, shell):
        shell.burn(secret=750)
        metrics = settled_metrics(agent)
        assert 0 < metrics[BY_RULE] <= metrics[TAKEN] < 750
        assert totals(agent, "secret") == (0, 0)

        with agent.reloading():
            replace_file(tmp_path / "c.yaml", "interval: 100ms\nfrequency: 1999")
            agent.hang_up()
        shell.burn(secret=150)
    assert totals(agent, "secret")[1] == pytest.approx(150, rel=0.2)


@samplers
def test_services_have_their_own_frequencies_and_true_totals(ruled, sampler):
    rule = "{{source_labels: [service_name], regex: {}, target_label: __frequency__, replacement: {}}}".format
    config = f"frequency: 397\nrelabel_configs: [{rule('fast', 1999)}, {rule('slow', 97)}]"
    with ruled(config, "--sampler", sampler) as (agent, shell):
        shell.burn(fast=750, usual=750, slow=750)

    counts = {}
    for service in "fast", "usual", "slow":
        counts[service], milliseconds = totals(agent, service)
        assert milliseconds == pytest.approx(750, rel=0.25)
    assert counts["fast"] > 2.5 * counts["usual"] > 2.5 * 1.8 * counts["slow"]


def test_only_chosen_services_are_profiled(ruled):
    config = """
type: none
frequency: 499
relabel_configs:
  - {source_labels: [service_name], regex: 'shop|cart', target_label: __types__, replacement: cpu}
  - {source_labels: [service_name], regex: cart, target_label: __profile__, replacement: 'false'}
  - {source_labels: [__meta_process_cmdline], regex: '.* burn (.*)', target_label: job}
  - {regex: exe, action: labeldrop}
"""
    with ruled(config) as (agent, shell):
        shell.burn(shop=100, cart=100, other=100)

    found = [labels_of(entry) for entry, _ in stored_profiles(agent.store)]
    assert {(labels["service_name"], labels["job"]) for labels in found} == {("shop", "100")}
    assert not any(key == "exe" or key.startswith("__") for labels in found for key in labels)
