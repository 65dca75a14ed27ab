"""Trains the texts' vectors beside the pair's score, so that matches are also near each other."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar

import keras
import numpy as np
from keras import ops
from pydantic import ConfigDict, PlainSerializer

from re2_keras.layers.common import Tensor
from re2_keras.tasks.registry import AnyTask
from re2_keras.tasks.task import GoldLabels, Objective
from re2_keras.text.tokenizer import TokenIds
from re2_keras.training.batches import Blocks
from re2_keras.training.checkpoints import extended
from re2_keras.training.losses import WEIGHTED_MEAN, loss_for, y_true_for

# Chosen on dev sets: a temperature, and a weight beside the task's loss.
_FOR_ANSWERS, _FOR_PARAPHRASES = (0.07, 3.0), (0.05, 30.0)
_LEFT_OUT = -1e4

_Table = Annotated[np.ndarray, PlainSerializer(lambda array: extended(b"", [array]).hex())]


class Contrast(Objective):
    """The task's loss, plus a contrastive one. A pair's label is its row in the first three tables.

    Attributes:
        task_targets: `float32[pairs]`.
        is_match: `bool[pairs]`.
        texts: `int32[pairs, 2]`, a number for each distinct text.
        topics: `int32[texts]`, equal for texts that a chain of matches links.
        transitive: Whether all the texts of a topic match. If not, they are only no negatives.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)
    has_lists: ClassVar[bool] = True
    reads: ClassVar[tuple[str, ...]] = ("logits", "vectors")

    task: AnyTask
    task_targets: _Table
    is_match: _Table
    texts: _Table
    topics: _Table
    transitive: bool

    def targets(self, labels: Sequence[str]) -> np.ndarray:
        return np.array(labels, np.float32)


def with_contrast(task: AnyTask, train: Blocks, *, transitive: bool) -> tuple[Contrast, Blocks]:
    """The objective, and the same pairs labelled as it takes them."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    numbers: dict[bytes, int] = {}

    def numbered(ids: TokenIds) -> list[int]:
        texts = np.split(ids.values, np.cumsum(ids.lengths))[:-1]
        return [numbers.setdefault(text.tobytes(), len(numbers)) for text in texts]

    blocks, labels, sides = [], list[str](), []
    for block in train:
        rows = list(map(str, range(len(labels), len(labels) + len(block))))
        blocks.append(replace(block, gold=GoldLabels(rows, block.gold.groups)))
        labels += block.gold.labels
        sides.append(np.array([numbered(block.ids_a), numbered(block.ids_b)], np.int32).T)
    texts, is_match = np.concatenate(sides), task.pointwise.gains(labels) > 0
    links = coo_array((np.ones(is_match.sum()), tuple(texts[is_match].T)), (len(numbers),) * 2)
    objective = Contrast(
        task=task,
        task_targets=task.targets(labels),
        is_match=is_match,
        texts=texts,
        topics=connected_components(links, directed=False)[1].astype(np.int32),
        transitive=transitive,
    )
    return objective, blocks


class ContrastLoss(keras.losses.Loss):
    """Each text picks any of its matches among all the batch's texts (Goldberger et al., 2004).

    To pick them all would draw an intent's texts to one point, which finds new ones less well.
    """

    def __init__(self, contrast: Contrast) -> None:
        super().__init__(name="contrast_loss", reduction=WEIGHTED_MEAN)
        self.contrast, self.task_loss = contrast, loss_for(contrast.task)
        self.temperature, self.weight = _FOR_PARAPHRASES if contrast.transitive else _FOR_ANSWERS

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        contrast, task, rows = self.contrast, self.contrast.task, ops.cast(y_true[:, 0], "int32")
        targets = y_true_for(task, ops.take(contrast.task_targets, rows, axis=0), y_true[:, 1])
        logits, vectors = y_pred[:, : task.num_outputs], y_pred[:, task.num_outputs :]
        weights = ops.ones_like(y_true[:, 0]) if sample_weight is None else sample_weight
        of_vectors = super().__call__(ops.stack([y_true[:, 0], weights], axis=1), vectors, weights)
        return self.task_loss(targets, logits, sample_weight) + self.weight * of_vectors

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        """`y_true` has each pair's row and weight. A text counts where it first occurs."""
        contrast, rows = self.contrast, ops.cast(y_true[:, 0], "int32")
        first, second = ops.unstack(ops.take(contrast.texts, rows, axis=0), 2, axis=1)
        texts, is_real = ops.concatenate([first, second]), ops.tile(y_true[:, 1] > 0, [2])
        places = ops.cumsum(ops.ones_like(texts), axis=0)
        is_repeat = ops.equal(texts[:, None], texts) & (places[:, None] > places) & is_real
        counts = is_real & ~ops.any(is_repeat, axis=1)
        others = counts[:, None] & counts & ops.not_equal(places[:, None], places)

        topics = ops.take(contrast.topics, texts, axis=0)
        matches = related = ops.equal(topics[:, None], topics)
        if not contrast.transitive:
            is_match = ops.take(contrast.is_match.astype(np.float32), rows, axis=0) * y_true[:, 1]
            as_a, as_b = (
                ops.cast(ops.equal(texts[:, None], one), self.dtype) for one in (first, second)
            )
            links = (as_a * is_match) @ ops.transpose(as_b)
            matches = links + ops.transpose(links) > 0

        vectors = ops.concatenate(ops.split(y_pred, 2, axis=1))
        scores = vectors @ ops.transpose(vectors) / self.temperature
        shares = ops.log_softmax(ops.where(others & (matches | ~related), scores, _LEFT_OUT))
        right = others & matches
        losses = -ops.logsumexp(ops.where(right, shares, _LEFT_OUT), axis=1)
        losses = ops.where(ops.any(right, axis=1), losses, 0)
        return ops.sum(ops.reshape(losses, [2, -1]), axis=0)


@loss_for.register
def _(contrast: Contrast) -> keras.losses.Loss:
    return ContrastLoss(contrast)
