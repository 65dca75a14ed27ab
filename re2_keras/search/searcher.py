"""What every kind of index does alike: it keeps entries, and turns rankings into results."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from re2_keras.results import Hit, Result, Where
from re2_keras.search.answers import Answers
from re2_keras.search.comparer import Comparer
from re2_keras.search.entries import Entries
from re2_keras.search.filters import Filters
from re2_keras.search.graph import Graph
from re2_keras.search.typos import Corrector

Share = Annotated[float, Field(ge=0, le=1)]

# Up to so many entries, every one is compared with the query.
EXACT_UP_TO = 20_000
_QUERIES_AT_ONCE = 512


class BestEntries(NamedTuple):
    """Entries, best first."""

    rows: np.ndarray
    scores: np.ndarray


class BaseSearcher(ABC):
    """Without a graph, the shortlist is exact. `baseline` names the method of `by_words`."""

    baseline: str
    # No word of an answer lifts an entry over one that reaches this. 0 is no threshold.
    threshold = 0.0

    def __init__(
        self, comparer: Comparer, scoring: Any, entries: Entries, graph: Graph | None = None
    ) -> None:
        self.comparer, self.scoring, self.entries, self.graph = comparer, scoring, entries, graph

    @classmethod
    def build(
        cls, comparer: Comparer, scoring: Any, entries: Entries, graph: Graph | None = None
    ) -> Self:
        """With a graph if the entries are many. `graph` is one of the first entries, if any."""
        threads, words = comparer.engine.threads, scoring.words_in_graph
        if len(entries) <= EXACT_UP_TO or not (words or comparer.vector_size):
            graph = None
        elif graph:
            graph = graph.extended(entries, threads)
        else:
            graph = Graph.build(entries, words, threads)
        return cls(comparer, scoring, entries, graph)

    def subset(self, rows: np.ndarray) -> Self:
        """`rows` rise."""
        graph = self.graph and self.graph.subset(rows)
        return self.build(self.comparer, self.scoring, self.entries.subset(rows), graph)

    @cached_property
    def _corrector(self) -> Corrector:
        return Corrector(self.entries, self.comparer)

    @cached_property
    def _answers(self) -> Answers:
        return Answers(self.entries, self.comparer.words)

    @cached_property
    def _filters(self) -> Filters:
        return Filters(self.entries)

    def corrected(self, query: str) -> str:
        return self._corrector.corrected(query)

    def is_plain(self, query: str) -> bool:
        """Whether the query needs none of the steps that an export lacks."""
        is_read = self.comparer.reads(query)
        return is_read and self.corrected(query) == query and not self._answers.scores(query)

    def results(
        self, queries: Sequence[str], top_k: int, threshold: float, where: Where | None = None
    ) -> list[Result]:
        self.comparer.tell_of_unread(queries)
        results = []
        for query, best in zip(queries, self.rank(queries, top_k, where=where), strict=True):
            hits = self._hits(query, best)
            is_match = bool(hits) and hits[0].score >= threshold
            results.append(Result(query, (hits[0].label or hits[0].id) if is_match else None, hits))
        return results

    def rank(
        self,
        queries: Sequence[str],
        top_k: int = 1,
        *,
        whole: bool = False,
        where: Where | None = None,
    ) -> list[BestEntries]:
        """The `top_k` hits, or the `whole` of what was judged. A blank has none."""
        within = self._filters.rows(where)
        count = len(self.entries if within is None else within)
        rankings = [BestEntries(np.zeros(0, int), np.zeros(0))] * len(queries)
        asked = [at for at, query in enumerate(queries) if query.strip() and count]
        for start in range(0, len(asked), _QUERIES_AT_ONCE):
            places = asked[start : start + _QUERIES_AT_ONCE]
            texts = [self.corrected(queries[at]) for at in places]
            found = self._ranked(texts, top_k, whole, within)
            for at, text, best in zip(places, texts, found, strict=True):
                floors = self._answers.scores(text, within)
                if floors and 0 < self.threshold <= (top := best.scores.max(initial=0)):
                    floors = {row: min(floor, float(top)) for row, floor in floors.items()}
                rankings[at] = _lifted(best, floors, None if whole else top_k) if floors else best
        return rankings

    @abstractmethod
    def by_words(self, queries: Sequence[str]) -> Iterator[np.ndarray]:
        """For each query, every entry's score without the model."""

    @abstractmethod
    def _ranked(
        self, queries: Sequence[str], top_k: int, whole: bool, within: np.ndarray | None
    ) -> list[BestEntries]:
        """`within` are the only rows to search, if there is a filter."""

    def _hits(self, query: str, best: BestEntries) -> list[Hit]:
        return list(map(self.entries.hit, best.rows.tolist(), best.scores.tolist()))


def _lifted(best: BestEntries, floors: dict[int, float], count: int | None) -> BestEntries:
    scores = dict(zip(best.rows.tolist(), best.scores.tolist(), strict=True))
    scores |= {row: max(floor, scores.get(row, 0)) for row, floor in floors.items()}
    rows = sorted(scores, key=lambda row: -scores[row])[:count]
    return BestEntries(np.array(rows), np.array([scores[row] for row in rows]))
