"""From a query to its passages: shortlist by BM25 and vectors, judge by the reranker.

1. A passage's *prior* is `bm25 * its share of BM25 + vectors * the vectors' cosine`. The
   `shortlist` passages of highest prior are taken, or `top_k` if that is more.
2. The model reads each. The score is the sigmoid of `prior + model * the model's logit + offset`.

With a graph, the priors are those of the passages that it proposes, and of the best by BM25.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from re2_keras.config import Settings
from re2_keras.results import Hit
from re2_keras.search.bm25 import BM25
from re2_keras.search.entries import Entries
from re2_keras.search.searcher import BaseSearcher, BestEntries
from re2_keras.search.shortlist import highest
from re2_keras.spans import answer_span

_QUERIES_AT_ONCE = 128
_SPARE = 4
_SUREST = 1e-6
# Where the model cannot read a pair, BM25's share stands in for its score, from this much.
_LEAST_UNREAD = 0.01


class PassageScoring(Settings):
    """Saved with an index, so that its scores do not move with a release."""

    bm25: NonNegativeFloat
    vectors: NonNegativeFloat
    model: NonNegativeFloat
    offset: float
    shortlist: PositiveInt

    @property
    def words_in_graph(self) -> float:
        """BM25 looks its terms up, which is quick at any size."""
        return 0


# Chosen on the dev queries of SciFact and MS MARCO, and on articles made of the pretraining corpus.
THRESHOLD = 0.15
SCORING = PassageScoring(bm25=4, vectors=1.5, model=0.7, offset=-1.5, shortlist=50)


class PassageSearcher(BaseSearcher):
    baseline = "BM25"
    scoring: PassageScoring
    entries: Entries[BM25]

    def by_words(self, queries: Sequence[str]) -> Iterator[np.ndarray]:
        return map(self.entries.words.shares, queries)

    def shortlisted(self, query: str, count: int, within: np.ndarray | None) -> np.ndarray:
        return next(self._shortlists([query], count, within)).rows

    def ranked(
        self, queries: Sequence[str], top_k: int, whole: bool, within: np.ndarray | None
    ) -> list[BestEntries]:
        scoring, rankings = self.scoring, []
        shortlists = self._shortlists(queries, max(top_k, scoring.shortlist), within)
        for query, (rows, priors) in zip(queries, shortlists, strict=True):
            texts = list(map(self.entries.titled, rows.tolist()))
            shares = (priors / (scoring.bm25 or 1)).clip(_LEAST_UNREAD, 1 - _LEAST_UNREAD)
            judged = self.comparer.alignments_if_read([query] * len(texts), texts, shares)
            judged = judged.astype(float).clip(_SUREST, 1 - _SUREST)
            logits = priors + scoring.model * np.log(judged / (1 - judged)) + scoring.offset
            order = (-logits).argsort(kind="stable")[: None if whole else top_k]
            rankings.append(BestEntries(rows[order], 1 / (1 + np.exp(-logits[order]))))
        return rankings

    def _shortlists(
        self, queries: Sequence[str], count: int, within: np.ndarray | None
    ) -> Iterator[BestEntries]:
        entries, graph, threads = self.entries, self.graph, self.comparer.engine.threads
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            some = queries[start : start + _QUERIES_AT_ONCE]
            vectors, shares = self.comparer.vectors_if_read(some)[0], self.by_words(some)
            if within is not None:
                for own, cosines in zip(shares, vectors @ entries.vectors[within].T, strict=True):
                    places, priors = self._best(own[within], cosines, count)
                    yield BestEntries(within[places], priors)
            elif graph and count < len(entries):
                near = graph.candidates(vectors, (), _SPARE * count, threads)
                for rows, vector, own in zip(near, vectors, shares, strict=True):
                    rows = np.union1d(rows, highest(own, _SPARE * count))
                    places, priors = self._best(own[rows], entries.vectors[rows] @ vector, count)
                    yield BestEntries(rows[places], priors)
            else:
                for own, cosines in zip(shares, vectors @ entries.vectors.T, strict=True):
                    yield self._best(own, cosines, count)

    def _best(self, shares: np.ndarray, cosines: np.ndarray, count: int) -> BestEntries:
        priors = self.scoring.bm25 * shares + self.scoring.vectors * cosines
        places = highest(priors, count)
        return BestEntries(places, priors[places])

    def _hits(self, query: str, best: BestEntries) -> list[Hit]:
        hits = super()._hits(query, best)
        # Read again without their titles, or a window might lie outside the hit's text.
        matches, _ = self.comparer.engine.matches([query] * len(hits), [hit.text for hit in hits])
        return [
            replace(hit, span=answer_span(query, hit.text, match.window))
            for hit, match in zip(hits, matches, strict=True)
        ]
