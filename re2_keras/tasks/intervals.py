"""95% confidence intervals, by formula: a bootstrap of 22 right answers would give 1 to 1."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from re2_keras.config import Settings

Interval = tuple[float, float]

_Z = 1.96


class Estimate(Settings):
    """A metric, its 95% interval, and how many pairs or queries it was measured on."""

    value: float
    low: float
    high: float
    count: int
    unit: Literal["pairs", "queries"] = "pairs"

    @property
    def size(self) -> str:
        singular = {"pairs": "pair", "queries": "query"}[self.unit]
        return f"{self.count:,} {singular if self.count == 1 else self.unit}"

    @property
    def interval(self) -> str:
        return f"{self.low:,.3f} to {self.high:,.3f}"

    def describe(self) -> str:
        return f"{self.value:.4f} on {self.size} (95% interval {self.interval})"


def estimate_of(
    value: float, interval: Interval, count: int, unit: Literal["pairs", "queries"] = "pairs"
) -> Estimate:
    low, high = min(interval[0], value), max(interval[1], value)
    return Estimate(value=value, low=low, high=high, count=count, unit=unit)


def of_share(share: float, count: float) -> Interval:
    """Wilson's score interval."""
    centre = share * count + _Z**2 / 2
    reach = _Z * np.sqrt(max(0, count * share * (1 - share)) + _Z**2 / 4)
    return max(0, (centre - reach) / (count + _Z**2)), min(1, (centre + reach) / (count + _Z**2))


def of_balanced_accuracy(truth: np.ndarray, predicted: np.ndarray) -> Interval:
    """Combines the intervals of the classes' recalls, which are independent (Zou and Donner)."""
    _, classes, counts = np.unique(truth, return_inverse=True, return_counts=True)
    recalls = np.bincount(classes, truth == predicted) / counts
    ends = np.array(list(map(of_share, recalls, counts)))
    below, above = np.linalg.norm(ends - recalls[:, None], axis=0) / len(counts)
    return max(0, recalls.mean() - below), min(1, recalls.mean() + above)


def of_f1(is_so: np.ndarray, said_so: np.ndarray) -> Interval:
    """F1 is `2J / (1 + J)`, where `J` is the share of hits among the rows that either names."""
    either = int(np.sum(is_so | said_so))
    low, high = of_share(np.sum(is_so & said_so) / (either or 1), either)
    return 2 * low / (1 + low), 2 * high / (1 + high)


def of_auc(area: float, positives: int, negatives: int) -> Interval:
    """Wilson's, for the count that has Hanley and McNeil's variance in Newcombe's form."""
    spread = (1 - area) / (2 - area) + area / (1 + area)
    return of_share(area, positives * negatives / (1 + ((positives + negatives) / 2 - 1) * spread))


def of_mean_share(values: np.ndarray) -> Interval:
    """For values from 0 to 1: Wilson's, for the count of 0s and 1s that would be as steady."""
    # The extra 0 and 1 keep a few equal values from looking certain.
    padded = np.append(values, [0, 1])
    return of_share(values.mean(), len(values) * padded.mean() * (1 - padded.mean()) / padded.var())


def of_mean_error(errors: np.ndarray) -> Interval:
    """The normal interval, cut off at 0. One error alone is taken to be as uncertain as large."""
    spread = errors.std(ddof=1) if len(errors) > 1 else abs(errors[0])
    reach = _Z * spread / np.sqrt(len(errors))
    return max(0, errors.mean() - reach), errors.mean() + reach


def of_correlation(value: float, count: int, *, ranks: bool) -> Interval:
    """Fisher's, with Bonett and Wright's variance for ranks."""
    if count <= 3:
        return -1, 1
    reach = _Z * np.sqrt((1 + ranks * value**2 / 2) / (count - 3))
    # So that a perfect correlation of a few pairs does not look certain.
    nearly_one = 1 - 1 / count**2
    centre = np.arctanh(np.clip(value, -nearly_one, nearly_one))
    return np.tanh(centre - reach), np.tanh(centre + reach)


def averaged(intervals: Sequence[Interval]) -> Interval:
    """For a mean over classes. It errs on the wide side, as if all were off in one direction."""
    low, high = np.mean(intervals, axis=0)
    return low, high
