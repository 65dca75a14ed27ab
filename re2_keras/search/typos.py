"""Replaces a query's misspelled words by the nearest words of the entries.

A word is left alone if an entry or the model's vocabulary has it, if it is a regular form of such a
word, or if it is written as a code or a name is. Otherwise it may be one slip away from an entry's
word, or two if it is long. A slip is a letter added, dropped, changed or swapped with the next.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import product

from rapidfuzz import process
from rapidfuzz.distance import OSA

from re2_keras.search.bm25 import UNSPACED
from re2_keras.search.entries import Entries

_LETTER = rf"[^\W\d_{UNSPACED}]"
_WORD = re.compile(f"{_LETTER}+")
# Not beside a digit, nor a part of an address, a path or a code such as "abc-12".
_FREE_WORD = re.compile(
    rf"(?<![\w@#/\\])(?<!\w\.)(?<!\d-){_LETTER}{{3,24}}(?![\w@/\\]|\.\w|-\d|['’]t)"
)
_AFFIXES = re.compile(r"(?<!s)s$|(?:ed|ing|ly|able|less)$|^(?:un|re|non|pre)")
_LEAST_FOR_ANY_SLIP, _LEAST_FOR_FIRST_LETTER, _LEAST_FOR_TWO_SLIPS = 4, 6, 8
_LONGEST_QUERY = 1000


class Lexicon:
    """The words of some entries."""

    def __init__(self, entries: Entries) -> None:
        self._entries = entries

    @cached_property
    def counts(self) -> Counter[str]:
        entries, counts = self._entries, Counter[str]()
        for text in (*entries.texts, *set(entries.titles), *filter(None, set(entries.labels))):
            counts.update(_WORD.findall(text.lower()))
        return counts

    @cached_property
    def by_edge(self) -> dict[tuple[int, str, int], list[str]]:
        """By an end, its letter and their length. One slip leaves one end of a word as it is."""
        words = defaultdict(list)
        for word in self.counts:
            for end in 0, -1:
                words[end, word[end], len(word)].append(word)
        return words

    @cached_property
    def by_start(self) -> dict[tuple[str, int], list[str]]:
        words = defaultdict(list)
        for word in self.counts:
            words[word[:2], len(word)].append(word)
        return words


class Corrector:
    def __init__(self, lexicons: Sequence[Lexicon], dictionary: frozenset[str]) -> None:
        self._lexicons, self._dictionary = lexicons, dictionary

    def corrected(self, query: str) -> str:
        if len(query) > _LONGEST_QUERY:  # A few typos do not matter in so much.
            return query
        if all(map(self._is_known, set(_WORD.findall(query.lower())) - self._dictionary)):
            return query
        return _FREE_WORD.sub(self._replacement, query)

    def _replacement(self, found: re.Match[str]) -> str:
        written, word = found[0], found[0].lower()
        if self._is_known(word) or self._is_regular(word) or _is_name(found):
            return written
        near = self._one_slip_from(word)
        if not near and len(word) >= _LEAST_FOR_TWO_SLIPS:
            near = self._two_slips_from(word)
        # A word that keeps all the letters typed is likelier than one that is merely common.
        return max(
            near, key=lambda one: (set(word) <= set(one), self._count(one), one), default=written
        )

    def _is_known(self, word: str) -> bool:
        return word in self._dictionary or self._count(word) > 0

    def _count(self, word: str) -> int:
        return sum(lexicon.counts.get(word, 0) for lexicon in self._lexicons)

    def _is_regular(self, word: str) -> bool:
        stem = _AFFIXES.sub("", word, count=1)
        return len(stem) > 3 and self._is_known(stem) and not self._is_slip_in_form(word, stem)

    def _is_slip_in_form(self, word: str, stem: str) -> bool:
        """As "transfered" is, where an entry has "transferred"."""
        return self._count(f"{stem}{stem[-1]}{word[len(stem) :]}") > 0

    def _one_slip_from(self, word: str) -> list[str]:
        size, others = len(word), list[str]()
        for lexicon, end, length in product(self._lexicons, (0, -1), (size - 1, size, size + 1)):
            others += lexicon.by_edge.get((end, word[end], length), ())
        found = process.extract(word, others, scorer=OSA.distance, score_cutoff=1, limit=None)
        return [other for other, _, _ in found if _is_likely_slip(word, other)]

    def _two_slips_from(self, word: str) -> list[str]:
        """Those that start alike, and are the same once each loses a letter or two."""
        own, letters = _shortened(word), set(word)
        return [
            other
            for length in range(len(word) - 1, len(word) + 3)
            for lexicon in self._lexicons
            for other in lexicon.by_start.get((word[:2], length), ())
            if len(letters.symmetric_difference(other)) <= 2
            and not own.isdisjoint(_shortened(other, max(1, length - len(word) + 1)))
        ]


def _is_likely_slip(word: str, meant: str) -> bool:
    """A swap always is. Other slips turn a short word into too many others."""
    may_start = word[0] == meant[0] or len(word) >= _LEAST_FOR_FIRST_LETTER
    may_differ = len(meant) > len(word) or len(word) >= _LEAST_FOR_ANY_SLIP
    return (may_start and may_differ) or sorted(word) == sorted(meant)


def _shortened(word: str, most: int = 1) -> set[str]:
    forms = {word}
    for _ in range(min(most, 2)):
        forms |= {form[:at] + form[at + 1 :] for form in forms for at in range(len(form))}
    return forms


def _is_name(found: re.Match[str]) -> bool:
    """Capitals mark one, unless they open a sentence or the whole query is written so."""
    written, query = found[0], found.string
    if written.islower():
        return False
    if not written.istitle():
        return not (query.isupper() and " " in query.strip())
    opens_sentence = query[: found.start()].rstrip()[-1:] in ".?!"
    return not (opens_sentence or query.istitle())
