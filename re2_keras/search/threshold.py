"""Chooses the score under which a query has no match."""

from collections.abc import Sequence

import numpy as np

from re2_keras.search import passages
from re2_keras.search.scoring import Searcher
from re2_keras.search.searcher import BaseSearcher
from re2_keras.search.shortlist import Nearest

_SAMPLE = 400
_BOUNDS = 0.3, 0.55


def calibrate(searcher: BaseSearcher, off_topic: Sequence[str]) -> float:
    """Entries stand in for queries: without itself, one is in scope; without its label, not."""
    if off_topic:
        scores = [ranking.scores[0] for ranking in searcher.rank(off_topic)]
        return round(float(np.quantile(scores, 0.95)), 3)
    if not isinstance(searcher, Searcher):
        return passages.THRESHOLD  # A passage is no stand-in for a query.
    if searcher.scoring.alignment == 1 and searcher.comparer.threshold is not None:
        return searcher.comparer.threshold
    in_scope, strangers = _held_out_scores(searcher)
    bars = [_BOUNDS[1]]
    if len(in_scope):
        bars.append(np.quantile(in_scope, 0.05))
    if len(strangers):
        bars.append(np.median(strangers))
    return round(float(max(_BOUNDS[0], min(bars))), 3)


def _held_out_scores(searcher: Searcher) -> tuple[np.ndarray, np.ndarray]:
    entries, size = searcher.entries, searcher.scoring.shortlist
    sample = np.random.default_rng(0).permutation(len(entries))[:_SAMPLE]
    texts = [entries.texts[row] for row in sample]
    shortlists = searcher.nearest(texts, 3 * size)
    has_others = np.bincount(entries.groups)[entries.groups] > 1

    def best_scores(kept: list[np.ndarray]) -> np.ndarray:
        asked = [at for at, mask in enumerate(kept) if mask.any()]
        found = [Nearest(*(part[kept[at]][:size] for part in shortlists[at])) for at in asked]
        return np.array([r.scores[0] for r in searcher.judge([texts[at] for at in asked], found)])

    pairs = [(row, nearest.rows) for row, nearest in zip(sample, shortlists, strict=True)]
    return (
        best_scores([(rows != row) & has_others[row] for row, rows in pairs]),
        best_scores([entries.groups[rows] != entries.groups[row] for row, rows in pairs]),
    )
