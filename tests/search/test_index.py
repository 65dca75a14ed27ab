import json
import pickle
import shutil

import pytest

from re2_keras import Index, Matcher
from re2_keras.data.collection import Collection
from re2_keras.errors import DataError, ModelError, UsageError
from tests.conftest import PROJECT
from tests.search.models import FAQ, small_model


@pytest.mark.parametrize("vector_size", [32, None])
def test_a_query_gets_the_label_of_the_entries_like_it(vector_size):
    index = Index.build(FAQ, model=Matcher(small_model(vector_size)))
    result = index.search("my card was stolen", top_k=4)
    assert result.label == result.hits[0].label == "lost_card"
    assert [(hit.text, hit.label) for hit in result.hits] == [
        FAQ[int(hit.id) - 1] for hit in result.hits
    ]
    scores = [hit.score for hit in result.hits]
    assert len(scores) == 4
    assert scores == sorted(scores, reverse=True)
    assert len(index.search("card", top_k=100).hits) == len(FAQ)


@pytest.mark.slow
@pytest.mark.parametrize("top_k", [1, 3, 5])
def test_sparing_the_labels_that_cannot_win_changes_no_hit(top_k, monkeypatch):
    sample = PROJECT / "examples" / "support"
    searcher = Index.build(sample / "faq.tsv")._stored.searcher
    queries = Collection(sample / "faq-test.tsv").texts
    align, aligned = searcher.comparer.alignments, []
    monkeypatch.setattr(
        searcher.comparer, "alignments", lambda a, b: aligned.append(len(a)) or align(a, b)
    )
    spared, whole = searcher.rank(queries, top_k), searcher.rank(queries, top_k, whole=True)
    assert aligned[0] < aligned[1]
    for own, other in zip(spared, whole, strict=True):
        assert own.rows.tolist() == other.rows[:top_k].tolist()
        assert own.scores.tolist() == other.scores[:top_k].tolist()


def test_no_match_still_has_hits_and_a_blank_query_has_none(index):
    index.threshold = 0.99
    assert (result := index.search("what about the weather")).label is None
    assert len(result.hits) == 5
    index.threshold = 0
    assert [(r.label, r.hits) for r in index.search_many(["", " \n"])] == [(None, [])] * 2


def test_without_labels_the_id_is_the_answer(small):
    index = Index.build([text for text, _ in FAQ], model=small)
    result = index.search(FAQ[3][0])
    assert (result.label, result.hits[0].label) == ("4", None)


@pytest.mark.parametrize("rows", [FAQ[:3], FAQ[:1]])
def test_one_intent_is_enough(small, rows):
    assert Index.build(rows, model=small).search("I lost my card").label == "lost_card"


def test_adding_and_removing_equal_building_anew(small, index):
    changed = Index.build([("zebra crossing", "road"), *FAQ[:4]], model=small)
    assert changed.add(FAQ[4:]) == ["6", "7", "8", "9", "10"]
    changed.remove(["1"])
    found, expected = (i.search("a new card for my zebra").hits for i in (changed, index))
    assert [hit.text for hit in found] == [hit.text for hit in expected]
    assert [hit.score for hit in found] == pytest.approx([h.score for h in expected], abs=1e-5)


def test_an_emptied_index_is_saved_and_gives_no_id_twice(index, tmp_path):
    index.remove(range(1, 10))
    index.save(tmp_path / "index")
    index = Index.load(tmp_path / "index")
    assert index.search("card").hits == []
    assert index.add(["a card"]) == ["10"]


def test_a_refused_change_changes_nothing(index):
    with pytest.raises(UsageError, match="no entry with the id '77'"):
        index.remove(["1", "77"])
    with pytest.raises(DataError, match="'2', which the index has"):
        index.add([{"id": id, "text": "a card", "label": "card"} for id in ("new", "2")])
    assert len(index) == len(FAQ)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty|no row"),
        ("id,text\n", "no row"),
        (
            "id,text\na,one card\nb,two cards\na,three cards\n",
            "line 4 repeats the id 'a' of line 2",
        ),
        ("id,text\na,one card\n,two cards\n", "line 3 has no id"),
    ],
)
def test_a_bad_file_is_named(small, tmp_path, content, message):
    (tmp_path / "faq.csv").write_text(content)
    with pytest.raises(DataError, match=message):
        Index.build(tmp_path / "faq.csv", model=small)


def test_scores_do_not_depend_on_what_was_kept_from_earlier_queries(small, index, monkeypatch):
    monkeypatch.setattr("re2_keras.search.shortlist._KEPT_UP_TO", 0)
    forgetful = Index.build(FAQ, model=small)
    for query in ["my card was stolen", "a new PIN", "my card was stolen"]:
        kept, anew = ([hit.score for hit in one.search(query).hits] for one in (index, forgetful))
        assert kept == pytest.approx(anew, abs=1e-5)


def test_saving_and_pickling_keep_every_answer(index, tmp_path):
    index.add([("half an emoji \ud83d 我的卡", "odd")])
    index.threshold = 0.123
    for _ in range(2):
        index.save(tmp_path / "index")
    for copy in (Index.load(tmp_path / "index"), pickle.loads(pickle.dumps(index))):
        assert copy.threshold == 0.123
        assert copy.search("我的卡 PIN") == index.search("我的卡 PIN")


def test_any_damaged_file_is_refused(index, tmp_path):
    index.save(whole := tmp_path / "whole")
    names = [path.relative_to(whole) for path in whole.rglob("*.*") if path.suffix != ".md"]
    assert len(names) == 6
    for name in names:
        content = (whole / name).read_bytes()
        for damaged in (None, b"", b"[]", content[:-20], content.replace(b"1", b"0")):
            if damaged == content:
                continue
            shutil.copytree(whole, tmp_path / "copy", dirs_exist_ok=True)
            path = tmp_path / "copy" / name
            path.unlink() if damaged is None else path.write_bytes(damaged)
            with pytest.raises(ModelError, match=r"damaged|not an index"):
                Index.load(tmp_path / "copy")


def test_the_threshold_may_be_edited_and_a_newer_format_is_told(index, tmp_path):
    index.save(tmp_path / "index")
    path = tmp_path / "index/index.json"
    manifest = json.loads(path.read_text())
    path.write_text(json.dumps(manifest | {"threshold": 0.9}))
    assert Index.load(path.parent).threshold == 0.9
    path.write_text(json.dumps(manifest | {"format_version": 3}))
    with pytest.raises(ModelError, match="Upgrade re2-keras"):
        Index.load(path.parent)
