"""The store's size and query times. Run `make test-programs` first.

python3 tests/bench/store.py STORE...   a real store's size against its profiles as files
python3 tests/bench/store.py FILE...    history for 50 busy processes drawn from these CPU profiles (as root)
"""

import json
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from support.everprof import BUILD, EVERPROF, everprof, run, running

HOUR = 3600
PROCESSES = 50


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


def time_queries(store, start):
    half = HOUR // 2
    for name, *query in [
        ("an hour, without roll-ups", start + half, start + half + HOUR),
        ("an hour, from roll-ups", start, start + HOUR),
        ("a day", start + half, start + half + 24 * HOUR),
        ("a day of one process", start + half, start + half + 24 * HOUR, "pid=1001"),
    ]:
        runs = [bench("query", store, *query) for _ in range(5)]
        print(name, {key: statistics.median(figures[key] for figures in runs) for key in runs[0]})


def time_history(store, files):
    start = (int(time.time()) // HOUR - 27) * HOUR
    # The interval after the hour makes the writer close the hour and roll it up.
    file_bytes = bench("fill", store, start, 361, PROCESSES, *files)["file_bytes"]
    print_sizes("an hour", bytes_in(store), file_bytes)
    segments = repeat_history(store, start, 25)
    bench("fill", store, start + 25 * HOUR, segments, 1, *files)  # each commit rolls up one segment

    with running("sh", "-c", "while :; do :; done") as busy:
        agent = EVERPROF, "agent", "--store", store, "--listen", "none", "--interval", "1s", "--pid", busy.pid
        with running(*agent, stderr=subprocess.PIPE, text=True) as process:
            process.stderr.readline()
            time_queries(store, start)
            process.send_signal(signal.SIGTERM)
            print(process.stderr.read(), end="")


def main(paths):
    if not paths:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        if not paths[0].is_dir():
            time_history(Path(scratch, "store"), paths)
            return
        for number, store in enumerate(paths):
            everprof("export", "--store", store, "-o", f"{scratch}/{number}/", timeout=HOUR)
            print_sizes(store, bytes_in(store), bytes_in(Path(scratch, str(number)), "*.pb.gz"))


if __name__ == "__main__":
    main([Path(word) for word in sys.argv[1:]])
