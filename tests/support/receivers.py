"""Loopback receivers that keep requests, and readers that hold them to each backend's published rules."""

import base64
import contextlib
import gzip
import json
import re
import threading
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc

from support import otlp
from support.everprof import run
from support.pprof import Message, Profile

Request = namedtuple("Request", "path headers body")


class Receiver:
    """Set `answer` to a function of the request. What it answers with success is kept in `taken`."""

    def __init__(self, answer):
        self.url, self.answer = None, answer
        self.attempts, self.taken = [], []


def expand(body, encoding):
    if encoding == "zstd":
        return run("zstd", "-d", input=body, errors=None).stdout
    return {"gzip": gzip.decompress, None: bytes}[encoding](body)


class HttpHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        receiver = self.server.receiver
        body = expand(self.rfile.read(int(self.headers["Content-Length"])), self.headers["Content-Encoding"])
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        receiver.attempts.append(request)
        status, content_type, answer = receiver.answer(request)
        if status == 200:
            receiver.taken.append(request)
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def http_receiver(answer=lambda request: (200, "application/x-protobuf", b"")):
    """An answer is a status, a content type and a body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), HttpHandler) as server:
        server.receiver = Receiver(answer)
        server.receiver.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.receiver
        finally:
            server.shutdown()


class GrpcHandler(grpc.GenericRpcHandler):
    def __init__(self, receiver):
        self.receiver = receiver

    def service(self, call):
        def take(body, context):
            request = Request(call.method, dict(call.invocation_metadata), body)
            self.receiver.attempts.append(request)
            answer = self.receiver.answer(request)
            if not isinstance(answer, bytes):
                context.abort(grpc.StatusCode[answer[0]], answer[1])
            self.receiver.taken.append(request)
            return answer

        return grpc.unary_unary_rpc_method_handler(take)


@contextlib.contextmanager
def grpc_receiver(answer=lambda request: b"", max_bytes=4 << 20):
    """gRPC's own server. An answer is a message, or the name of a status code and a text."""
    receiver = Receiver(answer)
    options = [("grpc.max_receive_message_length", max_bytes), ("grpc.so_reuseport", 0)]
    server = grpc.server(ThreadPoolExecutor(2), [GrpcHandler(receiver)], options=options)
    receiver.url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield receiver
    finally:
        server.stop(None)


def parca_labels(pairs):
    labels = dict(pairs)
    assert len(labels) == len(pairs) and labels["__name__"]
    assert all(re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name) for name in labels)
    return labels


def read_parca(request):
    """Returns pairs of labels and a profile."""
    if request.path == "/api/profiles/writeraw":
        return [
            (
                parca_labels([(pair["name"], pair["value"]) for pair in series["labels"]["labels"]]),
                Profile(base64.b64decode(sample["rawProfile"], validate=True)),
            )
            for series in json.loads(request.body)["series"]
            for sample in series["samples"]
        ]
    assert request.path == "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw"
    return [
        (
            parca_labels([(pair[1].decode(), pair[2].decode()) for pair in Message(series[1]).messages(1)]),
            Profile(sample[1]),
        )
        for series in Message(request.body).messages(2)
        for sample in series.messages(2)
    ]


def read_otlp(request):
    assert request.path in (
        "/v1development/profiles",
        "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export",
    )
    assert request.headers["otlp-profiles-development-version"] == "1"
    return otlp.Request(otlp.decode(request.body))


CLOUD_TYPES = "CPU", "WALL", "HEAP", "THREADS", "CONTENTION", "PEAK_HEAP", "HEAP_ALLOC"


def read_cloud_profile(request):
    """By the rules in google/devtools/cloudprofiler/v2/profiler.proto. Returns labels and a profile."""
    fields = json.loads(request.body)
    deployment = fields["deployment"]
    assert request.path == f"/v2/projects/{deployment['projectId']}/profiles:createOffline"
    assert request.headers["authorization"].startswith("Bearer ")
    assert set(fields) <= {"profileType", "deployment", "duration", "profileBytes", "labels"}
    assert fields["profileType"] in CLOUD_TYPES and re.fullmatch(r"\d+(\.\d{1,9})?s", fields["duration"])
    assert re.fullmatch(r"[a-z][-a-z0-9:.]{4,61}[a-z0-9]", deployment["projectId"])
    assert re.fullmatch(r"[a-z0-9]([-a-z0-9_.]{0,253}[a-z0-9])?", deployment["target"])
    labels = deployment["labels"] | fields["labels"]
    for name, value in labels.items():
        assert re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name) and len(value.encode()) <= 512
    assert sum(len((name + value).encode()) for name, value in labels.items()) <= 1024
    profile = Profile(gzip.decompress(base64.b64decode(fields["profileBytes"], validate=True)))
    return labels | {"TYPE": fields["profileType"], "TARGET": deployment["target"]}, profile


def answer_as_cloud_profiler(request):
    try:
        read_cloud_profile(request)
    except (AssertionError, KeyError, ValueError, OSError) as fault:
        return 400, "application/json", json.dumps({"error": {"code": 400, "message": repr(fault)}}).encode()
    return 200, "application/json", b"{}"
