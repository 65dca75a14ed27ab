"""The report on how a model learned and how well it answers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from re2_keras.data.pair import Pair
from re2_keras.history import CurvePoint
from re2_keras.report.alignment import HeatMap, heat_map
from re2_keras.report.chart import Axis, Chart, Point, Series
from re2_keras.report.findings import (
    Findings,
    classification_findings,
    ranking_findings,
    regression_findings,
)
from re2_keras.report.page import render
from re2_keras.results import Explanation, Outputs

_MOST_TOKENS = 48
_ABBREVIATIONS = frozenset({"auc", "ece", "mae", "map", "mrr", "ndcg"})


def learning_curves(history: Sequence[CurvePoint], metric_name: str) -> list[Chart]:
    losses = [
        Series("line", _points(history, "train_loss"), "train"),
        Series("line", _points(history, "dev_loss"), "dev", "second"),
    ]
    caption = "A dev loss that rises while the train loss falls is a sign of overfitting."
    charts = [_chart("Loss", "Loss", caption, losses)]
    if judged := [checkpoint for checkpoint in history if _is_finite(checkpoint.dev_metric)]:
        kept = max(judged, key=_merit)
        metric = [
            Series("line", _points(history, "dev_metric"), "dev", "second"),
            Series("ring", _points([kept], "dev_metric"), "kept", "neutral"),
        ]
        caption = f"The model is the checkpoint at epoch {kept.epoch:.4g}: {kept.dev_metric:.4f}."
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
    values = [(checkpoint.epoch, getattr(checkpoint, field)) for checkpoint in history]
    return [
        Point(epoch, value, tip=f"Epoch {epoch:.4g}: {value:.4f}")
        for epoch, value in values
        if _is_finite(value)
    ]


def _merit(checkpoint: CurvePoint) -> tuple[float | None, float]:
    loss = math.inf if checkpoint.dev_loss is None else checkpoint.dev_loss
    return checkpoint.dev_metric, -loss


def _is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


@dataclass(frozen=True)
class Evaluation:
    """What a report is made from. `metrics`, `history` and `pairs` may each be empty.

    Attributes:
        source: Where the pairs came from, such as "test.tsv" or "the dev split".
        task: A sentence that describes the task.
        main_metric: The key in `metrics` that `CurvePoint.dev_metric` tracks.
        pairs: Labelled, and for ranking grouped.
        outputs: The model's outputs for `pairs`.
    """

    source: str
    task: str
    main_metric: str
    metrics: dict[str, float]
    history: Sequence[CurvePoint]
    pairs: Sequence[Pair]
    outputs: Outputs


def evaluation_page(
    evaluation: Evaluation, explain: Callable[[str, str], Explanation] | None
) -> str:
    """Calls `explain` once for each of the few mistakes that the page shows."""
    findings = _findings(evaluation)
    return render(
        "evaluation.html",
        evaluation=evaluation,
        metric_name=_metric_name,
        curves=learning_curves(evaluation.history, _metric_name(evaluation.main_metric)),
        findings=findings,
        has_alignments=explain is not None,
        mistakes=[
            (mistake, _alignment(explain(*mistake.pair[:2])) if explain else None)
            for mistake in findings.mistakes
        ],
    )


def _findings(evaluation: Evaluation) -> Findings:
    pairs, outputs = evaluation.pairs, evaluation.outputs
    if not pairs:
        return Findings()
    pointwise = (
        classification_findings(pairs, outputs)
        if "label" in outputs
        else regression_findings(pairs, outputs["score"])
    )
    is_ranking = "ndcg" in evaluation.metrics
    return ranking_findings(pairs, outputs, pointwise) if is_ranking else pointwise


def _alignment(explained: Explanation) -> HeatMap | None:
    return heat_map(explained.tokens_a, explained.tokens_b, explained.alignment_a, _MOST_TOKENS)


def _metric_name(key: str) -> str:
    return key.upper() if key in _ABBREVIATIONS else key.replace("_", " ").capitalize()
