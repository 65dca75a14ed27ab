from collections import Counter

import pytest

from re2_keras.data.labels import clean_label, count_labels, find_positive
from re2_keras.data.pair import DEV, GATE, TRAIN, Pair, split_of
from re2_keras.errors import DataError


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
