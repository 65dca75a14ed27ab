"""The report on how well an index answers: confused labels, and coverage against precision."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from re2_keras.audit.evidence import Evidence
from re2_keras.data.labels import listed
from re2_keras.data.layouts.beir import Judged
from re2_keras.data.pair import text_key
from re2_keras.errors import DataError
from re2_keras.report.chart import Axis, Chart, Point, Series
from re2_keras.report.findings import MOST_MISTAKES
from re2_keras.report.page import render
from re2_keras.search.evaluation import MAIN_METRIC, Outcomes, outcomes_of, share_of
from re2_keras.search.retrieval import BASELINE, NDCG, retrieval_estimates
from re2_keras.search.stored_index import StoredIndex
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike, atomic_file

_MOST_CONFUSIONS = 20
_THRESHOLDS = np.arange(101) / 100


class _Confusion(NamedTuple):
    """With the query, and the entry that it found, of the highest score."""

    expected: str | None
    answer: str | None
    times: int
    query: str
    entry: str
    score: float


def evaluate_queries(
    index: StoredIndex,
    queries: Sequence[str],
    labels: Sequence[str | None],
    source: str,
    report: PathLike | None,
) -> Evidence:
    outcomes = outcomes_of(index.searcher, queries, labels)
    pairs = zip(labels, outcomes.expected, strict=True)
    if unknown := sorted({label for label, known in pairs if label and not known}):
        say(f"No entry has the labels {listed(unknown)}, so their queries should get no match.")
    entries = set(map(text_key, index.searcher.entries.texts))
    if repeated := sum(text_key(query) in entries for query in queries):
        say(f"Queries that are entries themselves, and so easy: {repeated:,} of {len(queries):,}.")
    evidence = Evidence(MAIN_METRIC, outcomes.estimates(index.threshold))
    baseline, baseline_name = None, index.searcher.baseline
    if main := evidence.estimates.get(MAIN_METRIC):
        baseline = share_of(outcomes.by_words[outcomes.in_scope])
        say(
            f"In {source}, {MAIN_METRIC}: {main.describe()}, against {baseline.value:.3f} for the "
            f"nearest entry by {baseline_name}."
        )
    if report is not None:
        confusions = _confusions(outcomes, index)
        _write_page(
            report,
            "search.html",
            index,
            source=source,
            baseline_name=baseline_name,
            evidence=evidence,
            baseline=baseline,
            charts=_charts(outcomes, index.threshold) if main else [],
            confusions=[one for one in confusions if one.expected][:_MOST_CONFUSIONS],
            false_matches=[one for one in confusions if not one.expected][:MOST_MISTAKES],
        )
    return evidence


def evaluate_retrieval(
    index: StoredIndex,
    queries: Sequence[Judged],
    off_topic: Sequence[str],
    source: str,
    report: PathLike | None,
) -> Evidence:
    searcher = index.searcher
    relevant = {id for query in queries for id in query.grades}
    if (missing := relevant.difference(searcher.entries.ids)) == relevant:
        raise DataError(
            f"The index has none of the documents that {source} calls relevant, such as "
            f"{min(missing)!r:.60}. Index its corpus: `re2 index {source} -o INDEX`."
        )
    if missing:
        say(f"Warning: the index lacks {len(missing):,} of {len(relevant):,} relevant documents.")
    estimates = retrieval_estimates(searcher, index.threshold, queries)
    if off_topic:
        best = np.array([scores[0] for _, scores in searcher.rank(off_topic)])
        estimates["no_match_recall"] = share_of(best < index.threshold)
    main, baseline = estimates[NDCG], estimates[BASELINE + NDCG]
    say(f"In {source}, nDCG@10: {main.describe()}, against {baseline.value:.3f} for BM25.")
    evidence = Evidence(NDCG, estimates)
    if report is not None:
        _write_page(report, "retrieval.html", index, source=source, evidence=evidence)
    return evidence


def _write_page(report: PathLike, template: str, index: StoredIndex, **parts: Any) -> None:
    page = render(template, size=len(index.searcher.entries), threshold=index.threshold, **parts)
    with atomic_file(report) as draft:
        draft.write_text(page, "utf-8")


def _confusions(outcomes: Outcomes, index: StoredIndex) -> list[_Confusion]:
    """The commonest first."""
    counts_as_answer = np.where(
        outcomes.in_scope, outcomes.rows >= 0, outcomes.is_answered(index.threshold)
    )
    wrong = np.flatnonzero(counts_as_answer & (outcomes.places > 0))
    counts, examples = Counter[tuple[str | None, str | None]](), {}
    for at in wrong[np.argsort(-outcomes.scores[wrong], kind="stable")]:
        counts[key := (outcomes.expected[at], outcomes.answers[at])] += 1
        if key not in examples:
            entry = index.searcher.entries.texts[outcomes.rows[at]]
            examples[key] = outcomes.queries[at], entry, outcomes.scores[at]
    return [_Confusion(*key, count, *examples[key]) for key, count in counts.most_common()]


def _charts(outcomes: Outcomes, threshold: float) -> list[Chart]:
    in_scope = outcomes.in_scope

    def trade(thresholds: Sequence[float] | np.ndarray, radius: float) -> list[Point]:
        points = []
        for bar in thresholds:
            if (answered := outcomes.is_answered(bar)).any():
                x, y = answered[in_scope].mean(), np.mean(outcomes.places[answered] == 0)
                tip = f"From {bar:g}: {x:.1%} answered, {y:.1%} right"
                points.append(Point(x, y, radius, tip))
        return points

    def answered(which: np.ndarray) -> list[Point]:
        shares = ((bar, outcomes.is_answered(bar)[which].mean()) for bar in _THRESHOLDS)
        return [Point(x, y, 1, f"From {x:g}: {y:.1%}") for x, y in shares] if which.any() else []

    curve = [
        Series("line", trade(_THRESHOLDS, 1), "all thresholds"),
        Series("ring", trade([threshold], 3), "this index", "neutral"),
    ]
    by_threshold = [
        Series("line", answered(in_scope), "in scope"),
        Series("line", answered(~in_scope), "off topic", "second"),
        Series("guide", [Point(threshold, end) for end in (0, 1)], "this index", "neutral"),
    ]
    return [
        Chart(
            "Coverage against precision",
            "A higher threshold answers fewer queries, and more of those rightly.",
            Axis.of_shares("Coverage"),
            Axis.of_shares("Precision"),
            [series for series in curve if series.points],
        ),
        Chart(
            "Answers by threshold",
            "To move it, pass --threshold to re2 index or re2 search.",
            Axis.covering("Threshold", [0, 1]),
            Axis.of_shares("Share that gets a match"),
            [series for series in by_threshold if series.points],
        ),
    ]
