"""Reads and splits what a model trains on, and refuses early what could not train."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from re2_core.config import Config
from re2_core.console import say
from re2_core.errors import DataError
from re2_core.pairs.data_file import DataFile
from re2_core.pairs.encoding import is_utf8
from re2_core.pairs.label_rules import label_warnings, positive_for, too_few_labels, unknown_labels
from re2_core.pairs.options import Columns, ReadOptions
from re2_core.pairs.pair import Pair
from re2_core.pairs.reader import PairReader, Source
from re2_core.pairs.splits import TRAIN, split_of, with_query
from re2_core.pairs.tally import Tally
from re2_core.pairs.task_choice import TaskChoice, TaskName, choose_task


@dataclass(frozen=True)
class TrainingData:
    """`config` has the task filled in."""

    config: Config
    splits: dict[str, list[Pair]]
    columns: Columns
    encoding: str | None = None

    def encoding_of(self, other: Source) -> str | None:
        """The one that the user named, unless this other file is UTF-8, as those we write are."""
        if self.encoding and isinstance(other, str | os.PathLike):
            return None if is_utf8(DataFile(os.fspath(other))) else self.encoding
        return None


def read_training_data(
    config: Config, source: Source, options: ReadOptions, held_out: Mapping[str, Source | None]
) -> TrainingData:
    """`held_out` names the other splits; one without a source is carved from `source`."""
    reader = PairReader(source, options)
    pairs = reader.read()
    tally = Tally.of(pairs)
    task = choose_task(tally, config.task)
    carved = [split for split, given in held_out.items() if given is None]
    splits: dict[str, list[Pair]] = {split: [] for split in (TRAIN, *held_out)}
    for pair in for_task(pairs, task.name):
        splits[split_of(pair, carved)].append(pair)
    trained_on = (pair.label for pair in splits[TRAIN])
    for note in check_training(reader.name, tally, trained_on, task, config):
        say(note)

    for split, given in held_out.items():
        if given is None:
            say(held_back(len(splits[split]), split))
            continue
        other = PairReader(given, options, remembered=reader.columns)
        splits[split] = list(for_task(other.read(), task.name))
        for note in check_held_out(other.name, Tally.of(splits[split]), tally, task.name):
            say(note)
    config = config.model_copy(update={"task": task.name})
    return TrainingData(config, splits, reader.columns, options.encoding)


def check_training(
    source: str, tally: Tally, trained_on: Iterable[str | None], task: TaskChoice, config: Config
) -> Iterator[str]:
    """Raises if the labels cannot train, and yields what the user should know of them."""
    labels = tally.labels
    _refuse(source, too_few_labels(labels, trained_on))
    yield f"Task: {task.name}, {'' if config.task else 'since '}{task.reason} (--task)."
    positive_for(task.name, labels, config.positive_label)
    for warning in label_warnings(labels, task.name, grouped=tally.grouped):
        yield f"Warning: {warning}"


def check_held_out(source: str, tally: Tally, train: Tally, task: TaskName) -> Iterator[str]:
    _refuse(source, unknown_labels(train.labels, tally.labels, task))
    if shared := tally.count_shared(train):
        yield f"Warning: {source} shares {shared:,} of its pairs with the training file."


def held_back(count: int, split: str) -> str:
    return f"Held back {count:,} of the pairs as the {split} split."


def for_task(pairs: Iterable[Pair], task: TaskName | None) -> Iterable[Pair]:
    return map(with_query, pairs) if task == "ranking" else pairs


def _refuse(source: str, problem: str | None) -> None:
    if problem:
        raise DataError(f"Cannot use {source}. {problem}")
