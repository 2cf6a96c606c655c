"""TLS, credentials, tenants and proxies, against servers on loopback."""

import base64
import contextlib
import json
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import grpc
import pytest

from support.collector import collecting
from support.everprof import everprof, run, running, wait_until
from support.receivers import GrpcHandler, Receiver, answer_as_cloud_profiler, grpc_receiver, http_receiver
from support.store import NO_PROXY, filling, seconds_ago, service
from support.tls import Authority

WITHOUT_PROXY_SETTINGS = {name: value for name, value in NO_PROXY.items() if "proxy" not in name.lower()}


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path, "authority")


def send(filler):
    filler.commit(seconds_ago(0), service("a"))
    return filler.wait_until_idle()


def problem(filler):
    filler.commit(seconds_ago(0), service("a"))
    return wait_until(lambda: filler.status()["problem"])


def replace(path, content):
    path.with_suffix(".new").write_bytes(content)
    path.with_suffix(".new").rename(path)


def test_only_the_given_authority_and_the_right_host_are_trusted(tmp_path, authority):
    stranger = Authority(tmp_path, "stranger")
    with (
        collecting(authority.server_context()) as good,
        collecting(authority.server_context("127.0.0.2")) as misnamed,
        filling(
            tmp_path / "store",
            f"{good.destination}|ca_file={stranger.certificate}",
            f"{good.destination}/system",
            f"{misnamed.destination}|ca_file={authority.certificate}",
        ) as filler,
    ):
        problem(filler)
        wait_until(lambda: all("ca_file" in each["problem"] for each in filler.status()["destinations"]))
        replace(stranger.certificate, authority.certificate.read_bytes())
        wait_until(lambda: filler.status()["sent"])
    assert len(good.attempts) == 1 and not misnamed.attempts


def test_what_waited_for_a_wrong_scheme_arrives_once_that_is_corrected(tmp_path, authority):
    with collecting(authority.server_context()) as collector:
        with filling(tmp_path / "store", collector.destination.replace("https", "http")) as filler:
            assert problem(filler)
        with filling(
            tmp_path / "store", f"{collector.destination}|ca_file={authority.certificate}"
        ) as filler:
            filler.wait_until_idle()
    assert collector.services() == ["a"]


def test_a_client_certificate_is_shown_and_read_again(tmp_path, authority):
    certificate, key = authority.issue("first")
    with collecting(authority.server_context(wants_client=True)) as collector:
        anonymous = f"{collector.destination}|ca_file={authority.certificate}"
        with filling(tmp_path / "store", anonymous) as filler:
            assert problem(filler) and not collector.attempts
            filler.configure(f"{anonymous}|cert_file={certificate}|key_file={key}")
            filler.wait_until_idle()
            for new, old in zip(authority.issue("second"), (certificate, key), strict=True):
                new.rename(old)
            send(filler)
    assert [push.client["subject"][0][0][1] for push in collector.accepted] == ["first", "second"]


def test_grpc_goes_over_tls_with_a_client_certificate_and_a_token(tmp_path, authority):
    receiver = Receiver(lambda request: b"")
    server = grpc.server(ThreadPoolExecutor(2), [GrpcHandler(receiver)], options=[("grpc.so_reuseport", 0)])
    pair = [path.read_bytes() for path in reversed(authority.issue("server"))]
    credentials = grpc.ssl_server_credentials([pair], authority.certificate.read_bytes(), True)
    port = server.add_secure_port("127.0.0.1:0", credentials)
    certificate, key = authority.issue("client")
    (tmp_path / "token").write_text("abc")
    keys = (
        f"ca_file={authority.certificate}|cert_file={certificate}|key_file={key}|token_file={tmp_path}/token"
    )
    server.start()
    try:
        with filling(tmp_path / "store", f"otlp=https://127.0.0.1:{port}|transport=grpc|{keys}") as filler:
            assert [send(filler)["failed"] for _ in range(3)] == [0, 0, 0]
    finally:
        server.stop(None)
    assert [request.headers["authorization"] for request in receiver.taken] == ["Bearer abc"] * 3


@pytest.mark.parametrize(
    ("keys", "header"),
    [
        ("token_file={}", lambda secret: f"Bearer {secret}"),
        (
            "username=me|password_file={}",
            lambda secret: f"Basic {base64.b64encode(b'me:' + secret.encode()).decode()}",
        ),
    ],
)
def test_a_secret_file_may_come_late_and_change(tmp_path, collector, keys, header):
    secret = tmp_path / "secret"
    destination = f"{collector.destination}|{keys.format(secret)}|tenant=team-a|headers=X-Extra: 1"
    with filling(tmp_path / "store", destination) as filler:
        assert f"{secret}: No such file" in problem(filler)
        replace(secret, b"first\n")
        filler.wait_until_idle()
        replace(secret, b"\xef\xbb\xbfsecond\r\n")
        send(filler)
        replace(secret, b"third\r\nX-Smuggled: 1")
        assert "one line" in problem(filler)
    assert [push.headers["Authorization"] for push in collector.attempts] == [
        header("first"),
        header("second"),
    ]
    assert all(
        (push.headers["X-Scope-OrgID"], push.headers["X-Extra"]) == ("team-a", "1")
        for push in collector.attempts
    )


def test_no_secret_shows_even_if_the_server_repeats_it(tmp_path, collector):
    (tmp_path / "token").write_text("hunter2-" + "long" * 100)
    collector.answer = lambda push: (
        401,
        {},
        f"{push.headers['Authorization']} {push.headers['X-Key']} hunter2!",
    )
    destinations = [
        collector.destination.replace("//", "//me:hunter2%21@"),
        f"{collector.destination}/b|token_file={tmp_path}/token|headers=X-Key: hunter2!",
    ]
    with filling(tmp_path / "store", *destinations, stderr=subprocess.PIPE) as filler:
        problem(filler)
        wait_until(lambda: all(each["failed"] for each in filler.status()["destinations"]))
        shown = json.dumps(filler.finish()) + filler.process.stderr.read()
    assert shown.count("HTTP 401") >= 4 and "Basic bWU6aHVudGVyMiE=" in {
        push.headers["Authorization"] for push in collector.attempts
    }
    assert not any(secret in shown for secret in ("hunter", "longlong", "bWU6"))
    assert not any(b"hunter" in file.read_bytes() for file in (tmp_path / "store").iterdir())


def test_a_redirect_is_not_followed(tmp_path, collector):
    with http_receiver() as elsewhere, filling(tmp_path / "store", collector.destination) as filler:
        collector.answer = lambda push: (307, {"Location": elsewhere.url})
        assert "307" in problem(filler)
    assert not elsewhere.attempts


@pytest.fixture
def proxy(tmp_path):
    """Tinyproxy. Yields its address without credentials, and a function that returns its log."""
    log = tmp_path / "proxy.log"

    # The port stays bound, so nobody else is given it; both sockets allow reuse.
    with socket.socket() as placeholder, log.open("w") as output:
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(("127.0.0.1", 0))
        port = placeholder.getsockname()[1]
        (tmp_path / "proxy.conf").write_text(
            f"Port {port}\nListen 127.0.0.1\nTimeout 60\nBasicAuth me hunter2\n"
        )
        with running("tinyproxy", "-d", "-c", tmp_path / "proxy.conf", stdout=output):
            wait_until(lambda: "Accepting connections" in log.read_text())
            yield f"127.0.0.1:{port}", log.read_text


def test_http_tls_and_grpc_go_through_a_proxy(tmp_path, authority, collector, proxy):
    address, log = proxy
    through = f"|proxy_url=http://me:hunter2@{address}"
    with collecting(authority.server_context()) as secure, grpc_receiver() as receiver:
        destinations = [
            collector.destination + through,
            f"{secure.destination}|ca_file={authority.certificate}{through}",
            f"otlp={receiver.url}|transport=grpc{through}",
        ]
        with filling(tmp_path / "store", *destinations) as filler:
            send(filler)
            assert [(each["sent"], each["failed"]) for each in send(filler)["destinations"]] == [(2, 0)] * 3
    assert "tinyproxy" in collector.accepted[0].headers["Via"]
    assert f"CONNECT 127.0.0.1:{secure.server_port}" in log()
    assert f"CONNECT {receiver.url.removeprefix('http://')}" in log()


def test_the_environments_proxy_counts_unless_it_is_turned_off(tmp_path, collector, proxy):
    env = WITHOUT_PROXY_SETTINGS | {"http_proxy": f"http://me:hunter2@{proxy[0]}"}
    with filling(tmp_path / "store", collector.destination, env=env) as filler:
        send(filler)
        filler.configure(collector.destination + "|proxy_url=none")
        send(filler)
    assert ["Via" in push.headers for push in collector.accepted] == [True, False]

    env["http_proxy"] = f"http://me:hunter2@{proxy[0]}:bad"
    report = everprof("doctor", "--push", collector.destination, env=env, status=1).stdout
    assert "push pyroscope" in report and "hunter" not in report


class TokenHandler(BaseHTTPRequestHandler):
    def answer(self, request):
        self.server.requests.append(request)
        token = {"access_token": f"token-{len(self.server.requests)}", "expires_in": self.server.lifetime}
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(
            json.dumps(token if self.server.status == 200 else {"error": "invalid_grant"}).encode()
        )

    def do_POST(self):
        self.answer(parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()))

    def do_GET(self):
        self.answer(self.headers)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def tokens():
    with ThreadingHTTPServer(("127.0.0.1", 0), TokenHandler) as server, contextlib.ExitStack() as stack:
        server.requests, server.lifetime, server.status = [], 3600, 200
        server.url = f"http://127.0.0.1:{server.server_port}/token"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(server.shutdown)
        yield server


def tokens_used(receiver):
    return [request.headers["authorization"].removeprefix("Bearer ") for request in receiver.taken]


def test_a_service_account_signs_for_a_token_and_again_when_it_is_turned_down(tmp_path, tokens):
    run("openssl", "genrsa", "-out", tmp_path / "private.pem", 2048)
    key = {"client_email": "agent@example.com", "private_key_id": "k1", "project_id": "my-project"}
    key |= {"private_key": (tmp_path / "private.pem").read_text(), "token_uri": tokens.url}
    (tmp_path / "key.json").write_text(json.dumps(key))
    env = NO_PROXY | {
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "key.json"),
        "GOOGLE_CLOUD_PROJECT": "",
    }

    def answer(request):
        is_revoked = len(receiver.taken) == 2 and request.headers["authorization"] == "Bearer token-1"
        return (401, "application/json", b"{}") if is_revoked else answer_as_cloud_profiler(request)

    with (
        http_receiver(answer) as receiver,
        filling(tmp_path / "store", f"cloud-profiler={receiver.url}", env=env) as filler,
    ):
        assert [send(filler)["sent"] for _ in range(3)] == [1, 2, 3]
    assert (
        tokens_used(receiver) == ["token-1", "token-1", "token-2"]
        and "/my-project/" in receiver.taken[0].path
    )

    assert tokens.requests[0]["grant_type"] == ["urn:ietf:params:oauth:grant-type:jwt-bearer"]
    (assertion,) = tokens.requests[0]["assertion"]
    header, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in assertion.split("."))
    (tmp_path / "signature").write_bytes(signature)
    verify = "-sha256", "-prverify", tmp_path / "private.pem", "-signature", tmp_path / "signature"
    run("openssl", "dgst", *verify, input=assertion.rpartition(".")[0])
    claims = json.loads(claims)
    assert json.loads(header) == {"alg": "RS256", "typ": "JWT", "kid": "k1"}
    assert (claims["iss"], claims["aud"], claims["exp"] - claims["iat"]) == (
        "agent@example.com",
        tokens.url,
        3600,
    )
    assert claims["scope"] == "https://www.googleapis.com/auth/monitoring.write"


def test_the_platforms_token_is_renewed_before_it_ends(tmp_path, tokens):
    tokens.lifetime, tokens.status = 1, 400
    with http_receiver(answer_as_cloud_profiler) as receiver:
        destination = f"cloud-profiler={receiver.url}|project=my-project|token_url={tokens.url}"
        with filling(tmp_path / "store", destination) as filler:
            assert "invalid_grant" in problem(filler)
            tokens.status = 200
            failed = filler.wait_until_idle()["failed"]
            wait_until(lambda: send(filler) and len(set(tokens_used(receiver))) == 2, pause=0.2)
            assert filler.status()["failed"] == failed
    assert all(headers["Metadata-Flavor"] == "Google" for headers in tokens.requests)
