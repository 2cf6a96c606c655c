"""The agent's profile labels, for processes that were there before it and that come and go."""

import json
import os
import socket
import sys

import pytest

from support import pprof
from support.everprof import EVERPROF, everprof, run

CONTAINER = "0123456789abcdef" * 4


@pytest.fixture
def profiles_of(tmp_path):
    """Runs `before`, starts the agent and runs `during`, all in a PID namespace. Returns the profiles."""

    def run_agent(during, before=":"):
        agent = f"{EVERPROF} agent --store store --listen none -F 997 --interval 1h --label zone=north"
        script = f"""{before}
            {agent} 2>log & agent=$!
            until grep -q sampling log; do kill -0 $agent || exit 1; sleep 0.02; done
            {during}
            kill $agent; wait $agent"""
        run("unshare", "-pf", "--mount-proc", "sh", "-c", script, cwd=tmp_path)
        everprof("export", "--store", "store", "-o", "out/", cwd=tmp_path)
        listed = json.loads(everprof("list", "--store", "store", "--json", cwd=tmp_path).stdout)["profiles"]
        files = sorted((tmp_path / "out").glob("*.pb.gz"))
        return [
            (entry["deployment"]["labels"], pprof.read(path))
            for entry, path in zip(listed, files, strict=True)
        ]

    return run_agent


def busy(profiles, function="toil"):
    return [(labels, profile) for labels, profile in profiles if profile.total(lambda s: function in s.names)]


def test_a_process_that_was_there_first(build, profiles_of, tmp_path):
    life = build("life.c")
    os.symlink(life, tmp_path / "started-by-this-long-name")
    os.mkfifo(tmp_path / "go")
    before = "./started-by-this-long-name name renamed wait burn 200 <go & first=$!; exec 3>go"
    [(labels, profile)] = busy(profiles_of("echo >&3; wait $first", before))

    assert (
        labels.items()
        >= {
            "comm": "renamed",
            "exe": str(life),
            "host": socket.gethostname(),
            "version": profile.mappings[0].build_id[:12],
            "zone": "north",
        }.items()
    )
    assert "pid" not in labels


def test_short_processes_share_a_profile_for_each_service(build, profiles_of):
    loop = "for i in $(seq 200); do OTEL_SERVICE_NAME={} {} burn 0.7; done\n".format
    profiles = busy(profiles_of(loop("cart", build("life.c")) + loop("shop", build("life.c"))))

    assert sorted(labels["service_name"] for labels, _ in profiles) == ["cart", "shop"]
    for _, profile in profiles:
        assert len({sample.labels["pid"] for sample in profile.samples}) > 50


def test_units_and_containers_that_are_gone_before_the_interval_ends(build, profiles_of, cgroup):
    script = ""
    for name in "shop.service", f"docker-{CONTAINER}.scope":
        inside = f"echo 0 >{cgroup}/{name}/cgroup.procs; exec {build('life.c')} burn 30"
        script += f"mkdir {cgroup}/{name}; sh -c '{inside}'; rmdir {cgroup}/{name}\n"

    found = {
        (labels["systemd_unit"], labels.get("container_id"), labels["service_name"])
        for labels, _ in busy(profiles_of(script))
    }
    assert found == {("shop.service", None, "shop"), (f"docker-{CONTAINER}.scope", CONTAINER, "life")}


def test_a_script_names_its_service(profiles_of, tmp_path):
    (tmp_path / "nightly.py").write_text("sum(range(3_000_000))")
    services = {labels["service_name"] for labels, _ in profiles_of(f"{sys.executable} -I nightly.py")}
    assert "nightly.py" in services
