"""Input past a limit gets a refusal that says why, under a cap on memory. bench/limits.py times it."""

import pytest

from support import web
from support.everprof import run
from support.oversized import CASES, REQUESTS, send_request


@pytest.mark.parametrize("case", [case for case in CASES if not case.is_slow], ids=lambda case: case.name)
def test_an_oversized_file_is_refused(case, tmp_path):
    result = run(*case.write(tmp_path / "input"), status=None)
    (tmp_path / "input").unlink()
    assert result.returncode in (1, 2), result.stderr
    assert len(result.stderr.splitlines()) == 1 and case.words in result.stderr, result.stderr


def test_an_oversized_request_is_refused_and_the_next_is_served(tmp_path):
    with web.serving("--store", web.make_history(tmp_path)) as client:
        for name, (_, _, status, words) in REQUESTS.items():
            response = send_request(client, name)
            assert response.status == status and words in response.body.decode(), (name, response)
        assert client.json("/api/v1/profiles")["profiles"]
