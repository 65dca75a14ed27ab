"""Runs a trained model on texts, in this process."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from re2_keras.config import Config
from re2_keras.data.pair import as_utf8
from re2_keras.errors import UsageError
from re2_keras.inference.network import Network
from re2_keras.inference.outputs import graph_outputs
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
        self._forward = tf.function(
            self.network.logits_in_chunks, input_signature=[IDS, IDS], autograph=False
        )
        self._encode = tf.function(
            self.network.vectors_in_chunks, input_signature=[IDS], autograph=False
        )

    def logits(self, ids_a: TokenIds, ids_b: TokenIds, *, share: slice = slice(None)) -> np.ndarray:
        """Batches by length and answers in the order given; with zeros outside its `share`."""
        logits = np.zeros((len(ids_a), self.num_outputs), np.float32)
        order = np.argsort(np.maximum(ids_a.lengths, ids_b.lengths), kind="stable")[share]
        for rows in np.split(order, range(_BATCH_SIZE, len(order), _BATCH_SIZE)):
            logits[rows] = self._forward(ids_a.padded(rows), ids_b.padded(rows))
        return logits

    def vectors(self, ids: TokenIds) -> np.ndarray:
        if not self.network.has_vectors:
            raise no_vectors()
        vectors = np.zeros((len(ids), self.network.model.settings["vector_size"]), np.float32)
        order = np.argsort(ids.lengths, kind="stable")
        for rows in np.split(order, range(_BATCH_SIZE, len(order), _BATCH_SIZE)):
            vectors[rows] = self._encode(ids.padded(rows))
        return vectors


def in_fixed_order(config: Config, text_a: tf.Tensor, text_b: tf.Tensor) -> list[tf.Tensor]:
    """For a symmetric model, sorts each pair, so that not even rounding depends on its order."""
    if config.model.prediction != "symmetric":
        return [text_a, text_b]
    key_a, key_b = (tf.strings.to_hash_bucket_fast(text, 2**62) for text in (text_a, text_b))
    return [tf.where(key_a <= key_b, text_a, text_b), tf.where(key_a <= key_b, text_b, text_a)]


def explain_outputs(
    trained: TrainedModel, network: Network, text_a: tf.Tensor, text_b: tf.Tensor
) -> dict[str, tf.Tensor]:
    # One call, since each puts a copy of the tokenizer's tables into the graph.
    both = tf.split(trained.tokenizer(tf.concat([text_a, text_b], axis=0)), 2)
    ids = [side[:, : _longest(side)] for side in both]
    logits, attention, _ = network(*ids)
    vocabulary = tf.constant(["", *trained.tokenizer.vocabulary[1:]])
    outputs = graph_outputs(trained.task, logits)
    for side, own, other, weights in zip("ab", ids, ids[::-1], attention, strict=True):
        real = (own != 0)[:, :, None] & (other != 0)[:, None, :]
        outputs[f"tokens_{side}"] = tf.gather(vocabulary, own)
        outputs[f"length_{side}"] = tf.math.count_nonzero(own, axis=1, dtype=tf.int32)
        outputs[f"alignment_{side}"] = tf.where(real, weights, 0.0)
    return outputs


def _longest(ids: tf.Tensor) -> tf.Tensor:
    return tf.maximum(1, tf.reduce_max(tf.math.count_nonzero(ids, axis=1, dtype=tf.int32)))


class Predictor:
    def __init__(self, trained: TrainedModel) -> None:
        self.trained = trained
        self._scorer = Scorer(trained.model)
        self.can_explain = self._scorer.network.aligns_tokens
        self.task, self.history, self.name = trained.task, trained.history, trained.name
        self.max_length = trained.tokenizer.max_length

    def count_tokens(self, texts: Iterable[str]) -> TokenCounts:
        return count_tokens(self.trained.tokenizer, texts)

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
        ordered = in_fixed_order(self.trained.config, _as_tensor(texts_a), _as_tensor(texts_b))
        (ids_a, counts_a), (ids_b, counts_b) = (
            encode_and_count(self.trained.tokenizer, texts.numpy()) for texts in ordered
        )
        outputs = self.trained.task.outputs(self._scorer.logits(ids_a, ids_b))
        refuse_non_finite(outputs)
        return outputs, counts_a + counts_b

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
