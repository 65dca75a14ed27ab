"""Measures an index on queries whose relevant entries are known, as BEIR does."""

from collections.abc import Mapping, Sequence

import numpy as np

from re2_keras.data.layouts.beir import Judged
from re2_keras.search.bm25 import BM25
from re2_keras.search.evaluation import share_of
from re2_keras.search.searcher import BaseSearcher
from re2_keras.search.shortlist import highest
from re2_keras.tasks import intervals
from re2_keras.tasks.intervals import Estimate, estimate_of
from re2_keras.utils.console import in_chunks

NDCG, BASELINE = "ndcg_at_10", "bm25_"
# No deeper than the shortlist, or the search would not be the one that users get.
_DEPTHS = 10, 50
_DISCOUNTS = 1 / np.log2(np.arange(10) + 2)


def retrieval_estimates(
    searcher: BaseSearcher, threshold: float, queries: Sequence[Judged]
) -> dict[str, Estimate]:
    """The index's, then BM25's. Only `coverage`, the share that gets a match, has a threshold."""
    entries, texts, depth = searcher.entries, [query.text for query in queries], max(_DEPTHS)
    found = [one for some in in_chunks("Searching", texts) for one in searcher.rank(some, depth)]
    bm25 = entries.words
    if not isinstance(bm25, BM25):
        bm25 = BM25.empty().extended(map(entries.titled, range(len(entries))))
    by_bm25 = [highest(bm25.shares(text), depth) for text in texts]
    estimates = {}
    for prefix, rankings in (("", [rows for rows, _ in found]), (BASELINE, by_bm25)):
        each = [
            measures([entries.ids[row] for row in rows], query.grades)
            for query, rows in zip(queries, rankings, strict=True)
        ]
        for name in each[0]:
            values = np.array([one[name] for one in each])
            interval = intervals.of_mean_share(values)
            estimates[prefix + name] = estimate_of(values.mean(), interval, len(values), "queries")
    answered = [bool(len(scores)) and scores[0] >= threshold for _, scores in found]
    return estimates | {"coverage": share_of(np.array(answered))}


def measures(ids: Sequence[str], grades: Mapping[str, float]) -> dict[str, float]:
    """A gain is the grade itself, as in trec_eval."""
    gains = np.array([grades.get(id, 0) for id in ids])
    recalls = {f"recall_at_{k}": np.count_nonzero(gains[:k]) / len(grades) for k in _DEPTHS}
    return {NDCG: _dcg(gains) / _dcg(np.sort([*grades.values()])[::-1])} | recalls


def _dcg(gains: np.ndarray) -> float:
    return float(gains[: len(_DISCOUNTS)] @ _DISCOUNTS[: len(gains)])
