"""Scores rows with TFX's BulkInferrer, on any Beam runner."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import apache_beam as beam
import tensorflow as tf
from apache_beam.pvalue import TaggedOutput
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tfx.components import BulkInferrer
from tfx.dsl.components.base import base_beam_component, base_beam_executor, executor_spec
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline
from tfx.proto.bulk_inferrer_pb2 import ModelSpec
from tfx.types import Channel, ComponentSpec, artifact_utils, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from re2_keras.config import Settings
from re2_keras.data.pair import Pair, unzip_texts
from re2_keras.errors import RE2Error
from re2_keras.inference.pair_tokens import PairTokens
from re2_keras.inference.trained_model import TrainedModel, load_trained_model
from re2_keras.model_folder.files import SAVED_MODEL
from re2_keras.results import matches_from
from re2_keras.text.counts import TokenCounts, count_blank_pairs, say_blank_pairs, say_what_is_lost
from re2_pipeline.components import resolver
from re2_pipeline.components.base import (
    REPORTS,
    Artifacts,
    Properties,
    Reports,
    export_uri,
    reporting_mistakes,
    to_record,
)
from re2_pipeline.definition import beam_arguments
from re2_pipeline.root.folder import Root
from re2_pipeline.runners.launcher import NodeLauncher
from re2_pipeline.scoring.rows import Scored, Unlabelled
from re2_pipeline.storage import read_record, write_record

_SPLIT = "unlabelled"


def infer(
    unlabelled: Unlabelled, root: Root, scratch: Path, artifacts: str, beam: Sequence[str]
) -> tuple[int, Iterator[Scored]]:
    """Returns the version that answered, and the answers, which are read from `scratch`."""
    rows, model = RowGen(unlabelled), ScoringModel(root)
    inferrer = BulkInferrer(
        examples=rows.outputs["examples"],
        model=model.outputs["model"],
        model_spec=ModelSpec(model_signature_name=["examples"]),
    )
    pipeline = Pipeline(
        pipeline_name="score",
        pipeline_root=artifacts,
        components=[rows, model, inferrer],
        # Its own store, so that scoring does not wait for a training run.
        metadata_connection_config=sqlite_metadata_connection_config(str(scratch / "metadata")),
        beam_pipeline_args=beam_arguments(beam),
    )
    launcher = NodeLauncher(pipeline, "score")
    uris = {
        key: uri for name in launcher.names for key, uri in launcher.launch(name).outputs.items()
    }
    release = read_record(uris["model"], resolver.Served).release
    assert release is not None
    answered = _sort_on_disk(uris["inference_result"], scratch / "answers")
    if answered != (asked := read_record(uris["examples"], RowCount).rows):
        raise RE2Error(f"BulkInferrer answered {answered:,} of {asked:,} rows.")
    trained = load_trained_model(root.models / str(release.version))
    answers = _read_in_order(scratch / "answers", unlabelled.files)
    return release.version, _marking_cuts(answers, trained)


class RowCount(Settings):
    rows: int


def read_rows(number: int, unlabelled: Unlabelled) -> Iterator[TaggedOutput]:
    def records_and_count() -> Iterator[Any]:
        row = 0
        for row, pair in enumerate(unlabelled.read(unlabelled.files[number]), start=1):
            record = to_record(pair, file=str(number), row=str(row), id=pair.id or "")
            yield TaggedOutput(_SPLIT, record)
        yield RowCount(rows=row)

    yield from reporting_mistakes(records_and_count)


class RowGenExecutor(base_beam_executor.BaseBeamExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties) -> None:
        unlabelled = Unlabelled.model_validate_json(properties["unlabelled"])
        examples = output_dict["examples"]
        examples[0].split_names = artifact_utils.encode_split_names([_SPLIT])
        reports = Reports(os.path.join(examples[0].uri, "reports"))
        with self._make_beam_pipeline() as pipeline:
            numbers = pipeline | beam.Create(range(len(unlabelled.files)))
            records = numbers | beam.FlatMap(read_rows, unlabelled).with_outputs(REPORTS, _SPLIT)
            reports.write(records[REPORTS])
            prefix = f"{artifact_utils.get_split_uri(examples, _SPLIT)}/rows"
            _ = records[_SPLIT] | beam.io.WriteToTFRecord(prefix, file_name_suffix=".gz")
        total = sum(count.rows for count in reports.take(RowCount))
        write_record(examples[0].uri, RowCount(rows=total))


class RowGenSpec(ComponentSpec):
    PARAMETERS: ClassVar = {"unlabelled": ExecutionParameter(type=str)}
    INPUTS: ClassVar[dict[str, ChannelParameter]] = {}
    OUTPUTS: ClassVar = {"examples": ChannelParameter(type=standard_artifacts.Examples)}


class RowGen(base_beam_component.BaseBeamComponent):
    """Makes an example of each row, which carries its file and number through Beam."""

    SPEC_CLASS = RowGenSpec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(RowGenExecutor)

    def __init__(self, unlabelled: Unlabelled) -> None:
        examples = Channel(type=standard_artifacts.Examples)
        spec = RowGenSpec(unlabelled=unlabelled.model_dump_json(), examples=examples)
        super().__init__(spec=spec)


class ScoringModelExecutor(resolver.Executor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties) -> None:
        super().Do(input_dict, output_dict, properties)
        path = os.path.join(export_uri(output_dict["model"][0].uri), SAVED_MODEL)
        with tf.io.gfile.GFile(path, "rb") as file:
            saved = SavedModel.FromString(file.read())
        _make_label_a_column(saved.meta_graphs[0])
        with tf.io.gfile.GFile(path, "wb") as file:
            file.write(saved.SerializeToString())


def _make_label_a_column(graph: tf.compat.v1.MetaGraphDef) -> None:
    """tfx-bsl crashes on an output that has one string for each example."""
    outputs = graph.signature_def["examples"].outputs
    if "label" not in outputs:
        return
    node = graph.graph_def.node.add(op="Pack", name="label_column", input=[outputs["label"].name])
    node.attr["T"].type = tf.string.as_datatype_enum
    node.attr["N"].i = node.attr["axis"].i = 1
    outputs["label"].name = f"{node.name}:0"
    outputs["label"].tensor_shape.dim.add(size=1)


class ScoringModel(resolver.Resolver):
    """A copy of the served export that BulkInferrer can run."""

    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(ScoringModelExecutor)


def _sort_on_disk(logs: str, database: Path) -> int:
    """Beam's workers answer in any order."""
    records = tf.data.TFRecordDataset(tf.io.gfile.glob(f"{logs}/*.gz"), "GZIP").batch(4096)
    with closing(sqlite3.connect(database)) as answers, answers:
        answers.execute("CREATE TABLE logs (file, row, log, PRIMARY KEY (file, row))")
        for batch in records.as_numpy_iterator():
            rows = ((_request(PredictionLog.FromString(log)), log) for log in batch)
            places = ((int(row["file"]), int(row["row"]), log) for row, log in rows)
            answers.executemany("INSERT INTO logs VALUES (?, ?, ?)", places)
        return answers.execute("SELECT count(*) FROM logs").fetchone()[0]


def _read_in_order(database: Path, files: list[str]) -> Iterator[Scored]:
    with closing(sqlite3.connect(database)) as answers:
        for file, row, record in answers.execute("SELECT * FROM logs ORDER BY file, row"):
            log = PredictionLog.FromString(record)
            request, tensors = _request(log), log.predict_log.response.outputs
            outputs = {name: tf.make_ndarray(tensor) for name, tensor in tensors.items()}
            if "label" in outputs:
                outputs["label"] = outputs["label"][:, 0]
            (match,) = matches_from(outputs)
            pair = Pair(request["text_a"], request["text_b"], id=request["id"])
            yield Scored(files[file], row, pair, match)


def _marking_cuts(answers: Iterator[Scored], trained: TrainedModel) -> Iterator[Scored]:
    """The signature that BulkInferrer calls does not say what the model could not read."""
    counts, blank = TokenCounts(), 0
    while batch := list(islice(answers, 1024)):
        texts = unzip_texts(scored.pair for scored in batch)
        tokens = PairTokens(trained, *map(tf.constant, texts))
        counts, blank = counts + tokens.counts(), blank + count_blank_pairs(*texts)
        for scored, is_cut in zip(batch, tokens.outputs()["truncated"].numpy(), strict=True):
            yield scored._replace(match=replace(scored.match, truncated=bool(is_cut)))
    query_length, max_length = trained.config.limits
    say_what_is_lost(counts, max_length, query_length)
    say_blank_pairs(blank)


def _request(log: PredictionLog) -> dict[str, str]:
    (serialized,) = log.predict_log.request.inputs["examples"].string_val
    features = tf.train.Example.FromString(serialized).features.feature
    return {name: feature.bytes_list.value[0].decode() for name, feature in features.items()}
