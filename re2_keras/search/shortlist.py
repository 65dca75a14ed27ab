"""Finds the entries nearest to a text, by vector and by words together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from re2_keras.search.entries import Entries
from re2_keras.search.words import QueryWords

_QUERIES_AT_ONCE = 128


class Nearest(NamedTuple):
    """The nearest first; of equals, the earlier entry."""

    rows: np.ndarray
    similarities: np.ndarray


class Shortlist:
    """A similarity is `(1 - words) * the vectors' cosine + words * the words' cosine`."""

    def __init__(self, entries: Entries, words: float) -> None:
        self.entries, self._words = entries, words

    def nearest(
        self, vectors: np.ndarray, words: Sequence[QueryWords], count: int
    ) -> Iterator[Nearest]:
        entries = self.entries
        for start in range(0, len(words), _QUERIES_AT_ONCE):
            some = slice(start, start + _QUERIES_AT_ONCE)
            by_vector = ((1 - self._words) * vectors[some]) @ entries.vectors.T
            for similarities, query in zip(by_vector, words[some], strict=True):
                similarities += self._words * entries.words.cosines(query)
                rows = _highest(similarities, count)
                yield Nearest(rows, similarities[rows])

    def among(self, rows: np.ndarray) -> np.ndarray:
        """The similarity of each of these entries with each other."""
        vectors, by_words = self.entries.vectors[rows], self.entries.words.cosines_among(rows)
        return (1 - self._words) * (vectors @ vectors.T) + self._words * by_words


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    place = max(0, len(values) - count)
    (rows,) = (values >= np.partition(values, place)[place]).nonzero()
    return rows[(-values[rows]).argsort(kind="stable")[:count]]
