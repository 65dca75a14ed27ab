from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from re2_keras.layers.common import Masks, Shape, Tensor, fill_padding, first_mask, serializable
from re2_keras.layers.weight_norm import WeightNormDense

_EPSILON = 1e-6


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


@serializable
class WeightedPooling(keras.Layer):
    """Averages a text's `values`, with a weight for each token that it learns from `tokens`.

    The weight is `softplus(w . token + b)`, so that "the" can count for less than a name. An empty
    text gives zeros.

    Input: `[tokens, values]`, of `[batch, length, features]` and `[batch, length, width]`.
    Output: `[batch, width]`, without a mask.

    Example:
        >>> tokens = keras.ops.ones((2, 5, 8))
        >>> tuple(WeightedPooling()([tokens, tokens[..., :3]]).shape)
        (2, 3)
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, input_shape: Sequence[Shape]) -> None:
        self.gate = WeightNormDense(
            1, activation="linear", gain=1.0, dtype=self.dtype_policy, name="gate"
        )
        self.gate.build(input_shape[0])

    def call(self, inputs: Sequence[Tensor], mask: Masks = None) -> Tensor:
        tokens, values = inputs
        padless = (fill_padding(one, first_mask(mask)) for one in (self.weigh(tokens), values))
        return self.average(*padless)

    def weigh(self, tokens: Tensor) -> Tensor:
        """Returns `[..., 1]`."""
        return ops.softplus(self.gate(tokens))

    def average(self, weights: Tensor, values: Tensor) -> Tensor:
        """`weights` is zero at padding."""
        total = ops.sum(weights, axis=1, keepdims=True)
        # The epsilon alone would not save an empty text: float16 may flush it to zero.
        shares = weights / ops.where(total > 0, total + _EPSILON, 1.0)
        return ops.sum(shares * values, axis=1)

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Masks = None) -> None:
        return None

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (input_shape[1][0], input_shape[1][-1])
