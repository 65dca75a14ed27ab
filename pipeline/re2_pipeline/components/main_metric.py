"""The task's own metric as a TFMA metric, so that the gate and the library cannot disagree."""

from collections.abc import Iterable, Mapping
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow_model_analysis as tfma
from pydantic import TypeAdapter

from re2_keras.data.labels import label_key
from re2_keras.results import as_texts
from re2_keras.tasks.registry import AnyTask
from re2_keras.tasks.task import GoldLabels, Task

# The keys of `Task.agreement`, of the count of pairs, and of `Task.effective_size`.
AGREEMENT, PAIRS, SIZE = "agreement", "pairs", "size"
# The key of the main metric on the pairs whose label the served model knows.
ON_KNOWN = "on_known_labels"
# The keys of `Task.estimate`'s fields. The count is 0 where the metric is undefined.
LOW, HIGH, COUNT = "interval_low", "interval_high", "count"

# A row's label, its group, and the model's `label` and `score` where it has them.
Row = tuple[bytes, bytes, bytes | None, float | None]
_OUTPUTS = ("label", "score")


class MainMetric(tfma.metrics.Metric):
    """Labels are compared by name, so an earlier model with other classes is judged fairly.

    `known` has the served model's classes. If it has none, every label counts as known.
    """

    def __init__(self, task: str, name: str, known: list[str]) -> None:
        computations = tfma.metrics.merge_per_key_computations(_computations)
        super().__init__(computations, task=task, name=name, known=known)


def _computations(
    task: str, name: str, known: list[str], model_name: str = ""
) -> list[tfma.metrics.MetricComputation]:
    names = (name, ON_KNOWN, AGREEMENT, PAIRS, SIZE, LOW, HIGH, COUNT)
    keys = [tfma.metrics.MetricKey(name=each, model_name=model_name) for each in names]
    preprocessors = [tfma.metrics.FeaturePreprocessor(feature_keys=["group"])]
    judge = _Judge(TypeAdapter(AnyTask).validate_json(task), known, keys)
    return [tfma.metrics.MetricComputation(keys, preprocessors, judge)]


class _Judge(beam.CombineFn):
    def __init__(self, task: Task, known: list[str], keys: list[tfma.metrics.MetricKey]) -> None:
        self._task = task
        self._known = set(map(label_key, known))
        self._keys = keys

    def create_accumulator(self) -> list[Row]:
        return []

    def add_input(self, rows: list[Any], inputs: tfma.metrics.StandardMetricInputs) -> list[Row]:
        model = self._keys[0].model_name
        outputs = inputs.get_predictions(model)
        if not isinstance(outputs, Mapping):  # TFMA unwraps a signature's only output
            outputs = {"score": outputs}
        row = inputs.get_labels(model), inputs.features["group"], *map(outputs.get, _OUTPUTS)
        rows.append(tuple(np.asarray(value).item() for value in row))
        return rows

    def merge_accumulators(self, parts: Iterable[list[Row]]) -> list[Row]:
        return [row for rows in parts for row in rows]

    def extract_output(self, rows: list[Row]) -> dict[tfma.metrics.MetricKey, float]:
        task, (gold, outputs) = self._task, _columns(rows)
        known = rows
        if self._known:
            known = [row for row in rows if label_key(row[0].decode()) in self._known]
        on_known = task.judge(*_columns(known)) if known else 0.0
        values = task.judge(gold, outputs), on_known, task.agreement(gold, outputs)
        sizes, estimate = (len(rows), task.effective_size(gold)), task.estimate(gold, outputs)
        evidence = (estimate.low, estimate.high, estimate.count) if estimate else (0, 0, 0)
        return dict(zip(self._keys, (*values, *sizes, *evidence), strict=True))


def _columns(rows: list[Row]) -> tuple[GoldLabels, dict[str, np.ndarray]]:
    labels, groups, *answers = (np.array(column) for column in zip(*rows, strict=True))
    gold = GoldLabels(as_texts(labels), [group or None for group in as_texts(groups)])
    return gold, {n: a for n, a in zip(_OUTPUTS, answers, strict=True) if a[0] is not None}
