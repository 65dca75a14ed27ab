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

MODEL = "similarity-en"
PAGE = (PROJECT / "docs" / "rerank.md").read_text()
SHARED_LINES, *EXAMPLES = re.findall(r"^```py\n(.*?)^```", PAGE, re.M | re.S)
CLIENTS = dict(zip(re.findall(r"`pip install ([\w-]+)`", PAGE), EXAMPLES, strict=True))
EMBEDDERS = {
    "openai": """
from openai import BadRequestError, OpenAI

create = OpenAI(base_url=f"{address}/v1", api_key="unused").embeddings.create
vectors = [one.embedding for one in create(model="re2", input=texts).data]
try:
    create(model="re2", input=[[9906, 1917]])
    raise SystemExit("Token ids were taken")
except BadRequestError as error:
    assert "check_embedding_ctx_length=False" in error.body["message"]
""",
    "langchain-openai": """
from langchain_openai import OpenAIEmbeddings

vectors = OpenAIEmbeddings(
    base_url=f"{address}/v1", api_key="unused", check_embedding_ctx_length=False
).embed_documents(texts)
""",
}
KEY = "a-key"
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
    subprocess.run([*UV, "pip", "install", "--python", venv, *CLIENTS, *EMBEDDERS], check=True)
    return venv / "bin" / "python"


@pytest.fixture(scope="module", params=[(), ("--api-key", KEY)], ids=["no key", "key"])
def run(request, python, tmp_path_factory):
    """Runs an example, with the key in place of the one that it passes, and returns `names`."""
    home = tmp_path_factory.mktemp("home")

    def run(example, names):
        if request.param:
            # LlamaIndex's client sends its token as the whole header.
            with_token = f'TextEmbeddingInference(auth_token="Bearer {KEY}", '
            example = example.replace("unused", KEY).replace("TextEmbeddingInference(", with_token)
        shared = SHARED_LINES.replace("localhost:8501", rest)
        code = f"{ONLY_LOOPBACK}{shared}{example}print(json.dumps([{names}]))"
        environment = NO_TELEMETRY | {"HOME": str(home)}
        return json.loads(subprocess.check_output([python, "-c", code], cwd=home, env=environment))

    with served(MODEL, "--rest-port", "0", *request.param) as (_, (_, rest)):
        yield run


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_gets_the_matchers_ranking(run, client):
    query, texts, best = run(CLIENTS[client], "query, texts, best")
    expected = Matcher.load(MODEL).rank(query, texts, top_k=2)
    assert expected[0].score > expected[1].score
    assert best == [[one.text, pytest.approx(one.score, abs=1e-5)] for one in expected]


@pytest.mark.parametrize("client", EMBEDDERS)
def test_a_client_gets_the_matchers_vectors(run, client):
    texts, vectors = run(EMBEDDERS[client], "texts, vectors")
    assert vectors == Matcher.load(MODEL).embed(texts).tolist()
