"""The options that describe a pipeline, whether it is run here or compiled for a cluster."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from re2_keras.cli import options

if TYPE_CHECKING:
    from re2_pipeline.settings import PipelineSettings

RootFolder = Annotated[Path, Option(metavar="DIR", help="Where the pipeline keeps everything.")]
Pairs = Annotated[
    str, Argument(metavar="FILE_OR_DIR", help="Pairs or an FAQ, in a file or a folder of spans.")
]
Beam = Annotated[
    list[str] | None,
    Option(metavar="OPTION", help="For Beam, such as --beam=--direct_num_workers=4. Repeatable."),
]
Artifacts = Annotated[
    str | None,
    Option(metavar="URI", help="Where TFX's artifacts go, such as gs://... Default: the root."),
]


@dataclass(frozen=True)
class Splits:
    validation: Annotated[
        str | None, Option(metavar="FILE", help="Pairs for early stopping. Default: a tenth.")
    ] = None
    gate: Annotated[
        str | None, Option(metavar="FILE", help="Pairs that decide the push. Default: a tenth.")
    ] = None
    window: Annotated[
        int | None, Option(metavar="N", help="Use only the newest N spans. Default: all.")
    ] = None


@dataclass(frozen=True)
class GateFlags:
    floor: Annotated[
        float | None,
        Option(help="The least metric to push. Default: word overlap's, and above guessing."),
    ] = None
    tolerance: Annotated[
        float, Option(help="How far the metric may fall below the last blessed model's.")
    ] = 0.0
    slice_tolerance: Annotated[float, Option(help="The same for each large slice.")] = 0.1
    allow: Annotated[
        list[str] | None,
        Option(metavar="KIND", help="Train despite this anomaly, such as new-label. Repeatable."),
    ] = None


@dataclass(frozen=True)
class RunFlags:
    init: Annotated[
        str | None,
        Option(metavar="MODEL", help="Start from this model, or from the served one that did."),
    ] = None
    warm_start: Annotated[
        bool | None,
        Option(
            "--warm-start/--no-warm-start",
            help="Start from the served model. Default: for a folder of spans.",
            show_default=False,
        ),
    ] = None
    cache: Annotated[bool, Option(help="Reuse the steps whose inputs have not changed.")] = True
    beam: Beam = None
    metadata: Annotated[
        str | None,
        Option(metavar="URL", help="mysql://USER@HOST:PORT/DATABASE. Default: SQLite in the root."),
    ] = None
    artifacts: Artifacts = None
    factory: Annotated[
        str | None,
        Option(metavar="MODULE:FUNCTION", help="Your own function that makes the pipeline."),
    ] = None


def pipeline_settings(
    pairs: str,
    splits: Splits,
    gate_flags: GateFlags,
    run_flags: RunFlags,
    training: options.Training,
    hardware: options.Hardware,
    reading: options.Reading,
) -> "PipelineSettings":
    from re2_keras.config import validated
    from re2_keras.training.options import TrainingOptions
    from re2_pipeline.settings import Data, Gate, PipelineSettings
    from re2_pipeline.storage import fetched_model

    with fetched_model(run_flags.init) as init:
        asked = TrainingOptions(pairs, init=init, **vars(training))
        config = asked.resolved_config()
    parts = {
        "data": validated(Data, {"train": pairs, **vars(splits), "options": reading.options()}),
        "gate": validated(Gate, vars(gate_flags) | {"allow": gate_flags.allow or ()}),
        "config": config,
        "tune": asked.tuning(),
        "devices": hardware.devices(),
        "beam": run_flags.beam or (),
    }
    return validated(PipelineSettings, vars(run_flags) | parts)
