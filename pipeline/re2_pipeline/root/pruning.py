"""Deletes what a root no longer needs. A kill at any moment leaves the rest whole."""

import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from re2_keras.errors import RE2Error
from re2_pipeline.root import releases
from re2_pipeline.root.folder import Root, versions_in
from re2_pipeline.root.runs import all_runs

_TRASH = ".pruned"
# Between two pods a run holds no lock, and Kubeflow retries a pod for this long.
_LONGEST_RUN = timedelta(days=7)


class Pruned(NamedTuple):
    """`paths` are relative to the root, and `size` is in bytes."""

    versions: list[int]
    paths: list[str]
    size: int


def prune(
    root: Root, keep_for: timedelta, keep_versions: int | None = None, *, dry_run: bool = False
) -> Pruned:
    """Keeps the runs of the last `keep_for` and the newest one, and by default every version."""
    with root.claimed(), root.publishing():
        if not dry_run:
            releases.set_withdrawn_aside(root)
        versions = [] if keep_versions is None else _old_versions(root, keep_versions)
        # The export first: a version in the served folder always has its model.
        places = (
            (root.serving, ""),
            (root.withdrawn, ""),
            (root.checksums, ".json"),
            (root.models, ""),
            (root.reports, ".html"),
        )
        found = [folder / f"{version}{end}" for version in versions for folder, end in places]
        found += _of_old_runs(root, datetime.now(UTC) - keep_for)
        paths = [path for path in [*found, *_leftovers(root)] if path.exists()]
        names = [str(path.relative_to(root.path)) for path in paths]
        pruned = Pruned(versions, names, sum(map(_size, paths)))
        for path in () if dry_run else paths:
            _delete(path)
        return pruned


def _old_versions(root: Root, keep: int) -> list[int]:
    """Those before the last that `keep` rollbacks would reach."""
    if (served := releases.checked_release(root, thorough=True)) is None:
        return []
    reached: dict[str, int] = {}
    for release in releases.earlier_releases(root, served):
        if len(reached) < keep and releases.has_its_model(root, release):
            reached.setdefault(release.digest, release.version)
    if len(reached) < keep:
        return []
    # A run on unchanged data starts where the served model did, and so finds nothing to push.
    start = served.provenance and served.provenance.origin.started_from
    withdrawn = {release.digest for release in releases.withdrawn_releases(root)}
    kept = [one for one in releases.kept_releases(root) if one.digest not in withdrawn]
    parent = next((release.version for release in kept if release.digest == start), None)
    oldest = min(reached.values())
    # Not a version that was copied in by hand, which has no model.
    return [v for v in reversed(versions_in(root.models)) if v < oldest and v != parent]


def _of_old_runs(root: Root, since: datetime) -> Iterator[Path]:
    runs, may_be_running = all_runs(root), datetime.now(UTC) - _LONGEST_RUN
    kept = runs[-1:] + [
        run
        for run in runs
        if run.started >= since
        or (run.state in ("unfinished", "failed") and run.started >= may_be_running)
    ]
    # By NODE/OUTPUT/NUMBER, since pods may have seen the root at another path.
    used = {Path(uri).parts[-3:] for run in kept for uri in run.artifacts}
    # The record of an earlier release does not say which artifacts its run has used.
    since = min([since, *(run.started for run in kept if run.steps and not run.artifacts)])
    ids = {run.id for run in kept}
    outputs = (path for path in root.artifacts.glob("*/[!.]*/*") if path.name.isdecimal())
    candidates = [
        *(path for path in outputs if path.parts[-3:] not in used),
        *root.artifacts.glob("*/.system/*/[!.]*"),
        *(log for log in root.logs.glob("*.log") if log.stem not in ids),
    ]
    yield from sorted(path for path in candidates if path.lstat().st_mtime < since.timestamp())
    yield from (root.runs / f"{run.id}.json" for run in runs if run.id not in ids)


def _leftovers(root: Root) -> Iterator[Path]:
    """Of a push or a pruning that was killed."""
    yield root.serving.with_name(".staging")
    for folder in (root.serving.parent, root.models, root.releases, root.history):
        yield from folder.glob(".*.partial")
    for pattern in ("*", "*/*", "artifacts/*/*", "artifacts/*/.system/*"):
        yield from root.path.glob(f"{pattern}/{_TRASH}")


def _size(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() and not path.is_symlink() else [path]
    return sum(file.lstat().st_size for file in files if file.is_file())


def _delete(path: Path) -> None:
    """Renames first: half a folder would pass for a version, or for an output in TFX's cache."""
    trash = path.with_name(_TRASH)
    try:
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
            return
        if path != trash:
            shutil.rmtree(trash, ignore_errors=True)
            path.rename(trash)
        shutil.rmtree(trash)
    except OSError as error:
        raise RE2Error(f"Cannot delete {path}: {error.strerror}. Check who owns it.") from None
