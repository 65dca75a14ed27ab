"""`re2`: gathers the commands, and turns a known error into a sentence and an exit status."""

import io
import json
import sys
from importlib.metadata import entry_points
from typing import Annotated

import typer

from re2_keras.cli import check, dedupe, explain, options, predict, search, train
from re2_keras.errors import RE2Error
from re2_keras.utils.console import printable, say, shown
from re2_keras.utils.install import distribution, may_need_full_install

app = typer.Typer(
    help="Train, judge and serve a model that tells how two texts relate.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    check.check,
    train.train,
    train.distill,
    predict.evaluate,
    predict.predict,
    explain.explain,
    predict.export,
    search.index,
    search.search,
    dedupe.dedupe,
):
    app.command()(command)
# The packages that build on this one declare theirs in pyproject.toml.
for entry in entry_points(group="re2_keras.commands"):
    if isinstance(added := entry.load(), typer.Typer):
        app.add_typer(added, name=entry.name)
    else:
        app.command(entry.name)(added)


@app.command()
@options.with_groups
def doctor(
    hardware: options.Hardware,
    address: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="A server to query over gRPC.")
    ] = None,
    name: Annotated[str, typer.Option(help="The name under which its model is served.")] = "re2",
    host: Annotated[
        str | None, typer.Option(metavar="URL", help="Kubeflow Pipelines, to ask for its release.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Say what this installation can do, and why not. Fails only for what you asked for."""
    from re2_keras.doctor import Targets, all_findings

    findings = {}
    for subject, works, detail in all_findings(hardware.devices(), Targets(address, name, host)):
        findings[subject] = {"works": works, "detail": detail}
        if not as_json:
            print(f"{subject:<12}{'yes' if works else 'no':<5}{printable(detail)}", flush=True)
    if as_json:
        print(json.dumps(findings))
    named = findings.keys() & {"strategy", "server", "Kubeflow"}
    raise typer.Exit(int(not all(findings[subject]["works"] for subject in named)))


def _print_version(asked: bool) -> None:
    if asked:
        print(distribution().version)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@shown()
def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A legacy locale's encoding cannot spell every text, and JSON is always UTF-8.
        encoding = "utf-8" if "--json" in sys.argv else None
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with may_need_full_install():
            app(prog_name="re2")
    except RE2Error as error:
        say(f"Error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"Error: {error}")
        sys.exit(1)


if __name__ == "__main__":
    main()
