"""Metrics over NumPy arrays. One that the data leaves undefined is left out, never NaN."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

CALIBRATION_BINS = 15


def accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(truth == predicted))


def balanced_accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean of the classes' recalls."""
    return float(np.mean([np.mean(predicted[truth == name] == name) for name in np.unique(truth)]))


def f1(is_so: np.ndarray, said_so: np.ndarray) -> float:
    return float(2 * np.sum(is_so & said_so) / (np.sum(is_so) + np.sum(said_so) or 1))


def auc(is_so: np.ndarray, scores: np.ndarray) -> float:
    """By Mann and Whitney's ranks. It needs rows of both kinds."""
    return float((_ranks(scores)[is_so].mean() - (np.sum(is_so) + 1) / 2) / np.sum(~is_so))


def classification_metrics(
    truth: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray, positive: int | None
) -> dict[str, float]:
    """Takes class indices. F1 and AUC are macro means, or for two classes the positive one's."""
    binary = probabilities.shape[1] == 2
    classes = [positive] if binary else np.unique(truth).tolist()
    metrics = {
        "accuracy": accuracy(truth, predicted),
        "balanced_accuracy": balanced_accuracy(truth, predicted),
        "f1": float(np.mean([f1(truth == index, predicted == index) for index in classes])),
    }
    if len(np.unique(truth)) > 1:
        areas = [auc(truth == index, probabilities[:, index]) for index in classes]
        metrics["auc"] = float(np.mean(areas))
    counts, confidences, accuracies = calibration_bins(truth, probabilities)
    metrics["ece"] = float(np.average(np.abs(confidences - accuracies), weights=counts))
    return metrics


def calibration_bins(
    truth: np.ndarray, probabilities: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The count, mean confidence and accuracy of the top label, in each equal bin that has any."""
    confidence, right, bins = _binned(truth, probabilities)
    counts = np.bincount(bins)
    return counts, np.bincount(bins, confidence) / counts, np.bincount(bins, right) / counts


def calibration_errors(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's part in the ECE, which is their mean."""
    confidence, right, bins = _binned(truth, probabilities)
    return (confidence - right) * np.sign(np.bincount(bins, confidence - right))[bins]


def _binned(
    truth: np.ndarray, probabilities: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return confidence, right, np.unique(bins, return_inverse=True)[1]


def regression_metrics(truth: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    errors = {"mae": float(np.mean(np.abs(truth - scores)))}
    if not (np.ptp(truth) and np.ptp(scores)):
        return errors
    return {
        "pearson": float(np.corrcoef(truth, scores)[0, 1]),
        "spearman": float(np.corrcoef(_ranks(truth), _ranks(scores))[0, 1]),
        **errors,
    }


def ranking_metrics(
    gains: np.ndarray, scores: np.ndarray, groups: Iterable[Hashable]
) -> dict[str, float]:
    """Means over the queries whose order matters. A candidate is right if its gain is above 0."""
    return {name: float(each.mean()) for name, each in by_query(gains, scores, groups).items()}


def by_query(
    gains: np.ndarray, scores: np.ndarray, groups: Iterable[Hashable]
) -> dict[str, np.ndarray]:
    per_query = defaultdict(list)
    for rows in rows_by_group(groups):
        if not np.ptp(gains[rows]):
            continue
        # Of equal scores the worse comes first: a file's order often gives the answer away.
        ranked = gains[rows][np.lexsort((gains[rows], -scores[rows]))]
        discounts = 1 / np.log2(np.arange(len(rows)) + 2)
        places = np.flatnonzero(ranked > 0) + 1
        if 0 < len(places) < len(rows):
            per_query["map"].append(np.mean(np.arange(1, len(places) + 1) / places))
            per_query["mrr"].append(1 / places[0])
        per_query["ndcg"].append(ranked @ discounts / (np.sort(ranked)[::-1] @ discounts))
    return {name: np.array(values) for name, values in per_query.items()}


def rows_by_group(groups: Iterable[Hashable]) -> list[np.ndarray]:
    rows = defaultdict(list)
    for row, group in enumerate(groups):
        rows[group].append(row)
    return [np.array(members) for members in rows.values()]


def _ranks(values: np.ndarray) -> np.ndarray:
    # SciPy has this, but importing it would double the time that `re2 check` takes.
    _, distinct, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[distinct]
