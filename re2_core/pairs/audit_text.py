"""An audit as lines for a person to read."""

from collections.abc import Iterator

from re2_core.pairs.audit import Audit
from re2_core.pairs.audit_warnings import warnings_of
from re2_core.pairs.sampled_baseline import Baseline
from re2_core.pairs.wording import counted

_MOST_CLASSES_SHOWN = 20


def audit_lines(audit: Audit) -> Iterator[str]:
    for heading, text in _facts(audit):
        yield f"{heading:<12}{text}"
    warnings = [f"Warning: {warning}" for warning in warnings_of(audit)]
    if warnings or not audit.problems:
        yield ""
        yield from warnings or ["Nothing found that would spoil training."]


def _facts(audit: Audit) -> Iterator[tuple[str, str]]:
    yield "Rows", f"{audit.rows:,} usable, {sum(audit.skipped.values()):,} skipped"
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
    width = max(len(f"{count:,}") for _, count in labels)
    for label, count in labels:
        mark = " (positive)" if label == audit.positive_label else ""
        yield f"{count:>{width},}  {count / audit.rows:>6.1%}  {label[:60]}{mark}"
    if hidden > 0:
        yield f"and {hidden:,} more"


def _baseline_facts(baseline: Baseline) -> Iterator[tuple[str, str]]:
    yield "Baseline", ", ".join(f"{name} {score:.3f}" for name, score in baseline.metrics.items())
    sizes = f"fitted on {baseline.fitted_on:,} pairs and scored on {baseline.scored_on:,}"
    yield "", f"word overlap, {sizes}" + (" (a sample)" if baseline.sampled else "")
