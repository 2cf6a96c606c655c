"""Sends profiles to real collectors, reads them back, and expects the same totals, stacks and labels."""

import signal
import subprocess
import time
import uuid

import pytest

from support import pprof
from support.everprof import EVERPROF, everprof, running, wait_until
from support.real_collectors import OtlpReceiver, Parca, Pyroscope
from support.shipments import (
    AWKWARD_LABELS,
    PERIOD,
    SERIES_NAMES,
    Shipment,
    columns_of,
    every_type,
    large,
    made,
    series_of,
    ship,
    summed,
)
from support.store import NO_PROXY, stored_profiles

TRANSPORTS = "http", "grpc"
HERTZ = 199


def server_fixture(kind):
    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        server = kind(tmp_path_factory.mktemp("server"))
        with server.serving():
            yield server

    return fixture


parca, pyroscope, otlp = map(server_fixture, (Parca, Pyroscope, OtlpReceiver))


@pytest.fixture(params=["parca", "pyroscope"])
def backend(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def service():
    return f"service-{uuid.uuid4().hex}"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """A compiler and its tools: several programs, C++ names, frames without symbols, and the kernel."""
    directory = tmp_path_factory.mktemp("recording")
    source = '#include <regex>\nint main() { return std::regex_match("a", std::regex("a+")); }'
    command = "g++", "-xc++", "-", "-o", directory / "a.out"
    everprof("record", "-o", directory / "real.pb.gz", "--", *command, input=source)
    profile = pprof.read(directory / "real.pb.gz")
    assert profile.total() > 200 and any(len(sample.user) < len(sample.frames) for sample in profile.samples)
    return directory / "real.pb.gz"


def assert_holds(backend, name, labels, columns, period=PERIOD):
    """A server may take a moment before its queries show what it has taken."""
    expected = backend.shown(columns, period)
    try:
        wait_until(lambda: backend.columns(name, labels) == expected)
    except AssertionError:
        assert backend.columns(name, labels) == expected


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_recording_comes_back(tmp_path, backend, service, recording, transport):
    shipment = Shipment("cpu", {"service_name": service, "host": "node-1", **AWKWARD_LABELS}, recording)
    assert ship(tmp_path, backend.destination(transport), shipment)[0] == {"sent": 1}
    labels = {
        "service_name": service,
        "host": "node-1",
        "app_kubernetes_io_part_of": "shop",
        "_9_lives": "é" * 1024,
    }
    assert_holds(backend, "process_cpu", labels, columns_of(shipment), pprof.read(recording).period)
    assert not backend.columns("process_cpu", labels | {"host": "node-2"})


def test_every_type_comes_back(tmp_path, backend, service):
    shipments = every_type(tmp_path, service)
    assert ship(tmp_path, backend.destination("grpc"), *shipments)[0] == {"sent": len(shipments)}
    for shipment in shipments:
        name = SERIES_NAMES.get(shipment.type, shipment.type)
        assert_holds(backend, name, {"service_name": service}, columns_of(shipment))


def test_sample_labels_come_back_beside_too_many_labels(tmp_path, backend, service):
    labels = {"service_name": service, **{f"extra{n}": "x" for n in range(40)}}
    own = {f"own{n}": n + 1 for n in range(5)}
    shipment = made(
        tmp_path,
        "wall",
        labels,
        {"main;running": 2, "main;disk": 5},
        lambda stack: {"state": stack[5:], **own},
    )
    ship(tmp_path, backend.destination("http") | {"sample_labels": list(own)}, shipment)
    expected = {"samples": {("disk", "main"): 5}, "wall": {("disk", "main"): 5_000_000}}
    assert_holds(backend, "wall", {"service_name": service, "state": "disk", "own4": "5"}, expected)


@pytest.mark.parametrize("options", [{}, {"max_request_size": 100_000_000}], ids=["default", "too-high"])
def test_a_large_profile_comes_back_whole(tmp_path, backend, service, options):
    shipment = large(tmp_path, service, stacks=1200, name_bytes=4000)
    assert ship(tmp_path, backend.destination("grpc") | options, shipment)[0] == {"sent": 1}
    assert_holds(backend, "process_cpu", {"service_name": service}, columns_of(shipment))


def test_pyroscope_s_limit_on_samples_is_kept(tmp_path, pyroscope, service):
    shipment = large(tmp_path, service, stacks=16_100, name_bytes=1)
    assert ship(tmp_path, pyroscope.destination("http"), shipment)[0] == {"sent": 1}
    assert_holds(pyroscope, "process_cpu", {"service_name": service}, columns_of(shipment))


def test_pyroscope_s_age_limit_is_the_one_that_we_assume(tmp_path, pyroscope, service):
    shipment = made(tmp_path, "cpu", {"service_name": service}, {"main": 1})
    destination = pyroscope.destination("http") | {"max_age": "none"}
    assert ship(tmp_path, destination, shipment, age_seconds=3700)[0] == {"too_old": 1}
    assert ship(tmp_path, destination, shipment, age_seconds=3400)[0] == {"sent": 1}
    assert_holds(pyroscope, "process_cpu", {"service_name": service}, columns_of(shipment))


def test_pyroscope_takes_our_otlp(tmp_path, pyroscope, service, recording):
    cpu = Shipment("cpu", {"service_name": service}, recording)
    others = [shipment for shipment in every_type(tmp_path, service) if shipment.type != "cpu"]
    assert ship(tmp_path, {"kind": "otlp", "url": pyroscope.url}, cpu, *others)[0] == {
        "sent": 1 + len(others)
    }
    assert_holds(pyroscope, "process_cpu", {"service_name": service}, {"cpu": columns_of(cpu)["cpu"]})
    assert_holds(
        pyroscope, "off_cpu", {"service_name": service}, {"off_cpu": columns_of(others[1])["off_cpu"]}
    )


@pytest.mark.parametrize("compression", ["gzip", "zstd", "none"])
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_the_collector_decodes_a_recording(tmp_path, otlp, service, recording, transport, compression):
    shipment = Shipment("cpu", {"service_name": service, "host": "node-1", "a.b/c-d": "é"}, recording)
    assert ship(tmp_path, otlp.destination(transport) | {"compression": compression}, shipment)[0] == {
        "sent": 1
    }
    sent = columns_of(shipment)
    assert summed(otlp.series(service), {"host.name": "node-1", "a.b/c-d": "é"}) == {
        "samples": sent["samples"]
    }

    (request,) = otlp.requests(service)
    ((_, profile),) = request.profiles()
    assert int(profile["period"]) * sent["samples"].total() == sent["cpu"].total()
    assert int(profile["durationNano"]) == 10**10
    frame_types = {request.attributes(each).get("profile.frame.type") for each in request.tables["location"]}
    assert frame_types >= {"kernel", "native"}
    build_ids = {
        request.attributes(each).get("process.executable.build_id.gnu") for each in request.tables["mapping"]
    }
    frames = [frame for sample in pprof.read(recording).samples for frame in sample.frames]
    assert build_ids - {None} == {frame.mapping.build_id for frame in frames if frame.mapping} - {""}


def test_the_collector_decodes_every_type(tmp_path, otlp, service):
    shipments = every_type(tmp_path, service)
    ship(tmp_path, otlp.destination("grpc"), *shipments)
    for shipment in shipments:
        expected = columns_of(shipment)
        expected.pop({"cpu": "cpu", "offcpu": "samples"}.get(shipment.type), None)
        assert summed(otlp.series(service), {"everprof.type": shipment.type}) == expected


@pytest.mark.parametrize(("transport", "stacks"), [("grpc", 300), ("http", 1400)])
def test_the_collector_s_size_limit_is_learnt_from_its_answer(tmp_path, otlp, service, transport, stacks):
    shipment = large(tmp_path, service, stacks, name_bytes=16_000)
    assert ship(tmp_path, otlp.destination(transport) | {"max_request_size": 100_000_000}, shipment)[0] == {
        "sent": 1
    }
    assert len(otlp.requests(service)) > 1
    assert summed(otlp.series(service), {})["samples"] == columns_of(shipment)["samples"]


def run_agent(store, build, service, destination):
    """Profiles a busy program for three intervals, and returns the stacks of each column in the store."""
    with running(build("three_stages.c"), 10**9) as program:
        options = "--store", store, "--listen", "none", "--interval", "1s", "-F", HERTZ, "--pid", program.pid
        options += (
            "--label",
            f"service_name={service}",
            "--push",
            f"{destination['kind']}={destination['url']}",
        )
        with running(
            EVERPROF,
            "agent",
            *options,
            env=NO_PROXY,
        ) as agent:
            wait_until(lambda: everprof("list", "--store", store, status=None).stdout.count(service) >= 3)
            agent.send_signal(signal.SIGTERM)
            assert agent.wait(timeout=60) == 0
    return summed([series for _, profile in stored_profiles(store) for series in series_of(profile, {})], {})


def test_what_the_agent_stores_comes_back(tmp_path, build, backend, service):
    stored = run_agent(tmp_path / "store", build, service, backend.destination("http"))
    assert_holds(
        backend, "process_cpu", {"service_name": service, "comm": "three_stages"}, stored, 10**9 // HERTZ
    )


def test_every_interval_comes_back_after_an_outage_with_two_kills(tmp_path, build, service):
    """The server is really down: it is started only when 30 intervals wait."""
    server, store = Pyroscope(tmp_path), tmp_path / "store"
    serving = server.serving()

    def intervals():
        return everprof("list", "--store", store, status=None).stdout.count(service)

    def stored():
        return summed(
            [series for _, profile in stored_profiles(store) for series in series_of(profile, {})], {}
        )

    def has_all_arrived():
        return server.columns("process_cpu", {"service_name": service}) == stored()

    with running("nice", build("three_stages.c"), 10**9) as program:
        options = (
            "--store",
            store,
            "--listen",
            "none",
            "--interval",
            "300ms",
            "-F",
            HERTZ,
            "--pid",
            program.pid,
        )
        options += "--label", f"service_name={service}", "--push", f"pyroscope={server.url}"
        for least in 15, 30:
            with running(EVERPROF, "agent", *options, env=NO_PROXY):
                wait_until(lambda least=least: intervals() >= least, timeout=120, pause=0.3)
        with serving, running(EVERPROF, "agent", *options, env=NO_PROXY, stderr=subprocess.PIPE) as agent:
            wait_until(lambda: server.columns("process_cpu", {"service_name": service}), timeout=120)
            program.send_signal(signal.SIGSTOP)
            wait_until(has_all_arrived, timeout=120, pause=1)
            agent.terminate()
            log = agent.communicate(timeout=60)[1].decode()
            assert f"pyroscope: {intervals()} profiles sent\n" in log
            assert_holds(server, "process_cpu", {"service_name": service}, stored())
    print(f"{intervals()} profiles, {sum(stored()['samples'].values())} samples")


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_many_services_come_back_from_requests_that_go_side_by_side(tmp_path, pyroscope, service, transport):
    shipments = [
        made(tmp_path, "cpu", {"service_name": service, "part": str(n)}, {f"main;f{n}": n + 1})
        for n in range(100)
    ]
    started = time.monotonic()
    assert ship(tmp_path, pyroscope.destination(transport), *shipments)[0] == {"sent": 100}
    print(f"100 profiles in {time.monotonic() - started:.1f} s")
    expected = {name: {} for name in columns_of(shipments[0])}
    for shipment in shipments:
        for name, stacks in columns_of(shipment).items():
            expected[name] |= stacks
    assert_holds(pyroscope, "process_cpu", {"service_name": service}, expected)


def test_what_the_agent_stores_reaches_the_collector(tmp_path, build, otlp, service):
    stored = run_agent(tmp_path / "store", build, service, otlp.destination("http"))
    labels = {"process.executable.name": "three_stages"}
    assert summed(otlp.series(service), labels)["samples"] == stored["samples"]
