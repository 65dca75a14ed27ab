"""A collection's entries, with all that is computed once for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Self, TypeVar

import numpy as np

from re2_keras.data.collection import Collection
from re2_keras.errors import DataError
from re2_keras.results import Fields, Hit
from re2_keras.search.comparer import Comparer
from re2_keras.search.words import TermRows, Words
from re2_keras.text.counts import TokenCounts, say_what_is_lost
from re2_keras.utils.console import counted, in_chunks, say

_Terms = TypeVar("_Terms", bound=TermRows)


@dataclass(frozen=True, eq=False)
class Entries(Generic[_Terms]):
    """Never changed, so a search on another thread sees them before an `add` or after it.

    Attributes:
        titles: What is searched with each text, but is no part of it, such as its headings.
        fields: What is handed back with each text, and is not searched.
        vectors: Zeros for a text that the model cannot read.
    """

    ids: list[str]
    texts: list[str]
    labels: list[str | None]
    titles: list[str]
    fields: list[Fields]
    vectors: np.ndarray
    words: _Terms

    @classmethod
    def empty(cls, comparer: Comparer, terms: type[TermRows] = Words) -> "Entries":
        vectors = np.zeros((0, comparer.vector_size), np.float32)
        return Entries([], [], [], [], [], vectors, terms.empty())

    @classmethod
    def gathered(cls, places: Sequence[tuple["Entries", int]], words: TermRows) -> "Entries":
        """Some rows of several, with their `words`."""
        return Entries(
            [own.ids[row] for own, row in places],
            [own.texts[row] for own, row in places],
            [own.labels[row] for own, row in places],
            [own.titles[row] for own, row in places],
            [own.fields[row] for own, row in places],
            np.stack([own.vectors[row] for own, row in places]),
            words,
        )

    def __len__(self) -> int:
        return len(self.ids)

    def extended(
        self,
        comparer: Comparer,
        ids: Sequence[str],
        texts: Sequence[str],
        labels: Sequence[str | None],
        titles: Sequence[str] = (),
        fields: Sequence[Fields] = (),
        earlier: "Entries | None" = None,
        encoded: np.ndarray | None = None,
    ) -> Self:
        """Uses the vectors of `earlier` entries of the same model, or those `encoded`."""
        titles = titles or [""] * len(texts)
        read = list(map(titled, titles, texts))
        vectors = np.empty((len(self) + len(read), comparer.vector_size), np.float32)
        vectors[: len(self)] = self.vectors
        if encoded is None:
            encode(comparer, read, earlier, vectors[len(self) :])
        else:
            vectors[len(self) :] = encoded
        return type(self)(
            [*self.ids, *ids],
            [*self.texts, *texts],
            [*self.labels, *labels],
            [*self.titles, *titles],
            [*self.fields, *(fields or [{}] * len(texts))],
            vectors,
            self.words.extended(self.as_split(comparer, read)),
        )

    def as_split(self, comparer: Comparer, texts: Sequence[str]) -> Iterable[str]:
        """What `words` takes the terms of."""
        return comparer.spelled(texts) if isinstance(self.words, Words) else texts

    def respelled(self, comparer: Comparer) -> "Entries":
        """Format 1 knew every text by its ids and vector, even one that the model cannot read."""
        if all(text.isascii() or comparer.is_spelled_by_ids(text) for text in self.texts):
            return self
        is_read = np.fromiter(map(comparer.reads, self.texts), bool)
        # The terms keep their columns, by which a graph's sketch goes.
        none = type(self.words)(self.words.terms, self.words.starts[:1], self.words.columns[:0])
        words = none.extended(comparer.spelled(self.texts))
        return replace(self, vectors=self.vectors * is_read[:, None], words=words)

    def titled(self, row: int) -> str:
        """What is searched of an entry."""
        return titled(self.titles[row], self.texts[row])

    def hit(self, row: int, score: float) -> Hit:
        return Hit(self.ids[row], self.texts[row], self.labels[row], score, dict(self.fields[row]))

    def subset(self, rows: np.ndarray) -> Self:
        return type(self)(
            [self.ids[row] for row in rows],
            [self.texts[row] for row in rows],
            [self.labels[row] for row in rows],
            [self.titles[row] for row in rows],
            [self.fields[row] for row in rows],
            self.vectors[rows],
            self.words.subset(rows),
        )

    @cached_property
    def groups(self) -> np.ndarray:
        """For each entry, the first one with its label. One without a label stands alone."""
        first: dict[str, int] = {}
        rows = enumerate(self.labels)
        return np.array([first.setdefault(label, row) if label else row for row, label in rows])

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {id: row for row, id in enumerate(self.ids)}

    @cached_property
    def unread(self) -> np.ndarray:
        return lacks_vector(self.vectors)

    @cached_property
    def field_names(self) -> list[str]:
        return list(dict.fromkeys(name for fields in self.fields for name in fields))

    @cached_property
    def label_count(self) -> int:
        return len(set(filter(None, self.labels)))


def lacks_vector(vectors: np.ndarray) -> np.ndarray:
    """Along the last axis. A model without vectors goes by words anyway, so none is lacking."""
    return np.asarray(~vectors.any(axis=-1) & bool(vectors.shape[-1]))


def titled(title: str, text: str) -> str:
    return f"{title}\n{text}" if title else text


def encode(
    comparer: Comparer, texts: Sequence[str], earlier: Entries | None, vectors: np.ndarray
) -> None:
    new, counts = np.arange(len(texts)), TokenCounts()
    if earlier:
        known = {earlier.titled(row): row for row in range(len(earlier))}
        rows = np.array([known.get(text, -1) for text in texts])
        vectors[rows >= 0], new = earlier.vectors[rows[rows >= 0]], new[rows < 0]
        gone = len(known.keys() - texts)
        say(f"Entries unchanged: {len(texts) - len(new):,}. New: {len(new):,}. Gone: {gone:,}.")
    for some in in_chunks("Encoding", new):
        vectors[some], more = comparer.vectors_if_read([texts[row] for row in some.tolist()])
        counts += more
    comparer.tell_of_unread(texts)
    say_what_is_lost(counts, comparer.engine.max_length)


def rows_with_text(collection: Collection, split: str | None = None) -> list[int]:
    rows, blank = list[int](), list[int]()
    for row in collection.in_split(split):
        (rows if collection.texts[row].strip() else blank).append(row)
    if not rows:
        raise DataError(f"Every text in {collection.name} is empty. Name their column with --text.")
    if blank:
        say(
            f"Warning: {counted(len(blank), 'row')} without a text can match nothing; the first "
            f"is {collection.place(blank[0])} of {collection.name}."
        )
    return rows


def rows_to_index(collection: Collection, split: str | None = None) -> list[int]:
    """An entry without a label is answered with its id, which would pass for one of the labels."""
    rows = rows_with_text(collection, split)
    unanswered = [row for row in rows if collection.labels[row] is None]
    if len(unanswered) in (0, len(rows)):
        return rows
    places = list(dict.fromkeys(map(collection.place, unanswered)))
    more = " and more" if len(places) > 10 else ""
    say(
        f"Warning: left out {counted(len(places), 'row')} of {collection.name} with nothing in the "
        f"column {collection.roles.label}: {', '.join(places[:10])}{more}."
    )
    return [row for row in rows if collection.labels[row] is not None]
