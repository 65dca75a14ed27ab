"""A task's answer to one pair in plain Python, where NumPy's calls would outlast the network."""

from collections.abc import Callable, Sequence
from functools import partial
from math import exp

import numpy as np

from re2_keras.passage_sizes import Span
from re2_keras.results import Match
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.registry import AnyTask
from re2_keras.tasks.regression import Regression

# From a pair's logits, and the match's `truncated` and `window`.
MatchOf = Callable[[Sequence[float], bool, Span | None], Match]


def match_maker(task: AnyTask) -> MatchOf:
    """From a pair's finite logits to the match of `task.outputs`. A test holds the two equal."""
    if isinstance(task.pointwise, Regression):
        return partial(_scored, task.pointwise)
    if task.pointwise.threshold is None:
        return partial(_classified, task.pointwise)
    return _decided(task.pointwise, task.pointwise.threshold)


def _scored(
    task: Regression, logits: Sequence[float], truncated: bool, window: Span | None
) -> Match:
    share = _sigmoid(logits[0] * task.slope + task.offset)
    score = task.lowest + (task.highest - task.lowest) * share
    return Match(score, truncated=truncated, window=window)


def _decided(task: Classification, threshold: float) -> MatchOf:
    (first, second), (low, high) = task.classes, task.offsets or (0, 0)
    positive, negative = task.classes[task.positive_index], task.classes[1 - task.positive_index]
    slope, shown = task.slope, round(float(np.float32(threshold)), 7)

    def match_of(logits: Sequence[float], truncated: bool, window: Span | None) -> Match:
        margin = (logits[1] - logits[0]) * slope + high - low
        probabilities = {first: _sigmoid(-margin), second: _sigmoid(margin)}
        score = probabilities[positive]
        label = positive if score >= threshold else negative
        return Match(score, label, probabilities[label], probabilities, shown, truncated, window)

    return match_of


def _classified(
    task: Classification, logits: Sequence[float], truncated: bool, window: Span | None
) -> Match:
    offsets = task.offsets or [0] * len(logits)
    scaled = [logit * task.slope + offset for logit, offset in zip(logits, offsets, strict=True)]
    top = max(scaled)
    odds = [exp(value - top) for value in scaled]
    total = sum(odds)
    probabilities = {name: odd / total for name, odd in zip(task.classes, odds, strict=True)}
    label = task.classes[scaled.index(top)]
    score = None if task.positive is None else probabilities[task.positive]
    return Match(score, label, probabilities[label], probabilities, None, truncated, window)


def _sigmoid(value: float) -> float:
    return 1 / (1 + exp(-value)) if value > -700 else 0.0
