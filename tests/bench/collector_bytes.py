"""What a node sends in one interval, by each protocol. After `make test-programs`, as root:

cd tests && python3 -m bench.collector_bytes
"""

import base64
import gzip
import json
import sys
import tempfile
from pathlib import Path

from support import pprof
from support.everprof import everprof, run
from support.go import TOOLCHAINS
from support.pprof import Message
from support.receivers import grpc_receiver, http_receiver
from support.shipments import Shipment, ship

NODES, INTERVAL_SECONDS, HERTZ = 500, 10, 19
BUSY_CORES_EACH, QUIET_SERVICES, QUIET_SAMPLES = 4, 20, 5

REDIS = """
redis-server --port 0 --unixsocket "$PWD/socket" --save '' >/dev/null &
until redis-cli -s socket ping >/dev/null 2>&1; do sleep 0.05; done
redis-benchmark -s socket -q -P 16 -n 60000 -r 100000 -t set,get,lpush,zadd,hset >/dev/null
redis-cli -s socket shutdown
"""
GO_ROOT = run(TOOLCHAINS[-1].path, "env", "GOROOT").stdout.strip()
WORKLOADS = {
    "redis": REDIS,
    "gofmt": f"{GO_ROOT}/bin/gofmt -l {GO_ROOT}/src/net/http >/dev/null",
    "compiler": "g++ -O2 -fsyntax-only -xc++ -include regex -include future /dev/null",
    "python": f"{sys.executable} -m pydoc os typing argparse asyncio unittest decimal >/dev/null",
}


def record(directory, name, samples):
    """A first run finds the frequency at which the workload gives about so many samples."""
    path, hertz = directory / f"{name}-{samples}.pb.gz", 997
    for _ in range(2):
        everprof(
            "record", "-F", hertz, "-o", path, "--", "sh", "-c", WORKLOADS[name], cwd=directory, timeout=600
        )
        hertz = max(1, round(hertz * samples / max(1, pprof.read(path).total())))
    return path


def shipment(name, path):
    labels = {"service_name": name, "comm": name, "exe": f"/usr/bin/{name}", "version": "1.2.3"}
    labels |= {"host": "node-123.example.com", "pod": f"{name}-5d8f7c9b6-x2x7q", "namespace": "production"}
    return Shipment("cpu", labels | {"container_id": "0123456789abcdef" * 4}, path)


def pprof_bytes(kind, request):
    """Uncompressed, which is what limits count."""
    if kind == "otlp":
        return len(request.body)
    if kind == "cloud-profiler":
        return len(gzip.decompress(base64.b64decode(json.loads(request.body)["profileBytes"])))
    all_series = Message(request.body).messages(1 if kind == "pyroscope" else 2)
    return sum(len(gzip.decompress(each[1])) for series in all_series for each in series.messages(2))


def measure(directory, shipments, kind, **options):
    with (grpc_receiver if kind == "parca" else http_receiver)() as receiver:
        ship(directory, {"kind": kind, "url": receiver.url, **options}, *shipments)
    wire = sum(int(request.headers.get("content-length", len(request.body))) for request in receiver.taken)
    plain = sum(pprof_bytes(kind, request) for request in receiver.taken)
    fleet = NODES / INTERVAL_SECONDS
    print(
        f"{kind:15} {options.get('compression', ''):5} node: {len(receiver.taken):3} requests, "
        f"{wire / 1024:5.0f} KiB sent, {plain / 1024:5.0f} KiB uncompressed; "
        f"{NODES} nodes, a second: {len(receiver.taken) * fleet:5.0f} requests, "
        f"{wire * fleet / 2**20:5.1f} MiB sent, {plain * fleet / 2**20:5.1f} MiB uncompressed"
    )


def main(directory):
    busy_samples = BUSY_CORES_EACH * HERTZ * INTERVAL_SECONDS
    busy = [shipment(name, record(directory, name, busy_samples)) for name in WORKLOADS]
    few = [record(directory, name, QUIET_SAMPLES) for name in WORKLOADS]
    quiet = [shipment(f"quiet-{n}", few[n % len(few)]) for n in range(QUIET_SERVICES)]
    (directory / "token").write_text("token")
    for name, shipments in {"busy": busy + quiet, "quiet": quiet}.items():
        print(name, "node:", sum(pprof.read(each.path).total() for each in shipments), "samples")
        measure(directory, shipments, "pyroscope")
        measure(directory, shipments, "parca")
        measure(directory, shipments, "otlp", compression="gzip")
        measure(directory, shipments, "otlp", compression="zstd")
        measure(directory, shipments, "cloud-profiler", project="my-project", token_file=directory / "token")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
