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
        validation: Pairs for early stopping. They are left out of training.
        gate: Pairs that decide the push. They are left out of training.
        window: How many of the newest spans to use; by default all.
        options: The columns and the encoding, where they are not to be inferred.

    Example:
        >>> Data(train="spans", gate="trusted.tsv", window=30).window
        30
    """

    train: str
    validation: str | None = None
    gate: str | None = None
    window: PositiveInt | None = None
    options: ReadOptions = ReadOptions()


class Gate(Settings):
    """What the data and a model must do for the model to be pushed.

    Attributes:
        floor: The least metric. By default, it is word overlap's, and clearly above guessing.
        tolerance: How far the metric may fall below the served model's.
        slice_tolerance: The same for each large slice of the pairs.
        allow: The anomalies to train despite. Each allows only its own kind.

    Example:
        >>> Gate(tolerance=0.005, allow=("new-label",)).allow
        ('new-label',)
    """

    floor: Annotated[float, Field(le=1)] | None = None
    tolerance: _Share = 0.0
    slice_tolerance: _Share = 0.1
    allow: tuple[AnomalyKind, ...] = ()


class PipelineSettings(Settings):
    """The options of `re2 pipeline run`.

    Attributes:
        data: Where the pairs are.
        config: A YAML file, a dict or a `Config`, whose settings are laid over their preset's.
        gate: What a model must do to be pushed.
        init: A model to start from, unless the served one descends from it.
        warm_start: Whether to start from the served model; by default, for a folder of spans.
        tune: Stands for `--tune` and `--space`. Without it, the served model's tuning is kept.
        devices: What the Trainer runs on.
        beam: Options for Beam, each as `--name=value`.
        cache: Whether to reuse the steps whose inputs have not changed.
        metadata: A `mysql://` address for ML Metadata; by default, SQLite in the root.
        artifacts: Where TFX's artifacts go; by default, the root.
        factory: Your own `MODULE:FUNCTION` that makes the pipeline.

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
