"""Reads whole passages as `PassageLayers.read` does, at a look-up for each of their tokens."""

from collections.abc import Sequence

import tensorflow as tf

from re2_keras.inference.chunks import Texts, in_chunks
from re2_keras.layers.common import Tensor
from re2_keras.models.re2 import PassageLayers, Reading
from re2_keras.passage_sizes import QUERY_LENGTH


def read(layers: PassageLayers, table: tf.Variable, ids: Sequence[Tensor]) -> Reading:
    """Compares only the distinct ids of the batch, which are far fewer than its tokens.

    `table` has the embeddings. This is in float32 at any precision, so the window is the same.
    """
    query, passage = ids[0][:, :QUERY_LENGTH], ids[1]
    units, places = [], []
    for side in (query, passage):
        distinct, place = tf.unique(tf.reshape(side, [-1]))
        vectors = tf.stop_gradient(tf.cast(tf.gather(table, distinct), tf.float32))
        units.append(vectors * layers.counts.inverse_norms(distinct, vectors)[:, None])
        places.append(tf.reshape(place, tf.shape(side)))
    known = tf.reshape(tf.matmul(*units, transpose_b=True), [-1])
    cosines = tf.gather(known, places[0][:, :, None] * tf.shape(units[1])[0] + places[1][:, None])
    return Reading(query, *layers.counts.count(cosines, passage, layers.rarity(query)))


def read_in_chunks(layers: PassageLayers, table: tf.Variable, ids: Sequence[Tensor]) -> Reading:
    """For a training batch, whose longest passage would otherwise set every row's cost."""
    query = ids[0][:, :QUERY_LENGTH]

    def run(queries: Tensor, passages: Tensor) -> Sequence[Tensor]:
        widened = tf.pad(queries, [(0, 0), (0, tf.shape(query)[1] - tf.shape(queries)[1])])
        return read(layers, table, [widened, passages])[1:]

    counts, window, start = in_chunks(run, [Texts.of(query), Texts.of(ids[1])])
    return Reading(query, tf.stop_gradient(counts), window, start)
