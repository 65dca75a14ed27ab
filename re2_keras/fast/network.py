"""Picks the fastest way to run a model for inference."""

from collections.abc import Callable

import tensorflow as tf

from re2_keras.errors import UsageError
from re2_keras.fast.packed_re2 import Answer, PackedRE2
from re2_keras.layers.common import Tensor
from re2_keras.layers.weight_norm import WeightNormDense
from re2_keras.models.pair_model import PairModel
from re2_keras.models.re2 import RE2

Network = Callable[[Tensor, Tensor], Answer]

# What an export may grow by for tables of the embeddings' products.
FOLD_BYTES = 128 * 2**20


def live_network(model: PairModel) -> Network:
    """Follows the model's weights as they change."""
    if isinstance(model, RE2):
        return lambda ids_a, ids_b: PackedRE2(model)(ids_a, ids_b)
    return _unpacked(model)


def frozen_network(model: PairModel, dtype: tf.DType = tf.float32) -> Network:
    """Computes now whatever does not depend on the input."""
    if isinstance(model, RE2):
        return PackedRE2(model, dtype, FOLD_BYTES)
    if dtype != tf.float32:
        raise UsageError("Only RE2 can be exported in bfloat16. Leave out --precision.")
    copy = type(model).from_config(model.get_config() | {"dropout": 0.0})
    copy.set_weights(model.get_weights())
    for layer in copy._flatten_layers():
        if isinstance(layer, WeightNormDense):
            layer.fold()
    return _unpacked(copy)


def _unpacked(model: PairModel) -> Network:
    attending = model.with_attention()
    return lambda ids_a, ids_b: Answer(*attending([ids_a, ids_b], training=False))
