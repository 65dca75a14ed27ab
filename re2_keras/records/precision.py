"""Chooses the threshold at which a given share of the matches is right."""

import numpy as np

from re2_keras.errors import DataError
from re2_keras.search.evaluation import share_of
from re2_keras.utils.console import counted, say

_ENOUGH_PAIRS = 20


def threshold_for(precision: float, scores: np.ndarray, truth: np.ndarray) -> float:
    """The lowest score from which the mean of `truth` is `precision`: labels, or probabilities."""
    order = np.argsort(-scores, kind="stable")
    scores, means = scores[order], np.cumsum(truth[order]) / np.arange(1, len(order) + 1)
    ends_a_tie = np.diff(scores, append=-1) < 0
    (good,) = np.nonzero(ends_a_tie & (means >= precision))
    if not len(good):
        best = means[ends_a_tie].max(initial=0)
        raise DataError(
            f"No threshold reaches a precision of {precision:g}; the best is {best:.3f}. Aim "
            "lower, or train a model on more pairs."
        )
    return float(scores[good[-1]])


def measured_threshold(precision: float, scores: np.ndarray, truth: np.ndarray) -> float:
    """Refuses one that so few labelled pairs reach that a single mistake would have missed it."""
    threshold = threshold_for(precision, scores, truth)
    reached = truth[scores >= threshold]
    if len(reached) < (least := round(1 / max(1 - precision, 1 / _ENOUGH_PAIRS))):
        raise DataError(
            f"The labels are too few: a precision of {precision:g} would rest on "
            f"{counted(len(reached), 'pair')}, and needs {least}. Label more pairs that are the "
            "same, aim lower, or leave out --pairs and --precision and answer questions with --ask."
        )
    share = share_of(reached)
    say(
        f"On the labelled pairs, a threshold of {threshold:.3g} has a precision of "
        f"{share.value:.3f} (95% interval {share.interval}), and finds "
        f"{np.mean(scores[truth] >= threshold):.1%} of the duplicates."
    )
    return threshold
