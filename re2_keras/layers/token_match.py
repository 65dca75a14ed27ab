"""Layers that tell each token whether the other text has it too, or something like it."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from re2_keras.errors import UsageError
from re2_keras.layers.common import (
    Masks,
    Shape,
    Tensor,
    fill_padding,
    first_mask,
    positive,
    serializable,
    with_width,
)

# So that one number counts beside hundreds of other features.
_GAIN = 2.0
_EPSILON = 1e-12


class TokenMatch(keras.Layer):
    """Appends to each token's features its best similarity to a token of the other text."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, input_shape: Sequence[Shape]) -> None:
        if len(input_shape) != 3 or not isinstance(input_shape[0], list | tuple):
            raise UsageError(
                f"`{type(self).__name__}` takes a list, `[features, tokens, other_tokens]`. "
                f"Received: input_shape={input_shape}"
            )

    def call(self, inputs: Sequence[Tensor], mask: Masks = None) -> Tensor:
        own, others = map(self.keys, inputs[1:], (mask or [None] * 3)[1:])
        return self.append(inputs[0], ops.max(self.compare(own, others), axis=2))

    def keys(self, tokens: Tensor, mask: Tensor | None) -> Tensor:
        """What is compared of each token, in float32, and zero at padding."""
        raise NotImplementedError

    def compare(self, keys: Tensor, other_keys: Tensor) -> Tensor:
        """Returns `[batch, length, other_length]`, which is 0 or less where either is padding."""
        raise NotImplementedError

    def append(self, features: Tensor, best: Tensor) -> Tensor:
        column = ops.expand_dims(ops.stop_gradient(ops.relu(best)), -1)
        return ops.concatenate([features, ops.cast(column, self.compute_dtype)], axis=-1)

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Masks = None) -> Tensor:
        return first_mask(previous_mask)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> Shape:
        return with_width(input_shape[0], input_shape[0][-1] + 1)


@serializable
class ExactMatch(TokenMatch):
    """Appends to each token's features a flag for "this token is in the other text too".

    Input: `[features, ids, other_ids]`, where id 0 pads. Output: `[batch, length, width + 1]`.
    """

    def keys(self, tokens: Tensor, mask: Tensor | None) -> Tensor:
        # Floats hold ids exactly, and TensorFlow does not vectorise the comparison of integers.
        return ops.expand_dims(ops.cast(tokens, "float32"), -1)

    def compare(self, keys: Tensor, other_keys: Tensor) -> Tensor:
        return ops.minimum(keys, 1.0) - ops.abs(keys - ops.swapaxes(other_keys, 1, 2))


@serializable
class BigramMatch(ExactMatch):
    """`ExactMatch` for a token together with the one before it.

    That sees word order, and tells a number or a code from another with the same pieces.
    """

    def compare(self, keys: Tensor, other_keys: Tensor) -> Tensor:
        same = super().compare(keys, other_keys)
        return ops.minimum(same, ops.pad(same, [(0, 0), (1, 0), (1, 0)])[:, :-1, :-1])


@serializable
class SoftMatch(TokenMatch):
    """Appends to each token's features how near the nearest token of the other text is.

    That is twice their vectors' cosine, and never below 0. No gradient passes through it. It is
    not in the paper, and helps most when there are few labels.

    Input: `[features, vectors, other_vectors]`, of `[batch, length, width]`,
    `[batch, length, embedding]` and `[batch, other_length, embedding]`.
    Output: `[batch, length, width + 1]`, with the mask of `features`.

    Example:
        >>> a, b = keras.ops.array([[[1.0, 0.0], [0.0, 1.0]]]), keras.ops.array([[[3.0, 0.0]]])
        >>> keras.ops.convert_to_numpy(SoftMatch()([a, a, b])).round(2).tolist()
        [[[1.0, 0.0, 2.0], [0.0, 1.0, 0.0]]]
    """

    def keys(self, tokens: Tensor, mask: Tensor | None) -> Tensor:
        vectors = ops.stop_gradient(fill_padding(ops.cast(tokens, "float32"), mask))
        return vectors * ops.rsqrt(ops.sum(ops.square(vectors), axis=-1, keepdims=True) + _EPSILON)

    def compare(self, keys: Tensor, other_keys: Tensor) -> Tensor:
        return _GAIN * ops.matmul(keys, ops.swapaxes(other_keys, 1, 2))


@serializable
class WithoutUnknown(keras.Layer):
    """Zeroes the ids or vectors of unknown tokens, so that they match nothing, as padding does.

    Input: `[tokens, ids]`, where `tokens` are those ids or their vectors. Output: like `tokens`.
    """

    def __init__(self, unknown_id: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.unknown_id = positive("unknown_id", unknown_id)
        self.supports_masking = True

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        tokens, ids = inputs
        known = ops.cast(ops.not_equal(ids, self.unknown_id), tokens.dtype)
        return tokens * (known if len(tokens.shape) == len(ids.shape) else known[..., None])

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Masks = None) -> Tensor:
        return first_mask(previous_mask)

    def compute_output_spec(self, inputs: Sequence[Tensor]) -> keras.KerasTensor:
        return keras.KerasTensor(inputs[0].shape, inputs[0].dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"unknown_id": self.unknown_id}
