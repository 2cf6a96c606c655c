"""A loopback stand-in for the Kubernetes API server, for faults and timing that a real one does not offer."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support.pods import NODE


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        server.requests.append((url.path, query, self.headers))
        if answer := server.fault(url.path, query):
            self.begin(*answer)
        elif url.path == f"/api/v1/nodes/{NODE}":
            self.begin(200, {"metadata": {"labels": {"topology.kubernetes.io/zone": "north-1a"}}})
        elif url.path != "/api/v1/pods":
            self.begin(404, {"message": "not found"})
        elif "watch" in query:
            self.watch(int(query["resourceVersion"]))
        else:
            with server.changed:
                listed = {"items": list(server.pods.values())}
                listed["metadata"] = {"resourceVersion": str(len(server.events))}
            self.begin(200, listed)

    def begin(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body, indent=1).encode())

    def watch(self, version):
        server = self.server
        with server.changed:
            generation = server.generation
            self.begin(200, b"")
            while generation == server.generation:
                self.wfile.write(b"".join(server.events[version:]))
                version = len(server.events)
                server.changed.wait()

    def log_message(self, *arguments):
        pass


class FakeApiServer(ThreadingHTTPServer):
    """Set `fault` to a function from a path and a query to (status, body), or to None for no fault."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.options = "--kubernetes", f"http://127.0.0.1:{self.server_port}", "--kubernetes-node", NODE
        self.pods, self.events, self.requests = {}, [], []
        self.changed, self.generation = threading.Condition(), 0
        self.fault = lambda path, query: None

    def send(self, event):
        """Sends a watch any object or bytes."""
        with self.changed:
            self.events.append(event if isinstance(event, bytes) else json.dumps(event).encode() + b"\n")
            self.changed.notify_all()

    def announce(self, pod, kind="ADDED"):
        with self.changed:
            pod["metadata"]["resourceVersion"] = str(len(self.events) + 1)
            self.pods[pod["metadata"]["name"]] = pod
            if kind == "DELETED":
                del self.pods[pod["metadata"]["name"]]
            self.send({"type": kind, "object": pod})
        return pod

    def end_watches(self):
        with self.changed:
            self.generation += 1
            self.changed.notify_all()

    def queries(self, watch):
        pod_queries = [query for path, query, _ in self.requests if path == "/api/v1/pods"]
        return [query for query in pod_queries if ("watch" in query) == watch]

    def handle_error(self, request, client_address):
        """Clients hang up in these tests."""


@contextlib.contextmanager
def fake_api_server():
    with FakeApiServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.end_watches()
            server.shutdown()
