"""Compares texts by their spelling: the cosine of TF-IDF vectors of character trigrams.

The trigrams are those of the model's tokens, so case, accents and width are folded once, by the
tokenizer. Each Chinese character is a word there, so its trigrams are characters and their pairs.
A text that the model cannot read is spelled from its characters, in the same form, and so is an
emoji or a character that its vocabulary lacks.
"""

import re
import unicodedata
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from re2_keras.text.rules import SUFFIX, UNKNOWN, characters

_LONGEST_SPELLED = 2000
_VOICING = re.compile(" (?=[\u3099\u309a])")


def spellings(vocabulary: Sequence[str]) -> list[str]:
    """What each token adds to a text: a space opens a word, and punctuation adds nothing."""

    def spelling(token: str) -> str:
        if token in (vocabulary[0], UNKNOWN) or not any(map(str.isalnum, token)):
            return ""
        return token.removeprefix(SUFFIX) if token.startswith(SUFFIX) else f" {token}"

    return list(map(spelling, vocabulary))


def spelled_by_characters(text: str) -> str:
    """As from `spellings`, but with every letter and symbol."""
    words = characters().words(text[:_LONGEST_SPELLED])
    spelled = "".join(f" {word}" for word in words if unicodedata.category(word[0])[0] not in "PC")
    spelled = unicodedata.normalize("NFC", _VOICING.sub("", spelled))
    # Where a script has no spaces, pairs straddle words. So each character gets two more trigrams.
    return "".join(f" {word} " for word in spelled.split() if len(word) == 1) + spelled


def trigrams_of(spelled: str) -> dict[str, None]:
    """Each one once, in order. A space closes the last word."""
    spelled += " "
    return {spelled[start : start + 3]: None for start in range(len(spelled) - 2)}


class QueryWords(NamedTuple):
    """A text's vector, without the trigrams that no entry has."""

    columns: np.ndarray
    weights: np.ndarray


class Census(NamedTuple):
    """Of all entries: how many they are, how many terms they have, and how many have a term."""

    entries: int
    terms: int
    holders_of: Callable[[str], int]


class TermRows:
    """The entries' terms, as a sparse matrix of ones. `split` gives a text's terms.

    Attributes:
        terms: What each column stands for.
        starts: `int64[entries + 1]`. Entry `i` has `columns[starts[i] : starts[i + 1]]`.
        census: If the rows are a `sample`, that of all entries, by which terms are then weighed.
    """

    split: Callable[[str], Iterable[str]]

    def __init__(
        self,
        terms: Sequence[str],
        starts: np.ndarray,
        columns: np.ndarray,
        census: Census | None = None,
    ) -> None:
        self.terms, self.starts, self.columns, self.census = terms, starts, columns, census
        self._column_of = {term: column for column, term in enumerate(terms)}
        self._sizes = np.diff(starts)

    @classmethod
    def empty(cls) -> Self:
        return cls([], np.zeros(1, np.int64), np.zeros(0, np.int32))

    @classmethod
    def sample(cls, rows: Sequence[list[str]], asked: Iterable[str], census: Census) -> Self:
        """Some entries' terms, to be searched for those `asked`."""
        terms = list(dict.fromkeys(chain(asked, *rows)))
        column_of = dict(zip(terms, range(len(terms)), strict=True))
        columns = np.fromiter(map(column_of.__getitem__, chain(*rows)), np.int32)
        return cls(terms, np.cumsum([0, *map(len, rows)]), columns, census)

    def __len__(self) -> int:
        return len(self._sizes)

    def terms_of(self, row: int) -> list[str]:
        columns = self.columns[self.starts[row] : self.starts[row + 1]]
        return list(map(self.terms.__getitem__, columns.tolist()))

    def holders_of(self, term: str) -> int:
        """How many of the entries have it."""
        column = self._column_of.get(term)
        return 0 if column is None else int(self._counts[column])

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self.columns, minlength=len(self.terms))

    def extended(self, texts: Iterable[str]) -> Self:
        column_of, columns, ends = dict(self._column_of), array("i"), array("q")
        for text in texts:
            columns.extend([column_of.setdefault(t, len(column_of)) for t in self.split(text)])
            ends.append(len(self.columns) + len(columns))
        starts = np.concatenate([self.starts, ends])
        return type(self)(list(column_of), starts, np.concatenate([self.columns, columns]))

    def subset(self, rows: np.ndarray) -> Self:
        """A term that no row has is blanked, or a removed text could be read from the terms."""
        starts = np.concatenate([[0], np.cumsum(self._sizes[rows])])
        columns, terms = self._columns_of(rows), list(self.terms)
        for column in np.flatnonzero(np.bincount(columns, minlength=len(terms)) == 0).tolist():
            # A graph's sketch goes by the column, so each stays, under a trigram that no text has.
            terms[column] = f"\0{chr(column >> 15)}{chr(column & 0x7FFF)}"
        return type(self)(terms, starts, columns)

    def _columns_of(self, rows: np.ndarray) -> np.ndarray:
        sizes = self._sizes[rows]
        shifts = (self.starts[rows] - (sizes.cumsum() - sizes)).repeat(sizes)
        return self.columns[shifts + np.arange(len(shifts))]


class Words(TermRows):
    """The trigrams of the entries, as `Comparer.spelled` gives them.

    Attributes:
        idf: Each column's weight. `unseen_idf` is that of a trigram that no entry has.
        scales: What gives each entry's vector the length 1.
    """

    split = staticmethod(trigrams_of)

    def __init__(
        self,
        terms: Sequence[str],
        starts: np.ndarray,
        columns: np.ndarray,
        census: Census | None = None,
    ) -> None:
        super().__init__(terms, starts, columns, census)
        holders = list(map(census.holders_of, terms)) if census else self._counts
        self.unseen_idf = float(1 + np.log1p(census.entries if census else len(self)))
        self.idf = (self.unseen_idf - np.log1p(holders)).astype(np.float32)
        squares = sums_by_row((self.idf**2)[columns], self._sizes)
        self.scales = (squares + 1e-12) ** -0.5

    def query(self, spelled: str) -> QueryWords:
        """Unseen trigrams count towards its length, so a text about something else scores low."""
        trigrams = trigrams_of(spelled)
        known = [column for column in map(self._column_of.get, trigrams) if column is not None]
        columns = np.array(known, np.intp)
        weights = self.idf[columns]
        scale = self.query_scale(float(weights @ weights), len(trigrams) - len(known))
        return QueryWords(columns, weights * scale)

    def query_scale(self, known_squares: Any, unseen: Any) -> Any:
        return (known_squares + unseen * self.unseen_idf**2 + 1e-12) ** -0.5

    def of_entry(self, row: int) -> QueryWords:
        columns = self.columns[self.starts[row] : self.starts[row + 1]]
        return QueryWords(columns, self.idf[columns] * self.scales[row])

    def cosines(self, query: QueryWords) -> np.ndarray:
        """With every entry."""
        if not len(query.columns):
            return np.zeros(len(self), np.float32)
        if self.census:  # It is asked once.
            return self.cosines_with(query, np.arange(len(self)))
        postings = self._postings
        rows = np.concatenate([postings[column] for column in query.columns.tolist()])
        products = (query.weights * self.idf[query.columns]).repeat(self._counts[query.columns])
        return np.bincount(rows, products, len(self)).astype(np.float32) * self.scales

    def cosines_with(self, query: QueryWords, rows: np.ndarray) -> np.ndarray:
        products = np.zeros(len(self.terms), np.float32)
        products[query.columns] = query.weights * self.idf[query.columns]
        return sums_by_row(products[self._columns_of(rows)], self._sizes[rows]) * self.scales[rows]

    def cosines_among(self, rows: np.ndarray) -> np.ndarray:
        """`float32[len(rows), len(rows)]`."""
        used, places = np.unique(self._columns_of(rows), return_inverse=True)
        dense = np.zeros((len(rows), len(used)), np.float32)
        dense[np.arange(len(rows)).repeat(self._sizes[rows]), places] = self.idf[used][places]
        dense *= self.scales[rows, None]
        return dense @ dense.T

    @cached_property
    def _postings(self) -> list[np.ndarray]:
        """For each column, the entries that have it."""
        rows = np.arange(len(self), dtype=np.int32).repeat(self._sizes)
        return np.split(rows[np.argsort(self.columns, kind="stable")], self._counts.cumsum()[:-1])


def sums_by_row(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    sums, filled = np.zeros(len(sizes), np.float32), sizes > 0
    sums[filled] = np.add.reduceat(values, (sizes.cumsum() - sizes)[filled])
    return sums
