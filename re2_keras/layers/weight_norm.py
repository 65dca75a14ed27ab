"""The dense and convolution layers that all the others are made of."""

from typing import Any

import keras
from keras import ops

from re2_keras.layers.arithmetic import active_arithmetic
from re2_keras.layers.common import Shape, Tensor, one_of, serializable, with_width

ACTIVATIONS = {
    "gelu": lambda x: ops.gelu(x, approximate=True),
    "relu": ops.relu,
    "linear": lambda x: x,
}


@serializable
class WeightNormDense(keras.Layer):
    """A dense layer whose kernel is `direction * scale / norm(direction)`, for each unit."""

    def __init__(
        self, units: int, *, activation: str = "gelu", gain: float = 2.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.activation = one_of("activation", activation, ACTIVATIONS)
        self.gain = gain
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        # Not autocast: the norm is taken in the variables' precision.
        self.direction = self.add_weight(
            name="direction",
            shape=self._kernel_shape(input_shape),
            initializer="he_normal",
            autocast=False,
        )
        self.scale = self.add_weight(
            name="scale",
            shape=(self.units,),
            initializer=keras.initializers.Constant(self.gain**0.5),
            autocast=False,
        )
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")

    @property
    def kernel(self) -> Tensor:
        input_axes = tuple(range(len(self.direction.shape) - 1))
        norm = ops.sqrt(ops.sum(ops.square(self.direction), axis=input_axes))
        return self.direction * (self.scale / norm)

    def call(self, inputs: Tensor) -> Tensor:
        if arithmetic := active_arithmetic.get():
            return arithmetic.dense(self, inputs)
        product = self._multiply(inputs, ops.cast(self.kernel, self.compute_dtype))
        return ACTIVATIONS[self.activation](product + self.bias)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return with_width(input_shape, self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "activation": self.activation,
            "gain": self.gain,
        }

    def _kernel_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[-1], self.units)

    def _multiply(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        return ops.matmul(inputs, kernel)


@serializable
class WeightNormConv1D(WeightNormDense):
    """The same over a window of `kernel_size` tokens, with zeros beyond both ends."""

    def __init__(self, units: int, *, kernel_size: int, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.kernel_size = kernel_size

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"kernel_size": self.kernel_size}

    def _kernel_shape(self, input_shape: Shape) -> Shape:
        return (self.kernel_size, input_shape[-1], self.units)

    def _multiply(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        return ops.conv(inputs, kernel, padding="same", data_format="channels_last")
