"""Counts what in a file would stop or spoil training."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from re2_keras.audit.word_overlap import WordOverlap, sampled_word_overlap, words
from re2_keras.config import Config, LayoutName, TaskName
from re2_keras.data.labels import as_number, count_labels, label_key, listed
from re2_keras.data.layouts.splits import MinedSplits
from re2_keras.data.pair import DEV, TRAIN, Pair, pair_key, split_of, text_key
from re2_keras.data.task_choice import Tally, choose_task
from re2_keras.data.training_data import (
    check_for_slips,
    for_task,
    has_classes,
    label_warnings,
    positive_for,
    too_few_labels,
    unknown_labels,
)
from re2_keras.errors import DataError
from re2_keras.passage_sizes import PASSAGE_LENGTH, QUERY_LENGTH

_EXAMPLES = 3
_EXAMPLE_CHARACTERS = 60
_MOST_LABELS_LISTED = 20
_RANGES = 10


@dataclass(frozen=True)
class Rows:
    pairs: Sequence[Pair]
    skipped: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Repeats:
    """`duplicates` counts rows that repeat a pair and its label, `conflicts` pairs with several."""

    duplicates: int
    conflicts: int
    conflict_examples: list[list[str]]


@dataclass(frozen=True)
class Lengths:
    """In words, or for Chinese in characters. `empty` and `too_long` count texts."""

    median: int
    p95: int
    longest: int
    empty: int
    too_long: int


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
    lost_marks_share: float


@dataclass
class Audit:
    """`labels` counts ranges where scores have many values. `problems` would stop training."""

    rows: int
    skipped: dict[str, int]
    labels: dict[str, int]
    distinct_labels: int
    repeats: Repeats
    lengths: dict[str, Lengths]
    layout: LayoutName = "pairs"
    mined_pairs: int | None = None
    task: TaskName | None = None
    task_reason: str | None = None
    positive_label: str | None = None
    validation: Validation | None = None
    baseline: WordOverlap | None = None
    tokens: Tokens | None = None
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def has_classes(self) -> bool:
        return self.layout == "intents" or has_classes(self.task, self.distinct_labels)


def audit_pairs(config: Config, train: Rows, validation: Rows | None = None) -> Audit:
    tally = Tally.of(train.pairs)
    labels = tally.labels
    audit = Audit(
        rows=len(train.pairs),
        skipped=dict(sorted(train.skipped.items())),
        labels=labels,
        distinct_labels=len(labels),
        repeats=count_repeats(train.pairs, labels),
        lengths={},
    )
    held_out = validation.pairs if validation else None
    if validation:
        shared = tally.count_shared(Tally.of(validation.pairs))
        skipped = dict(sorted(validation.skipped.items()))
        audit.validation = Validation(len(validation.pairs), skipped, shared)
    try:
        audit.task, audit.task_reason = choose_task(tally, config.task)
        audit.positive_label = positive_for(audit.task, tally, config.positive_label)
        if not config.task:
            check_for_slips(labels, audit.task)
        audit.warnings += label_warnings(
            labels, audit.task, grouped=tally.grouped, is_asked_for=bool(config.task)
        )
    except DataError as error:
        audit.problems.append(str(error))
    first, second = limits_in_training(config, audit.task)
    audit.lengths["text_a"] = text_lengths((pair.text_a for pair in train.pairs), first)
    audit.lengths["text_b"] = text_lengths((pair.text_b for pair in train.pairs), second)
    audit.problems += _label_problems(audit, train.pairs, held_out)
    if audit.task and not audit.problems:
        audit.baseline = sampled_word_overlap(
            audit.task, train.pairs, held_out, audit.positive_label
        )
    if not audit.has_classes:
        audit.labels = label_histogram(labels)
    return audit


def limits_in_training(config: Config, task: TaskName | None) -> tuple[int, int]:
    """Ranking usually starts from the reranker. Where it does not, training says what it cuts."""
    is_open = config.leaves_model_open and config.leaves_length_open
    is_reranker = is_open and task == "ranking" and not config.paraphrases
    return (QUERY_LENGTH, PASSAGE_LENGTH) if is_reranker else config.limits


def audit_layout(mined: MinedSplits) -> Audit:
    """Counts the source's rows, with any intents as the labels, and not the pairs made of them."""
    config, queries, train, dev = mined.config, mined.queries, mined.pairs[TRAIN], mined.pairs[DEV]
    rows = queries.rows
    intents = count_labels(row.intent for row in rows)
    task = config.task or "ranking"
    first, second = limits_in_training(config, task)
    lengths = {"text_a": text_lengths((row.text for row in rows), first)}
    if not intents:
        candidates = (text for row in rows for text in row.positives + row.negatives)
        lengths["text_b"] = text_lengths(candidates, second)
    warnings = list(mined.notes.warnings)
    if single := [intent for intent, count in intents.items() if count == 1]:
        warnings.append(f"There is only one text for {listed(single)}. Aim for five or more each.")
    return Audit(
        rows=len(rows),
        skipped=dict(sorted(queries.skipped.items())),
        labels=intents,
        distinct_labels=len(intents),
        repeats=Repeats(len(rows) - len(set(rows)), 0, []),
        lengths=lengths,
        layout=queries.layout,
        mined_pairs=len(train),
        task=task,
        task_reason="each match is set against hard negatives",
        baseline=sampled_word_overlap(task, train, dev, None),
        warnings=warnings,
    )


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


def count_repeats(pairs: Sequence[Pair], labels: Mapping[str, int]) -> Repeats:
    # That A entails B says nothing of B and A.
    is_directed = any("entail" in label_key(label) or "蕴含" in label for label in labels)
    key_of = _directed_key if is_directed else pair_key
    labelled = {(key_of(pair), label_key(pair.label or "")) for pair in pairs}
    conflicts = [key for key, count in Counter(key for key, _ in labelled).items() if count > 1]
    examples = [
        [text[:_EXAMPLE_CHARACTERS] for text in key.split("\t")]
        for key in heapq.nsmallest(_EXAMPLES, conflicts)
    ]
    return Repeats(len(pairs) - len(labelled), len(conflicts), examples)


def _directed_key(pair: Pair) -> str:
    return f"{text_key(pair.text_a)}\t{text_key(pair.text_b)}"


def text_lengths(texts: Iterable[str], max_length: int) -> Lengths:
    counts = Counter(len(words(text)) if text.strip() else None for text in texts)
    empty = counts.pop(None, 0)
    lengths = sorted(length for length in counts if length is not None) or [0]
    reached = list(accumulate(counts[length] for length in lengths))
    median, p95 = (lengths[bisect_left(reached, share * reached[-1])] for share in (0.5, 0.95))
    too_long = sum(counts[length] for length in lengths if length > max_length)
    return Lengths(median, p95, lengths[-1], empty, too_long)


def label_histogram(labels: Mapping[str, int]) -> dict[str, int]:
    """Keeps the counts few and their sum the same: scores go into ranges, rare words into one."""
    numbers = {label: number for label in labels if (number := as_number(label)) is not None}
    others = Counter({label: count for label, count in labels.items() if label not in numbers})
    if len(numbers) <= _MOST_LABELS_LISTED:
        counts = {label: labels[label] for label in sorted(numbers, key=numbers.__getitem__)}
    else:
        counts = _in_ranges([(number, labels[label]) for label, number in numbers.items()])
    commonest = dict(others.most_common(_MOST_LABELS_LISTED))
    rest = others.total() - sum(commonest.values())
    return counts | commonest | ({"(others)": rest} if rest else {})


def _in_ranges(scores: list[tuple[float, int]]) -> dict[str, int]:
    low, high = min(scores)[0], max(scores)[0]
    shares = (step / _RANGES for step in range(_RANGES + 1))
    edges = [float(f"{low * (1 - share) + high * share:.6g}") for share in shares]
    names = [f"{start:g} to {end:g}" for start, end in pairwise(edges)]
    counts = dict.fromkeys(names, 0)
    for score, count in scores:
        counts[names[bisect_left(edges, score, 1, _RANGES) - 1]] += count
    return counts
