"""The loss for ranking, for `keras.Model.compile` on any backend."""

from typing import Any, Self

import keras
from keras import ops

from re2_keras.errors import UsageError
from re2_keras.layers.common import Tensor, serializable

__all__ = ["RankingLoss"]


@serializable
class RankingLoss(keras.losses.Loss):
    """Listwise softmax cross-entropy: raises each query's relevant candidates above its others.

    A row is one (query, candidate) pair. The rows of a batch that have the same query number are
    one list, which may have any length. So keep a query's rows in one batch: sort the rows by
    query, and pass `shuffle=False` to `fit`.

    The loss is the mean of `-log(softmax over the row's list)`, weighted by each row's relevance
    and its `sample_weight`. A list without a relevant row adds nothing.

    Args:
        pointwise: A loss on single pairs to add, which gets the labels and the logits. The
            listwise loss fixes only the order within a query. With both, a score means the same
            for every query, so that "no candidate is good" can be told.
        positive_class: With two logits, the class of a relevant candidate, 0 or 1.
        name: The name of the loss.
        dtype: The dtype of its computations.

    Call arguments:
        y_true: `[batch, 2]`, each row's label and its query's number (below 2**24, since it is
            held as a float). With one logit the label is the relevance, from 0 to 1. With two it
            is the class.
        y_pred: Logits, `[batch, 1]` or `[batch, 2]`.
        sample_weight: Optional, `[batch]`.

    Example:
        ```python
        model = RE2(vocabulary_size=1000, num_outputs=1)
        pointwise = keras.losses.BinaryCrossentropy(from_logits=True)
        model.compile("adam", RankingLoss(pointwise))
        targets = np.array([[1, 0], [0, 0], [0, 0], [0, 1], [1, 1]])  # two queries
        model.fit([query_ids, candidate_ids], targets, shuffle=False)
        ```
    """

    def __init__(
        self,
        pointwise: keras.losses.Loss | None = None,
        positive_class: int = 1,
        name: str = "ranking_loss",
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name, reduction="mean_with_sample_weight", dtype=dtype)
        if not isinstance(pointwise, keras.losses.Loss | None):
            raise UsageError(
                f"`pointwise` must be a `keras.losses.Loss`. Received: pointwise={pointwise!r}"
            )
        if positive_class not in (0, 1):
            raise UsageError(
                f"`positive_class` must be 0 or 1. Received: positive_class={positive_class!r}"
            )
        self.pointwise, self.positive_class = pointwise, positive_class

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        y_true, y_pred = (ops.cast(ops.convert_to_tensor(y), self.dtype) for y in (y_true, y_pred))
        if tuple(y_true.shape[1:]) != (2,) or tuple(y_pred.shape[1:]) not in ((1,), (2,)):
            raise UsageError(
                "`RankingLoss` takes rows of (label, query number), and one or two logits a row. "
                f"Received: y_true.shape={tuple(y_true.shape)}, y_pred.shape={tuple(y_pred.shape)}"
            )
        labels = gains = y_true[:, 0]
        if y_pred.shape[1] == 2:
            gains = ops.cast(ops.equal(labels, self.positive_class), self.dtype)
        if sample_weight is not None:
            gains = gains * ops.cast(ops.reshape(sample_weight, [-1]), self.dtype)
        loss = super().__call__(y_true, y_pred, gains)
        if self.pointwise is None:
            return loss
        return loss + self.pointwise(labels, y_pred, sample_weight)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        scores = y_pred[:, 0]
        if y_pred.shape[1] == 2:
            scores = y_pred[:, self.positive_class] - y_pred[:, 1 - self.positive_class]
        lists, rows = _numbered_from_zero(y_true[:, 1]), ops.shape(scores)[0]
        highest = ops.segment_max(ops.stop_gradient(scores), lists, rows)
        scores = scores - ops.take(highest, lists, axis=0)
        sums = ops.segment_sum(ops.exp(scores), lists, rows)
        return ops.log(ops.take(sums, lists, axis=0)) - scores

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["reduction"]
        pointwise = keras.saving.serialize_keras_object(self.pointwise)
        return config | {"pointwise": pointwise, "positive_class": self.positive_class}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        pointwise = keras.saving.deserialize_keras_object(config["pointwise"])
        return cls(**config | {"pointwise": pointwise})


def _numbered_from_zero(queries: Tensor) -> Tensor:
    """Like the inverse that `unique` gives, but in static shapes, which XLA needs."""
    order = ops.argsort(queries)
    ascending = ops.take(queries, order, axis=0)
    previous = ops.concatenate([ascending[:1], ascending[:-1]])
    numbers = ops.cumsum(ops.cast(ops.not_equal(ascending, previous), "int32"), axis=0)
    return ops.take(numbers, ops.argsort(order), axis=0)
