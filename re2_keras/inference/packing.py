"""The packed batch, which spends no arithmetic on padding. It needs shapes that vary: a CPU."""

import keras
import tensorflow as tf

from re2_keras.layers import Alignment, Pooling, WeightedPooling
from re2_keras.layers.common import Tensor
from re2_keras.layers.token_match import SoftMatch, TokenMatch
from re2_keras.models.token_batch import TokenBatch, Tokens


class Packed(TokenBatch):
    """Lays the real tokens of both texts of every pair out as the rows of one matrix.

    Only the steps that compare or pool tokens unpack it. Row 0 is a spare that every padding
    position points at, so there is a row even when all texts are empty. More spares round the
    count up to a multiple of `row_step`.

    `key_scales`, `[ids, 1]`, takes each id's embedding to its key in the soft match. With it, the
    two texts' embeddings are multiplied once, for the soft match and the alignments together.

    Attributes:
        ids: One `int32[rows]`, with 0 for a spare.
        windows: `int32[rows, kernel_size]`, the rows that a convolution reads for each row.
        vectors: What `embed` looked up.
    """

    def __init__(
        self,
        ids: list[Tensor],
        kernel_size: int,
        row_step: int,
        *,
        training: bool,
        key_scales: Tensor | None = None,
    ) -> None:
        self._padded_ids, self._key_scales = ids, key_scales
        self.mode = {"training": training}
        self.vectors: Tensor = None
        self._word_products: Tensor = None
        self._masks = [side != 0 for side in ids]
        # Positions in each side's flattened `[batch * length]`.
        self._positions = [_true_positions(mask) for mask in self._masks]
        rows = 1 + tf.size(self._positions[0]) + tf.size(self._positions[1])
        self._last_spares = -rows % row_step if row_step > 1 else 0
        self.ids = [self._pack(ids)]

        first_rows = [1, 1 + tf.size(self._positions[0])]
        self._rows = list(map(_rows_from, self._masks, first_rows))
        windows = [
            _windows(rows, positions, kernel_size)
            for rows, positions in zip(self._rows, self._positions, strict=True)
        ]
        self.windows = self._between_spares(windows)

    def embed(self, layer: keras.layers.Embedding) -> Tokens:
        # Not by calling the layer, whose mask the later layers would spend time on.
        self.vectors = tf.cast(tf.gather(layer.embeddings.value, self.ids[0]), layer.compute_dtype)
        return [self.vectors]

    def match(self, layer: TokenMatch, features: Tokens, compared: Tokens) -> Tokens:
        if isinstance(layer, SoftMatch) and self._key_scales is not None:
            words = self._unpack(tf.cast(self.vectors, tf.float32))
            self._word_products = tf.matmul(*words, transpose_b=True)
            scales = (tf.gather(self._key_scales, side) for side in self._padded_ids)
            scores = self._word_products * layer.compare(*scales)
        else:
            keys = self.without_spares(layer.keys(compared[0], None))
            scores = layer.compare(*self._unpack(keys))
        return [layer.append(features[0], self._pack([tf.reduce_max(scores, i) for i in (2, 1)]))]

    def align(self, layer: Alignment, tokens: Tokens) -> Tokens:
        texts, projected = self._unpack(tokens[0]), layer.project(tokens[0], **self.mode)
        first, *others = concatenated(projected)
        if first is self.vectors and self._word_products is not None:
            products = self._word_products + layer.products(self._unpack(tf.concat(others, 1)))
        else:
            products = layer.products(texts if projected is tokens[0] else self._unpack(projected))
        return [self._pack(layer.attend(texts, layer.normalize(products, self._masks)))]

    def pool(self, layer: Pooling, tokens: Tokens) -> list[Tensor]:
        vectors = []
        for rows in self._rows:
            # Padding repeats the text's last token, which cannot change a maximum.
            last = tf.reduce_max(rows, axis=1, keepdims=True)
            pooled = layer(tf.gather(tokens[0], tf.where(rows > 0, rows, last)))
            vectors.append(pooled * tf.cast(last > 0, pooled.dtype))
        return vectors

    def average(self, layer: WeightedPooling, tokens: Tokens, values: Tokens) -> list[Tensor]:
        weights = self.without_spares(layer.weigh(tokens[0]))
        return list(map(layer.average, self._unpack(weights), self._unpack(values[0])))

    def without_spares(self, features: Tensor) -> Tensor:
        """`[rows, width]`, with zeros in the spare rows."""
        return features * tf.cast(tf.expand_dims(self.ids[0], 1) != 0, features.dtype)

    def _pack(self, padded: list[Tensor]) -> Tensor:
        """Two `[batch, length, ...]` to `[rows, ...]`."""
        flat = (tf.reshape(side, [-1, *side.shape[2:]]) for side in padded)
        return self._between_spares(list(map(tf.gather, flat, self._positions)))

    def _unpack(self, packed: Tensor) -> list[Tensor]:
        """`[rows, width]` to two `[batch, length, width]`, with the spare row as padding."""
        return [tf.gather(packed, rows) for rows in self._rows]

    def _between_spares(self, sides: list[Tensor]) -> Tensor:
        first, last = (
            tf.zeros([count, *sides[0].shape[1:]], sides[0].dtype)
            for count in (1, self._last_spares)
        )
        return tf.concat([first, *sides, last], axis=0)


def concatenated(features: Tensor) -> list[Tensor]:
    """The tensors that a graph puts side by side to make `features`. Unused, that costs nothing."""
    if tf.is_symbolic_tensor(features) and features.op.type == "ConcatV2":
        *parts, axis = features.op.inputs
        if tf.get_static_value(axis) in (1, -1):
            return [leaf for part in parts for leaf in concatenated(part)]
    return [features]


def _true_positions(mask: Tensor) -> Tensor:
    return tf.cast(tf.reshape(tf.where(tf.reshape(mask, [-1])), [-1]), tf.int32)


def _rows_from(mask: Tensor, first_row: Tensor) -> Tensor:
    real = tf.cast(mask, tf.int32)
    counted = tf.reshape(tf.cumsum(tf.reshape(real, [-1])), tf.shape(real))
    return (counted + (first_row - 1)) * real


def _windows(rows: Tensor, positions: Tensor, size: int) -> Tensor:
    widened = tf.pad(rows, [(0, 0), ((size - 1) // 2, size // 2)])
    starts = positions + tf.truncatediv(positions, tf.shape(rows)[1]) * (size - 1)
    return tf.gather(tf.reshape(widened, [-1]), tf.expand_dims(starts, 1) + tf.range(size))
