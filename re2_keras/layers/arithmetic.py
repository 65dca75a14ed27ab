"""Lets a runtime do the layers' products and dropout its own way, while their equations stay.

The packed batch needs this: its convolutions must not read from one text into the next.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

import keras

from re2_keras.layers.common import Tensor, serializable


class Arithmetic(Protocol):
    def dense(self, layer: Any, inputs: Tensor) -> Tensor:
        """What a `WeightNormDense` or `WeightNormConv1D` gives for `inputs`."""

    def dropout(self, rate: float, inputs: Tensor) -> Tensor: ...


active_arithmetic: ContextVar[Arithmetic | None] = ContextVar("arithmetic", default=None)


@contextmanager
def computing_with(arithmetic: Arithmetic) -> Iterator[None]:
    token = active_arithmetic.set(arithmetic)
    try:
        yield
    finally:
        active_arithmetic.reset(token)


@serializable
class Dropout(keras.layers.Dropout):
    """Keras's dropout, unless other arithmetic is active."""

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if training and (arithmetic := active_arithmetic.get()):
            return arithmetic.dropout(self.rate, inputs)
        return super().call(inputs, training=training)
