"""A loopback stand-in for Pyroscope, which enforces that server's default rules."""

import contextlib
import gzip
import json
import re
import threading
import time
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.pprof import Message, Profile

Push = namedtuple("Push", "labels profile headers path size client time")


def parse_push(handler, body):
    assert handler.path.endswith("/push.v1.PusherService/Push")
    assert handler.headers["Content-Type"] == "application/proto"
    (series,) = Message(body).messages(1)
    pairs = [(pair[1].decode(), pair[2].decode()) for pair in series.messages(1)]
    labels = dict(pairs)
    assert len(labels) == len(pairs) <= 30 and labels["__name__"] and labels["__delta__"] == "false"
    for name, value in pairs:
        assert re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name) and len(value.encode()) <= 2048
    (sample,) = series.messages(2)
    profile = Profile(sample[1])
    assert len(gzip.decompress(sample[1])) <= 2 << 20 and len(profile.samples) <= 16000
    client = handler.connection.getpeercert() if handler.server.tls else None
    return Push(labels, profile, handler.headers, handler.path, len(body), client, time.monotonic())


def with_age_limit(seconds):
    """An answer that refuses old profiles in Pyroscope's words."""

    def answer(push):
        made, start = push.profile.time_ns / 1e9, time.time() - seconds
        if made >= start:
            return 200, {}
        made, start = (time.strftime("%Y-%m-%d %H:%M:%S +0000 UTC", time.gmtime(t)) for t in (made, start))
        words = (
            f"outside of ingestion window (profile timestamp: {made}, the ingestion window starts at {start})"
        )
        return 400, {}, json.dumps({"code": "invalid_argument", "message": words})

    return answer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if len(body) < int(self.headers["Content-Length"]):  # the client was killed
            self.close_connection = True
            return
        try:
            status, headers, *words = self.server.take(parse_push(self, body))
        except (AssertionError, ValueError, KeyError) as fault:
            self.server.faults.append(fault)
            status, headers, words = 400, {}, []
        if status is None:
            self.close_connection = True
            return
        answer = "".join(words).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(answer)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


class Collector(ThreadingHTTPServer):
    """Set `answer` to a function from a push to (status, headers[, body]). No status hangs up."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.tls = tls
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.destination = f"pyroscope=http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.accepted, self.attempts, self.faults = [], [], []
        self.answer_with(200)

    def answer_with(self, status):
        self.answer = lambda push: (status, {})

    def take(self, push):
        answer = self.answer(push)
        if answer[0] == 200:
            self.accepted.append(push)
        self.attempts.append(push)
        return answer

    def services(self):
        return [push.labels["service_name"] for push in self.accepted]

    def handle_error(self, request, client_address):
        """Clients get killed in these tests."""

    def assert_no_duplicates(self):
        """The real server keeps one of several profiles with equal labels and time."""
        keys = [(*sorted(push.labels.items()), push.profile.time_ns) for push in self.accepted]
        assert len(set(keys)) == len(keys)


@contextlib.contextmanager
def collecting(tls=None):
    with Collector(tls) as collector:
        threading.Thread(target=collector.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield collector
        finally:
            collector.shutdown()
    assert not collector.faults
