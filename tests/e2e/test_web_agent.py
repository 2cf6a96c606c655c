"""The agent's own server, and `everprof url`."""

import contextlib
import re
import socket
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import pprof
from support.everprof import EVERPROF, everprof, fails, running, wait_until
from support.web import SECOND, Client


@pytest.fixture
def busy():
    with running("sh", "-c", "while :; do :; done") as process:
        yield process.pid


@contextlib.contextmanager
def agent(store, pid, *options):
    """Yields a client, with the agent's standard error in its `log`. The agent must end cleanly."""
    log = store.with_suffix(".log")
    command = EVERPROF, "agent", "-p", pid, "-F", 199, "--interval", "300ms", "--store", store, *options
    with log.open("w") as errors, running(*command, stderr=errors) as process:
        client = Client(wait_until(lambda: everprof("url", "--store", store, status=None).stdout).split()[0])
        client.log = log
        yield client
        process.terminate()
        assert process.wait(30) == 0


def test_the_token_is_private_lasts_and_stays_out_of_the_log(tmp_path, busy):
    store = tmp_path / "store"
    with agent(store, busy, "--listen", "127.0.0.1:0") as first:
        assert first.get("/").status == 200
        assert f"ssh -N -L {first.port}:127.0.0.1:{first.port} " in everprof("url", "--store", store).stdout
    assert (store / "token").read_text().strip() == first.token
    assert stat.S_IMODE((store / "token").stat().st_mode) == 0o600
    assert f"127.0.0.1:{first.port}" in first.log.read_text()
    assert first.token not in first.log.read_text()
    assert "no agent" in fails("url", "--store", store)

    with agent(store, busy, "--listen", "127.0.0.1:0") as second:
        assert second.token == first.token
    (store / "token").chmod(0o644)
    assert "open to other users" in fails("agent", "-p", busy, "--store", store, "--listen", "127.0.0.1:0")


def test_debug_pprof_waits_for_its_seconds_while_the_rest_is_served(tmp_path, busy):
    options = "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"
    with ThreadPoolExecutor() as pool, agent(tmp_path / "store", busy, *options) as client:
        asked_ns = time.time_ns()
        unfinished = pool.submit(client.send, f"/debug/pprof/profile?seconds=600&token={client.token}")
        absent = pool.submit(client.get, "/debug/pprof/profile", 404, seconds=1, pid=busy + 1)
        profile = pprof.Profile(client.get("/debug/pprof/profile", seconds=1, pid=busy).body)
        assert profile.total() > 0
        assert profile.time_ns + profile.duration_ns > asked_ns + SECOND // 2
        assert b"no sample" in absent.result().body
        client.get("/debug/pprof/profile", 400, seconds=601)

        metrics = Client(re.search(r"http://\S+/metrics", client.log.read_text())[0])
        stored = re.search(
            rb"^everprof_store_samples_total (\d+)$", metrics.send("/metrics").body, re.MULTILINE
        )
        assert int(stored[1]) >= profile.total()
        assert metrics.send(f"/api/v1/status?token={client.token}").status == 404
        assert not unfinished.done()


def test_an_address_in_use_is_an_error_before_there_is_a_store(tmp_path, busy):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "in use" in fails("agent", "-p", busy, "--store", tmp_path / "store", "--listen", address)
    assert not (tmp_path / "store").exists()
    assert "HOST:PORT" in fails("agent", "--listen", "everywhere", status=2)


def test_the_default_port_and_what_happens_if_it_is_taken(tmp_path):
    script = """
        ip link set lo up
        for store in first second; do
            "$0" agent --all --store $store 2>$store.log &
            until "$0" url --store $store 2>/dev/null; do sleep 0.05; done
        done"""
    namespaces = "unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"
    with running(
        *namespaces, "sh", "-ec", script, EVERPROF, cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as shell:
        first, second = re.findall(r"http://127\.0\.0\.1:(\d+)/", shell.communicate(timeout=60)[0])
    assert first == "7319" != second
    assert "7319 is not free" in (tmp_path / "second.log").read_text()
