"""A large constant that a SavedModel holds once, however many of its signatures read it."""

from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf


class SharedConstant:
    """A graph calls one function for it, which TensorFlow inlines when it loads the graph."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = values

    def __call__(self) -> tf.Tensor:
        return self._function() if tf.inside_function() else tf.constant(self._values)

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        return type(self), (self._values,)

    @cached_property
    def _function(self) -> Any:
        values = self._values

        def constant() -> tf.Tensor:
            return tf.constant(values)

        return tf.function(constant, autograph=False).get_concrete_function()
