"""The learning curves, and what they say of which weights to keep and when to stop."""

from collections.abc import Sequence

from re2_keras.config import Settings


class CurvePoint(Settings):
    """One point of the learning curves. At epoch 0, a pretrained start has no train loss."""

    epoch: float
    train_loss: float | None
    dev_loss: float | None = None
    dev_metric: float | None = None


def best_of(history: Sequence[CurvePoint]) -> CurvePoint:
    return max(history, key=_merit)


def first_or_last(history: Sequence[CurvePoint]) -> CurvePoint:
    """For a small dev split: the last, unless both the metric and the loss speak for the first."""
    first, last = history[0], history[-1]
    (first_metric, first_fit), (last_metric, last_fit) = _merit(first), _merit(last)
    return first if first_metric >= last_metric and first_fit > last_fit else last


def has_stalled(history: Sequence[CurvePoint], patience: int) -> bool:
    return bool(history) and history[-1].epoch - best_of(history).epoch >= patience


def _merit(point: CurvePoint) -> tuple[float, float]:
    # The loss breaks ties, which a small dev split has many of. With no dev split the last wins.
    if point.dev_metric is None or point.dev_loss is None:
        return point.epoch, 0
    return point.dev_metric, -point.dev_loss
