"""What every task can be asked."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np

from re2_keras.config import MetricName, Settings
from re2_keras.data.pair import Pair
from re2_keras.errors import UsageError
from re2_keras.results import Outputs
from re2_keras.tasks.intervals import Estimate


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

    # Whether the pairs of one group must share a batch.
    has_lists: ClassVar[bool] = False
    # What its loss gets, side by side: the pair's "logits", the two texts' "vectors", or both.
    reads: ClassVar[tuple[str, ...]] = ("logits",)

    def lists(self, gold: GoldLabels) -> np.ndarray:
        """Numbers the rows so that those which must share a batch share a number, `int32[N]`."""
        if not self.has_lists:
            return np.arange(len(gold.labels), dtype=np.int32)
        numbers: dict[str | None, int] = {}
        return np.array([numbers.setdefault(key, len(numbers)) for key in gold.groups], np.int32)

    @abstractmethod
    def targets(self, labels: Sequence[str]) -> np.ndarray:
        """Returns `float32[N]`, or raises `DataError` for a label that this task does not have."""


class Task(Objective):
    """What a model is asked. Its fields are saved with the model."""

    metric: MetricName | None = None

    @property
    @abstractmethod
    def num_outputs(self) -> int: ...

    @property
    @abstractmethod
    def possible_metrics(self) -> tuple[str, ...]:
        """Those that can be the main one, with the default first."""

    @property
    def main_metric(self) -> str:
        """The metric that early stopping and the pipeline's gate go by. Higher is better."""
        return self.metric or self.possible_metrics[0]

    def judged_by(self, metric: MetricName | None) -> Self:
        if metric not in (None, *self.possible_metrics):
            raise UsageError(
                f"These labels cannot be judged by {metric}. Give --metric one of: "
                f"{', '.join(self.possible_metrics)}."
            )
        return self.model_copy(update={"metric": metric})

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def calibrated(self, gold: GoldLabels, logits: np.ndarray) -> Self:
        """This task with its outputs tuned on a trained model's dev logits."""

    @abstractmethod
    def outputs(self, logits: np.ndarray) -> Outputs:
        """The named outputs for `float32[N, num_outputs]`, as an export's signature gives them."""

    @abstractmethod
    def measure(self, gold: GoldLabels, outputs: Outputs) -> dict[str, float]:
        """Every metric of this task."""

    @abstractmethod
    def estimates(self, gold: GoldLabels, outputs: Outputs) -> dict[str, Estimate]:
        """Those of `measure`, and a positive class's precision and recall, with intervals."""

    @abstractmethod
    def estimate(self, gold: GoldLabels, outputs: Outputs) -> Estimate | None:
        """The main metric with its interval, unless undefined. It takes what `judge` takes."""

    @abstractmethod
    def judge(self, gold: GoldLabels, outputs: Outputs) -> float:
        """The main metric alone, or 0 where it is undefined.

        `outputs` may be an earlier model's, with other classes or even another task.
        """

    @abstractmethod
    def agreement(self, gold: GoldLabels, outputs: Outputs) -> float:
        """How near the answers are to the labels, from 0 to 1. It takes what `judge` takes.

        Unlike the main metric, this is defined among pairs that all have one label.
        """

    @abstractmethod
    def chance(self, gold: GoldLabels) -> Chance: ...

    def effective_size(self, gold: GoldLabels) -> float:
        """How many independent outcomes the main metric is as steady as."""
        return len(gold.labels)


class PointwiseTask(Task):
    """A task that judges each pair by itself."""

    @property
    def pointwise(self) -> Self:
        """What a single pair's answer means. Every task has this, and ranking's is another."""
        return self

    @property
    @abstractmethod
    def score_range(self) -> tuple[float, float]: ...

    @abstractmethod
    def gains(self, labels: Sequence[str]) -> np.ndarray:
        """For ranking: how relevant each candidate is, from 0 to 1."""


def gold_labels(pairs: Sequence[Pair]) -> GoldLabels:
    return GoldLabels([pair.label or "" for pair in pairs], [pair.group for pair in pairs])
