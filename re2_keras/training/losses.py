"""The Keras loss of each task."""

from collections.abc import Sequence
from functools import singledispatch

import keras
from keras import ops

from re2_keras.layers.common import Tensor
from re2_keras.losses import RankingLoss
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.ranking import Ranking
from re2_keras.tasks.regression import Regression
from re2_keras.tasks.task import Objective

# Rows that only fill a batch have the weight 0, and so do not count.
WEIGHTED_MEAN = "mean_with_sample_weight"


class ClassificationLoss(keras.losses.Loss):
    """Cross-entropy of class indices and logits, with class weights and label smoothing."""

    def __init__(self, class_weights: Sequence[float] | None, smoothing: float) -> None:
        super().__init__(name="classification_loss", reduction=WEIGHTED_MEAN)
        self.class_weights, self.smoothing = class_weights, smoothing

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        classes = ops.cast(y_true, "int32")
        losses = ops.sparse_categorical_crossentropy(classes, y_pred, from_logits=True)
        if self.class_weights:
            losses *= ops.take(ops.array(self.class_weights, self.dtype), classes, axis=0)
        if self.smoothing:
            uniform = -ops.mean(ops.log_softmax(y_pred), axis=1)
            losses += self.smoothing * (uniform - losses)
        return losses


@singledispatch
def loss_for(objective: Objective) -> keras.losses.Loss:
    """Its `y_true` is what `y_true_for` gives, and its shapes are static."""
    raise NotImplementedError(f"{type(objective).__name__} has no loss.")


@loss_for.register
def _(task: Classification) -> keras.losses.Loss:
    return ClassificationLoss(task.class_weights, task.smoothing)


@loss_for.register
def _(task: Regression) -> keras.losses.Loss:
    return keras.losses.BinaryCrossentropy(from_logits=True, reduction=WEIGHTED_MEAN)


@loss_for.register
def _(task: Ranking) -> keras.losses.Loss:
    pointwise = task.pointwise
    positive = pointwise.positive_index if isinstance(pointwise, Classification) else 1
    return RankingLoss(loss_for(pointwise), positive)


def y_true_for(objective: Objective, targets: Tensor, lists: Tensor) -> Tensor:
    if not objective.has_lists:
        return targets
    return ops.stack([targets, ops.cast(lists, "float32")], axis=1)
