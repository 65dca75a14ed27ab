"""Runs texts of any number and length as small padded batches, in the graph."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import tensorflow as tf

from re2_keras.layers.common import Tensor

# Small enough to stay in the CPU's cache, and to keep one long text from padding a whole request.
_ROWS_PER_CHUNK, TOKENS_PER_CHUNK = 48, 16_384
_CHUNKS_AT_ONCE = 8


class Texts(NamedTuple):
    """Ids without padding, all `int32`. A text has `lengths[i]` of `values`, from `starts[i]`."""

    values: Tensor
    starts: Tensor
    lengths: Tensor

    @classmethod
    def of(cls, ids: Tensor) -> Self:
        """From `[batch, length]` with 0 for padding, unless they are `Texts` already."""
        if isinstance(ids, cls):
            return ids
        lengths = tf.math.count_nonzero(ids, axis=1, dtype=tf.int32)
        return cls(tf.reshape(ids, [-1]), tf.range(tf.size(lengths)) * tf.shape(ids)[1], lengths)

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.values, tf.gather(self.starts, rows), tf.gather(self.lengths, rows))

    def padded(self) -> Tensor:
        """`[batch, longest]`, at least one column wide."""
        columns = tf.range(tf.maximum(1, tf.reduce_max(self.lengths)))
        is_real = tf.cast(columns < self.lengths[:, None], tf.int32)
        places = (self.starts[:, None] + columns + 1) * is_real
        return tf.gather(tf.pad(self.values, [(1, 0)]), places)


TEXTS = Texts(*[tf.TensorSpec([None], tf.int32)] * 3)


def in_chunks(
    run: Callable[..., Sequence[Tensor]], sides: Sequence[Texts], tokens: int = TOKENS_PER_CHUNK
) -> list[Tensor]:
    """`run` takes each side's padded ids, and gives tensors with a row for each of theirs.

    A side has at most so many `tokens` with its padding, unless it is one text.
    """
    lengths = tf.reduce_max([side.lengths for side in sides], axis=0)
    # Longest first, so that no core is left alone with the slowest chunk at the end.
    lengths, order = tf.math.top_k(lengths, k=tf.size(lengths))
    fitting = tf.clip_by_value(tokens // tf.maximum(1, lengths), 1, _ROWS_PER_CHUNK)
    # Even an empty request has one chunk, which gives the results their shapes.
    fitting = tf.pad(fitting, [(0, 1)], constant_values=1)
    ids = [tf.TensorSpec([None, None], tf.int32)] * len(sides)
    graph = tf.function(run, autograph=False).get_concrete_function(*ids)

    def step(number: Tensor, first: Tensor, results: list[tf.TensorArray]) -> tuple:
        end = first + fitting[first]
        parts = graph(*(side.take(order[first:end]).padded() for side in sides))
        written = [array.write(number, part) for array, part in zip(results, parts, strict=True)]
        return number + 1, end, written

    empty = [
        tf.TensorArray(
            part.dtype, 0, dynamic_size=True, element_shape=part.shape, infer_shape=False
        )
        for part in graph.structured_outputs
    ]
    *_, results = tf.while_loop(
        lambda _, first, __: first < tf.maximum(1, tf.size(order)),
        step,
        (0, 0, empty),
        parallel_iterations=_CHUNKS_AT_ONCE,
    )
    places = tf.math.invert_permutation(order)
    return [tf.gather(array.concat(), places) for array in results]
