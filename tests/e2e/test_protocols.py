"""What each protocol puts on the wire, read by decoders of the tests' own, and what answers lead to."""

import json

import pytest

from support import made_profiles
from support.everprof import everprof
from support.foreign_pprof import message
from support.receivers import (
    answer_as_cloud_profiler,
    grpc_receiver,
    http_receiver,
    read_cloud_profile,
    read_otlp,
    read_parca,
)
from support.shipments import (
    AWKWARD_LABELS,
    COLUMNS,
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

RECEIVERS = {"http": http_receiver, "grpc": grpc_receiver}


def parca_series(receiver):
    pairs = [pair for request in receiver.taken for pair in read_parca(request)]
    return [series for labels, profile in pairs for series in series_of(profile, labels)]


def otlp_series(receiver):
    return [series for request in receiver.taken for series in read_otlp(request).series()]


def small(directory, labels=None):
    return made(directory, "cpu", {"service_name": "web", **(labels or {})}, {"main;work": 3})


def by_state(directory):
    stacks = {"main;running": 2, "main;sleeping": 5}
    return made(directory, "wall", {"service_name": "web"}, stacks, lambda stack: {"state": stack[5:]})


@pytest.mark.parametrize("transport", RECEIVERS)
def test_parca_gets_every_type(tmp_path, transport):
    shipments = every_type(tmp_path, "web")
    with RECEIVERS[transport]() as receiver:
        ship(tmp_path, {"kind": "parca", "url": receiver.url, "transport": transport}, *shipments)
    for shipment in shipments:
        name = SERIES_NAMES.get(shipment.type, shipment.type)
        expected = columns_of(shipment)
        expected.pop("samples" if shipment.type == "offcpu" else None, None)
        assert summed(parca_series(receiver), {"__name__": name, "service_name": "web"}) == expected

    profiles = [profile for request in receiver.taken for _, profile in read_parca(request)]
    snapshots = {name for profile in profiles if not profile.duration_ns for name, _ in profile.types}
    assert snapshots == {"inuse_objects", "inuse_space", "goroutine"}


def test_parca_s_samples_times_the_period_are_the_time_when_frequencies_mix(tmp_path):
    samples = [("main;slow", [1, 50_000_000], {}), ("main;fast", [49, 49_000_000], {})]
    path = made_profiles.write(tmp_path / "mixed", samples, COLUMNS["cpu"], period=1_000_000)
    with grpc_receiver() as receiver:
        ship(tmp_path, {"kind": "parca", "url": receiver.url}, Shipment("cpu", {"service_name": "web"}, path))
    ((_, profile),) = read_parca(receiver.taken[0])
    assert (profile.total(), profile.total() * profile.period) == (50, 99_000_000)


def test_the_version_names_the_schema_of_otlp():
    assert "OTLP profiles: v1development 1 (opentelemetry-proto" in everprof("--version").stdout


def test_parca_gets_valid_labels_and_a_series_for_each_sample_label(tmp_path):
    with grpc_receiver() as receiver:
        destination = {"kind": "parca", "url": receiver.url}
        ship(tmp_path, destination, small(tmp_path, AWKWARD_LABELS), by_state(tmp_path))
    series = parca_series(receiver)
    labels = {"__name__": "process_cpu", "app_kubernetes_io_part_of": "shop", "_9_lives": "é" * 1024}
    assert summed(series, labels)["samples"] == {("work", "main"): 3}
    assert summed(series, {"state": "sleeping"})["samples"] == {("sleeping", "main"): 5}


@pytest.mark.parametrize(
    ("transport", "compression"), [("http", "gzip"), ("http", "zstd"), ("http", "none"), ("grpc", "gzip")]
)
def test_otlp_gets_every_type(tmp_path, transport, compression):
    shipments = every_type(tmp_path, "web")
    with RECEIVERS[transport]() as receiver:
        options = {"transport": transport, "compression": compression}
        ship(tmp_path, {"kind": "otlp", "url": receiver.url, **options}, *shipments)
    if transport == "http":
        assert receiver.taken[0].headers.get("content-encoding", "none") == compression
    for shipment in shipments:
        expected = columns_of(shipment)
        expected.pop({"cpu": "cpu", "offcpu": "samples"}.get(shipment.type), None)
        assert summed(otlp_series(receiver), {"everprof.type": shipment.type}) == expected

    profiles = [pair for request in receiver.taken for pair in read_otlp(request).profiles()]
    periods = {labels["everprof.type"]: profile.get("period", 0) for labels, profile in profiles}
    assert (periods["cpu"], periods["offcpu"]) == (PERIOD, 0)


def test_otlp_follows_the_semantic_conventions(tmp_path):
    labels = {
        "host": "ours",
        "host.name": "theirs",
        "pod": "web-0",
        "container": "app",
        "pid": "7",
        "a/b": "c",
    }
    with http_receiver() as receiver:
        destination = {"kind": "otlp", "url": receiver.url}
        ship(tmp_path, destination, small(tmp_path, labels), by_state(tmp_path))
    series = otlp_series(receiver)
    assert next(each.labels for each in series if each.labels["everprof.type"] == "cpu") == {
        "service.name": "web",
        "host.name": "theirs",
        "k8s.pod.name": "web-0",
        "k8s.container.name": "app",
        "process.pid": 7,
        "a/b": "c",
        "everprof.type": "cpu",
    }
    assert summed(series, {"state": "running"})["samples"] == {("running", "main"): 2}

    request = read_otlp(receiver.taken[0])
    location = request.tables["location"][1]
    assert request.attributes(location) == {"profile.frame.type": "native"}
    mapping = request.entry("mapping", location, "mappingIndex")
    assert request.attributes(mapping) == {"process.executable.build_id.gnu": "b1"}


def test_partial_success_is_reported_and_not_sent_again(tmp_path):
    with grpc_receiver(lambda request: message((1, message((1, 1), (2, b"no such tenant"))))) as receiver:
        counts, log = ship(
            tmp_path, {"kind": "otlp", "url": receiver.url, "transport": "grpc"}, small(tmp_path)
        )
    assert len(receiver.attempts) == 1
    assert counts == {"refused": 1}
    assert "no such tenant" in log


def test_one_refused_profile_does_not_take_its_batch_along(tmp_path):
    def answer(request):
        is_bad = any(labels["service_name"] == "bad" for labels, _ in read_parca(request))
        return ("INVALID_ARGUMENT", "100% wrong") if is_bad else b""

    shipments = [small(tmp_path, {"service_name": name}) for name in ("a", "bad", "c", "d")]
    with grpc_receiver(answer) as receiver:
        counts, log = ship(tmp_path, {"kind": "parca", "url": receiver.url}, *shipments)
    taken = [labels["service_name"] for request in receiver.taken for labels, _ in read_parca(request)]
    assert sorted(taken) == ["a", "c", "d"]
    assert counts == {"sent": 3, "refused": 1}
    assert "gRPC INVALID_ARGUMENT: 100% wrong" in log


@pytest.mark.parametrize("options", [{"max_request_size": "20000"}, {}], ids=["configured", "learnt"])
def test_a_profile_is_split_by_its_uncompressed_size(tmp_path, options):
    shipment = large(tmp_path, "big", stacks=500, name_bytes=100)
    with grpc_receiver(max_bytes=20000) as receiver:
        destination = {"kind": "otlp", "url": receiver.url, "transport": "grpc", **options}
        counts, _ = ship(tmp_path, destination | ({} if options else {"compression": "none"}), shipment)
    assert counts == {"sent": 1}
    assert len(receiver.taken) > 2 and all(len(request.body) <= 20000 for request in receiver.taken)
    assert summed(otlp_series(receiver), {})["samples"] == columns_of(shipment)["samples"]


def ship_to_cloud_profiler(directory, *shipments):
    (directory / "token").write_text("secret\n")
    with http_receiver(answer_as_cloud_profiler) as receiver:
        destination = {"kind": "cloud-profiler", "url": receiver.url, "project": "my-project"}
        ship(directory, destination | {"token_file": directory / "token"}, *shipments)
    assert receiver.taken == receiver.attempts
    return receiver.taken


def test_cloud_profiler_gets_the_types_that_it_has(tmp_path):
    shipments = every_type(tmp_path, "web")
    sent = {shipment.type: columns_of(shipment) for shipment in shipments}
    pairs = [read_cloud_profile(request) for request in ship_to_cloud_profiler(tmp_path, *shipments)]
    got = {labels["TYPE"]: summed(series_of(profile, labels), {}) for labels, profile in pairs}
    assert len(pairs) == len(got)
    assert got == {
        "CPU": sent["cpu"],
        "WALL": sent["wall"],
        "HEAP": {name: sent["heap"][name] for name in ("inuse_objects", "inuse_space")},
        "HEAP_ALLOC": {name: sent["heap"][name] for name in ("alloc_objects", "alloc_space")},
        "THREADS": sent["goroutine"],
        "CONTENTION": sent["mutex"],
    }


def test_cloud_profiler_gets_names_by_its_rules(tmp_path):
    labels = {"service_name": "_My App@1.", "version": "v2", "container_id": "c1", **AWKWARD_LABELS}
    labels |= {f"team{n}": "x" * 90 for n in range(4)} | {f"z.{n}": "x" * 400 for n in range(3)}
    first, second = ship_to_cloud_profiler(
        tmp_path, small(tmp_path, labels), small(tmp_path, {"service_name": "関"})
    )
    fields = json.loads(first.body)
    assert fields["deployment"] == {
        "projectId": "my-project",
        "target": "my-app-1",
        "labels": {"version": "v2"},
    }
    assert fields["labels"].items() >= {"container-id": "c1", "app-kubernetes-io-part-of": "shop"}.items()
    assert fields["duration"] == "10.000000000s"
    assert read_cloud_profile(second)[0]["TARGET"] == "unknown_service"
