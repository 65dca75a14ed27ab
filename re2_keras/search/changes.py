"""Collects an index's changes, and works them in when that pays.

Every weight of the spelling depends on all the entries, so working in one change costs as much as
working in many. It waits until the changes, or the searches since the last one, are a share of the
entries. Until then `Segments` answers, so neither's amortised time grows with the index.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from re2_keras.results import Result, Where
from re2_keras.search.entries import encode, titled
from re2_keras.search.searcher import BaseSearcher
from re2_keras.search.segments import Entry, Segments, worked_in
from re2_keras.search.sources import NewEntries
from re2_keras.search.stored_index import Details, StoredIndex

_LEAST_TO_SETTLE = 1000
# A search of segments takes about as much longer as it takes to work in so many entries.
_ENTRIES_PER_SEARCH = 300
_ENTRIES_PER_CHANGE = 8


class Revision:
    """An index and the changes since. Its entries never change, so searching threads need no lock.

    Args:
        log: Ids, each with its new entry or `None`. Later revisions append to the same list.
        searched: The latest segments that were made, and how much of the log they have.
    """

    def __init__(
        self,
        base: StoredIndex,
        log: list[tuple[str, Entry | None]],
        searched: tuple[Segments, int] | None = None,
    ) -> None:
        self.base, self._log, self._length = base, log, len(log)
        self._settled = None if log else base
        self._searched, self._searches = searched or (Segments([base.searcher]), 0), 0

    @property
    def has_changes(self) -> bool:
        return self._length > 0

    def changed(
        self, removed: Iterable[str], new: NewEntries | None, details: Details
    ) -> "Revision":
        changes: list[tuple[str, Entry | None]] = [(id, None) for id in removed]
        if new:
            comparer, count = self.base.searcher.comparer, len(new.ids)
            titles, vectors = (
                new.titles or [""] * count,
                np.empty((count, comparer.vector_size), "f"),
            )
            encode(comparer, list(map(titled, titles, new.texts)), None, vectors)
            entries = map(Entry, new.texts, new.labels, titles, new.fields or [{}] * count, vectors)
            changes += zip(new.ids, entries, strict=True)
        # Or changes to an index that is never read would fill the memory.
        if self._length > max(_LEAST_TO_SETTLE, len(self.base.searcher.entries)):
            self.settled()
        if settled := self._settled:
            return Revision(replace(settled, details=details), changes)
        self._log[self._length :] = changes
        return Revision(replace(self.base, details=details), self._log, self._searched)

    def settled(self) -> StoredIndex:
        if self._settled is None:
            searcher = worked_in(self.base.searcher, dict(self._log[: self._length]))
            self._settled = replace(self.base, searcher=searcher)
        return self._settled

    def results(self, queries: Sequence[str], top_k: int, where: Where | None) -> list[Result]:
        self._searches += len(queries)
        due = max(_ENTRIES_PER_SEARCH * self._searches, _ENTRIES_PER_CHANGE * self._length)
        if self._settled or due >= len(self.base.searcher.entries):
            stored = self.settled()
            searchers: Sequence[BaseSearcher] = [stored.searcher]
            results = stored.searcher.results(queries, top_k, stored.threshold, where)
        else:
            segments = self._segments()
            searchers = segments.searchers
            results = [segments.result(query, top_k, where) for query in queries]
        if where and queries:
            searchers[0].filters.tell_of_absent(where, [one.filters for one in searchers[1:]])
        return results

    def _segments(self) -> Segments:
        segments, known = self._searched
        if known < self._length:
            segments = segments.changed(dict(self._log[known : self._length]))
            self._searched = segments, self._length
        return segments
