"""What a pipeline run is told. None of it depends on the data, so it can be sent to a cluster."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from re2_keras.config import Config, Devices, Settings, resolve_config
from re2_keras.data.pair import ReadOptions
from re2_keras.model_folder.manifest import config_of
from re2_keras.training.tuning_options import TuningOptions
from re2_keras.utils.files import PathLike
from re2_pipeline.storage import check_scheme, fetched_model

MODEL_NAME = "re2"

AnomalyKind = Literal[
    "task",
    "positive-label",
    "new-label",
    "missing-label",
    "label-share",
    "drift",
    "rolled-back",
    "empty-texts",
    "unknown-tokens",
    "skipped-rows",
]
_Share = Annotated[float, Field(ge=0, le=1)]


class Data(Settings):
    """Where the pairs are, as paths or URIs. A split without a file is carved from `train`.

    Attributes:
        train: A file, or a folder of spans.
        window: How many of the newest spans to use; by default all.
    """

    train: str
    validation: str | None = None
    gate: str | None = None
    window: PositiveInt | None = None
    options: ReadOptions = ReadOptions()


class Gate(Settings):
    """What data and a model must do to be pushed. Without a floor, it must beat guessing."""

    floor: Annotated[float, Field(le=1)] | None = None
    tolerance: _Share = 0.0
    slice_tolerance: _Share = 0.1
    allow: tuple[AnomalyKind, ...] = ()


class PipelineSettings(Settings):
    """The options of `re2 pipeline run`.

    `config` is a YAML file, a dict or a `Config`, whose settings are laid over their preset's.
    `tune` stands for `--tune` and `--space`.

    Example:
        >>> PipelineSettings(data=Data(train="spans", window=7), gate=Gate(floor=0.8)).config.preset
        'base'
    """

    data: Data
    config: Config
    gate: Gate = Gate()
    init: str | None = None
    warm_start: bool | None = None
    tune: TuningOptions | None = None
    reuse_tuning: bool = False
    devices: Devices = Devices()
    beam: tuple[str, ...] = ()
    cache: bool = True
    metadata: str | None = None
    artifacts: str | None = None
    factory: str | None = None

    # Not a validator, in which pydantic would turn a `UsageError` into an error of its own.
    def __init__(
        self, *, config: Config | PathLike | Mapping[str, Any] | None = None, **fields: Any
    ) -> None:
        chosen = config.model_dump(exclude_unset=True) if isinstance(config, Config) else config
        with fetched_model(fields.get("init")) as init:
            super().__init__(**fields | {"config": resolve_config(chosen, init=config_of(init))})
        for location in (self.data.train, self.data.validation, self.data.gate, self.artifacts):
            check_scheme(location)
