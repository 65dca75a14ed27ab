from typing import Any

import keras

from re2_keras.layers.arithmetic import Dropout
from re2_keras.layers.common import (
    Shape,
    Tensor,
    fill_padding,
    one_of,
    positive,
    serializable,
    with_width,
)
from re2_keras.layers.weight_norm import ACTIVATIONS, WeightNormConv1D


@serializable
class Encoder(keras.Layer):
    """Gives each token its context, by stacked convolutions that never read padding.

    Input: `[batch, length, features]`. Output: `[batch, length, units]`, with the same mask.

    Args:
        units: The width of each convolution's output.
        num_layers: How many convolutions.
        kernel_size: How many tokens each one sees.
        activation: `"gelu"` or `"relu"`.
        dropout: The rate after each convolution.

    Example:
        >>> tuple(Encoder(16, num_layers=3)(keras.ops.ones((2, 5, 8))).shape)
        (2, 5, 16)
    """

    def __init__(
        self,
        units: int = 100,
        *,
        num_layers: int = 2,
        kernel_size: int = 3,
        activation: str = "gelu",
        dropout: float = 0.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = positive("units", units)
        self.num_layers = positive("num_layers", num_layers)
        self.kernel_size = positive("kernel_size", kernel_size)
        self.activation = one_of("activation", activation, ACTIVATIONS)
        self.dropout = dropout
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        self.convolutions = []
        for number in range(1, self.num_layers + 1):
            convolution = WeightNormConv1D(
                self.units,
                kernel_size=self.kernel_size,
                activation=self.activation,
                dtype=self.dtype_policy,
                name=f"conv{number}",
            )
            convolution.build(input_shape if number == 1 else with_width(input_shape, self.units))
            self.convolutions.append(convolution)
        self.drop = Dropout(self.dropout, dtype=self.dtype_policy)

    def call(self, inputs: Tensor, mask: Tensor | None = None, training: bool = False) -> Tensor:
        encoded = inputs
        for convolution in self.convolutions:
            encoded = self.drop(convolution(fill_padding(encoded, mask)), training=training)
        return encoded

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return with_width(input_shape, self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "num_layers": self.num_layers,
            "kernel_size": self.kernel_size,
            "activation": self.activation,
            "dropout": self.dropout,
        }
