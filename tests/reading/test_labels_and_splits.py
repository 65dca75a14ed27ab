from collections import Counter

import pytest

from re2_keras.config import Config
from re2_keras.data.labels import clean_label, count_labels, find_positive
from re2_keras.data.pair import DEV, GATE, TRAIN, Pair, ReadOptions, split_of
from re2_keras.data.task_choice import Tally, pair_hash
from re2_keras.data.training_data import read_training_data
from re2_keras.errors import DataError
from tests.toy import intent_rows


def test_spellings_of_one_label_are_counted_together():
    cells = ["Yes", "yes ", "yes", "1.0", "1", "10.0", "0.0", "-", " "]
    assert count_labels(map(clean_label, cells)) == {"0": 1, "1": 2, "10": 1, "yes": 3}


@pytest.mark.parametrize(
    ("counts", "positive"),
    [
        ({"0": 1, "1": 9}, "1"),
        ({"ENTAILMENT": 5, "NEUTRAL": 1, "CONTRADICTION": 1}, "ENTAILMENT"),
        ({"1": 8, "2": 9}, "2"),
        ({"-1": 1, "1": 9}, "1"),
        ({"no_match": 1, "is_match": 9}, "is_match"),
        ({"different": 1, "equal": 9}, "equal"),
        ({"不同": 1, "一样": 9}, "一样"),
        ({"keep": 9, "merge": 2}, "merge"),
        ({"0": 1, "1": 1, "2": 1}, None),
    ],
)
def test_the_positive_label(counts, positive):
    assert find_positive(counts) == positive


def test_a_requested_positive_label_must_exist():
    assert find_positive({"Keep": 9, "merge": 2}, "keep") == "Keep"
    with pytest.raises(DataError, match="'Keep', 'merge'"):
        find_positive({"Keep": 9, "merge": 2}, "drop")


def test_a_split_follows_the_unordered_texts_and_never_changes():
    splits = [split_of(Pair(f"a {n}", "b", "0"), [DEV, GATE]) for n in range(1000)]
    assert splits == [split_of(Pair("B ", f"Ａ  {n}", "1"), [DEV, GATE]) for n in range(1000)]
    assert Counter(splits) == {"train": 784, "gate": 108, "dev": 108}


def test_a_group_stays_together_and_a_supplied_split_is_not_carved():
    assert len({split_of(Pair("a", str(n), group="q"), [DEV, GATE]) for n in range(99)}) == 1
    assert {split_of(Pair("a", str(n)), [GATE]) for n in range(99)} == {TRAIN, GATE}


def test_pairs_that_are_held_out_too_are_left_out_of_training_and_counted(caplog):
    caplog.set_level("INFO", "re2_keras")
    rows = [(f"my card {n}", f"a fee {n}", n % 2) for n in range(40)]
    dev = [("A  FEE 0", "my card 0", 0), rows[1], ("a loan", "a rate", 1)]
    data = read_training_data(Config(), [*rows, rows[1]], ReadOptions(), {DEV: dev})
    assert [pair[:2] for pair in data.splits[TRAIN]] == [row[:2] for row in rows[2:]]
    assert len(data.splits[DEV]) == 3
    assert "Left 3 pairs out of training" in caplog.text
    assert Tally.of(pairs := data.splits[DEV]).pair_hashes.tolist() == list(map(pair_hash, pairs))
    with pytest.raises(DataError, match="none is left to train on"):
        read_training_data(Config(), rows, ReadOptions(), {DEV: rows})


def test_nothing_that_is_held_out_is_among_mined_training_pairs():
    def trained_on(dev):
        return read_training_data(Config(), rows, ReadOptions(), {DEV: dev}).splits[TRAIN]

    rows = intent_rows(8)
    texts = {text for pair in trained_on(rows[::7]) for text in pair[:2]}
    assert texts.isdisjoint(text for text, _ in rows[::7])
    mined = trained_on([("a b", "c d", 1), ("a b", "e f", 0)])
    dev = [pair[:3] for pair in mined[:8]]
    assert {pair[:2] for pair in trained_on(dev)}.isdisjoint(row[:2] for row in dev)
