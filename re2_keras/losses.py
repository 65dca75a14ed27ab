"""The loss for ranking and its batches, for `compile` and `fit` on any backend."""

import math
from collections.abc import Hashable, Iterable, Sequence
from traceback import walk_stack
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from re2_keras.errors import UsageError
from re2_keras.layers.common import Tensor, positive, serializable

__all__ = ["QueryBatches", "RankingLoss"]


@serializable
class RankingLoss(keras.losses.Loss):
    """Listwise softmax cross-entropy: raises each query's relevant candidates above its others.

    A row is one (query, candidate) pair. The rows of a batch that have the same query number are
    one list, which may have any length. `QueryBatches` makes such batches. Left to itself, `fit`
    would shuffle the rows and so scatter each list, which is an error.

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
        model = RE2(tokenizer=tokenizer, num_outputs=1)
        pointwise = keras.losses.BinaryCrossentropy(from_logits=True)
        model.compile("adam", RankingLoss(pointwise))
        model.fit(QueryBatches([query_ids, candidate_ids], labels, queries), epochs=5)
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
        if _is_in_a_fit_that_scatters_rows():
            raise UsageError(
                "`fit` shuffles the rows, so `RankingLoss` would hardly ever see two candidates of "
                "one query. Compile the model again, and fit it on "
                "`re2_keras.losses.QueryBatches(inputs, labels, queries)`; or sort the rows by "
                "query, and pass `shuffle=False`."
            )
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


class QueryBatches(keras.utils.PyDataset):
    """Batches of whole queries for `RankingLoss`, drawn anew in each epoch.

    `fit` and `evaluate` take it in place of `x` and `y`, also as `validation_data`.

    Args:
        inputs: The first texts and the second, as the model takes them: two arrays of ids,
            `[rows, length]`, or two lists of texts.
        labels: For each row, its relevance from 0 to 1, or with two logits its class.
        queries: For each row, its query's id or text. The rows may be in any order.
        queries_per_batch: How many queries a batch has, each with all its rows.
        seed: That of the queries' order.

    Example:
        >>> ids = np.array([[5], [6], [5], [6]]), np.array([[7], [8], [9], [7]])
        >>> batches = QueryBatches(ids, [1, 0, 0, 1], ["a", "b", "a", "b"], queries_per_batch=1)
        >>> (query_ids, candidate_ids), targets = batches[0]
        >>> len(batches), query_ids.tolist(), targets.tolist()
        (2, [[5], [5]], [[1.0, 0.0], [0.0, 0.0]])
    """

    def __init__(
        self,
        inputs: Sequence[Any],
        labels: Iterable[float],
        queries: Iterable[Hashable],
        *,
        queries_per_batch: int = 8,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self._inputs = tuple(map(_as_array, inputs))
        self._labels, keys = _as_array(labels).astype("float32"), _as_array(queries).tolist()
        sizes = [len(column) for column in (*self._inputs, self._labels, keys)]
        if len(self._inputs) != 2 or len(set(sizes)) > 1 or self._labels.ndim != 1:
            raise UsageError(
                "`QueryBatches` takes `[first_texts, second_texts]`, with one label and one query "
                f"for each row. Received: lengths={sizes[:5]}, labels.shape={self._labels.shape}"
            )
        rows_of: dict[Hashable, list[int]] = {}
        for row, key in enumerate(keys):
            rows_of.setdefault(key, []).append(row)
        self._lists = list(rows_of.values())
        self._size = positive("queries_per_batch", queries_per_batch)
        self._random = np.random.default_rng(seed)
        self.on_epoch_end()

    def __len__(self) -> int:
        return math.ceil(len(self._lists) / self._size)

    def __getitem__(self, index: int) -> tuple[tuple[Tensor, ...], np.ndarray]:
        if not (lists := self._lists[index * self._size : (index + 1) * self._size]):
            raise IndexError(index)
        rows = np.concatenate(lists)
        numbers = np.repeat(np.arange(len(lists), dtype="float32"), list(map(len, lists)))
        targets = np.stack([self._labels[rows], numbers], axis=1)
        return tuple(_for_keras(side[rows]) for side in self._inputs), targets

    def on_epoch_end(self) -> None:
        self._random.shuffle(self._lists)


def _as_array(column: Any) -> np.ndarray:
    """Texts stay objects, since an array of strings gives each the longest one's width."""
    if ops.is_tensor(column):
        return ops.convert_to_numpy(column)
    values = column if isinstance(column, np.ndarray) else list(column)
    is_text = len(values) > 0 and isinstance(values[0], str)
    return np.asarray(values, object if is_text else None)


def _for_keras(values: np.ndarray) -> Tensor:
    return ops.convert_to_tensor(values, "string") if values.dtype == object else values


def _is_in_a_fit_that_scatters_rows() -> bool:
    """Read from the arguments of the `fit` that is calling, since Keras tells a loss nothing of
    them, and `keras.ops` has no way to raise an error from a compiled step.
    """
    for frame, _ in walk_stack(None):
        given = frame.f_locals if frame.f_code.co_name == "fit" else {}
        if isinstance(given.get("self"), keras.Model):
            rows = len(given["y"]) if hasattr(given.get("y"), "__len__") else 0
            return given.get("shuffle") is True and rows > (given.get("batch_size") or 32)
    return False


def _numbered_from_zero(queries: Tensor) -> Tensor:
    """Like the inverse that `unique` gives, but in static shapes, which XLA needs."""
    order = ops.argsort(queries)
    ascending = ops.take(queries, order, axis=0)
    previous = ops.concatenate([ascending[:1], ascending[:-1]])
    numbers = ops.cumsum(ops.cast(ops.not_equal(ascending, previous), "int32"), axis=0)
    return ops.take(numbers, ops.argsort(order), axis=0)
