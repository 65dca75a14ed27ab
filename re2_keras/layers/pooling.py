from typing import Any

import keras
from keras import ops

from re2_keras.layers.common import Shape, Tensor, fill_padding, serializable


@serializable
class Pooling(keras.Layer):
    """Takes each feature's maximum over a text's real tokens. An empty text gives zeros.

    Input: `[batch, length, features]`. Output: `[batch, features]`, without a mask.

    Example:
        >>> tokens, mask = keras.ops.array([[[1.0], [5.0]]]), keras.ops.array([[True, False]])
        >>> float(Pooling()(tokens, mask=mask)[0, 0])
        1.0
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            return ops.max(inputs, axis=1)
        largest = ops.max(fill_padding(inputs, mask, float("-inf")), axis=1)
        return fill_padding(largest, ops.any(mask, axis=1))

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> None:
        return None

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], input_shape[-1])


@serializable
class MeanPooling(Pooling):
    """`Pooling` by the mean. Keras's own layer gives NaN for an empty text."""

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            return ops.mean(inputs, axis=1)
        lengths = ops.sum(ops.cast(mask, inputs.dtype), axis=1, keepdims=True)
        return ops.sum(fill_padding(inputs, mask), axis=1) / ops.maximum(lengths, 1)
