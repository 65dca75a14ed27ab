"""Makes many more pairs than the user has, from their own texts and none that is held out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, pairwise
from random import Random

import numpy as np

from re2_keras.audit.word_overlap import words
from re2_keras.data.pair import Pair, Texts, text_key
from re2_keras.text.scripts import HAN

_NOT_A_WORD = re.compile(r"[\W_]+")

# Commoner words say little of the topic, and would make every product dense.
_MOST_TEXTS_WITH_A_WORD = 2000

# A word or a Chinese character, with the spaces before it.
_PIECE = re.compile(rf"\s*(?:[{HAN}]|[^\W{HAN}]+|\S)")
_COMMON_WORDS = 70

_NEIGHBOURS = 16
_SIBLINGS = 4
_TRIES_FOR_EACH_PAIR = 10


class HeldOut:
    """`answers` may stand second all the same. Never first, so that no held-out pair is made."""

    def __init__(self, texts: Iterable[str], answers: Iterable[str] = ()) -> None:
        self._firsts = set(map(loose_key, texts))
        self._seconds = self._firsts.difference(map(loose_key, answers))

    def allows(self, first: str, second: str) -> bool:
        return loose_key(first) not in self._firsts and loose_key(second) not in self._seconds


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


def nearest_pairs(texts: Sequence[str]) -> Iterator[Texts]:
    neighbours = Neighbours(texts, 1)
    return ((text, other) for text in texts for other in neighbours.of(text)[:1])


def usual_size(labelled: int) -> int:
    return min(max(3 * labelled, 20_000), 500_000)


def way_out(train: Sequence[Pair]) -> str:
    """What to do when most training pairs have a held-out text."""
    firsts, seconds = {pair.text_a for pair in train}, {pair.text_b for pair in train}
    if 2 * len(seconds) <= len(train) and 10 * len(firsts & seconds) <= len(seconds):
        return "If the second texts are a fixed set, as in an FAQ, pass --shared-answers."
    return "Split the pairs so that the splits share no text, or add others with --unlabelled."


def loose_key(text: str) -> str:
    """Also blind to spaces and punctuation, which a tokenised or segmented copy changes."""
    key = text_key(text)
    return _NOT_A_WORD.sub("", key) or key


class Neighbours:
    def __init__(self, texts: Sequence[str], count: int) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._texts, self._count = texts, count
        self._known: dict[str, list[str]] = {}
        self._vectorizer = TfidfVectorizer(analyzer=words, max_df=_MOST_TEXTS_WITH_A_WORD)
        # With a text of its own, there is a vocabulary even if the others have no words.
        self._by_word = self._vectorizer.fit_transform([*texts, "none"])[:-1].T.tocsr()

    def of(self, text: str) -> list[str]:
        """The nearest first, and never `text` itself."""
        if text not in self._known:
            shared = self._vectorizer.transform([text]) @ self._by_word
            nearest = shared.indices[np.argsort(-shared.data, kind="stable")[: self._count + 1]]
            self._known[text] = [self._texts[row] for row in nearest if self._texts[row] != text]
        return self._known[text]


class Editor:
    def __init__(self, sides: Iterable[Iterable[str]], choose: Random) -> None:
        self._choose = choose
        self._followers: dict[str, list[str]] = defaultdict(list)
        self._common = set[str]()
        for texts in sides:
            counts = Counter[str]()
            for pieces in map(_PIECE.findall, texts):
                counts.update(map(_key, pieces))
                for before, piece in pairwise(["", *pieces]):
                    self._followers[_key(before)].append(piece)
            self._common.update(word for word, _ in counts.most_common(_COMMON_WORDS))

    def edited(self, text: str) -> str:
        """With a few words left out, or replaced by ones that are seen in such a place."""
        pieces, choose = _PIECE.findall(text), self._choose
        for _ in range(choose.randint(1, 2) if len(pieces) > 1 else 0):
            place = choose.randrange(len(pieces))
            followers = self._followers.get(_key(pieces[place - 1]) if place else "")
            if followers and (len(pieces) < 4 or choose.random() < 0.65):
                pieces[place] = choose.choice(followers)
            elif len(pieces) >= 4:
                del pieces[place : place + choose.randint(1, len(pieces) // 3)]
        return "".join(pieces).strip()

    def retold(self, frame: str, passage: str, context: Sequence[str]) -> str:
        """A new question on `passage`: `frame`'s common words, around rare ones of the passage.

        One gap gets the subject, which is a phrase that recurs in `context`.
        """
        choose, details = self._choose, self._phrases(passage)
        if not details:
            return frame
        subjects = Counter(phrase for text in context for phrase in self._phrases(text))
        (subject,) = choose.choices(list(subjects), [count**3 for count in subjects.values()])
        runs = [(common, "".join(run)) for common, run in self._runs(frame)]
        gaps = [place for place, (common, _) in enumerate(runs) if not common] or [len(runs) - 1]
        filled = {place: choose.choice(details) for place in gaps} | {choose.choice(gaps): subject}
        return "".join(filled.get(place, run) for place, (_, run) in enumerate(runs)).strip()

    def _phrases(self, text: str) -> list[str]:
        return ["".join(islice(run, 3)) for common, run in self._runs(text) if not common]

    def _runs(self, text: str) -> Iterator[tuple[bool, Iterator[str]]]:
        return groupby(_PIECE.findall(f" {text}"), self._is_common)

    def _is_common(self, piece: str) -> bool:
        return _key(piece) in self._common or not piece[-1].isalnum()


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


def _key(piece: str) -> str:
    return piece.strip().casefold()
