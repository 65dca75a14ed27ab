"""Many more pairs than the user has, from their own texts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from random import Random

from re2_core.distill.edits import Editor
from re2_core.distill.held_out import HeldOut
from re2_core.distill.neighbours import Neighbours
from re2_core.pairs.pair import Texts

_NEIGHBOURS = 16
_SIBLINGS = 4
_TRIES_FOR_EACH_PAIR = 10


def usual_size(labelled: int) -> int:
    return min(max(3 * labelled, 20_000), 500_000)


def transfer_set(
    pairs: Sequence[Texts], singles: Sequence[str], held_out: HeldOut, size: int
) -> list[Texts]:
    """Returns `pairs` and up to `size` new ones, all different, and none with a held-out text.

    It has no seed, and a smaller set is the start of a larger one, so cached scores keep fitting.

    Args:
        singles: Texts that may stand on either side.
    """
    found = dict.fromkeys(pairs)
    for pair in islice(chain.from_iterable(_Maker(pairs, singles)), _TRIES_FOR_EACH_PAIR * size):
        if len(found) == len(pairs) + size:
            break
        if all(pair) and held_out.allows(*pair):
            found[pair] = None
    return list(found)


class _Maker:
    """Yields a few pairs at a time, for ever. Those that share a first text can be ranked."""

    def __init__(self, pairs: Sequence[Texts], singles: Sequence[str]) -> None:
        self._pairs, self._singles, self._choose = pairs, singles, Random(0)
        self._partners: dict[str, list[str]] = defaultdict(list)
        for first, second in pairs:
            self._partners[first].append(second)
        self._firsts = list(self._partners)
        seconds = list(dict.fromkeys([*(second for _, second in pairs), *singles]))
        self._near_firsts = Neighbours(self._firsts, _NEIGHBOURS)
        self._near_seconds = Neighbours(seconds, _NEIGHBOURS)
        self._editor = Editor([self._firsts, seconds], self._choose)

    def __iter__(self) -> Iterator[list[Texts]]:
        # Pairs that share little teach little, and ranking data is mostly such pairs already.
        has_lists = len(self._pairs) > 3 * len(self._firsts)
        ways = [self._recombined, self._edited, self._edited]
        ways += [self._retold] * 2 if has_lists else [self._recombined]
        ways += [self._from_single] * (4 if self._singles else 0)
        while True:
            yield self._choose.choice(ways)(*self._choose.choice(self._pairs))

    def _recombined(self, first: str, second: str) -> list[Texts]:
        route = self._choose.randrange(3)
        if route == 0:
            return [(self._one_of(self._near_firsts.of(first)), second)]
        return [(first, self._one_of(self._near_seconds.of(first if route == 1 else second)))]

    def _edited(self, first: str, second: str) -> list[Texts]:
        if self._choose.random() < 0.5:
            return [(self._editor.edited(first), second)]
        return [(first, self._editor.edited(second))]

    def _retold(self, first: str, second: str) -> list[Texts]:
        siblings = self._partners[first]
        if len(siblings) > _NEIGHBOURS:
            siblings = self._choose.sample(siblings, _NEIGHBOURS)
        question = self._editor.retold(
            self._choose.choice(self._firsts), second, [second, *siblings]
        )
        others = self._choose.choices(siblings, k=_SIBLINGS - 1)
        return [(question, candidate) for candidate in (second, *others)]

    def _from_single(self, first: str, second: str) -> list[Texts]:
        text = self._choose.choice(self._singles)
        first, second = (
            self._one_of(near.of(text)) for near in (self._near_firsts, self._near_seconds)
        )
        return [(first, text), (text, second)]

    def _one_of(self, nearest_first: list[str]) -> str:
        if not nearest_first:
            return ""
        return nearest_first[min(self._choose.randrange(len(nearest_first)) for _ in range(2))]
