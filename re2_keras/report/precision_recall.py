"""The chart of what each threshold would cost in precision and gain in recall."""

from collections.abc import Iterable, Sequence

import numpy as np

from re2_keras.audit.evidence import WordOverlap
from re2_keras.data.labels import label_key
from re2_keras.data.pair import Pair
from re2_keras.report.chart import Axis, Chart, Point, Series
from re2_keras.results import Outputs, as_texts

_MOST_POINTS = 200


def precision_recall(
    pairs: Sequence[Pair], outputs: Outputs, positive: str, overlap: WordOverlap | None
) -> list[Chart]:
    """No chart if no pair is positive."""
    truth = _are(positive, (pair.label for pair in pairs))
    if not truth.any():
        return []
    series = [Series("line", _curve(truth, outputs["score"]), "the model")]
    if overlap and (theirs := _are(positive, (pair.label for pair in overlap.pairs))).any():
        points = _curve(theirs, overlap.outputs["score"])
        series.append(Series("guide", points, "word overlap", "second"))
    caption = f"For the label {positive!r}, which {truth.sum():,} of {len(truth):,} pairs have."
    if (said := _are(positive, as_texts(outputs["label"]))).any():
        recall, precision = said[truth].mean(), truth[said].mean()
        now = Point(recall, precision, tip=_tip(precision, recall))
        series.append(Series("ring", [now], "its labels", "neutral"))
        caption += " A higher threshold means a point further left."
    axes = Axis.of_shares("Recall"), Axis.of_shares("Precision")
    return [Chart("Precision and recall", caption, *axes, series)]


def _curve(truth: np.ndarray, scores: np.ndarray) -> list[Point]:
    order = np.argsort(-scores, kind="stable")
    ranked, hits = scores[order], np.cumsum(truth[order])
    # A threshold cannot part equal scores.
    cuts = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    if len(cuts) > _MOST_POINTS:  # evenly in recall, since positives may be rare
        steps = np.searchsorted(hits[cuts], np.linspace(1, hits[-1], _MOST_POINTS - 1))
        cuts = np.unique([*cuts[steps], cuts[-1]])
    return [
        Point(recall, precision, tip=f"From {score:.3f}: {_tip(precision, recall)}")
        for score, recall, precision in zip(
            ranked[cuts], hits[cuts] / hits[-1], hits[cuts] / (cuts + 1), strict=True
        )
    ]


def _are(name: str, labels: Iterable[str | None]) -> np.ndarray:
    key = label_key(name)
    return np.array([label_key(label or "") == key for label in labels])


def _tip(precision: float, recall: float) -> str:
    return f"precision {precision:.1%}, recall {recall:.1%}"
