"""Okapi BM25 over stemmed English words, and over Chinese characters and their pairs."""

import re
import unicodedata
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from Stemmer import Stemmer

from re2_keras.search.languages import KANA
from re2_keras.search.words import Census, TermRows
from re2_keras.text.scripts import HAN

_K1, _B = 1.5, 0.75
UNSPACED = f"{HAN}{KANA}\u0e01-\u0eff"  # with Thai and Lao
_WORD, _RUN = re.compile(rf"[^\W_{UNSPACED}]+"), re.compile(f"[{UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
# A manual seldom asks "how do I", so its own counts would take these for rare words.
_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an the this that these those there such and or but if then than so as of in on at to
        for from by with into about is are was were be been being am do does did have has had can
        could will would should i me my we our you your it its they their s t no not what which
        who whom when where why how""",
    )
)


def terms_of(text: str) -> list[str]:
    """Each as often as it occurs, without case, accents or width."""
    terms: list[str] = []
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
        for run in _RUN.findall(text):
            terms += [*run, *map("".join, pairwise(run))]
    words = [word for word in _WORD.findall(text.casefold()) if word not in _FUNCTION_WORDS]
    # A stemmer must not be shared by threads. Without a cache, a new one costs next to nothing.
    return terms + Stemmer("english", 0).stemWords(words)


class _Postings(NamedTuple):
    """Column `i` is in `rows[starts[i] : starts[i + 1]]`, with those `weights`, from 0 to 1."""

    starts: np.ndarray
    rows: np.ndarray
    weights: np.ndarray


class BM25(TermRows):
    """An entry has a term's column once for each time that it has the term."""

    split = staticmethod(terms_of)

    def shares(self, query: str) -> np.ndarray:
        """Each entry's score, as a share of the most that any text could get.

        Terms that no entry has count towards that, so a query about something else scores low.
        """
        starts, rows, weights = self._postings
        scores, most = np.zeros(len(self), np.float32), 0.0
        count, _, holders_of = self._census
        for term in dict.fromkeys(terms_of(query)):
            column = self._column_of.get(term)
            start, end = (0, 0) if column is None else starts[column : column + 2].tolist()
            idf = float(np.log((count + 1) / (holders_of(term) + 0.5)))
            scores[rows[start:end]] += idf * weights[start:end]
            most += idf
        return scores / (most or 1)

    @property
    def _census(self) -> Census:
        return self.census or Census(len(self), len(self.columns), self.holders_of)

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.diff(self._postings.starts)

    @cached_property
    def _postings(self) -> _Postings:
        count = len(self) or 1
        cells = self.columns.astype(np.int64) * count + np.arange(len(self)).repeat(self._sizes)
        cells, times = np.unique(cells, return_counts=True)
        rows = (cells % count).astype(np.int32)
        damping = _K1 * (
            1 - _B + _B * self._sizes * self._census.entries / (self._census.terms or 1)
        )
        starts = np.searchsorted(cells, np.arange(len(self.terms) + 1) * count)
        return _Postings(starts, rows, (times / (times + damping[rows])).astype(np.float32))
