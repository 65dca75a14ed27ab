"""Proposes the pairs worth comparing: each row with those that share its rarest terms.

A row looks at a bounded number of others, so the time is linear whatever the table repeats.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from re2_keras.records.sparse import Vectors, batches, distinct, owners_of, phrases, ranks, spans
from re2_keras.utils.console import in_chunks

_LEVELS = 2**12


def candidates(texts: Sequence[str], spelling: Vectors, split: int | None) -> np.ndarray:
    """Returns `int[N, 2]`, with the earlier row first.

    Args:
        texts: Each row's words.
        spelling: Their trigrams.
        split: With two tables, the first row of the second. Pairs then have a row of each.
    """
    count = len(texts)
    # A small table can afford a closer look.
    nearest, looks = np.clip(200_000 // count, 3, 20), np.clip(8_000_000 // count, 100, 1500)
    sides = [(range(count),) * 2] if split is None else [(range(split), range(split, count))]
    sides += [] if split is None else [sides[0][::-1]]
    words, found = Vectors.of(texts, phrases), [np.zeros(0, int)]
    for rows, others in sides:
        postings = [_Postings(vectors, others) for vectors in (words, spelling)]
        for some in in_chunks("Finding similar rows", rows):
            keys = [key for one in postings for key in one.nearest(some, looks, nearest)]
            first, second = np.divmod(distinct(np.concatenate(keys)), count)
            is_near = ranks(first - some[0], spelling.cosines(first, second)) < nearest
            found.append((np.minimum(first, second) * count + np.maximum(first, second))[is_near])
    return np.stack(np.divmod(distinct(np.concatenate(found)), count), 1)


class _Postings:
    """For each term, those of `rows` that have it."""

    def __init__(self, vectors: Vectors, rows: range) -> None:
        self._vectors, self._rows = vectors, rows
        starts = vectors.starts[rows.start : rows.stop + 1]
        keys = vectors.terms[starts[0] : starts[-1]].astype(int)
        self._sizes = np.bincount(keys, minlength=vectors.terms.max(initial=0) + 1)
        self._starts = self._sizes.cumsum() - self._sizes
        keys <<= 32
        keys |= np.arange(rows.start, rows.stop, dtype=np.int32).repeat(np.diff(starts))
        keys.sort()
        self._owners = keys.astype(np.int32)
        self._lengths = np.zeros(len(vectors), np.float32)
        has_terms = np.diff(vectors.starts) > 0
        self._lengths[has_terms] = np.diff(vectors.starts)[has_terms] ** -0.5

    def nearest(self, rows: range, looks: int, most: int) -> Iterator[np.ndarray]:
        """Pairs as `row * count + other`. A row reads its shortest lists, up to `looks` items."""
        vectors, count = self._vectors, len(self._vectors)
        for some in batches(np.full(len(rows), looks)):
            own = rows[some]
            starts = vectors.starts[own.start : own.stop + 1]
            owners, places = owners_of(np.diff(starts)), np.arange(starts[0], starts[-1])
            sizes = self._sizes[vectors.terms[places]]
            order = np.argsort(owners * (count + 1) + sizes)
            order = order[sizes[order] > (own.start in self._rows)]
            owners, places, sizes = owners[order], places[order], sizes[order]
            before = sizes.cumsum() - sizes
            taken = (looks - before + before[owners.searchsorted(owners)]).clip(0, sizes)
            # Of a list that is too long, each row reads another part.
            skipped = (sizes - taken) * ((owners + own.start) / count)
            others = self._owners[
                spans(self._starts[vectors.terms[places]] + skipped.astype(int), taken)
            ]
            levels = (vectors.weights[places] ** 2 * (_LEVELS - 2)).astype(int) + 1
            keys = np.sort(
                (owners * count * _LEVELS + levels).repeat(taken) + others * np.int64(_LEVELS)
            )
            (firsts,) = np.diff(keys // _LEVELS, prepend=-1).nonzero()
            shared = np.add.reduceat(keys % _LEVELS, firsts) / (2 * _LEVELS)
            first, second = np.divmod(keys[firsts] // _LEVELS, count)
            shared = shared * self._lengths[second] ** 0.5 * (first + own.start != second)
            is_near = (ranks(first, shared) < most) & (shared > 0)
            yield (first[is_near] + own.start) * count + second[is_near]
