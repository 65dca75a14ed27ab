"""A model's metrics with what they rest on: counts, intervals and the word-overlap baseline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from re2_keras.audit.word_overlap import FOLDS, cross_validated_scores, overlap_scores, sample
from re2_keras.data.pair import Pair
from re2_keras.results import Outputs
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.intervals import Estimate
from re2_keras.tasks.registry import AnyTask
from re2_keras.tasks.task import gold_labels

_LEAST_TO_FIT = 10


@dataclass(frozen=True)
class WordOverlap:
    """How the baseline does by the task's main metric.

    Attributes:
        method: What it was fitted on, in words.
        pairs: Those that it was measured on, which of very many are a sample.
        outputs: Its `label` and `score` for them, where the task has these.
    """

    estimate: Estimate
    method: str
    pairs: Sequence[Pair]
    outputs: Outputs


@dataclass(frozen=True)
class Evidence:
    main_metric: str
    estimates: dict[str, Estimate]
    overlap: WordOverlap | None = None

    @property
    def metrics(self) -> dict[str, float]:
        return {name: one.value for name, one in self.estimates.items()}

    @property
    def loses_to_overlap(self) -> bool:
        main, overlap = self.estimates.get(self.main_metric), self.overlap
        return bool(main and overlap and round(main.value, 3) < round(overlap.estimate.value, 3))

    def summary(self) -> str:
        main = self.estimates.get(self.main_metric)
        ours = f"{self.main_metric}: {main.describe() if main else 'undefined on these pairs'}"
        if self.overlap is None:
            return f"{ours}. Word overlap cannot be measured on them."
        return f"{ours}, against {self.overlap.estimate.value:.3f} for word overlap alone."

    def table(self) -> Iterator[str]:
        width = max([17, *map(len, self.estimates)])
        for name, one in self.estimates.items():
            yield f"{name:<{width}} {one.value:.4f}  95% interval {one.interval}, on {one.size}"


def word_overlap(
    task: AnyTask, test: Iterable[Pair], train: Iterable[Pair] | None = None
) -> WordOverlap | None:
    """Without `train`, it is cross-validated on `test`. For ranking, pairs need their groups."""
    measured = sample(test)
    fitted = measured if train is None else sample(train)
    if not measured or len(fitted) < _LEAST_TO_FIT:
        return None
    if train is None and len({pair.group or pair for pair in fitted}) < FOLDS:
        return None
    labels = gold_labels(fitted).labels
    if isinstance(task, Classification):
        targets = np.eye(task.num_outputs)[task.targets(labels).astype(int)]
        if task.main_metric == "balanced_accuracy":  # highest if each class weighs the same
            targets /= np.maximum(targets.sum(axis=0), 1)
    else:
        targets = task.pointwise.gains(labels)
    if train is None:
        scores, method = cross_validated_scores(measured, targets), "cross-validated on these pairs"
    else:
        scores = overlap_scores(fitted, targets, measured)
        method = f"fitted on {len(fitted):,} training pairs"
    outputs = {"score": scores}
    if isinstance(task, Classification):
        outputs = {"label": np.array(task.classes, object)[scores.argmax(axis=1)]}
        if task.positive is not None:
            outputs["score"] = scores[:, task.positive_index]
        if task.main_metric == "f1" and task.num_outputs == 2:
            # As many matches as the labels have: the likelier class alone would find too few.
            cut = np.quantile(outputs["score"], 1 - task.gains(labels).mean())
            chosen = np.where(outputs["score"] > cut, task.positive_index, 1 - task.positive_index)
            outputs["label"] = np.array(task.classes, object)[chosen]
    estimate = task.estimate(gold_labels(measured), outputs)
    return WordOverlap(estimate, method, measured, outputs) if estimate else None
