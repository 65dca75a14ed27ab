"""Reads and splits what a model trains on, and refuses early what could not train."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

from re2_keras.config import Config, TaskName
from re2_keras.data.formats.file import DataFile
from re2_keras.data.labels import as_number, find_positive, label_key, listed
from re2_keras.data.layouts.queries import Queries
from re2_keras.data.layouts.splits import MinedSplits, open_layout
from re2_keras.data.pair import (
    DEV,
    TRAIN,
    Columns,
    Pair,
    ReadOptions,
    Source,
    split_of,
    with_query,
)
from re2_keras.data.reader import PairReader
from re2_keras.data.task_choice import Tally, TaskChoice, choose_task, without_held_out
from re2_keras.errors import DataError
from re2_keras.utils.console import say

_FEW_CLASSES = 5


def has_classes(task: TaskName | None, distinct_labels: int) -> bool:
    return task == "classification" or (task == "ranking" and distinct_labels == 2)


def positive_for(task: TaskName, tally: Tally, requested: str | None) -> str | None:
    if has_classes(task, len(tally.labels)):
        return tally.positive(requested)
    if requested is not None:
        raise DataError(
            "--positive-label needs classes, and these labels are scores. Leave it out, or pass "
            "--task classification."
        )
    return None


def with_positive(config: Config, labels: Mapping[str, int], positive: str | None) -> Config:
    """Sets the positive label only where the labels alone would give another."""
    if positive is None or positive == find_positive(labels, config.positive_label):
        return config
    return config.model_copy(update={"positive_label": positive})


def too_few_labels(labels: Mapping[str, int], trained_on: Iterable[str | None]) -> str | None:
    """`trained_on` has the labels that are left once some are held back."""
    if len(labels) < 2:
        return (
            f"Every pair has the label {listed(labels)}, and training needs at least two "
            "classes. Add pairs of another class, or name another column with --label. If all "
            "are matches, pass --layout positives."
        )
    keys = (label_key(label or "") for label in trained_on)
    first = next(keys, None)
    if all(key == first for key in keys):
        return (
            "There are too few pairs: after holding some back, one class is left to train on. "
            "Add pairs, or pass held-out ones with --validation."
        )
    return None


def unknown_labels(
    labels: Mapping[str, int], held_out: Iterable[str], task: TaskName
) -> str | None:
    known, numbers_pass = set(map(label_key, labels)), not has_classes(task, len(labels))
    unknown = [
        label
        for label in held_out
        if label_key(label) not in known and not (numbers_pass and as_number(label) is not None)
    ]
    if not unknown:
        return None
    return (
        f"The held-out file has labels that the training pairs lack: {listed(unknown)}. "
        "Correct the labels, or name another column with --label."
    )


def label_warnings(
    labels: Mapping[str, int], task: TaskName, *, grouped: bool, is_asked_for: bool = True
) -> Iterator[str]:
    """Raises for scores far off the scale, unless the user has asked for this task."""
    if len(labels) < 2:
        return
    if not has_classes(task, len(labels)):
        for problem in () if is_asked_for else _far_outliers(labels, ranges=10):
            raise DataError(f"{problem} If they are, pass --task {task}.")
        yield from _far_outliers(labels, ranges=2)
        return
    if stray := _rare(labels):
        yield f"Hardly any pairs have {listed(stray)}. A mistyped label becomes a class."
    if task == "classification" and len(labels) > 2:
        if None not in map(as_number, labels):
            yield "The labels are taken as classes. If they are scores, pass --task regression."
        elif grouped:
            yield "The groups only keep pairs together. To rank, give two labels, or numbers."


def check_for_slips(labels: Mapping[str, int], task: TaskName) -> None:
    """A rare class beside a few others. The pipeline has a check of its own for a new label."""
    stray = _rare(labels)
    if stray and has_classes(task, len(labels)) and 2 <= len(labels) - len(stray) <= _FEW_CLASSES:
        raise DataError(
            f"Hardly any pairs have the label {listed(stray)}. Correct it or, if it is a class "
            f"too, pass --task {task}."
        )


def _rare(labels: Mapping[str, int]) -> list[str]:
    few = min(3, sum(labels.values()) / 100)
    return [label for label, count in labels.items() if count <= few]


def _far_outliers(labels: Mapping[str, int], ranges: int) -> Iterator[str]:
    """Such as 999 for "no answer". The extremes set the scale, so one squeezes all the rest."""
    values = sorted(Counter(labels).elements(), key=float)
    low, high = float(values[len(values) // 50]), float(values[-1 - len(values) // 50])
    reach = ranges * (high - low)
    if reach and (far := [x for x in labels if not low - reach <= float(x) <= high + reach]):
        yield (
            f"Nearly all labels are from {low:g} to {high:g}, but some are {listed(far)}, which "
            "stretches the scale. If those are no scores, write `-` in their place."
        )


@dataclass(frozen=True)
class TrainingData:
    """`config` has the task filled in."""

    config: Config
    splits: dict[str, list[Pair]]
    columns: Columns | None
    encoding: str | None = None

    def encoding_of(self, other: Source) -> str | None:
        """The one that the user named, unless this other file is UTF-8, as those we write are."""
        if self.encoding and isinstance(other, str | os.PathLike):
            is_utf8 = DataFile(os.fspath(other)).detect_encoding() == "UTF-8"
            return None if is_utf8 else self.encoding
        return None


def read_training_data(
    config: Config,
    source: Source,
    options: ReadOptions,
    held_out: Mapping[str, Source | None],
    *,
    keep_shared: bool = False,
) -> TrainingData:
    """Nothing that is held out is trained on.

    Args:
        held_out: The other splits. One without a source comes from `source`.
        keep_shared: Trains on what is held out too, as a checkpoint of an earlier release did.
    """
    opened = open_layout(source, options, config.layout)
    if isinstance(opened, Queries):
        mined = MinedSplits(config, opened, options, held_out, keep_shared)
        mined.notes.say()
        return TrainingData(mined.config, mined.pairs, opened.columns, options.encoding)
    reader = opened.for_use(TRAIN)
    pairs = reader.read()
    readers = {
        split: held_out_reader(reader, given, options, split) for split, given in held_out.items()
    }
    given = {split: other.read() for split, other in readers.items() if other}
    pairs = pairs if keep_shared else without_held_out(pairs, chain(*given.values()), say)
    tally = Tally.of(pairs)
    task = choose_task(tally, config.task)
    if not config.task:
        check_for_slips(tally.labels, task.name)
    carved = [split for split in held_out if split not in given]
    splits: dict[str, list[Pair]] = {split: [] for split in (TRAIN, *held_out)}
    for pair in for_task(pairs, task.name):
        splits[split_of(pair, carved)].append(pair)
    trained_on = (pair.label for pair in splits[TRAIN])
    for note in check_training(reader.name, tally, trained_on, task, config):
        say(note)

    for split, other in readers.items():
        if other is None:
            say(held_back(len(splits[split]), split))
            continue
        splits[split] = list(for_task(given[split], task.name))
        check_held_out(other.name, Tally.of(splits[split]), tally, task.name)
    positive = positive_for(task.name, tally, config.positive_label)
    config = with_positive(config, tally.labels, positive).model_copy(update={"task": task.name})
    return TrainingData(config, splits, reader.columns, options.encoding)


def held_out_reader(
    train: PairReader, given: Source | None, options: ReadOptions, split: str = DEV
) -> PairReader | None:
    """For the given source, or else for the rows that the training file marks for the split."""
    if given is None:
        return train.held_out(split)
    return PairReader(given, options.for_held_out(), remembered=train.columns).for_use(split)


def check_training(
    source: str, tally: Tally, trained_on: Iterable[str | None], task: TaskChoice, config: Config
) -> Iterator[str]:
    """Raises if the labels cannot train, and yields what the user should know of them."""
    labels = tally.labels
    _refuse(source, too_few_labels(labels, trained_on))
    flag = "" if "--task" in task.reason else " (--task)"
    yield f"Task: {task.name}, {'' if config.task else 'since '}{task.reason}{flag}."
    positive = positive_for(task.name, tally, config.positive_label)
    if positive and as_number(positive) is None and not config.positive_label:
        yield f"The label {positive!r} means a match (--positive-label)."
    for warning in label_warnings(
        labels, task.name, grouped=tally.grouped, is_asked_for=bool(config.task)
    ):
        yield f"Warning: {warning}"


def check_held_out(source: str, tally: Tally, train: Tally, task: TaskName) -> None:
    _refuse(source, unknown_labels(train.labels, tally.labels, task))


def held_back(count: int, split: str) -> str:
    return f"Held back {count:,} of the pairs as the {split} split."


def for_task(pairs: Iterable[Pair], task: TaskName | None) -> Iterable[Pair]:
    return map(with_query, pairs) if task == "ranking" else pairs


def _refuse(source: str, problem: str | None) -> None:
    if problem:
        raise DataError(f"Cannot use {source}. {problem}")
