"""The same over REST."""

import base64
import json
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.toy import HARD_PAIRS

pytestmark = pytest.mark.slow

ROWS = [{"text_a": a, "text_b": b} for a, b in HARD_PAIRS]


@pytest.fixture
def ask(server):
    if not server.rest:
        pytest.skip("needs --rest")

    def call(route, body=None, model=server.name):
        if isinstance(body, dict):
            body = json.dumps(body).encode()
        with closing(HTTPConnection(server.rest, timeout=server.deadline)) as connection:
            connection.request(
                "GET" if body is None else "POST", f"/v1/models/{model}{route}", body
            )
            response = connection.getresponse()
            return response.status, json.load(response)

    return call


def test_rows(ask, expected):
    status, answer = ask(":predict", {"instances": ROWS})
    assert (status, [row["score"] for row in answer["predictions"]]) == (200, expected(HARD_PAIRS))


def test_columns_of_a_chosen_version_and_signature(server, ask, expected):
    statuses = ask("")[1]["model_version_status"]
    version = max(int(status["version"]) for status in statuses if status["state"] == "AVAILABLE")
    a, b = HARD_PAIRS[0]
    inputs = {"text_a": [{"b64": base64.b64encode(a.encode()).decode()}], "text_b": [b]}
    body = {"signature_name": "explain", "inputs": inputs}
    outputs = ask(f"/versions/{version}:predict", body)[1]["outputs"]
    assert outputs["score"] == expected([(a, b)])
    assert outputs["tokens_a"] == [server.matcher.tokenizer.tokens(a)]


@pytest.mark.no_rows
def test_an_empty_batch_of_columns(ask):
    status, answer = ask(":predict", {"inputs": {"text_a": [], "text_b": []}})
    assert (status, answer["outputs"]["score"]) == (200, [])


def test_status(ask):
    status, answer = ask("")
    [newest, *_] = (row for row in answer["model_version_status"] if row["state"] == "AVAILABLE")
    assert (status, newest["status"]) == (200, {"error_code": "OK", "error_message": ""})


def test_metadata(server, ask):
    status, answer = ask("/metadata")
    signature = answer["metadata"]["signature_def"]["signature_def"]["serving_default"]
    assert (status, answer["model_spec"]["name"]) == (200, server.name)
    assert signature["inputs"]["text_a"]["dtype"] == "DT_STRING"


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        {},
        {"instances": []},
        {"instances": ["a"]},
        {"instances": [{"text_a": "a"}]},
        {"instances": [{"text_a": 1, "text_b": 2}]},
        {"instances": ROWS, "inputs": {}},
        {"instances": ROWS, "signature_name": "other"},
        {"inputs": {"text_a": ["a"]}},
        {"inputs": {"text_a": ["a"], "text_b": ["b", "c"]}},
        {"inputs": {"text_a": [["a"]], "text_b": [["b"]]}},
    ],
    ids=lambda body: f"{body!s:.50}",
)
def test_a_wrong_body(ask, body):
    status, answer = ask(":predict", body)
    assert (status, list(answer)) == (400, ["error"])


def test_a_wrong_model_or_route(ask):
    assert ask(":predict", {"instances": ROWS}, model="other")[0] == 404
    assert ask("/versions/999999:predict", {"instances": ROWS})[0] == 404
    assert ask("", model="other")[0] == 404
    assert ask(":other", {"instances": ROWS})[0] == 400
