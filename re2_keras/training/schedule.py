"""How long to train, the learning rate along the way, and the moving average of the weights."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import keras
import numpy as np

from re2_keras.config import Training

_WARMUP_SHARE = 0.05
_STEPS_PER_UPDATE = 8


@dataclass(frozen=True)
class Schedule:
    """A run over `pairs` training pairs, which lasts `max_steps` or else `epochs`."""

    training: Training
    pairs: int

    @property
    def total(self) -> int:
        if self.training.max_steps:
            return self.training.max_steps * self.training.batch_size
        return epochs_for(self.training, self.pairs) * self.pairs

    @property
    def epochs(self) -> int | None:
        return None if self.training.max_steps else epochs_for(self.training, self.pairs)

    @property
    def check_interval(self) -> int:
        return self.training.validate_every or self.pairs

    def done(self, steps: int, seen: int) -> int:
        """How much of `total` is done after `steps` steps over `seen` pairs."""
        return steps * self.training.batch_size if self.training.max_steps else seen

    def rate(self, steps: int, seen: int) -> float:
        return learning_rate(self.training, self.done(steps, seen), self.total)

    def is_over(self, steps: int, seen: int) -> bool:
        return self.done(steps, seen) >= self.total

    def is_check_due(self, steps: int, seen: int, last_batch: int) -> bool:
        return seen % self.check_interval < last_batch or self.is_over(steps, seen)


def epochs_for(training: Training, examples: int) -> int:
    """Small data needs more passes: 30 up to 700 pairs, 12 at 4,500, and 4 from 40,000."""
    usual = min(30, max(4, round(800 / math.sqrt(examples))))
    return training.epochs or math.ceil(usual * training.epochs_factor)


def learning_rate(training: Training, seen: int, total: int) -> float:
    """The rate for the batch that ends `seen` examples into a run of `total`."""
    peak, floor = training.learning_rate, training.min_learning_rate
    warmup: float = training.warmup_examples
    if training.schedule == "linear":
        warmup = warmup or total * _WARMUP_SHARE
    if seen <= warmup:
        return floor + (peak - floor) * seen / warmup
    if training.schedule == "linear":
        return floor + (peak - floor) * (total - seen + 1) / (total - warmup + 1)
    return max(floor, peak * training.decay_rate ** ((seen - warmup) // training.decay_examples))


class Average:
    """Spans about the last `share` of the steps so far. With 0, it is the weights themselves.

    While the rate is high the weights jitter, and a small dev split would pick a lucky jitter.
    """

    def __init__(self, weights: Sequence[keras.Variable], share: float) -> None:
        self._weights, self._share = weights if share else [], share
        self.values = [weight.numpy() for weight in self._weights]

    def follow(self, steps: int) -> None:
        if steps % _STEPS_PER_UPDATE == 0:
            self.values = self._after(_STEPS_PER_UPDATE, steps)

    @contextmanager
    def placed_in(self, weights: Sequence[keras.Variable], steps: int) -> Iterator[None]:
        if not self._share:
            yield
            return
        own = [weight.numpy() for weight in weights]
        assign(weights, self._after(steps % _STEPS_PER_UPDATE, steps))
        try:
            yield
        finally:
            assign(weights, own)

    def _after(self, new_steps: int, steps: int) -> list[np.ndarray]:
        return [
            value + (weight.numpy() - value) * min(1, new_steps / (self._share * steps))
            for value, weight in zip(self.values, self._weights, strict=True)
        ]


def assign(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
