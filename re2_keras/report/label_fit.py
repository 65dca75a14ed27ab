"""A pretrained model has no labels of its own, so it is measured on the task that a file has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np

from re2_keras.config import Config
from re2_keras.data.labels import as_number, known_positive, label_key, listed
from re2_keras.data.pair import Pair, Texts, as_utf8, pair_key, unzip_texts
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
_FOLDS = 10


class Relabelled:
    """A predictor of scores from 0 to 1, which gives them as another task's answers.

    With two classes, `thresholds` has the one that decides each pair.
    """

    def __init__(
        self, predictor: "AnyPredictor", task: AnyTask, thresholds: Mapping[Texts, float]
    ) -> None:
        self._predictor, self.task, self._thresholds = predictor, task, thresholds
        self.history, self.can_explain = predictor.history, predictor.can_explain

    def outputs(self, texts_a: Sequence[str], texts_b: Sequence[str]) -> Outputs:
        scores = self._predictor.outputs(texts_a, texts_b)["score"].astype(np.float64)
        scores = scores.clip(_NEAREST_TO_THE_ENDS, 1 - _NEAREST_TO_THE_ENDS)
        logits = np.zeros((len(scores), self.task.num_outputs))
        for unit, share in shares_of_logit(self.task).items():
            logits[:, unit] = share * np.log(scores / (1 - scores))
        if not isinstance(classes := self.task.pointwise, Classification):
            return self.task.outputs(logits)
        pairs = zip(texts_a, texts_b, strict=True)
        return classes.outputs(logits, np.array([self._thresholds[pair] for pair in pairs]))

    def explain(self, text_a: str, text_b: str) -> Explanation:
        (match,) = matches_from(self.outputs([text_a], [text_b]))
        return replace(self._predictor.explain(text_a, text_b), match=match)


def fitted_to_labels(
    predictor: "AnyPredictor", pairs: Sequence[Pair]
) -> tuple[Relabelled, list[Pair]]:
    """The same scores, on the labels' scale or with a threshold that suits the other pairs."""
    pairs = _with_one_positive(list(pairs))
    tally = Tally.of(pairs)
    name, reason = choose_task(tally)
    if name == "classification" and len(tally.labels) > 2:
        name, reason = "regression", "the labels are numbers"
    say(f"Measuring {predictor.name} by the metrics of {name}, since {reason}.")
    task = task_for(Config(task=name), gold_labels(pairs).labels)
    thresholds: dict[Texts, float] = {}
    if isinstance(classes := task.pointwise, Classification):
        scores = predictor.outputs(*unzip_texts(pairs))["score"]
        is_positive = classes.gains(gold_labels(pairs).labels) > 0
        share = is_positive.mean() if classes.class_weights else 0.5
        gains = np.where(is_positive, -1 / share, 1 / (1 - share))
        threshold, folds = _best_threshold(scores, gains), _folds(pairs)
        without = [_best_threshold(scores[folds != n], gains[folds != n]) for n in range(_FOLDS)]
        thresholds = {pair[:2]: without[fold] for pair, fold in zip(pairs, folds, strict=True)}
        classes = classes.model_copy(update={"threshold": threshold, "offsets": (0.0, 0.0)})
        task = Ranking(pointwise=classes) if name == "ranking" else classes
        say(
            f"The best threshold for {classes.positive!r} is {threshold:.4f}. So that the figures "
            "hold for new pairs, each tenth of these is judged at the best one for the rest."
        )
    return Relabelled(predictor, task, thresholds), pairs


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


def _folds(pairs: Sequence[Pair]) -> np.ndarray:
    """Whatever the rows' order. A pair's repeats share its fold."""
    hashes = [sha256(as_utf8(pair_key(pair))).hexdigest()[:16] for pair in pairs]
    return np.unique(hashes, return_inverse=True)[1] % _FOLDS


def _best_threshold(scores: np.ndarray, gains: np.ndarray) -> float:
    """Midway between two scores. `gains` has what it is worth that each pair lies below it."""
    values, places = np.unique(scores.astype(np.float64), return_inverse=True)
    gains = np.bincount(places, gains)
    edges = np.concatenate([[0], (values[:-1] + values[1:]) / 2, [1]])
    return float(edges[np.argmax(np.concatenate([[0], np.cumsum(gains)]))])
