"""The first stage of distillation: from a teacher to a model that scores as it does."""

import os
from collections.abc import Sequence

import numpy as np

from re2_core.config import Config
from re2_core.console import say
from re2_core.distill.held_out import way_out
from re2_core.distill.score_cache import cached_logits
from re2_core.distill.score_file import as_logits, label_of, read_scores, usual_columns
from re2_core.distill.teacher_labels import LabelMap
from re2_core.distill.teaching import Teaching
from re2_core.errors import DataError
from re2_core.pairs.pair import Texts
from re2_core.pairs.reader import Source
from re2_core.pairs.splits import TRAIN
from re2_core.pairs.training_data import TrainingData
from re2_keras.bundle import Bundle
from re2_keras.distill.cross_encoder import CrossEncoder
from re2_keras.distill.imitation import Imitation, numbered
from re2_keras.scorer import outputs_of
from re2_keras.tasks.registry import AnyTask, classes_of, for_single_pairs
from re2_keras.tasks.task import truth_of
from re2_keras.training.examples import Examples
from re2_keras.training.fit import Site, fit
from re2_keras.training.warm_start import continued

Lesson = tuple[list[Texts], np.ndarray]

_FEWEST_TO_JUDGE_BY = 50
# Few passes over many pairs leave little to overfit.
_SHARE_OF_DROPOUT = 0.25


def imitate(bundle: Bundle, data: TrainingData, teaching: Teaching, site: Site) -> None:
    """Trains `bundle`'s model in place."""
    if teaching.scores is None:
        pairs, logits = _from_teacher(bundle.task, data, teaching)
    else:
        pairs, logits = _from_file(bundle.task, data, teaching, teaching.scores)
    say(f"Learning from the teacher's scores for {len(pairs):,} pairs.")
    examples = Examples.from_pairs(
        numbered(pairs, in_lists=bundle.task.has_lists), bundle.tokenizer
    )
    student = continued(bundle, _for_imitation(bundle.config, teaching), bundle.task)
    fit(student, [examples], [], site, Imitation(logits=logits))
    bundle.model.set_weights(student.model.get_weights())


def _for_imitation(config: Config, teaching: Teaching) -> Config:
    model = config.model.model_copy(update={"dropout": config.model.dropout * _SHARE_OF_DROPOUT})
    return config.model_copy(update={"model": model}).with_training(
        epochs=teaching.passes,
        max_steps=None if teaching.passes else config.training.max_steps,
        validate_every=None,
        averaging=0.0,
    )


def _from_teacher(task: AnyTask, data: TrainingData, teaching: Teaching) -> Lesson:
    teacher = CrossEncoder(os.fspath(teaching.teacher or ""))
    to_ours = _label_map(teacher.labels, task, teaching)
    pairs = teaching.material.pairs_to_score(data)
    # The labelled pairs first, so that a teacher of the wrong thing shows before the long wait.
    labelled = sorted({pair[:2] for pair in data.splits[TRAIN]}.intersection(pairs))
    if labelled:
        _judge_teacher(task, data, labelled, to_ours(cached_logits(teacher, labelled)))
    return pairs, to_ours(cached_logits(teacher, pairs))


def _from_file(task: AnyTask, data: TrainingData, teaching: Teaching, source: Source) -> Lesson:
    columns = teaching.score_columns or usual_columns(classes_of(task))
    to_ours = _label_map(list(map(label_of, columns)), task, teaching)
    pairs, scores = read_scores(source, columns, data.columns, data.encoding_of(source))
    held_out = teaching.material.held_out(data)
    rows = [row for row, pair in enumerate(pairs) if held_out.allows(*pair)]
    if not rows:
        raise DataError(f"Every scored pair has a held-out text. {way_out(data.splits[TRAIN])}")
    if len(rows) < len(pairs):
        say(f"Left out {len(pairs) - len(rows):,} scored pairs that have a held-out text.")
    pairs, logits = [pairs[row] for row in rows], to_ours(as_logits(scores[rows]))
    _judge_teacher(task, data, pairs, logits)
    return pairs, logits


def _label_map(teachers: Sequence[str], task: AnyTask, teaching: Teaching) -> LabelMap:
    positive = getattr(for_single_pairs(task), "positive", None)
    label_map = LabelMap.between(teachers, classes_of(task), positive, teaching.label_map)
    say(label_map.description)
    return label_map


def _judge_teacher(
    task: AnyTask, data: TrainingData, pairs: Sequence[Texts], logits: np.ndarray
) -> None:
    rows = {pair: row for row, pair in enumerate(pairs)}
    labelled = [pair for pair in data.splits[TRAIN] if pair[:2] in rows]
    if len(labelled) < _FEWEST_TO_JUDGE_BY:
        return
    truth, logits = truth_of(labelled), logits[[rows[pair[:2]] for pair in labelled]]
    value = task.judge(truth, outputs_of(task.calibrated(truth, logits), logits))
    say(f"On {len(labelled):,} of your pairs, the teacher's {task.main_metric} is {value:.3f}.")
    if value < (chance := task.chance(truth)).clearly_above:
        say(
            f"Warning: that is not clearly above guessing ({chance.mean:.3f}). Check how its "
            "labels are read (--map), or name a teacher of your task."
        )
