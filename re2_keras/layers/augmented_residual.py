import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from re2_keras.errors import UsageError
from re2_keras.layers.common import Masks, Shape, Tensor, first_mask, serializable, with_width


@serializable
class AugmentedResidual(keras.Layer):
    """Makes a block's input from the embeddings `x` and the earlier blocks' outputs `o`.

    Block 1 reads `x`, block 2 `[x; o1]`, and block n `[x; (o(n-1) + o(n-2)) * sqrt(1/2)]`.

    Input: a list of `[batch, length, embedding]` and any number of `[batch, length, hidden]`,
    oldest first. Output: `[batch, length, embedding + hidden]`, or `x` when it is alone.

    Example:
        >>> embeddings, first_output = keras.ops.ones((2, 5, 8)), keras.ops.ones((2, 5, 4))
        >>> tuple(AugmentedResidual()([embeddings, first_output]).shape)
        (2, 5, 12)
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, input_shape: Sequence[Shape]) -> None:
        if not isinstance(input_shape[0], list | tuple):
            raise UsageError(
                "`AugmentedResidual` takes a list, `[embeddings, *earlier_outputs]`. "
                f"Received: input_shape={input_shape}"
            )

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        embeddings, *outputs = inputs
        if not outputs:
            return ops.copy(embeddings)
        residual = outputs[0] if len(outputs) == 1 else (outputs[-1] + outputs[-2]) * math.sqrt(0.5)
        return ops.concatenate([embeddings, residual], axis=-1)

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Masks = None) -> Tensor:
        return first_mask(previous_mask)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Shape:
        embeddings, *outputs = input_shape
        return with_width(embeddings, embeddings[-1] + (outputs[-1][-1] if outputs else 0))
