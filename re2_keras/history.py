"""The learning curves, and what they say of which weights to keep and when to stop."""

from collections.abc import Sequence

from re2_keras.config import Settings


class CurvePoint(Settings):
    """One point of the learning curves."""

    epoch: float
    train_loss: float
    dev_loss: float | None = None
    dev_metric: float | None = None


def best_of(history: Sequence[CurvePoint]) -> CurvePoint:
    return max(history, key=_merit)


def has_stalled(history: Sequence[CurvePoint], patience: int) -> bool:
    return bool(history) and history[-1].epoch - best_of(history).epoch >= patience


def _merit(point: CurvePoint) -> tuple[float, float]:
    # The loss breaks ties, which a small dev split has many of. With no dev split the last wins.
    if point.dev_metric is None or point.dev_loss is None:
        return point.epoch, 0
    return point.dev_metric, -point.dev_loss
