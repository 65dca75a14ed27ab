"""What the components share: the artifacts' layout, cache keys, and reports from Beam's workers."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import apache_beam as beam
import tensorflow as tf
from apache_beam.pvalue import TaggedOutput
from pydantic import BaseModel
from tfx.dsl.components.base.base_driver import BaseDriver
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.proto.orchestration.driver_output_pb2 import DriverOutput
from tfx.types import Artifact, artifact_utils
from tfx.utils import path_utils

from re2_keras.data.pair import EXAMPLE_FIELDS, Pair, as_utf8
from re2_keras.errors import DataError, UsageError
from re2_pipeline.storage import Record

Artifacts = dict[str, list[Artifact]]
Properties = dict[str, Any]

TEXT = tf.io.FixedLenFeature([], tf.string)
REPORTS = "reports"

_MISTAKE = b"!"


def to_record(pair: Pair, **others: str) -> bytes:
    example = tf.train.Example()
    for name, value in (pair._asdict() | others).items():
        example.features.feature[name].bytes_list.value.append(as_utf8(value or ""))
    return example.SerializeToString(deterministic=True)


@dataclass(frozen=True)
class Records:
    """Streams the pairs in TFRecord files, as often as it is iterated."""

    patterns: list[str]

    @classmethod
    def of(cls, examples: list[Artifact], *splits: str) -> Self:
        uris = (uri for split in splits for uri in artifact_utils.get_split_uris(examples, split))
        return cls([f"{uri}/*" for uri in uris])

    def __iter__(self) -> Iterator[Pair]:
        for batch in self.batches(dict.fromkeys(EXAMPLE_FIELDS, TEXT)):
            columns = ([value.decode() for value in batch[name].numpy()] for name in EXAMPLE_FIELDS)
            for text_a, text_b, label, group in zip(*columns, strict=True):
                yield Pair(text_a, text_b, label, group or None)

    def batches(self, features: dict[str, Any]) -> Iterator[dict[str, Any]]:
        return (tf.io.parse_example(batch, features) for batch in self.serialized().batch(4096))

    def serialized(self) -> tf.data.Dataset:
        return tf.data.TFRecordDataset(sorted(tf.io.gfile.glob(self.patterns)), "GZIP")


def matcher_uri(model_uri: str) -> str:
    """A Model artifact holds the `Matcher` folder beside TFX's own folder for the export."""
    return os.path.join(model_uri, "matcher")


def export_uri(model_uri: str) -> str:
    return path_utils.serving_model_dir(model_uri)


class CacheKeyDriver(BaseDriver):
    """A component with this driver runs again when its `cache_key` changes.

    Executors must not need the key, since Vertex AI runs no drivers.
    """

    @abstractmethod
    def cache_key(self, execution: ExecutionInfo) -> object: ...

    def run(self, execution: ExecutionInfo) -> DriverOutput:
        output = DriverOutput()
        output.exec_properties["cache_key"].string_value = repr(self.cache_key(execution))
        return output


def reporting_mistakes(work: Callable[[], Iterable[Any]]) -> Iterator[TaggedOutput]:
    """Tags `work`'s records as `REPORTS`. Raised, a mistake would be retried and then buried."""
    try:
        for output in work():
            is_report = isinstance(output, BaseModel)
            yield TaggedOutput(REPORTS, output.model_dump_json().encode()) if is_report else output
    except UsageError as error:
        yield TaggedOutput(REPORTS, _MISTAKE + str(error).encode(errors="replace"))


class Reports:
    """Brings what `reporting_mistakes` tagged back from Beam's workers, through files."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def write(self, reports: beam.PCollection) -> None:
        _ = reports | "WriteReports" >> beam.io.WriteToTFRecord(f"{self._folder}/report")

    def take(self, kind: type[Record]) -> list[Record]:
        """Once the pipeline has run. Raises the first mistake, if there was one."""
        files = tf.io.gfile.glob(f"{self._folder}/report*")
        reports = sorted(tf.data.TFRecordDataset(files).as_numpy_iterator())
        tf.io.gfile.rmtree(self._folder)
        if reports and reports[0].startswith(_MISTAKE):
            raise DataError(reports[0].removeprefix(_MISTAKE).decode())
        return [kind.model_validate_json(report) for report in reports]
