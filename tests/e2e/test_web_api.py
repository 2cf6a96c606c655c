"""The HTTP API, as `everprof serve` gives it."""

import base64
import contextlib
import gzip
import os
import socket
from collections import Counter

import pytest

from support import made_profiles, pprof
from support.everprof import fails, wait_until
from support.web import HISTORY_START, HOSTILE, SECOND, make_history, moment, serving

PRIVATE_PATHS = [
    "/",
    "/api/v1/profiles",
    "/api/v1/profiles/1",
    "/api/v1/status",
    "/debug/pprof/profile",
    "/x",
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_history(tmp_path_factory.mktemp("history"))


@pytest.fixture(scope="module")
def server(store):
    with serving("--store", store) as client:
        yield client


def seconds_by_leaf(response):
    seconds = Counter()
    for sample in pprof.Profile(response.body).samples:
        seconds[sample.names[0]] += sample.values[1] / SECOND
    return seconds


def file_name(response):
    return response.headers.get_filename()


@pytest.mark.parametrize("path", PRIVATE_PATHS)
def test_nothing_but_health_and_metrics_is_open(server, path):
    assert server.send(path).status == 401
    for wrong in "", server.token[:-1], server.token + "0", "0" * len(server.token):
        assert server.send(f"{path}?token={wrong}").status == 401
        assert server.send(path, {"Authorization": f"Bearer {wrong}"}).status == 401


def test_the_token_can_be_in_the_address(server):
    page = server.send(f"/?token={server.token}")
    assert page.status == 200
    assert page.headers["Content-Type"].startswith("text/html")
    assert page.headers["Referrer-Policy"] == "no-referrer"


def test_a_large_answer_is_compressed_on_request(server):
    page = server.send(f"/?token={server.token}", {"Accept-Encoding": "gzip, br"})
    assert page.headers["Content-Encoding"] == "gzip"
    assert gzip.decompress(page.body).endswith(b"</html>\n")


def test_each_run_has_a_new_token_and_port(server, store):
    with serving("--store", store) as other:
        assert other.token != server.token
        assert other.port != server.port
        assert other.host == "127.0.0.1"


def test_health_and_metrics_name_no_process(server):
    assert server.send("/healthz", {"Host": "probe.example"}).body == b"ok\n"
    metrics = server.send("/metrics").body.decode()
    values = dict(line.split(" ") for line in metrics.splitlines() if not line.startswith("#"))
    assert float(values["process_resident_memory_bytes"]) > 2**20
    assert "shop" not in metrics


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:8000", 200),
        ("192.0.2.1", 200),
        (socket.gethostname(), 200),
        ("rebound.example", 403),
        ("127.0.0.1.rebound.example", 403),
        ("localhost@rebound.example", 403),
        ("", 403),
    ],
)
def test_a_foreign_host_name_is_refused_even_with_the_token(server, host, status):
    assert server.send(f"/api/v1/status?token={server.token}", {"Host": host}).status == status


def test_requests_are_limited_in_size_and_method(server):
    assert server.send("/healthz", {"X-Padding": "x" * 17000}).status in (400, 413)
    assert server.send("/healthz", body=b"x").status == 413
    assert server.send("/api/v1/profiles/1", method="DELETE").status == 405
    server.get("/api/v1/status", 400, match=["a=b"] * 65)


def test_idle_connections_cannot_use_up_the_descriptors(store):
    with serving("--store", store) as client:
        with contextlib.ExitStack() as stack:
            first = stack.enter_context(socket.create_connection((client.host, client.port), 30))
            for _ in range(230):
                stack.enter_context(socket.create_connection((client.host, client.port), 30))
            first.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            assert b" 200 " in first.recv(100)
            assert len(os.listdir(f"/proc/{client.process.pid}/fd")) < 160
        assert client.send("/healthz").status == 200


def test_waiting_requests_are_limited_and_those_that_leave_make_room(store):
    def status():
        return client.send(f"/api/v1/status?token={client.token}").status

    with serving("--store", store) as client:
        with contextlib.ExitStack() as stack:
            for _ in range(40):
                waiting = stack.enter_context(socket.create_connection((client.host, client.port), 30))
                target = f"/debug/pprof/profile?seconds=600&token={client.token}"
                waiting.sendall(f"GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            wait_until(lambda: status() == 503)
            assert client.send("/healthz").status == 200
        wait_until(lambda: status() == 200, 10)


def test_pages_list_every_profile_once(server):
    names, token = [], ""
    while True:
        page = server.json("/api/v1/profiles", pageSize=7, pageToken=token)
        names += [profile["name"] for profile in page["profiles"]]
        if not (token := page.get("nextPageToken")):
            break
    assert len(names) == len(set(names)) == 38


def test_a_listed_profile_can_be_downloaded(server):
    (listed,) = server.json("/api/v1/profiles", match="version=v2", pageSize=1, profileBytes="true")[
        "profiles"
    ]
    response = server.get(f"/api/v1/profiles/{listed['name']}")
    assert listed["deployment"]["target"] == "shop"
    assert seconds_by_leaf(response) == {"Cart::parse": 4, "Cart::sum": 1, "log": 1}
    assert pprof.Profile(base64.b64decode(listed["profileBytes"])).total() == 600
    assert file_name(response) == f"profiler_shop_CPU_{moment(60)}_{moment(70)}_west_v2.pb.gz".replace(
        ":", "_"
    )


def test_an_aggregate_is_the_sum_and_is_named_for_what_all_its_profiles_share(server):
    response = server.get("/api/v1/aggregate", match="service_name=shop", from_=moment(40), to=moment(70))
    assert seconds_by_leaf(response) == {"Cart::parse": 8, "Cart::sum": 3, "log": 3}
    assert file_name(response) == f"profiler_shop_CPU_{moment(40)}_{moment(70)}_west.pb.gz".replace(":", "_")
    assert file_name(server.get("/api/v1/aggregate")).startswith("profiler_CPU_")
    assert seconds_by_leaf(server.get("/api/v1/aggregate", type="wall")) == {"wait_for_client": 9}


def test_hostile_labels_stay_out_of_headers_and_markup(server):
    header = server.get("/api/v1/aggregate", match="pid=31").headers["Content-Disposition"]
    assert header.count('"') == 2
    assert not set(header) & set("<>/")
    assert b"<" not in server.get("/api/v1/aggregate", match="pid=31", format="json").body
    assert HOSTILE in [
        group["labels"]["service_name"] for group in totals(server, by="service_name")["groups"]
    ]


def totals(server, **parameters):
    return server.json("/api/v1/totals", **parameters)


def test_totals_rank_groups_and_count_what_is_left_out(server):
    answer = totals(server, by="service_name", step="1m", limit=2, from_=moment(0), to=moment(120))
    steps = {group["labels"]["service_name"]: group["steps"] for group in answer["groups"]}
    assert list(steps.items()) == [("shop", [24 * SECOND, 36 * SECOND]), ("db", [12 * SECOND, 12 * SECOND])]
    assert (answer["omitted"], answer["all"]["total"]) == (1, 85 * SECOND)
    assert [group["pid"] for group in totals(server, by="instance", match="comm=shop")["groups"]] == [12, 11]


def test_status_and_labels_describe_the_store(server):
    status = server.json("/api/v1/status")
    assert (status["fromMs"], status["toMs"]) == (HISTORY_START * 1000, (HISTORY_START + 120) * 1000)
    assert (status["intervalMs"], status["types"]) == (10000, ["cpu", "wall"])
    labels = server.json("/api/v1/labels", match="service_name=db")["labels"]
    assert {"key": "pod", "values": ["db-left", "db-right"], "valueCount": 2} in labels


@pytest.mark.parametrize(
    ("path", "parameters", "status", "cause"),
    [
        ("profiles", {"pageToken": "nonsense"}, 400, "token"),
        ("profiles", {"pageSize": 1001}, 400, "pageSize"),
        ("profiles/99999", {}, 404, "99999"),
        ("profiles/../token", {}, 404, "../token"),
        ("aggregate", {"match": "service_name=absent"}, 404, "no "),
        ("aggregate", {"match": "comm=~("}, 400, "("),
        ("aggregate", {"match": "comm=a\0b"}, 400, "NUL"),
        ("aggregate", {"from": "lunch\x1b[2J"}, 400, "from"),
        ("aggregate", {"from": "-1m", "to": "-2m"}, 400, "before"),
        ("aggregate", {"format": "gif"}, 400, "gif"),
        ("aggregate", {"type": "cpu,wall"}, 400, "wall"),
        ("totals", {"step": "1ms"}, 400, "step"),
    ],
)
def test_a_bad_request_gets_one_line_with_the_cause(server, path, parameters, status, cause):
    (line,) = server.get(f"/api/v1/{path}", status, **parameters).body.decode().splitlines()
    assert cause in line
    assert line.isprintable()


def test_files_are_merged_and_a_download_is_cut_like_the_page(tmp_path):
    def sample(name, comm, second):
        return name, (1, SECOND), {"comm": comm, "timestamp": made_profiles.START_NS + second * SECOND}

    first = made_profiles.write(tmp_path / "a.pb.gz", [sample("early", "app", 1), sample("late", "app", 8)])
    second = made_profiles.write(tmp_path / "b.pb.gz", [sample("late", "app", 9), sample("late", "other", 9)])
    with serving(first, second) as client:
        assert seconds_by_leaf(client.get("/api/v1/aggregate")) == {"early": 1, "late": 3}
        cut = client.get("/api/v1/aggregate", match="comm=app", from_="2023-11-14T22:13:25Z")
        assert seconds_by_leaf(cut) == {"late": 2}
        assert file_name(cut).startswith("profiler_app_CPU_2023-11-14T22_13_25Z_")


@pytest.mark.parametrize(
    ("environment", "ending"),
    [
        ({"SSH_CONNECTION": "192.0.2.9 50000 192.0.2.1 22"}, "kim@192.0.2.1"),
        ({"SSH_CONNECTION": "192.0.2.9 50000 192.0.2.1 2222"}, "-p 2222 kim@192.0.2.1"),
        ({"SSH_CONNECTION": "192.0.2.9 50000 $(reboot) 22"}, f"kim@{socket.gethostname()}"),
        ({"SLURM_SUBMIT_HOST": "login1.example"}, f"-J kim@login1.example kim@{socket.gethostname()}"),
    ],
)
def test_over_ssh_the_address_comes_with_its_tunnel(store, environment, ending):
    with serving("--store", store, env={"SUDO_USER": "kim", **environment}) as client:
        line = client.process.stdout.readline().strip()
        assert line.endswith(f"ssh -N -L {client.port}:127.0.0.1:{client.port} {ending}")


def test_serve_names_the_cause_when_it_cannot_start(server, store, tmp_path):
    (tmp_path / "empty.pb.gz").touch()
    assert "empty" in fails("serve", tmp_path / "empty.pb.gz")
    assert str(tmp_path) in fails("serve", "--store", tmp_path)
    assert "HOST:PORT" in fails("serve", "--listen", "7319", status=2)
    assert "in use" in fails("serve", "--store", store, "--listen", f"127.0.0.1:{server.port}")
    assert "no agent" in fails("url", "--store", store)
