"""Starts real collectors on loopback, and reads back what they hold."""

import base64
import contextlib
import json
import os
import socket
import subprocess
import time
import urllib.request
from urllib.parse import urlencode

import pytest

from support import otlp
from support.everprof import BUILD, running, wait_until
from support.foreign_pprof import message
from support.pprof import Profile
from support.shipments import Series, stacks_of

SERVERS = os.environ.get("SERVERS", "otlp parca").split()
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
LOOPBACK = "127.0.0.1"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def fetch(url, body=None, content_type="application/json"):
    with OPENER.open(
        urllib.request.Request(url, body, {"Content-Type": content_type}), timeout=120
    ) as answer:
        return answer.read()


def listens(port):
    with contextlib.suppress(OSError), socket.create_connection((LOOPBACK, port)):
        return True
    return False


def built(name):
    if name not in SERVERS:
        pytest.skip(f"SERVERS does not name {name}")
    return BUILD / "interop-servers" / name


@contextlib.contextmanager
def serving(directory, command, is_ready):
    """The environment is empty, so that no proxy, credential or tracing address reaches the server."""
    log = directory / "log"
    with log.open("w") as errors, (directory / "output").open("w") as output:
        options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors, "env": {}}
        with running(*command, cwd=directory, **options) as server:
            wait_until(lambda: server.poll() is not None or is_ready(), timeout=300)
            assert server.poll() is None, log.read_text()
            yield


class OtlpReceiver:
    def __init__(self, directory):
        self.directory = directory
        self.ports = dict(zip(("grpc", "http"), free_ports(2), strict=True))

    def serving(self):
        command = [built("otlp"), *(f"-{name}={LOOPBACK}:{port}" for name, port in self.ports.items())]
        return serving(self.directory, command, lambda: all(map(listens, self.ports.values())))

    def destination(self, transport):
        return {"kind": "otlp", "url": f"http://{LOOPBACK}:{self.ports[transport]}", "transport": transport}

    def requests(self, service):
        lines = (self.directory / "output").read_text().split("\n")[:-1]
        return [otlp.Request(json.loads(line)) for line in lines if f'"{service}"' in line]

    def series(self, service):
        found = [series for request in self.requests(service) for series in request.series()]
        return [series for series in found if series.labels["service.name"] == service]


def selector(labels):
    return (
        "{"
        + ",".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in labels.items())
        + "}"
    )


def window_seconds():
    return int(time.time()) - 4 * 3600, int(time.time()) + 60


class QueriedServer:
    """Has `types()`, the IDs of the form NAME:COLUMN:..., and `merged(ID, labels)`."""

    def shown(self, columns, period):
        """What its queries should give for these columns."""
        return columns

    def columns(self, name, labels):
        """The stacks of each column of the profiles of this name that have these labels."""
        found = [
            Series(labels, key.split(":")[1], stacks_of(self.merged(key, labels)))
            for key in self.types()
            if key.startswith(f"{name}:")
        ]
        found = [series for series in found if series.stacks]
        assert len({series.column for series in found}) == len(found)
        return {series.column: series.stacks for series in found}


class Parca(QueriedServer):
    def __init__(self, directory):
        self.directory = directory
        (self.port,) = free_ports(1)
        self.url = f"http://{LOOPBACK}:{self.port}"

    def serving(self):
        command = [built("parca"), f"-http-address={LOOPBACK}:{self.port}"]
        return serving(self.directory, command, lambda: listens(self.port))

    def destination(self, transport):
        return {"kind": "parca", "url": self.url, "transport": transport}

    def shown(self, columns, period):
        """It shows a count of samples as time, and so gets none of off-CPU profiles."""
        shown = {name: stacks for name, stacks in columns.items() if name != "samples"}
        if "samples" in columns and "off_cpu" not in columns:
            shown["samples"] = {stack: count * period for stack, count in columns["samples"].items()}
        return shown

    def types(self):
        parts = "name", "sampleType", "sampleUnit", "periodType", "periodUnit"
        return [
            ":".join(entry[part] for part in parts) + (":delta" if entry.get("delta") else "")
            for entry in json.loads(fetch(f"{self.url}/api/profiles/types")).get("types", [])
        ]

    def merged(self, key, labels):
        start, end = (time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second)) for second in window_seconds())
        query = {
            "mode": "MODE_MERGE",
            "report_type": "REPORT_TYPE_PPROF",
            "merge.start": start,
            "merge.end": end,
        }
        query["merge.query"] = key + selector(labels)
        answer = json.loads(fetch(f"{self.url}/api/profiles/query?{urlencode(query)}"))
        return Profile(base64.b64decode(answer["pprof"]))


class Pyroscope(QueriedServer):
    def __init__(self, directory):
        self.directory = directory
        self.ports = free_ports(4)
        self.url = f"http://{LOOPBACK}:{self.ports[0]}"

    def flags(self):
        """Its limits stay as they are. It reports to nobody, and listens and looks only on loopback."""
        http, grpc, gossip, raft = self.ports
        addresses = (
            "server.http-listen-address server.grpc-listen-address memberlist.bind-addr "
            "memberlist.advertise-addr ingester.lifecycler.addr segment-writer.lifecycler.addr "
            "distributor.ring.instance-addr compactor.ring.instance-addr query-frontend.instance-addr "
            "overrides-exporter.ring.instance-addr query-scheduler.ring.instance-addr "
            "store-gateway.sharding-ring.instance-addr"
        )
        return {
            "architecture.storage": "v2",  # beside v1, queries miss a tenant's first profiles for a while
            "usage-stats.enabled": "false",
            "self-profiling.disable-push": "true",
            "tracing.enabled": "false",
            "symbolizer.enabled": "false",
            "symbolizer.debuginfod-url": self.url,
            **dict.fromkeys(addresses.split(), LOOPBACK),
            "server.http-listen-port": http,
            "server.grpc-listen-port": grpc,
            **dict.fromkeys(("memberlist.bind-port", "memberlist.advertise-port"), gossip),
            **dict.fromkeys(("metastore.address", "query-backend.address"), f"{LOOPBACK}:{grpc}"),
            **{
                f"metastore.raft.{key}": f"{LOOPBACK}:{raft}"
                for key in ("bind-address", "advertise-address", "server-id")
            },
            **{f"{part}.min-ready-duration": "0s" for part in ("ingester", "metastore", "segment-writer")},
            "compaction-worker.temp-dir": self.directory,
        }

    def is_ready(self):
        with contextlib.suppress(OSError):
            return fetch(f"{self.url}/ready")
        return False

    def serving(self):
        if not os.environ.get("PYROSCOPE_BIN"):
            pytest.skip("PYROSCOPE_BIN does not name a build of Pyroscope")
        flags = (f"-{name}={value}" for name, value in self.flags().items())
        return serving(self.directory, [os.path.abspath(os.environ["PYROSCOPE_BIN"]), *flags], self.is_ready)

    def destination(self, transport):
        return {"kind": "pyroscope", "url": self.url, "transport": transport}

    def call(self, method, body, content_type):
        return fetch(f"{self.url}/querier.v1.QuerierService/{method}", body, content_type)

    def types(self):
        start, end = window_seconds()
        body = json.dumps({"start": start * 1000, "end": end * 1000}).encode()
        answer = json.loads(self.call("ProfileTypes", body, "application/json"))
        return [entry["ID"] for entry in answer.get("profileTypes", [])]

    def merged(self, key, labels):
        start, end = window_seconds()
        body = message((1, key.encode()), (2, selector(labels).encode()), (3, start * 1000), (4, end * 1000))
        return Profile(self.call("SelectMergeProfile", body, "application/proto"))
