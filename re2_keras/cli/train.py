"""`re2 train` and `re2 distill`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from re2_keras.cli import options
from re2_keras.cli.options import with_groups
from re2_keras.cli.output import print_metrics
from re2_keras.data.writer import FORMATS, check_destination, write_records
from re2_keras.errors import UsageError
from re2_keras.utils.console import say
from re2_keras.utils.imports import import_tensorflow

if TYPE_CHECKING:
    from re2_keras.data.pair import Source
    from re2_keras.distill.options import DistillOptions
    from re2_keras.distill.sources import TransferSources
    from re2_keras.training.options import TrainingOptions

_Files = list[Path] | None


@dataclass(frozen=True)
class OutputFlags:
    checkpoints: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Where to keep the state from which the same command resumes after a kill. "
            "Default: a hidden folder beside the model.",
        ),
    ] = None
    tensorboard: Annotated[
        Path | None, Option(metavar="DIR", help="Write logs for TensorBoard here.")
    ] = None


@dataclass(frozen=True)
class Teacher:
    teacher: Annotated[
        str | None, Option(metavar="NAME", help="A Hugging Face cross-encoder's name or folder.")
    ] = None
    scores: Annotated[
        Path | None, Option(metavar="FILE", help="Pairs with the scores of any other teacher.")
    ] = None
    score_column: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="The scores' column, or one for each of the teacher's labels. Default: `score`, "
            "or with more than two classes `probability_LABEL`.",
        ),
    ] = None
    label_map: Annotated[
        list[str] | None,
        Option("--map", metavar="THEIRS=YOURS", help="Read a label of the teacher as yours."),
    ] = None
    passes: Annotated[
        int | None,
        Option(metavar="N", help="Passes over the scored pairs. Default: by their number."),
    ] = None

    def distill_options(self, sources: "TransferSources") -> "DistillOptions":
        from re2_keras.distill.label_map import parse_map
        from re2_keras.distill.options import DistillOptions

        renamed, columns = parse_map(self.label_map or ()), self.score_column or ()
        return DistillOptions(sources, self.teacher, self.scores, columns, renamed, self.passes)


@dataclass(frozen=True)
class Texts:
    unlabelled: Annotated[_Files, Option(metavar="FILE", help="More pairs, without labels.")] = None
    texts: Annotated[_Files, Option(metavar="FILE", help="More texts, one on each line.")] = None
    exclude: Annotated[
        _Files,
        Option(metavar="FILE", help="Pairs whose texts must stay out, such as your test set."),
    ] = None
    shared_answers: Annotated[
        bool,
        Option("--shared-answers", help="The second texts are a fixed set: do not hold them out."),
    ] = False
    pairs: Annotated[
        int | None,
        Option(
            metavar="N",
            help="How many new pairs to make. Default: three for each that you have, and at "
            "least 20,000.",
        ),
    ] = None

    def sources(self) -> "TransferSources":
        from re2_keras.distill.sources import TransferSources

        files = self.unlabelled or (), self.texts or (), self.exclude or ()
        return TransferSources(*files, self.pairs, self.shared_answers)


@with_groups
def train(
    file: options.PairsFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model folder to write.")],
    *,
    validation: options.Validation = None,
    init: options.Init = None,
    training: options.Training,
    reading: options.Reading,
    hardware: options.Hardware,
    outputs: OutputFlags,
    as_json: options.AsJson = False,
) -> None:
    """Train a model on labelled pairs, without TFX, and print its dev metrics."""
    asked = _training_options(file, validation, init, training, reading, hardware, outputs)
    _train_and_save(asked, output, as_json)


@with_groups
def distill(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Text pairs, with or without labels."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The model folder to write.")
    ] = None,
    *,
    teacher: Teacher,
    write_pairs: Annotated[
        Path | None,
        Option(metavar="FILE", help=f"Only write the pairs for a teacher to score. {FORMATS}"),
    ] = None,
    more: Texts,
    validation: options.Validation = None,
    init: options.Init = None,
    training: options.Training,
    reading: options.Reading,
    hardware: options.Hardware,
    outputs: OutputFlags,
    as_json: options.AsJson = False,
) -> None:
    """Train on a teacher's scores for many more pairs than FILE has, and then on its labels."""
    from re2_keras.distill.unlabelled import NO_PAIRS, read_for_distillation, with_first_pairs

    if not (file or more.unlabelled or more.texts or teacher.scores):
        raise UsageError("Name a FILE of pairs, or a file of single texts with --texts.")
    given = file or NO_PAIRS
    asked = _training_options(given, validation, init, training, reading, hardware, outputs)
    sources = more.sources()
    inputs = [file, validation, teacher.scores, *(more.unlabelled or ()), *(more.texts or ())]
    inputs += more.exclude or ()
    if missing := [path for path in inputs[2:] if path and not path.exists()]:
        raise UsageError(f"There is no file {missing[0]}.")
    if write_pairs is None:
        distill_options = teacher.distill_options(sources)
        if output is None:
            raise UsageError("Name the model folder to write with -o.")
        _train_and_save(asked, output, as_json, distill_options)
        return
    if output or teacher != Teacher():
        raise UsageError("--write-pairs trains nothing. Leave out -o and the teacher's options.")
    check_destination(write_pairs, filter(None, inputs), as_json)
    data = with_first_pairs(read_for_distillation(asked), sources)
    rows = ({"text_a": a, "text_b": b} for a, b in sources.pairs_to_score(data))
    count = write_records(rows, write_pairs, as_json)
    say(f"Wrote {count:,} pairs to {write_pairs}. Add a `score` to each, and pass it to --scores.")


def _training_options(
    file: "Source", validation: Path | None, init: str | None, *groups: object
) -> "TrainingOptions":
    from re2_keras.training.options import TrainingOptions

    flags = {name: value for group in groups for name, value in vars(group).items()}
    return TrainingOptions(file, validation, init, **flags)


def _train_and_save(
    asked: "TrainingOptions",
    output: Path,
    as_json: bool,
    distill_options: "DistillOptions | None" = None,
) -> None:
    from re2_keras.distill.unlabelled import read_for_distillation
    from re2_keras.model_folder.files import replaceable_files, report_beside
    from re2_keras.utils.files import check_local, check_replaceable

    is_chief, model = asked.devices().cluster().is_chief, output.resolve()
    for name, folder in (("checkpoints", asked.checkpoints), ("tensorboard", asked.tensorboard)):
        check_local(folder or "")
        if folder and Path(folder).resolve().is_relative_to(model):
            raise UsageError(f"--{name} must be outside {output}, which is replaced as a whole.")
    if asked.checkpoints is None:
        asked = replace(asked, checkpoints=model.parent / f".{model.name}.checkpoints")
    # Mistakes are refused before the wait for TensorFlow.
    asked.tuning()
    data = asked.training_data if distill_options is None else read_for_distillation(asked)
    if is_chief:
        check_replaceable(output, replaceable_files(output))

    import_tensorflow()
    from re2_keras.distill.distill import distill
    from re2_keras.training.train import train

    if distill_options is None:
        trained = train(asked, output=output)
    else:
        trained = distill(asked, distill_options, data, output=output)
    if not is_chief:
        say("Done. The chief saves the model.")
        return
    say(f"Saved the model to {output}, with a report in {report_beside(output)}.")
    if trained.dev_metrics:
        say("On the dev split, which chose the model and so flatters it:")
    print_metrics(trained.dev_evidence, as_json)
