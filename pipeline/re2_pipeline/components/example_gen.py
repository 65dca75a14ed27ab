"""Reads files in Beam with our reader, since TFX's miscounts quotes and guesses types.

Each file is one worker's job, twice: to choose the task, and then to split and write the pairs.
Rows of other layouts are paired in this process.
"""

import os
from collections.abc import Iterator
from typing import Any, ClassVar

import apache_beam as beam
import tensorflow as tf
from apache_beam.pvalue import TaggedOutput
from tfx.dsl.components.base import base_beam_component, base_beam_executor, executor_spec
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.types import Artifact, Channel, ComponentSpec, artifact_utils, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from re2_keras.config import Config, TaskName
from re2_pipeline.components.base import (
    REPORTS,
    Artifacts,
    CacheKeyDriver,
    Properties,
    Reports,
    reporting_mistakes,
    to_record,
)
from re2_pipeline.data.mined import MinedSurvey
from re2_pipeline.data.spans import SpanFile, content_digest, find_sources
from re2_pipeline.data.survey import (
    SPLITS,
    FileSplitter,
    FileTally,
    Reading,
    SplitTally,
    Survey,
    reading_for,
    tally_file,
)
from re2_pipeline.environment.managed import build_digest
from re2_pipeline.gate.checks import slices_of
from re2_pipeline.settings import Data
from re2_pipeline.storage import write_record


def tally(source: SpanFile, reading: Reading) -> Iterator[TaggedOutput]:
    yield from reporting_mistakes(lambda: tally_file(source, reading))


def split(splitter: FileSplitter, task: TaskName, scale: Any) -> Iterator[TaggedOutput]:
    def records_and_tallies() -> Iterator[Any]:
        for name, pair in splitter:
            record = to_record(pair, span=splitter.source.span, **slices_of(pair, task, scale))
            yield TaggedOutput(name, record)
        yield from splitter.tallies()

    yield from reporting_mistakes(records_and_tallies)


def _write_mined(mined: MinedSurvey, examples: list[Artifact]) -> None:
    summary = mined.summary()
    for name in SPLITS:
        tf.io.gfile.makedirs(folder := artifact_utils.get_split_uri(examples, name))
        with tf.io.TFRecordWriter(f"{folder}/pairs.gz", "GZIP") as writer:
            for pair, span in mined.pairs(name):
                slices = slices_of(pair, summary.task, summary.scale)
                writer.write(to_record(pair, span=span, **slices))
    for record in filter(None, (mined.faq, summary)):
        write_record(examples[0].uri, record)


class Executor(base_beam_executor.BaseBeamExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties) -> None:
        data = Data.model_validate_json(properties["data"])
        examples = output_dict["examples"]
        examples[0].split_names = artifact_utils.encode_split_names(list(SPLITS))
        config = Config.model_validate_json(properties["task"])
        if mined := MinedSurvey.of(data, config):
            _write_mined(mined, examples)
            return
        reports = Reports(os.path.join(examples[0].uri, "reports"))
        sources = find_sources(data)
        reading = reading_for(data, sources)

        with self._make_beam_pipeline() as pipeline:
            files = pipeline | beam.Create(sources)
            reports.write((files | beam.FlatMap(tally, reading).with_outputs(REPORTS))[REPORTS])
        tallies = sorted(
            reports.take(FileTally), key=lambda file: (sources.index(file.source), file.split)
        )
        survey = Survey(data, config, reading, tallies)

        with self._make_beam_pipeline() as pipeline:
            split_up = beam.FlatMap(split, survey.task, survey.scale).with_outputs(REPORTS, *SPLITS)
            records = pipeline | beam.Create(survey.splitters()) | split_up
            reports.write(records[REPORTS])
            for name in SPLITS:
                prefix = f"{artifact_utils.get_split_uri(examples, name)}/pairs"
                write = beam.io.WriteToTFRecord(prefix, file_name_suffix=".gz")
                _ = records[name] | f"Write[{name}]" >> write
        write_record(examples[0].uri, survey.summary(reports.take(SplitTally)))


class Driver(CacheKeyDriver):
    def cache_key(self, execution: ExecutionInfo) -> object:
        sources = find_sources(Data.model_validate_json(execution.exec_properties["data"]))
        # Every later step follows from this one, so an upgrade runs them all again.
        return build_digest(), [(source.path, content_digest(source.path)) for source in sources]


class Spec(ComponentSpec):
    PARAMETERS: ClassVar = {name: ExecutionParameter(type=str) for name in ("data", "task")}
    INPUTS: ClassVar[dict[str, ChannelParameter]] = {}
    OUTPUTS: ClassVar = {"examples": ChannelParameter(type=standard_artifacts.Examples)}


class ExampleGen(base_beam_component.BaseBeamComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(Executor)
    DRIVER_CLASS = Driver

    def __init__(self, data: Data, config: Config) -> None:
        spec = Spec(
            data=data.model_dump_json(),
            # No other setting, so that a change of model keeps the examples cached.
            task=config.model_dump_json(include={"task", "positive_label", "layout"}),
            examples=Channel(type=standard_artifacts.Examples),
        )
        super().__init__(spec=spec)
