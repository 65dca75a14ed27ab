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
Where the model cannot read the query or the entry, their similarity stands in for its score.

`export/search.py` takes the same steps in TensorFlow ops, and a test holds its hits equal to these.
Only the engine then lowers the scores of small talk, and those that a `Veto` is against.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from re2_keras.config import Settings
from re2_keras.search.comparer import Comparer
from re2_keras.search.entries import Entries
from re2_keras.search.graph import Graph
from re2_keras.search.searcher import BaseSearcher, BestEntries, Share
from re2_keras.search.shortlist import Nearest, Shortlist
from re2_keras.search.small_talk import is_small_talk, says_nothing
from re2_keras.search.veto import Veto
from re2_keras.search.words import Words

_ROUNDING = 1e-5
# Most queries have an entry so far over a veto's bar that the others need not be weighed.
_CLEARLY_OVER = 0.15
# What is left of the scores of small talk whose best entry is none. It is under any default bar.
_LEFT_TO_SMALL_TALK = 0.2


class Scoring(Settings):
    """Saved with an index, so that its scores do not move with a release."""

    words: Share
    support: Share
    alignment: Share
    ridge: PositiveFloat = 0.5
    shortlist: PositiveInt = 40
    judged: PositiveInt
    veto: Veto | None = None

    @classmethod
    def for_model(cls, comparer: Comparer, *, labelled: bool, is_foreign: bool = False) -> Self:
        """`is_foreign` says that the entries are in another language than a pretrained model's."""
        if is_foreign:
            own = cls.for_model(comparer, labelled=labelled)
            return own.model_copy(update={"words": 0.7, "alignment": 0.25})
        words = 0.3 if comparer.vector_size else 1.0
        if labelled:
            # Fine-tuning on paraphrases makes the scores sharp, and the vectors good.
            config = comparer.model.manifest.config
            alignment = 0.1 if config.pretrained and config.paraphrases else 0.25
            return cls(words=words, support=0.45, alignment=alignment, judged=5)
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
    """The labels to judge, by falling prior.

    Attributes:
        places: Where in the shortlist each one's nearest entry is.
        members: Where all their entries are, label by label. `labels` numbers each one's label.
    """

    nearest: Nearest
    places: np.ndarray
    priors: np.ndarray
    members: np.ndarray
    labels: np.ndarray

    def entry_scores(self, label_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of these labels' entries, and their scores by step 5."""
        rows, similarities = self.nearest
        lifts = label_scores - similarities[self.places]
        return rows[self.members], lifts[self.labels] + similarities[self.members]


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

    def shortlisted(self, query: str, count: int, within: np.ndarray | None) -> np.ndarray:
        return self.nearest([query], count, within)[0].rows

    def adjusted(
        self, query: str, best: BestEntries, floors: dict[int, float], count: int | None
    ) -> BestEntries:
        if len(best.rows) and says_nothing(query) and not self._has_small_talk(best.rows[0]):
            best = BestEntries(best.rows, _LEFT_TO_SMALL_TALK * best.scores)
        return super().adjusted(query, best, floors, count)

    def _has_small_talk(self, row: int) -> bool:
        """Whether the entry is, or a fair share of its label's are."""
        groups, texts = self.entries.groups, self.entries.texts
        others = np.flatnonzero(groups == groups[row])[: self.scoring.shortlist].tolist()
        return is_small_talk(texts[row]) or 5 * sum(is_small_talk(texts[r]) for r in others) >= len(
            others
        )

    def ranked(
        self, queries: Sequence[str], top_k: int, whole: bool, within: np.ndarray | None
    ) -> list[BestEntries]:
        vectors, _ = self.comparer.vectors_if_read(queries)
        found = self.nearest(queries, max(top_k, self.scoring.shortlist), within, vectors)
        rankings = self.judge(queries, found, top_k, whole=whole)
        if not (veto := self.scoring.veto):
            return rankings
        evidence = map(partial(self._evidence, veto), queries, vectors, found)
        return [
            BestEntries(rows, veto.capped(scores, own))
            for (rows, scores), own in zip(rankings, evidence, strict=True)
        ]

    def _evidence(self, veto: Veto, query: str, old: np.ndarray, nearest: Nearest) -> float:
        """Steps 2 and 3 on the same shortlist, but with the pretrained model's vectors."""
        scoring = self.scoring
        rows, similarities = (part[: scoring.shortlist] for part in nearest)
        new, first = veto.vector_of_query(query), int(rows[0])
        change = veto.vector_of_entry(self.entries.titled(first)) @ new
        change -= self.entries.vectors[first] @ old
        if similarities[0] + (1 - scoring.words) * change >= veto.bar + _CLEARLY_OVER:
            return veto.bar
        news = np.array([veto.vector_of_entry(self.entries.titled(row)) for row in rows.tolist()])
        olds = self.entries.vectors[rows]
        similarities = similarities + (1 - scoring.words) * (news @ new - olds @ old)
        gram = self.shortlist.among(rows) + (1 - scoring.words) * (news @ news.T - olds @ olds.T)
        gram.flat[:: len(gram) + 1] += scoring.ridge
        _, labels = np.unique(self.entries.groups[rows], return_inverse=True)
        support = np.bincount(labels, np.linalg.solve(gram, similarities)).clip(0, 1)[labels]
        return float(np.max((1 - scoring.support) * similarities + scoring.support * support))

    def is_plain(self, query: str) -> bool:
        if (veto := self.scoring.veto) and query.strip():
            [nearest] = self.nearest([query], self.scoring.shortlist)
            [vector], _ = self.comparer.vectors_if_read([query])
            if self._evidence(veto, query, vector, nearest) < veto.bar:
                return False
        return super().is_plain(query) and not (query.strip() and says_nothing(query))

    def nearest(
        self,
        texts: Sequence[str],
        count: int,
        within: np.ndarray | None = None,
        vectors: np.ndarray | None = None,
    ) -> list[Nearest]:
        words = list(map(self.entries.words.query, self.comparer.spelled(texts)))
        if vectors is None:
            vectors, _ = self.comparer.vectors_if_read(texts)
        return list(self.shortlist.nearest(vectors, words, count, within=within))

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
        alignments = self.comparer.alignments_if_read(
            [query for query, rows in zip(queries, judged, strict=True) for _ in rows],
            [self.entries.texts[row] for rows in judged for row in rows],
            np.concatenate([[], *(pool.nearest.similarities[pool.places] for pool in pools)]),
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
        nearest, places, priors, members, labels = pool
        _, least = pool.entry_scores(priors)
        if len(least) <= top_k:
            return pool
        least.sort()
        count = np.count_nonzero(priors >= least[-top_k] - self.scoring.alignment - _ROUNDING)
        end = labels.searchsorted(count)
        return _Pooled(nearest, places[:count], priors[:count], members[:end], labels[:end])

    def _pooled(self, nearest: Nearest, count: int) -> _Pooled:
        scoring, (rows, similarities) = self.scoring, nearest
        number_of, numbers, by_label = dict[int, int](), list[int](), list[list[int]]()
        for place, group in enumerate(self.entries.groups[rows].tolist()):
            if (number := number_of.setdefault(group, len(by_label))) == len(by_label):
                by_label.append([])
            by_label[number].append(place)
            numbers.append(number)
        places = np.array([members[0] for members in by_label])
        support: Any = 0
        if scoring.support:
            # A larger `top_k` lengthens the shortlist, but must not move the scores.
            gram = self.shortlist.among(rows[: scoring.shortlist])
            gram.flat[:: len(gram) + 1] += scoring.ridge
            weights = np.linalg.solve(gram, similarities[: len(gram)])
            support = np.bincount(numbers[: len(gram)], weights, len(places)).clip(0, 1)
        priors = scoring.prior(similarities[places], support)
        best = (-priors).argsort(kind="stable")[:count]
        judged = [by_label[number] for number in best.tolist()]
        members = np.array([place for some in judged for place in some])
        labels = np.array([label for label, some in enumerate(judged) for _ in some])
        return _Pooled(nearest, places[best], priors[best], members, labels)
