"""Sparse TF-IDF vectors in NumPy alone, since SciPy would add half again to the light install."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Self
from zlib import crc32

import numpy as np

_BITS = 26
_MIX = np.uint64(0x9E3779B97F4A7C15)
_AT_ONCE = 500_000
_FIRST_HAN = 0x3400
# As if there were so many more texts, or else a small table would discount all that two rows share.
_UNSEEN_TEXTS = 30

# From texts to the text and the hash of each of their terms.
Terms = Callable[[Sequence[str]], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Vectors:
    """Rows of length 1. Row `i` has `terms[starts[i] : starts[i + 1]]`, in rising order."""

    starts: np.ndarray
    terms: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str], terms_of: Terms) -> Self:
        sizes, parts = [np.zeros(1, int)], [np.zeros(0, np.int32)]
        bits = min(_BITS, 18 + len(texts).bit_length() // 2)
        for some in batches(np.fromiter(map(len, texts), int, len(texts))):
            owners, hashes = terms_of(texts[some])
            keys = distinct(owners << _BITS | (hashes * _MIX >> np.uint64(64 - bits)).astype(int))
            sizes.append(np.bincount(keys >> _BITS, minlength=some.stop - some.start))
            parts.append((keys & (2**_BITS - 1)).astype(np.int32))
        starts, terms = np.concatenate(sizes).cumsum(), np.concatenate(parts)
        del parts
        known, counts = np.unique(terms, return_counts=True)
        places = np.empty(2**bits, np.int32)
        places[known] = np.arange(len(known))
        rarity = np.log((len(texts) + _UNSEEN_TEXTS) / (counts + 1)).astype(np.float32)
        weights = np.empty(len(terms), np.float32)
        for some in batches(np.diff(starts)):
            span = slice(starts[some.start], starts[some.stop])
            terms[span] = places[terms[span]]
            own, owners = (
                rarity[terms[span]],
                owners_of(np.diff(starts[some.start : some.stop + 1])),
            )
            weights[span] = own / np.sqrt(np.bincount(owners, own**2))[owners]
        return cls(starts, terms, weights)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def cosines(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        sizes, cosines = np.diff(self.starts), np.zeros(len(first), np.float32)
        for some in batches(sizes[first] + sizes[second]):
            sides = []
            for rows in (first[some], second[some]):
                places = spans(self.starts[rows], sizes[rows])
                sides.append((owners_of(sizes[rows]) << _BITS | self.terms[places], places))
            (keys, places), (other_keys, other_places) = sides
            if len(other_keys):
                found = other_keys.searchsorted(keys).clip(max=len(other_keys) - 1)
                (hits,) = (other_keys[found] == keys).nonzero()
                products = self.weights[places[hits]] * self.weights[other_places[found[hits]]]
                cosines[some] = np.bincount(keys[hits] >> _BITS, products, some.stop - some.start)
        return cosines.clip(max=1)


def trigrams(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Spaces are dropped, so that `pg 540` is `pg540`. A Han character counts alone and in twos."""
    joined = "\n".join(texts).join("\n\n").encode("utf-32-le", "replace")
    codes = np.frombuffer(joined, np.uint32).astype(np.uint64)
    owners = np.append(0, owners_of(np.fromiter(map(len, texts), int, len(texts)) + 1))
    is_kept = (codes != ord(" ")) | (np.roll(codes, 1) >= _FIRST_HAN)
    codes, owners = codes[is_kept], owners[is_kept]
    hashes = (codes[:-2] * _MIX + codes[1:-1]) * _MIX + codes[2:]
    is_inside = codes[1:-1] != ord("\n")
    return owners[1:-1][is_inside], hashes[is_inside]


def phrases(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Words alone, in twos and in threes, which stay rare in a table where no trigram is."""
    words = [text.encode(errors="replace").split() for text in texts]
    owners = owners_of(np.fromiter(map(len, words), int, len(words)))
    ones = np.fromiter(map(crc32, chain.from_iterable(words)), np.uint64, len(owners))
    twos = ones[:-1] * _MIX + ones[1:]
    threes = twos[:-1] * _MIX + ones[2:]
    in_two, in_three = owners[:-1] == owners[1:], owners[:-2] == owners[2:]
    return (
        np.concatenate([owners, owners[1:][in_two], owners[2:][in_three]]),
        np.concatenate([ones, twos[in_two], threes[in_three]]),
    )


def batches(sizes: np.ndarray) -> Iterator[slice]:
    """Runs of items whose sizes add up to what is quick to handle at once."""
    cuts = np.flatnonzero(np.diff((sizes + 1).cumsum() // _AT_ONCE)) + 1
    return (slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(sizes)]) if len(sizes))


def owners_of(sizes: np.ndarray) -> np.ndarray:
    return np.arange(len(sizes)).repeat(sizes)


def spans(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each range in turn, end to end."""
    return np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes)


def distinct(keys: np.ndarray) -> np.ndarray:
    """As `np.unique`, whose hash table is many times slower than a sort."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) != 0]


def ranks(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's place in its group, with 0 for the highest. Values are from 0 to 1."""
    order = np.argsort(groups * 2.0 - values, kind="stable")
    sizes, places = np.bincount(groups), np.empty(len(order), int)
    places[order] = np.arange(len(order)) - (sizes.cumsum() - sizes).repeat(sizes)
    return places
