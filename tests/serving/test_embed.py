"""A text's vector is the same from Keras, `Matcher`, gRPC and REST."""

import asyncio
import json
from urllib.request import urlopen

import numpy as np
import pytest

from re2_keras import Matcher
from re2_keras.errors import ServerError, UsageError
from re2_serving import AsyncClient, Client
from re2_serving.server.embedded import EmbeddedServer
from tests.serving.test_engine_server import ask
from tests.toy import HARD_PAIRS, TINY, toy_rows, untrained

TEXTS = [text for row in [*HARD_PAIRS, *toy_rows(70)] for text in row[:2]]


@pytest.fixture(scope="module")
def embedder():
    model = TINY["model"] | {"vector_size": 12}
    trained, _ = untrained(toy_rows(40), TINY | {"model": model})
    bias = trained.model.get_layer("vector_projection").bias
    bias.assign(np.linspace(-0.1, 0.1, 12))  # as training leaves it: the vector of an empty text
    return Matcher(trained)


def test_the_vectors_are_the_text_encoders(embedder):
    vectors = embedder.embed(iter(TEXTS))
    assert (vectors.dtype, vectors.shape) == (np.float32, (len(TEXTS), 12))
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    expected = embedder.model.text_encoder(embedder.tokenizer(TEXTS))
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    assert embedder.embed([]).shape == (0, 12)


@pytest.mark.parametrize("texts", ["one text", [("a", "b")], ["a", None], None])
def test_only_a_list_of_texts_is_taken(embedder, texts):
    with pytest.raises(UsageError, match="`texts` must be a list"):
        embedder.embed(texts)


def test_a_model_without_vectors_says_so(matcher, toy_server):
    with pytest.raises(UsageError, match="gives no vectors"):
        matcher.embed(["card"])
    with Client(toy_server.address) as client, pytest.raises(ServerError, match="embed"):
        client.embed(["card"])


@pytest.mark.parametrize("on_engine", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_server_gives_the_same_vectors_and_says_what_it_cut(
    embedder, tmp_path, on_engine, caplog
):
    async def awaited(address):
        async with AsyncClient(address) as client:
            return await client.embed(TEXTS)

    embedder.save(tmp_path) if on_engine else embedder.export(tmp_path / "1")
    body = json.dumps({"signature_name": "embed", "instances": TEXTS}).encode()
    with EmbeddedServer(tmp_path, port=0, rest_port=0) as server, Client(server.address) as client:
        with urlopen(f"http://{server.rest_address}/v1/models/re2:predict", body) as reply:
            over_rest = json.load(reply)["predictions"]
        for vectors in client.embed(TEXTS), asyncio.run(awaited(server.address)), over_rest:
            np.testing.assert_allclose(vectors, embedder.embed(TEXTS), atol=1e-5)
        none = client.embed([])
        assert (none.dtype, none.shape) == (np.float32, (0, 12))

        whole, cut = "card " * embedder.tokenizer.max_length, ["card " * 300, " " * 40_000 + "card"]
        caplog.clear()
        client.embed([whole, "card"])
        assert not caplog.text
        client.embed([whole, *cut * 9, "card"])
        assert "truncated to the model's max_length: 18." in caplog.text
        for path, field, code in [("/embed", "inputs", 413), ("/v1/embeddings", "input", 400)]:
            assert ask(server, path, {field: whole})[0] == 200
            for text in cut:
                status, answer = ask(server, path, {field: [whole, text]})
                assert (status, "index 1" in str(answer)) == (code, True)
        data = ask(server, "/v1/embeddings", {"input": [whole, *cut], "truncate": True})[1]["data"]
        assert [one["truncated"] for one in data] == [False, True, True]
        assert ask(server, "/info")[1]["max_input_length"] == embedder.tokenizer.max_length
