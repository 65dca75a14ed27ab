"""Lets a runtime do the layers' products and dropout its own way, while their equations stay.

The packed layout needs this: its convolutions must not read from one text into the next.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

import keras

from re2_keras.layers.common import Tensor, serializable


class Kernels(Protocol):
    def dense(self, layer: Any, inputs: Tensor) -> Tensor:
        """What a `WeightNormDense` or `WeightNormConv1D` gives for `inputs`."""

    def dropout(self, rate: float, inputs: Tensor) -> Tensor: ...


active_kernels: ContextVar[Kernels | None] = ContextVar("kernels", default=None)


@contextmanager
def computing_with(kernels: Kernels) -> Iterator[None]:
    token = active_kernels.set(kernels)
    try:
        yield
    finally:
        active_kernels.reset(token)


@serializable
class Dropout(keras.layers.Dropout):
    """Keras's dropout, unless other kernels are active."""

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if training and (kernels := active_kernels.get()):
            return kernels.dropout(self.rate, inputs)
        return super().call(inputs, training=training)
