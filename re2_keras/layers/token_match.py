"""Layers that tell each token whether the other text has it too."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from re2_keras.layers.common import (
    Masks,
    Shape,
    Tensor,
    fill_padding,
    first_mask,
    serializable,
    with_width,
)

# So that one number is heard beside hundreds.
GAIN = 2.0
EPSILON = 1e-12


@serializable
class ExactMatch(keras.Layer):
    """Appends to each token's vector a flag for "this token is in the other text too".

    Input: `[vectors, ids, other_ids]`, where id 0 pads. Output: `[batch, length, width + 1]`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        vectors, ids, other_ids = inputs
        equal = ops.equal(ops.expand_dims(ids, 2), ops.expand_dims(other_ids, 1))
        shared = ops.logical_and(ops.any(equal, axis=2), ops.not_equal(ids, 0))
        flag = ops.expand_dims(ops.cast(shared, self.compute_dtype), -1)
        return ops.concatenate([vectors, flag], axis=-1)

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Masks = None) -> Tensor:
        return first_mask(previous_mask)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Shape:
        return with_width(input_shape[0], input_shape[0][-1] + 1)


@serializable
class SoftMatch(keras.Layer):
    """Appends to each token's features how near the nearest token of the other text is.

    That is twice their vectors' cosine, and never below 0. No gradient passes through it.

    Input: `[features, vectors, other_vectors]`. Output: `[batch, length, width + 1]`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def call(self, inputs: Sequence[Tensor], mask: Masks = None) -> Tensor:
        own, others = map(_unit_vectors, inputs[1:], (mask or [None] * 3)[1:])
        nearest = ops.max(ops.matmul(own, ops.swapaxes(others, 1, 2)), axis=2, keepdims=True)
        nearness = ops.stop_gradient(GAIN * ops.relu(nearest))
        return ops.concatenate([inputs[0], ops.cast(nearness, self.compute_dtype)], axis=-1)

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Masks = None) -> Tensor:
        return first_mask(previous_mask)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Shape:
        return with_width(input_shape[0], input_shape[0][-1] + 1)


def _unit_vectors(vectors: Tensor, mask: Tensor | None) -> Tensor:
    vectors = fill_padding(ops.cast(vectors, "float32"), mask)
    return vectors * ops.rsqrt(ops.sum(ops.square(vectors), axis=-1, keepdims=True) + EPSILON)
