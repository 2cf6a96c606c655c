"""Profiles of every type with known contents, sent through a store and the delivery loop."""

import time
from collections import Counter, namedtuple

from support import made_profiles, pprof
from support.everprof import BUILD, run
from support.store import NO_PROXY

Shipment = namedtuple("Shipment", "type labels path")

# What a collector holds of one sample type: `stacks` maps names, the leaf first, to values.
Series = namedtuple("Series", "labels column stacks")

SECOND = 10**9
PERIOD = 1_000_000
COUNT = ("samples", "count")
CONTENTION = (("contentions", "count"), ("delay", "nanoseconds"))
COLUMNS = {
    "cpu": (COUNT, ("cpu", "nanoseconds")),
    "wall": (COUNT, ("wall", "nanoseconds")),
    "offcpu": (COUNT, ("off_cpu", "nanoseconds")),
    "heap": (
        ("alloc_objects", "count"),
        ("alloc_space", "bytes"),
        ("inuse_objects", "count"),
        ("inuse_space", "bytes"),
    ),
    "mutex": CONTENTION,
    "block": CONTENTION,
    "goroutine": (("goroutine", "count"),),
    "calls": (("calls", "count"),),
}
SERIES_NAMES = {"cpu": "process_cpu", "offcpu": "off_cpu", "heap": "memory"}
AWKWARD_LABELS = {"app.kubernetes.io/part-of": "shop", "9-lives": "é" * 2000, "__name__": "x"}


def made(directory, kind, labels, stacks, sample_labels=lambda stack: {}):
    """`stacks` maps "root;leaf" to a count, of which each further column is another multiple."""
    columns = COLUMNS[kind]
    samples = [
        (stack, [count * max(1, at * PERIOD) for at in range(len(columns))], sample_labels(stack))
        for stack, count in stacks.items()
    ]
    path = directory / f"{kind}-{len(list(directory.iterdir()))}.pb.gz"
    return Shipment(kind, labels, made_profiles.write(path, samples, columns, period=PERIOD))


def every_type(directory, service):
    return [
        made(directory, kind, {"service_name": service}, {f"main;{kind}@a.c:7": 2 + at, "main;関数": 1})
        for at, kind in enumerate(COLUMNS)
    ]


def large(directory, service, stacks, name_bytes):
    names = {f"main;f{n:0{name_bytes}}": 1 + n % 3 for n in range(stacks)}
    return made(directory, "cpu", {"service_name": service}, names)


def stacks_of(profile, column=0):
    stacks = Counter()
    for sample in profile.samples:
        stacks[tuple(sample.names)] += sample.values[column]
    return +stacks


def series_of(profile, labels):
    return [Series(labels, name, stacks_of(profile, at)) for at, (name, _) in enumerate(profile.types)]


def columns_of(shipment):
    return {series.column: series.stacks for series in series_of(pprof.read(shipment.path), {})}


def summed(all_series, labels):
    """The stacks of each column, over the series that have these labels."""
    columns = {}
    for series in all_series:
        if labels.items() <= series.labels.items():
            columns.setdefault(series.column, Counter()).update(series.stacks)
    return columns


def ship(directory, destination, *shipments, age_seconds=20):
    """Stores them as one interval, waits until they are dealt with, and returns the counts and the log."""
    start_ns = (int(time.time()) - age_seconds) * SECOND
    lines = [
        [start_ns, 10 * SECOND, kind, 1, path, *(f"{key}={value}" for key, value in labels.items())]
        for kind, labels, path in shipments
    ]
    settings = {"spread": "none", **destination}
    lists = {key: value if isinstance(value, list) else [value] for key, value in settings.items()}
    result = run(
        BUILD / "tests/tools/store_import",
        directory / f"store-{time.monotonic_ns()}",
        *(f"{key}={value}" for key, values in lists.items() for value in values),
        input="".join("\t".join(map(str, line)) + "\n" for line in lines),
        env=NO_PROXY,
    )
    counts = {key: int(value) for key, value in (word.split("=") for word in result.stdout.split())}
    return {key: value for key, value in counts.items() if value}, result.stderr
