"""Runs a model on ids in TensorFlow, in the fastest way that gives its own answers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import NamedTuple, Self

import keras
import tensorflow as tf

from re2_keras.errors import UsageError
from re2_keras.inference.chunks import TOKENS_PER_CHUNK, Texts, in_chunks
from re2_keras.inference.packed_arithmetic import FoldedWeights, PackedArithmetic
from re2_keras.inference.packing import Packed
from re2_keras.inference.reading import read, read_in_chunks
from re2_keras.layers.alignment import Alignment, last_attention
from re2_keras.layers.arithmetic import computing_with
from re2_keras.layers.common import Tensor
from re2_keras.models.pair_model import is_stock
from re2_keras.models.re2 import RE2, Reading

# The memory that an export may take for tables of the embeddings' products.
FOLD_BYTES = 128 * 2**20

# oneDNN compiles a kernel for each new shape, which costs more than a few spare rows do.
_LENGTH_STEP, _TRAINING_LENGTH_STEP, _ROW_STEP = 4, 8, 64

# Alignment takes the product of two padded lengths, and a request to a server mixes lengths. With
# few long pairs to a chunk there is little padding, and the cores get equal shares.
_TOKENS_PER_EXPORTED_CHUNK = 768


class Answer(NamedTuple):
    """Float32 logits, and the last alignment's two maps, if any, which are undefined at padding.

    `vectors` has one for each side, if the model has them. A graph computes only what it uses.
    Where the model has a window, the second map and vector are the window's, and `reading` says
    which that is.
    """

    logits: Tensor
    attention: list[Tensor]
    vectors: list[Tensor]
    reading: Reading | None = None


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
        wirings = (one.wiring for one in model._flatten_layers() if isinstance(one, RE2))
        self._with_window = next((wiring for wiring in wirings if wiring.passage), None)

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
        folded = FoldedWeights(model, fold_bytes)
        return cls(model, folded, round_shapes=round_shapes)

    def __call__(self, ids_a: Tensor, ids_b: Tensor, seed: Tensor | None = None) -> Answer:
        """With a `seed`, an `int32[2]`, this is a training pass whose dropout follows it."""
        if keras.backend.backend() != "tensorflow":
            raise UsageError(
                f"`Matcher` runs on TensorFlow, and Keras's backend is {keras.backend.backend()}. "
                "Save the matcher, and load it in a process with KERAS_BACKEND=tensorflow."
            )
        ids = [ids_a, ids_b]
        with self._reading_variables(), last_attention() as attention:
            reading = self._read(ids, training=seed is not None)
            aligned = [reading.query, reading.window] if reading else ids
            outputs = (
                self._packed(aligned, seed, reading) if self.is_packed else self._padded(ids, seed)
            )
        logits, *vectors = (tf.cast(output, tf.float32) for output in keras.tree.flatten(outputs))
        length_a, length_b = (tf.shape(side)[1] for side in aligned)
        if attention:
            attention = [
                attention[0][:, :length_a, :length_b],
                attention[1][:, :length_b, :length_a],
            ]
        return Answer(logits, attention, vectors, reading)

    def answers_in_chunks(self, ids_a: Texts, ids_b: Texts) -> list[Tensor]:
        """The logits of a request of any size and order and, if any, its windows' edges."""

        def run(ids_a: Tensor, ids_b: Tensor) -> list[Tensor]:
            answer = self(ids_a, ids_b)
            return [answer.logits, *window_edges(answer.reading)]

        aligns_all = self.folded and not self._with_window
        tokens = _TOKENS_PER_EXPORTED_CHUNK if aligns_all else TOKENS_PER_CHUNK
        with self._reading_variables():
            return in_chunks(run, [ids_a, ids_b], tokens)

    def logits_in_chunks(self, ids_a: Tensor, ids_b: Tensor) -> Tensor:
        """Likewise, for padded ids."""
        return self.answers_in_chunks(Texts.of(ids_a), Texts.of(ids_b))[0]

    def vectors_in_chunks(self, ids: Texts | Tensor) -> Tensor:
        """Each text's vector, of all its tokens even if the model has a window."""
        with self._reading_variables():
            return in_chunks(
                lambda chunk: [tf.cast(self._vectors(chunk), tf.float32)], [Texts.of(ids)]
            )[0]

    def _reading_variables(self) -> AbstractContextManager[None]:
        return self.folded.reading_here() if self.folded else nullcontext()

    def _read(self, ids: list[Tensor], *, training: bool) -> Reading | None:
        """A model that runs padded reads for itself, so there this only finds the window."""
        if not (self._with_window and self._with_window.passage):
            return None
        layers, embedding = self._with_window.passage, self._with_window.embed.embedding
        if self.is_packed:
            return (read_in_chunks if training else read)(layers, embedding.embeddings.value, ids)
        return None if training else layers.read(embedding, ids)

    def _vectors(self, ids: Tensor) -> Tensor:
        if not self.is_packed:
            return self.model.text_encoder(ids, training=False)
        with self._packing([ids, tf.zeros_like(ids[:, :1])]) as batch:
            return self.model.wiring.encode(batch).vectors[0]

    def _packed(
        self, ids: list[Tensor], seed: Tensor | None, reading: Reading | None
    ) -> list[Tensor]:
        wiring = self.model.wiring
        with self._packing(ids, seed) as batch:
            embed = partial(tf.gather, wiring.embed.embedding.embeddings.value)
            return wiring(batch, wiring.passage.weigh(embed, reading) if reading else ())

    @contextmanager
    def _packing(self, ids: list[Tensor], seed: Tensor | None = None) -> Iterator[Packed]:
        if self._round_shapes:
            step = _LENGTH_STEP if seed is None else _TRAINING_LENGTH_STEP
            ids = [tf.pad(side, [(0, 0), (0, -tf.shape(side)[1] % step)]) for side in ids]
        row_step = _ROW_STEP if self._round_shapes else 1
        size, scales = self.model.settings["kernel_size"], self.folded and self.folded.key_scales()
        batch = Packed(ids, size, row_step, training=seed is not None, key_scales=scales)
        with computing_with(PackedArithmetic(batch, self.folded, seed)):
            yield batch

    def _padded(self, ids: list[Tensor], seed: Tensor | None) -> list[Tensor]:
        if seed is None:
            return self._padded_model(ids, training=False)
        weights = set(map(id, self.model.weights))
        generators = [variable for variable in self.model.variables if id(variable) not in weights]
        states = zip(generators, tf.unstack(tf.random.split(seed, len(generators))), strict=True)
        with keras.StatelessScope(list(states)):
            return self._padded_model(ids, training=True)


def window_edges(reading: Reading | None) -> list[Tensor]:
    """Each window's first token, and the one past its last."""
    if reading is None:
        return []
    length = tf.math.count_nonzero(reading.window, axis=1, dtype=tf.int32)
    return [reading.start, reading.start + length]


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
