import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from re2_cli import options, pipeline_options
from re2_cli.output import match_record
from re2_cli.prediction_file import FORMATS, check_destination, write_records
from re2_core.console import say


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
    beam: pipeline_options.Beam = None,
    artifacts: pipeline_options.Artifacts = None,
) -> None:
    """Score files with the served model in Beam: one result a row, with its file and number."""
    from re2_pipeline.environment.managed import run_where_tfx_is

    run_where_tfx_is(["-m", "re2_cli", *sys.argv[1:]])

    from re2_core.pairs.options import ReadOptions
    from re2_pipeline.root import Root
    from re2_pipeline.scoring.score import files_to_score, scoring

    folders, reading = Root(root), ReadOptions(text_a, text_b, None, id_column, encoding)
    unlabelled = files_to_score(pairs, reading, folders)
    check_destination(output, unlabelled.files)
    with scoring(unlabelled, folders, beam or (), artifacts) as (version, answers):
        records = (
            {"file": os.path.relpath(file, pairs) if os.path.isdir(pairs) else file, "row": row}
            | match_record(pair, match, with_id=id_column is not None)
            | {"version": version}
            for file, row, pair, match in answers
        )
        count = write_records(records, output, as_json=False)
    say(f"Wrote {count:,} results of version {version} to {output}.")
