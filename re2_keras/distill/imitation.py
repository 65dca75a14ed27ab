"""What the student minimises while it learns from the teacher's scores."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, ClassVar

import keras
import numpy as np
from keras import ops
from pydantic import ConfigDict, PlainSerializer

from re2_keras.data.pair import Pair, Texts
from re2_keras.layers.common import Tensor
from re2_keras.tasks.task import Objective
from re2_keras.training.checkpoints import extended
from re2_keras.training.losses import WEIGHTED_MEAN, loss_for

# Longer lists would leave a batch with only one or two queries.
_LIST_SIZE = 8
_WEIGHT_OF_ORDER = 2.0


class Imitation(Objective):
    """A pair's label is its row in the teacher's `logits`, which is `float32[pairs, outputs]`."""

    model_config = ConfigDict(arbitrary_types_allowed=True)
    has_lists: ClassVar[bool] = True

    logits: Annotated[np.ndarray, PlainSerializer(lambda array: extended(b"", [array]).hex())]

    def targets(self, labels: Sequence[str]) -> np.ndarray:
        return np.array(labels, np.float32)


class ImitationLoss(keras.losses.Loss):
    """Squared error to the teacher's logits, with more weight on the differences within a list."""

    def __init__(self, teacher_logits: np.ndarray) -> None:
        super().__init__(name="imitation_loss", reduction=WEIGHTED_MEAN)
        self.teacher_logits = teacher_logits

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        rows, lists = ops.cast(y_true[:, 0], "int32"), y_true[:, 1]
        errors = y_pred - ops.take(self.teacher_logits, rows, axis=0)
        if self.teacher_logits.shape[1] > 1:  # a softmax ignores what all logits share
            errors -= ops.mean(errors, axis=1, keepdims=True)
        together = ops.cast(ops.equal(lists[:, None], lists), self.dtype)
        in_order = errors - together @ errors / ops.sum(together, axis=1, keepdims=True)
        return ops.mean(ops.square(errors) + _WEIGHT_OF_ORDER * ops.square(in_order), axis=1)


@loss_for.register
def _(imitation: Imitation) -> keras.losses.Loss:
    return ImitationLoss(imitation.logits)


def numbered(pairs: Sequence[Texts], *, in_lists: bool) -> list[Pair]:
    """`pairs` as `Imitation` takes them. Those that share a first text may form lists."""
    seen, rows = Counter[str](), []
    for row, (first, second) in enumerate(pairs):
        group = f"{seen[first] // _LIST_SIZE} {first}" if in_lists else str(row)
        rows.append(Pair(first, second, str(row), group))
        seen[first] += 1
    return rows
