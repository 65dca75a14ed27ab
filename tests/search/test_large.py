"""The graph, on a collection that is made to count as large."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from re2_keras import Index
from re2_keras.search import searcher
from re2_keras.search.graph import Graph

_random = np.random.default_rng(0)
WORDS = ["".join(_random.choice(list("abcdefghijklmnop"), 5)) for _ in range(200)]
TEXTS = [" ".join(_random.choice(WORDS, 4)) for _ in range(900)]


@pytest.fixture
def large(small, monkeypatch):
    monkeypatch.setattr(searcher, "EXACT_UP_TO", 300)
    return Index.build(TEXTS[:600], model=small)


def found(index, texts):
    return [result.hits[0].text for result in index.search_many(texts)]


def test_it_finds_what_exact_search_does(large, small, monkeypatch):
    monkeypatch.undo()
    queries, exact = TEXTS[800:], Index.build(TEXTS[:600], model=small)
    assert large._stored.searcher.graph
    assert np.mean(np.equal(found(large, queries), found(exact, queries))) >= 0.95
    assert len(large.search("abc", top_k=1000).hits) == 600


@pytest.mark.slow
@pytest.mark.parametrize("removed", [50, 250, 400])
def test_changes_survive_saving_and_pickling(large, tmp_path, removed):
    before = Index(large._stored)
    large.remove(range(1, removed + 1))
    large.add(TEXTS[600:650])
    large.save(tmp_path / "index")
    kept = TEXTS[removed:650:7]
    for index in (large, Index.load(tmp_path / "index"), pickle.loads(pickle.dumps(large))):
        assert found(index, kept) == kept
        assert not set(found(index, TEXTS[:20])) & set(TEXTS[:removed])
    assert found(before, TEXTS[:20]) == TEXTS[:20]


@pytest.mark.slow
def test_threads_that_link_at_once_lose_no_entry(large):
    entries = large._stored.searcher.entries
    words = list(map(entries.words.of_entry, range(len(entries))))
    for _ in range(30):
        found = Graph.build(entries, 0.3, threads=4).candidates(entries.vectors, words, 50, 2)
        assert all(row in rows for row, rows in enumerate(found))


def test_threads_search_at_once(large):
    with ThreadPoolExecutor(8) as pool:
        assert [r.hits[0].text for r in pool.map(large.search, TEXTS[:64])] == TEXTS[:64]


def test_duplicates_are_found_among_added_entries(large):
    large.add([TEXTS[5], TEXTS[7] + "s"])
    clusters = [{hit.id for hit in hits} for hits in large.duplicates()]
    assert {"6", "601"} in clusters
    assert {"8", "602"} in clusters


def test_many_copies_hide_no_other_entry(small, monkeypatch, tmp_path):
    monkeypatch.setattr(searcher, "EXACT_UP_TO", 300)
    built = Index.build(TEXTS[:300] + TEXTS[300:305] * 400, model=small)
    built.add(TEXTS[300:301])
    built.remove("301")
    built.save(tmp_path / "index")
    index = Index.load(tmp_path / "index")
    graph = index._stored.searcher.graph
    assert len(graph.rows) < 320
    assert (graph._nodes.expansion_add, graph._nodes.expansion_search) == (64, 32)
    assert found(index, TEXTS[:305]) == TEXTS[:305]
    assert [hit.text for hit in index.search(TEXTS[300], top_k=400).hits] == [TEXTS[300]] * 400


def test_a_long_entry_is_not_copied_for_each_query(small):
    index = Index.build(["card " * 200_000], model=small)
    tracemalloc.start()
    index.search_many(["card"] * 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
