"""What every kind of index does alike: it keeps entries, and turns rankings into results."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from re2_keras.results import Hit, Result
from re2_keras.search.comparer import Comparer
from re2_keras.search.entries import Entries
from re2_keras.search.graph import Graph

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
        entries = self.entries if len(rows) == len(self.entries) else self.entries.subset(rows)
        return self.build(
            self.comparer, self.scoring, entries, self.graph and self.graph.subset(rows)
        )

    def results(self, queries: Sequence[str], top_k: int, threshold: float) -> list[Result]:
        results = []
        for query, best in zip(queries, self.rank(queries, top_k), strict=True):
            hits = self._hits(query, best)
            is_match = bool(hits) and hits[0].score >= threshold
            results.append(Result(query, (hits[0].label or hits[0].id) if is_match else None, hits))
        return results

    def rank(
        self, queries: Sequence[str], top_k: int = 1, *, whole: bool = False
    ) -> list[BestEntries]:
        """The `top_k` hits, or the `whole` of what was judged. A blank has none."""
        rankings = [BestEntries(np.zeros(0, int), np.zeros(0))] * len(queries)
        asked = [at for at, query in enumerate(queries) if query.strip() and len(self.entries)]
        for start in range(0, len(asked), _QUERIES_AT_ONCE):
            places = asked[start : start + _QUERIES_AT_ONCE]
            found = self._ranked([queries[at] for at in places], top_k, whole)
            for at, ranking in zip(places, found, strict=True):
                rankings[at] = ranking
        return rankings

    @abstractmethod
    def by_words(self, queries: Sequence[str]) -> Iterator[np.ndarray]:
        """For each query, every entry's score without the model."""

    @abstractmethod
    def _ranked(self, queries: Sequence[str], top_k: int, whole: bool) -> list[BestEntries]: ...

    def _hits(self, query: str, best: BestEntries) -> list[Hit]:
        return list(map(self.entries.hit, best.rows.tolist(), best.scores.tolist()))
