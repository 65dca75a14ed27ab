"""What every kind of index does alike: it keeps entries, and turns rankings into results."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from re2_keras.results import Hit, Result, Where
from re2_keras.search.answers import Answers, answer_scores
from re2_keras.search.comparer import Comparer
from re2_keras.search.entries import Entries
from re2_keras.search.filters import Filters
from re2_keras.search.graph import Graph
from re2_keras.search.typos import Corrector, Lexicon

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

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.entries)

    @cached_property
    def answers(self) -> Answers:
        return Answers(self.entries, self.comparer.words)

    @cached_property
    def filters(self) -> Filters:
        return Filters(self.entries)

    @cached_property
    def _corrector(self) -> Corrector:
        return Corrector([self.lexicon], self.comparer.words)

    def corrected(self, query: str) -> str:
        return self._corrector.corrected(query)

    def is_plain(self, query: str) -> bool:
        """Whether the query needs none of the steps that an export lacks."""
        [floors] = answer_scores([self.answers], query, [None])
        is_as_typed = self.comparer.is_spelled_by_ids(query) and self.corrected(query) == query
        return is_as_typed and not floors

    def results(
        self, queries: Sequence[str], top_k: int, threshold: float, where: Where | None = None
    ) -> list[Result]:
        self.comparer.tell_of_unread(queries)
        rankings = self.rank(queries, top_k, where=where)
        return list(map(self.result, queries, rankings, repeat(threshold)))

    def result(self, query: str, best: BestEntries, threshold: float) -> Result:
        hits = self._hits(query, best)
        if not hits or hits[0].score < threshold:
            return Result(query, None, hits)
        # Among answers, an id would pass for one.
        return Result(query, hits[0].label if self.entries.label_count else hits[0].id, hits)

    def rank(
        self,
        queries: Sequence[str],
        top_k: int = 1,
        *,
        whole: bool = False,
        where: Where | None = None,
    ) -> list[BestEntries]:
        """The `top_k` hits, or the `whole` of what was judged. A blank has none."""
        within = self.filters.rows(where)
        count = len(self.entries if within is None else within)
        rankings = [BestEntries(np.zeros(0, int), np.zeros(0))] * len(queries)
        asked = [at for at, query in enumerate(queries) if query.strip() and count]
        for start in range(0, len(asked), _QUERIES_AT_ONCE):
            places = asked[start : start + _QUERIES_AT_ONCE]
            texts = [self.corrected(queries[at]) for at in places]
            found = self.ranked(texts, top_k, whole, within)
            for at, text, best in zip(places, texts, found, strict=True):
                [floors] = answer_scores([self.answers], text, [within])
                rankings[at] = self.adjusted(text, best, floors, None if whole else top_k)
        return rankings

    def adjusted(
        self, query: str, best: BestEntries, floors: dict[int, float], count: int | None
    ) -> BestEntries:
        """`floors` are the least scores of some rows, from `answer_scores`."""
        if floors and 0 < self.threshold <= (top := best.scores.max(initial=0)):
            floors = {row: min(floor, float(top)) for row, floor in floors.items()}
        return _lifted(best, floors, count) if floors else best

    @abstractmethod
    def shortlisted(self, query: str, count: int, within: np.ndarray | None) -> np.ndarray:
        """The rows that `ranked` would judge, the likeliest first."""

    @abstractmethod
    def by_words(self, queries: Sequence[str]) -> Iterator[np.ndarray]:
        """For each query, every entry's score without the model."""

    @abstractmethod
    def ranked(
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
