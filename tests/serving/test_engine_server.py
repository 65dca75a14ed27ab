"""Serving on the engine, the rerank routes and the metrics. Nothing here imports TensorFlow."""

import gzip
import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection

import grpc
import numpy as np
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from prometheus_client.parser import text_string_to_metric_families

from re2_keras import Matcher
from re2_keras.engine.engine import Engine
from re2_keras.errors import ModelError, ServerError
from re2_keras.model_folder.stored_model import read_model, write_model
from re2_serving import Client
from re2_serving.limits import MAX_QUERY_BYTES, MAX_REQUEST_BYTES, MAX_ROWS
from re2_serving.server.embedded import EmbeddedServer
from re2_serving.server.engine import EngineServable
from re2_serving.server.status import Caller, StatusError
from re2_serving.server.versions import VersionedModel
from tests.conftest import PROJECT
from tests.engine.models import random_model
from tests.serving.test_commands import HEAVY, RE2, assert_fails, run_python

MODELS = PROJECT / "tests/data/format1"
QUERY = "where is my card"
TEXTS = ["parcel problem", "card problem", "", "help with the refund please", "密码 \ud83d"]


def ask(server, path, body=None, **headers):
    body = json.dumps(body).encode() if isinstance(body, dict | list) else body
    with closing(HTTPConnection(server.rest_address, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, (response.read() if path == "/metrics" else json.load(response))


@pytest.fixture(scope="module")
def server():
    with EmbeddedServer(MODELS / "regression", port=0, rest_port=0) as server:
        yield server


@pytest.fixture(scope="module")
def ranked():
    return Matcher.load(MODELS / "regression").rank(QUERY, TEXTS)


def shares(ranked):
    lowest, highest = Engine(read_model(MODELS / "regression")).task.score_range
    assert highest > 1
    return pytest.approx([(one.score - lowest) / (highest - lowest) for one in ranked], abs=1e-5)


@pytest.mark.parametrize("path", ["/rerank", "/v1/rerank", "/v2/rerank"])
@pytest.mark.parametrize("top_n", [None, 0, 2, 99])
def test_documents_come_back_best_first_with_scores_from_0_to_1(server, ranked, path, top_n):
    documents = [TEXTS[0], *({"text": text, "id": 1} for text in TEXTS[1:])]
    body = {"model": "any", "query": QUERY, "documents": documents, "top_n": top_n, "other": 1}
    status, answer = ask(server, path, body | {"return_documents": True})
    assert (status, answer["model"], answer["usage"]["documents"]) == (200, "re2", 5)
    assert [(one["index"], one["document"]["text"]) for one in answer["results"]] == [
        (one.index, one.text) for one in ranked[:top_n]
    ]
    assert [one["relevance_score"] for one in answer["results"]] == shares(ranked[:top_n])


def test_texts_each_get_a_score(server, ranked):
    body = {"query": QUERY, "texts": TEXTS, "truncate": True}
    answer = ask(server, "/rerank", body)[1]
    assert [list(one) for one in answer] == [["index", "score", "span", "truncated"]] * len(TEXTS)
    assert [one["score"] for one in answer] == shares(ranked)
    assert ask(server, "/rerank", body | {"raw_scores": True, "return_text": True})[1] == [
        {"index": one.index, "score": pytest.approx(one.score), "text": one.text}
        | {"span": [0, len(one.text)], "truncated": False}
        for one in ranked
    ]


def test_what_rerank_clients_send_and_read(server):
    plain = {"query": QUERY, "documents": ["card\nproblem", "parcel\n7", "refund"], "top_n": 2}
    documents = [{"b": "problem", "a": "card"}, {"a": "parcel", "b": 7, "c": "card"}, "refund"]
    as_texts = {"return_documents": "true", "truncate": "False", "top_n": "2"}
    expected = ask(server, "/rerank", plain | {"return_documents": True})[1]
    body = plain | as_texts | {"documents": documents, "rank_fields": ["a", "b"]}
    answer = ask(server, "/rerank", body)[1]
    assert len(answer["results"]) == 2
    for result, other in zip(answer["results"], expected["results"], strict=True):
        given = documents[result["index"]]
        own = given if isinstance(given, dict) else {}
        assert result == other | {"document": own | other["document"]}
    assert answer["meta"]["billed_units"] == {"search_units": 1}
    assert answer["usage"]["total_tokens"] == 3 * 4 + 3 + 2 + 2


def test_health_and_info(server):
    assert ask(server, "/health")[0] == 200
    status, info = ask(server, "/info")
    assert (status, info["model_id"], list(info["model_type"])) == (200, "re2", ["reranker"])
    assert info["max_input_length"] == Engine(read_model(MODELS / "regression")).max_length
    texts = ["card"] * info["max_client_batch_size"]
    assert ask(server, "/rerank", {"query": QUERY, "texts": texts})[0] == 200


def test_a_lone_score_is_a_bare_number_over_rest_with_the_cuts_beside_it(server):
    pairs = [(QUERY, "card"), (QUERY, "card " * 300)]
    scores = [match.score for match in Matcher.load(MODELS / "regression").predict(pairs)]
    body = {"instances": [{"text_a": a, "text_b": b} for a, b in pairs]}
    assert ask(server, "/v1/models/re2:predict", body)[1] == {
        "predictions": pytest.approx(scores),
        "truncated": [False, True],
    }


def test_no_documents_and_many(server):
    assert ask(server, "/rerank", {"query": "", "texts": []}) == (200, [])
    answer = ask(server, "/rerank", {"query": QUERY, "texts": ["card"] * 600})[1]
    assert [one["index"] for one in answer] == list(range(600))


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (b"{", "not JSON"),
        ([], "`query`"),
        ({"documents": ["a"]}, "`query`"),
        ({"query": "a"}, "either"),
        ({"query": "a", "documents": [], "texts": []}, "either"),
        ({"query": "a", "documents": "b"}, "a list"),
        ({"query": "a", "documents": ["b", {"title": "c"}]}, "`documents[1]`"),
        ({"query": "a", "texts": [None]}, "`texts[0]`"),
        ({"query": "a", "documents": [{"text": "b"}], "rank_fields": ["titel"]}, "'titel'"),
        ({"query": "a", "documents": [{"text": "b"}], "rank_fields": "text"}, "`rank_fields`"),
        ({"query": "a", "documents": ["b"], "top_n": -1}, "`top_n`"),
        ({"query": "a", "documents": ["b"], "top_n": True}, "`top_n`"),
        ({"query": "a", "documents": ["b"], "return_documents": "no"}, "true or false"),
        ({"query": "a", "texts": ["b"], "truncate": "maybe"}, "`truncate`"),
        ({"query": "a", "texts": ["b"], "truncation_direction": []}, "`truncation_direction`"),
        ({"query": "a", "documents": ["b"], "max_tokens_per_doc": 0}, "`max_tokens_per_doc`"),
        ({"query": "a", "documents": [""] * (MAX_ROWS + 1)}, "65,536"),
        ({"query": "a" * (MAX_QUERY_BYTES + 1), "documents": ["b"]}, "262,144"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_request_is_told_the_cause(server, body, told):
    status, answer = ask(server, "/v2/rerank", body)
    assert (status, told in answer["error"]) == (400, True)
    assert answer["message"] == answer["detail"] == answer["error"]


def test_a_body_may_be_chunked_or_compressed_and_is_limited_all_the_same(server):
    body, zipped = (
        json.dumps({"query": QUERY, "texts": TEXTS}).encode(),
        {"Content-Encoding": "gzip"},
    )
    plain = ask(server, "/rerank", body)
    assert ask(server, "/rerank", iter([body[:9], body[9:]])) == plain
    assert ask(server, "/rerank", gzip.compress(body), **zipped) == plain
    large = gzip.compress(b" " * (MAX_REQUEST_BYTES + 1), 1)
    assert ask(server, "/rerank", large, **zipped)[0] == 413


def test_a_wrong_path_or_method_has_the_usual_status(server):
    paths = {"/nope": 404, "/v1/models": 404, "/rerank": 405, "/v1/models/re2:predict": 400}
    assert {path: ask(server, path)[0] for path in paths} == paths
    with closing(HTTPConnection(server.rest_address, timeout=60)) as connection:
        connection.request("POST", "/metrics", bytes(10_000))
        with connection.getresponse() as response:
            assert (response.status, response.headers["Allow"]) == (405, "GET, HEAD")


def test_search_says_what_is_wrong(server):
    status, answer = ask(server, "/search", {"query": "a"})
    assert (status, "no entries to search" in answer["error"]) == (400, True)
    assert ask(server, "/search", b"", **{"Content-Length": MAX_REQUEST_BYTES + 1})[0] == 413


def test_a_pair_that_is_too_large_is_not_to_be_tried_again(server):
    with Client(server.address) as client, pytest.raises(ServerError, match=r"texts\. It says"):
        client.predict([("a", "b" * MAX_REQUEST_BYTES)])


def test_a_caller_that_is_not_http_leaves_no_trace(server, caplog):
    host, port = server.rest_address.split(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nno colon\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert not caplog.text


def test_a_model_without_a_score_cannot_rerank(tmp_path):
    stored = random_model()
    task = stored.manifest.task.model_copy(update={"positive": None})
    manifest = stored.manifest.model_copy(update={"task": task})
    write_model(replace(stored, manifest=manifest), tmp_path / "model")
    with EmbeddedServer(tmp_path / "model", port=0, rest_port=0) as server:
        status, answer = ask(server, "/rerank", {"query": "a", "texts": ["b"]})
        assert list(ask(server, "/info")[1]["model_type"]) == ["classifier"]
    assert (status, "--positive-label" in answer["error"]) == (400, True)


def test_metrics_count_both_protocols():
    with EmbeddedServer(MODELS / "ranking", port=0, rest_port=0) as server:
        with Client(server.address) as client:
            client.predict([("a", "b")] * 2)
        ask(server, "/rerank", {"query": "a", "texts": ["b"] * 3})
        ask(server, "/v1/models/other:predict", {"instances": []})
        families = text_string_to_metric_families(ask(server, "/metrics")[1].decode())
    values = {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }
    count = "re2_request_duration_seconds_count"
    assert {key[1:]: value for key, value in values.items() if key[0] == count} == {
        ("OK", "grpc", "predict"): 1,
        ("OK", "http", "rerank"): 1,
        ("NOT_FOUND", "http", "predict"): 1,
    }
    names = "re2_rows_total", "re2_model_version", "re2_queued_requests"
    assert [values[name,] for name in names] == [5, 1, 0]


def test_reflection_describes_every_service_that_it_lists(server):
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        services = list(database.get_services())
        for service in services:
            file = database.FindFileContainingSymbol(service)
            assert service in [f"{file.package}.{one.name}" for one in file.service]
    assert "tensorflow.serving.PredictionService" in services


def test_a_model_with_vectors_has_embed(tmp_path):
    write_model(random_model({"embedding_dim": 4, "vector_size": 3}), tmp_path / "model")
    body = {"signature_name": "embed", "inputs": ["a b", ""]}
    with EmbeddedServer(tmp_path / "model", port=0, rest_port=0) as server:
        vectors = ask(server, "/v1/models/re2:predict", body)[1]["outputs"]
    np.testing.assert_array_equal(
        vectors, Engine(read_model(tmp_path / "model")).embed(["a b", ""])[0]
    )


@pytest.mark.parametrize("example", [b"", b"\xff"])
def test_an_example_needs_both_texts(example):
    servable = EngineServable(1, MODELS / "ranking")
    with pytest.raises(StatusError, match="one text_a and one text_b"):
        servable.answer("examples", {"examples": np.array([example], object)}, (), Caller())


@pytest.mark.parametrize("is_pipeline", [False, True])
def test_the_engine_follows_a_folder_of_versions(tmp_path, is_pipeline):
    base = tmp_path / ("serving/re2" if is_pipeline else "models")
    (tmp_path / "root.json").touch() if is_pipeline else None

    def add(version, name):
        shutil.copytree(MODELS / name, tmp_path / "models" / version)
        (base / version).mkdir(parents=True, exist_ok=True)

    add("1", "ranking")
    model = VersionedModel(base, on_engine=True)
    add("2", "regression")
    add("3", "esim/model")
    assert model.refresh()
    assert (model.current.version, model.current.score_range[1] > 1) == (2, True)
    assert "runs only RE2" in model.history()[1][3]
    shutil.rmtree(base / "2")
    assert (model.refresh(), model.current.version) == (True, 1)


def test_a_pipelines_models_are_served_only_while_they_are_pushed(tmp_path):
    (tmp_path / "root.json").touch()
    for version in "123":
        shutil.copytree(MODELS / "ranking", tmp_path / "models" / version)
    with pytest.raises(ModelError, match="pushed no model yet"):
        VersionedModel(tmp_path / "models", on_engine=True)
    for version in "12":
        (tmp_path / "serving/re2" / version).mkdir(parents=True)
    model = VersionedModel(tmp_path / "models", on_engine=True)
    assert model.current.version == 2
    (tmp_path / "serving/re2/2").rmdir()
    assert (model.refresh(), model.current.version) == (True, 1)


def test_what_the_engine_cannot_read_is_told_the_way_out(unopened_base_dir):
    with pytest.raises(ModelError, match=r"only RE2.*`re2 export "):
        EmbeddedServer(MODELS / "esim/model", port=0)
    with pytest.raises(ModelError, match=r"are SavedModels.*leave out --backend"):
        EmbeddedServer(unopened_base_dir, port=0, on_engine=True)
    result = run_python(RE2, "serve", MODELS / "ranking", "--backend", "tensorflow-serving")
    assert_fails(result, 2, "TF Serving takes a folder of exports")


def test_the_command_serves_a_model_without_tensorflow():
    prelude = f"import sys; sys.modules.update(dict.fromkeys({(*HEAVY, 'tensorflow_serving')}))\n"
    arguments = ["serve", MODELS / "classification", "--port", "0", "--rest-port", "0"]
    command = [sys.executable, "-c", prelude + RE2, *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline()
            assert line.startswith("Serving re2 version 1"), line
            address, _ = re.findall(r"127\.0\.0\.1:\d+", line)
            with Client(address) as client:
                why = client.explain(QUERY, TEXTS[1])
            local = Matcher.load(MODELS / "classification").explain(QUERY, TEXTS[1])
            assert (why.tokens_b, why.alignment_a) == (local.tokens_b, local.alignment_a)
            assert why.match.label == local.match.label
            server.terminate()
            assert (server.stderr.read(), server.wait()) == ("", 0)
        finally:
            server.kill()
