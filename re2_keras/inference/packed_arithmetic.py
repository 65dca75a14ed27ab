"""Products and dropout over packed tokens, with the embeddings' share of a product kept apart.

Most of the arithmetic is in layers whose input starts with the embeddings. Multiplied by itself,
that part needs no gradient while the embeddings are frozen, and an export can look it up.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from re2_keras.inference.packing import Packed
from re2_keras.layers.common import Tensor
from re2_keras.layers.weight_norm import WeightNormConv1D, WeightNormDense

_GELU_SLOPE = 2 * math.sqrt(2 / math.pi)

# TensorFlow merges these, as written, into a product and bias that come right before them.
_MERGING: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": lambda x: tf.nn.gelu(x, approximate=True),
    "relu": tf.nn.relu,
    "linear": lambda x: x,
}
# Where nothing can merge, the same GELU in fewer passes, since 1 + tanh(z) = 2 sigmoid(2z).
_APART = _MERGING | {
    "gelu": lambda x: x * tf.sigmoid(x * (_GELU_SLOPE + 0.044715 * _GELU_SLOPE * tf.square(x)))
}


class Weights(NamedTuple):
    """A layer's weights as matrices, with a convolution's window laid out along their rows.

    Attributes:
        first: The rows for the input's first features, if those are multiplied apart.
        table: `first`, multiplied out for every id.
    """

    first: Tensor | None
    others: Tensor
    bias: Tensor
    table: tf.Variable | None = None

    @classmethod
    def of(cls, layer: WeightNormDense, first_width: int) -> "Weights":
        def matrix(kernel: Tensor) -> Tensor:
            return tf.cast(tf.reshape(kernel, [-1, layer.units]), layer.compute_dtype)

        bias = tf.cast(tf.convert_to_tensor(layer.bias), layer.compute_dtype)
        if not first_width:
            return cls(None, matrix(layer.kernel), bias)
        first, others = tf.split(layer.kernel, [first_width, -1], axis=-2)
        return cls(matrix(first), matrix(others), bias)


class FoldedWeights:
    """Computes in advance whatever does not depend on the input, for an export.

    That is weight norm, and the embeddings' products for as long as `budget` bytes last.
    """

    def __init__(self, embeddings: tf.Variable, budget: int) -> None:
        self._embeddings, self._budget = embeddings, budget
        self._known: dict[tuple[str, int], Weights] = {}
        self._tables: list[tuple[tf.Variable, np.ndarray]] = []

    def of(self, layer: WeightNormDense, first_width: int) -> Weights:
        key = layer.direction.path, first_width
        if key not in self._known:
            # A GPU multiplies in TF32, which would move the export's probabilities.
            with tf.init_scope(), tf.device("CPU:0"):
                first, others, bias, _ = Weights.of(layer, first_width)
                table = None if first is None else self._table(layer)
                # A graph embeds an array, where a tensor would be one of its inputs.
                arrays = (one if one is None else one.numpy() for one in (first, others, bias))
                self._known[key] = Weights(next(arrays), next(arrays), next(arrays), table)
        return self._known[key]

    def _table(self, layer: WeightNormDense) -> tf.Variable | None:
        """`[ids * window, units]`, with zeros for padding, or `None` if that is too large."""
        ids, width = self._embeddings.shape
        kernel = layer.kernel[..., :width, :]
        if isinstance(layer, WeightNormConv1D):
            kernel = tf.reshape(tf.transpose(kernel, [1, 0, 2]), [width, -1])
        size = ids * kernel.shape[1] * tf.as_dtype(layer.compute_dtype).size
        if size > self._budget:
            return None
        self._budget -= size
        # A variable, so that it is not copied into the graph.
        empty = tf.zeros([0, layer.units], layer.compute_dtype)
        table = tf.Variable(empty, trainable=False, shape=[None, layer.units])
        self._tables.append((table, kernel.numpy()))
        self._fill(*self._tables[-1])
        return table

    def _fill(self, table: tf.Variable, kernel: np.ndarray) -> None:
        with tf.device("CPU:0"):
            products = tf.pad(self._embeddings[1:] @ kernel, [(1, 0), (0, 0)])
        table.assign(tf.cast(tf.reshape(products, [-1, table.shape[1]]), table.dtype))

    def leave_tables_to_loader(self) -> tf.Module:
        """Empties the tables, which are several times the size of the model.

        A SavedModel that tracks the result fills them again when it is loaded.
        """
        for table, _ in self._tables:
            table.assign(table[:0])
        tracked = tf.Module()
        tracked.tables = [table for table, _ in self._tables]
        tracked.embeddings = self._embeddings
        tracked.filler = _OnLoad(self._fill_all)
        return tracked

    def _fill_all(self) -> None:
        for table, kernel in self._tables:
            self._fill(table, kernel)


class _OnLoad(tf.saved_model.experimental.TrackableResource):
    """Every loader, TF Serving too, initialises resources once it has restored the variables."""

    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__()
        self._action = action

    def _create_resource(self) -> Tensor:
        return tf.raw_ops.VarHandleOp(dtype=tf.bool, shape=[])

    def _initialize(self) -> None:
        self._action()


class PackedArithmetic:
    """For one pass over `batch`. Dropout's masks depend only on `seed`, an `int32[2]`."""

    def __init__(
        self, batch: Packed, folded: FoldedWeights | None = None, seed: Tensor | None = None
    ) -> None:
        self._batch, self._seed, self._masks_drawn = batch, seed, 0
        self._weights_of = folded.of if folded else Weights.of
        self._dropped_vectors: Tensor = None

    def dense(self, layer: WeightNormDense, inputs: Tensor) -> Tensor:
        first, *others = _concatenated(inputs)
        if first is not self._batch.vectors and first is not self._dropped_vectors:
            weights = self._weights_of(layer, 0)
            product = tf.matmul(self._read(layer, inputs), weights.others)
            return _MERGING[layer.activation](tf.nn.bias_add(product, weights.bias))

        weights = self._weights_of(layer, first.shape[1])
        if weights.table is None:
            total = tf.matmul(self._read(layer, first), weights.first)
        else:
            total = self._look_up(layer, weights.table)
        if not others:
            return _APART[layer.activation](tf.nn.bias_add(total, weights.bias))
        kernel = weights.others
        is_dense = not isinstance(layer, WeightNormConv1D)
        if is_dense and len(others) > 1 and (width := others[-1].shape[1]) > first.shape[1]:
            # Fusion's aligned text, which takes longer to copy beside the rest than a sum does.
            kernel, last = kernel[:-width], kernel[-width:]
            total += tf.matmul(others.pop(), last)
        product = tf.matmul(self._read(layer, tf.concat(others, axis=1)), kernel)
        return _APART[layer.activation](tf.nn.bias_add(product, weights.bias) + total)

    def dropout(self, rate: float, inputs: Tensor) -> Tensor:
        """Draws one random byte for each value, where Keras's draws four."""
        if not (dropped_of_256 := min(255, round(rate * 256))):
            return inputs
        self._masks_drawn += 1
        seed, size = tf.random.fold_in(self._seed, self._masks_drawn, "philox"), tf.size(inputs)
        words = tf.random.stateless_uniform(
            [size // 4 + 1], seed, None, None, tf.int32, alg="philox"
        )
        noise = tf.reshape(tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:size], tf.shape(inputs))
        kept = tf.cast(noise >= dropped_of_256, inputs.dtype)
        dropped = inputs * (kept * (256 / (256 - dropped_of_256)))
        if inputs is self._batch.vectors:
            self._dropped_vectors = dropped
        return dropped

    def _read(self, layer: WeightNormDense, features: Tensor) -> Tensor:
        """For a convolution, each row's window as one row."""
        if not isinstance(layer, WeightNormConv1D):
            return features
        windows = tf.gather(self._batch.without_spares(features), self._batch.windows)
        return tf.reshape(windows, [-1, layer.kernel_size * features.shape[1]])

    def _look_up(self, layer: WeightNormDense, table: tf.Variable) -> Tensor:
        (ids,) = self._batch.ids
        if not isinstance(layer, WeightNormConv1D):
            return tf.gather(table, ids)
        size = layer.kernel_size
        entries = tf.gather(ids, self._batch.windows) * size + tf.range(size)
        return tf.add_n([tf.gather(table, column) for column in tf.unstack(entries, axis=1)])


def _concatenated(features: Tensor) -> list[Tensor]:
    """The tensors that a graph puts side by side to make `features`. Unused, that costs nothing."""
    if tf.is_symbolic_tensor(features) and features.op.type == "ConcatV2":
        *parts, axis = features.op.inputs
        if tf.get_static_value(axis) in (1, -1):
            return [leaf for part in parts for leaf in _concatenated(part)]
    return [features]
