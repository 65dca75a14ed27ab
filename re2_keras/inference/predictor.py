"""Runs a trained model on texts, in this process."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from re2_keras.config import Config
from re2_keras.data.pair import as_utf8
from re2_keras.errors import UsageError
from re2_keras.inference.chunks import TEXTS, Texts
from re2_keras.inference.network import Network, window_edges
from re2_keras.inference.outputs import graph_outputs
from re2_keras.inference.pair_tokens import PairTokens
from re2_keras.inference.trained_model import TrainedModel
from re2_keras.results import (
    Explanation,
    Match,
    Outputs,
    explanation_from,
    matches_from,
    no_vectors,
    refuse_non_finite,
)
from re2_keras.tasks.task import GoldLabels
from re2_keras.text.counts import TokenCounts
from re2_keras.text.tokenizer import TokenIds, count_tokens, encode_and_count

IDS = tf.TensorSpec([None, None], tf.int32)

_BATCH_SIZE = 1024


class Scored(NamedTuple):
    """Labelled pairs' logits, from before calibration."""

    gold: GoldLabels
    logits: np.ndarray


class Scorer:
    def __init__(self, model: keras.Model) -> None:
        self.network = Network(model)
        self.num_outputs = model.output_shape[-1]
        self.answers = tf.function(
            self.network.answers_in_chunks, input_signature=[TEXTS, TEXTS], autograph=False
        )
        self._encode = tf.function(
            self.network.vectors_in_chunks, input_signature=[TEXTS], autograph=False
        )

    def logits(self, ids_a: TokenIds, ids_b: TokenIds, *, share: slice = slice(None)) -> np.ndarray:
        """Batches by length and answers in the order given; with zeros outside its `share`."""
        logits = np.zeros((len(ids_a), self.num_outputs), np.float32)
        order = np.argsort(np.maximum(ids_a.lengths, ids_b.lengths), kind="stable")[share]
        for rows in np.split(order, range(_BATCH_SIZE, len(order), _BATCH_SIZE)):
            logits[rows] = self.answers(_texts(ids_a, rows), _texts(ids_b, rows))[0]
        return logits

    def vectors(self, ids: TokenIds) -> np.ndarray:
        if not self.network.has_vectors:
            raise no_vectors()
        vectors = np.zeros((len(ids), self.network.model.settings["vector_size"]), np.float32)
        order = np.argsort(ids.lengths, kind="stable")
        for rows in np.split(order, range(_BATCH_SIZE, len(order), _BATCH_SIZE)):
            vectors[rows] = self._encode(_texts(ids, rows))
        return vectors


def _texts(ids: TokenIds, rows: np.ndarray) -> Texts:
    lengths = ids.lengths[rows]
    starts = np.cumsum(lengths) - lengths
    values = ids.values[np.repeat(ids.starts[rows] - starts, lengths) + np.arange(lengths.sum())]
    return Texts(*(tf.constant(part, tf.int32) for part in (values, starts, lengths)))


def in_fixed_order(config: Config, text_a: tf.Tensor, text_b: tf.Tensor) -> list[tf.Tensor]:
    """For a symmetric model, sorts each pair, so that not even rounding depends on its order."""
    if config.model.prediction != "symmetric":
        return [text_a, text_b]
    key_a, key_b = (tf.strings.to_hash_bucket_fast(text, 2**62) for text in (text_a, text_b))
    return [tf.where(key_a <= key_b, text_a, text_b), tf.where(key_a <= key_b, text_b, text_a)]


def explain_outputs(
    trained: TrainedModel, network: Network, text_a: tf.Tensor, text_b: tf.Tensor
) -> dict[str, tf.Tensor]:
    tokens = PairTokens(trained, text_a, text_b)
    ids = [side.padded() for side in tokens.ids]
    logits, attention, _, reading = network(*ids)
    if reading:
        ids = [reading.query, Texts.of(reading.window).padded()]
        length = tf.shape(ids[1])[1]
        attention = [attention[0][:, :, :length], attention[1][:, :length]]
    vocabulary = tf.constant(["", *trained.tokenizer.vocabulary[1:]])
    outputs = graph_outputs(trained.task, logits) | tokens.outputs(*window_edges(reading))
    for side, own, other, weights in zip("ab", ids, ids[::-1], attention, strict=True):
        real = (own != 0)[:, :, None] & (other != 0)[:, None, :]
        outputs[f"tokens_{side}"] = tf.gather(vocabulary, own)
        outputs[f"length_{side}"] = tf.math.count_nonzero(own, axis=1, dtype=tf.int32)
        outputs[f"alignment_{side}"] = tf.where(real, weights, 0.0)
    return outputs


class Predictor:
    def __init__(self, trained: TrainedModel) -> None:
        self.trained = trained
        self._scorer = Scorer(trained.model)
        self.can_explain = self._scorer.network.aligns_tokens
        self.task, self.history, self.name = trained.task, trained.history, trained.name
        self.query_length, self.max_length = trained.config.limits

    def count_tokens(self, texts: Iterable[str], limit: int | None = None) -> TokenCounts:
        return count_tokens(self.trained.tokenizer, texts, limit)

    def matches(
        self, texts_a: Sequence[str], texts_b: Sequence[str]
    ) -> tuple[list[Match], TokenCounts]:
        outputs, counts = self._outputs_and_counts(texts_a, texts_b)
        return matches_from(outputs), counts

    def outputs(self, texts_a: Sequence[str], texts_b: Sequence[str]) -> Outputs:
        return self._outputs_and_counts(texts_a, texts_b)[0]

    def _outputs_and_counts(
        self, texts_a: Sequence[str], texts_b: Sequence[str]
    ) -> tuple[Outputs, TokenCounts]:
        logits, extras, counts = [], [], TokenCounts()
        for first in range(0, len(texts_a) or 1, _BATCH_SIZE):
            texts = (_as_tensor(side[first : first + _BATCH_SIZE]) for side in (texts_a, texts_b))
            tokens = PairTokens(self.trained, *in_fixed_order(self.trained.config, *texts))
            answers = self._scorer.answers(*tokens.ids)
            logits.append(answers[0])
            extras.append(tokens.outputs(*answers[1:]))
            counts += tokens.counts()
        outputs = self.trained.task.outputs(np.concatenate(logits))
        refuse_non_finite(outputs)
        joined = {name: np.concatenate([part[name] for part in extras]) for name in extras[0]}
        return {**outputs, **joined}, counts

    def embed(self, texts: Sequence[str]) -> tuple[np.ndarray, TokenCounts]:
        ids, counts = encode_and_count(self.trained.tokenizer, texts)
        return self._scorer.vectors(ids), counts

    def explain(self, text_a: str, text_b: str) -> Explanation:
        if not self.can_explain:
            raise UsageError("This model has no `Alignment` layer, so there is nothing to show.")
        texts = _as_tensor([text_a]), _as_tensor([text_b])
        outputs = explain_outputs(self.trained, self._scorer.network, *texts)
        return explanation_from(text_a, text_b, tf.nest.map_structure(lambda t: t.numpy(), outputs))


def _as_tensor(texts: Sequence[str]) -> tf.Tensor:
    return tf.constant([as_utf8(text) for text in texts], tf.string)
