"""Runs a model on ids in TensorFlow, in the fastest way that gives its own answers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

import keras
import tensorflow as tf

from re2_keras.errors import UsageError
from re2_keras.inference.packed_arithmetic import FoldedWeights, PackedArithmetic
from re2_keras.inference.packing import Packed
from re2_keras.layers.alignment import Alignment, last_attention
from re2_keras.layers.arithmetic import computing_with
from re2_keras.layers.common import Tensor
from re2_keras.models.pair_model import is_stock
from re2_keras.models.re2 import RE2

# The memory that an export may take for tables of the embeddings' products.
FOLD_BYTES = 128 * 2**20

# oneDNN compiles a kernel for each new shape, which costs more than a few spare rows do.
_LENGTH_STEP, _ROW_STEP = 8, 64
# Small enough to stay in the CPU's cache, and to keep one long text from padding a whole request.
_PAIRS_PER_CHUNK = 32
_CHUNKS_AT_ONCE = 8


class Answer(NamedTuple):
    """Float32 logits, and the last alignment's two maps, if any, which are undefined at padding.

    `vectors` has one for each side, if the model has them. A graph computes only what it uses.
    """

    logits: Tensor
    attention: list[Tensor]
    vectors: list[Tensor]


class Network:
    """Packs the tokens of an `RE2`, and follows its weights as they change.

    Any other model runs padded, and so does an `RE2` with a layer of the user's, which may read
    along a text as packing would not let it.
    """

    def __init__(
        self,
        model: keras.Model,
        folded: FoldedWeights | None = None,
        *,
        pack: bool = True,
        round_shapes: bool = True,
    ) -> None:
        self.model, self.is_packed = model, pack and can_pack(model)
        self.aligns_tokens = any(isinstance(one, Alignment) for one in model._flatten_layers())
        self.has_vectors = isinstance(model, RE2) and model.wiring.vector is not None
        self._padded_model = model.with_vectors() if self.has_vectors else model
        self.folded, self._round_shapes = folded, round_shapes

    @classmethod
    def for_export(
        cls,
        model: keras.Model,
        precision: str = "float32",
        *,
        fold_bytes: int = FOLD_BYTES,
        round_shapes: bool = True,
    ) -> Self:
        """Takes the weights as they are now."""
        if not can_pack(model):
            if precision != "float32":
                raise UsageError(
                    "Only RE2 with its own layers can be exported in bfloat16. Leave out "
                    "--precision."
                )
            return cls(model)
        if precision != "float32":
            weights, model = model.get_weights(), RE2.from_config(model.get_config())
            model.set_weights(weights)
            _compute_in(model, precision)
        folded = FoldedWeights(model.get_layer("embedding").embeddings.value, fold_bytes)
        return cls(model, folded, round_shapes=round_shapes)

    def __call__(self, ids_a: Tensor, ids_b: Tensor, seed: Tensor | None = None) -> Answer:
        """With a `seed`, an `int32[2]`, this is a training pass whose dropout follows it."""
        if keras.backend.backend() != "tensorflow":
            raise UsageError(
                f"`Matcher` runs on TensorFlow, and Keras's backend is {keras.backend.backend()}. "
                "Save the matcher, and load it in a process with KERAS_BACKEND=tensorflow."
            )
        with last_attention() as attention:
            outputs = (self._packed if self.is_packed else self._padded)([ids_a, ids_b], seed)
        logits, *vectors = (tf.cast(output, tf.float32) for output in keras.tree.flatten(outputs))
        length_a, length_b = tf.shape(ids_a)[1], tf.shape(ids_b)[1]
        if attention:
            attention = [
                attention[0][:, :length_a, :length_b],
                attention[1][:, :length_b, :length_a],
            ]
        return Answer(logits, attention, vectors)

    def logits_in_chunks(self, ids_a: Tensor, ids_b: Tensor) -> Tensor:
        """Runs a request of any size and order as small batches of like length, in the graph."""
        return self._in_chunks(ids_a, ids_b, lambda one: one.logits, self.model.output_shape[-1])

    def vectors_in_chunks(self, ids: Tensor) -> Tensor:
        """Likewise, for single texts. In a graph, this computes only the layers that see one."""
        empty, width = tf.zeros_like(ids[:, :1]), self.model.settings["vector_size"]
        return self._in_chunks(ids, empty, lambda one: one.vectors[0], width)

    def _in_chunks(
        self, ids_a: Tensor, ids_b: Tensor, read: Callable[[Answer], Tensor], width: int
    ) -> Tensor:
        lengths = [tf.math.count_nonzero(ids, axis=1, dtype=tf.int32) for ids in (ids_a, ids_b)]
        # Longest first, so that no core is left alone with the slowest chunk at the end.
        order = tf.math.top_k(tf.maximum(*lengths), k=tf.size(lengths[0])).indices
        count = tf.maximum(1, (tf.size(order) + _PAIRS_PER_CHUNK - 1) // _PAIRS_PER_CHUNK)

        def run(number: Tensor, results: tf.TensorArray) -> tuple[Tensor, tf.TensorArray]:
            rows = order[number * _PAIRS_PER_CHUNK : (number + 1) * _PAIRS_PER_CHUNK]
            chunk = [
                tf.gather(ids, rows)[:, : tf.maximum(1, tf.reduce_max(tf.gather(length, rows)))]
                for ids, length in zip((ids_a, ids_b), lengths, strict=True)
            ]
            return number + 1, results.write(number, read(self(*chunk)))

        results = tf.TensorArray(tf.float32, count, element_shape=[None, width], infer_shape=False)
        _, results = tf.while_loop(
            lambda number, _: number < count, run, (0, results), parallel_iterations=_CHUNKS_AT_ONCE
        )
        return tf.gather(results.concat(), tf.math.invert_permutation(order))

    def _packed(self, ids: list[Tensor], seed: Tensor | None) -> list[Tensor]:
        if self._round_shapes:
            ids = [tf.pad(side, [(0, 0), (0, -tf.shape(side)[1] % _LENGTH_STEP)]) for side in ids]
        row_step = _ROW_STEP if self._round_shapes else 1
        batch = Packed(ids, self.model.settings["kernel_size"], row_step, training=seed is not None)
        with computing_with(PackedArithmetic(batch, self.folded, seed)):
            return self.model.wiring(batch)

    def _padded(self, ids: list[Tensor], seed: Tensor | None) -> list[Tensor]:
        if seed is None:
            return self._padded_model(ids, training=False)
        weights = set(map(id, self.model.weights))
        generators = [variable for variable in self.model.variables if id(variable) not in weights]
        states = zip(generators, tf.unstack(tf.random.split(seed, len(generators))), strict=True)
        with keras.StatelessScope(list(states)):
            return self._padded_model(ids, training=True)


def can_pack(model: keras.Model) -> bool:
    return isinstance(model, RE2) and is_stock(model)


@contextmanager
def computing_in(model: keras.Model, precision: str) -> Iterator[None]:
    """For while a step is traced: the model that is evaluated and saved stays in float32."""
    policies = [(layer, layer.dtype_policy) for layer in model._flatten_layers()]
    _compute_in(model, precision)
    try:
        yield
    finally:
        for layer, policy in policies:
            layer.dtype_policy = policy


def _compute_in(model: keras.Model, precision: str) -> None:
    for layer in model._flatten_layers():
        # The logits stay in float32, whose cost there is next to nothing.
        is_full = precision == "float32" or layer.name == "output"
        layer.dtype_policy = "float32" if is_full else f"mixed_{precision}"
