"""What a cluster is asked for: the pods, and the settings that each run may change."""

import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from re2_keras.config import Config, Devices, Settings, validated
from re2_keras.config_file import read_config_file
from re2_keras.errors import UsageError
from re2_keras.pretrained.names import is_name
from re2_keras.training.options import TrainingOptions
from re2_keras.training.tuning_options import TuningOptions, tuning_options
from re2_keras.utils.console import say
from re2_pipeline.settings import Data, Gate, PipelineSettings
from re2_pipeline.storage import check_scheme, fetched_model, is_uri

TRAINER, TUNER = "Trainer", "Tuner"
# A pipeline has these run parameters only if it has a Tuner.
FOR_TUNER = ("tune", "space")
# 2.3 rejects the way in which the volume is named, and 2.4 does not fill in the run's id.
OLDEST_KUBEFLOW = "2.5"

_Name = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", max_length=253)]
_Word = Annotated[str, Field(pattern=r"^\S+$")]


class RunParameters(Settings):
    """All are text, and empty is unset: Kubeflow's releases disagree on null and on numbers."""

    data: Annotated[str, Field(description="A file of pairs, or a folder of spans.")] = ""
    validation: Annotated[str, Field(description="Pairs for early stopping.")] = ""
    gate: Annotated[str, Field(description="Pairs that decide the push.")] = ""
    window: Annotated[str, Field(description="How many of the newest spans to use.")] = ""
    preset: Annotated[str, Field(description="Named settings, such as base or fast.")] = ""
    config: Annotated[str, Field(description="YAML settings, which override the preset.")] = ""
    embeddings: Annotated[str, Field(description="A WordPiece model, vectors, or none.")] = ""
    epochs: Annotated[str, Field(description="The most passes to make.")] = ""
    max_steps: Annotated[str, Field(description="The most batches to train on.")] = ""
    seed: Annotated[str, Field(description="The same seed repeats a run on a CPU.")] = ""
    task: Annotated[str, Field(description="classification, regression or ranking.")] = ""
    metric: Annotated[str, Field(description="What chooses and gates the model.")] = ""
    layout: Annotated[str, Field(description="What a row holds, such as pairs.")] = ""
    positive_label: Annotated[str, Field(description="Its probability is the score.")] = ""
    symmetric: Annotated[str, Field(description="true makes the texts' order not matter.")] = ""
    floor: Annotated[str, Field(description="The least metric to push.")] = ""
    tolerance: Annotated[str, Field(description="How far the metric may fall.")] = ""
    slice_tolerance: Annotated[str, Field(description="The same for each large slice.")] = ""
    allow: Annotated[str, Field(description="Anomalies to train despite, with commas.")] = ""
    warm_start: Annotated[str, Field(description="true starts from the served model.")] = ""
    init: Annotated[str, Field(description="The model to start from.")] = ""
    tune: Annotated[str, Field(description="How many trials to search with.")] = ""
    space: Annotated[str, Field(description="YAML lists of the values to try.")] = ""

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        if unknown := sorted(values.keys() - cls.model_fields.keys()):
            known = ", ".join(cls.model_fields)
            raise UsageError(f"There is no run parameter {unknown[0]!r}. There are: {known}.")
        return cls(**{name: _as_text(value) for name, value in values.items()})

    def applied_to(self, fixed: PipelineSettings) -> PipelineSettings:
        locations = self._given("data", "validation", "gate")
        check_locations(locations)
        check_model_location(self.init)
        if not self.data:
            raise UsageError("The run parameter `data` is empty. Name a file or a folder of spans.")
        data = self._given("validation", "gate", "window")
        allow = self.allow.replace(",", " ").split()
        gate = self._given("floor", "tolerance", "slice_tolerance")
        changes = {
            "data": validated(Data, data | {"train": self.data, "options": fixed.data.options}),
            "gate": validated(Gate, gate | {"allow": allow}),
            "config": self._config(),
            "init": self.init or None,
            "warm_start": self._switch("warm_start"),
            "tune": self._tuning(),
        }
        return fixed.model_copy(update=changes)

    def _config(self) -> Config:
        shared = type(self).model_fields.keys() & {one.name for one in fields(TrainingOptions)}
        parsed: dict[str, Any] = {"symmetric": bool(self._switch("symmetric"))}
        with self._as_file("config") as file, fetched_model(self.init or None) as init:
            parsed |= {"config": file, "init": init}
            return TrainingOptions(**self._given(*shared) | parsed).resolved_config()

    def _tuning(self) -> TuningOptions | None:
        with self._as_file("space") as file:
            return tuning_options(self.tune, file if self.space else None) if self.tune else None

    @contextmanager
    def _as_file(self, name: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, name)
            file.write_text(getattr(self, name), "utf-8")
            yield file

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name))}

    def _switch(self, name: str) -> bool | None:
        value = getattr(self, name).lower()
        if value not in ("", "true", "false"):
            raise UsageError(f"The run parameter `{name}` is true, false or empty, not {value!r}.")
        return value == "true" if value else None


def on_one_line(config: Path) -> str:
    """A YAML file's settings, as a field of Kubeflow's form can hold them."""
    settings = read_config_file(config).settings
    text = yaml.safe_dump(settings, default_flow_style=True, default_style='"', width=math.inf)
    return text.strip()


def check_locations(locations: Mapping[str, str | None]) -> None:
    for name, location in locations.items():
        check_scheme(location)
        if location and not (is_uri(location) or location.startswith("/")):
            raise UsageError(
                f"A pod cannot find the {name} at {location!r}. Give its full path there, or a URI."
            )


def check_model_location(init: str | None) -> None:
    if init and not is_name(init):
        check_locations({"model for `init`": init})


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ",".join(value)
    return "" if value is None else str(value)


class Pods(Settings):
    """`memory` is in GB. It and the fields after `trainer_image` are the Trainer's and Tuner's."""

    image: _Word
    volume: _Name = "re2"
    mount: Annotated[str, Field(pattern=r"^/[^:]+$")] = "/mnt/re2"
    metadata_secret: _Name = "re2-metadata"
    retries: NonNegativeInt = 2
    trainer_image: _Word | None = None
    gpus: PositiveInt | None = None
    tpus: PositiveInt | None = None
    accelerator: _Word | None = None
    cpus: PositiveFloat | None = None
    memory: PositiveInt | None = None
    node_selector: tuple[Annotated[str, Field(pattern=r"^[^=\s]+=\S*$")], ...] = ()

    @property
    def accelerators(self) -> int:
        return self.gpus or self.tpus or 0

    def image_of(self, node: str) -> str:
        return (node in (TUNER, TRAINER) and self.trainer_image) or self.image

    def devices_for(self, asked: Devices) -> Devices:
        """`auto` would quietly train on the CPU where the image cannot use what it was given."""
        if self.gpus and self.tpus:
            raise UsageError("The Trainer takes --gpus or --tpus, not both.")
        if self.accelerator and not self.accelerators:
            raise UsageError("--accelerator needs a number, from --gpus or --tpus.")
        if asked.strategy == "multi-worker":
            raise UsageError("The Trainer is one pod, so it cannot be multi-worker. Use --gpus N.")
        if self.tpus:
            if asked.strategy not in ("auto", "tpu"):
                raise UsageError(f"--strategy {asked.strategy} would leave the --tpus idle.")
            return Devices(strategy="tpu", tpu=asked.tpu or "local")
        if self.gpus and asked.strategy == "auto":
            return Devices(strategy="mirrored")
        if asked.strategy == "mirrored" and not self.gpus:
            say("Warning: the Trainer's pod asks for no GPU, and so may have none. Add --gpus N.")
        if asked.strategy == "tpu" and asked.tpu in (None, "local"):
            say("Warning: the Trainer's pod asks for no TPU, and so may have none. Add --tpus N.")
        return asked

    def check_trainer_is_among(self, nodes: Iterable[str]) -> None:
        wishes = (self.trainer_image, self.accelerators, self.cpus, self.memory, self.node_selector)
        if any(wishes) and TRAINER not in nodes:
            raise UsageError(f"The factory's pipeline has no node {TRAINER!r} to give a machine.")
