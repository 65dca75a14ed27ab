from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from re2_keras.config import Config
from re2_keras.data.pair import DEV, Columns, ReadOptions, text_key
from re2_keras.data.training_data import read_training_data
from re2_keras.data.writer import write_records
from re2_keras.distill.augment import HeldOut, transfer_set
from re2_keras.distill.label_map import LabelMap
from re2_keras.distill.scores import as_logits, cached_logits, read_scores
from re2_keras.distill.sources import TransferSources
from re2_keras.errors import DataError, UsageError
from tests.toy import THINGS, ranking_rows, toy_rows, write_tsv

NLI = ["contradiction", "entailment", "neutral"]
TEXTS = st.text("ab 密码.,\n", max_size=12) | st.text(max_size=8)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["", "a b"]) | TEXTS, TEXTS), min_size=1, unique=True),
    st.lists(TEXTS, max_size=3),
    st.lists(TEXTS),
)
def test_any_texts_give_new_pairs_with_no_held_out_text(pairs, singles, banned):
    found = transfer_set(pairs, singles, HeldOut(banned), 20)
    assert found[: len(pairs)] == pairs
    assert len(set(found)) == len(found) <= len(pairs) + 20
    made = {text_key(text) for pair in found[len(pairs) :] for text in pair}
    assert made.isdisjoint(map(text_key, banned))


@pytest.mark.parametrize("rows", [toy_rows(100), ranking_rows(30)], ids=["pairs", "lists"])
def test_a_larger_set_starts_with_a_smaller_one(rows):
    pairs = sorted({row[:2] for row in rows})
    small, large = (transfer_set(pairs, [], HeldOut([]), size) for size in (50, 200))
    assert (len(small), len(large)) == (len(pairs) + 50, len(pairs) + 200)
    assert large[: len(small)] == small


def test_all_the_users_text_goes_in_but_that_of_dev_and_test(tmp_path):
    dev, test = toy_rows(10, seed=1), toy_rows(10, seed=2)
    data = read_training_data(Config(), toy_rows(200), ReadOptions(), {DEV: dev})
    (tmp_path / "texts.txt").write_text(f"my card, zebra\n\n{test[0][0].upper()}\n")
    more = [("a giraffe", "a card"), ("an okapi", dev[0][1])]
    shifted = write_tsv(tmp_path / "test.tsv", [("a note", *row) for row in test], "wxyz")
    sources = TransferSources([more], [tmp_path / "texts.txt"], [shifted], size=300)
    texts = {text_key(text) for pair in sources.pairs_to_score(data) for text in pair}
    assert {"my card, zebra", "a giraffe"} <= texts
    assert texts.isdisjoint(text for row in dev + test for text in row[:2])


@pytest.mark.parametrize(
    ("held", "copy"),
    [
        ("How do I pay?", "how do i pay ?"),
        ("怎么 付款", "怎么付款？"),
        ("A man runs.", "A man runs"),
    ],
)
def test_a_held_out_text_is_known_however_it_is_spaced_or_punctuated(held, copy):
    held_out = HeldOut([held, "?"])
    assert not held_out.allows(copy, "other")
    assert not held_out.allows("other", copy)
    assert held_out.allows(f"{copy} 2", "!")


def test_shared_answers_let_no_held_out_pair_through():
    rows = [(a, b, "yes" if a < b else "no") for a, b in permutations(THINGS, 2)]
    dev, train = rows[:3], rows[3:]
    data = read_training_data(Config(), train, ReadOptions(), {DEV: dev})
    pairs = TransferSources(size=300, shared_answers=True).pairs_to_score(data)
    held = {text for row in dev for text in row[:2]}
    assert held.isdisjoint(first for first, _ in pairs)
    assert held <= {second for _, second in pairs}


@pytest.mark.parametrize("is_faq", [True, False])
def test_shared_answers_are_advised_only_for_a_fixed_set_of_answers(is_faq):
    rows = (
        ranking_rows(20) if is_faq else [(*two, two[0] < two[1]) for two in permutations(THINGS, 2)]
    )
    data = read_training_data(Config(), rows, ReadOptions(), {DEV: rows[1:]}, keep_shared=True)
    with pytest.raises(DataError, match="--shared-answers" if is_faq else "share no text"):
        TransferSources().pairs_to_score(data)


@pytest.mark.parametrize("encoding", ["cp1250", "utf-8"])
def test_the_other_files_are_read_in_the_named_encoding_or_as_utf8(tmp_path, encoding):
    files = {
        "more": "żółw jest tu\tgdzie żółw\nłódź płynie\tco to jest\n",
        "texts": "mały żółw\n",
    }
    for name, text in (files | {"test": "łódź płynie\tnie wiem\n"}).items():
        (tmp_path / name).write_text(text, encoding)
    data = read_training_data(Config(), toy_rows(50), ReadOptions(encoding="cp1250"), {DEV: None})
    sources = TransferSources(*([tmp_path / name] for name in ("more", "texts", "test")), size=50)
    texts = {text for pair in sources.pairs_to_score(data) for text in pair}
    assert {"gdzie żółw", "mały żółw"} <= texts
    assert "łódź płynie" not in texts


@pytest.mark.parametrize(
    ("teachers", "classes", "positive", "renamed", "sources"),
    [
        (NLI, ["ENTAILMENT", "NEUTRAL", "CONTRADICTION"], None, {}, [[1], [2], [0]]),
        (NLI, ["0", "1"], "1", {}, [[0, 2], [1]]),
        (NLI, ["entails", "neutral"], "entails", {"entailment": "entails"}, [[1], [2, 0]]),
        (NLI, ["entails", "neutral"], "entails", {}, [[1], [2, 0]]),
        (NLI, ["contradiction", "fine"], "contradiction", {}, [[0], [1, 2]]),
        (NLI, ["a", "b", "c"], None, dict(zip(NLI, "cab", strict=True)), [[1], [2], [0]]),
        (["LABEL_0"], ["dup", "other"], "dup", {}, [[0], []]),
        (["LABEL_0", "LABEL_1"], ["no", "yes"], "yes", {}, [[0], [1]]),
        (NLI, ["contradiction", "fine"], "fine", {}, [[0], [1, 2]]),
        (NLI, ["no", "yes"], "yes", {"neutral": "yes", "entailment": "yes"}, [[0], [1, 2]]),
        (["score"], ["dup", "other"], "dup", {"score": "other"}, [[], [0]]),
        (["LABEL_0"], None, None, {}, [[0]]),
    ],
)
def test_labels_are_mapped_by_name(teachers, classes, positive, renamed, sources):
    assert LabelMap.between(teachers, classes, positive, renamed).sources == sources


@pytest.mark.parametrize(
    ("teachers", "classes", "renamed", "message"),
    [
        (NLI, ["0", "1", "2"], {}, "--map"),
        (NLI, ["0", "1", "2"], {"entails": "1"}, "the teacher's labels are"),
        (NLI, ["0", "1", "2"], {"neutral": "3"}, "your labels are"),
        (NLI, ["no", "yes"], {"neutral": "yes"}, "which of your labels 'entailment' is"),
        (NLI, None, {}, "one score"),
        (["LABEL_0"], NLI, {}, "only one score"),
    ],
)
def test_labels_are_never_mapped_by_position(teachers, classes, renamed, message):
    with pytest.raises(UsageError, match=message):
        LabelMap.between(teachers, classes, classes and classes[-1], renamed)


def test_a_teachers_scale_does_not_matter():
    label_map, scores = LabelMap([[], [0]], ""), np.array([[-3.0], [0.5], [4.0]])
    np.testing.assert_allclose(label_map(100 * scores), label_map(scores), rtol=1e-5)
    shares = 1 / (1 + np.exp(-scores))
    np.testing.assert_allclose(label_map(as_logits(shares)), label_map(scores), rtol=1e-5)


def test_each_pair_is_scored_once_by_each_teacher(tmp_path, monkeypatch):
    class Teacher:
        def __init__(self, identity):
            self.identity, self.asked = identity, []

        def logits(self, pairs):
            self.asked += pairs
            return np.array([[len(a), len(b)] for a, b in pairs], float)

    monkeypatch.setenv("RE2_CACHE", str(tmp_path))
    first, again, other = Teacher("one"), Teacher("one"), Teacher("two")
    pairs = [("a", "secret"), ("secret", "a"), ("", "abc")]
    cached_logits(first, pairs[1:])
    for teacher in (again, other):
        assert cached_logits(teacher, pairs).tolist() == [[1, 6], [6, 1], [0, 3]]
    assert (again.asked, other.asked) == (pairs[:1], pairs)
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.rglob("*.sqlite"))


@pytest.mark.parametrize(
    ("wrong", "message"), [("high", "'high', which is no score"), ("", "only some")]
)
def test_a_score_that_is_missing_is_never_guessed(tmp_path, wrong, message):
    rows = [(a, b, 0.2, 0.8) for a, b, _ in toy_rows(9)] + [("a b", "c d", 0.5, wrong)]
    file = write_tsv(tmp_path / "scores.tsv", rows, ("text_a", "text_b", "no", "yes"))
    with pytest.raises(DataError, match=message):
        read_scores(file, ["no", "yes"], Columns("text_a", "text_b"))


def test_low_grades_teach_the_negative_label():
    logits = LabelMap([[], [0]], "")(as_logits(np.array([[1.0], [2.0], [4.0], [5.0]])))
    assert logits.argmax(axis=1).tolist() == [0, 0, 1, 1]


def test_texts_come_back_whole_from_a_csv_that_we_wrote(tmp_path):
    pairs = [("=a b", "- c d"), ("'tis e", "@f g"), ("-1", "h i")]
    rows = ({"text_a": a, "text_b": b, "score": 0.5} for a, b in pairs)
    write_records(rows, tmp_path / "scores.csv", as_json=False)
    assert read_scores(tmp_path / "scores.csv", ["score"], Columns(1, 2))[0] == pairs
    with pytest.raises(DataError, match="--score-column"):
        read_scores(tmp_path / "scores.csv", ["grade"], Columns(1, 2))


def test_a_file_that_takes_no_column_flags_is_not_told_to_use_them(tmp_path):
    rows = [(a, b, f"{b} {a}", 0.5) for a, b, _ in toy_rows(30)]
    file = write_tsv(tmp_path / "--label.tsv", rows, ("x", "y", "z", "score"))
    with pytest.raises(DataError, match=r"--label\.tsv could be the texts.*same column names"):
        read_scores(file, ["score"], Columns("text_a", "text_b"))
