"""Proposes a text's neighbours among many entries, with USearch's HNSW graph.

A point is the text's vector beside a sketch of its words, each weighted as in the similarity, so
one walk follows both. The sketch is noisy, so the caller asks for spare rows and scores them.
"""

import os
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
_EXPANSION_ADD, _EXPANSION_SEARCH = 64, 32
NO_COPIES = np.zeros((0, 2), np.int64)

# USearch has one scratch space for a graph, and a fork must not find it half used.
_walking = threading.Lock()
if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(
        before=_walking.acquire, after_in_parent=_walking.release, after_in_child=_walking.release
    )


class Graph:
    """Never changed: `extended` and `subset` give new ones.

    Attributes:
        rows: For each node, its entry's row, or -1 if that was removed. An entry may have two.
        copies: `int64[N, 2]`, in rising order: a node, and the row of a further entry with the
            same point. As nodes, many copies would link only to each other, and trap a walk.
    """

    def __init__(
        self, nodes: Any, rows: np.ndarray, words: float, copies: np.ndarray = NO_COPIES
    ) -> None:
        self._nodes, self.rows, self._words, self.copies = nodes, rows, words, copies
        self._copied = np.ascontiguousarray(copies[:, 0])

    @classmethod
    def build(cls, entries: Entries, words: float, threads: int) -> Self:
        nodes = _no_nodes(entries.vectors.shape[1], has_sketch=words > 0)
        return cls(nodes, np.zeros(0, np.int64), words).extended(entries, threads)

    @classmethod
    def from_bytes(cls, content: bytes, rows: np.ndarray, words: float, copies: np.ndarray) -> Self:
        from usearch.index import Index

        nodes: Any = Index.restore(content)
        if nodes is None or len(nodes) != len(rows):
            raise ValueError("its graph does not fit its entries")
        nodes.expansion_add, nodes.expansion_search = _EXPANSION_ADD, _EXPANSION_SEARCH
        return cls(nodes, rows, words, copies)

    def to_bytes(self) -> bytes:
        return bytes(self._nodes.save())

    def __reduce__(self) -> tuple[Any, tuple]:
        return self.from_bytes, (self.to_bytes(), self.rows, self._words, self.copies)

    def extended(self, entries: Entries, threads: int) -> Self:
        """`entries` begin with those that the graph has."""
        last = max(self.rows.max(initial=-1), self.copies[:, 1].max(initial=-1))
        if not (new := range(last + 1, len(entries))):
            return self
        nodes, order = self._nodes.copy(), new.start + _by_region(entries.vectors[new.start :])
        linked, copies, node_of = [self.rows], [self.copies], dict[int, int]()
        for rows in in_chunks("Linking", order):
            words = list(map(entries.words.of_entry, rows)) if self._words else []
            points = self._points(entries.vectors[rows], words)
            twins, fresh = self._nodes_at(points, threads), list[int]()
            for place in np.flatnonzero(twins < 0).tolist():
                if (key := hash(points[place].tobytes())) in node_of:
                    twins[place] = node_of[key]
                else:
                    node_of[key] = len(nodes) + len(fresh)
                    fresh.append(place)
            copies.append(np.stack([twins, rows], axis=1)[twins >= 0])
            if fresh:
                linked.append(rows[fresh][_link(nodes, points[fresh], threads)])
        pairs = np.unique(np.concatenate(copies), axis=0)
        return type(self)(nodes, np.concatenate(linked), self._words, pairs)

    def _nodes_at(self, points: np.ndarray, threads: int) -> np.ndarray:
        """The node that has each point, or -1."""
        if not len(self._nodes):
            return np.full(len(points), -1)
        with _walking:
            found = self._nodes.search(points, 1, threads=threads)
        is_same = found.distances.ravel() <= _SAME_POINT
        return np.where(is_same, found.keys.ravel().astype(np.int64), -1)

    def subset(self, kept: np.ndarray) -> Self | None:
        """Removed nodes stay as stepping stones. `None` if so many do that it is better rebuilt."""
        if len(kept) < (1 - _MOST_REMOVED) * (len(self.rows) + len(self.copies)):
            return None
        rows = np.where(np.isin(self.rows, kept), np.searchsorted(kept, self.rows), -1)
        copies = self.copies[np.isin(self.copies[:, 1], kept)]
        copies[:, 1] = np.searchsorted(kept, copies[:, 1])
        return type(self)(self._nodes, rows, self._words, copies)

    def candidates(
        self, vectors: np.ndarray, words: Sequence[QueryWords], count: int, threads: int
    ) -> list[np.ndarray]:
        """For each text, the rows of up to `count` nodes, in rising order."""
        points = self._points(vectors, words)
        with _walking:
            found = self._nodes.search(points, count, threads=min(threads, len(points)))
        each = [found] if len(points) == 1 else (found[at] for at in range(len(points)))
        return [self._rows_of(matches.keys.astype(np.int64), count) for matches in each]

    def _rows_of(self, nodes: np.ndarray, most_copies: int) -> np.ndarray:
        starts, ends = np.searchsorted(self._copied, [nodes, nodes + 1])
        spans = zip(starts[starts < ends], ends[starts < ends], strict=True)
        copies = (self.copies[start:end, 1][:most_copies] for start, end in spans)
        rows = np.unique(np.concatenate([self.rows[nodes], *copies]))
        return rows[rows >= 0]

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
    return Index(
        ndim=size,
        metric="cos",
        dtype="i8",
        expansion_add=_EXPANSION_ADD,
        expansion_search=_EXPANSION_SEARCH,
    )
