"""Proposes a text's neighbours among many entries, with USearch's HNSW graph.

A point is the text's vector beside a sketch of its words, each weighted as in the similarity, so
one walk follows both. The sketch is noisy, so the caller asks for spare rows and scores them.
"""

import threading
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from re2_keras.search.entries import Entries
from re2_keras.search.words import QueryWords
from re2_keras.utils.console import in_chunks

_POINT_SIZE = 512
_LEAST_SKETCH_SIZE = 256
# A unit vector's components are near 0.04, and a word's in the sketch reach 0.3.
_TO_INT8 = 400
_SAME_POINT = 1e-5
_MOST_REMOVED = 0.25
_REGIONS, _LINKED_FIRST = 256, 0.1


class Graph:
    """Never changed: `extended` and `subset` give new ones.

    Attributes:
        rows: For each node, its entry's row, or -1 if that was removed. An entry may have two.
    """

    def __init__(self, nodes: Any, rows: np.ndarray, words: float) -> None:
        self._nodes, self.rows, self._words = nodes, rows, words
        self._walking = threading.Lock()

    @classmethod
    def build(cls, entries: Entries, words: float, threads: int) -> Self:
        nodes = _no_nodes(entries.vectors.shape[1], has_sketch=words > 0)
        return cls(nodes, np.zeros(0, np.int64), words).extended(entries, threads)

    @classmethod
    def from_bytes(cls, content: bytes, rows: np.ndarray, words: float) -> Self:
        from usearch.index import Index

        nodes = Index.restore(content)
        if nodes is None or len(nodes) != len(rows):
            raise ValueError("its graph does not fit its entries")
        return cls(nodes, rows, words)

    def to_bytes(self) -> bytes:
        return bytes(self._nodes.save())

    def __reduce__(self) -> tuple[Any, tuple]:
        return self.from_bytes, (self.to_bytes(), self.rows, self._words)

    def extended(self, entries: Entries, threads: int) -> Self:
        """`entries` begin with those that the graph has."""
        if not (new := range(self.rows.max(initial=-1) + 1, len(entries))):
            return self
        nodes, order = self._nodes.copy(), new.start + _by_region(entries.vectors[new.start :])
        linked = [self.rows]
        for rows in in_chunks("Linking", order):
            words = list(map(entries.words.of_entry, rows)) if self._words else []
            points = self._points(entries.vectors[rows], words)
            linked.append(rows[_link(nodes, points, threads)])
        return type(self)(nodes, np.concatenate(linked), self._words)

    def subset(self, kept: np.ndarray) -> Self | None:
        """Removed nodes stay as stepping stones. `None` if so many do that it is better rebuilt."""
        if len(kept) < (1 - _MOST_REMOVED) * len(self.rows):
            return None
        rows = np.where(np.isin(self.rows, kept), np.searchsorted(kept, self.rows), -1)
        smaller = type(self)(self._nodes, rows, self._words)
        smaller._walking = self._walking  # USearch has one scratch space for these nodes
        return smaller

    def candidates(
        self, vectors: np.ndarray, words: Sequence[QueryWords], count: int, threads: int
    ) -> list[np.ndarray]:
        """Up to `count` rows for each text, in rising order."""
        points = self._points(vectors, words)
        with self._walking:
            found = self._nodes.search(points, count, threads=min(threads, len(points)))
        each = [found] if len(points) == 1 else (found[at] for at in range(len(points)))
        rows = (np.unique(self.rows[matches.keys]) for matches in each)
        return [some[some >= 0] for some in rows]

    def _points(self, vectors: np.ndarray, words: Sequence[QueryWords]) -> np.ndarray:
        if not self._words:
            return _as_int8(vectors)
        size = self._nodes.ndim - vectors.shape[1]
        columns = np.concatenate([one.columns for one in words]).astype(np.uint64)
        texts = np.arange(len(words)).repeat([len(one.columns) for one in words])
        # Each trigram adds to one place, with a sign, by Fibonacci hashing of its column.
        hashes = ((columns + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) >> 40).astype(np.int64)
        weights = np.concatenate([one.weights for one in words]) * (hashes % 2 * 2 - 1)
        sketches = np.bincount(texts * size + hashes // 2 % size, weights, len(words) * size)
        points = np.hstack(
            [(1 - self._words) ** 0.5 * vectors, self._words**0.5 * sketches.reshape(-1, size)]
        )
        return _as_int8(points)


def _as_int8(points: np.ndarray) -> np.ndarray:
    return (points * _TO_INT8).round().clip(-127, 127).astype(np.int8)


def _link(nodes: Any, points: np.ndarray, threads: int) -> np.ndarray:
    """Returns the place in `points` of each new node.

    USearch's threads can cut each other's nodes off, so a point that a search misses gets another.
    """
    places = np.arange(len(points))
    nodes.add(len(nodes) + places, points, threads=threads)
    missed = places[nodes.search(points, 1, threads=threads).distances.ravel() > _SAME_POINT]
    if len(missed):
        nodes.add(len(nodes) + np.arange(len(missed)), points[missed], threads=1)
    return np.concatenate([places, missed])


def _by_region(vectors: np.ndarray) -> np.ndarray:
    """An order in which neighbours are linked one after another, while the CPU's cache has them.

    A random share goes first, so that the regions have links to each other.
    """
    order = np.random.default_rng(0).permutation(len(vectors))
    first, rest = np.split(order, [int(_LINKED_FIRST * len(order))])
    centres = vectors[order[:_REGIONS]].T
    parts = np.array_split(vectors, len(vectors) // 4096 + 1)
    regions = np.concatenate([(part @ centres).argmax(axis=1) for part in parts])
    return np.concatenate([first, rest[regions[rest].argsort(kind="stable")]])


def _no_nodes(vector_size: int, *, has_sketch: bool) -> Any:
    from usearch.index import Index

    size = max(_POINT_SIZE, vector_size + _LEAST_SKETCH_SIZE) if has_sketch else vector_size
    return Index(ndim=size, metric="cos", dtype="i8", expansion_add=64, expansion_search=32)
