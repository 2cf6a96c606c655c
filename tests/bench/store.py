"""The store's size and query times. Run `make test-programs` first.

python3 tests/bench/store.py size STORE...       a store's bytes against its profiles as files
python3 tests/bench/store.py make STORE FILE...  a day of 50 busy processes, drawn from these CPU profiles
python3 tests/bench/store.py time STORE          queries of that day, while an agent writes to it (as root)
"""

import json
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from support.everprof import BUILD, EVERPROF, everprof, run, running, wait_until
from support.web import Client

HOUR = 3600
PROCESSES = 50
RUNS = 3


def bench(*arguments):
    return json.loads(run(BUILD / "tests/tools/store_bench", *arguments, timeout=HOUR).stdout)


def bytes_in(folder, pattern="*"):
    return sum(file.stat().st_size for file in folder.glob(pattern))


def print_sizes(name, store_bytes, file_bytes):
    print(f"{name}: {store_bytes:,} bytes, against {file_bytes:,} as files: 1/{file_bytes / store_bytes:.1f}")


def repeat_history(store, start, hours):
    """Copies the first hour's segments to later hours, in a fraction of the time that drawing them takes."""
    with sqlite3.connect(store / "profiles.db") as db:
        db.execute("DELETE FROM rollups")
        db.execute("DELETE FROM profiles WHERE time_ns >= ?", [(start + HOUR) * 10**9])
        (last,) = db.execute("SELECT max(id) FROM segments").fetchone()
        db.executescript(
            f"DELETE FROM segments WHERE id = {last}; DELETE FROM dictionaries WHERE segment = {last}"
        )
        (profiles,) = db.execute("SELECT max(sequence) FROM profiles").fetchone()
        for hour in range(1, hours):
            shift = {
                "s": hour * last,
                "p": hour * profiles,
                "t": hour * HOUR * 10**9,
                "last": last,
                "n": profiles,
            }
            for statement in [
                "INSERT INTO segments SELECT id + :s, format, first_sequence + :p, last_sequence + :p,"
                " first_start_ns + :t, last_start_ns + :t, end_ns + :t, 0 FROM segments WHERE id < :last",
                "INSERT INTO dictionaries SELECT segment + :s, part, strings, frames FROM dictionaries"
                " WHERE segment < :last",
                "INSERT INTO profiles SELECT sequence + :p, interval + :p, series, pid, process_start_ns,"
                " time_ns + :t, duration_ns, period, totals, body FROM profiles WHERE sequence <= :n",
            ]:
                db.execute(statement, shift)
        db.execute("UPDATE segments SET rollup_state = 0")
        db.execute("UPDATE store SET last_sequence = ?", [hours * profiles])
    db.close()
    return hours * last


def make_history(store, *files):
    start = (int(time.time()) // HOUR - 27) * HOUR
    # The interval after the hour makes the writer close the hour and roll it up.
    file_bytes = bench("fill", store, start, 361, PROCESSES, *files)["file_bytes"]
    print_sizes("an hour", bytes_in(store), file_bytes)
    segments = repeat_history(store, start, 25)
    bench("fill", store, start + 25 * HOUR, segments, 1, *files)  # each commit rolls up one segment


def time_request(client, begin, end, *matches):
    """What the page waits for: the sum, its JSON and the transfer."""
    times = {"from": datetime.fromtimestamp(begin, UTC), "to": datetime.fromtimestamp(end, UTC)}
    selection = {"match": matches, **{name: moment.isoformat() for name, moment in times.items()}}
    before = time.monotonic()
    client.get("/api/v1/aggregate", format="json", keep="service_name", **selection)
    return {"api_s": round(time.monotonic() - before, 3)}


def time_queries(store, client):
    start = round(client.json("/api/v1/status")["fromMs"] / 1000)
    half = HOUR // 2
    for name, *query in [
        ("an hour, without roll-ups", start + half, start + half + HOUR),
        ("an hour, from roll-ups", start, start + HOUR),
        ("a day", start + half, start + half + 24 * HOUR),
        ("a day of one process", start + half, start + half + 24 * HOUR, "pid=1001"),
    ]:
        runs = [bench("query", store, *query) | time_request(client, *query) for _ in range(RUNS)]
        print(name, {key: statistics.median(figures[key] for figures in runs) for key in runs[0]})


def time_beside_agent(store):
    with running("sh", "-c", "while :; do :; done") as busy:
        options = "--store", store, "--listen", "127.0.0.1:0", "--interval", "1s", "--pid", busy.pid
        with running(EVERPROF, "agent", *options, stderr=subprocess.PIPE, text=True) as agent:
            url = wait_until(lambda: everprof("url", "--store", store, status=None).stdout)
            time_queries(store, Client(url.split()[0]))
            agent.send_signal(signal.SIGTERM)
            print(agent.stderr.read(), end="")


def measure_sizes(*stores):
    for store in stores:
        with tempfile.TemporaryDirectory() as files:
            everprof("export", "--store", store, "-o", f"{files}/", timeout=HOUR)
            print_sizes(store, bytes_in(store), bytes_in(Path(files), "*.pb.gz"))


if __name__ == "__main__":
    commands = {"size": measure_sizes, "make": make_history, "time": time_beside_agent}
    if len(sys.argv) < 3 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*map(Path, sys.argv[2:]))
