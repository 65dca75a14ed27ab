"""Lets a model know its training file again, without holding any pair of it."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Self

from pydantic import PositiveInt

from re2_keras.config import Settings
from re2_keras.data.pair import DEV, GATE, TRAIN, Pair, as_utf8, pair_key, split_of, text_key

_LOTS = 16
# A digest is of this many pairs or so together, so that nobody can test a guess at one of them.
_PAIRS_IN_A_LOT = 8


class TrainingDigest(Settings):
    """A hash deals the training pairs into lots, and the digests of a few lots are kept.

    A file that gives one of those digests has that whole random lot, and so most of the pairs,
    in whatever order and format.

    Attributes:
        lots: How many there were.
        mined: Whether the pairs were made from queries. Only the queries are then hashed.
        held_back: The tenths of the file that training saw no pair of.
    """

    lots: PositiveInt
    digests: tuple[str, ...]
    mined: bool = False
    held_back: tuple[str, ...] = ()

    @classmethod
    def of(cls, train: Iterable[Pair], *, mined: bool) -> Self:
        """`train` is read twice."""
        splits, queries, count = set[str](), set[int](), 0
        for pair in train:
            splits.add(split_of(pair, (DEV, GATE)))
            count += 1
            if mined:
                queries.add(_number(pair, mined))
        lots = max(1, (len(queries) if mined else count) // _PAIRS_IN_A_LOT)
        held_back = () if mined else tuple(sorted({DEV, GATE} - splits))
        digests = _digests(train, lots, mined)
        return cls(lots=lots, digests=digests, mined=mined, held_back=held_back)

    def is_of(self, pairs: Iterable[Pair]) -> bool:
        found = _digests(
            (pair for pair in pairs if not self._is_held_back(pair)), self.lots, self.mined
        )
        return not set(found).isdisjoint(self.digests)

    def unseen(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Of the training file's pairs."""
        return list(filter(self._is_held_back, pairs))

    def _is_held_back(self, pair: Pair) -> bool:
        return split_of(pair, self.held_back) != TRAIN


def _digests(pairs: Iterable[Pair], lots: int, mined: bool) -> tuple[str, ...]:
    kept: dict[int, set[int]] = {}
    for pair in pairs:
        if (lot := (number := _number(pair, mined)) % lots) < _LOTS:
            kept.setdefault(lot, set()).add(number)
    whole = (sorted(lot) for lot in kept.values() if len(lot) >= _PAIRS_IN_A_LOT // 2)
    return tuple(sorted(hashlib.sha256(repr(lot).encode()).hexdigest()[:16] for lot in whole))


def _number(pair: Pair, mined: bool) -> int:
    key = text_key(pair.text_a) if mined else pair_key(pair)
    # Another hash than that of the splits, so that a lot is not all of one split.
    return int.from_bytes(hashlib.blake2b(as_utf8(key), digest_size=8).digest())
