"""Searches an index together with its latest changes, without working them in.

The changes lie in a few small indexes, each several times as large as the next, so an entry is
moved only a few times. Every one proposes entries for a query. Those are then scored as one tiny
index, whose terms weigh what they do in the whole: the scores are those that a rebuild would give.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from re2_keras.results import Fields, Result, Where
from re2_keras.search.answers import answer_scores
from re2_keras.search.entries import Entries
from re2_keras.search.searcher import BaseSearcher
from re2_keras.search.typos import Corrector
from re2_keras.search.words import Census

_GROWTH = 8
# A segment weighs terms by its own entries, so it proposes more than are wanted.
_SPARE = 1.5


class Entry(NamedTuple):
    text: str
    label: str | None
    title: str
    fields: Fields
    vector: np.ndarray


# Ids, each with its new entry, or `None` if it was removed.
Changes = dict[str, Entry | None]


def worked_in(searcher: BaseSearcher, changes: Changes) -> BaseSearcher:
    """Takes time in proportion to the searcher's entries."""
    comparer, entries, graph = searcher.comparer, searcher.entries, searcher.graph
    kept = np.flatnonzero([id not in changes for id in entries.ids])
    if len(kept) < len(entries):
        entries, graph = entries.subset(kept), graph and graph.subset(kept)
    if new := {id: entry for id, entry in changes.items() if entry}:
        texts, labels, titles, fields, vectors = zip(*new.values(), strict=True)
        entries = entries.extended(
            comparer, list(new), texts, labels, titles, fields, encoded=np.stack(vectors)
        )
    return searcher.build(comparer, searcher.scoring, entries, graph)


@dataclass(frozen=True)
class Segments:
    """Never changed.

    Attributes:
        searchers: The index, and then one for each of `changes`, which hide all earlier entries
            with their ids.
        holders: For each term, how many more entries have it than in the index alone.
        more_entries: Likewise, and so is `more_terms`, which counts the terms of all entries.
    """

    searchers: Sequence[BaseSearcher]
    changes: Sequence[Changes] = ()
    holders: Counter[str] = field(default_factory=Counter)
    more_entries: int = 0
    more_terms: int = 0

    def changed(self, changes: Changes) -> "Segments":
        base = self.searchers[0]
        empty = Entries.empty(base.comparer, type(base.entries.words))
        new = worked_in(type(base)(base.comparer, base.scoring, empty), changes)
        added = list(map(new.entries.words.terms_of, range(len(new.entries))))
        gone = [terms for terms in map(self._terms_of, changes) if terms is not None]
        holders = self.holders.copy()
        holders.update(term for terms in added for term in set(terms))
        holders.subtract(term for terms in gone for term in set(terms))
        searchers, layers = [*self.searchers, new], [*self.changes, changes]
        while len(layers) > 1 and len(layers[-2]) < _GROWTH * len(layers[-1]):
            searchers[-2:] = [worked_in(searchers[-2], layers[-1])]
            layers[-2:] = [layers[-2] | layers[-1]]
        more_terms = self.more_terms + sum(map(len, added)) - sum(map(len, gone))
        more_entries = self.more_entries + len(added) - len(gone)
        return Segments(searchers, layers, holders, more_entries, more_terms)

    def _terms_of(self, id: str) -> list[str] | None:
        newest = max((at for at, some in enumerate(self.changes, 1) if id in some), default=0)
        entries = self.searchers[newest].entries
        row = entries.row_of.get(id)
        return None if row is None else entries.words.terms_of(row)

    def result(self, query: str, top_k: int, where: Where | None) -> Result:
        searchers, base = self.searchers, self.searchers[0]
        base.comparer.tell_of_unread([query])
        names = list(dict.fromkeys(n for one in searchers for n in one.entries.field_names))
        withins = [one.filters.rows(where, names) for one in searchers]
        text = Corrector([one.lexicon for one in searchers], base.comparer.words).corrected(query)
        count = int(_SPARE * max(top_k, base.scoring.shortlist))
        floors, places = dict[int, float](), list[tuple[Entries, int]]()
        lifted = answer_scores([one.answers for one in searchers], text, withins, self._is_live)
        for at, (one, within, own) in enumerate(zip(searchers, withins, lifted, strict=True)):
            for row in sorted({*own, *self._proposed(at, text, count, within)}):
                if row in own:
                    floors[len(places)] = own[row]
                places.append((one.entries, row))
        if not (places and query.strip()):
            return Result(query, None, [])
        searcher = type(base)(base.comparer, base.scoring, self._gathered(places, text))
        searcher.threshold = base.threshold
        [best] = searcher.ranked([text], top_k, False, None)
        return searcher.result(query, searcher.adjusted(text, best, floors, top_k), base.threshold)

    def _is_live(self, segment: int, row: int) -> bool:
        id = self.searchers[segment].entries.ids[row]
        return not any(id in later for later in self.changes[segment:])

    def _proposed(
        self, segment: int, text: str, count: int, within: np.ndarray | None
    ) -> list[int]:
        def live(rows: Iterable[int]) -> list[int]:
            return [row for row in rows if self._is_live(segment, row)]

        searcher, asked = self.searchers[segment], count + count // 4
        everyone = range(len(searcher.entries)) if within is None else within
        while asked < len(everyone):
            if len(rows := live(searcher.shortlisted(text, asked, within).tolist())) >= count:
                return rows[:count]
            asked *= 4
        return live(map(int, everyone))

    def _gathered(self, places: Sequence[tuple[Entries, int]], query: str) -> Entries:
        base = self.searchers[0]
        whole = base.entries.words
        census = Census(
            len(whole) + self.more_entries,
            len(whole.columns) + self.more_terms,
            lambda term: whole.holders_of(term) + self.holders.get(term, 0),
        )
        asked = whole.split(*base.entries.as_split(base.comparer, [query]))
        words = whole.sample([own.words.terms_of(row) for own, row in places], asked, census)
        return Entries.gathered(places, words)
