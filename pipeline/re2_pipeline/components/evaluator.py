"""TFX's Evaluator measures both models on every slice, and our checks decide.

TFMA's own thresholds would hold for every slice, however small. Nor can it judge an FAQ's search,
since the export holds the very entries that are the gate's questions.
"""

import os
from collections import defaultdict
from typing import ClassVar

import tensorflow as tf
import tensorflow_model_analysis as tfma
from tfx.components.evaluator import constants, executor
from tfx.dsl.components.base import base_beam_component, executor_spec
from tfx.types import Artifact, Channel, standard_artifacts, standard_component_specs
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.utils import io_utils, json_utils, proto_utils

from re2_keras.audit.evidence import word_overlap
from re2_keras.data.pair import GATE, TRAIN
from re2_keras.model_folder.files import PUSHED_INDEX
from re2_keras.model_folder.manifest import load_task
from re2_keras.search.stored_index import read_index
from re2_keras.tasks.intervals import Estimate, estimate_of
from re2_keras.tasks.task import GoldLabels, Task
from re2_pipeline.components.base import TEXT, Artifacts, Properties, Records, matcher_uri
from re2_pipeline.components.main_metric import (
    AGREEMENT,
    COUNT,
    HIGH,
    LOW,
    ON_KNOWN,
    PAIRS,
    SIZE,
    MainMetric,
)
from re2_pipeline.components.resolver import Served
from re2_pipeline.data.faq import Faq, index_of
from re2_pipeline.gate import checks
from re2_pipeline.gate.checks import BY_LABEL, BY_LENGTH, Slice, Verdict
from re2_pipeline.gate.search import ServedIndex, judge_search
from re2_pipeline.settings import Gate
from re2_pipeline.storage import fetched, read_record, write_record

_CANDIDATE, _BASELINE = "candidate", "baseline"

# A slice's values, by whether they are the baseline's and by the metric's name.
Values = dict[tuple[bool, str], float]


class Executor(executor.Executor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties) -> None:
        faq = Faq.in_artifact(input_dict["examples"][0].uri)
        gate = Gate.model_validate_json(properties["gate"])
        if faq and faq.questions:
            verdict = _on_search(faq, input_dict, gate)
        else:
            verdict = self._on_pairs(input_dict, output_dict, properties, gate)
        _write_blessing(output_dict["blessing"][0], input_dict["model"][0], verdict)

    def _on_pairs(
        self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties, gate: Gate
    ) -> Verdict:
        matcher = matcher_uri(input_dict["model"][0].uri)
        with fetched(matcher) as folder:
            task = load_task(folder)
        its_uri, known = input_dict["baseline_model"][0].uri, list[str]()
        if served := read_record(its_uri, Served).release:
            with fetched(matcher_uri(its_uri)) as folder:
                before = load_task(folder)
            if before.name == task.name == "classification":
                known += before.pointwise.classes or ()
        else:
            input_dict = input_dict | {"baseline_model": []}
        config = proto_utils.proto_to_json(_eval_config(task, known))
        super().Do(input_dict, output_dict, properties | {"eval_config": config})

        metric = task.main_metric
        measured = _load_values(output_dict["evaluation"][0].uri)
        overall = measured.pop(("", ""))
        value, baseline = overall[False, metric], overall.get((True, metric))
        slices = [
            _slice(task, *key, measured[key]) for key in sorted(measured, key=checks.in_order)
        ]
        judged = Records.of(input_dict["examples"], GATE)
        train = Records.of(input_dict["training_examples"], TRAIN)
        chance, by_words = task.chance(_gold_labels(judged)), word_overlap(task, judged, train)
        overlap = by_words.estimate if by_words else None
        made = [checks.floor_check(gate, metric, value, chance, overlap)]
        if served and baseline is not None:
            made.append(checks.baseline_check(gate, metric, value, baseline))
            if served.verdict and served.verdict.metric == metric:
                on_its_labels = overall[True, ON_KNOWN]
                made += checks.failed_drift_checks(gate, on_its_labels, served.verdict, chance)
        return Verdict(
            model=matcher,
            metric=metric,
            value=value,
            baseline=baseline,
            examples=int(overall[False, PAIRS]),
            checks=[*made, *checks.failed_slice_checks(gate, slices)],
            slices=slices,
            estimate=_estimate(task, overall),
            word_overlap=overlap,
        )


def _on_search(faq: Faq, inputs: Artifacts, gate: Gate) -> Verdict:
    model, baseline = matcher_uri(inputs["model"][0].uri), inputs["baseline_model"][0].uri
    served = None
    if release := read_record(baseline, Served).release:
        with fetched(matcher_uri(baseline)) as folder:
            served = ServedIndex(index, release.verdict) if (index := index_of(folder)) else None
    with fetched(model) as folder:
        return judge_search(faq, read_index(folder / PUSHED_INDEX), served, gate, model)


def _eval_config(task: Task, known: list[str]) -> tfma.EvalConfig:
    specs = tfma.metrics.specs_from_metrics(
        [MainMetric(task.model_dump_json(), task.main_metric, known)],
        include_example_count=False,
        include_weighted_example_count=False,
    )
    specs[0].metrics[0].module = MainMetric.__module__
    return tfma.EvalConfig(
        model_specs=[
            tfma.ModelSpec(
                name=name,
                signature_name="examples",
                label_key="label",
                is_baseline=name == _BASELINE,
            )
            for name in (_CANDIDATE, _BASELINE)
        ],
        metrics_specs=specs,
        slicing_specs=[
            tfma.SlicingSpec(feature_keys=keys) for keys in ([], [BY_LENGTH], [BY_LABEL])
        ],
    )


def _load_values(evaluation: str) -> dict[tuple[str, str], Values]:
    measured: dict[tuple[str, str], Values] = defaultdict(dict)
    for result in tfma.load_metrics(evaluation):
        keys = [
            (key.column, key.bytes_value.decode()) for key in result.slice_key.single_slice_keys
        ]
        for entry in result.metric_keys_and_values:
            if not entry.key.is_diff:
                name = entry.key.model_name == _BASELINE, entry.key.name
                measured[keys[0] if keys else ("", "")][name] = entry.value.double_value.value
    return measured


def _estimate(task: Task, values: Values) -> Estimate | None:
    value, low, high, count = (values[False, key] for key in (task.main_metric, LOW, HIGH, COUNT))
    if not count:
        return None
    return estimate_of(value, (low, high), round(count), "queries" if task.has_lists else "pairs")


def _slice(task: Task, column: str, name: str, values: Values) -> Slice:
    by_label = column == BY_LABEL
    metric = AGREEMENT if by_label else task.main_metric
    size = round(values[False, PAIRS if by_label else SIZE])
    # Balanced accuracy is as steady as a share of fewer pairs than there are.
    unit = "pairs" if size == values[False, PAIRS] else "pairs' worth"
    if task.has_lists and not by_label:
        unit = "queries"
    # Ranking is judged by order, which one label alone does not have.
    is_judged = not (by_label and task.has_lists)
    return Slice(
        name=name,
        metric=metric,
        value=values[False, metric],
        baseline=values.get((True, metric)),
        size=size,
        unit=unit,
        can_block=is_judged and size >= checks.LEAST_SLICE_TO_BLOCK,
    )


def _gold_labels(records: Records) -> GoldLabels:
    labels, groups = list[str](), list[str | None]()
    for batch in records.batches({"label": TEXT, "group": TEXT}):
        labels += (label.decode() for label in batch["label"].numpy())
        groups += map(str, tf.strings.to_hash_bucket_fast(batch["group"], 2**62).numpy())
    # Sorted, so that the floor does not depend on how Beam ordered the records.
    rows = sorted(zip(groups, labels, strict=True))
    return GoldLabels([label for _, label in rows], [group for group, _ in rows])


def _write_blessing(blessing: Artifact, model: Artifact, verdict: Verdict) -> None:
    """As TFX's Evaluator does, so that other components understand it."""
    write_record(blessing.uri, verdict)
    mark = constants.BLESSED_FILE_NAME if verdict.blessed else constants.NOT_BLESSED_FILE_NAME
    io_utils.write_string_file(os.path.join(blessing.uri, mark), "")
    blessing.set_int_custom_property(constants.ARTIFACT_PROPERTY_BLESSED_KEY, int(verdict.blessed))
    blessing.set_int_custom_property(constants.ARTIFACT_PROPERTY_CURRENT_MODEL_ID_KEY, model.id)
    blessing.set_string_custom_property(
        constants.ARTIFACT_PROPERTY_CURRENT_MODEL_URI_KEY, model.uri
    )


class Spec(standard_component_specs.EvaluatorSpec):
    PARAMETERS: ClassVar = standard_component_specs.EvaluatorSpec.PARAMETERS | {
        "gate": ExecutionParameter(type=str)
    }
    INPUTS: ClassVar = standard_component_specs.EvaluatorSpec.INPUTS | {
        "training_examples": ChannelParameter(type=standard_artifacts.Examples)
    }


class Evaluator(base_beam_component.BaseBeamComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(Executor)

    def __init__(
        self, unseen: Channel, training: Channel, model: Channel, baseline: Channel, gate: Gate
    ) -> None:
        spec = Spec(
            examples=unseen,
            training_examples=training,
            model=model,
            baseline_model=baseline,
            example_splits=json_utils.dumps([GATE]),
            gate=gate.model_dump_json(),
            evaluation=Channel(type=standard_artifacts.ModelEvaluation),
            blessing=Channel(type=standard_artifacts.ModelBlessing),
        )
        super().__init__(spec=spec)
