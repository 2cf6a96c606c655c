"""The same rules give the same labels in everprof and in Prometheus's own promtool."""

import json

import pytest

from support.configured import configured, spinning
from support.everprof import run
from support.store import listed

LABELS = {
    "address": "db-3.example.com:5432",
    "env": "Production",
    "meta_label_app": "shop",
    "meta_label_tier": "Éte",
    "port": "5432",
    "wanted_port": "5432",
}


def rule(*sources, **keys):
    return {"source_labels": list(sources), **keys} if sources else keys


CASES = {
    "copy": [rule("env", target_label="copy")],
    "constant": [rule(target_label="region", replacement="north")],
    "host and port": [
        rule("address", "port", regex=r"([^:]+)(?::\d+)?;(\d+)", replacement="$1:$2", target_label="address")
    ],
    "separator": [rule("env", "missing", "port", separator="/", target_label="path")],
    "named groups": [
        rule(
            "address", regex=r"(?P<role>\w+)-(\d).*", replacement="${2}x$role$2x$$", target_label="${role}_id"
        )
    ],
    "no match": [rule("env", regex="Prod", target_label="env", replacement="changed")],
    "flags": [rule("env", regex="(?i)prod.*", target_label="env", replacement="live")],
    "empty result": [rule("env", target_label="port", replacement="")],
    "hashmod": [
        rule(key, modulus=modulus, target_label=f"{key}_shard", action="hashmod")
        for key, modulus in [("address", 1000), ("env", 7), ("missing", 2**40)]
    ],
    "labelmap": [rule(regex="meta_label_(.+)", replacement="k8s_$1", action="labelmap")],
    "labeldrop": [rule(regex=".*port", action="labeldrop")],
    "labelkeep": [rule(regex="__.*|job|env|service_name", action="labelkeep")],
    "case": [
        rule("env", "meta_label_tier", target_label=action, action=action)
        for action in ("lowercase", "uppercase")
    ],
    "temporary": [
        rule("port", target_label="__tmp_port"),
        rule("__tmp_port", regex="(..).*", target_label="head"),
    ],
    "keep": [rule("env", regex="Production|Staging", action="keep")],
    "keep none": [rule("env", regex="Prod", action="keep")],
    "drop": [rule("env", "port", regex=".*;5432", action="drop")],
    "drop none": [rule("missing", regex=".+", action="drop")],
    "keepequal": [rule("port", target_label="wanted_port", action="keepequal")],
    "keepequal none": [rule("port", target_label="env", action="keepequal")],
    "dropequal": [rule("port", target_label="wanted_port", action="dropequal")],
}
EVERPROF_S_OWN = {"service_name", "comm", "exe", "host", "version", "systemd_unit", "container_id"}


def by_prometheus(promtool, path, rules):
    job = {
        "job_name": "j",
        "static_configs": [{"targets": ["unused"], "labels": LABELS}],
        "relabel_configs": rules,
    }
    path.write_text(json.dumps({"scrape_configs": [job]}))
    [target] = json.loads(run(promtool, "check", "service-discovery", "--timeout=1s", path, "j").stdout)
    return {
        key: value
        for key, value in (target["labels"] or {}).items()
        if key not in {"job", "instance"} and key[:2] != "__"
    }


def by_everprof(directory, rules):
    path = directory / "everprof.json"
    path.write_text(
        json.dumps({"interval": "100ms", "frequency": 499, "label": LABELS, "relabel_configs": rules})
    )
    with spinning() as busy, configured(directory, busy.pid, "--config", path) as agent:
        agent.wait_for("everprof_samples_taken_total")
    labels = next((entry["deployment"]["labels"] for entry in listed(agent.store)), {})
    return {key: value for key, value in labels.items() if key not in EVERPROF_S_OWN}


@pytest.mark.parametrize("name", CASES)
def test_rules_give_prometheus_s_labels(tmp_path, promtool, name):
    expected = by_prometheus(promtool, tmp_path / "prometheus.yml", CASES[name])

    assert bool(expected) == (name not in {"keep none", "drop", "keepequal none", "dropequal"})
    assert by_everprof(tmp_path, CASES[name]) == expected
