"""report and diff on the history of a real agent."""

import json
import os

import pytest

from support.everprof import EVERPROF, everprof, fails, running, wait_until

INTERVALS = 4


def count_profiles(store, version):
    listed = everprof("list", "--json", "--store", store, "--match", f"release={version}", status=None)
    return len(json.loads(listed.stdout)["profiles"]) if listed.returncode == 0 else 0


@pytest.fixture(scope="module")
def store(build, tmp_path_factory):
    """Two releases of the service `api` in turn. In the second, parse does ten times the work."""
    folder = tmp_path_factory.mktemp("history")
    store, program = folder / "store", build("three_stages.c")
    for release, percent in (("old", 0), ("new", 900)):
        with running(program, 10**9, percent, env=os.environ | {"OTEL_SERVICE_NAME": "api"}) as service:
            options = "--store", store, "--listen", "none", "--interval", "250ms", "-F", 997
            with running(
                EVERPROF,
                "agent",
                "--listen",
                "none",
                *options,
                "--label",
                f"release={release}",
                "-p",
                service.pid,
            ) as agent:
                wait_until(lambda release=release: count_profiles(store, release) >= INTERVALS)
                agent.terminate()
                assert agent.wait(60) == 0
    return store


def test_a_report_leads_with_the_services(store):
    result = json.loads(everprof("report", "--store", store, "--json").stdout)
    (service,) = result["services"]
    assert service["name"] == "api"
    assert service["total"] == sum(result["timeline"]["steps"]) == result["total"]
    assert service["cores"] == pytest.approx(result["total"] / result["durationNanos"])
    text = everprof("report", "--store", store).stdout
    assert text.index("/bar") < text.index(" api") < text.index(" solve")


def test_a_report_by_a_profile_label(store):
    rows = json.loads(everprof("report", "--store", store, "--by", "release", "--json").stdout)["rows"]
    assert {row["name"] for row in rows} == {"old", "new"}


def test_a_diff_of_label_values_takes_its_noise_from_the_intervals(store):
    sides = "--store", store, "--base-match", "release=old", "--match", "release=new"
    result = json.loads(
        everprof("diff", *sides, "--normalize", "total", "--fail-above", 10, "--json", status=3).stdout
    )
    assert min(result["base"]["runs"], result["new"]["runs"]) > 1
    assert [row["name"] for row in result["rows"] if row["self"]["regression"]] == ["parse"]
    assert "match Before's duration" in everprof("diff", *sides).stdout


def test_an_empty_selection_is_an_error(store):
    assert "release=none" in fails("report", "--store", store, "--match", "release=none")
    assert "release=none" in fails("diff", "--store", store, "--base-match", "release=none")
