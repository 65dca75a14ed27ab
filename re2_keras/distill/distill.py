"""The first stage of distillation: from a teacher to a model that scores as it does."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import tensorflow as tf
from pydantic import ConfigDict, PlainSerializer

from re2_keras.config import Config
from re2_keras.data.pair import TRAIN, Pair, Texts
from re2_keras.data.reader import Source
from re2_keras.data.training_data import TrainingData
from re2_keras.distill.augment import way_out
from re2_keras.distill.cross_encoder import CrossEncoder
from re2_keras.distill.label_map import LabelMap
from re2_keras.distill.options import DistillOptions
from re2_keras.distill.scores import as_logits, cached_logits, label_of, read_scores, usual_columns
from re2_keras.errors import DataError
from re2_keras.inference.predictor import outputs_of
from re2_keras.inference.trained_model import TrainedModel
from re2_keras.layers.common import Tensor
from re2_keras.tasks.registry import AnyTask, classes_of, for_single_pairs
from re2_keras.tasks.task import GoldLabels, Objective, gold_labels, numbered_groups, weighted_mean
from re2_keras.training.batches import Examples
from re2_keras.training.checkpoints import extended
from re2_keras.training.fit import RunContext, fit
from re2_keras.training.prepare import warm_started
from re2_keras.utils.console import say

# Longer lists would leave a batch with only one or two queries.
_LIST_SIZE = 8
_WEIGHT_OF_ORDER = 2.0

Lesson = tuple[list[Texts], np.ndarray]

_FEWEST_TO_JUDGE_BY = 50
# Few passes over many pairs leave little to overfit.
_SHARE_OF_DROPOUT = 0.25


class Imitation(Objective):
    """Squared error, with more weight on the differences within a list.

    A pair's label is its row in `logits`, which is `float32[pairs, outputs]`.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    logits: Annotated[np.ndarray, PlainSerializer(lambda array: extended(b"", [array]).hex())]

    def lists(self, truth: GoldLabels) -> np.ndarray:
        return numbered_groups(truth)

    def targets(self, labels: Sequence[str]) -> np.ndarray:
        return np.array(labels, np.float32)

    def loss(self, targets: Tensor, logits: Tensor, lists: Tensor, weights: Tensor = 1.0) -> Tensor:
        errors = logits - tf.gather(self.logits, tf.cast(targets, tf.int32))
        if self.logits.shape[1] > 1:  # a softmax ignores what all logits share
            errors -= tf.reduce_mean(errors, axis=1, keepdims=True)
        together = tf.cast(tf.equal(lists[:, None], lists), tf.float32)
        in_order = errors - together @ errors / tf.reduce_sum(together, axis=1, keepdims=True)
        losses = tf.square(errors) + _WEIGHT_OF_ORDER * tf.square(in_order)
        return weighted_mean(tf.reduce_mean(losses, axis=1), weights)


def numbered(pairs: Sequence[Texts], *, in_lists: bool) -> list[Pair]:
    """`pairs` as `Imitation` takes them. Those that share a first text may form lists."""
    seen, rows = Counter[str](), []
    for row, (first, second) in enumerate(pairs):
        group = f"{seen[first] // _LIST_SIZE} {first}" if in_lists else str(row)
        rows.append(Pair(first, second, str(row), group))
        seen[first] += 1
    return rows


def imitate(
    trained: TrainedModel, data: TrainingData, options: DistillOptions, context: RunContext
) -> None:
    """Trains `bundle`'s model in place."""
    if options.scores is None:
        pairs, logits = _from_teacher(trained.task, data, options)
    else:
        pairs, logits = _from_file(trained.task, data, options, options.scores)
    say(f"Learning from the teacher's scores for {len(pairs):,} pairs.")
    examples = Examples.from_pairs(
        numbered(pairs, in_lists=trained.task.has_lists), trained.tokenizer
    )
    student = warm_started(trained, _for_imitation(trained.config, options), trained.task)
    fit(student, [examples], [], context, Imitation(logits=logits))
    trained.model.set_weights(student.model.get_weights())


def _for_imitation(config: Config, options: DistillOptions) -> Config:
    model = config.model.model_copy(update={"dropout": config.model.dropout * _SHARE_OF_DROPOUT})
    return config.model_copy(update={"model": model}).with_training(
        epochs=options.passes,
        max_steps=None if options.passes else config.training.max_steps,
        validate_every=None,
        averaging=0.0,
    )


def _from_teacher(task: AnyTask, data: TrainingData, options: DistillOptions) -> Lesson:
    teacher = CrossEncoder(os.fspath(options.teacher or ""))
    to_ours = _label_map(teacher.labels, task, options)
    pairs = options.sources.pairs_to_score(data)
    # The labelled pairs first, so that a teacher of the wrong thing shows before the long wait.
    labelled = sorted({pair[:2] for pair in data.splits[TRAIN]}.intersection(pairs))
    if labelled:
        _judge_teacher(task, data, labelled, to_ours(cached_logits(teacher, labelled)))
    return pairs, to_ours(cached_logits(teacher, pairs))


def _from_file(
    task: AnyTask, data: TrainingData, options: DistillOptions, source: Source
) -> Lesson:
    columns = options.score_columns or usual_columns(classes_of(task))
    to_ours = _label_map(list(map(label_of, columns)), task, options)
    pairs, scores = read_scores(source, columns, data.columns, data.encoding_of(source))
    held_out = options.sources.held_out(data)
    rows = [row for row, pair in enumerate(pairs) if held_out.allows(*pair)]
    if not rows:
        raise DataError(f"Every scored pair has a held-out text. {way_out(data.splits[TRAIN])}")
    if len(rows) < len(pairs):
        say(f"Left out {len(pairs) - len(rows):,} scored pairs that have a held-out text.")
    pairs, logits = [pairs[row] for row in rows], to_ours(as_logits(scores[rows]))
    _judge_teacher(task, data, pairs, logits)
    return pairs, logits


def _label_map(teachers: Sequence[str], task: AnyTask, options: DistillOptions) -> LabelMap:
    positive = getattr(for_single_pairs(task), "positive", None)
    label_map = LabelMap.between(teachers, classes_of(task), positive, options.label_map)
    say(label_map.description)
    return label_map


def _judge_teacher(
    task: AnyTask, data: TrainingData, pairs: Sequence[Texts], logits: np.ndarray
) -> None:
    rows = {pair: row for row, pair in enumerate(pairs)}
    labelled = [pair for pair in data.splits[TRAIN] if pair[:2] in rows]
    if len(labelled) < _FEWEST_TO_JUDGE_BY:
        return
    truth, logits = gold_labels(labelled), logits[[rows[pair[:2]] for pair in labelled]]
    value = task.judge(truth, outputs_of(task.calibrated(truth, logits), logits))
    say(f"On {len(labelled):,} of your pairs, the teacher's {task.main_metric} is {value:.3f}.")
    if value < (chance := task.chance(truth)).clearly_above:
        say(
            f"Warning: that is not clearly above guessing ({chance.mean:.3f}). Check how its "
            "labels are read (--map), or name a teacher of your task."
        )
