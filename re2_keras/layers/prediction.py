from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from re2_keras.layers.arithmetic import Dropout
from re2_keras.layers.common import (
    Shape,
    Tensor,
    one_of,
    positive,
    serializable,
    two_shapes,
    with_width,
)
from re2_keras.layers.weight_norm import WeightNormDense

FEATURES = {
    "full": ("first", "second", "difference", "product"),
    "absolute": ("first", "second", "distance", "product"),
    "simple": ("first", "second"),
    "symmetric": ("sum", "distance", "product"),
}
# Of the figures that may follow the vectors. With these, "absolute" can be any "symmetric" head.
EVIDENCE = {
    "full": ("first", "second"),
    "absolute": ("first", "second", "distance"),
    "simple": ("first", "second"),
    "symmetric": ("sum", "distance"),
}
_COMPUTE = {
    "first": lambda v1, v2: v1,
    "second": lambda v1, v2: v2,
    "sum": lambda v1, v2: v1 + v2,
    "difference": lambda v1, v2: v1 - v2,
    "distance": lambda v1, v2: ops.abs(v1 - v2),
    "product": lambda v1, v2: v1 * v2,
}


@serializable
class Prediction(keras.Layer):
    """Turns two text vectors into logits, by two dense layers over their features.

    | `mode` | Features |
    |---|---|
    | `"full"` | `[v1; v2; v1 - v2; v1 * v2]` |
    | `"absolute"` | `[v1; v2; abs(v1 - v2); v1 * v2]` |
    | `"simple"` | `[v1; v2]` |
    | `"symmetric"` | `[v1 + v2; abs(v1 - v2); v1 * v2]`, which order cannot change |

    Input: `[v1, v2]`, both `[batch, features]`. Output: `[batch, num_outputs]`.
    A few figures about each text may follow, as in `[v1, v2, e1, e2]`. Both layers then read
    those too, without dropout.

    Args:
        num_outputs: How many logits.
        units: The hidden layer's width; by default that of the inputs.
        mode: See above.
        dropout: The rate before each dense layer.

    Example:
        >>> v = keras.ops.ones((2, 8))
        >>> tuple(Prediction(num_outputs=3)([v, v]).shape)
        (2, 3)
    """

    def __init__(
        self,
        num_outputs: int,
        *,
        units: int | None = None,
        mode: str = "full",
        dropout: float = 0.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_outputs = positive("num_outputs", num_outputs)
        self.units = None if units is None else positive("units", units)
        self.mode = one_of("mode", mode, FEATURES)
        self.dropout = dropout

    def build(self, input_shape: Sequence[Any]) -> None:
        self._build(input_shape)

    def _build(self, input_shape: Sequence[Any], more_features: int = 0) -> None:
        two_shapes(self, input_shape[:2] if len(input_shape) == 4 else input_shape)
        evidence = input_shape[2][-1] * len(EVIDENCE[self.mode]) if input_shape[2:] else 0
        width = input_shape[0][-1]
        policy = self.dtype_policy
        self.drop = Dropout(self.dropout, dtype=policy)
        self.hidden = WeightNormDense(self.units or width, dtype=policy, name="hidden")
        self.hidden.build((None, width * len(FEATURES[self.mode]) + evidence))
        # A low gain keeps the first guesses near uniform.
        self.logits = WeightNormDense(
            self.num_outputs, activation="linear", gain=0.05, dtype=policy, name="output"
        )
        self.logits.build((None, self.hidden.units + evidence + more_features))

    def call(self, inputs: Sequence[Tensor], training: bool = False) -> Tensor:
        return self.logits(self._last_features(inputs, training))

    def _last_features(self, inputs: Sequence[Tensor], training: bool) -> Tensor:
        def with_evidence(features: Tensor) -> Tensor:
            features = self.drop(features, training=training)
            if len(inputs) == 2:
                return features
            return ops.concatenate([features, _features(EVIDENCE[self.mode], inputs[2:])], axis=-1)

        return with_evidence(self.hidden(with_evidence(_features(FEATURES[self.mode], inputs[:2]))))

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return with_width(input_shape[0], self.num_outputs)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "num_outputs": self.num_outputs,
            "units": self.units,
            "mode": self.mode,
            "dropout": self.dropout,
        }


def _features(names: Sequence[str], vectors: Sequence[Tensor]) -> Tensor:
    return ops.concatenate([_COMPUTE[name](*vectors) for name in names], axis=-1)
