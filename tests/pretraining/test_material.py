"""The corpus, and the pairs and questions that are made of it."""

import gzip
import random

import numpy as np
import pytest

from pretraining.corpus import Corpus
from pretraining.edits import edited_pairs
from pretraining.passages import CANDIDATES, candidate_lists
from pretraining.rewordings import reworded_questions
from pretraining.similar_pairs import similar_pairs
from re2_keras import RE2Error
from re2_keras.data.pair import Pair
from tests.pretraining.corpus import ANSWERS, write_corpus


def test_a_smaller_sample_is_part_of_a_larger_one_and_keeps_to_its_size(tmp_path):
    corpus = Corpus.read(write_corpus(tmp_path), "en")
    small, large = corpus.sample(2000), corpus.sample(6000)
    assert set(small) < set(large)
    assert 1000 < sum(map(len, small)) <= 2000


def test_a_corpus_of_another_shape_is_refused(tmp_path):
    with pytest.raises(RE2Error, match="needs texts/zh"):
        Corpus.read(write_corpus(tmp_path), "zh")
    (tmp_path / "pairs/en/odd.same.tsv.gz").write_bytes(gzip.compress(b"a\tb\tc\n"))
    with pytest.raises(RE2Error, match=r"odd\.same.*one tab"):
        Corpus.read(tmp_path, "en")


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("It is open", {"It is not open", "It isn't open"}),
        ("Fly from Oslo to Lima", {"Fly from Lima to Oslo"}),
        ("我想退货", {"我不想退货"}),
        ("从北京到上海", {"从上海到北京"}),
    ],
)
def test_only_an_edit_that_changes_the_meaning_scores_low(text, changed):
    pairs = list(edited_pairs([text], 4, random.Random(0)))
    low = {edited for _, edited, score in pairs if score < 0.5}
    assert low
    assert low <= changed
    assert all(score > 0.9 for first, second, score in pairs if first == second)


def test_another_amount_is_never_the_same_one():
    for seed in range(50):
        pairs = edited_pairs(["Pay 0 now", "Buy two"], 2, random.Random(seed))
        assert all(first != second for first, second, score in pairs if score < 0.5)


def test_each_text_meets_its_nearest_with_the_encoders_mean_cosine():
    rng, texts = np.random.default_rng(0), [f"text {number}" for number in range(60)]
    vectors = [one / np.linalg.norm(one, axis=1)[:, None] for one in rng.random((2, 60, 4))]
    given = [Pair(texts[0], texts[1], "contradiction")]
    contradiction, *pairs = similar_pairs(texts, vectors, given, [])
    mean = np.mean([one @ one.T for one in vectors], axis=0)
    scores = {(texts.index(a), texts.index(b)): score for a, b, score in pairs}
    assert list(scores.values()) == pytest.approx([mean[rows] for rows in scores])
    nearest = (vectors[0] @ vectors[0].T - 2 * np.eye(60)).argmax(axis=1)
    assert {tuple(sorted(rows)) for rows in enumerate(nearest)} <= set(scores)
    assert contradiction[2] < mean[0, 1]


def test_queries_of_every_kind_get_passages_of_every_size_with_their_source_first(tmp_path):
    corpus = Corpus.read(write_corpus(tmp_path), "en")
    lists = candidate_lists(corpus, 200)
    assert lists.passages == candidate_lists(corpus, 200).passages
    assert len(lists.passages) == CANDIDATES * len(lists.queries)
    assert {query.kind for query in lists.queries} == {"answered", "made up", "keywords", "claim"}
    assert set(lists.sizes) == {"title", "sentence", "paragraph", "section", "article"}
    assert any(passage.before and passage.after for passage in lists.passages)
    firsts, overlaps = lists.passages[::CANDIDATES], lists.overlap.reshape(-1, CANDIDATES)
    for query, size, first, overlap in zip(
        lists.queries, lists.sizes, firsts, overlaps, strict=True
    ):
        if query.kind == "answered" and size != "title":
            assert dict(ANSWERS)[query.text] in lists.text(first.lines)
            assert overlap[0] > 0
    longest = max((passage.lines for passage in lists.passages), key=len)
    assert len(lists.parts(longest)) > 1
    assert " ".join(lists.parts(longest)) == lists.text(longest)


@pytest.mark.parametrize(
    ("language", "texts", "words", "phrase"),
    [
        (
            "en",
            ["You must feed it.", "You should feed it.", "Feed the horse."],
            ["horse", "pony", "river"],
            "feed the horse",
        ),
        ("zh", ["我修改密码了", "你修改密码吗"], ["密", "暗", "码"], "修改密码"),
    ],
)
def test_a_made_up_question_has_three_variants_of_the_texts_phrases(language, texts, words, phrase):
    pairs = list(reworded_questions(texts, words, np.eye(3) + 1, language, 40))
    assert len(pairs) == 120
    assert all(len({first for first, _ in pairs[at : at + 3]}) == 1 for at in range(0, 120, 3))
    assert not any("{" in text for pair in pairs for text in pair)
    assert any(phrase in first and phrase in second and first != second for first, second in pairs)
    assert any(phrase in first and phrase not in second for first, second in pairs)
