from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import tensorflow as tf
from pydantic import Field

from re2_keras.data.labels import count_labels
from re2_keras.layers.common import Tensor
from re2_keras.results import Outputs
from re2_keras.tasks import metrics
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.regression import Regression
from re2_keras.tasks.task import Chance, GoldLabels, Task, numbered_groups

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
    def main_metric(self) -> str:
        return "mrr" if isinstance(self.pointwise, Classification) else "ndcg"

    def describe(self) -> str:
        return self.pointwise.describe()

    def lists(self, truth: GoldLabels) -> np.ndarray:
        return numbered_groups(truth)

    def targets(self, labels: Sequence[str]) -> np.ndarray:
        return self.pointwise.targets(labels)

    def loss(self, targets: Tensor, logits: Tensor, lists: Tensor, weights: Tensor = 1.0) -> Tensor:
        members = _numbered_from_zero(lists)

        def total(values: Tensor) -> Tensor:
            return tf.math.unsorted_segment_sum(values, members, tf.size(members))

        merit, gains = self.pointwise.merit(logits), self.pointwise.gains(targets) * weights
        highest = tf.math.unsorted_segment_max(merit, members, tf.size(members))
        merit -= tf.stop_gradient(tf.gather(highest, members))
        # Each list's cross-entropy between its gains and a softmax over its candidates.
        # A list's sum is at least 1, from its highest; an unused number's is 0.
        log_sums = tf.math.log(tf.maximum(total(tf.exp(merit)), 0.5))
        listwise = total(gains) * log_sums - total(gains * merit)
        mean_listwise = tf.math.divide_no_nan(tf.reduce_sum(listwise), tf.reduce_sum(gains))
        return mean_listwise + self.pointwise.loss(targets, logits, lists, weights)

    def calibrated(self, truth: GoldLabels, logits: np.ndarray) -> Self:
        return self.model_copy(update={"pointwise": self.pointwise.calibrated(truth, logits)})

    def outputs(self, logits: Tensor) -> dict[str, Tensor]:
        return self.pointwise.outputs(logits)

    def measure(self, truth: GoldLabels, outputs: Outputs) -> dict[str, float]:
        ranking = metrics.ranking_metrics(self._gains(truth), outputs["score"], truth.groups)
        return ranking | self.pointwise.measure(truth, outputs)

    def judge(self, truth: GoldLabels, outputs: Outputs) -> float:
        return (
            self._main(self._gains(truth), outputs["score"], truth) if "score" in outputs else 0.0
        )

    def chance(self, truth: GoldLabels) -> Chance:
        gains = self._gains(truth)
        guesses = np.random.default_rng(0).random((_SHUFFLES, len(gains)))
        results = [self._main(gains, scores, truth) for scores in guesses]
        return Chance(float(np.mean(results)), float(np.std(results)))

    def _gains(self, truth: GoldLabels) -> np.ndarray:
        return self.pointwise.gains(self.targets(truth.labels)).numpy()

    def _main(self, gains: np.ndarray, scores: np.ndarray, truth: GoldLabels) -> float:
        return metrics.ranking_metrics(gains, scores, truth.groups).get(self.main_metric, 0.0)


def _numbered_from_zero(lists: Tensor) -> Tensor:
    """Like `tf.unique`, whose result has no static shape."""
    order = tf.argsort(lists)
    ascending = tf.gather(lists, order)
    starts = tf.pad(tf.cast(ascending[1:] != ascending[:-1], tf.int32), [(1, 0)])
    return tf.gather(tf.cumsum(starts), tf.argsort(order))
