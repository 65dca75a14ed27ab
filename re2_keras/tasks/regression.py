"""Labels that are numbers on a scale."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from re2_keras.data.labels import as_number, listed
from re2_keras.errors import DataError
from re2_keras.results import Outputs
from re2_keras.tasks import intervals, metrics
from re2_keras.tasks.calibration import fit_scaling
from re2_keras.tasks.intervals import Estimate, estimate_of
from re2_keras.tasks.task import Chance, GoldLabels, PointwiseTask


class Regression(PointwiseTask):
    """The score is a sigmoid stretched over the labels' range: bounded, yet without ties."""

    classes: ClassVar[None] = None
    positive: ClassVar[None] = None
    threshold: ClassVar[None] = None

    name: Literal["regression"] = "regression"
    lowest: float
    highest: float
    slope: PositiveFloat = 1.0
    offset: float = 0.0

    @model_validator(mode="after")
    def _has_a_scale(self) -> Self:
        if self.lowest > self.highest:
            raise ValueError("`lowest` is above `highest`")
        return self

    @classmethod
    def from_labels(cls, labels: Sequence[str]) -> Self:
        numbers = _numbers(labels)
        return cls(lowest=numbers.min(), highest=numbers.max())

    @property
    def num_outputs(self) -> int:
        return 1

    @property
    def possible_metrics(self) -> tuple[str, ...]:
        return "spearman", "pearson"

    @property
    def score_range(self) -> tuple[float, float]:
        return self.lowest, self.highest

    def describe(self) -> str:
        return f"The score is on the labels' scale, from {self.lowest:g} to {self.highest:g}."

    def targets(self, labels: Sequence[str]) -> np.ndarray:
        return self._shares(_numbers(labels))

    def gains(self, labels: Sequence[str]) -> np.ndarray:
        return self.targets(labels)

    def calibrated(self, gold: GoldLabels, logits: np.ndarray) -> Self:
        shares = self.targets(gold.labels)
        slope, (low, high) = fit_scaling(
            np.pad(logits, [(0, 0), (1, 0)]), np.stack([1 - shares, shares], axis=1)
        )
        return self.model_copy(update={"slope": slope, "offset": high - low})

    def outputs(self, logits: np.ndarray) -> Outputs:
        share = np.exp(-np.logaddexp(0, -(logits[:, 0] * self.slope + self.offset)))
        return {"score": self.lowest + (self.highest - self.lowest) * share}

    def measure(self, gold: GoldLabels, outputs: Outputs) -> dict[str, float]:
        return metrics.regression_metrics(_numbers(gold.labels), outputs["score"])

    def estimates(self, gold: GoldLabels, outputs: Outputs) -> dict[str, Estimate]:
        errors, found = np.abs(_numbers(gold.labels) - outputs["score"]), {}
        for name, value in self.measure(gold, outputs).items():
            interval = (
                intervals.of_mean_error(errors)
                if name == "mae"
                else intervals.of_correlation(value, len(errors), ranks=name == "spearman")
            )
            found[name] = estimate_of(value, interval, len(errors))
        return found

    def estimate(self, gold: GoldLabels, outputs: Outputs) -> Estimate | None:
        return self.estimates(gold, outputs).get(self.main_metric) if "score" in outputs else None

    def judge(self, gold: GoldLabels, outputs: Outputs) -> float:
        return self.measure(gold, outputs).get(self.main_metric, 0.0) if "score" in outputs else 0.0

    def agreement(self, gold: GoldLabels, outputs: Outputs) -> float:
        if "score" not in outputs:
            return 0.0
        return float(1 - np.abs(self.targets(gold.labels) - self._shares(outputs["score"])).mean())

    def chance(self, gold: GoldLabels) -> Chance:
        return Chance(0.0, max(1, len(gold.labels) - 1) ** -0.5)

    def _shares(self, numbers: np.ndarray) -> np.ndarray:
        shares = (numbers - self.lowest) / ((self.highest - self.lowest) or 1)
        return shares.clip(0, 1).astype(np.float32)


def _numbers(labels: Sequence[str]) -> np.ndarray:
    if words := sorted(label for label in set(labels) if as_number(label) is None):
        raise DataError(
            f"This model's labels are numbers, but the pairs also have {listed(words)}. "
            "Correct those labels, or name another column with --label."
        )
    return np.array([as_number(label) for label in labels])
