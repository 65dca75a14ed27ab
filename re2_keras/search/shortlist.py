"""Finds the entries nearest to a text, by vector and by words together."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from re2_keras.search.entries import Entries
from re2_keras.search.graph import Graph
from re2_keras.search.words import QueryWords, Words

_QUERIES_AT_ONCE = 128
# Up to so many entries, their similarities with each other are kept once computed: 16 MB.
_KEPT_UP_TO = 2048


class Nearest(NamedTuple):
    """The nearest first; of equals, the earlier entry."""

    rows: np.ndarray
    similarities: np.ndarray


class Shortlist:
    """A similarity is `(1 - words) * the vectors' cosine + words * the words' cosine`.

    Without a graph, every entry is compared. With one, only those that it proposes.
    """

    def __init__(
        self, entries: Entries[Words], words: float, graph: Graph | None = None, threads: int = 1
    ) -> None:
        self.entries, self._words, self._graph, self._threads = entries, words, graph, threads
        kept = len(entries) if len(entries) <= _KEPT_UP_TO else 0
        self._kept, self._is_kept = np.zeros((kept, kept), np.float32), np.zeros(kept, bool)

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.entries, self._words, self._graph, self._threads)

    def similarity(self, by_vector: Any, by_words: Any) -> Any:
        return (1 - self._words) * by_vector + self._words * by_words

    def nearest(
        self, vectors: np.ndarray, words: Sequence[QueryWords], count: int, spare: int = 10
    ) -> Iterator[Nearest]:
        """A graph is asked for `spare` times the `count`."""
        entries, graph = self.entries, self._graph
        for start in range(0, len(words), _QUERIES_AT_ONCE):
            some = slice(start, start + _QUERIES_AT_ONCE)
            if graph and count < len(entries):
                found = graph.candidates(vectors[some], words[some], spare * count, self._threads)
                for rows, vector, query in zip(found, vectors[some], words[some], strict=True):
                    similarities = self._with(vector, query, rows)
                    best = highest(similarities, count)
                    yield Nearest(rows[best], similarities[best])
                continue
            by_vectors = vectors[some] @ entries.vectors.T
            for by_vector, query in zip(by_vectors, words[some], strict=True):
                similarities = self.similarity(by_vector, entries.words.cosines(query))
                rows = highest(similarities, count)
                yield Nearest(rows, similarities[rows])

    def between(self, row: int, others: np.ndarray) -> np.ndarray:
        return self._with(self.entries.vectors[row], self.entries.words.of_entry(row), others)

    def among(self, rows: np.ndarray) -> np.ndarray:
        """The similarity of each of these entries with each other."""
        vectors, words = self.entries.vectors, self.entries.words
        if not len(self._kept):
            some = vectors[rows]
            return self.similarity(some @ some.T, words.cosines_among(rows))
        for row in rows[~self._is_kept[rows]].tolist():
            by_words = words.cosines(words.of_entry(row))
            self._kept[row] = self.similarity(vectors @ vectors[row], by_words)
            self._is_kept[row] = True
        return self._kept.take(rows[:, None] * len(self._kept) + rows)

    def _with(self, vector: np.ndarray, words: QueryWords, rows: np.ndarray) -> np.ndarray:
        by_words = self.entries.words.cosines_with(words, rows)
        return self.similarity(self.entries.vectors[rows] @ vector, by_words)


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` highest, in order; of equals, the earlier."""
    place = max(0, len(values) - count)
    (rows,) = (values >= np.partition(values, place)[place]).nonzero()
    return rows[(-values[rows]).argsort(kind="stable")[:count]]
