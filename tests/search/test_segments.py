"""Searching between changes gives what a rebuild would, without one."""

import random

import pytest

from re2_keras import Index, Matcher
from re2_keras.search import changes, searcher
from tests.search.test_large import TEXTS, WORDS


def row(number, text, *, labelled=True):
    answer = {"answer": f"Please see page {number % 90} of it."} if labelled else {}
    return {"id": str(number), "text": text, "side": number % 3} | answer


@pytest.fixture
def unsettled(monkeypatch):
    """Changes are never worked in, unless a test reads `_stored`."""
    monkeypatch.setattr(changes, "_ENTRIES_PER_SEARCH", 0)
    monkeypatch.setattr(changes, "_ENTRIES_PER_CHANGE", 0)


def rebuilt(index):
    revision = index._revision
    return changes.Revision(revision.base, revision._log).settled().searcher


def assert_as_rebuilt(index, query, where=None):
    found = index.search(query, where=where)
    assert index._revision._settled is None
    [expected] = rebuilt(index).results([query], 5, index.threshold, where)
    assert [(h.id, h.text, h.fields) for h in found.hits] == [
        (h.id, h.text, h.fields) for h in expected.hits
    ]
    assert [h.score for h in found.hits] == pytest.approx(
        [h.score for h in expected.hits], abs=1e-4
    )
    assert found.label == expected.label


@pytest.mark.parametrize("kind", ["answers", "texts", "passages"])
def test_random_changes_are_searched_as_if_rebuilt(small, unsettled, kind):
    rng, labelled = random.Random(0), kind == "answers"
    texts = [" ".join(rng.choices(WORDS, k=32)) for _ in TEXTS] if kind == "passages" else TEXTS
    count, steps, model = (
        (70, 4, Matcher.load("rerank-en")) if kind == "passages" else (200, 30, small)
    )
    rows = [row(number, texts[number], labelled=labelled) for number in range(count)]
    index, ids = Index.build(rows, model=model, fields=["side"]), set(range(count))
    for step in range(steps):
        ids.add(number := rng.randrange(count - 20, count + 20))
        index.upsert(row(number, texts[300 + step], labelled=labelled))
        if step % 3 == 0:
            ids.remove(gone := rng.choice(sorted(ids)))
            index.remove(gone)
        assert_as_rebuilt(index, texts[300 + step // 2][:17], {"side": 1} if step % 2 else None)
    assert len(index._revision._searched[0].searchers) <= 4


def test_typos_answers_and_fields_of_new_entries_are_known(small, unsettled):
    index = Index.build([row(number, text) for number, text in enumerate(TEXTS[:99])], model=small)
    new = {"id": "new", "text": "lost luggage", "answer": "Ask at the ZX9 desk.", "gate": "b"}
    index.add(new, fields=["gate"])
    for query, where in ("lugage", None), ("zx9", None), ("desk", {"gate": "b"}), (" ", None):
        assert_as_rebuilt(index, query, where)
    assert index.search("zx9").hits[0].id == "new"
    index.remove("new")
    assert "new" not in [hit.id for hit in index.search("zx9").hits]


def test_removed_entries_crowd_out_no_other(small, unsettled, monkeypatch):
    monkeypatch.setattr(searcher, "EXACT_UP_TO", 300)
    index = Index.build(
        [f"{TEXTS[0]} {number}" for number in range(100)] + TEXTS[1:400], model=small
    )
    index.remove(range(1, 100))
    hits = index.search(TEXTS[0]).hits
    assert (hits[0].id, len(hits)) == ("100", 5)


def test_a_rebuild_waits_until_it_pays(small):
    index = Index.build(TEXTS[:800], model=small)
    base = index._stored.searcher
    for text in TEXTS[800:810]:
        index.add([text])
        assert index.search(text).hits[0].text == text
    assert index._revision.base.searcher is base
    index.search_many(TEXTS[:5])
    assert len(index._revision._settled.searcher.entries) == 810
