from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras
from keras import ops

from re2_keras.layers.arithmetic import Dropout
from re2_keras.layers.common import (
    Masks,
    Shape,
    Tensor,
    fill_padding,
    one_of,
    positive,
    serializable,
    two_shapes,
)
from re2_keras.layers.weight_norm import WeightNormDense

_recorded: ContextVar[list[Tensor] | None] = ContextVar("attention", default=None)


@serializable
class Alignment(keras.Layer):
    """Gives each token the part of the other text that it attends to.

    `e_ij = t * F(a_i) . F(b_j)` and `a'_i = sum_j softmax_j(e_ij) b_j`; likewise `b'`. Where the
    other text is empty the result is zero.

    Input: `[a, b]`, of `[batch, length_a, features]` and `[batch, length_b, features]`.
    Output: `[a', b']`, with the same shapes and masks.

    Args:
        units: The width of `F`. The learned `t` starts at `1 / sqrt(units)`.
        mode: `"projected"`, where `F` is a dense layer, or `"identity"`.
        dropout: The rate before the dense layer.

    Example:
        >>> a, b = keras.ops.ones((2, 5, 8)), keras.ops.ones((2, 3, 8))
        >>> [tuple(aligned.shape) for aligned in Alignment(16)([a, b])]
        [(2, 5, 8), (2, 3, 8)]
    """

    def __init__(
        self, units: int = 100, *, mode: str = "projected", dropout: float = 0.2, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = positive("units", units)
        self.mode = one_of("mode", mode, ("projected", "identity"))
        self.dropout = dropout
        self.supports_masking = True

    def build(self, input_shape: Sequence[Shape]) -> None:
        shape, _ = two_shapes(self, input_shape)
        self.temperature = self.add_weight(
            name="temperature", shape=(), initializer=keras.initializers.Constant(self.units**-0.5)
        )
        if self.mode == "projected":
            self.drop = Dropout(self.dropout, dtype=self.dtype_policy)
            self.projection = WeightNormDense(
                self.units, dtype=self.dtype_policy, name="projection"
            )
            self.projection.build(shape)

    def call(
        self, inputs: Sequence[Tensor], mask: Masks = None, training: bool = False
    ) -> list[Tensor]:
        texts = list(map(fill_padding, inputs, mask or (None, None)))
        keys = [self.project(text, training) for text in texts]
        return self.attend(texts, self.attention(keys, mask))

    def project(self, tokens: Tensor, training: bool = False) -> Tensor:
        """Returns `F(tokens)`."""
        if self.mode == "identity":
            return tokens
        return self.projection(self.drop(tokens, training=training))

    def attention(self, keys: Sequence[Tensor], mask: Masks = None) -> list[Tensor]:
        """From `[F(a), F(b)]`, the weights `float32[batch, length_a, length_b]` and the reverse."""
        return self.normalize(self.products(keys), mask)

    def products(self, keys: Sequence[Tensor]) -> Tensor:
        """Returns `F(a_i) . F(b_j)`, as `float32[batch, length_a, length_b]`."""
        keys_a, keys_b = keys
        # In float32, since a product can overflow float16, which has no constant to mask with.
        if self.compute_dtype == "float16":
            keys_a, keys_b = ops.cast(keys_a, "float32"), ops.cast(keys_b, "float32")
        return ops.cast(ops.matmul(keys_a, ops.swapaxes(keys_b, 1, 2)), "float32")

    def normalize(self, products: Tensor, mask: Masks = None) -> list[Tensor]:
        """From those to the `attention`."""
        mask_a, mask_b = mask or (None, None)
        scores = products * ops.cast(self.temperature, "float32")
        return [_softmax(scores, mask_b), _softmax(ops.swapaxes(scores, 1, 2), mask_a)]

    def attend(self, texts: Sequence[Tensor], attention: list[Tensor]) -> list[Tensor]:
        """From `[a, b]` and their `attention`, returns `[a', b']`."""
        if (recorded := _recorded.get()) is not None:
            recorded[:] = attention
        return [
            ops.matmul(ops.cast(weights, self.compute_dtype), other)
            for weights, other in zip(attention, texts[::-1], strict=True)
        ]

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Masks = None) -> list[Tensor]:
        return list(previous_mask or (None, None))

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> list[Shape]:
        return list(two_shapes(self, input_shape))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "mode": self.mode,
            "dropout": self.dropout,
        }


@contextmanager
def last_attention() -> Iterator[list[Tensor]]:
    """Yields a list that holds the two attention maps of the last `Alignment` to have run."""
    attention: list[Tensor] = []
    token = _recorded.set(attention)
    try:
        yield attention
    finally:
        _recorded.reset(token)


def _softmax(scores: Tensor, mask: Tensor | None) -> Tensor:
    if mask is None:
        # ops.softmax is quicker, but warns about a text of one token.
        return ops.exp(ops.log_softmax(scores)) if scores.shape[-1] == 1 else ops.softmax(scores)
    real = ops.expand_dims(ops.cast(ops.cast(mask, "bool"), "float32"), 1)
    return _softmax(scores + (real - 1) * 1e30, None) * real
