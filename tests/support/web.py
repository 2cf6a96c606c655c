"""A store with known history, and a client for everprof's web server."""

import contextlib
import http.client
import json
import subprocess
import time
from collections import namedtuple
from urllib.parse import parse_qs, urlencode, urlsplit

from support import made_profiles
from support.everprof import BUILD, EVERPROF, run, running

SECOND = made_profiles.SECOND
INTERVALS = 12
HISTORY_START = (int(time.time()) // 3600 - 1) * 3600  # in seconds
HOSTILE = '"><img src=x onerror=alert(1)></script><script>alert(2)</script>'

# Seconds of CPU in each 10 s. Halfway through, `shop` goes from v1 to v2, where parse costs twice as much.
SHOP_V1 = {"main;serve;Cart::parse@cart.cc:10": 2, "main;serve;Cart::sum@cart.cc:20": 1, "main;log": 1}
SHOP_V2 = {**SHOP_V1, "main;serve;Cart::parse@cart.cc:10": 4}
DATABASE = {"start;query;scan": 1}

Response = namedtuple("Response", "status headers body")


def make_history(directory):
    """Two minutes of the services shop (PIDs 11, then 12), db (21 and 22, in pods) and HOSTILE (31)."""
    lines = []

    def add(intervals, pid, stacks, profile_type="cpu", **labels):
        samples = [(stack, (100 * time, SECOND * time), {"pid": pid}) for stack, time in stacks.items()]
        types = (("samples", "count"), (profile_type, "nanoseconds"))
        path = made_profiles.write(
            directory / f"{pid}{profile_type}.pb.gz", samples, types, period=SECOND // 100
        )
        pairs = [f"{key}={value}" for key, value in {"comm": labels["service_name"], **labels}.items()]
        for interval in intervals:
            lines.append(
                ((HISTORY_START + 10 * interval) * SECOND, 10 * SECOND, profile_type, pid, path, *pairs)
            )

    add(range(6), 11, SHOP_V1, service_name="shop", version="v1", zone="west")
    add(range(6, INTERVALS), 12, SHOP_V2, service_name="shop", version="v2", zone="west")
    add(range(INTERVALS), 21, DATABASE, service_name="db", pod="db-left")
    add(range(INTERVALS), 22, DATABASE, service_name="db", pod="db-right")
    add([0], 31, {f"main;{HOSTILE}": 1}, service_name=HOSTILE, version=HOSTILE)
    add([0], 21, {"start;wait_for_client": 9}, "wall", service_name="db", pod="db-left")
    text = "".join("\t".join(map(str, line)) + "\n" for line in sorted(lines))
    run(BUILD / "tests/tools/store_import", directory / "store", input=text)
    return directory / "store"


def moment(seconds):
    """RFC 3339 for so many seconds into the history."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(HISTORY_START + seconds))


class Client:
    def __init__(self, url, timeout=60):
        self.timeout = timeout
        parts = urlsplit(url)
        self.url, self.host, self.port = url, parts.hostname, parts.port
        self.token = parse_qs(parts.query).get("token", [""])[0]

    def send(self, target, headers=None, method="GET", body=None):
        """Sends just what it is given: no token."""
        with contextlib.closing(
            http.client.HTTPConnection(self.host, self.port, timeout=self.timeout)
        ) as connection:
            connection.request(method, target, body, headers or {})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def get(self, path, status=200, **parameters):
        """A parameter may end in an underscore: from_."""
        query = urlencode({key.rstrip("_"): value for key, value in parameters.items()}, doseq=True)
        response = self.send(f"{path}?{query}", {"Authorization": f"Bearer {self.token}"})
        assert response.status == status, response.body
        return response

    def json(self, path, **parameters):
        return json.loads(self.get(path, **parameters).body)


@contextlib.contextmanager
def serving(*arguments, **options):
    """Runs `everprof serve`, which must end cleanly when told to."""
    with running(
        EVERPROF, "serve", "--quiet", *arguments, stdout=subprocess.PIPE, text=True, **options
    ) as process:
        client = Client(process.stdout.readline().strip())
        client.process = process
        yield client
        process.terminate()
        assert process.wait(30) == 0
