"""A verdict for every row of a file: its cluster of duplicates, or its match in another file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from re2_keras.data.collection import Collection
from re2_keras.data.pair import Pair, text_key
from re2_keras.data.task_choice import is_match
from re2_keras.errors import UsageError
from re2_keras.search.comparer import Comparer
from re2_keras.search.duplicates import (
    cluster,
    default_threshold,
    find_links,
    pair_scores,
    threshold_for,
)
from re2_keras.search.entries import Entries, rows_with_text
from re2_keras.search.evaluation import share_of
from re2_keras.search.scoring import Scoring, Searcher
from re2_keras.utils.console import counted, in_chunks, say


@dataclass(frozen=True)
class Aim:
    """A threshold, or else a precision: on `examples`, or by the model's own probabilities."""

    threshold: float | None = None
    precision: float | None = None
    examples: Sequence[Pair] = ()

    def check(self, comparer: Comparer) -> None:
        if self.examples:
            self._truth(comparer)
        elif self.precision is not None and comparer.threshold is None:
            raise UsageError(
                "This model's scores are not probabilities, so --precision needs labels. Add "
                "--pairs FILE, or pass a --model that was trained on such pairs."
            )

    def before_scoring(self, searcher: Searcher) -> float:
        if self.precision is None or not self.examples:
            return default_threshold(searcher) if self.threshold is None else self.threshold
        texts = [text for pair in self.examples for text in pair[:2]]
        start, truth = len(searcher.entries), self._truth(searcher.comparer)
        entries = searcher.entries.extended(searcher.comparer, texts, texts, [None] * len(texts))
        pairs = np.arange(start, len(entries)).reshape(-1, 2)
        scores = pair_scores(Searcher(searcher.comparer, searcher.scoring, entries), pairs)
        threshold = threshold_for(self.precision, scores, truth)
        reached = share_of(truth[scores >= threshold])
        say(
            f"On the labelled pairs, a threshold of {threshold:.3f} has a precision of "
            f"{reached.value:.3f} (95% interval {reached.interval}), and finds "
            f"{np.mean(scores[truth] >= threshold):.1%} of the duplicates."
        )
        return threshold

    def after_scoring(self, threshold: float, scores: np.ndarray) -> float:
        if self.precision is None or self.examples:
            return threshold
        return threshold_for(self.precision, scores, scores)

    def _truth(self, comparer: Comparer) -> np.ndarray:
        positive = comparer.model.manifest.task.pointwise.positive
        return np.array(is_match(self.examples, "--pairs", positive))


def cluster_rows(comparer: Comparer, rows: Collection, aim: Aim) -> Iterator[dict[str, Any]]:
    """Clusters count from 1, in the order of their first rows."""
    aim.check(comparer)
    searcher, kept = _searcher(comparer, rows)
    threshold = aim.before_scoring(searcher)
    links = find_links(searcher, threshold)
    threshold = aim.after_scoring(threshold, links.scores)
    found = cluster(searcher, links, threshold)
    firsts, matches, scores = np.arange(len(rows)), np.full(len(rows), -1), np.zeros(len(rows))
    firsts[kept], matches[kept], scores[kept] = kept[found.firsts], found.matches, found.scores
    _, numbers, sizes = np.unique(firsts, return_inverse=True, return_counts=True)
    say(
        f"From a score of {threshold:.3g}, {sizes[sizes > 1].sum():,} of "
        f"{counted(len(rows), 'row')} have a duplicate, in "
        f"{counted(len(sizes[sizes > 1]), 'cluster')}."
    )
    ids = searcher.entries.ids
    return (
        {"cluster": int(number) + 1, "match": ids[row] if row >= 0 else None, "score": float(score)}
        for number, row, score in zip(numbers, matches, scores, strict=True)
    )


def match_rows(
    comparer: Comparer, rows: Collection, others: Collection, aim: Aim
) -> Iterator[dict[str, Any]]:
    """Several rows may have one match. A row without any has its best candidate's score."""
    aim.check(comparer)
    rows_with_text(rows)
    searcher, _ = _searcher(comparer, others)
    entries, threshold = searcher.entries, aim.before_scoring(searcher)
    searcher = Searcher.build(comparer, searcher.scoring, entries)
    copies = {text_key(entries.texts[row]): row for row in reversed(range(len(entries)))}
    best, scores = np.full(len(rows), -1), np.zeros(len(rows))
    for some in in_chunks("Matching", range(len(rows))):
        texts = [rows.texts[at] for at in some]
        for at, text, ranking in zip(some, texts, searcher.rank(texts), strict=True):
            if (copy := copies.get(text_key(text))) is not None:
                best[at], scores[at] = copy, 1
            elif len(ranking.rows):
                best[at], scores[at] = ranking.rows[0], ranking.scores[0]
    threshold = aim.after_scoring(threshold, scores)
    best[scores < threshold] = -1
    say(
        f"From a score of {threshold:.3g}, {np.sum(best >= 0):,} of {counted(len(rows), 'row')} "
        f"have a match in {others.name}."
    )
    return (
        {
            "match": entries.ids[row] if row >= 0 else None,
            "match_text": entries.texts[row] if row >= 0 else None,
            "score": float(score),
        }
        for row, score in zip(best, scores, strict=True)
    )


def _searcher(comparer: Comparer, rows: Collection) -> tuple[Searcher, np.ndarray]:
    """One that has no graph yet, and the rows that it holds."""
    kept = rows_with_text(rows)
    names, texts = _names(rows, kept), [rows.texts[row] for row in kept]
    entries = Entries.empty(comparer).extended(comparer, names, texts, [None] * len(kept))
    return Searcher(comparer, Scoring.for_duplicates(comparer), entries), np.array(kept)


def _names(rows: Collection, kept: Sequence[int]) -> list[str]:
    """Their ids, if those tell them apart, or else their numbers."""
    numbers = [str(row + 1) for row in kept]
    if rows.ids is None:
        return numbers
    ids, seen = [rows.ids[row] for row in kept], {""}
    for row, id in zip(kept, ids, strict=True):
        if id in seen:
            say(
                f"Warning: {rows.name}, {rows.place(row)} has {'a repeated' if id else 'no'} id, "
                "so a match is a row's number."
            )
            return numbers
        seen.add(id)
    return ids
