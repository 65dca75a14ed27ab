from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np
import tensorflow as tf

from re2_keras.config import Settings
from re2_keras.data.pair import Pair
from re2_keras.layers.common import Tensor
from re2_keras.results import Outputs


class GoldLabels(NamedTuple):
    """The labels of some pairs, as the reader gave them, and their groups."""

    labels: Sequence[str]
    groups: Sequence[str | None]


class Chance(NamedTuple):
    """The best main metric to expect from ignoring the texts, and its standard error."""

    mean: float
    standard_error: float

    @property
    def clearly_above(self) -> float:
        # The margin is capped so that a good model can pass on a very small split too.
        return self.mean + min(3 * self.standard_error, (1 - self.mean) / 2)


class Objective(Settings, ABC):
    """What training minimises."""

    def lists(self, truth: GoldLabels) -> np.ndarray:
        """Numbers the rows so that those which must share a batch share a number, `int32[N]`."""
        return np.arange(len(truth.labels), dtype=np.int32)

    @abstractmethod
    def targets(self, labels: Sequence[str]) -> np.ndarray:
        """Returns `float32[N]`, or raises `DataError` for a label that this task does not have."""

    @abstractmethod
    def loss(self, targets: Tensor, logits: Tensor, lists: Tensor, weights: Tensor = 1.0) -> Tensor:
        """The mean loss of a batch, in static shapes. Rows whose weight is 0 do not count."""


class Task(Objective):
    """What a model is asked. Its fields are saved with the model."""

    # Whether the pairs of one group must share a batch.
    has_lists: ClassVar[bool] = False

    @property
    @abstractmethod
    def num_outputs(self) -> int: ...

    @property
    @abstractmethod
    def main_metric(self) -> str:
        """The metric that early stopping and the pipeline's gate go by. Higher is better."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def calibrated(self, truth: GoldLabels, logits: np.ndarray) -> Self:
        """This task with its outputs tuned on a trained model's dev logits."""

    @abstractmethod
    def outputs(self, logits: Tensor) -> dict[str, Tensor]:
        """The named outputs, as `Matcher` reads them and the export gives them."""

    @abstractmethod
    def measure(self, truth: GoldLabels, outputs: Outputs) -> dict[str, float]:
        """Every metric of this task."""

    @abstractmethod
    def judge(self, truth: GoldLabels, outputs: Outputs) -> float:
        """The main metric alone, or 0 where it is undefined.

        `outputs` may be an earlier model's, with other classes or even another task.
        """

    @abstractmethod
    def chance(self, truth: GoldLabels) -> Chance: ...


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return tf.reduce_sum(values * weights) / tf.reduce_sum(tf.ones_like(values) * weights)


def numbered_groups(truth: GoldLabels) -> np.ndarray:
    numbers: dict[str | None, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in truth.groups], np.int32)


def gold_labels(pairs: Sequence[Pair]) -> GoldLabels:
    return GoldLabels([pair.label or "" for pair in pairs], [pair.group for pair in pairs])
