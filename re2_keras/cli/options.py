"""Arguments and options that several commands take."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from re2_keras.data.pair import ReadOptions
from re2_keras.presets import PRESETS

if TYPE_CHECKING:
    from re2_keras.config import Devices

_COLUMN = "column: its name, or its position from 1."

PairsFile = Annotated[Path, Argument(metavar="FILE", help="A file of text pairs.")]
ModelFolder = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A folder that training wrote, a pretrained model's name, or hf://owner/name.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON on standard output.")]

_TEXT = f"text's {_COLUMN} Repeat it to join several."
TextA = Annotated[list[str] | None, Option(metavar="COLUMN", help=f"The first {_TEXT}")]
TextB = Annotated[list[str] | None, Option(metavar="COLUMN", help=f"The second {_TEXT}")]
Label = Annotated[str | None, Option("--label", metavar="COLUMN", help=f"The label's {_COLUMN}")]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="The column of pairs that belong together.")
]
Id = Annotated[
    str | None, Option("--id", metavar="COLUMN", help="A column of ids to keep with the results.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The file's text encoding. Default: detected.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook to read.")]
MinusOne = Annotated[
    str | None, Option(metavar="MEANING", help="What the label -1 is: class or unlabelled.")
]
Header = Annotated[
    bool | None,
    Option("--has-header/--no-header", help="Whether a row names the columns. Default: inferred."),
]
Split = Annotated[
    str | None,
    Option(metavar="NAME", help="Of a file with a column of splits: train, dev, test or all."),
]

Text = Annotated[list[str] | None, Option("--text", metavar="COLUMN", help=f"The {_TEXT}")]
SearchModel = Annotated[
    str | None,
    Option(
        "--model",
        metavar="MODEL",
        help="A folder or a name. Default: the pretrained model for the texts' language.",
    ),
]
OffTopic = Annotated[
    Path | None, Option(metavar="FILE", help="Queries that should get no match, one on each row.")
]

Validation = Annotated[
    Path | None,
    Option(metavar="FILE", help="Pairs for early stopping. Default: a tenth of the training file."),
]
Preset = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help=f"Train from scratch: one of {', '.join(PRESETS)}. Default: fine-tune the pretrained "
        "model for English or Chinese, and otherwise base.",
    ),
]
ConfigFile = Annotated[
    Path | None, Option(metavar="FILE", help="YAML settings, which override the preset.")
]
EmbeddingsSource = Annotated[
    str | None,
    Option(
        metavar="SOURCE",
        help="Train from scratch on these vectors: a WordPiece model's name or folder, a file of "
        "word vectors, `none` to learn them, or `auto` to go by the texts' script.",
    ),
]
Task = Annotated[
    str | None,
    Option(metavar="NAME", help="classification, regression or ranking. Default: by the labels."),
]
Symmetric = Annotated[bool, Option("--symmetric", help="Make the texts' order not matter.")]
PositiveLabel = Annotated[
    str | None, Option(metavar="LABEL", help="The label whose probability is the score.")
]
Epochs = Annotated[int | None, Option(help="The most passes to make. Default: by the data's size.")]
MaxSteps = Annotated[
    int | None, Option(metavar="N", help="Train for so many batches, in place of --epochs.")
]
Init = Annotated[
    str | None,
    Option(metavar="MODEL", help="Fine-tune this earlier model. Its labels may be other ones."),
]
Metric = Annotated[
    str | None,
    Option(metavar="NAME", help="What to choose the model by, such as f1. Default: by the task."),
]
Layout = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="What a row holds: pairs, intents, positives, triplets, lists or beir. "
        "Default: inferred.",
    ),
]
Seed = Annotated[int | None, Option(help="The same seed repeats a run on a CPU. Default: 0.")]
Tune = Annotated[
    int | None,
    Option(metavar="TRIALS", help="Train with so many settings, and keep the best on dev."),
]
SpaceFile = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="YAML lists of the values for --tune to try. Default: other learning rates, batch "
        "sizes and dropouts.",
    ),
]


@dataclass(frozen=True)
class Reading:
    text_a: TextA = None
    text_b: TextB = None
    label: Label = None
    group: Group = None
    encoding: Encoding = None
    header: Header = None
    split: Split = None
    sheet: Sheet = None
    minus_one: MinusOne = None

    def options(self) -> ReadOptions:
        return ReadOptions(**vars(self))


@dataclass(frozen=True)
class Rows:
    """How to read a file with one text on each row."""

    text: Text = None
    id: Annotated[str | None, Option("--id", metavar="COLUMN", help=f"The ids' {_COLUMN}")] = None
    encoding: Encoding = None
    header: Header = None
    sheet: Sheet = None

    def options(self) -> ReadOptions:
        reading = {name: value for name, value in vars(self).items() if name != "text"}
        return ReadOptions(self.text, **reading)


@dataclass(frozen=True)
class Training:
    preset: Preset = None
    config: ConfigFile = None
    task: Task = None
    symmetric: Symmetric = False
    embeddings: EmbeddingsSource = None
    positive_label: PositiveLabel = None
    epochs: Epochs = None
    max_steps: MaxSteps = None
    seed: Seed = None
    metric: Metric = None
    layout: Layout = None
    tune: Tune = None
    space: SpaceFile = None


@dataclass(frozen=True)
class Hardware:
    strategy: Annotated[
        str,
        Option(
            metavar="NAME",
            help="auto (the local GPUs, or the cluster in TF_CONFIG), one-device, mirrored, "
            "multi-worker or tpu.",
        ),
    ] = "auto"
    tpu: Annotated[
        str | None, Option(metavar="ADDRESS", help="The TPU to use; `local` on a TPU VM.")
    ] = None

    def devices(self) -> "Devices":
        from re2_keras.config import Devices, validated

        return validated(Devices, vars(self))


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Spreads each parameter whose type is a dataclass into that class's fields, as options."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        parameter.name: parameter.annotation
        for parameter in parameters
        if dataclasses.is_dataclass(parameter.annotation)
    }

    @functools.wraps(command)
    def spread(**values: Any) -> None:
        for name, group in groups.items():
            members = {member.name: values.pop(member.name) for member in _members(group)}
            values[name] = group(**members)
        command(**values)

    flat = [
        member.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in parameters
        for member in (_members(parameter.annotation) if parameter.name in groups else [parameter])
    ]
    spread.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return spread


def _members(group: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(group).parameters.values())
