"""The `re2 pipeline` commands."""

import typer

from re2_pipeline.cli import cluster, run, status

app = typer.Typer(help="Train, judge and push a model with TFX.", no_args_is_help=True)

for command in (
    run.setup,
    run.run,
    status.status,
    status.rollback,
    status.prune,
    run.worker,
    cluster.compile,
    cluster.submit,
    run.score,
):
    app.command()(command)
