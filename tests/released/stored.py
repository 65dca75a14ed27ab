"""What earlier releases wrote, with the answers that they gave. Never regenerate these files."""

import json
from pathlib import Path

import pytest

FORMAT1, FORMAT2 = (Path(__file__).parents[1] / "data" / name for name in ("format1", "format2"))
MOUNT = "/srv/re2"  # the folder that the stored pipelines' paths name


def expected(folder):
    return json.loads((folder / "expected.json").read_text("utf-8"))


PAIRS = expected(FORMAT1)["pairs"]


def assert_scores(scorer, stored):
    """Of a `Matcher` or a `Client`, for the pairs that every stored score is of."""
    assert [match.score for match in scorer.predict(PAIRS)] == pytest.approx(stored, abs=1e-5)


def assert_results(searcher, stored):
    """Of an `Index` or a `Client`."""
    results = searcher.search_many(stored["queries"], top_k=3)
    for result, then in zip(results, stored["results"], strict=True):
        assert result.label == then["label"]
        for hit, fields in zip(result.hits, then["hits"], strict=True):
            assert {name: getattr(hit, name) for name in fields} == pytest.approx(fields, abs=1e-5)


def assert_index_results(index, stored):
    """An `Index` now corrects a typo, so that query scores as the right spelling does."""
    typo = stored["queries"].index("wallet problm")
    assert index.search("wallet problm").hits == index.search("wallet problem").hits
    others = {
        name: [*stored[name][:typo], *stored[name][typo + 1 :]] for name in ("queries", "results")
    }
    assert_results(index, others)


def assert_has(found, stored):
    """A later release may add fields."""
    if isinstance(stored, dict):
        for name, value in stored.items():
            assert_has(found[name], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_has(*pair)
    else:
        assert found == stored
