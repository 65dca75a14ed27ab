"""What the trunk minimises while it learns a sentence encoder's vectors."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

import keras
import numpy as np
from keras import ops
from pydantic import ConfigDict, PlainSerializer

from re2_keras.layers.common import Tensor
from re2_keras.tasks.task import Objective
from re2_keras.training.checkpoints import extended
from re2_keras.training.losses import WEIGHTED_MEAN, loss_for

_WEIGHT_OF_COSINES = 20.0


class VectorImitation(Objective):
    """A pair's label is its row in `vectors`, which is `float32[pairs, 2, width]`."""

    model_config = ConfigDict(arbitrary_types_allowed=True)
    reads: ClassVar[tuple[str, ...]] = ("vectors",)

    vectors: Annotated[np.ndarray, PlainSerializer(lambda array: extended(b"", [array]).hex())]

    @classmethod
    def of(cls, vectors: np.ndarray, width: int) -> Self:
        """From the vectors of each pair's texts in turn. Uncentred, PCA keeps their cosines."""
        vectors = vectors.astype(np.float32)
        axes = np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, ::-1][:, :width]
        reduced = vectors @ np.ascontiguousarray(axes)
        reduced /= np.linalg.norm(reduced, axis=1, keepdims=True)
        return cls(vectors=reduced.reshape(-1, 2, width))

    def targets(self, labels: Sequence[str]) -> np.ndarray:
        return np.array(labels, np.float32)


class VectorLoss(keras.losses.Loss):
    """Each vector's angle to the teacher's, and the errors in the cosines across the batch."""

    def __init__(self, teacher_vectors: np.ndarray) -> None:
        super().__init__(name="vector_loss", reduction=WEIGHTED_MEAN)
        self.teacher_vectors = ops.convert_to_tensor(teacher_vectors)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        rows = ops.take(self.teacher_vectors, ops.cast(y_true, "int32"), axis=0)
        (a, b), (teacher_a, teacher_b) = ops.split(y_pred, 2, axis=1), ops.unstack(rows, 2, axis=1)
        distance = 1 - ops.sum(a * teacher_a + b * teacher_b, axis=1) / 2
        errors = a @ ops.transpose(b) - teacher_a @ ops.transpose(teacher_b)
        return distance + _WEIGHT_OF_COSINES * ops.mean(ops.square(errors), axis=1)


@loss_for.register
def _(imitation: VectorImitation) -> keras.losses.Loss:
    return VectorLoss(imitation.vectors)
