"""Distillation: a model learns to score as a teacher does, and then from the labels."""

import math
import os
from collections.abc import Sequence
from functools import partial

import numpy as np

from re2_keras.config import Config
from re2_keras.data.pair import TRAIN, Pair, Source, Texts
from re2_keras.data.training_data import TrainingData
from re2_keras.distill.augment import way_out
from re2_keras.distill.cross_encoder import CrossEncoder
from re2_keras.distill.imitation import Imitation, numbered
from re2_keras.distill.label_map import LabelMap
from re2_keras.distill.options import DistillOptions
from re2_keras.distill.scores import as_logits, cached_logits, label_of, read_scores, usual_columns
from re2_keras.distill.unlabelled import has_labels, labelled_by_teacher
from re2_keras.errors import DataError
from re2_keras.inference.trained_model import TrainedModel
from re2_keras.tasks.registry import AnyTask
from re2_keras.tasks.task import gold_labels
from re2_keras.training.batches import Examples
from re2_keras.training.fine_tuning import for_fine_tuning
from re2_keras.training.fit import RunContext, fit
from re2_keras.training.options import TrainingOptions
from re2_keras.training.pretrained_start import scale_to_labels
from re2_keras.training.schedule import epochs_for
from re2_keras.training.train import train
from re2_keras.training.warm_start import warm_started
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike

Lesson = tuple[list[Texts], np.ndarray]

_FEWEST_TO_JUDGE_BY = 50
# Few passes over many pairs leave little to overfit.
_SHARE_OF_DROPOUT = 0.25


def distill(
    training: TrainingOptions,
    options: DistillOptions,
    data: TrainingData,
    *,
    output: PathLike | None = None,
) -> TrainedModel:
    """`data` is what `read_for_distillation` gives for `training`."""
    if is_labelled := has_labels(data):
        data = options.sources.without_excluded(data)
    return train(
        training,
        output=output,
        pretrain=partial(_imitate, options, data.splits[TRAIN] if is_labelled else []),
        get_data=lambda: data if is_labelled else labelled_by_teacher(data, options),
    )


def _imitate(
    options: DistillOptions,
    users_labels: Sequence[Pair],
    trained: TrainedModel,
    data: TrainingData,
    context: RunContext,
) -> None:
    """Trains the model in place, and leaves a new one half the usual epochs for the labels."""
    if options.scores is None:
        pairs, logits = _from_teacher(trained.task, data, options, users_labels)
    else:
        pairs, logits = _from_file(trained.task, data, options, options.scores)
        _judge_teacher(trained.task, users_labels, pairs, logits)
    say(f"Learning from the teacher's scores for {len(pairs):,} pairs.")
    examples = Examples.from_pairs(
        numbered(pairs, in_lists=trained.task.has_lists), trained.tokenizer
    )
    config = (
        for_fine_tuning(trained.config, len(pairs)) if trained.config.pretrained else trained.config
    )
    student = warm_started(trained, _for_imitation(config, options), trained.task)
    fit(student, [examples], [], context.for_stage("imitation"), Imitation(logits=logits))
    trained.model.set_weights(student.model.get_weights())

    say("Learning from your labels." if users_labels else "Fitting the teacher's own scale.")
    if trained.config.pretrained:
        scale_to_labels(trained, data.splits[TRAIN])
        return
    usual = epochs_for(data.config.training, len(data.splits[TRAIN]))
    epochs = data.config.training.epochs or math.ceil(usual / 2)
    trained.config = trained.config.with_training(epochs=epochs)


def _for_imitation(config: Config, options: DistillOptions) -> Config:
    model = config.model.model_copy(update={"dropout": config.model.dropout * _SHARE_OF_DROPOUT})
    return config.model_copy(update={"model": model}).with_training(
        epochs=options.passes,
        max_steps=None if options.passes else config.training.max_steps,
        validate_every=None,
        averaging=0.0,
    )


def _from_teacher(
    task: AnyTask, data: TrainingData, options: DistillOptions, users_labels: Sequence[Pair]
) -> Lesson:
    teacher = CrossEncoder(os.fspath(options.teacher or ""))
    to_ours = _label_map(teacher.labels, task, options)
    pairs = options.sources.pairs_to_score(data)
    # The labelled pairs first, so that a teacher of the wrong thing shows before the long wait.
    labelled = sorted({pair[:2] for pair in users_labels}.intersection(pairs))
    if labelled:
        _judge_teacher(task, users_labels, labelled, to_ours(cached_logits(teacher, labelled)))
    return pairs, to_ours(cached_logits(teacher, pairs))


def _from_file(
    task: AnyTask, data: TrainingData, options: DistillOptions, source: Source
) -> Lesson:
    columns = options.score_columns or usual_columns(task.pointwise.classes)
    to_ours = _label_map(list(map(label_of, columns)), task, options)
    pairs, scores = read_scores(source, columns, data.columns, data.encoding_of(source))
    held_out = options.sources.held_out(data)
    rows = [row for row, pair in enumerate(pairs) if held_out.allows(*pair)]
    if not rows:
        raise DataError(f"Every scored pair has a held-out text. {way_out(data.splits[TRAIN])}")
    if len(rows) < len(pairs):
        say(f"Left out {len(pairs) - len(rows):,} scored pairs that have a held-out text.")
    return [pairs[row] for row in rows], to_ours(as_logits(scores[rows]))


def _label_map(teachers: Sequence[str], task: AnyTask, options: DistillOptions) -> LabelMap:
    pointwise = task.pointwise
    label_map = LabelMap.between(teachers, pointwise.classes, pointwise.positive, options.label_map)
    say(label_map.description)
    return label_map


def _judge_teacher(
    task: AnyTask, users_labels: Sequence[Pair], pairs: Sequence[Texts], logits: np.ndarray
) -> None:
    rows = {pair: row for row, pair in enumerate(pairs)}
    labelled = [pair for pair in users_labels if pair[:2] in rows]
    if len(labelled) < _FEWEST_TO_JUDGE_BY:
        return
    gold, logits = gold_labels(labelled), logits[[rows[pair[:2]] for pair in labelled]]
    value = task.judge(gold, task.calibrated(gold, logits).outputs(logits))
    say(f"On {len(labelled):,} of your pairs, the teacher's {task.main_metric} is {value:.3f}.")
    if value < (chance := task.chance(gold)).clearly_above:
        say(
            f"Warning: that is not clearly above guessing ({chance.mean:.3f}). Check how its "
            "labels are read (--map), or name a teacher of your task."
        )
