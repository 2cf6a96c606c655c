"""What scripts and stored data rely on, against the records in tests/compatibility.

Those records only grow. A line that fails is a broken promise; a new name gets a new line.
"""

import contextlib
import json
import re
import sqlite3

import pytest

from support.configured import configured, spinning
from support.everprof import TESTS, everprof, wait_until
from support.fake_api_server import fake_api_server
from support.receivers import http_receiver
from support.store import listed, stored_profiles
from support.web import Client

RECORDS = TESTS / "compatibility"
SCOPES = "all", "unit", "cgroup", "comm", "pid"
STORES = sorted(RECORDS.glob("store_format_*.sql"))


def pinned(kind):
    lines = (RECORDS / "interface.txt").read_text().splitlines()
    found = {line.split(" ", 1)[1] for line in lines if line.startswith(f"{kind} ")}
    assert found
    return found


def assert_pinned(kind, actual):
    assert pinned(kind) - actual == set(), "these have gone or changed"
    assert actual - pinned(kind) == set(), "add these to interface.txt"


def commands():
    return set(re.findall(r"^  (\w+)  ", everprof("--help").stdout, re.MULTILINE))


def flags():
    """As "record --frequency -F =", where "=" says that it takes a value."""
    pattern = re.compile(r"^  (?:(-\w),|   ) (--[\w-]+)( [A-Z])?", re.MULTILINE)
    return {
        " ".join(filter(None, (command, long, short, value and "=")))
        for command in commands()
        for short, long, value in pattern.findall(everprof(command, "--help").stdout)
    }


def metrics(agent):
    """As "NAME TYPE LABEL,LABEL"."""
    text = agent.client.send("/metrics").body.decode()
    types = dict(re.findall(r"^# TYPE (\w+) (\w+)", text, re.MULTILINE))
    return {
        " ".join([name, types[name], ",".join(sorted(re.findall(r'(\w+)="', labels)))]).strip()
        for name, labels in re.findall(r"^(\w+)(\{.*\})? ", text, re.MULTILINE)
    }


def fields(value, path):
    """The paths of all that a JSON value holds. Labels are data, not fields."""
    if isinstance(value, list):
        return {field for item in value for field in fields(item, path)}
    if not isinstance(value, dict) or path.endswith(".labels"):
        return {path}
    return {field for key, item in value.items() for field in fields(item, f"{path}.{key}")}


def restore(dump, store):
    store.mkdir(mode=0o700)
    with contextlib.closing(sqlite3.connect(store / "profiles.db")) as database:
        database.executescript(dump.read_text())
    return store


def contents(store):
    """Every profile with all that it holds, as lines of text."""
    lines = []
    for entry, profile in stored_profiles(store):
        labels = json.dumps(entry["labels"] | entry["deployment"]["labels"], sort_keys=True)
        lines += [f"{entry['name']} {entry['profileType']} {entry['startTime']} {entry['duration']} {labels}"]
        lines += [f"  {profile.types} every {profile.period} {profile.comments}"]
        lines += [
            f"  mapping {m.path} {m.build_id} {m.start:x}-{m.limit:x} {m.offset:x}" for m in profile.mappings
        ]
        lines += sorted(
            f"  {sample.values} {json.dumps(sample.labels, sort_keys=True)} "
            + " < ".join(f"{f.name}@{f.file}:{f.line}:{f.address:x}" for f in sample.frames)
            for sample in profile.samples
        )
    return lines


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    """One with every part that has metrics of its own."""
    directory = tmp_path_factory.mktemp("agent")
    with spinning() as target, fake_api_server() as cluster, http_receiver() as receiver:
        options = "--interval", "1s", "--listen", "127.0.0.1:0", "--push", f"otlp={receiver.url}"
        with configured(directory, target.pid, *options, *cluster.options) as agent:
            wait_until(lambda: listed(agent.store))
            yield agent


def test_commands_and_flags():
    assert_pinned("command", commands())
    assert_pinned("flag", flags())


@pytest.mark.parametrize("scope", SCOPES)
def test_configuration_keys(scope):
    text = (RECORDS / "every_key.yaml").read_text()
    options = {flag.split()[1] for flag in flags() if flag.startswith("agent ")}
    keys = {option[2:].replace("-", "_") for option in options - {"--help", "--config", "--check-config"}}
    assert keys - set(re.findall(r"^(\w+):", text, re.MULTILINE)) == set(), "add these to every_key.yaml"

    others = "|".join(other for other in SCOPES if other != scope)
    one_scope = re.sub(rf"^({others}):.*", "", text, flags=re.MULTILINE)
    result = everprof("agent", "--config", "/dev/stdin", "--check-config", input=one_scope)
    assert "valid; destinations: 5, relabelling rules: 11" in result.stdout and not result.stderr


def test_metrics(agent):
    assert_pinned("metric", metrics(agent))


def test_routes(agent):
    client = Client(re.search(r"http://\S+", everprof("url", "--store", agent.store).stdout)[0])
    authorization = {"Authorization": f"Bearer {client.token}"}
    name = listed(agent.store)[0]["name"]
    for route in pinned("route"):
        target, content_type = route.replace("NAME", name).split()
        response = client.send(target, authorization)
        assert (response.status, response.headers.get_content_type()) == (200, content_type), route


def test_output_formats_and_their_fields(tmp_path):
    selection = "--store", restore(STORES[0], tmp_path / "store")
    for name in pinned("format"):
        assert everprof("report", *selection, "--format", name, "-o", "-").stdout, name

    everprof("export", *selection, "-o", f"{tmp_path}/out/")
    assert_pinned("columns", {(tmp_path / "out/metadata.csv").read_text().splitlines()[0]})

    base, new = (tmp_path / f"out/profile00000{number}.pb.gz" for number in (3, 6))
    runs = ("list", *selection, "--profile-bytes"), ("report", base), ("diff", "--base", base, "--new", new)
    outputs = {command: json.loads(everprof(command, *rest, "--json").stdout) for command, *rest in runs}
    assert_pinned("field", {field for command, value in outputs.items() for field in fields(value, command)})


@pytest.mark.parametrize("dump", STORES, ids=lambda dump: dump.stem)
def test_a_store_of_each_format_opens_whole(dump, tmp_path):
    store = restore(dump, tmp_path / "store")
    expected = dump.with_suffix(".txt").read_text().splitlines()
    assert contents(store) == expected

    with spinning() as target, configured(tmp_path, target.pid, "--interval=1s", "--retention-time=36500d"):
        wait_until(lambda: len(contents(store)) > len(expected))
    assert contents(store)[: len(expected)] == expected, "an agent goes on with it, and loses nothing"


def test_the_format_that_is_written_has_a_record(agent):
    with contextlib.closing(sqlite3.connect(f"file:{agent.store}/profiles.db?mode=ro", uri=True)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
    assert RECORDS / f"store_format_{version}.sql" in STORES
