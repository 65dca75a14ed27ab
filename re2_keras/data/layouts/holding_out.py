"""Holds rows out so that no phrasing of a held-out query is trained on."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from re2_keras.data.columns.profile import UNSPACED
from re2_keras.data.layouts.queries import Query
from re2_keras.data.pair import TRAIN, Pair, split_of, text_key

WORD = rf"{UNSPACED.pattern}|[^\W{UNSPACED.pattern[1:-1]}]+"

_LEAST_TO_TRAIN_AN_INTENT = 2
# Queries that share answers can chain into one family, and then each stands for itself.
_LARGEST_FAMILY, _LARGEST_SHARE = 10, 0.05


def phrasing(text: str) -> str:
    """Texts that differ only in case, punctuation or the order of their words share one."""
    return " ".join(sorted(re.findall(WORD, text_key(text)))) or text_key(text)


def families(rows: Sequence[Query]) -> dict[str, str]:
    """From the phrasing of each query and positive to the first of those that it is linked to."""
    first: dict[str, str] = {}

    def root(key: str) -> str:
        while (parent := first.setdefault(key, key)) != key:
            first[key] = first[parent]
            key = parent
        return key

    for row in rows:
        roots = {root(phrasing(text)) for text in (row.text, *row.positives)}
        first.update(dict.fromkeys(roots, min(roots)))
    sizes = Counter(map(root, {phrasing(row.text) for row in rows}))
    most = max(_LARGEST_FAMILY, _LARGEST_SHARE * sizes.total())
    return {key: key if sizes[root(key)] > most else root(key) for key in list(first)}


def carve(rows: Sequence[Query], carved: Collection[str]) -> dict[str, list[Query]]:
    """By a hash of each row's family, so that the seed and the order of the rows play no part."""
    family = families(rows)
    places = [split_of(Pair("", "", group=family[phrasing(row.text)]), carved) for row in rows]
    left = Counter(row.intent for row, place in zip(rows, places, strict=True) if place == TRAIN)
    needed = {
        family[phrasing(row.text)] for row in rows if left[row.intent] < _LEAST_TO_TRAIN_AN_INTENT
    }
    splits: dict[str, list[Query]] = {split: [] for split in (TRAIN, *carved)}
    for row, place in zip(rows, places, strict=True):
        splits[TRAIN if family[phrasing(row.text)] in needed else place].append(row)
    return splits
