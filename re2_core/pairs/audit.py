"""Measures what would stop or spoil training. No figure depends on the rows' form or order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from re2_core.config import Config
from re2_core.errors import DataError
from re2_core.pairs.audit_counts import (
    Lengths,
    Repeats,
    count_repeats,
    label_histogram,
    text_lengths,
)
from re2_core.pairs.label_rules import (
    has_classes,
    label_warnings,
    positive_for,
    too_few_labels,
    unknown_labels,
)
from re2_core.pairs.labels import count_labels
from re2_core.pairs.pair import Pair
from re2_core.pairs.sampled_baseline import Baseline, sampled_baseline
from re2_core.pairs.splits import DEV, TRAIN, split_of
from re2_core.pairs.tally import Tally
from re2_core.pairs.task_choice import TaskName, choose_task
from re2_core.pairs.training_data import for_task


@dataclass(frozen=True)
class Rows:
    pairs: Sequence[Pair]
    skipped: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Validation:
    rows: int
    skipped: dict[str, int]
    shared: int


@dataclass(frozen=True)
class Tokens:
    embeddings: str
    tokens: int
    unknown: int
    unknown_share: float
    truncated: int


@dataclass
class Audit:
    """`labels` counts ranges where scores have many values. `problems` would stop training."""

    rows: int
    skipped: dict[str, int]
    labels: dict[str, int]
    distinct_labels: int
    repeats: Repeats
    lengths: dict[str, Lengths]
    task: TaskName | None = None
    task_reason: str | None = None
    positive_label: str | None = None
    validation: Validation | None = None
    baseline: Baseline | None = None
    tokens: Tokens | None = None
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def has_classes(self) -> bool:
        return has_classes(self.task, self.distinct_labels)


def audit_pairs(config: Config, train: Rows, validation: Rows | None = None) -> Audit:
    tally = Tally.of(train.pairs)
    labels = tally.labels
    audit = Audit(
        rows=len(train.pairs),
        skipped=dict(sorted(train.skipped.items())),
        labels=labels,
        distinct_labels=len(labels),
        repeats=count_repeats(train.pairs, labels),
        lengths={
            "text_a": text_lengths((pair.text_a for pair in train.pairs), config.max_length),
            "text_b": text_lengths((pair.text_b for pair in train.pairs), config.max_length),
        },
    )
    held_out = validation.pairs if validation else None
    if validation:
        shared = tally.count_shared(Tally.of(validation.pairs))
        skipped = dict(sorted(validation.skipped.items()))
        audit.validation = Validation(len(validation.pairs), skipped, shared)
    try:
        audit.task, audit.task_reason = choose_task(tally, config.task)
        audit.positive_label = positive_for(audit.task, labels, config.positive_label)
        audit.warnings += label_warnings(labels, audit.task, grouped=tally.grouped)
    except DataError as error:
        audit.problems.append(str(error))
    audit.problems += _label_problems(audit, train.pairs, held_out)
    if audit.task and not audit.problems:
        audit.baseline = sampled_baseline(audit.task, train.pairs, held_out, audit.positive_label)
    if not audit.has_classes:
        audit.labels = label_histogram(labels)
    return audit


def _label_problems(
    audit: Audit, train: Sequence[Pair], held_out: Sequence[Pair] | None
) -> Iterator[str]:
    carved = [DEV] if held_out is None else []
    trained_on = (pair for pair in for_task(train, audit.task) if split_of(pair, carved) == TRAIN)
    if problem := too_few_labels(audit.labels, (pair.label for pair in trained_on)):
        yield problem
    others = count_labels(pair.label for pair in held_out or ())
    if audit.task and (problem := unknown_labels(audit.labels, others, audit.task)):
        yield problem
