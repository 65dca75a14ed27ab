"""The pairs in which one thing differs."""

import random
import re
from collections import Counter

import numpy as np
import pytest

from pretraining.contrasts import contrasting_pairs
from pretraining.near_copies import near_copies
from pretraining.probes import held_out_swaps
from pretraining.quantities import with_quantities
from pretraining.roles import reordered, with_swapped_roles
from pretraining.word_lists import Swaps, inflected, listed_meanings
from pretraining.word_swaps import word_swaps
from re2_keras.model_folder.stored_model import read_model


@pytest.mark.parametrize(
    ("ways", "others", "host"),
    [
        (["open", "ajar"], ["shut"], "Reopen the Open door"),
        (["打开", "开启"], ["关闭"], "请打开门"),
    ],
)
def test_a_swap_changes_one_whole_word_within_or_across_meanings(ways, others, host):
    swaps, rng = Swaps([[ways, others], [["up"], ["down"]]], [host]), random.Random(0)
    first, second, other = (re.sub("Open|打开", word, host) for word in ways + others)
    assert set(map(frozenset, swaps.draw(40, False, rng))) == {frozenset([first, second])}
    contrary = {frozenset([first, other]), frozenset([second, other])}
    assert set(map(frozenset, swaps.draw(40, True, rng))) == contrary


def test_only_known_inflections_are_made():
    lists = [[["raise"], ["lower", "cut"]]]
    assert inflected(lists, {"raised", "lowered", "cuts"}) == [[["raised"], ["lowered"]]]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_differing_quantities_differ_and_leave_the_rest(language):
    rng = random.Random(0)
    for _ in range(500):
        pair = with_quantities("Use 7 now", language, True, rng)
        assert pair[0] != pair[1]
        assert all(re.fullmatch("Use [^#@]+ now", text) for text in pair)


def test_parties_that_are_only_listed_have_no_roles_to_swap():
    rng = random.Random(0)
    assert with_swapped_roles("The cook feeds the king", rng) == "The king feeds the cook"
    assert with_swapped_roles("We met Ann and Bob", rng) is None
    assert reordered("We met Ann and Bob", rng) == "We met Bob and Ann"


def test_a_denial_scores_low_and_a_typo_high():
    text = "The window is open"
    pairs = contrasting_pairs([text], "en", Swaps([], []), [], 1000, lambda some: [1] * len(some))
    scores = {second: score for first, second, score in pairs if first == text}
    assert scores["The window is not open"] < 0.5 < 0.8 < scores["The widnow is open"]
    high = Counter(score > 0.5 for *_, score in pairs)
    assert min(high.values()) > len(pairs) / 3


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_lists_lack_the_opposites_of_the_probes(language):
    listed = {
        (one, other)
        for meanings in listed_meanings(language)
        for ways in meanings
        for others in meanings
        if others is not ways
        for one in ways
        for other in others
    }
    assert len(held_out_swaps(language)) > 20
    assert not listed & held_out_swaps(language)


def test_the_judge_sorts_a_words_neighbours():
    texts = [f"Today the soup is very {word}." for word in ("hot", "cold", "warm")]

    def judge(pairs):
        labels = [int("cold" not in a + b) if "very" in b and "soup" in b else 2 for a, b in pairs]
        return 9 * np.eye(3)[labels]

    contradicting, agreeing = word_swaps(read_model("similarity-en@1"), texts, 50, judge)
    assert {"hot", "cold"} in map(set, contradicting)
    assert {"hot", "warm"} in map(set, agreeing)


def test_a_near_copy_may_be_the_same_with_a_negation_that_denies_nothing():
    texts = [
        f"{thing}的{action}"
        for thing in ("电脑", "车票", "雨伞")
        for action in ("修理一下", "退换货")
    ]
    made = list(near_copies(texts * 2, 200, random.Random(0)))
    assert (len(made), {is_same for _, _, is_same in made}) == (1000, {True, False, None})
    assert any(is_same and ("有没有" in a) != ("有没有" in b) for a, b, is_same in made)
    different = [a != b for a, b, is_same in made if is_same is False]
    assert sum(different) > 0.9 * len(different)
