"""Measures an index on queries whose labels are known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from re2_keras.data.labels import label_key
from re2_keras.search.searcher import BaseSearcher
from re2_keras.tasks import intervals
from re2_keras.tasks.intervals import Estimate, estimate_of
from re2_keras.tasks.metrics import auc
from re2_keras.utils.console import in_chunks

TOP_K = 5
MAIN_METRIC = "top_1_accuracy"


@dataclass(frozen=True)
class Outcomes:
    """What an index answered, for each query. Accuracy ignores the threshold.

    Attributes:
        expected: The label as the index spells it, or `None` where no match is right.
        rows: The best hit's row, or -1 for a blank query.
        places: Of the expected label among the labels found, from 0; `TOP_K` if it is not there.
        by_words: Whether the nearest entry by words alone has the expected label.
    """

    queries: Sequence[str]
    expected: list[str | None]
    answers: list[str | None]
    rows: np.ndarray
    scores: np.ndarray
    places: np.ndarray
    by_words: np.ndarray

    @property
    def in_scope(self) -> np.ndarray:
        return np.array([label is not None for label in self.expected], bool)

    def is_answered(self, threshold: float) -> np.ndarray:
        return (self.scores >= threshold) & (self.rows >= 0)

    def estimates(self, threshold: float) -> dict[str, Estimate]:
        """Those that these queries define."""
        in_scope, answered = self.in_scope, self.is_answered(threshold)
        shares = {
            MAIN_METRIC: self.places[in_scope] == 0,
            f"top_{TOP_K}_accuracy": self.places[in_scope] < TOP_K,
            "coverage": answered[in_scope],
            "match_precision": self.places[answered] == 0,
            "no_match_recall": ~answered[~in_scope],
        }
        found = {name: share_of(each) for name, each in shares.items() if len(each)}
        if in_scope.any() and not in_scope.all():
            area = auc(in_scope, self.scores)
            interval = intervals.of_auc(area, in_scope.sum(), np.sum(~in_scope))
            found["no_match_auc"] = estimate_of(area, interval, len(in_scope), "queries")
        return found


def share_of(is_so: np.ndarray) -> Estimate:
    share = float(is_so.mean())
    return estimate_of(share, intervals.of_share(share, len(is_so)), len(is_so), "queries")


def outcomes_of(
    searcher: BaseSearcher, queries: Sequence[str], labels: Sequence[str | None]
) -> Outcomes:
    """A query without a label, or with one that no entry has, should get no match."""
    entries = searcher.entries
    names = [label or id for label, id in zip(entries.labels, entries.ids, strict=True)]
    exact, alike = set(names), {label_key(name): name for name in set(names)}
    expected = [one if one in exact else alike.get(label_key(one or "")) for one in labels]
    chunks = in_chunks("Searching", queries)
    rankings = [one for some in chunks for one in searcher.rank(some, TOP_K, whole=True)]
    found = [list(dict.fromkeys(names[row] for row in rows))[:TOP_K] for rows, _ in rankings]
    by_words = (names[scores.argmax()] if names else "" for scores in searcher.by_words(queries))
    return Outcomes(
        queries,
        expected,
        answers=[next(iter(some), None) for some in found],
        rows=np.array([rows[0] if len(rows) else -1 for rows, _ in rankings]),
        scores=np.array([scores.max(initial=0) for _, scores in rankings]),
        places=np.array(
            [s.index(one) if one in s else TOP_K for one, s in zip(expected, found, strict=True)]
        ),
        by_words=np.array([a == b for a, b in zip(by_words, expected, strict=True)]),
    )
