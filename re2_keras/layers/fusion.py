from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from re2_keras.layers.arithmetic import Dropout
from re2_keras.layers.common import (
    Masks,
    Shape,
    Tensor,
    first_mask,
    one_of,
    positive,
    serializable,
    two_shapes,
    with_width,
)
from re2_keras.layers.weight_norm import WeightNormDense


@serializable
class Fusion(keras.Layer):
    """Compares each token `a` with its aligned counterpart `a'`.

    `"full"` is `G([G1([a; a']); G2([a; a - a']); G3([a; a * a'])])`; `"simple"` is `G([a; a'])`.

    Input: `[a, a']`, both `[batch, length, features]`. Output: `[batch, length, units]`.

    Args:
        units: The width of each dense layer.
        mode: `"full"` or `"simple"`.
        dropout: The rate before `G`.

    Example:
        >>> a = keras.ops.ones((2, 5, 8))
        >>> tuple(Fusion(16)([a, a]).shape)
        (2, 5, 16)
    """

    def __init__(
        self, units: int = 100, *, mode: str = "full", dropout: float = 0.2, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = positive("units", units)
        self.mode = one_of("mode", mode, ("full", "simple"))
        self.dropout = dropout
        self.supports_masking = True

    def build(self, input_shape: Sequence[Any]) -> None:
        two_shapes(self, input_shape)
        width = 2 * input_shape[0][-1]
        if self.mode == "full":
            self.g1, self.g2, self.g3 = (self._dense(name, width) for name in ("g1", "g2", "g3"))
            width = 3 * self.units
        self.drop = Dropout(self.dropout, dtype=self.dtype_policy)
        self.g = self._dense("g", width)

    def call(self, inputs: Sequence[Tensor], training: bool = False) -> Tensor:
        a, aligned = inputs
        views = [a, aligned]
        if self.mode == "full":
            views = [
                self.g1(ops.concatenate([a, aligned], axis=-1)),
                self.g2(ops.concatenate([a, a - aligned], axis=-1)),
                self.g3(ops.concatenate([a, a * aligned], axis=-1)),
            ]
        return self.g(self.drop(ops.concatenate(views, axis=-1), training=training))

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Masks = None) -> Tensor:
        return first_mask(previous_mask)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return with_width(input_shape[0], self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "mode": self.mode,
            "dropout": self.dropout,
        }

    def _dense(self, name: str, input_width: int) -> WeightNormDense:
        dense = WeightNormDense(self.units, dtype=self.dtype_policy, name=name)
        dense.build((None, None, input_width))
        return dense
