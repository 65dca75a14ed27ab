"""What a report shows of a model's answers, for each task: charts and the worst mistakes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from re2_keras.data.labels import as_number, label_key
from re2_keras.data.pair import Pair
from re2_keras.report.chart import Axis, Chart, Point, Series, diagonal
from re2_keras.results import Outputs, as_texts
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.metrics import calibration_bins, rows_by_group
from re2_keras.tasks.ranking import Ranking
from re2_keras.tasks.registry import AnyTask
from re2_keras.tasks.regression import Regression
from re2_keras.tasks.task import gold_labels

MOST_CLASSES_SHOWN = 12
MOST_MISTAKES = 8
MOST_DOTS = 1000
_MOST_GRADES = 11
_MOST_PLACES = 10


class Confusion(NamedTuple):
    """`counts[label][answer]`. A last row and column pool the `hidden` classes, if any."""

    names: list[str]
    counts: list[list[int]]
    recalls: list[float | None]
    hidden: int


class Mistake(NamedTuple):
    """A pair, what the model said of it, and for a query the candidate that should have won."""

    pair: Pair
    answer: str
    better: Pair | None = None
    better_answer: str = ""


@dataclass(frozen=True)
class Findings:
    charts: Sequence[Chart] = ()
    confusion: Confusion | None = None
    mistakes_title: str = ""
    mistakes_summary: str = ""
    mistakes: Sequence[Mistake] = ()


def findings_for(task: AnyTask, pairs: Sequence[Pair], outputs: Outputs) -> Findings:
    if not pairs:
        return Findings()
    match task:
        case Classification():
            return classification_findings(task, pairs, outputs)
        case Regression():
            return regression_findings(pairs, outputs["score"])
        case Ranking():
            return ranking_findings(task, pairs, outputs)


def classification_findings(
    task: Classification, pairs: Sequence[Pair], outputs: Outputs
) -> Findings:
    labels = [pair.label or "" for pair in pairs]
    names: dict[str, str] = {}
    # The model's classes come first, in the order of its probabilities; then any that it lacks.
    for name in [*task.classes, *dict.fromkeys(labels)]:
        names.setdefault(label_key(name), name)
    classes, index = list(names.values()), {key: place for place, key in enumerate(names)}
    truth = np.array([index[label_key(label)] for label in labels])
    chosen = np.array([index[label_key(label)] for label in as_texts(outputs["label"])])

    confidence, wrong = outputs["confidence"], np.flatnonzero(truth != chosen)
    return Findings(
        charts=_calibration(truth, outputs["probabilities"]),
        confusion=confusion_matrix(classes, truth, chosen),
        mistakes_title="Most confident mistakes",
        mistakes_summary=f"The model is wrong on {len(wrong):,} of {len(pairs):,} pairs.",
        mistakes=first_distinct(
            Mistake(pairs[row], f"{classes[chosen[row]]} ({confidence[row]:.1%})")
            for row in wrong[np.argsort(-confidence[wrong], kind="stable")]
        ),
    )


def confusion_matrix(classes: Sequence[str], truth: np.ndarray, chosen: np.ndarray) -> Confusion:
    """Takes indices into `classes`."""
    shown = np.arange(len(classes))
    # Pooling a single class would only hide its name.
    if len(classes) > MOST_CLASSES_SHOWN + 1:
        sizes = np.bincount(truth, minlength=len(classes))
        shown = np.argsort(-sizes, kind="stable")[:MOST_CLASSES_SHOWN]
    hidden = len(classes) - len(shown)
    place = np.full(len(classes), len(shown))
    place[shown] = np.arange(len(shown))

    side = len(shown) + bool(hidden)
    counts = np.bincount(place[truth] * side + place[chosen], minlength=side**2).reshape(side, side)
    right = np.bincount(place[truth[truth == chosen]], minlength=side)
    recalls = [
        float(hits / total) if total else None
        for hits, total in zip(right, counts.sum(axis=1), strict=True)
    ]
    names = [classes[int(index)] for index in shown] + ([f"{hidden:,} others"] if hidden else [])
    return Confusion(names, counts.tolist(), recalls, hidden)


def _calibration(truth: np.ndarray, probabilities: np.ndarray) -> list[Chart]:
    if not np.isfinite(probabilities).all():
        return []
    counts, confidences, accuracies = calibration_bins(truth, probabilities)
    bins = [
        Point(
            confidence,
            accuracy,
            radius=round(2.5 + 7 * (count / counts.max()) ** 0.5, 1),
            tip=f"{confidence:.1%} sure, {accuracy:.1%} right of {count:,}",
        )
        for count, confidence, accuracy in zip(counts, confidences, accuracies, strict=True)
    ]
    sure = Axis.of_shares("Probability of the likeliest class")
    chart = Chart(
        "Calibration",
        "Below the diagonal the model is too sure of itself. A larger dot holds more pairs.",
        sure,
        Axis.of_shares("Share that is right"),
        [diagonal(sure, "perfect"), Series("dots", bins, "the model")],
    )
    return [chart]


def regression_findings(pairs: Sequence[Pair], scores: np.ndarray) -> Findings:
    truth = numeric_labels(pairs)
    errors = scores - truth
    known = np.flatnonzero(np.isfinite(errors))
    if not len(known):
        return Findings()
    sizes = np.abs(errors[known])
    return Findings(
        charts=[_scatter(truth[known], scores[known]), _histogram(errors[known])],
        mistakes_title="Largest errors",
        mistakes_summary=f"Half of the scores are within {np.median(sizes):,.3f} of their label.",
        mistakes=first_distinct(
            Mistake(pairs[row], f"{scores[row]:,.3f}")
            for row in known[np.argsort(-sizes, kind="stable")]
            if not np.isclose(scores[row], truth[row])
        ),
    )


def numeric_labels(pairs: Sequence[Pair]) -> np.ndarray:
    """NaN stands for a label that is not a number."""
    return np.array([as_number(label_key(pair.label or "")) for pair in pairs], float)


def _scatter(truth: np.ndarray, scores: np.ndarray) -> Chart:
    random = np.random.default_rng(0)
    rows = random.choice(len(truth), min(len(truth), MOST_DOTS), replace=False)
    across, caption = truth[rows], "A dot is a pair"
    if len(rows) < len(truth):
        caption += f" ({len(rows):,} of {len(truth):,}, drawn at random)"
    if 1 < len(grades := np.unique(truth)) <= _MOST_GRADES:
        across = across + random.uniform(-0.2, 0.2, len(rows)) * np.diff(grades).min()
        caption += ", moved a little sideways to be seen"
    axis = Axis.covering("Label", [*across, *scores[rows]])
    dots = [Point(x, y) for x, y in zip(across, scores[rows], strict=True)]
    return Chart(
        "Scores against labels",
        f"{caption}.",
        axis,
        replace(axis, title="Score"),
        [diagonal(axis, "perfect"), Series("cloud", dots)],
    )


def _histogram(errors: np.ndarray) -> Chart:
    reach = np.abs(errors).max()
    axis = Axis.covering("Score − label", [-reach, reach])
    counts, edges = np.histogram(errors.clip(axis.low, axis.high), 21, (axis.low, axis.high))
    bars = [
        Point((low + high) / 2, count, radius=8, tip=f"{low:,.3f} to {high:,.3f}: {count:,}")
        for low, high, count in zip(edges[:-1], edges[1:], counts, strict=True)
        if count
    ]
    return Chart(
        "Errors",
        "Right of zero the model scores a pair too high.",
        axis,
        Axis.covering("Pairs", [0, counts.max()], least_step=1),
        [Series("bars", bars)],
    )


def ranking_findings(task: Ranking, pairs: Sequence[Pair], outputs: Outputs) -> Findings:
    """Keeps the pictures of the findings on single pairs, but not their mistakes."""
    pointwise = findings_for(task.pointwise, pairs, outputs)
    scores, gains = outputs["score"], task.pointwise.gains(gold_labels(pairs).labels)
    places, upsets = [], []
    for rows in rows_by_group(pair.text_a if pair.group is None else pair.group for pair in pairs):
        if not np.ptp(gains[rows]) > 0:
            continue
        # As in the metrics, among equal scores the worse comes first.
        ranked = rows[np.lexsort((gains[rows], -scores[rows]))]
        place = int(gains[ranked].argmax())
        places.append(place + 1)
        if place:
            upsets.append((ranked[0], ranked[place], place + 1))
    if not places:
        return pointwise
    upsets.sort(key=lambda upset: scores[upset[1]] - scores[upset[0]])

    return Findings(
        charts=[_places(places), *pointwise.charts],
        confusion=pointwise.confusion,
        mistakes_title="Most confident mistakes",
        mistakes_summary=(
            f"The top candidate is not the best one for {len(upsets):,} of the {len(places):,} "
            "queries whose order matters."
        ),
        mistakes=first_distinct(
            Mistake(
                pairs[top],
                f"place 1, score {scores[top]:.3f}",
                pairs[best],
                f"place {place:,}, score {scores[best]:.3f}",
            )
            for top, best, place in upsets
        ),
    )


def _places(places: list[int]) -> Chart:
    counts = Counter(min(place, _MOST_PLACES) for place in places)
    ticks: dict[float, str] = {place: str(place) for place in range(1, _MOST_PLACES)}
    ticks[_MOST_PLACES] = f"{_MOST_PLACES}+"
    bars = [
        Point(place, count, radius=15, tip=f"Place {ticks[place]}: {count:,}")
        for place, count in sorted(counts.items())
    ]
    return Chart(
        "Place of the best candidate",
        f"It comes first for {counts[1] / len(places):.1%} of the queries whose order matters.",
        Axis("Place", 0.5, _MOST_PLACES + 0.5, ticks),
        Axis.covering("Queries", [0, max(counts.values())], least_step=1),
        [Series("bars", bars)],
    )


def first_distinct(mistakes: Iterable[Mistake]) -> list[Mistake]:
    """As many as a report shows, so that a repeated row does not take every place."""
    chosen: dict[tuple[str, str], Mistake] = {}
    for mistake in mistakes:
        chosen.setdefault((mistake.pair.text_a, mistake.pair.text_b), mistake)
        if len(chosen) == MOST_MISTAKES:
            break
    return list(chosen.values())
