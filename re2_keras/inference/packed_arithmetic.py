"""Products and dropout over packed tokens, with the embeddings' share of a product kept apart.

Most of the arithmetic is in layers whose input starts with the embeddings. Multiplied by itself,
that part needs no gradient while the embeddings are frozen, and an export can look it up.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from re2_keras.inference.packing import Packed, concatenated
from re2_keras.layers.common import Tensor
from re2_keras.layers.weight_norm import WeightNormConv1D, WeightNormDense
from re2_keras.models.re2 import RE2
from re2_keras.text.shared_constant import SharedConstant

_SMALLEST = 1e-30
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
    table: Tensor | None = None

    @classmethod
    def of(cls, layer: WeightNormDense, first_width: int) -> "Weights":
        return cls.split(layer, first_width, layer.kernel, tf.convert_to_tensor(layer.bias))

    @classmethod
    def split(
        cls, layer: WeightNormDense, first_width: int, kernel: Tensor, bias: Tensor
    ) -> "Weights":
        def matrix(kernel: Tensor) -> Tensor:
            return tf.cast(tf.reshape(kernel, [-1, layer.units]), layer.compute_dtype)

        bias = tf.cast(bias, layer.compute_dtype)
        if not first_width:
            return cls(None, matrix(kernel), bias)
        first, others = tf.split(kernel, [first_width, -1], axis=-2)
        return cls(matrix(first), matrix(others), bias)


class FoldedWeights:
    """Computes in advance whatever does not depend on the input, for an export.

    That is weight norm, the embeddings' norms, and their products for as long as `budget` bytes
    last.
    """

    def __init__(self, model: RE2, budget: int) -> None:
        self._inputs, self._budget = model.wiring.embed, budget
        self._embeddings = self._inputs.embedding.embeddings.value
        dense = [one for one in model._flatten_layers() if isinstance(one, WeightNormDense)]
        folded = {id(weight) for layer in dense for weight in layer.weights}
        self._unfolded = [weight for weight in model.weights if id(weight) not in folded]
        self._reader: tf.Graph | None = None
        self._known: dict[tuple[str, int], tuple[list[Any], tf.Variable | None]] = {}
        self._tables: list[tuple[tf.Variable, Callable[[], Tensor]]] = []
        # Read now, since an export stores every variable that is touched while it is traced.
        with tf.device("CPU:0"):
            self._values = {id(one): (one.kernel, tf.convert_to_tensor(one.bias)) for one in dense}
        # Made now, since TensorFlow traces a function twice if it makes a variable.
        self._empty = {id(layer): _empty_table(layer.units, layer.compute_dtype) for layer in dense}
        self._scales = None
        if self._inputs.soft_match is not None:
            self._scales = self._filled(_empty_table(1, "float32"), self._compute_scales)

    @contextmanager
    def reading_here(self) -> Iterator[None]:
        """The graph that is being traced reads the variables for any loop in this block.

        TensorFlow runs a loop's turns one after another if they touch a variable. Each is read
        whole, which copies nothing as long as no signature gathers from the variable itself.
        """
        if self._reader is not None or not tf.inside_function():
            yield
            return
        self._reader = tf.compat.v1.get_default_graph()
        try:
            with keras.StatelessScope([(one, self._read(one.value)) for one in self._unfolded]):
                yield
        finally:
            self._reader = None

    def key_scales(self) -> Tensor | None:
        """As `Packed` takes them."""
        return self._read(self._scales)

    def of(self, layer: WeightNormDense, first_width: int) -> Weights:
        key = layer.direction.path, first_width
        if key not in self._known:
            # A GPU multiplies in TF32, which would move the export's probabilities.
            with tf.init_scope(), tf.device("CPU:0"):
                kernel, bias = self._values[id(layer)]
                first, others, bias, _ = Weights.split(layer, first_width, kernel, bias)
                table = None if first is None else self._products(layer, kernel)
                # A graph embeds an array, where a tensor would be one of its inputs.
                kernels = (first if table is None else None, others)
                shared = [one if one is None else SharedConstant(one.numpy()) for one in kernels]
                self._known[key] = [*shared, bias.numpy()], table
        (first, others, bias), table = self._known[key]
        return Weights(first and first(), others(), bias, self._read(table))

    def _read(self, variable: tf.Variable | None) -> Tensor | None:
        if variable is None or self._reader is None:
            return variable
        with self._reader.as_default():
            return tf.convert_to_tensor(variable)

    def _compute_scales(self) -> Tensor:
        inputs, ids = self._inputs, tf.range(tf.shape(self._embeddings)[0])
        assert inputs.soft_match is not None
        vectors = tf.cast(self._embeddings, inputs.embedding.compute_dtype)
        if inputs.without_unknown:
            vectors = inputs.without_unknown.call([vectors, ids])
        keys = inputs.soft_match.keys(vectors, ids != 0)
        squares = (tf.square(tf.cast(one, tf.float32)) for one in (keys, vectors))
        of_key, of_vector = (tf.reduce_sum(one, axis=1, keepdims=True) for one in squares)
        return of_key * tf.math.rsqrt(tf.maximum(of_key * of_vector, _SMALLEST))

    def _products(self, layer: WeightNormDense, kernel: Tensor) -> tf.Variable | None:
        """`[ids * window, units]`, with zeros for padding, or `None` if that is too large."""
        ids, width = self._embeddings.shape
        kernel = kernel[..., :width, :]
        if isinstance(layer, WeightNormConv1D):
            kernel = tf.reshape(tf.transpose(kernel, [1, 0, 2]), [width, -1])
        size = ids * kernel.shape[1] * tf.as_dtype(layer.compute_dtype).size
        if size > self._budget:
            return None
        self._budget -= size
        values = kernel.numpy()

        def products() -> Tensor:
            rows = tf.pad(self._embeddings[1:] @ values, [(1, 0), (0, 0)])
            return tf.cast(tf.reshape(rows, [-1, layer.units]), layer.compute_dtype)

        return self._filled(self._empty.pop(id(layer)), products)

    def _filled(self, table: tf.Variable, compute: Callable[[], Tensor]) -> tf.Variable:
        self._tables.append((table, compute))
        _fill(table, compute)
        return table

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
        for table, compute in self._tables:
            _fill(table, compute)


def _empty_table(width: int, dtype: str) -> tf.Variable:
    """A variable, so that it is not copied into the graph."""
    with tf.device("CPU:0"):
        return tf.Variable(tf.zeros([0, width], dtype), trainable=False, shape=[None, width])


def _fill(table: tf.Variable, compute: Callable[[], Tensor]) -> None:
    with tf.device("CPU:0"):
        values = compute()
    table.assign(values)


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
        first, *others = concatenated(inputs)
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

    def _look_up(self, layer: WeightNormDense, table: Tensor) -> Tensor:
        (ids,) = self._batch.ids
        if not isinstance(layer, WeightNormConv1D):
            return tf.gather(table, ids)
        size = layer.kernel_size
        entries = tf.gather(ids, self._batch.windows) * size + tf.range(size)
        return tf.add_n([tf.gather(table, column) for column in tf.unstack(entries, axis=1)])
