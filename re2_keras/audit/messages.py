"""An audit in words: its warnings, and the lines that `re2 check` prints."""

from collections.abc import Iterator, Mapping

from re2_keras.audit.audit import Audit
from re2_keras.audit.word_overlap import WordOverlap
from re2_keras.data.labels import listed
from re2_keras.data.pair import MEANINGS
from re2_keras.text.counts import lost_marks_warning
from re2_keras.utils.console import counted

_FEW_PAIRS = 500
_MOST_OF_ONE_CLASS = 0.9
_MOST_UNKNOWN_TOKENS = 0.02

_MOST_CLASSES_SHOWN = 20


def audit_lines(audit: Audit) -> Iterator[str]:
    for heading, text in _facts(audit):
        yield f"{heading:<12}{text}"
    warnings = [f"Warning: {warning}" for warning in warnings_of(audit)]
    if warnings or not audit.problems:
        yield ""
        yield from warnings or ["Nothing found that would spoil training."]


def _facts(audit: Audit) -> Iterator[tuple[str, str]]:
    yield "Layout", f"{audit.layout} ({MEANINGS[audit.layout]})"
    yield "Rows", f"{audit.rows:,} usable, {sum(audit.skipped.values()):,} skipped"
    if audit.mined_pairs:
        yield "Pairs", f"{audit.mined_pairs:,} made to train on"
    if audit.task:
        yield "Task", f"{audit.task} ({audit.task_reason})"
    for place, line in enumerate(_label_lines(audit)):
        yield "" if place else "Labels", line
    duplicates = counted(audit.repeats.duplicates, "duplicate row")
    yield "Repeats", f"{duplicates}, {counted(audit.repeats.conflicts, 'pair')} labelled two ways"
    for side, words in audit.lengths.items():
        yield side, f"median {words.median} words, 95% up to {words.p95}, longest {words.longest}"
    if validation := audit.validation:
        yield "Validation", f"{validation.rows:,} usable, {validation.shared:,} also in training"
    if tokens := audit.tokens:
        yield "Tokens", f"{tokens.unknown_share:.2%} unknown to {tokens.embeddings}"
    if audit.baseline:
        yield from _baseline_facts(audit.baseline)
    elif not audit.problems:
        yield "Baseline", "too few held-out pairs to score it"


def _label_lines(audit: Audit) -> Iterator[str]:
    labels = list(audit.labels.items())
    hidden = len(labels) - _MOST_CLASSES_SHOWN if audit.has_classes else 0
    if hidden > 0:
        labels = sorted(labels, key=lambda item: -item[1])[:_MOST_CLASSES_SHOWN]
    width = max(len(f"{count:,}") for _, count in labels) if labels else 0
    for label, count in labels:
        mark = " (positive)" if label == audit.positive_label else ""
        yield f"{count:>{width},}  {count / audit.rows:>6.1%}  {label[:60]}{mark}"
    if hidden > 0:
        yield f"and {hidden:,} more"


def _baseline_facts(baseline: WordOverlap) -> Iterator[tuple[str, str]]:
    yield (
        "Baseline",
        ", ".join(f"{name} {score:.3f}" for name, score in baseline.metrics.items()),
    )
    sizes = f"fitted on {baseline.fitted_on:,} pairs and scored on {baseline.scored_on:,}"
    yield "", f"word overlap, {sizes}" + (" (a sample)" if baseline.sampled else "")


def warnings_of(audit: Audit) -> list[str]:
    return [*_of_rows(audit), *_of_labels(audit), *_of_texts(audit), *_of_validation(audit)]


def _of_rows(audit: Audit) -> Iterator[str]:
    if audit.skipped:
        yield f"Training would skip {_skipped(audit.skipped)}."
    if audit.layout == "pairs" and audit.rows < _FEW_PAIRS:
        yield f"{counted(audit.rows, 'pair')} to learn from is few. Aim for some thousands."
    if duplicates := audit.repeats.duplicates:
        yield f"Found {counted(duplicates, 'duplicate row')}. A repeated pair weighs more."
    if conflicts := audit.repeats.conflicts:
        first, second = audit.repeats.conflict_examples[0]
        yield (
            f"Found {counted(conflicts, 'pair')} with more than one label, such as {first!r} and "
            f"{second!r}. Keep one label for each."
        )


def _of_labels(audit: Audit) -> Iterator[str]:
    yield from audit.warnings
    if audit.mined_pairs or audit.task != "classification" or audit.distinct_labels < 2:
        return
    label, most = max(audit.labels.items(), key=lambda item: item[1])
    if most > _MOST_OF_ONE_CLASS * audit.rows:
        yield (
            f"{most / audit.rows:.1%} of the pairs have the label {listed([label])}. "
            "Judge a model by F1 or AUC, not by accuracy."
        )


def _of_texts(audit: Audit) -> Iterator[str]:
    if empty := sum(lengths.empty for lengths in audit.lengths.values()):
        yield f"Found {counted(empty, 'empty text')}. Fill in or remove those rows."
    too_long = sum(lengths.too_long for lengths in audit.lengths.values())
    if cut := audit.tokens.truncated if audit.tokens else too_long:
        least = "" if audit.tokens else "at least "
        yield f"Training would cut {least}{counted(cut, 'text')} short. Raise `max_length` to help."
    if audit.tokens and audit.tokens.unknown_share > _MOST_UNKNOWN_TOKENS:
        yield (
            f"{audit.tokens.unknown_share:.1%} of the tokens are unknown to "
            f"{audit.tokens.embeddings}. Choose other vectors with --embeddings."
        )
    if audit.tokens and (warning := lost_marks_warning(audit.tokens.lost_marks_share)):
        yield warning


def _of_validation(audit: Audit) -> Iterator[str]:
    if audit.validation and audit.validation.skipped:
        yield f"Validation would skip {_skipped(audit.validation.skipped)}."
    if audit.validation and audit.validation.shared:
        yield (
            f"The validation file shares {counted(audit.validation.shared, 'pair')} with the "
            "training file. Training leaves those out."
        )


def _skipped(skipped: Mapping[str, int]) -> str:
    return ", ".join(f"{counted(count, 'row')} with {reason}" for reason, count in skipped.items())
