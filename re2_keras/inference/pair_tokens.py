"""Pairs' ids as TensorFlow ops, with what was cut off and where a window lies in its text."""

import tensorflow as tf

from re2_keras.inference.chunks import Texts
from re2_keras.inference.trained_model import TrainedModel
from re2_keras.text.counts import TokenCounts
from re2_keras.text.rules import bytes_read


class PairTokens:
    """For two `string[N]`.

    Attributes:
        ids: Each side's, up to its limit.
    """

    OUTPUTS = ("truncated", "span_start", "span_end")

    def __init__(self, trained: TrainedModel, text_a: tf.Tensor, text_b: tf.Tensor) -> None:
        tokenizer = trained.tokenizer
        self._unknown_id = tokenizer.unknown_id
        texts = tf.concat([text_a, text_b], axis=0)
        if trained.config.model.window:
            ids, self._locate = tokenizer.located_ids(texts)
        else:
            ids = tokenizer.all_ids(texts)
        splits = tf.cast(ids.row_splits, tf.int32)
        starts, lengths = tf.split(splits[:-1], 2), tf.split(splits[1:] - splits[:-1], 2)
        unread = tf.split(tf.strings.length(texts) > bytes_read(tokenizer.max_length), 2)
        self.ids, self._is_cut = list[Texts](), list[tf.Tensor]()
        for side, limit in enumerate(trained.config.limits):
            self.ids.append(Texts(ids.values, starts[side], tf.minimum(lengths[side], limit)))
            self._is_cut.append(unread[side] | (lengths[side] > limit))

    def outputs(self, *window: tf.Tensor) -> dict[str, tf.Tensor]:
        """`truncated` and, given the windows' edges in tokens, `span_start` and `span_end`."""
        outputs = {"truncated": self._is_cut[0] | self._is_cut[1]}
        if not window:
            return outputs
        count = tf.size(window[0])
        span = self._locate(tf.range(count) + count, *window)
        return outputs | {"span_start": span[0], "span_end": span[1]}

    def counts(self) -> TokenCounts:
        """Outside a graph."""
        values = self.ids[0].values.numpy()
        first, second = (int(is_cut.numpy().sum()) for is_cut in self._is_cut)
        unknown = int((values == self._unknown_id).sum())
        return TokenCounts(len(values), unknown, first + second)
