"""Types, argument checks and masking that the layers share."""

from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any

import keras
from keras import ops

from re2_keras.errors import UsageError
from re2_keras.registration import PACKAGE

Tensor = Any
Shape = tuple[int | None, ...]
Masks = Sequence[Tensor | None] | None

serializable = keras.saving.register_keras_serializable(package=PACKAGE)


def positive(name: str, value: int) -> int:
    if not isinstance(value, Integral) or value < 1:
        raise UsageError(f"`{name}` must be a positive integer. Received: {name}={value!r}")
    return int(value)


def one_of(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise UsageError(f"`{name}` must be one of {list(choices)}. Received: {name}={value!r}")
    return value


def two_shapes(layer: keras.Layer, input_shape: Any) -> tuple[Shape, Shape]:
    shapes = [tuple(shape) for shape in input_shape if isinstance(shape, list | tuple)]
    if len(shapes) != 2 or shapes[0][-1] != shapes[1][-1]:
        raise UsageError(
            f"`{type(layer).__name__}` takes a list of two tensors with the same last dimension. "
            f"Received: input_shape={input_shape}"
        )
    return shapes[0], shapes[1]


def with_width(shape: Shape, width: int) -> Shape:
    return (*shape[:-1], width)


def first_mask(masks: Masks) -> Tensor | None:
    """The mask of a list of inputs that all describe the same tokens."""
    return next((mask for mask in masks or () if mask is not None), None)


def fill_padding(sequence: Tensor, mask: Tensor | None, value: float = 0.0) -> Tensor:
    if mask is None:
        return sequence
    real = ops.expand_dims(ops.cast(mask, "bool"), -1)
    return ops.where(real, sequence, ops.cast(value, sequence.dtype))
