"""Other projects' clients, called as the docs show, against `re2 serve`. Downloads 100 MB."""

import json
import re
import subprocess

import pytest

from benchmarks.load import served
from re2_keras import Matcher
from tests.conftest import PROJECT
from tests.programs import UV

pytestmark = pytest.mark.acceptance

MODEL = PROJECT / "tests/data/format1/ranking"
PAGE = (PROJECT / "docs" / "rerank.md").read_text()
SHARED_LINES, *EXAMPLES = re.findall(r"^```py\n(.*?)^```", PAGE, re.M | re.S)
CLIENTS = dict(zip(re.findall(r"`pip install ([\w-]+)`", PAGE), EXAMPLES, strict=True))
NO_TELEMETRY = {"HAYSTACK_TELEMETRY_ENABLED": "False", "LANGSMITH_TRACING": "false"}
# A client that lost its address would call its vendor.
ONLY_LOOPBACK = """
import json, sys

def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise SystemExit(f"Tried to reach {arguments[0]}")

sys.addaudithook(refuse_other_hosts)
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    venv = tmp_path_factory.mktemp("clients")
    subprocess.run([*UV, "venv", "--python", "3.11", "--no-project", venv], check=True)
    subprocess.run([*UV, "pip", "install", "--python", venv, *CLIENTS], check=True)
    return venv / "bin" / "python"


@pytest.fixture(scope="module")
def address():
    with served(MODEL, "--rest-port", "0") as (_, (_, rest)):
        yield rest


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_gets_the_matchers_ranking(python, address, client, tmp_path):
    shared = SHARED_LINES.replace("localhost:8501", address)
    code = f"{ONLY_LOOPBACK}{shared}{CLIENTS[client]}print(json.dumps([query, texts, best]))"
    environment = NO_TELEMETRY | {"HOME": str(tmp_path)}
    output = subprocess.check_output([python, "-c", code], cwd=tmp_path, env=environment)
    query, texts, best = json.loads(output)
    expected = Matcher.load(MODEL).rank(query, texts, top_k=2)
    assert expected[0].score > expected[1].score
    assert best == [[one.text, pytest.approx(one.score, abs=1e-5)] for one in expected]
