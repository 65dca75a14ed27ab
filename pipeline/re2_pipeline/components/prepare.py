"""Chooses the task, labels, vocabulary and first weights from the data, as a model to train.

That one artifact is how a vocabulary chosen at run time reaches both Transform and the Trainer.
"""

import json
from pathlib import Path
from typing import ClassVar

from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.types import Channel, ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from re2_keras.config import Config
from re2_keras.data.pair import DEV, GATE, TRAIN
from re2_keras.data.training_data import with_positive
from re2_keras.inference.trained_model import load_trained_model, save_trained_model
from re2_keras.pretrained.names import versions
from re2_keras.training.prepare import prepare
from re2_keras.utils.console import say
from re2_pipeline.components.base import Artifacts, CacheKeyDriver, Properties, Records, matcher_uri
from re2_pipeline.data.spans import DataSummary
from re2_pipeline.root.folder import Root
from re2_pipeline.storage import read_record, stored, write_record
from re2_pipeline.training.starting_point import (
    StartingPoint,
    choose_starting_point,
    in_line_with_served,
)


def _plan(inputs: Artifacts, properties: Properties) -> tuple[DataSummary, Config, StartingPoint]:
    data = read_record(inputs["examples"][0].uri, DataSummary)
    config = Config.model_validate_json(properties["config"]).model_copy(update={"task": data.task})
    config = with_positive(config, data.classes, data.positive)
    root, warm_start = Root(properties["root"]), json.loads(properties["warm_start"])
    config = in_line_with_served(root, data, config, warm_start)
    return data, config, choose_starting_point(root, data, config, warm_start)


class Executor(base_executor.BaseExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties) -> None:
        data, config, start = _plan(input_dict, properties)
        if start.note:
            say(start.note)
        examples, uri = input_dict["examples"], output_dict["model"][0].uri
        trained = prepare(
            config,
            Records.of(examples, TRAIN),
            Records.of(examples, DEV, GATE),
            data.columns,
            None if start.model is None else load_trained_model(start.model),
        )
        with stored(matcher_uri(uri)) as folder:
            save_trained_model(trained, folder)
        write_record(uri, start.origin.model_copy(update={"base_model": trained.base_model}))


class Driver(CacheKeyDriver):
    def cache_key(self, execution: ExecutionInfo) -> object:
        _, config, start = _plan(execution.input_dict, execution.exec_properties)
        vectors = Path(config.embeddings)
        files = sorted(vectors.iterdir()) if vectors.is_dir() else filter(Path.is_file, [vectors])
        stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return start.origin, versions() if config.pretrained else stamps


class Spec(ComponentSpec):
    PARAMETERS: ClassVar = {
        name: ExecutionParameter(type=str) for name in ("config", "warm_start", "root")
    }
    INPUTS: ClassVar = {"examples": ChannelParameter(type=standard_artifacts.Examples)}
    OUTPUTS: ClassVar = {"model": ChannelParameter(type=standard_artifacts.Model)}


class Prepare(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)
    DRIVER_CLASS = Driver

    def __init__(
        self, examples: Channel, config: Config, warm_start: bool | None, root: Root
    ) -> None:
        spec = Spec(
            examples=examples,
            config=config.model_dump_json(),
            warm_start=json.dumps(warm_start),
            root=str(root.path),
            model=Channel(type=standard_artifacts.Model),
        )
        super().__init__(spec=spec)
