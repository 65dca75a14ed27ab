"""The forward pass of a training step: packed on a CPU, and padded on an accelerator."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import keras
import tensorflow as tf

from re2_keras.config import Training
from re2_keras.fast.dropout import ByteDropout
from re2_keras.fast.packed_re2 import PackedRE2
from re2_keras.layers.common import Tensor
from re2_keras.models.pair_model import PairModel
from re2_keras.models.re2 import RE2

# From two texts' ids and a seed for this step to float32 logits.
Forward = Callable[[Tensor, Tensor, Tensor], Tensor]


def training_forward(model: PairModel, settings: Training) -> Forward:
    if isinstance(model, RE2) and not (settings.xla or tf.config.list_logical_devices("GPU")):
        return _packed_forward(model, tf.as_dtype(settings.precision))
    return padded_forward(model, settings)


def padded_forward(model: PairModel, settings: Training) -> Forward:
    weights = set(map(id, model.weights))
    generators = [variable for variable in model.variables if id(variable) not in weights]

    def forward(ids_a: Tensor, ids_b: Tensor, seed: Tensor) -> Tensor:
        # Dropout follows the step's seed, so each replica has its own and a resumed run the same.
        states = zip(generators, tf.unstack(tf.random.split(seed, len(generators))), strict=True)
        with _computing_in(model, settings.precision), keras.StatelessScope(list(states)):
            return tf.cast(model([ids_a, ids_b], training=True), tf.float32)

    return forward


def _packed_forward(model: RE2, dtype: tf.DType) -> Forward:
    def forward(ids_a: Tensor, ids_b: Tensor, seed: Tensor) -> Tensor:
        drop = ByteDropout(model.settings["dropout"], seed)
        return PackedRE2(model, dtype)(ids_a, ids_b, drop).logits

    return forward


@contextmanager
def _computing_in(model: keras.Model, precision: str) -> Iterator[None]:
    """Only while the step is traced: the model that is judged and saved stays in float32."""
    policies = [(layer, layer.dtype_policy) for layer in model._flatten_layers()]
    for layer, _ in policies:
        layer.dtype_policy = precision if precision == "float32" else f"mixed_{precision}"
    try:
        yield
    finally:
        for layer, policy in policies:
            layer.dtype_policy = policy
