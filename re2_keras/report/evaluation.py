"""The report on how a model learned and how well it answers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from re2_keras.audit.evidence import Evidence
from re2_keras.data.pair import Pair
from re2_keras.model_folder.history import CurvePoint, best_of
from re2_keras.model_folder.trials import Tuning
from re2_keras.report.alignment import HeatMap, heat_map
from re2_keras.report.chart import Axis, Chart, Point, Series
from re2_keras.report.findings import findings_for
from re2_keras.report.page import render
from re2_keras.report.precision_recall import precision_recall
from re2_keras.results import Explanation, Outputs
from re2_keras.tasks.registry import AnyTask

_MOST_TOKENS = 48
_ABBREVIATIONS = frozenset({"auc", "ece", "mae", "map", "mrr", "ndcg"})


@dataclass(frozen=True)
class Evaluation:
    """What a report is made from. The metrics, `history` and `pairs` may each be empty.

    Attributes:
        source: Where the pairs came from, such as "test.tsv" or "the dev split".
        pairs: Labelled, and for ranking grouped.
        outputs: The model's outputs for `pairs`.
        note: A sentence to follow the task's description.
    """

    source: str
    task: AnyTask
    evidence: Evidence
    history: Sequence[CurvePoint]
    pairs: Sequence[Pair]
    outputs: Outputs
    note: str = ""
    tuning: Tuning | None = None


def evaluation_page(
    evaluation: Evaluation, explain: Callable[[str, str], Explanation] | None
) -> str:
    """Calls `explain` once for each of the few mistakes that the page shows."""
    task, pairs, outputs = evaluation.task, evaluation.pairs, evaluation.outputs
    findings = findings_for(task, pairs, outputs)
    if (positive := task.pointwise.positive) is not None:
        curve = precision_recall(pairs, outputs, positive, evaluation.evidence.overlap)
        findings = replace(findings, charts=[*curve, *findings.charts])
    return render(
        "evaluation.html",
        evaluation=evaluation,
        metric_name=_metric_name,
        curves=learning_curves(evaluation.history, _metric_name(evaluation.task.main_metric)),
        findings=findings,
        has_alignments=explain is not None,
        mistakes=[
            (mistake, _alignment(explain(*mistake.pair[:2])) if explain else None)
            for mistake in findings.mistakes
        ],
    )


def learning_curves(history: Sequence[CurvePoint], metric_name: str) -> list[Chart]:
    losses = [
        Series("line", _points(history, "train_loss"), "train"),
        Series("line", _points(history, "dev_loss"), "dev", "second"),
    ]
    caption = "A dev loss that rises while the train loss falls is a sign of overfitting."
    charts = [_chart("Loss", "Loss", caption, losses)]
    if judged := [point for point in history if _is_finite(point.dev_metric)]:
        best = best_of(judged)
        metric = [
            Series("line", _points(history, "dev_metric"), "dev", "second"),
            Series("ring", _points([best], "dev_metric"), "best", "neutral"),
        ]
        caption = f"The best check was at epoch {best.epoch:.4g}: {best.dev_metric:.4f}."
        charts.append(_chart(f"{metric_name} on dev", metric_name, caption, metric))
    return [chart for chart in charts if chart is not None]


def _chart(title: str, measure: str, caption: str, series: list[Series]) -> Chart | None:
    points = [point for one in series for point in one.points]
    if not points:
        return None
    last_epoch = max(point.x for point in points)
    return Chart(
        title,
        caption,
        Axis.covering("Epoch", [0, last_epoch], least_step=1 if last_epoch >= 2 else 0),
        Axis.covering(measure, [point.y for point in points]),
        [one for one in series if one.points],
    )


def _points(history: Sequence[CurvePoint], field: str) -> list[Point]:
    values = [(point.epoch, getattr(point, field)) for point in history]
    return [
        Point(epoch, value, tip=f"Epoch {epoch:.4g}: {value:.4f}")
        for epoch, value in values
        if _is_finite(value)
    ]


def _is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _alignment(explained: Explanation) -> HeatMap | None:
    return heat_map(explained.tokens_a, explained.tokens_b, explained.alignment_a, _MOST_TOKENS)


def _metric_name(key: str) -> str:
    return key.upper() if key in _ABBREVIATIONS else key.replace("_", " ").capitalize()
