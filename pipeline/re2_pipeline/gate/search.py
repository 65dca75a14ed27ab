"""Judges a run on an FAQ by what its index finds, and guards the labels that callers get."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from re2_keras.data.labels import label_key, listed
from re2_keras.data.layouts.holding_out import phrasing
from re2_keras.data.pair import Pair
from re2_keras.search.evaluation import MAIN_METRIC, Outcomes, outcomes_of, share_of
from re2_keras.search.segments import worked_in
from re2_keras.search.stored_index import StoredIndex
from re2_keras.tasks.task import Chance
from re2_pipeline.data.faq import Faq
from re2_pipeline.gate import checks
from re2_pipeline.gate.anomalies import Anomaly
from re2_pipeline.gate.checks import BY_LABEL, Slice, Verdict
from re2_pipeline.settings import Gate

# An answer that is reworded is another label.
_ANSWERS_THAT_MAY_GO = 0.2


class ServedIndex(NamedTuple):
    """`verdict` is the one that it was pushed with."""

    stored: StoredIndex
    verdict: Verdict | None


def judge_search(
    faq: Faq, index: StoredIndex, served: ServedIndex | None, gate: Gate, model: str
) -> Verdict:
    """The served index answers from its own entries, and so misses a label that is new."""
    found = _outcomes(index, faq)
    is_right, before = found.places == 0, served and _outcomes(served.stored, faq)
    was_right = before.places == 0 if before else None
    estimate, count = share_of(is_right), len(is_right)
    commonest = max(Counter(label_key(label) for _, label in faq.questions).values()) / count
    chance = Chance(commonest, (commonest * (1 - commonest) / count) ** 0.5)
    overlap = share_of(found.by_words)
    made = [checks.floor_check(gate, MAIN_METRIC, estimate.value, chance, overlap)]
    baseline = None if was_right is None else float(was_right.mean())
    if served and before and baseline is not None:
        made.append(checks.baseline_check(gate, MAIN_METRIC, estimate.value, baseline))
        if served.verdict and served.verdict.metric == MAIN_METRIC and before.in_scope.any():
            on_its_labels = float(np.mean(before.places[before.in_scope] == 0))
            made += checks.failed_drift_checks(gate, on_its_labels, served.verdict, chance)
    slices = list(_slices(faq, is_right, was_right))
    return Verdict(
        model=model,
        metric=MAIN_METRIC,
        value=estimate.value,
        baseline=baseline,
        examples=count,
        checks=[*made, *checks.failed_slice_checks(gate, slices)],
        slices=slices,
        estimate=estimate,
        word_overlap=overlap,
    )


def _outcomes(index: StoredIndex, faq: Faq) -> Outcomes:
    queries, labels = zip(*faq.questions, strict=True)
    searcher = index.searcher
    if faq.are_entries:
        asked = set(map(phrasing, queries))
        entries = zip(searcher.entries.ids, searcher.entries.texts, strict=True)
        searcher = worked_in(
            searcher, {id: None for id, text in entries if phrasing(text) in asked}
        )
    return outcomes_of(searcher, queries, labels)


def _slices(faq: Faq, is_right: np.ndarray, was_right: np.ndarray | None) -> Iterator[Slice]:
    rows: dict[tuple[str, str], list[int]] = {}
    for row, (query, label) in enumerate(faq.questions):
        for key in checks.slices_of(Pair(query, "", label), "ranking", None).items():
            rows.setdefault(key, []).append(row)
    for column, name in sorted(rows, key=checks.in_order):
        some = rows[column, name]
        can_block = len(some) >= checks.LEAST_SLICE_TO_BLOCK
        # An FAQ has too many labels to list them all.
        if can_block or column != BY_LABEL:
            yield Slice(
                name=name,
                metric=MAIN_METRIC,
                value=is_right[some].mean(),
                baseline=None if was_right is None else was_right[some].mean(),
                size=len(some),
                unit="queries",
                can_block=can_block,
            )


def entry_changes(faq: Faq | None, served: StoredIndex | None) -> Iterator[Anomaly]:
    """A new label is an FAQ's everyday change. One that is gone, the gate would not ask for."""
    if faq and served:
        searcher, kept = served.searcher, {label_key(entry.label or "") for entry in faq.entries}
        labels = dict.fromkeys(filter(None, searcher.entries.labels))
        are_intents = searcher.comparer.model.manifest.config.layout == "intents"
        missing = [label for label in labels if label_key(label) not in kept]
        if len(missing) > (0 if are_intents else _ANSWERS_THAT_MAY_GO * len(labels)):
            description = f"The served index has {listed(missing)}; the data has not."
            yield Anomaly(kind="missing-label", description=description)
    elif faq or served:
        now, before = ("an FAQ", "has no entries") if faq else ("no FAQ", "searches one")
        yield Anomaly(kind="task", description=f"The data is {now}; the served version {before}.")
