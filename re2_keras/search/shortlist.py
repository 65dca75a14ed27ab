"""Finds the entries nearest to a text, by vector and by words together."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from re2_keras.search.entries import Entries, lacks_vector
from re2_keras.search.graph import Graph
from re2_keras.search.words import QueryWords, Words

_QUERIES_AT_ONCE = 128
_SPARE = 10  # A graph is asked for so many times the entries that are wanted.
# Up to so many entries, their similarities with each other are kept once computed: 16 MB.
_KEPT_UP_TO = 2048


class Nearest(NamedTuple):
    """The nearest first; of equals, the earlier entry."""

    rows: np.ndarray
    similarities: np.ndarray


class Shortlist:
    """A similarity is `(1 - words) * the vectors' cosine + words * the words' cosine`.

    If the model cannot read either text, it is the words' cosine.
    Without a graph, every entry is compared. With one, only those that it proposes.
    """

    def __init__(
        self, entries: Entries[Words], words: float, graph: Graph | None = None, threads: int = 1
    ) -> None:
        self.entries, self._words, self._graph, self._threads = entries, words, graph, threads
        self._has_unread = bool(entries.unread.any())
        kept = len(entries) if len(entries) <= _KEPT_UP_TO and not entries.words.census else 0
        self._kept, self._is_kept = np.zeros((kept, kept), np.float32), np.zeros(kept, bool)

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.entries, self._words, self._graph, self._threads)

    def similarity(self, by_vector: Any, by_words: Any) -> Any:
        return (1 - self._words) * by_vector + self._words * by_words

    def _mixed(self, vectors: Any, rows: Any, by_vector: Any, by_words: Any) -> np.ndarray:
        """The similarities of one vector, or of each of several, with these rows."""
        similarities = self.similarity(by_vector, by_words)
        if not self._has_unread and (vectors.ndim > 1 or np.count_nonzero(vectors)):
            return similarities
        return np.where(
            lacks_vector(vectors)[..., None] | self.entries.unread[rows], by_words, similarities
        )

    def nearest(
        self,
        vectors: np.ndarray,
        words: Sequence[QueryWords],
        count: int,
        within: np.ndarray | None = None,
    ) -> Iterator[Nearest]:
        """With a filter, every one of the rows `within` it is compared."""
        entries, graph = self.entries, self._graph
        for start in range(0, len(words), _QUERIES_AT_ONCE):
            some = slice(start, start + _QUERIES_AT_ONCE)
            if within is not None:
                found = [within] * len(words[some])
            elif graph and count < len(entries):
                found = graph.candidates(vectors[some], words[some], _SPARE * count, self._threads)
            else:
                yield from self._of_all(vectors[some], words[some], count)
                continue
            for rows, vector, query in zip(found, vectors[some], words[some], strict=True):
                similarities = self._with(vector, query, rows)
                best = highest(similarities, count)
                yield Nearest(rows[best], similarities[best])

    def _of_all(
        self, vectors: np.ndarray, words: Sequence[QueryWords], count: int
    ) -> Iterator[Nearest]:
        by_vectors, cosines = vectors @ self.entries.vectors.T, self.entries.words.cosines
        for vector, by_vector, query in zip(vectors, by_vectors, words, strict=True):
            similarities = self._mixed(vector, ..., by_vector, cosines(query))
            rows = highest(similarities, count)
            yield Nearest(rows, similarities[rows])

    def among(self, rows: np.ndarray) -> np.ndarray:
        """The similarity of each of these entries with each other."""
        vectors, words = self.entries.vectors, self.entries.words
        if not len(self._kept):
            some = vectors[rows]
            return self._mixed(some, rows, some @ some.T, words.cosines_among(rows))
        for row in rows[~self._is_kept[rows]].tolist():
            by_words = words.cosines(words.of_entry(row))
            self._kept[row] = self._mixed(vectors[row], ..., vectors @ vectors[row], by_words)
            self._is_kept[row] = True
        return self._kept.take(rows[:, None] * len(self._kept) + rows)

    def _with(self, vector: np.ndarray, words: QueryWords, rows: np.ndarray) -> np.ndarray:
        by_words = self.entries.words.cosines_with(words, rows)
        return self._mixed(vector, rows, self.entries.vectors[rows] @ vector, by_words)


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` highest, in order; of equals, the earlier."""
    place = max(0, len(values) - count)
    (rows,) = (values >= np.partition(values, place)[place]).nonzero()
    return rows[(-values[rows]).argsort(kind="stable")[:count]]
