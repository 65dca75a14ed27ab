"""`re2 pipeline status`, `rollback` and `prune`."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from re2_keras.cli import options
from re2_keras.data.writer import to_json
from re2_keras.errors import UsageError
from re2_keras.utils.console import counted, printable, say
from re2_pipeline.cli import options as pipeline_options

if TYPE_CHECKING:
    from re2_pipeline.root.releases import Release
    from re2_pipeline.root.runs import RunRecord


def status(
    root: pipeline_options.RootFolder,
    last: Annotated[int, typer.Option(min=1, metavar="N", help="How many runs to list.")] = 20,
    as_json: options.AsJson = False,
) -> None:
    """List the runs with their metrics and verdicts, and the data that made the served version."""
    from re2_pipeline.root.folder import Root
    from re2_pipeline.root.releases import kept_releases, release_in_service, stray_records
    from re2_pipeline.root.runs import all_runs

    folders = Root(root)
    folders.check_exists()
    runs, releases = all_runs(folders)[-last:], kept_releases(folders, withdrawn_too=True)[::-1]
    for stray in stray_records(folders):
        say(f"Warning: {stray} is not a version's record, so it is not read. Move it away.")
    try:
        served, problem = release_in_service(folders, thorough=True), None
    except UsageError as error:
        served, problem = None, error
    if as_json:
        report = {
            "served_version": served and served.version,
            "problem": problem and str(problem),
            "versions": [release.model_dump(mode="json") for release in releases[-last:]],
            "runs": [run.model_dump(mode="json") for run in runs],
        }
        print(to_json(report))
    else:
        unknown = "It is not known what is served." if problem else "Nothing is served yet."
        lines = [
            *("Runs (UTC)", *(line for run in runs for line in _run_lines(run))),
            *(
                "",
                "Versions, each with its metric on the gate's pairs of its day",
                *(_version_line(release, releases) for release in releases[-last:]),
            ),
            *("", *(_served_lines(served) if served else [unknown])),
        ]
        print(printable("\n".join(lines)))
    if problem:
        raise problem


def _run_lines(run: "RunRecord") -> Iterator[str]:
    parts = [f"  {_minute(run.started)}", f"{run.state} {run.version or ''}".ljust(12)]
    if verdict := run.verdict:
        baseline = "" if verdict.baseline is None else f" against {verdict.baseline:.4f}"
        parts.append(f"{verdict.metric} {verdict.value:.4f}{baseline}")
    if run.data:
        parts.append(run.data.describe())
    yield "  ".join(parts)
    reasons = [f"{anomaly.kind}: {anomaly.description}" for anomaly in run.anomalies]
    if run.error or (run.refusal and run.verdict):
        reasons.append(run.error or run.refusal or "")
    yield from (f"      {reason.splitlines()[0]}" for reason in reasons)


def _version_line(release: "Release", releases: list["Release"]) -> str:
    parts = [f"  {release.version:<4}", _minute(release.published)]
    if release.verdict:
        parts.append(release.verdict.measured())
        if overlap := release.verdict.word_overlap:
            parts.append(f"word overlap {overlap.value:.4f}")
    if release.restores:
        parts.append(f"rollback to {release.restores}")
    elif release.provenance and (parent := release.provenance.origin.started_from):
        earlier = (other.version for other in releases if other.digest == parent)
        parts.append(f"started from {next(earlier, 'a version that is gone')}")
    return "  ".join(parts)


def _served_lines(release: "Release") -> Iterator[str]:
    if release.provenance is None:
        yield f"Version {release.version} is served. There is no record of its data."
        return
    data = release.provenance.data
    yield f"Version {release.version} is served. It was made of {data.describe()}:"
    for file in data.files:
        yield f"  {file.split:<6}{file.pairs:>11,}  sha256:{file.sha256[:12]}  {file.path}"


def _minute(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else "no record"


def rollback(
    root: pipeline_options.RootFolder,
    to: Annotated[
        int | None, typer.Option(metavar="VERSION", help="Default: the model served before.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Serve the previous model again, under a higher version, and make it the gate's baseline."""
    from re2_pipeline.root.folder import Root
    from re2_pipeline.root.releases import roll_back

    folders = Root(root)
    folders.check_exists()
    release = roll_back(folders, to)
    say(f"Version {release.version} is served, with the model of version {release.restores}.")
    if release.withdraws:
        say(
            f"If version {release.withdraws} brought new data, runs are refused until you remove "
            "or correct that data, or pass --allow rolled-back."
        )
    if as_json:
        print(to_json(release.model_dump(include={"version", "restores", "withdraws"})))


def prune(
    root: pipeline_options.RootFolder,
    keep_days: Annotated[
        int, typer.Option(min=0, max=36500, metavar="N", help="Keep the runs of the last N days.")
    ] = 14,
    keep_versions: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Keep only the served model and N to roll back to. Default: every version.",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Delete the artifacts, logs and records of old runs and, if asked, old versions."""
    from rich.filesize import decimal

    from re2_pipeline.root import pruning
    from re2_pipeline.root.folder import Root

    folders = Root(root)
    folders.check_exists()
    pruned = pruning.prune(folders, timedelta(days=keep_days), keep_versions, dry_run=dry_run)
    if as_json:
        print(to_json(pruned._asdict() | {"dry_run": dry_run}))
    elif dry_run and pruned.paths:
        print(printable("\n".join(pruned.paths)))
    versions = ", ".join(map(str, pruned.versions))
    why = ""
    if keep_versions:
        reach = counted(keep_versions, "rollback")
        why = f": each is served, was that model's start, or lies within {reach}"
    say(
        f"{'Would delete' if dry_run else 'Deleted'} {decimal(pruned.size)}. "
        + (f"Versions among that: {versions}." if versions else f"Every version is kept{why}.")
    )
