"""A collection's entries, with all that is computed once for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from re2_keras.search.encoder import Encoder
from re2_keras.search.words import Words
from re2_keras.text.counts import say_what_is_lost


@dataclass(frozen=True, eq=False)
class Entries:
    """Never changed, so a search on another thread sees them before an `add` or after it."""

    ids: list[str]
    texts: list[str]
    labels: list[str | None]
    vectors: np.ndarray
    words: Words

    @classmethod
    def empty(cls, encoder: Encoder) -> Self:
        return cls([], [], [], np.zeros((0, encoder.vector_size), np.float32), Words.empty())

    def __len__(self) -> int:
        return len(self.ids)

    def extended(
        self,
        encoder: Encoder,
        ids: Sequence[str],
        texts: Sequence[str],
        labels: Sequence[str | None],
    ) -> Self:
        vectors, counts = encoder.vectors(texts)
        say_what_is_lost(counts, encoder.engine.max_length)
        return type(self)(
            [*self.ids, *ids],
            [*self.texts, *texts],
            [*self.labels, *labels],
            np.concatenate([self.vectors, vectors]) if len(self) else vectors,
            self.words.extended(encoder.spelled(texts)),
        )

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
