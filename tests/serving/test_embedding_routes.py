"""`/embed` and `/v1/embeddings`. `test_embed.py` has what they do with texts that are too long."""

import base64

import numpy as np
import pytest

from re2_keras import Matcher
from re2_keras.model_folder.stored_model import write_model
from re2_serving.server.embedded import EmbeddedServer
from tests.engine.models import random_model
from tests.serving.test_engine_server import MODELS, ask

TEXTS = ["a b", "", "c \ud83d"] * 100


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors") / "model"
    write_model(random_model({"embedding_dim": 4, "vector_size": 3}), folder)
    with EmbeddedServer(folder, port=0, rest_port=0) as server:
        yield server, Matcher.load(folder).embed


def test_each_dialect_gives_the_matchers_vectors(served):
    server, embed = served
    expected = embed(TEXTS).tolist()
    assert ask(server, "/embed", {"inputs": TEXTS, "normalize": True}) == (200, expected)
    assert ask(server, "/embed", {"inputs": TEXTS[0]}) == (200, expected[:1])
    assert ask(server, "/embed", {"inputs": []}) == (200, [])
    for form in (None, "float", "base64"):
        body = {"input": TEXTS, "model": "any", "encoding_format": form, "dimensions": 3}
        answer = ask(server, "/v1/embeddings", body)[1]
        vectors = [one["embedding"] for one in answer["data"]]
        if form == "base64":
            vectors = [np.frombuffer(base64.b64decode(one), "<f4").tolist() for one in vectors]
        assert (vectors, answer["usage"]) == (expected, {"prompt_tokens": 200, "total_tokens": 200})
        assert [one["index"] for one in answer["data"]] == list(range(300))


def test_a_cut_on_the_left_keeps_the_end(served):
    server, embed = served
    end = "b " * ask(server, "/info")[1]["max_input_length"]
    body = {"inputs": f"a c {end}", "truncate": True, "truncation_direction": "Left"}
    assert ask(server, "/embed", body)[1] == embed([end]).tolist() != embed([f"a c {end}"]).tolist()


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ({"input": [[9906, 1917]]}, "check_embedding_ctx_length=False"),
        ({"input": [9906, 1917]}, "token ids"),
        ({"input": ["a", None]}, "`input[1]`"),
        ({"inputs": "a"}, "`input`"),
        ({"input": "a", "dimensions": 2}, "have 3 `dimensions`"),
        ({"input": "a", "encoding_format": "int8"}, "`encoding_format`"),
    ],
)
def test_a_wrong_request_is_told_the_cause_where_openais_client_looks(served, body, told):
    status, answer = ask(served[0], "/v1/embeddings", body)
    assert (status, told in answer["error"]["message"]) == (400, True)


def test_a_long_text_is_refused_even_by_a_model_that_reports_no_cuts(served, monkeypatch):
    """As an export of the last release reports none."""
    server, _ = served
    for signature in ("embed", "serving_default"):
        monkeypatch.delitem(server._model.current.ports(signature).outputs, "truncated")
    assert ask(server, "/embed", {"inputs": TEXTS})[0] == 200
    status, answer = ask(server, "/embed", {"inputs": [*TEXTS, "a " * 999]})
    assert (status, "index 300" in answer["error"]) == (413, True)


def test_a_model_without_vectors_says_so():
    with EmbeddedServer(MODELS / "ranking", port=0, rest_port=0) as server:
        status, answer = ask(server, "/embed", {"inputs": "a"})
    assert (status, "gives no vectors" in answer["error"]) == (400, True)
