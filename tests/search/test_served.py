"""A served index gives the hits of `Index.search`, on the engine and from its SavedModel."""

import asyncio
import json
import random
from dataclasses import replace

import numpy as np
import pytest

from re2_keras import Index, Matcher
from re2_keras.data.collection import Collection
from re2_keras.errors import ServerError, UsageError
from re2_keras.tasks.regression import Regression
from re2_serving import AsyncClient, Client
from re2_serving.server.embedded import EmbeddedServer
from tests.conftest import PROJECT
from tests.export.test_export_for_serving import LINKED_OPS, ops_in
from tests.search.models import FAQ, small_model
from tests.serving.test_engine_server import ask

SAMPLE = Collection(PROJECT / "examples/support/faq.tsv")
ODD = ["", " \u3000\n\x1f", "?!", "a", "我的卡丢了", "I LOST my çard \ud83d", "card " * 9000, "\0"]
QUERIES = [
    *random.Random(0).sample(Collection(PROJECT / "examples/support/faq-test.tsv").texts, 40),
    *(text for text, _ in FAQ[:2]),
    *ODD,
]
PREDICT = "/v1/models/re2:predict"


def model(vector_size):
    """Its alignment moves the scores, and is on a scale of its own."""
    stored, task = small_model(vector_size), Regression(lowest=1, highest=5, slope=0.3)
    return Matcher(replace(stored, manifest=stored.manifest.model_copy(update={"task": task})))


def labelled():
    rows = [*zip(SAMPLE.texts[::3], SAMPLE.labels[::3], strict=True), *FAQ]
    rows += [("我的卡丢了", "丢卡"), ("a text with no label", ""), ("???", "marks"), FAQ[0]]
    rows += [("บัตรของฉันหาย", "thai")]
    rows = [(*row, "even" if number % 2 else "odd") for number, row in enumerate(rows)]
    table = [dict(zip(("text", "intent", "side"), row, strict=True)) for row in rows]
    index = Index.build(table, model=model(32), fields=["side"])
    index.threshold = float(np.median([r.hits[0].score for r in index.search_many(QUERIES[:40])]))
    return index


def few_and_without_vectors():
    rows = [{"id": f"é{number}", "text": text} for number, (text, _) in enumerate(FAQ[::3])]
    return Index.build(rows, model=model(None))


@pytest.fixture(
    scope="module",
    params=[
        (labelled, "engine"),
        (few_and_without_vectors, "engine"),
        pytest.param((labelled, "export"), marks=pytest.mark.slow),
        pytest.param((few_and_without_vectors, "export"), marks=pytest.mark.slow),
    ],
    ids=lambda case: f"{case[0].__name__}-{case[1]}",
)
def served(request, tmp_path_factory):
    (build, form), folder = request.param, tmp_path_factory.mktemp("served")
    index = build()
    if form == "engine":
        index.save(folder)
    else:
        index.export(folder / "1")
        assert ops_in(folder / "1") - LINKED_OPS == set()
    with EmbeddedServer(folder, port=0, rest_port=0) as server, Client(server.address) as client:
        server.is_engine = form == "engine"
        yield index, server, client


def plain(index, server):
    """Only the engine corrects typos and spells what the model cannot read."""
    if server.is_engine:
        return QUERIES
    queries = list(filter(index._stored.searcher.is_plain, QUERIES))
    assert len(queries) > len(QUERIES) / 3
    return queries


def assert_same(results, expected):
    def split(results):
        hits = [
            (r.query, r.label, [(h.id, h.text, h.label, h.fields) for h in r.hits]) for r in results
        ]
        return hits, [hit.score for result in results for hit in result.hits]

    (hits, scores), (expected_hits, expected_scores) = split(results), split(expected)
    assert hits == expected_hits
    assert scores == pytest.approx(expected_scores, abs=2e-5)


@pytest.mark.parametrize("top_k", [1, 5, 12, 1000])
def test_grpc_gives_the_hits_of_the_index(served, top_k):
    index, server, client = served
    # Far down a long list, scores are too close for their order to be certain.
    queries = plain(index, server)[: 1 if top_k == 1000 else None]
    expected = index.search_many(queries, top_k)
    assert_same(client.search_many(iter(queries), top_k), expected)
    assert len(expected[0].hits) == min(top_k, len(index))


def test_both_clients_search_for_one_query_or_for_more_than_a_request_holds(served):
    async def awaited():
        async with AsyncClient(server.address) as other:
            return [await other.search(queries[0]), *await other.search_many(queries[1:], 5)]

    index, server, client = served
    expected = index.search_many(queries := plain(index, server))
    assert {result.label is None for result in expected if result.hits} == {True, False}
    assert_same([client.search(queries[0])], expected[:1])
    assert_same(asyncio.run(awaited()), expected)
    assert_same(client.search_many(queries * 8), expected * 8)
    assert client.search_many([]) == []
    assert client.rank("card", ["a card"])[0].score > 1


def test_rest_pads_the_hits_and_takes_a_top_k_for_each_query(served):
    index, server, _ = served
    query = FAQ[0][0]
    status, reply = ask(server, PREDICT, {"signature_name": "search", "instances": [query, ""]})
    first, blank = reply["predictions"]
    assert (status, first["label"]) == (200, index.search(query).label)
    nothing = dict.fromkeys(("ids", "texts", "labels"), [""] * 5)
    if index._stored.details.kept:
        nothing |= {"fields": [""] * 5, "span_starts": [-1] * 5, "span_ends": [-1] * 5}
    assert blank == nothing | {"label": "", "scores": [0] * 5}

    rows = [{"query": query, "top_k": top_k} for top_k in (1, 3)]
    _, reply = ask(server, PREDICT, {"signature_name": "search_top_k", "instances": rows})
    ids = [hit.id for hit in index.search(query, 3).hits]
    assert [row["ids"] for row in reply["predictions"]] == [[ids[0], "", ""], ids]
    _, reply = ask(server, PREDICT, {"signature_name": "search", "inputs": []})
    assert reply["outputs"]["ids"] == []

    _, reply = ask(server, "/v1/models/re2/metadata")
    outputs = reply["metadata"]["signature_def"]["signature_def"]["search"]["outputs"]
    shapes = {k: [int(d["size"]) for d in v["tensor_shape"]["dim"]] for k, v in outputs.items()}
    assert shapes == {name: [-1, 5] for name in (*nothing, "scores")} | {"label": [-1]}


@pytest.mark.parametrize("top_k", [[0], [1001], [1, 2], ["1"], [1.5], [True], [2**31], 1])
def test_a_wrong_top_k_is_refused(served, top_k):
    body = {"signature_name": "search_top_k", "inputs": {"query": ["card"], "top_k": top_k}}
    status, reply = ask(served[1], PREDICT, body)
    assert status == 400
    assert "top_k" in json.dumps(reply)


def test_mistakes_get_the_way_out(small_dir, index, re2, tmp_path):
    with EmbeddedServer(small_dir, port=0) as server, Client(server.address) as client:
        for top_k in (5, 6):
            with pytest.raises(ServerError, match=r"no entries to search\. Serve an index"):
                client.search("card", top_k)
        for arguments in (["card"],), ("card", 0), ("card", 1001), ("card", "5"):
            with pytest.raises(UsageError, match=r"search_many|top_k"):
                client.search(*arguments)
    index.save(saved := tmp_path / "index")
    assert "Leave out --format" in re2("export", saved, tmp_path / "1", "--format=onnx", fails=True)
    (saved / "entries.json").write_text("{}")
    assert "damaged" in re2("serve", saved, "--port=0", fails=True)
    index.remove(range(1, len(index) + 1))
    with pytest.raises(UsageError, match="no entries"):
        index.export(tmp_path / "1")


def test_the_engine_serves_each_new_version_of_an_index(index, tmp_path):
    index.save(tmp_path / "1")
    with (
        EmbeddedServer(tmp_path, port=0, on_engine=True, poll_seconds=0.01) as server,
        Client(server.address, version=2) as client,
    ):
        index.add([("where is my parcel", "parcel")])
        index.save(tmp_path / "2")
        client.wait_until_ready()
        assert client.search("where is my parcel").label == "parcel"


def test_a_served_index_filters_and_follows_its_folder(re2, tmp_path):
    index, query = labelled(), "I lost my card"
    index.save(tmp_path / "index")
    with (
        EmbeddedServer(tmp_path / "index", port=0, rest_port=0, poll_seconds=0.01) as server,
        Client(server.address) as client,
    ):
        expected = index.search(query, 2, where={"side": "odd"})
        assert_same([client.search(query, 2, where={"side": "odd"})], [expected])
        status, reply = ask(
            server, "/search", {"query": query, "top_k": 2, "where": {"side": "odd"}}
        )
        assert (status, [hit["id"] for hit in reply["hits"]]) == (
            200,
            [h.id for h in expected.hits],
        )
        flags = "-k2", "--where=side=odd", "--json", f"--address={server.address}"
        assert json.loads(re2("query", query, *flags).out) == reply
        for wrong in ({"where": {"sied": "odd"}}, {"where": 3}, {"filter": {}}, {"top_k": 0}):
            assert ask(server, "/search", {"query": query} | wrong)[0] == 400

        index.add([("zebra crossing", "road")])
        index.save(tmp_path / "index")
        with Client(server.address, version=2) as later:
            later.wait_until_ready()
        assert client.search("zebra crossing").label == "road"
