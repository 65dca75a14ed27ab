"""A collection's entries, with all that is computed once for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from re2_keras.data.collection import Collection
from re2_keras.errors import DataError
from re2_keras.results import Hit
from re2_keras.search.comparer import Comparer
from re2_keras.search.words import Words
from re2_keras.text.counts import TokenCounts, say_what_is_lost
from re2_keras.utils.console import counted, in_chunks, say


@dataclass(frozen=True, eq=False)
class Entries:
    """Never changed, so a search on another thread sees them before an `add` or after it."""

    ids: list[str]
    texts: list[str]
    labels: list[str | None]
    vectors: np.ndarray
    words: Words

    @classmethod
    def empty(cls, comparer: Comparer) -> Self:
        return cls([], [], [], np.zeros((0, comparer.vector_size), np.float32), Words.empty())

    def __len__(self) -> int:
        return len(self.ids)

    def extended(
        self,
        comparer: Comparer,
        ids: Sequence[str],
        texts: Sequence[str],
        labels: Sequence[str | None],
    ) -> Self:
        vectors = np.empty((len(self) + len(texts), comparer.vector_size), np.float32)
        vectors[: len(self)] = self.vectors
        spelled, counts, start = list[str](), TokenCounts(), len(self)
        for some in in_chunks("Encoding", texts):
            vectors[start : start + len(some)], more = comparer.vectors(some)
            spelled += comparer.spelled(some)
            counts, start = counts + more, start + len(some)
        say_what_is_lost(counts, comparer.engine.max_length)
        return type(self)(
            [*self.ids, *ids],
            [*self.texts, *texts],
            [*self.labels, *labels],
            vectors,
            self.words.extended(spelled),
        )

    def hit(self, row: int, score: float) -> Hit:
        return Hit(self.ids[row], self.texts[row], self.labels[row], score)

    def subset(self, rows: np.ndarray) -> Self:
        return type(self)(
            [self.ids[row] for row in rows],
            [self.texts[row] for row in rows],
            [self.labels[row] for row in rows],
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
    def label_count(self) -> int:
        return len(set(filter(None, self.labels)))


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
