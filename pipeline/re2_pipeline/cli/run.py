"""`re2 pipeline setup`, `run`, `worker` and `score`."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from re2_keras.cli import options
from re2_keras.cli.options import with_groups
from re2_keras.data.pair import ReadOptions
from re2_keras.data.writer import FORMATS, check_destination, match_record, to_json, write_records
from re2_keras.errors import RefusedError, UsageError
from re2_keras.utils.console import say, without_repeats
from re2_keras.utils.imports import import_tensorflow
from re2_keras.utils.install import require_full_install
from re2_pipeline.cli import options as pipeline_options
from re2_pipeline.environment import managed

if TYPE_CHECKING:
    from re2_pipeline.root.runs import RunRecord


def setup() -> None:
    """Install TFX in a managed environment, which later pipeline commands use by themselves."""
    if managed.has_tfx():
        say("This environment has TFX already, so there is nothing to set up.")
        return
    require_full_install()
    say("Installing TFX. This takes a few minutes and about 5 GB.")
    say(f"Ready, in {managed.set_up()}")


@with_groups
def run(
    pairs: pipeline_options.Pairs,
    root: pipeline_options.RootFolder,
    splits: pipeline_options.Splits,
    gate_flags: pipeline_options.GateFlags,
    run_flags: pipeline_options.RunFlags,
    training: options.Training,
    hardware: options.Hardware,
    reading: options.Reading,
    as_json: options.AsJson = False,
) -> None:
    """Train and, if the model passes the gate, push it to DIR/serving/re2/<version>."""
    managed.run_where_tfx_is()

    from re2_pipeline.root.folder import Root
    from re2_pipeline.runners.local import run_pipeline

    settings = pipeline_options.pipeline_settings(
        pairs, splits, gate_flags, run_flags, training, hardware, reading
    )
    folders = Root(root)
    with without_repeats(logging.WARNING):  # several steps read each file
        record = run_pipeline(settings, folders)
    served = folders.served_version()
    if record.verdict:
        say(record.verdict.describe())
    if as_json:
        verdict = record.verdict.model_dump() if record.verdict else {"blessed": False}
        run = record.model_dump(mode="json", include={"state", "anomalies", "refusal", "steps"})
        print(to_json(verdict | run | {"run": record.id, "served_version": served}))
    if record.refusal:
        raise RefusedError(_explain_refusal(record, served))
    if record.is_new:
        say(f"Pushed version {record.version}. To serve it: re2 serve {folders.serving}")
    else:
        say(f"Version {record.version} is this model already, so nothing was pushed.")


def _explain_refusal(record: "RunRecord", served: int | None) -> str:
    sentences = [
        record.refusal or "",
        "Nothing is served yet." if served is None else f"Version {served} is still served.",
    ]
    if record.verdict and not record.verdict.blessed:
        sentences.append(
            f"The refused one is in {record.verdict.model}; --floor and --tolerance set the bars."
        )
    return " ".join(sentences)


def worker(
    root: pipeline_options.RootFolder,
    timeout: Annotated[
        float | None,
        typer.Option(min=1, metavar="SECONDS", help="How long to wait. Default: without end."),
    ] = None,
) -> None:
    """Wait for a run's Trainer and train with it, as the worker that TF_CONFIG names."""
    from re2_keras.config import Devices
    from re2_pipeline.root.folder import Root

    devices = Devices(strategy="multi-worker")
    if devices.cluster().is_chief:
        raise UsageError("By TF_CONFIG this is the chief. Run `re2 pipeline run` here.")

    import_tensorflow()
    from re2_pipeline.training.job import work

    work(str(Root(root).checkpoints), devices, timeout)
    say("Done. The chief carries on with the model.")


def score(
    pairs: Annotated[
        str, typer.Argument(metavar="FILE_OR_DIR", help="Pairs, which need no labels.")
    ],
    root: pipeline_options.RootFolder,
    output: Annotated[Path, typer.Option("--output", "-o", help=FORMATS)],
    id_column: options.Id = None,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    beam: pipeline_options.Beam = None,
    artifacts: pipeline_options.Artifacts = None,
) -> None:
    """Score files with the served model in Beam: one result a row, with its file and number."""
    managed.run_where_tfx_is()

    from re2_pipeline.root.folder import Root
    from re2_pipeline.scoring.score import files_to_score, scoring
    from re2_pipeline.storage import check_scheme

    folders, reading = (
        Root(root),
        ReadOptions(text_a, text_b, encoding=encoding, header=header, id=id_column, sheet=sheet),
    )
    for location in (pairs, artifacts):
        check_scheme(location)
    unlabelled = files_to_score(pairs, reading, folders)
    check_destination(output, unlabelled.files)
    with scoring(unlabelled, folders, beam or (), artifacts) as (version, answers):
        records = (
            {"file": os.path.relpath(file, pairs) if os.path.isdir(pairs) else file, "row": row}
            | match_record(pair, match, with_id=id_column is not None)
            | {"version": version}
            for file, row, pair, match in answers
        )
        count = write_records(records, output, as_json=False, flag="truncated")
    say(f"Wrote {count:,} results of version {version} to {output}.")
