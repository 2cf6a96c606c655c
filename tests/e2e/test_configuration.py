"""Reading and checking the configuration. What the values come to is in unit/cli/test_agent_config.c."""

import json
import os
import re

import pytest

from support.collector import collecting
from support.everprof import TESTS, everprof, fails
from support.store import NO_PROXY

SAMPLE = TESTS.parent / "packaging/everprof.yaml"
MANUAL = TESTS.parent / "docs/configuration.md"
SCOPES = "all", "unit", "cgroup", "comm", "pid"
DESTINATION = "destinations:\n  - kind: pyroscope\n    url: http://127.0.0.1:1\n"


def check(path, text, *options, **settings):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return everprof("agent", "--config", path, "--check-config", *options, **settings)


def keys():
    options = re.findall(r"^  (?:-\w,|   ) --([\w-]+)", everprof("agent", "--help").stdout, re.MULTILINE)
    names = {option.replace("-", "_") for option in options} - {"help", "config", "check_config"}
    return names | {"destinations", "relabel_configs"}


def test_the_sample_lists_every_key():
    assert set(re.findall(r"^#(\w+):", SAMPLE.read_text(), re.MULTILINE)) == keys()


def test_the_sample_is_valid_as_it_is_and_with_every_key_set(tmp_path):
    assert "destinations: 0" in everprof("agent", "--config", SAMPLE, "--check-config").stdout
    text = re.sub(r"^#(?=\w+:|  )", "", SAMPLE.read_text(), flags=re.MULTILINE)
    for scope in SCOPES:
        others = "|".join(other for other in SCOPES if other != scope)
        one_scope = re.sub(rf"^({others}):.*", "", text, flags=re.MULTILINE)
        assert "destinations: 2, relabelling rules: 1" in check(tmp_path / "c.yaml", one_scope).stdout


def test_the_manual_s_example_is_valid(tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert examples
    for example in examples:
        check(tmp_path / "c.yaml", example)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nfrequncy: 5", ":2: unknown key 'frequncy'; did you mean 'frequency'?"),
        ("retention-size: 1G", ":1: unknown key 'retention-size'; did you mean 'retention_size'?"),
        ("labels: {a: b}", "did you mean 'label'?"),
        ("relabel_config: []", "did you mean 'relabel_configs'?"),
        ("sampling_frequency: 5", "the nearest valid key is 'frequency'"),
        ("config: other.yaml", ":1: unknown key 'config'"),
        ("# a\r\n\r\ninterval: 2h\r\n", ":3: interval: '2h' is out of range"),
        ("frequency: 0", ":1: frequency: '0' is not a whole number"),
        ("frequency: [1, 2]", ":1: frequency: this is a list"),
        ("enabled: maybe", ":1: enabled: 'maybe' is neither"),
        ("verbose: 2", ":1: verbose: '2' is neither"),
        ("frequency: 5\nfrequency: 6", ":2: frequency: the key is also on line 1"),
        ("all: yes\ncomm: x", ":2: comm: 'all' is given too"),
        ("label:\n  a: b\n  pid: c", ":3: label: 'pid' is a label that samples have"),
        ("label:\n\ta: b", ":2: YAML allows no tab here"),
        ("frequency:\u00a05\ninterval: 1s", ":1: this line has a no-break space"),
        ("```yaml\nall: yes\n```", ":1: ``` belongs to Markdown"),
        ("frequency:5", ":1: expected 'key: value'"),
        ("- frequency", ":1: expected 'key: value'"),
        ("store: 'open\ninterval: 1s\n", "that starts on line 1"),
        ('store: "a\\0b"', ":1: store: the value holds a NUL"),
        ("frequency: 5\n---\ninterval: 1s", ":2: a second document"),
        (b"\n# caf\xe9 noir\n", ":2: invalid trailing UTF-8 octet; save the file as UTF-8"),
        ("label: " + "[" * 100000, ":1: nested more than"),
        ("label: &self {<<: *self}", "merges itself"),
        ("#" * (2 << 20), "over 1 MiB"),
        (DESTINATION + "    tenent: a", ":4: unknown key 'tenent'; did you mean 'tenant'?"),
        (DESTINATION + "    timeout: soon", ":4: timeout: 'soon' is not a duration"),
        ("destinations:\n  - kind: pyroscope", ":2: destinations: the destination has no url"),
        (DESTINATION + "push: pyroscope=http://127.0.0.1:1", ":4: push: the destination"),
        ("relabel_configs:\n  - action: drop\n    regex: '('", ":3: regex: "),
        ("relabel_configs:\n  - regex: a\n    action: dorp", ":3: action: 'dorp' is not an action"),
        ("relabel_configs:\n  - regex: a", ":2: relabel_configs: the action replace needs target_label"),
        ("relabel_configs:\n  - sourceLabels: [a]", "did you mean 'source_labels'?"),
        ("relabel_configs:\n  - source_labels: a, b", ":2: source_labels: 'a, b' is not one label"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_one_line_with_file_line_and_key(tmp_path, text, message):
    (line,) = check(tmp_path / "c.yaml", text, status=2).stderr.splitlines()
    assert str(tmp_path / "c.yaml") in line and message in line


def test_no_error_repeats_a_secret(tmp_path):
    for text in (
        "push: pyroscope=ftp://user:hunter2@host",
        "destinations: [http://user:hunter2@host]",
        "destinations: [{kind: pyroscope, url: 'http://user:hunter2@'}]",
        DESTINATION + "    password: hunter2",
        DESTINATION + '    headers: {X-Key: "hunter2\\nmore"}',
    ):
        assert "hunter2" not in check(tmp_path / "c.yaml", text, status=2).stderr


def test_a_fault_counts_even_where_a_flag_overrides_it(tmp_path):
    assert ":1: frequency" in check(tmp_path / "c.yaml", "frequency: x", "-F", 5, status=2).stderr


def test_a_wrong_or_missing_file_stops_the_start(tmp_path):
    (tmp_path / "c.yaml").write_text("intervall: 1s")
    for name, message in ("c.yaml", "did you mean 'interval'"), ("none", "No such file"), (".", "directory"):
        options = "-p", os.getpid(), "--store", tmp_path / "store", "--config", tmp_path / name
        assert message in fails("agent", *options, status=2)
    assert not (tmp_path / "store").exists()


def test_the_file_may_be_a_pipe():
    assert (
        "destinations: 1"
        in everprof("agent", "--config", "/dev/stdin", "--check-config", input=DESTINATION).stdout
    )


def test_doctor_checks_the_file_and_tries_its_destinations(tmp_path):
    def findings(text, status):
        (tmp_path / "c.yaml").write_text(text)
        report = everprof("doctor", "--json", "--config", tmp_path / "c.yaml", status=status, env=NO_PROXY)
        return {finding["name"]: finding for finding in json.loads(report.stdout)["checks"]}

    with collecting() as collector:
        url = collector.destination.partition("=")[2]
        found = findings(f"destinations: [{{name: main, kind: pyroscope, url: '{url}', tenant: t}}]", 0)
    assert found["configuration"]["status"] == found["push main"]["status"] == "ok"
    assert collector.accepted[0].headers["X-Scope-OrgID"] == "t"
    assert "did you mean 'store'" in findings("stor: x", 1)["configuration"]["detail"]


def test_variables(tmp_path):
    def with_variables(status=0, **variables):
        return everprof("agent", "--check-config", status=status, env=os.environ | variables)

    (tmp_path / "c.yaml").write_text(DESTINATION)
    assert "destinations: 1" in with_variables(EVERPROF_CONFIG=str(tmp_path / "c.yaml")).stdout
    assert "EVERPROF_RETENTION_SIZE: 'big' is not" in with_variables(2, EVERPROF_RETENTION_SIZE="big").stderr
    assert "did you mean EVERPROF_INTERVAL?" in with_variables(EVERPROF_INTERVALL="1s").stderr
    assert not with_variables(
        EVERPROF_PORT="tcp://10.0.0.1:7320", EVERPROF_SERVICE_HOST="a", EVERPROF_STORE=""
    ).stderr

    entry = json.loads(with_variables(2, EVERPROF_LOG_FORMAT="json", EVERPROF_CONFIG='/no/"such"').stderr)
    assert entry["level"] == "error" and '/no/"such"' in entry["msg"]
