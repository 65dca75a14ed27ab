"""Mends the typos that a column itself shows to be typos."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from rapidfuzz.distance import OSA, Hamming

from re2_keras.model_folder.stored_model import read_model
from re2_keras.pretrained.names import pretrained_folder
from re2_keras.records.lexicon import NICKNAMES, SHORT_FORMS

_WORD_LENGTHS = range(4, 41)
# A word and its cell have so many rows, and the cell was misspelt in so many ways.
_COMMON, _LEAST_WAYS = 3, 3
# A word alone has more true neighbours, as Mary has Mark, Marc and Mara. A cell that is seldom
# written rightly needs as many.
_LEAST_WAYS_ALONE = 5
# A word that is met more often is a name of its own, unless it is nearly one such as `road`.
_MOST_REPEATS = 2


def usual_spellings(values: Sequence[str], counts: Sequence[int]) -> list[str]:
    """Each value, or what it and several others are slips for. `counts` are the values' rows.

    Two copies with a typo each are two slips apart, and would pass for two names. A word of
    the dictionary, such as Hill or Yang, is never taken for a slip.

    Example:
        >>> set(usual_spellings(["ann marsh", "ann mrash", "ann marh", "ann narsh"], [3, 1, 1, 1]))
        {'ann marsh'}
    """
    seen = Counter[str]()
    for value, count in zip(values, counts, strict=True):
        for word in value.split():
            seen[word] += count
    seen.update({long: seen[short] for long, short in SHORT_FORMS.items() if short.isalpha()})
    common = defaultdict(list)
    for word, count in seen.items():
        if count >= _COMMON and len(word) in _WORD_LENGTHS:
            for key in _shortened(word):
                common[key].append(word)
    mended = {}
    for word, count in seen.items():
        if count and _WORD_LENGTHS.start - 1 <= len(word) <= _WORD_LENGTHS.stop:
            near = {one for key in _shortened(word) for one in common.get(key, ())}
            meant = [
                one
                for one in near
                if (count <= _MOST_REPEATS or (one in SHORT_FORMS and seen[one] >= _COMMON * count))
                and _is_slip(word, one)
            ]
            if meant and word not in _dictionary():
                commonest = max(sorted(meant), key=seen.__getitem__)
                mended[word] = SHORT_FORMS.get(commonest, commonest)
    usual = [" ".join(mended.get(word, word) for word in value.split()) for value in values]
    slips, rows = defaultdict(list), dict(zip(values, counts, strict=True))
    for old, new in zip(values, usual, strict=True):
        if old != new:
            slips[new].append(old)
    shown = {new for new, olds in slips.items() if _is_meant(new, rows.get(new, 0), olds)}
    return [new if new in shown else old for old, new in zip(values, usual, strict=True)]


def are_two_real_names(name: str, other: str) -> bool:
    """Whether one changed letter makes one name of the dictionary another, as Jason and Mason."""
    if len(name) != len(other) or Hamming.distance(name, other) != 1:
        return False
    words = set(name.split()) ^ set(other.split())
    return len({NICKNAMES.get(word, word) for word in words}) == 2 and words <= _dictionary()


def _is_meant(value: str, rows: int, slips: Sequence[str]) -> bool:
    """The whole value is common, or its slips fall in several words, as those of names do not."""
    if rows >= _COMMON:
        return len(slips) >= (_LEAST_WAYS if " " in value else _LEAST_WAYS_ALONE)
    misspelt = {word for slip in slips for word in set(value.split()).difference(slip.split())}
    return len(slips) >= _LEAST_WAYS_ALONE and len(misspelt) > 1


@cache
def _dictionary() -> frozenset[str]:
    """The English model's vocabulary, which has the common names too."""
    return frozenset(read_model(pretrained_folder("similarity-en")).vocabulary)


def _shortened(word: str) -> Iterator[str]:
    """Two words that are one slip apart have one of these in common."""
    return (word[:at] + word[at + 1 :] for at in range(len(word) + 1))


def _is_slip(word: str, other: str) -> bool:
    digits = ("".join(filter(str.isdecimal, one)) for one in (word, other))
    return OSA.distance(word, other) == 1 and len(set(digits)) == 1
