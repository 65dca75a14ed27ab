"""Chooses the task, labels, vocabulary and first weights from the data, as a model to train.

That one artifact is how a vocabulary chosen at run time reaches both Transform and the Trainer.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.types import Channel, ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from re2_keras.config import Config
from re2_keras.data.pair import DEV, GATE, TRAIN
from re2_keras.data.training_data import with_positive
from re2_keras.inference.trained_model import (
    as_stored,
    save_trained_model,
)
from re2_keras.model_folder.trials import as_yaml
from re2_keras.pretrained.names import versions
from re2_keras.search.comparer import Comparer
from re2_keras.training import steps
from re2_keras.training.checkpoints import Checkpoints
from re2_keras.training.tuning_options import TuningOptions
from re2_keras.utils.console import say
from re2_pipeline.components.base import Artifacts, CacheKeyDriver, Properties, Records, matcher_uri
from re2_pipeline.data.faq import Faq
from re2_pipeline.data.spans import DataSummary
from re2_pipeline.root.folder import Root
from re2_pipeline.settings import PipelineSettings
from re2_pipeline.storage import fetched_model, read_record, stored, write_record
from re2_pipeline.training.starting_point import (
    StartingPoint,
    choose_starting_point,
    in_line_with_served,
)

_OPTIONS = ("init", "tune")


def _plan(inputs: Artifacts, properties: Properties) -> tuple[DataSummary, Config, StartingPoint]:
    data = read_record(inputs["examples"][0].uri, DataSummary)
    chosen = {"task": data.task} | dict(data.mining or ())
    config = Config.model_validate_json(properties["config"]).model_copy(update=chosen)
    config = with_positive(config, data.classes, data.positive)
    root, warm_start = Root(properties["root"]), json.loads(properties["warm_start"])
    config = in_line_with_served(root, data, config, warm_start)
    init, tune = (json.loads(properties[name]) for name in _OPTIONS)
    tune = tune and TuningOptions.model_validate(tune)
    start = choose_starting_point(root, data, config, warm_start, init=init, tune=tune)
    return data, config, start


class Executor(base_executor.BaseExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties) -> None:
        data, config, plan = _plan(input_dict, properties)
        init = json.loads(properties["init"])
        if plan.note:
            say(plan.note)
        if plan.tuning:
            say(f"Keeping the tuned settings: {as_yaml(plan.tuning.chosen.settings)}")
        examples, uri = input_dict["examples"], output_dict["model"][0].uri
        train, held_out = Records.of(examples, TRAIN), Records.of(examples, DEV, GATE)
        stopped = Checkpoints(Root(properties["root"]).checkpoints)
        with _start(plan, init) as start:
            trained = steps.begin(
                config,
                train,
                held_out,
                data.columns,
                start,
                latest=stopped.pretrained_version(),
                reused=plan.tuning,
            )
        if faq := Faq.in_artifact(examples[0].uri):
            Comparer(as_stored(trained))  # refuses now a model that cannot search
            write_record(uri, faq)
        with stored(matcher_uri(uri)) as folder:
            save_trained_model(trained, folder)
        write_record(uri, plan.origin.model_copy(update={"base_model": trained.base_model}))


@contextmanager
def _start(plan: StartingPoint, init: str | None) -> Iterator[steps.Start | None]:
    if plan.model is not None:
        yield steps.Start(plan.model, lowers_rate=bool(init))
        return
    with fetched_model(init) as folder:
        yield steps.Start(folder, called=init) if folder else None


class Driver(CacheKeyDriver):
    def cache_key(self, execution: ExecutionInfo) -> object:
        _, config, start = _plan(execution.input_dict, execution.exec_properties)
        vectors = Path(config.embeddings)
        files = sorted(vectors.iterdir()) if vectors.is_dir() else filter(Path.is_file, [vectors])
        stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return start.origin, versions() if config.pretrained else stamps


class Spec(ComponentSpec):
    PARAMETERS: ClassVar = {
        name: ExecutionParameter(type=str) for name in ("config", "warm_start", "root", *_OPTIONS)
    }
    INPUTS: ClassVar = {"examples": ChannelParameter(type=standard_artifacts.Examples)}
    OUTPUTS: ClassVar = {"model": ChannelParameter(type=standard_artifacts.Model)}


class Prepare(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)
    DRIVER_CLASS = Driver

    def __init__(self, examples: Channel, settings: PipelineSettings, root: Root) -> None:
        options = settings.model_dump(include=set(_OPTIONS))
        spec = Spec(
            examples=examples,
            config=settings.config.model_dump_json(),
            warm_start=json.dumps(settings.warm_start),
            root=str(root.path),
            model=Channel(type=standard_artifacts.Model),
            **{name: json.dumps(value) for name, value in options.items()},
        )
        super().__init__(spec=spec)
