from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
import tensorflow as tf

from re2_keras.data.labels import as_number, listed
from re2_keras.errors import DataError
from re2_keras.layers.common import Tensor
from re2_keras.results import Outputs
from re2_keras.tasks import metrics
from re2_keras.tasks.calibration import fit_scaling
from re2_keras.tasks.task import Chance, GoldLabels, Task, weighted_mean


class Regression(Task):
    """The score is a sigmoid stretched over the labels' range: bounded, yet without ties."""

    name: Literal["regression"] = "regression"
    lowest: float
    highest: float
    slope: float = 1.0
    offset: float = 0.0

    @classmethod
    def from_labels(cls, labels: Sequence[str]) -> Self:
        numbers = _numbers(labels)
        return cls(lowest=numbers.min(), highest=numbers.max())

    @property
    def num_outputs(self) -> int:
        return 1

    @property
    def main_metric(self) -> str:
        return "spearman"

    def describe(self) -> str:
        return f"The score is on the labels' scale, from {self.lowest:g} to {self.highest:g}."

    def targets(self, labels: Sequence[str]) -> np.ndarray:
        shares = (_numbers(labels) - self.lowest) / ((self.highest - self.lowest) or 1)
        return shares.clip(0, 1).astype(np.float32)

    def gains(self, targets: Tensor) -> Tensor:
        """For ranking: 0 for the lowest grade, and 1 for the highest."""
        return tf.convert_to_tensor(targets)

    def merit(self, logits: Tensor) -> Tensor:
        return logits[:, 0]

    def loss(self, targets: Tensor, logits: Tensor, lists: Tensor, weights: Tensor = 1.0) -> Tensor:
        losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, logits[:, 0])
        return weighted_mean(losses, weights)

    def calibrated(self, truth: GoldLabels, logits: np.ndarray) -> Self:
        shares = self.targets(truth.labels)
        slope, (low, high) = fit_scaling(
            np.pad(logits, [(0, 0), (1, 0)]), np.stack([1 - shares, shares], axis=1)
        )
        return self.model_copy(update={"slope": slope, "offset": high - low})

    def outputs(self, logits: Tensor) -> dict[str, Tensor]:
        share = tf.sigmoid(logits[:, 0] * self.slope + self.offset)
        return {"score": self.lowest + (self.highest - self.lowest) * share}

    def measure(self, truth: GoldLabels, outputs: Outputs) -> dict[str, float]:
        return metrics.regression_metrics(_numbers(truth.labels), outputs["score"])

    def judge(self, truth: GoldLabels, outputs: Outputs) -> float:
        return (
            self.measure(truth, outputs).get(self.main_metric, 0.0) if "score" in outputs else 0.0
        )

    def chance(self, truth: GoldLabels) -> Chance:
        return Chance(0.0, max(1, len(truth.labels) - 1) ** -0.5)


def _numbers(labels: Sequence[str]) -> np.ndarray:
    if words := sorted(label for label in set(labels) if as_number(label) is None):
        raise DataError(
            f"This model's labels are numbers, but the pairs also have {listed(words)}. "
            "Correct those labels, or name another column with --label."
        )
    return np.array([as_number(label) for label in labels])
