"""Layers that read a passage of any length, at a cost of a few additions for each of its tokens.

`PassageCounts` counts each query token over the whole passage and picks the best window, which
alone goes through the costly layers. `CountSummary` weighs the counts, and `PassagePrediction`
decides how far to trust each of the two.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import keras
import numpy as np
from keras import ops

from re2_keras.errors import UsageError
from re2_keras.layers.common import Shape, Tensor, positive, serializable
from re2_keras.layers.prediction import Prediction
from re2_keras.layers.weight_norm import WeightNormDense
from re2_keras.passage_sizes import COUNT_UNITS, COUNTS, MEANING_UNITS, STRIDE

_SOFT_COUNTS_FROM, _RAMP = (0.35, 0.5, 0.65, 0.8), 0.15
_SAME_FROM, _SAME_RAMP = 0.99, 0.005
_OPENING_BLOCKS = 2
_LONGEST_SENTENCE, _NEAR = 88, 3
# Windows are compared in whole numbers, so that rounding cannot make two runtimes choose others.
_COSINE_LEVELS, _RARITY_LEVELS = 16, 10
_EPSILON = 1e-12


@serializable
class Rarity(keras.Layer):
    """Looks up how rare each token is: a tenth of its inverse document frequency.

    All tokens are equally rare until `adapt` is called. The values are stored with the model, so
    a pair's score never depends on the other candidates.

    Input: `int32[batch, length]`. Output: `float32[batch, length]`, which is 0 at padding.

    Args:
        vocabulary_size: How many token ids there are.

    Example:
        >>> rarity = Rarity(5)
        >>> rarity.adapt([[1, 2], [1, 3], [1]])
        >>> common, rare = keras.ops.convert_to_numpy(rarity(keras.ops.array([[1, 2]])))[0]
        >>> bool(common < rare)
        True
    """

    def __init__(self, vocabulary_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = positive("vocabulary_size", vocabulary_size)
        self.values = self.add_weight(
            name="values",
            shape=(self.vocabulary_size,),
            initializer=keras.initializers.Constant(0.5),
            dtype="float32",
            trainable=False,
            autocast=False,
        )
        self.built = True

    def adapt(self, texts: Iterable[Sequence[int] | np.ndarray]) -> None:
        """Counts in how many of these `texts`, which are rows of ids, each token occurs.

        Example:
            >>> rarity = Rarity(vocabulary_size=4)
            >>> rarity.adapt([[1, 2], [1, 3], [1]])
            >>> bool(rarity.values[1] < rarity.values[2])
            True
        """
        holders, count = np.zeros(self.vocabulary_size), 0
        for ids in texts:
            holders[np.asarray(ids, np.int64)] += 1
            count += 1
        self.values.assign((np.log((count + 1) / (holders + 0.5)) / 10).astype(np.float32))

    def call(self, inputs: Tensor) -> Tensor:
        return ops.take(self.values, inputs, axis=0) * _is_token(inputs)

    def compute_output_spec(self, inputs: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor(inputs.shape, "float32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"vocabulary_size": self.vocabulary_size}


@serializable
class PassageCounts(keras.Layer):
    """Tells each query token how the passage matches it, and finds the passage's best window.

    It has no weights and passes no gradient. All is made from the cosines of the tokens' vectors:

    | Columns | For each query token |
    |---|---|
    | 0 to 3 | Soft counts of the tokens whose cosine is over 0.35, 0.5, 0.65 and 0.8 |
    | 4 to 6 | Its own count; that after the same token; that before the same token |
    | 7 to 9 | Its best cosine in the passage, in the first 16 tokens, and in the window |
    | 10 to 12 | Whether the passage is one sentence; its length; the token's rarity |

    Counts are given as `log(1 + count)`. Windows start at every eighth token. The best has the most
    of the query's rare tokens or their like, and of equal ones, the most in its first half.
    A sentence of up to two windows' length is given whole, since a window may cut off its subject.

    Input: `[ids_a, ids_b, vectors_a, vectors_b, rarity_a]`, where id 0 pads the end of a text.
    Output: `[counts, window_ids, window_start]`, of `float32[batch, length_a, 13]`,
    `int32[batch, 2 * window]` and `int32[batch]`.

    Args:
        window: How many tokens a window has. It is a multiple of 16.
        unknown_id: The id of a token that matches nothing.
        stop_ids: Those of the tokens that end a sentence. Without them, only the length tells one.

    Example:
        >>> table = keras.ops.eye(9)
        >>> ids = [keras.ops.array([[7]]), keras.ops.array([[1] * 40 + [7] + [1] * 40])]
        >>> vectors = [keras.ops.take(table, text, axis=0) for text in ids]
        >>> _, _, start = PassageCounts(16)([*ids, *vectors, keras.ops.ones((1, 1))])
        >>> int(start[0])
        40
    """

    def __init__(
        self,
        window: int = 32,
        *,
        unknown_id: int | None = None,
        stop_ids: Sequence[int] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        if positive("window", window) % (2 * STRIDE):
            raise UsageError(f"`window` must be a multiple of {2 * STRIDE}. Received: {window=}")
        self.window, self.unknown_id = int(window), unknown_id
        self.stop_ids = list(stop_ids)
        self.supports_masking = True

    def call(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        ids_a, ids_b, vectors_a, vectors_b, rarity = inputs
        query, passage = (ops.stop_gradient(ops.cast(v, "float32")) for v in (vectors_a, vectors_b))
        query = query * ops.expand_dims(self.inverse_norms(ids_a, query), 2)
        cosines = ops.matmul(query, ops.swapaxes(passage, 1, 2))
        cosines = cosines * ops.expand_dims(self.inverse_norms(ids_b, passage), 1)
        return self.count(cosines, ids_b, rarity)

    def count(self, cosines: Tensor, ids_b: Tensor, rarity: Tensor) -> list[Tensor]:
        """From `cosines`, `[batch, length_a, length_b]`, which are 0 where nothing may match."""
        same = _ramp(cosines, _SAME_FROM, _SAME_RAMP)
        diagonal = ops.pad(same, [(0, 0), (1, 1), (1, 0)])
        bigrams = ops.sum(ops.minimum(diagonal[:, 1:, 1:], diagonal[:, :-1, :-1]), axis=2)
        counts = [ops.sum(_ramp(cosines, start, _RAMP), axis=2) for start in _SOFT_COUNTS_FROM]
        counts += [ops.sum(same, axis=2), bigrams[:, :-1], bigrams[:, 1:]]

        length = ops.sum(_is_token(ids_b), axis=1, keepdims=True)
        blocks = self._block_maxima(cosines)
        windows = _sliding_maxima(blocks, self.window // STRIDE, self.window // STRIDE)
        first = self._best_window(blocks, windows, rarity, length)
        is_best = ops.cast(ops.equal(_places(windows), ops.expand_dims(first, 1)), "float32")
        is_sentence = self._is_sentence(ids_b, length)
        columns = [
            *map(_log1p, counts),
            ops.max(blocks, axis=2),
            ops.max(blocks[:, :, :_OPENING_BLOCKS], axis=2),
            ops.sum(windows * ops.expand_dims(is_best, 1), axis=2),
            ops.zeros_like(rarity) + is_sentence,
            ops.zeros_like(rarity) + (_log1p(length) - 4) / 2,
            2 * rarity - 1,
        ]
        is_whole = ops.logical_and(is_sentence > 0.5, length <= 2 * self.window)
        return [ops.stack(columns, axis=2), *self._to_align(ids_b, first * STRIDE, is_whole)]

    def _is_sentence(self, ids: Tensor, length: Tensor) -> Tensor:
        """From 0 to 1. One stop inside it may be an abbreviation's, and so counts for little."""
        start = ops.pad(ids, [(0, 0), (_NEAR, _LONGEST_SENTENCE)])[:, : _NEAR + _LONGEST_SENTENCE]
        stops = ops.zeros_like(start, "float32")
        for stop in self.stop_ids:
            stops = ops.maximum(stops, ops.cast(ops.equal(start, stop), "float32"))
        # A stop near the end, or near another as in "U.S.A.", ends no sentence of its own.
        earlier = reduce(ops.maximum, (stops[:, back : back - _NEAR] for back in range(_NEAR)))
        is_inside = ops.cast(ops.arange(_LONGEST_SENTENCE) + _NEAR, "float32") < length
        inner = ops.where(is_inside, stops[:, _NEAR:] * (1 - earlier), 0.0)
        by_stops = 1.5 - 0.75 * ops.sum(inner, axis=1, keepdims=True)
        return ops.clip(ops.minimum(by_stops, (_LONGEST_SENTENCE - length) / 32), 0.0, 1.0)

    def _to_align(self, ids: Tensor, start: Tensor, is_whole: Tensor) -> list[Tensor]:
        most = 2 * self.window
        is_long, steps = 1 - ops.cast(is_whole, "int32"), ops.arange(most, dtype="int32")
        start = start * is_long[:, 0]
        places = ops.expand_dims(start, 1) + steps
        ids = ops.take_along_axis(ops.pad(ids, [(0, 0), (0, most)]), places, axis=1)
        return [ops.where(steps * is_long < self.window, ops.reshape(ids, (-1, most)), 0), start]

    def inverse_norms(self, ids: Tensor, vectors: Tensor) -> Tensor:
        """With 0 for a token that matches nothing."""
        is_known = _is_token(ids) * ops.cast(ops.not_equal(ids, self.unknown_id or 0), "float32")
        return is_known * ops.rsqrt(ops.sum(ops.square(vectors), axis=-1) + _EPSILON)

    def _block_maxima(self, cosines: Tensor) -> Tensor:
        """Never below 0, and with enough spare blocks for one window."""
        batch, length_a, length_b = ops.shape(cosines)
        blocks = (length_b + self.window + STRIDE - 1) // STRIDE
        padded = ops.pad(cosines, [(0, 0), (0, 0), (0, self.window + STRIDE)])
        shaped = ops.reshape(padded[:, :, : blocks * STRIDE], (batch, length_a, blocks, STRIDE))
        return ops.relu(ops.max(shaped, axis=3))

    def _best_window(
        self, blocks: Tensor, windows: Tensor, rarity: Tensor, length: Tensor
    ) -> Tensor:
        """Its first block. Of equal windows this is the earliest."""
        weights = ops.expand_dims(ops.round(rarity * _RARITY_LEVELS), 2)
        size = self.window // STRIDE
        whole, first_half = (
            ops.sum(weights * ops.round(ops.square(best) * _COSINE_LEVELS), axis=1)
            for best in (windows, _sliding_maxima(blocks, size // 2, size))
        )
        places = ops.cast(_places(windows), "float32")
        # A window's last block must hold a token, unless it is the first window.
        is_inside = ops.logical_or((places + size - 1) * STRIDE < length, places < 1)
        scores = ops.where(is_inside, 4 * whole + first_half, -1.0)
        is_top = scores >= ops.max(scores, axis=1, keepdims=True)
        return ops.cast(ops.min(ops.where(is_top, places, 2.0**24), axis=1), "int32")

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Any = None) -> list[None]:
        return [None] * 3

    def compute_output_spec(self, inputs: Sequence[Tensor]) -> list[keras.KerasTensor]:
        batch, length = inputs[0].shape
        return [
            keras.KerasTensor((batch, length, COUNTS), "float32"),
            keras.KerasTensor((batch, 2 * self.window), "int32"),
            keras.KerasTensor((batch,), "int32"),
        ]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "window": self.window,
            "unknown_id": self.unknown_id,
            "stop_ids": self.stop_ids,
        }


@serializable
class CountSummary(keras.Layer):
    """Turns the query tokens' counts into one vector, and says how far to trust the window.

    One small network reads each token's counts. Its outputs are averaged under a gate, which reads
    the token's rarity and its vector, so that "the" and "how" count for little. The trust, from 0
    to 1, depends on the passage's length, and on whether it is one sentence: other
    sentences beside an answer drown it in the window, and not in the counts.

    Input: `[counts, ids_a, vectors_a]`, with the `counts` of `PassageCounts`.
    Output: `[summary, trust]`, of `[batch, 2 * units]` and `[batch, 1]`.

    Args:
        units: The small network's width.

    Example:
        >>> inputs = keras.ops.ones((2, 3, 13)), keras.ops.ones((2, 3)), keras.ops.ones((2, 3, 8))
        >>> [tuple(output.shape) for output in CountSummary(4)(list(inputs))]
        [(2, 8), (2, 1)]
    """

    def __init__(self, units: int = COUNT_UNITS, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = positive("units", units)
        self.supports_masking = True

    def build(self, input_shape: Sequence[Any]) -> None:
        units = self.units
        self.token1 = self._dense("token1", COUNTS, units)
        self.token2 = self._dense("token2", units, units)
        self.meaning = self._dense("meaning", input_shape[2][-1], MEANING_UNITS, "linear", 0.1)
        self.gate1 = self._dense("gate1", 1 + MEANING_UNITS, 2 * MEANING_UNITS)
        self.gate2 = self._dense("gate2", 2 * MEANING_UNITS, 1, "linear", 1.0)
        self.whole = self._dense("whole", units + 2, units)
        self.trust = self._dense("trust", 2, 1, "linear", 0.05)

    def call(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        counts, ids, vectors = inputs
        is_token = ops.expand_dims(ops.cast(_is_token(ids), self.compute_dtype), 2)
        token = ops.concatenate([counts[:, :, -1:], self.meaning(vectors)], axis=2)
        gates = ops.softplus(self.gate2(self.gate1(token))) * is_token
        total = ops.sum(gates, axis=1)
        shares = gates / ops.expand_dims(ops.where(total > 0, total + 1e-6, 1.0), 1)
        mean = ops.sum(shares * self.token2(self.token1(counts)), axis=1)
        is_sentence, length = counts[:, 0, -3:-2], counts[:, 0, -2:-1]
        whole = self.whole(ops.concatenate([mean, length, _log1p(total) - 2], axis=1))
        trust = ops.sigmoid(self.trust(ops.concatenate([length, is_sentence], axis=1)))
        return [ops.concatenate([mean, whole], axis=1), trust]

    def _dense(
        self, name: str, width: int, units: int, activation: str = "gelu", gain: float = 2.0
    ) -> WeightNormDense:
        policy = self.dtype_policy
        dense = WeightNormDense(units, activation=activation, gain=gain, dtype=policy, name=name)
        dense.build((None, width))
        return dense

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Any = None) -> list[None]:
        return [None] * 2

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> list[Shape]:
        return [(input_shape[0][0], width) for width in (2 * self.units, 1)]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units}


@serializable
class PassagePrediction(Prediction):
    """`Prediction` for a window, whose last layer reads the whole passage's counts too.

    That layer gets `[trust * its usual input; (1 - trust) * summary]`.

    It takes the arguments of `Prediction`.

    Input: that of `Prediction`, and then the `summary` and `trust` of `CountSummary`.
    Output: `[batch, num_outputs]`.

    Example:
        >>> v, summary, trust = (keras.ops.ones((2, width)) for width in (8, 6, 1))
        >>> tuple(PassagePrediction(num_outputs=1)([v, v, summary, trust]).shape)
        (2, 1)
    """

    def build(self, input_shape: Sequence[Any]) -> None:
        self._build(input_shape[:-2], more_features=input_shape[-2][-1])

    def call(self, inputs: Sequence[Tensor], training: bool = False) -> Tensor:
        *window, summary, trust = inputs
        paths = [trust * self._last_features(window, training), (1 - trust) * summary]
        return self.logits(ops.concatenate(paths, axis=-1))


def _is_token(ids: Tensor) -> Tensor:
    return ops.cast(ops.not_equal(ids, 0), "float32")


def _log1p(counts: Tensor) -> Tensor:
    """ONNX has no such op."""
    return ops.log(1 + counts)


def _ramp(cosines: Tensor, start: float, width: float) -> Tensor:
    """From 0 to 1. A step would let rounding change a count."""
    return ops.clip((cosines - start) * (1 / width), 0.0, 1.0)


def _sliding_maxima(blocks: Tensor, size: int, window: int) -> Tensor:
    """The maximum of the first `size` blocks of each run of `window` blocks."""
    return reduce(ops.maximum, (blocks[:, :, i : (i + 1 - window) or None] for i in range(size)))


def _places(windows: Tensor) -> Tensor:
    return ops.expand_dims(ops.arange(ops.shape(windows)[2], dtype="int32"), 0)
