"""Tells the texts of dev and test from all others."""

import re
from collections.abc import Iterable, Sequence

from re2_core.pairs.pair import Pair
from re2_core.pairs.splits import text_key

_NOT_A_WORD = re.compile(r"[\W_]+")


class HeldOut:
    """`answers` may stand second all the same. Never first, so that no held-out pair is made."""

    def __init__(self, texts: Iterable[str], answers: Iterable[str] = ()) -> None:
        self._firsts = set(map(loose_key, texts))
        self._seconds = self._firsts.difference(map(loose_key, answers))

    def allows(self, first: str, second: str) -> bool:
        return loose_key(first) not in self._firsts and loose_key(second) not in self._seconds


def loose_key(text: str) -> str:
    """Also blind to spaces and punctuation, which a tokenised or segmented copy changes."""
    key = text_key(text)
    return _NOT_A_WORD.sub("", key) or key


def way_out(train: Sequence[Pair]) -> str:
    """What to do when most training pairs have a held-out text."""
    firsts, seconds = {pair.text_a for pair in train}, {pair.text_b for pair in train}
    if 2 * len(seconds) <= len(train) and 10 * len(firsts & seconds) <= len(seconds):
        return "If the second texts are a fixed set, as in an FAQ, pass --shared-answers."
    return "Split the pairs so that the splits share no text, or add others with --unlabelled."
