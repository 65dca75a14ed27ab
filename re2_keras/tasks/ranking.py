"""Labels that order each query's candidates."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from re2_keras.data.labels import count_labels
from re2_keras.results import Outputs
from re2_keras.tasks import intervals, metrics
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.intervals import Estimate, estimate_of
from re2_keras.tasks.regression import Regression
from re2_keras.tasks.task import Chance, GoldLabels, Task

_SHUFFLES = 30


class Ranking(Task):
    """A listwise loss on top of a task for single pairs.

    The listwise loss alone fixes only the order within a query. With both, a score also means
    the same for every query, so that "no candidate is good" can be told.
    """

    has_lists: ClassVar[bool] = True

    name: Literal["ranking"] = "ranking"
    pointwise: Annotated[Classification | Regression, Field(discriminator="name")]

    @classmethod
    def from_labels(
        cls, labels: Sequence[str], positive_label: str | None, smoothing: float = 0.0
    ) -> Self:
        if len(count_labels(labels)) == 2:
            return cls(pointwise=Classification.from_labels(labels, positive_label, smoothing))
        return cls(pointwise=Regression.from_labels(labels))

    @property
    def num_outputs(self) -> int:
        return self.pointwise.num_outputs

    @property
    def possible_metrics(self) -> tuple[str, ...]:
        is_binary = isinstance(self.pointwise, Classification)
        return ("mrr", "map", "ndcg") if is_binary else ("ndcg", "mrr", "map")

    def describe(self) -> str:
        return self.pointwise.describe()

    def targets(self, labels: Sequence[str]) -> np.ndarray:
        return self.pointwise.targets(labels)

    def calibrated(self, gold: GoldLabels, logits: np.ndarray) -> Self:
        return self.model_copy(update={"pointwise": self.pointwise.calibrated(gold, logits)})

    def outputs(self, logits: np.ndarray) -> Outputs:
        return self.pointwise.outputs(logits)

    def measure(self, gold: GoldLabels, outputs: Outputs) -> dict[str, float]:
        ranking = metrics.ranking_metrics(
            self.pointwise.gains(gold.labels), outputs["score"], gold.groups
        )
        return ranking | self.pointwise.measure(gold, outputs)

    def estimates(self, gold: GoldLabels, outputs: Outputs) -> dict[str, Estimate]:
        return self._of_queries(gold, outputs) | self.pointwise.estimates(gold, outputs)

    def estimate(self, gold: GoldLabels, outputs: Outputs) -> Estimate | None:
        return self._of_queries(gold, outputs).get(self.main_metric) if "score" in outputs else None

    def judge(self, gold: GoldLabels, outputs: Outputs) -> float:
        if "score" not in outputs:
            return 0.0
        return self._main(self.pointwise.gains(gold.labels), outputs["score"], gold)

    def agreement(self, gold: GoldLabels, outputs: Outputs) -> float:
        return self.pointwise.agreement(gold, outputs)

    def chance(self, gold: GoldLabels) -> Chance:
        gains = self.pointwise.gains(gold.labels)
        guesses = np.random.default_rng(0).random((_SHUFFLES, len(gains)))
        results = [self._main(gains, scores, gold) for scores in guesses]
        return Chance(float(np.mean(results)), float(np.std(results)))

    def effective_size(self, gold: GoldLabels) -> float:
        """The queries whose order matters."""
        targets = self.targets(gold.labels)
        return sum(bool(np.ptp(targets[rows])) for rows in metrics.rows_by_group(gold.groups))

    def _of_queries(self, gold: GoldLabels, outputs: Outputs) -> dict[str, Estimate]:
        values = metrics.by_query(self.pointwise.gains(gold.labels), outputs["score"], gold.groups)
        return {
            name: estimate_of(each.mean(), intervals.of_mean_share(each), len(each), "queries")
            for name, each in values.items()
        }

    def _main(self, gains: np.ndarray, scores: np.ndarray, gold: GoldLabels) -> float:
        return metrics.ranking_metrics(gains, scores, gold.groups).get(self.main_metric, 0.0)
