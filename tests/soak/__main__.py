"""Runs the agent for half an hour under churn, reloads, outages and queries. See docs/faults.md."""

import argparse
import contextlib
import json
import re
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from soak.churn import Churn
from soak.gauges import SLACK, Levels, read_gauges
from support.accounts import account_in
from support.cgroups import own_cgroup
from support.collector import collecting
from support.configured import Agent, replace_file
from support.everprof import EVERPROF, everprof, running, wait_until
from support.receivers import grpc_receiver, http_receiver
from support.store import NO_PROXY
from support.web import Client

TICK_SECONDS, TICKS_PER_PHASE = 2.5, 4
FIXED = {"retention_time": "2m", "retention_size": "8MiB", "listen": "127.0.0.1:0", "cpu_limit": "none"}
WALL_FOR_SOME = {"source_labels": ["comm"], "regex": "waiting", "target_label": "__types__"}
DROP_SOME = {"source_labels": ["comm"], "regex": "program.*0", "action": "drop"}

# What a reload puts in force, the kind of a second destination, and how the first one answers.
PHASES = [
    ({"type": ["cpu"]}, None, "200"),
    ({"type": ["cpu", "wall", "mutex"], "interval": "500ms"}, "otlp", "503"),
    ({"type": ["cpu", "heap", "goroutine", "block"], "frequency": 199}, "parca", "200"),
    ({"type": ["offcpu", "calls"], "probe": ["run_library"]}, "pyroscope", "hangs up"),
    ({"relabel_configs": [WALL_FOR_SOME | {"replacement": "cpu,wall"}, DROP_SOME]}, "otlp", "is slow"),
    ({"enabled": False}, None, "200"),
]
TICKS_PER_CYCLE = TICKS_PER_PHASE * len(PHASES)
ANSWERS = {
    "200": lambda push: (200, {}),
    "503": lambda push: (503, {}),
    "hangs up": lambda push: (None, {}),
    "is slow": lambda push: time.sleep(3) or (200, {}),
}
QUERIES = [
    ("/api/v1/aggregate", {"from": "-1m"}),
    ("/api/v1/aggregate", {"format": "json", "match": "comm=~program.*", "keep": "thread"}),
    ("/api/v1/totals", {"by": "service_name", "step": "10s"}),
    ("/api/v1/profiles", {"pageSize": 20, "profileBytes": "true"}),
    ("/api/v1/aggregate", {"type": "wall"}),
    ("/api/v1/labels", {}),
    ("/api/v1/snapshots", {}),
]


class Soak:
    def __init__(self, directory, collector, receivers):
        self.config, self.collector, self.receivers = directory / "everprof.yaml", collector, receivers
        self.levels, self.done, self.arrivals = Levels(), Counter(), Counter()

    def configure(self, number):
        settings, second_kind, answer = PHASES[number % len(PHASES)]
        lasting = self.collector.destination.removeprefix("pyroscope=")
        destinations = [{"name": "lasting", "kind": "pyroscope", "url": lasting}]
        if second_kind:
            url = self.receivers[second_kind].url
            destinations.append({"name": f"passing{number}", "kind": second_kind, "url": url})
        changing = {"interval": "1s", "frequency": 97, "label": {"phase": str(number)}} | settings
        replace_file(self.config, json.dumps(FIXED | changing | {"destinations": destinations}))
        self.collector.answer = ANSWERS[answer]
        self.done["outages"] += answer != "200"

    def reload(self, agent, number):
        if number % len(PHASES) == 0:
            with agent.reloading("failure"):
                replace_file(self.config, f"frequncy: {number}")
        with agent.reloading():
            self.configure(number)
        self.done["reloads"] += 1

    def query(self, client, tick):
        path, parameters = QUERIES[tick % len(QUERIES)]
        query = "&".join(f"{key}={value}" for key, value in parameters.items())
        response = client.send(f"{path}?{query}&token={client.token}")
        assert response.status in (200, 404), response
        self.done["queries"] += response.status == 200

    def note_arrivals(self):
        self.collector.attempts.clear()
        for receiver in self.receivers.values():
            receiver.attempts.clear()
            receiver.taken.clear()
        while self.collector.accepted:
            push = self.collector.accepted.pop()
            self.arrivals[hash((*sorted(push.labels.items()), push.profile.time_ns))] += 1

    def run(self, agent, cycles):
        client = Client(wait_until(lambda: page_address(agent)))
        start = time.monotonic()
        for tick in range(cycles * TICKS_PER_CYCLE):
            if tick and tick % TICKS_PER_PHASE == 0:
                self.reload(agent, tick // TICKS_PER_PHASE)
            time.sleep(max(start + (tick + 1) * TICK_SECONDS - time.monotonic(), 0))
            self.levels.add(tick // TICKS_PER_CYCLE, read_gauges(agent.process.pid, agent.store))
            self.query(client, tick)
            self.note_arrivals()
            assert agent.health()[0] == 200, agent.health()
            if (tick + 1) % TICKS_PER_CYCLE == 0:
                floors = (f"{name} {self.levels.floors(name)[-1]}" for name in self.levels.readings)
                print(f"minute {(tick + 1) // TICKS_PER_CYCLE}: {'; '.join(floors)}", flush=True)


def page_address(agent):
    found = re.search(r"http://\S+token=\S+", everprof("url", "--store", agent.store, status=None).stdout)
    return found and found[0]


def deliveries(agent):
    """Profiles stored, and what the lasting destination has sent, has skipped and has yet to send."""
    metrics = agent.metrics()

    def total(name):
        series = f'everprof_destination_{name}{{destination="lasting"'
        return int(sum(value for key, value in metrics.items() if key.startswith(series)))

    counts = map(total, ("sent_profiles_total", "skipped_profiles_total", "waiting_profiles"))
    return int(metrics["everprof_store_profiles_total"]), *counts


def report(soak, account, kept, delivered):
    """Prints the figures, and returns what is wrong with them."""
    verdicts = [soak.levels.verdict(name) for name in SLACK]
    print(f"\n{'':22}{'Early':>8}{'Late':>8}{'Peak':>8}")
    for name, early, late, peak, is_level in verdicts:
        print(f"{name:22}{early:8}{late:8}{peak:8}  {'level' if is_level else 'GROWS'}")
    stored, sent, skipped, waiting = delivered
    repeats = sum(soak.arrivals.values()) - len(soak.arrivals)
    print("\n" + ", ".join(f"{count} {what}" for what, count in soak.done.items()))
    print(
        f"samples: {account.taken} taken, {kept} kept, {account.dropped} dropped; "
        f"{account.unstored} not stored"
    )
    print(f"profiles: {stored} stored, {sent} sent, {skipped} skipped, {waiting} waiting; {repeats} repeats")
    checks = {f"{verdict.name} grows": verdict.is_level for verdict in verdicts} | {
        "the samples do not add up": kept > 0 and account.taken == kept + account.dropped,
        "samples were not stored": account.stored == kept,
        "the profiles do not add up": sent > 0 and stored == sent + skipped + waiting,
        "profiles arrived twice": not repeats,
    }
    return [fault for fault, holds in checks.items() if not holds]


def soak_in(directory, minutes):
    with contextlib.ExitStack() as stack:
        cgroup, collector = stack.enter_context(own_cgroup()), stack.enter_context(collecting())
        over_http, over_grpc = stack.enter_context(http_receiver()), stack.enter_context(grpc_receiver())
        soak = Soak(directory, collector, {"otlp": over_http, "pyroscope": over_http, "parca": over_grpc})
        churn = Churn(directory, cgroup)
        soak.configure(0)
        program = shutil.copy(EVERPROF, directory)  # a build meanwhile does not reach it
        options = "--cgroup", cgroup, "--store", directory / "store", "--config", soak.config
        log = stack.enter_context((directory / "agent.log").open("w"))
        command = program, "agent", *options, "--metrics-listen", "127.0.0.1:0"
        process = stack.enter_context(running(*command, stdin=log, stderr=log, env=NO_PROXY))
        agent = Agent(process, directory)
        with churn.going():
            soak.run(agent, minutes)
        wait_until(lambda: not deliveries(agent)[-1], timeout=180, pause=1)
        # The last phase takes no samples, so these counts are final.
        kept, delivered = int(agent.metrics()["everprof_samples_kept_total"]), deliveries(agent)
        process.terminate()
        assert process.wait(60) == 0
        soak.note_arrivals()
    soak.done["jobs"] = churn.started
    return report(soak, account_in(agent.log()), kept, delivered)


def main():
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("--minutes", type=int, default=30, help="at least 2")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the cgroup is removed
    directory = Path(tempfile.mkdtemp(prefix="everprof-soak-"))
    print(f"the agent's log is in {directory}, which stays if the soak fails", flush=True)
    if faults := soak_in(directory, max(parser.parse_args().minutes, 2)):
        sys.exit("failed: " + "; ".join(faults))
    shutil.rmtree(directory)


main()
