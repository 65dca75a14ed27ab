"""Words that exclude each other or mean the same, and texts in which to swap them."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from re2_keras.data.pair import Texts

# Meanings that exclude each other, each as the ways to say it.
Meanings = list[list[str]]

_WORD = re.compile(r"[a-z0-9']+")
_HOSTS_PER_WORD = 400


def listed_meanings(language: str) -> list[Meanings]:
    lines = (Path(__file__).parent / "words" / f"{language}.txt").read_text("utf-8").splitlines()
    return [[ways.split(", ") for ways in line.split(" | ")] for line in lines if line[0] != "#"]


def inflected(lists: Iterable[Meanings], known: set[str]) -> list[Meanings]:
    """The lists again with each English ending, as far as that gives `known` words."""

    def forms(ways: list[str], ending: str) -> list[str]:
        stems = (word.removesuffix("e") if ending != "s" else word for word in ways)
        return [form for stem in stems if len(stem) > 2 and (form := stem + ending) in known]

    changed = (
        [found for ways in meanings if (found := forms(ways, ending))]
        for meanings in lists
        for ending in ("s", "ed", "ing")
    )
    return [meanings for meanings in changed if sum(map(len, meanings)) > 1]


class Swaps:
    """Draws a text twice over, with a word from one of `lists` in each."""

    def __init__(self, lists: Sequence[Meanings], texts: Iterable[str]) -> None:
        words = {word for meanings in lists for ways in meanings for word in ways}
        longest = max((len(word) for word in words if not word.isascii()), default=0)
        self._hosts: dict[str, list[str]] = defaultdict(list)
        for text in texts:
            for word in words.intersection(_phrases(text, longest)):
                if len(self._hosts[word]) < _HOSTS_PER_WORD:
                    self._hosts[word].append(text)
        self._lists = [one for one in lists if self._met(one)]

    def draw(self, count: int, contrary: bool, rng: random.Random) -> list[Texts]:
        """Pairs whose two words exclude each other if `contrary`, and otherwise agree."""
        lists = [x for x in self._lists if (len(x) if contrary else max(map(len, x))) > 1]
        pairs = []
        for meanings in rng.choices(lists, k=count) if lists else ():
            if contrary:
                words = [rng.choice(ways) for ways in rng.sample(meanings, 2)]
            else:
                words = rng.sample(rng.choice([ways for ways in meanings if len(ways) > 1]), 2)
            met = rng.choice(self._met([words]) or self._met(meanings))
            host = rng.choice(self._hosts[met])
            pattern = rf"(?i)(?<![a-z0-9']){re.escape(met)}(?![a-z0-9'])" if met.isascii() else met
            before, after = re.split(pattern, host, maxsplit=1)
            pairs.append((before + words[0] + after, before + words[1] + after))
        return pairs

    def _met(self, meanings: Meanings) -> list[str]:
        return [word for ways in meanings for word in ways if word in self._hosts]


def _phrases(text: str, most_characters: int) -> Iterable[str]:
    if not most_characters:
        return _WORD.findall(text.lower()) if text.isascii() else ()
    sizes = range(1, most_characters + 1)
    return (text[start : start + size] for size in sizes for start in range(len(text)))
