"""Mends the typos that a column itself shows to be typos."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import OSA

from re2_keras.records.lexicon import SHORT_FORMS

_WORD_LENGTHS = range(4, 41)
# A word has so many rows, and its cell was misspelt in so many ways.
_COMMON, _LEAST_WAYS = 3, 3
# A word alone has more true neighbours, as Mary has Mark, Marc and Mara.
_LEAST_WAYS_ALONE = 5
# A word that is met more often is a name of its own, unless it is nearly one such as `road`.
_MOST_REPEATS = 2


def usual_spellings(values: Sequence[str], counts: Sequence[int]) -> list[str]:
    """Each value, or what it and several others are slips for. `counts` are the values' rows.

    Two copies with a typo each are two slips apart, and would pass for two names.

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
            if meant:
                commonest = max(sorted(meant), key=seen.__getitem__)
                mended[word] = SHORT_FORMS.get(commonest, commonest)
    usual = [" ".join(mended.get(word, word) for word in value.split()) for value in values]
    ways = Counter(new for old, new in zip(values, usual, strict=True) if old != new)
    return [
        new if ways[new] >= (_LEAST_WAYS if " " in new else _LEAST_WAYS_ALONE) else old
        for old, new in zip(values, usual, strict=True)
    ]


def _shortened(word: str) -> Iterator[str]:
    """Two words that are one slip apart have one of these in common."""
    return (word[:at] + word[at + 1 :] for at in range(len(word) + 1))


def _is_slip(word: str, other: str) -> bool:
    digits = ("".join(filter(str.isdecimal, one)) for one in (word, other))
    return OSA.distance(word, other) == 1 and len(set(digits)) == 1
