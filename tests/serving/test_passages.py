"""Spans and cuts reach the user the same way from `Matcher`, the clients, HTTP and the commands."""

import asyncio
import csv
import json
from dataclasses import replace

import pytest

from re2_keras import Matcher
from re2_keras.cli.explain import explain
from re2_keras.cli.output import Delivery
from re2_keras.data.pair import Pair
from re2_keras.model_folder.stored_model import write_model
from re2_keras.passage_sizes import PASSAGE_LENGTH
from re2_serving import AsyncClient, Client
from re2_serving.server.embedded import EmbeddedServer
from tests.engine.models import random_model
from tests.serving.test_engine_server import MODELS, ask

WORDS = "what causes tides the moon cats sleep all day . ? 。 潮 汐 月 球 猫 睡 觉"
QUERY, ANSWER, FILLER = "what causes tides", "The moon causes the tides.", "Cats sleep all day. "
ARTICLE = f"😀 {FILLER * 1000}{ANSWER} {FILLER * 9}"
TOO_LONG = f"{FILLER * (PASSAGE_LENGTH // 5 + 1)}{ANSWER}"
TEXTS = [ARTICLE, TOO_LONG, ANSWER, ""]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its weights are random, but a window is chosen by the tokens that the two texts share."""
    architecture = {"embedding_dim": 64, "hidden_size": 8, "window": 32, "unknown_id": 1}
    stored = random_model(
        architecture, ["[PAD]", "[UNK]", *WORDS.split()], max_length=PASSAGE_LENGTH
    )
    weights = stored.weights | {"rarity/values": abs(stored.weights["rarity/values"]) + 0.5}
    write_model(replace(stored, weights=weights), folder := tmp_path_factory.mktemp("window") / "m")
    return folder


@pytest.fixture(scope="module")
def matcher(folder):
    return Matcher.load(folder)


@pytest.fixture(scope="module", params=["engine", pytest.param("export", marks=pytest.mark.slow)])
def server(request, folder, matcher):
    if request.param == "export":
        matcher.export((folder := folder.parent / "exports") / "1")
    with EmbeddedServer(folder, port=0, rest_port=0) as server:
        yield server


def read(ranked):
    return {one.index: (list(one.span), one.truncated) for one in ranked}


def first(server, text, query=QUERY, **fields):
    status, answer = ask(server, "/rerank", {"query": query, "texts": [text], **fields})
    assert status == 200, answer
    return answer[0]


@pytest.mark.parametrize(
    ("query", "text", "answer"),
    [(QUERY, ARTICLE, ANSWER), ("潮汐", f"{'猫睡觉。' * 999}月球潮汐。猫睡觉。", "月球潮汐。")],
    ids=["en", "zh"],
)
def test_the_span_is_the_answer_at_the_end_of_an_article(matcher, query, text, answer):
    [best] = matcher.rank(query, [text])
    assert (best.text[slice(*best.span)], best.truncated) == (answer, False)
    assert matcher.explain(query, text).span == best.span


def test_each_pair_says_whether_it_was_cut(matcher, caplog):
    pairs = [(QUERY, TOO_LONG), (QUERY, ARTICLE), ("cats " * 257, ANSWER), ("cats " * 256, ANSWER)]
    assert [match.truncated for match in matcher.predict(pairs)] == [True, False, True, False]
    caplog.clear()
    assert matcher.explain(*pairs[2]).match.truncated
    assert "queries to 256: 1." in caplog.text


def test_the_clients_and_routes_give_the_matchers_spans_and_cuts(server, matcher, caplog):
    async def rank():
        async with AsyncClient(server.address) as client:
            return await client.rank(QUERY, TEXTS)

    expected = read(matcher.rank(QUERY, TEXTS))
    assert [expected[index][1] for index in range(4)] == [False, True, False, False]
    caplog.clear()
    with Client(server.address) as client:
        assert read(client.rank(QUERY, TEXTS)) == read(asyncio.run(rank())) == expected
        assert "truncated to the model's max_length: 1." in caplog.text
        why = client.explain(QUERY, ARTICLE)
    assert (list(why.span), len(why.tokens_b)) == (expected[0][0], 32)
    for results in (
        ask(server, "/rerank", {"query": QUERY, "texts": TEXTS})[1],
        ask(server, "/v2/rerank", {"query": QUERY, "documents": TEXTS})[1]["results"],
    ):
        assert {one["index"]: (one["span"], one["truncated"]) for one in results} == expected
    inputs = {"text_a": [QUERY] * 2, "text_b": TEXTS[:2]}
    outputs = ask(server, "/v1/models/re2:predict", {"inputs": inputs})[1]["outputs"]
    assert outputs["truncated"] == [False, True]
    assert (outputs["span_start"][0], outputs["span_end"][0]) == why.match.window


@pytest.mark.parametrize("no", [False, "NONE"])
def test_without_truncate_a_text_that_is_too_long_is_refused(server, no):
    assert first(server, ARTICLE, truncate=no) == first(server, ARTICLE)
    for query, told in [(QUERY, "The text at index 1"), ("cats " * 257, "`query`")]:
        status, answer = ask(server, "/rerank", {"query": query, "texts": TEXTS, "truncate": no})
        assert (status, answer["error"].startswith(told)) == (413, True)


def test_a_cut_on_the_left_keeps_the_end_of_each_text(server):
    left = first(server, TOO_LONG, truncation_direction="Left")
    assert (TOO_LONG[slice(*left["span"])], left["truncated"]) == (ANSWER, True)
    end = "cats " * 253 + QUERY
    assert first(server, ARTICLE, f"moon moon {end}", truncate="START") == (
        first(server, ARTICLE, end) | {"truncated": True}
    )


def test_max_tokens_per_doc(server):
    text = f"{ANSWER} 猫睡觉。{FILLER}"
    assert first(server, text, max_tokens_per_doc=15) == first(server, text)
    assert first(server, text, max_tokens_per_doc=8, truncate=False) == (
        first(server, f"{ANSWER} 猫睡") | {"truncated": True}
    )


def test_a_model_without_a_window_gives_the_whole_text_and_says_if_it_stopped():
    texts = ["card " * 300, "my card"]
    expected = {0: ([0, 1500], True), 1: ([0, 7], False)}
    with EmbeddedServer(MODELS / "ranking", port=0, rest_port=0) as server:
        with Client(server.address) as client:
            assert read(client.rank("card", texts)) == expected
        assert first(server, texts[0])["truncated"]
        assert ask(server, "/rerank", {"query": "a", "texts": texts, "truncate": False})[0] == 413
    assert read(Matcher.load(MODELS / "ranking").rank("card", texts)) == expected


@pytest.mark.slow
def test_an_export_that_does_not_tell_still_reranks(toy_export):
    with EmbeddedServer(toy_export.parent, port=0, rest_port=0) as server:
        for fields in ({}, {"truncate": False}, {"truncation_direction": "left"}):
            answer = first(server, ANSWER, **fields)
            assert (answer["span"], answer["truncated"]) == ([0, len(ANSWER)], None)


def test_explain_shows_the_span_in_its_passage(folder, tmp_path, capsys):
    text = ARTICLE.replace("The moon", "<b> moon")
    answer = ANSWER.replace("The moon", "<b> moon")
    explain(folder, QUERY, text)
    printed = capsys.readouterr().out
    assert (f"day. «{answer}» Cats" in printed, len(printed) < 3000) == (True, True)
    explain(folder, QUERY, text, tmp_path / "page.html", as_json=True)
    record = json.loads(capsys.readouterr().out)
    assert (text[slice(*record["span"])], record["truncated"]) == (answer, False)
    assert "day. <mark>&lt;b&gt; moon causes the tides.</mark> Cats" in (
        (tmp_path / "page.html").read_text("utf-8")
    )


def test_a_commands_results_mark_each_pair_that_was_cut(matcher, tmp_path, capsys):
    pairs = [Pair('猫\r\n"a", b', ANSWER), Pair("cats " * 257, ANSWER)]
    answers = list(zip([(pair, {}) for pair in pairs], matcher.predict(pairs), strict=True))

    def table(some):
        Delivery(tmp_path / "out.csv").deliver(some, with_id=False)
        with open(tmp_path / "out.csv", encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))

    assert [row[-1] for row in table(answers)] == ["truncated", "false", "true"]
    assert [row[:-1] for row in table(answers)[:2]] == table(answers[:1])
    Delivery(as_json=True).deliver(answers, with_id=False)
    Delivery().deliver(answers, with_id=False)
    lines = capsys.readouterr().out.splitlines()
    assert [json.loads(line)["truncated"] for line in lines[:2]] == [False, True]
    assert ["  truncated  " in line for line in lines[2:]] == [False, True]
