"""Collects an index's changes, and works them in when it is next read.

Every weight of the spelling depends on all the entries, so working in one change costs as much as
working in many. Until then, a change takes a time that does not depend on the index's size.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from re2_keras.results import Fields
from re2_keras.search.entries import encode, titled
from re2_keras.search.sources import NewEntries
from re2_keras.search.stored_index import Details, StoredIndex

_LEAST_TO_SETTLE = 1000


class _Entry(NamedTuple):
    text: str
    label: str | None
    title: str
    fields: Fields
    vector: np.ndarray


class Revision:
    """An index and the changes since. Never changed, so that searching threads need no lock.

    Args:
        log: Ids, each with its new entry or `None`. Later revisions append to the same list.
    """

    def __init__(self, base: StoredIndex, log: list[tuple[str, _Entry | None]]) -> None:
        self.base, self._log, self._length = base, log, len(log)
        self._settled = None if log else base

    @property
    def has_changes(self) -> bool:
        return self._length > 0

    def changed(
        self, removed: Iterable[str], new: NewEntries | None, details: Details
    ) -> "Revision":
        changes: list[tuple[str, _Entry | None]] = [(id, None) for id in removed]
        if new:
            comparer, count = self.base.searcher.comparer, len(new.ids)
            titles, vectors = (
                new.titles or [""] * count,
                np.empty((count, comparer.vector_size), "f"),
            )
            encode(comparer, list(map(titled, titles, new.texts)), None, vectors)
            entries = map(
                _Entry, new.texts, new.labels, titles, new.fields or [{}] * count, vectors
            )
            changes += zip(new.ids, entries, strict=True)
        # Or changes to an index that is never read would fill the memory.
        if self._length > max(_LEAST_TO_SETTLE, len(self.base.searcher.entries)):
            self.settled()
        if settled := self._settled:
            return Revision(replace(settled, details=details), changes)
        self._log[self._length :] = changes
        return Revision(replace(self.base, details=details), self._log)

    def settled(self) -> StoredIndex:
        if self._settled is None:
            self._settled = self._worked_in(dict(self._log[: self._length]))
        return self._settled

    def _worked_in(self, changes: dict[str, _Entry | None]) -> StoredIndex:
        searcher = self.base.searcher
        comparer, entries, graph = searcher.comparer, searcher.entries, searcher.graph
        kept = np.flatnonzero([id not in changes for id in entries.ids])
        if len(kept) < len(entries):
            entries, graph = entries.subset(kept), graph and graph.subset(kept)
        if new := {id: entry for id, entry in changes.items() if entry}:
            texts, labels, titles, fields, vectors = zip(*new.values(), strict=True)
            entries = entries.extended(
                comparer, list(new), texts, labels, titles, fields, encoded=np.stack(vectors)
            )
        return replace(
            self.base, searcher=searcher.build(comparer, searcher.scoring, entries, graph)
        )
