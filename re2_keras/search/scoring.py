"""From a query to its hits: shortlist, pool by label, judge by alignment.

1. The `shortlist` entries of highest similarity are taken (see `Shortlist`).
2. Ridge regression writes the query as a weighted sum of them. A label's *support* is the sum of
   its entries' weights, clipped to 0..1. So entries that say the same count once, and entries
   that each share a part of the query add up.
3. A label's *prior* is `(1 - support - alignment) * its best similarity + support * its support`.
4. The model aligns the query with the nearest entry of each of the `judged` labels of highest
   prior. A label's score is `prior + alignment * the model's score`.
5. An entry of those labels scores what its label does, less the amount by which its similarity
   is under the label's best. The hits are the highest, and then scores are clipped to 0..1.

An entry without a label is a label of its own. A `top_k` above `shortlist` or `judged` raises it.
A label is not aligned if even a perfect alignment would give it no hit, which changes no result.

`export/search.py` takes the same steps in TensorFlow ops, and a test holds its hits equal to these.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from re2_keras.config import Settings
from re2_keras.search.comparer import Comparer
from re2_keras.search.entries import Entries
from re2_keras.search.graph import Graph
from re2_keras.search.searcher import BaseSearcher, BestEntries, Share
from re2_keras.search.shortlist import Nearest, Shortlist
from re2_keras.search.words import Words

_ROUNDING = 1e-5


class Scoring(Settings):
    """Saved with an index, so that its scores do not move with a release."""

    words: Share
    support: Share
    alignment: Share
    ridge: PositiveFloat = 0.5
    shortlist: PositiveInt = 40
    judged: PositiveInt

    @classmethod
    def for_model(cls, comparer: Comparer, *, labelled: bool) -> Self:
        words = 0.3 if comparer.vector_size else 1.0
        if labelled:
            # Fine-tuning on paraphrases makes the scores sharp, and the vectors good.
            config = comparer.model.manifest.config
            alignment = 0.1 if config.pretrained and config.paraphrases else 0.25
            return cls(words=words, support=0.45, alignment=alignment, judged=5)
        return cls.for_duplicates(comparer)

    @classmethod
    def for_duplicates(cls, comparer: Comparer) -> Self:
        words = 0.3 if comparer.vector_size else 1.0
        if comparer.threshold is None:
            return cls(words=words, support=0, alignment=0.5, judged=10)
        # A model that learned the user's own "same or not" has the last word.
        return cls(words=words, support=0, alignment=1, judged=20)

    @property
    def words_in_graph(self) -> float:
        return self.words

    # Plain arithmetic, which takes an export's tensors as well as arrays.
    def prior(self, similarity: Any, support: Any) -> Any:
        return (1 - self.support - self.alignment) * similarity + self.support * support

    def label_score(self, prior: Any, alignment: Any) -> Any:
        return prior + self.alignment * alignment


class _Pooled(NamedTuple):
    """`places` are those in the shortlist of each judged label's nearest entry."""

    nearest: Nearest
    members: np.ndarray
    places: np.ndarray
    priors: np.ndarray

    def entry_scores(self, label_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of these labels' entries, and their scores by step 5."""
        (rows, similarities), (label, entry) = self.nearest, self.members.nonzero()
        return rows[entry], (label_scores - similarities[self.places])[label] + similarities[entry]


class Searcher(BaseSearcher):
    baseline = "TF-IDF"
    scoring: Scoring
    entries: Entries[Words]

    def __init__(
        self, comparer: Comparer, scoring: Scoring, entries: Entries, graph: Graph | None = None
    ) -> None:
        super().__init__(comparer, scoring, entries, graph)
        self.shortlist = Shortlist(entries, scoring.words, graph, comparer.engine.threads)

    def by_words(self, queries: Sequence[str]) -> Iterator[np.ndarray]:
        words = self.entries.words
        return map(words.cosines, map(words.query, self.comparer.spelled(queries)))

    def _ranked(self, queries: Sequence[str], top_k: int, whole: bool) -> list[BestEntries]:
        found = self.nearest(queries, max(top_k, self.scoring.shortlist))
        return self.judge(queries, found, top_k, whole=whole)

    def nearest(self, texts: Sequence[str], count: int) -> list[Nearest]:
        words = list(map(self.entries.words.query, self.comparer.spelled(texts)))
        return list(self.shortlist.nearest(self.comparer.vectors(texts)[0], words, count))

    def judge(
        self,
        queries: Sequence[str],
        shortlists: Sequence[Nearest],
        top_k: int = 1,
        *,
        whole: bool = False,
    ) -> list[BestEntries]:
        pools = [self._pooled(nearest, max(top_k, self.scoring.judged)) for nearest in shortlists]
        if not whole:
            pools = [self._contenders(pool, top_k) for pool in pools]
        judged = [pool.nearest.rows[pool.places].tolist() for pool in pools]
        alignments = self.comparer.alignments(
            [query for query, rows in zip(queries, judged, strict=True) for _ in rows],
            [self.entries.texts[row] for rows in judged for row in rows],
        )
        rankings, start = [], 0
        for pool in pools:
            own = alignments[start : start + len(pool.places)]
            start += len(own)
            rows, scores = pool.entry_scores(self.scoring.label_score(pool.priors, own))
            order = (-scores).argsort(kind="stable")[: None if whole else top_k]
            rankings.append(BestEntries(rows[order], scores[order].clip(0, 1)))
        return rankings

    def _contenders(self, pool: _Pooled, top_k: int) -> _Pooled:
        """The labels that an alignment of 1 would lift over `top_k` entries with one of 0."""
        nearest, members, places, priors = pool
        _, least = pool.entry_scores(priors)
        if len(least) <= top_k:
            return pool
        least.sort()
        count = np.count_nonzero(priors >= least[-top_k] - self.scoring.alignment - _ROUNDING)
        return _Pooled(nearest, members[:count], places[:count], priors[:count])

    def _pooled(self, nearest: Nearest, count: int) -> _Pooled:
        scoring, (rows, similarities) = self.scoring, nearest
        groups = self.entries.groups[rows]
        same = groups[:, None] == groups
        (places,) = (same.argmax(axis=1) == np.arange(len(rows))).nonzero()
        support = 0
        if scoring.support:
            # A larger `top_k` lengthens the shortlist, but must not move the scores.
            gram = self.shortlist.among(rows[: scoring.shortlist])
            gram.flat[:: len(gram) + 1] += scoring.ridge
            weights = np.linalg.solve(gram, similarities[: len(gram)])
            support = (same[places, : len(gram)] @ weights).clip(0, 1)
        priors = scoring.prior(similarities[places], support)
        best = (-priors).argsort(kind="stable")[:count]
        return _Pooled(nearest, same[places[best]], places[best], priors[best])
