"""A pretrained model has no labels of its own, so it is measured on the task that a file has."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from re2_keras.config import Config
from re2_keras.data.labels import as_number, known_positive, label_key, listed
from re2_keras.data.pair import Pair, unzip_texts
from re2_keras.data.task_choice import Tally, choose_task
from re2_keras.errors import DataError
from re2_keras.results import Explanation, Outputs, matches_from
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.ranking import Ranking
from re2_keras.tasks.registry import AnyTask, shares_of_logit, task_for
from re2_keras.tasks.task import gold_labels
from re2_keras.utils.console import say

if TYPE_CHECKING:
    from re2_keras.runtime import AnyPredictor

_NEAREST_TO_THE_ENDS = 1e-12


class Relabelled:
    """A predictor of scores from 0 to 1, which gives them as another task's answers."""

    def __init__(self, predictor: "AnyPredictor", task: AnyTask) -> None:
        self._predictor, self.task = predictor, task
        self.history, self.can_explain = predictor.history, predictor.can_explain

    def outputs(self, texts_a: Sequence[str], texts_b: Sequence[str]) -> Outputs:
        scores = self._predictor.outputs(texts_a, texts_b)["score"].astype(np.float64)
        scores = scores.clip(_NEAREST_TO_THE_ENDS, 1 - _NEAREST_TO_THE_ENDS)
        logits = np.zeros((len(scores), self.task.num_outputs))
        for unit, share in shares_of_logit(self.task).items():
            logits[:, unit] = share * np.log(scores / (1 - scores))
        return self.task.outputs(logits)

    def explain(self, text_a: str, text_b: str) -> Explanation:
        (match,) = matches_from(self.outputs([text_a], [text_b]))
        return replace(self._predictor.explain(text_a, text_b), match=match)


def fitted_to_labels(
    predictor: "AnyPredictor", pairs: Sequence[Pair]
) -> tuple[Relabelled, list[Pair]]:
    """The same scores, on the labels' scale or with the threshold that suits them best."""
    pairs = _with_one_positive(list(pairs))
    tally = Tally.of(pairs)
    name, reason = choose_task(tally)
    if name == "classification" and len(tally.labels) > 2:
        name, reason = "regression", "the labels are numbers"
    say(f"Measuring {predictor.name} by the metrics of {name}, since {reason}.")
    task = task_for(Config(task=name), gold_labels(pairs).labels)
    if isinstance(classes := task.pointwise, Classification):
        scores = predictor.outputs(*unzip_texts(pairs))["score"]
        is_positive = classes.gains(gold_labels(pairs).labels) > 0
        threshold = _best_threshold(is_positive, scores, balanced=bool(classes.class_weights))
        classes = classes.model_copy(update={"threshold": threshold, "offsets": (0.0, 0.0)})
        task = Ranking(pointwise=classes) if name == "ranking" else classes
        say(
            f"The best threshold for {classes.positive!r} is {threshold:.4f}. It was chosen on "
            "these pairs, which flatters the figures that depend on it."
        )
    return Relabelled(predictor, task), pairs


def _with_one_positive(pairs: list[Pair]) -> list[Pair]:
    """One score can tell only one class from the rest."""
    labels = Tally.of(pairs).labels
    if len(labels) == 2 or (len(labels) > 2 and None not in map(as_number, labels)):
        return pairs
    positive = known_positive(labels)
    if positive is None or len(labels) < 2:
        raise DataError(
            "A pretrained model gives one score, so it is measured on two classes or on numbers, "
            f"but the labels are {listed(labels)}. Relabel the pairs, or train a model on them."
        )
    say(f"A pretrained model gives one score, so this measures {positive!r} against the rest.")
    key = label_key(positive)
    return [
        pair if label_key(pair.label or "") == key else pair._replace(label=f"not {positive}")
        for pair in pairs
    ]


def _best_threshold(is_positive: np.ndarray, scores: np.ndarray, *, balanced: bool) -> float:
    """Midway between two scores, with the best accuracy or balanced accuracy."""
    values, places = np.unique(scores.astype(np.float64), return_inverse=True)
    share = is_positive.mean() if balanced else 0.5
    gains = np.bincount(places, np.where(is_positive, -1 / share, 1 / (1 - share)))
    edges = np.concatenate([[0], (values[:-1] + values[1:]) / 2, [1]])
    return float(edges[np.argmax(np.concatenate([[0], np.cumsum(gains)]))])
