"""Distillation with no labels: the teacher's answers take their place."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from re2_keras.config import Config
from re2_keras.data.labels import label_key
from re2_keras.data.layouts.beir import is_beir
from re2_keras.data.pair import DEV, TRAIN, Pair, ReadOptions, Texts, split_of, with_query
from re2_keras.data.reader import PairReader
from re2_keras.data.roles.find import TRAINING, find_roles, fit_layouts
from re2_keras.data.roles.roles import Fit
from re2_keras.data.table import Table
from re2_keras.data.training_data import TrainingData, read_training_data
from re2_keras.distill.label_map import UNNAMED_POSITIVE
from re2_keras.distill.options import DistillOptions
from re2_keras.distill.scores import as_logits, cached_logits, label_of, read_scores
from re2_keras.distill.sources import TransferSources
from re2_keras.errors import DataError, UsageError
from re2_keras.training.options import TrainingOptions
from re2_keras.utils.console import say

NO_PAIRS: list[Pair] = []
# Each of them takes its texts out of training.
_MOST_DEV_PAIRS = 2000


def read_for_distillation(training: TrainingOptions) -> TrainingData:
    """The labelled data, or else the pairs as they are, all in the training split."""
    config = training.resolved_config()
    if training.data is NO_PAIRS:
        data = TrainingData(config, {TRAIN: [], DEV: []}, None, training.encoding)
    elif config.layout is None and (reader := _unlabelled(training)):
        data = TrainingData(
            config, {TRAIN: reader.read(), DEV: []}, reader.columns, training.encoding
        )
        say(f"{reader.name} has no labels. If all its pairs match, pass --layout positives.")
    else:
        return training.training_data
    if training.validation is not None:
        raise UsageError(
            "With no labels, the teacher labels the dev split too. Leave out --validation. To keep "
            "its pairs for `re2 evaluate`, name it with --exclude."
        )
    return data


def has_labels(data: TrainingData) -> bool:
    return any(pair.label is not None for pair in data.splits[TRAIN])


def with_first_pairs(data: TrainingData, sources: TransferSources) -> TrainingData:
    """Labelled data stays as it is."""
    if has_labels(data):
        return data
    pairs = [Pair(*texts) for texts in sources.first_pairs(data)]
    return replace(data, splits={TRAIN: pairs, DEV: []})


def labelled_by_teacher(data: TrainingData, options: DistillOptions) -> TrainingData:
    names, pairs, logits = _answers(data, options)
    config, labels = _as_labels(data.config, names, logits, options)
    if len(set(labels)) < 2:
        raise DataError(
            f"The teacher gives every pair the label {labels[0]!r}, so there is nothing to learn. "
            "Add other pairs, or name another teacher."
        )
    say("The teacher's answers are the labels, so the metrics measure agreement with it.")
    train, dev = list[Pair](), list[Pair]()
    for pair in (Pair(*texts, label) for texts, label in zip(pairs, labels, strict=True)):
        is_dev = len(dev) < _MOST_DEV_PAIRS and split_of(with_query(pair), [DEV]) == DEV
        (dev if is_dev else train).append(pair)
    labelled = read_training_data(config, train, ReadOptions(), {DEV: dev or None})
    return replace(labelled, columns=data.columns, encoding=data.encoding)


def _unlabelled(training: TrainingOptions) -> PairReader | None:
    """For a source of two texts a row and nothing more, whether or not they look like matches."""
    if is_beir(training.data):
        return None
    table = Table(training.data, training.reading())
    *others, matches = fit_layouts(table, TRAINING)
    if matches.layout != "positives" or matches.fit < Fit.POSSIBLE:
        return None
    if any(roles.fit >= Fit.LIKELY for roles in others):
        return None
    return PairReader(find_roles(table, ["unlabelled"]), labelled=False)


def _answers(
    data: TrainingData, options: DistillOptions
) -> tuple[Sequence[str], list[Texts], np.ndarray]:
    """The names of the teacher's outputs, the pairs, and their logits."""
    if options.scores is None:
        from re2_keras.distill.cross_encoder import CrossEncoder

        pairs = options.sources.first_pairs(data)
        teacher = CrossEncoder(os.fspath(options.teacher or ""))
        return teacher.labels, pairs, cached_logits(teacher, pairs)
    columns, encoding = options.score_columns or ["score"], data.encoding_of(options.scores)
    scored, scores = read_scores(options.scores, columns, data.columns, encoding)
    rows = {pair: row for row, pair in enumerate(scored)}
    given = [pair for pair in data.splits[TRAIN] if pair[:2] in rows]
    given = given or [Pair(*pair) for pair in rows]
    pairs = options.sources.first_pairs(replace(data, splits={TRAIN: given, DEV: []}))
    return list(map(label_of, columns)), pairs, as_logits(scores)[[rows[pair] for pair in pairs]]


def _as_labels(
    config: Config, names: Sequence[str], logits: np.ndarray, options: DistillOptions
) -> tuple[Config, list[str]]:
    if len(names) > 1:
        renamed = {label_key(theirs): ours for theirs, ours in options.label_map.items()}
        classes = [renamed.get(label_key(name), name) for name in names]
        labels = [classes[best] for best in logits.argmax(axis=1)]
        if config.positive_label is None and classes[1:] == [UNNAMED_POSITIVE]:
            config = config.model_copy(update={"positive_label": UNNAMED_POSITIVE})
        task = config.task or "classification"
    else:
        task = config.task or "regression"
        shares = (1 + np.tanh(logits[:, 0].astype(np.float64) / 2)) / 2
        labels = [f"{share:.{0 if task == 'classification' else 6}f}" for share in shares]
    return config.model_copy(update={"task": task}), labels
