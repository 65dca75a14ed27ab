"""The task's own metric as a TFMA metric, so that the gate and the library cannot disagree."""

from collections.abc import Iterable, Mapping
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow_model_analysis as tfma
from pydantic import TypeAdapter

from re2_keras.results import as_texts
from re2_keras.tasks.registry import AnyTask
from re2_keras.tasks.task import GoldLabels, Task

# The keys of `Task.agreement`, of the count of pairs, and of `Task.effective_size`.
AGREEMENT, PAIRS, SIZE = "agreement", "pairs", "size"
# The keys of `Task.estimate`'s fields. The count is 0 where the metric is undefined.
LOW, HIGH, COUNT = "interval_low", "interval_high", "count"

# A row's label, its group, and the model's `label` and `score` where it has them.
Row = tuple[bytes, bytes, bytes | None, float | None]
_OUTPUTS = ("label", "score")


class MainMetric(tfma.metrics.Metric):
    """Labels are compared by name, so an earlier model with other classes is judged fairly."""

    def __init__(self, task: str, name: str) -> None:
        computations = tfma.metrics.merge_per_key_computations(_computations)
        super().__init__(computations, task=task, name=name)


def _computations(
    task: str, name: str, model_name: str = ""
) -> list[tfma.metrics.MetricComputation]:
    names = (name, AGREEMENT, PAIRS, SIZE, LOW, HIGH, COUNT)
    keys = [tfma.metrics.MetricKey(name=each, model_name=model_name) for each in names]
    preprocessors = [tfma.metrics.FeaturePreprocessor(feature_keys=["group"])]
    judge = _Judge(TypeAdapter(AnyTask).validate_json(task), keys)
    return [tfma.metrics.MetricComputation(keys, preprocessors, judge)]


class _Judge(beam.CombineFn):
    def __init__(self, task: Task, keys: list[tfma.metrics.MetricKey]) -> None:
        self._task = task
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
        labels, groups, *answers = (np.array(column) for column in zip(*rows, strict=True))
        gold = GoldLabels(as_texts(labels), [group or None for group in as_texts(groups)])
        outputs = {n: a for n, a in zip(_OUTPUTS, answers, strict=True) if a[0] is not None}
        task = self._task
        values = task.judge(gold, outputs), task.agreement(gold, outputs)
        sizes, estimate = (len(rows), task.effective_size(gold)), task.estimate(gold, outputs)
        evidence = (estimate.low, estimate.high, estimate.count) if estimate else (0, 0, 0)
        return dict(zip(self._keys, (*values, *sizes, *evidence), strict=True))
