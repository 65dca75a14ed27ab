"""`RE2` with no arithmetic on padding: only the alignment sees texts as padded rows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

from re2_keras.fast.dropout import no_dropout
from re2_keras.fast.packing import Packing
from re2_keras.fast.products import Dense, Folder, TokenDense, Tokens, constant, join
from re2_keras.layers import token_match as soft_match
from re2_keras.layers.common import Tensor
from re2_keras.layers.prediction import pair_features
from re2_keras.layers.weight_norm import WeightNormDense
from re2_keras.models.re2 import RE2

Dropout = Callable[[Tensor], Tensor]

# oneDNN compiles a kernel for each new shape, which costs more than a few spare rows do.
_LENGTH_STEP, _ROW_STEP = 8, 64


class Answer(NamedTuple):
    """Logits, and the last alignment's weights, which are undefined at padding."""

    logits: Tensor
    attention_a: Tensor
    attention_b: Tensor


class PackedRE2:
    """Takes `model`'s weights as they are when it is made.

    Made inside a `tf.function`, it follows the variables and passes gradients to them. Made
    outside, weight norm is folded away, and so are `fold_bytes` of the embeddings' products.
    """

    def __init__(
        self,
        model: RE2,
        dtype: tf.DType = tf.float32,
        fold_bytes: int = 0,
        round_shapes: bool = True,
    ) -> None:
        self._settings, self._dtype = model.settings, dtype
        self._round_shapes = round_shapes
        self._embeddings = model.get_layer("embedding").embeddings.value
        folder = Folder(self._embeddings, dtype, fold_bytes)
        augmented = self._settings["residual"] == "augmented"
        self._blocks = [
            _Block(model, f"block{number}", dtype, folder if augmented or number == 1 else None)
            for number in range(1, self._settings["num_blocks"] + 1)
        ]
        head = model.get_layer("prediction")
        self._hidden, self._logits = _dense(head.hidden, dtype), _dense(head.logits, tf.float32)

    def __call__(self, ids_a: Tensor, ids_b: Tensor, drop: Dropout = no_dropout) -> Answer:
        if not self._round_shapes:
            return self._run(Packing(ids_a, ids_b, self._settings["kernel_size"], 1), drop)
        length_a, length_b = tf.shape(ids_a)[1], tf.shape(ids_b)[1]
        packing = Packing(
            tf.pad(ids_a, [(0, 0), (0, -length_a % _LENGTH_STEP)]),
            tf.pad(ids_b, [(0, 0), (0, -length_b % _LENGTH_STEP)]),
            self._settings["kernel_size"],
            _ROW_STEP,
        )
        logits, a_over_b, b_over_a = self._run(packing, drop)
        return Answer(logits, a_over_b[:, :length_a, :length_b], b_over_a[:, :length_b, :length_a])

    def _run(self, packing: Packing, drop: Dropout) -> Answer:
        vectors = tf.gather(self._embeddings, packing.ids)
        embedded = Tokens(packing, drop(tf.cast(vectors, self._dtype)), [])
        if self._settings["exact_match"]:
            flags = tf.expand_dims(packing.shared_with_other_text(), 1)
            embedded = embedded.plus(tf.cast(flags, self._dtype))
        if self._settings["soft_match"]:
            embedded = embedded.plus(tf.cast(_nearness(packing, vectors), self._dtype))

        inputs, outputs = embedded, list[Tensor]()
        for block in self._blocks:
            if outputs:
                inputs = self._next_input(block, embedded, inputs, outputs)
            output, attention = block(inputs, drop)
            outputs.append(output)

        features = pair_features(self._settings["prediction"], *packing.maxima(outputs[-1]))
        hidden = drop(self._hidden(drop(features)))
        return Answer(self._logits(tf.cast(hidden, tf.float32)), *attention)

    def _next_input(
        self, block: "_Block", embedded: Tokens, last_input: Tokens, outputs: list[Tensor]
    ) -> Tokens:
        carried = outputs[-1]
        if self._settings["residual"] == "augmented":
            earlier = carried if len(outputs) == 1 else (carried + outputs[-2]) * math.sqrt(0.5)
            return embedded.plus(earlier)
        if self._settings["residual"] == "plain":
            skipped = last_input.joined()
            skipped = block.shortcut(skipped) if block.shortcut else skipped
            carried = (carried + skipped) * math.sqrt(0.5)
        return Tokens(embedded.packing, None, [carried])


class _Block:
    def __init__(self, model: RE2, name: str, dtype: tf.DType, folder: Folder | None) -> None:
        layers = {
            layer.name.removeprefix(f"{name}_"): layer
            for layer in model.layers
            if layer.name.startswith(f"{name}_")
        }
        shortcut = getattr(layers.get("residual"), "projection", None)
        self.shortcut = shortcut and _dense(shortcut, dtype)
        self._convolutions = [
            _token_dense(convolution, dtype, folder if number == 0 else None)
            for number, convolution in enumerate(layers["encoder"].convolutions)
        ]
        alignment, fusion = layers["alignment"], layers["fusion"]
        self._temperature = constant(tf.convert_to_tensor(alignment.temperature), tf.float32)
        self._project = self._compare = self._multiply = None
        if fusion.mode == "full":
            self._compare = TokenDense(*_g1_beside_g2(fusion), "gelu", dtype, folder)
            self._multiply = _token_dense(fusion.g3, dtype, folder)
        if alignment.mode == "projected":
            self._project = _token_dense(alignment.projection, dtype, folder)
        self._output = _dense(fusion.g, dtype)

    def __call__(self, inputs: Tokens, drop: Dropout) -> tuple[Tensor, list[Tensor]]:
        packing, context = inputs.packing, inputs
        for convolution in self._convolutions:
            context = Tokens(packing, None, [drop(convolution(context))])
        tokens = inputs.plus(*context.others)
        joined = tokens.joined()

        values = keys = packing.unpack(joined)
        if self._project:
            keys = packing.unpack(self._project(_dropped(tokens, drop)))
        attention = self._attend(keys, packing.masks)
        weights = (tf.cast(side, joined.dtype) for side in attention)
        aligned = packing.pack(list(map(tf.matmul, weights, values[::-1])))

        views = [joined, aligned]
        if self._compare and self._multiply:
            views = [
                self._compare(tokens.plus(aligned)),
                self._multiply(tokens.plus(joined * aligned)),
            ]
        return self._output(drop(join(views))), attention

    def _attend(self, keys: list[Tensor], masks: list[Tensor]) -> list[Tensor]:
        scores = tf.cast(tf.matmul(*keys, transpose_b=True), tf.float32) * self._temperature
        weights = []
        for side, other_mask in zip(
            (scores, tf.transpose(scores, [0, 2, 1])), masks[::-1], strict=True
        ):
            real = tf.expand_dims(tf.cast(other_mask, tf.float32), 1)
            weights.append(tf.nn.softmax(side + (real - 1) * 1e30) * real)
        return weights


def _nearness(packing: Packing, vectors: Tensor) -> Tensor:
    vectors = tf.stop_gradient(vectors)
    squares = tf.reduce_sum(tf.square(vectors), axis=1, keepdims=True)
    real = tf.cast(tf.expand_dims(packing.ids, 1) != 0, tf.float32)
    units = vectors * (real * tf.math.rsqrt(squares + soft_match.EPSILON))
    cosines = tf.matmul(*packing.unpack(units), transpose_b=True)
    nearest = packing.pack([tf.reduce_max(cosines, axis) for axis in (2, 1)])
    return soft_match.GAIN * tf.nn.relu(tf.expand_dims(nearest, 1))


def _g1_beside_g2(fusion: keras.Layer) -> tuple[Tensor, Tensor]:
    """One kernel and bias over `[a; a']` for both, since `[a; a - a']` is linear in that."""
    for_a, for_difference = tf.split(fusion.g2.kernel, 2)
    g2 = tf.concat([for_a + for_difference, -for_difference], axis=0)
    return tf.concat([fusion.g1.kernel, g2], 1), tf.concat([fusion.g1.bias, fusion.g2.bias], 0)


def _dropped(tokens: Tokens, drop: Dropout) -> Tokens:
    embedded = None if tokens.embedded is None else drop(tokens.embedded)
    return Tokens(tokens.packing, embedded, [drop(join(tokens.others))])


def _dense(layer: WeightNormDense, dtype: tf.DType) -> Dense:
    return Dense(layer.kernel, tf.convert_to_tensor(layer.bias), layer.activation, dtype)


def _token_dense(layer: WeightNormDense, dtype: tf.DType, folder: Folder | None) -> TokenDense:
    bias = tf.convert_to_tensor(layer.bias)
    return TokenDense(layer.kernel, bias, layer.activation, dtype, folder)
