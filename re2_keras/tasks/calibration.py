"""Fits, on dev, what turns logits into honest probabilities and those into a decision."""

import numpy as np


def fit_scaling(logits: np.ndarray, targets: np.ndarray) -> tuple[float, tuple[float, ...]]:
    """Finds the `slope` and `offsets` with which `softmax(slope * logits + offsets)` fits best.

    `targets` holds a probability for each row and class.
    """
    from scipy import optimize, special

    logits = logits.astype(np.float64)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slope = np.exp(parameters[0])
        log_probabilities = special.log_softmax(slope * logits + parameters[1:], axis=1)
        errors = np.exp(log_probabilities) - targets
        gradient = np.array([slope * np.sum(errors * logits), *errors.sum(axis=0)])
        # A prior on "change nothing" keeps a small dev split without errors from going to extremes.
        prior = parameters @ parameters
        return prior - np.sum(targets * log_probabilities), gradient + 2 * parameters

    start = np.zeros(1 + logits.shape[1])
    bounds = [(-10, 10)] * len(start)
    best = optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds).x
    return float(np.exp(best[0])), tuple(best[1:].tolist())


def choose_threshold(is_positive: np.ndarray, scores: np.ndarray, metric: str) -> float:
    """The best by accuracy, balanced accuracy or F1; of equals, the one nearest to a half."""
    if is_positive.all() or not is_positive.any():
        return 0.5
    candidates = np.array(sorted(np.arange(1, 100) / 100, key=lambda value: abs(value - 0.5)))

    def chosen(some: np.ndarray) -> np.ndarray:
        # A soft step, so that the choice does not hang on the few rows nearest to it.
        return np.array([np.sum(0.5 + 0.5 * np.tanh((some - at) / 0.1)) for at in candidates])

    scores = scores.astype(np.float64)
    hits, false_alarms = chosen(scores[is_positive]), chosen(scores[~is_positive])
    if metric == "f1":
        merit = 2 * hits / (hits + false_alarms + is_positive.sum())
    elif metric == "balanced_accuracy":
        merit = (hits / is_positive.sum() - false_alarms / np.sum(~is_positive)) / 2
    else:
        merit = (hits + np.sum(~is_positive) - false_alarms) / len(scores)
    return float(candidates[np.argmax(merit >= merit.max() - 1e-4)])
