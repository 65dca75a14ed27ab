"""The versions that a root has served, and the only code that adds one."""

import hashlib
import json
import re
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import Field, ValidationError

from re2_keras.config import Settings
from re2_keras.errors import RE2Error, RefusedError, UsageError
from re2_keras.model_folder.files import (
    INDEX_MANIFEST,
    MANIFEST,
    PUSHED_INDEX,
    REPORT,
    WEIGHTS,
    read_manifest,
)
from re2_keras.utils.console import say
from re2_keras.utils.files import atomic_file, atomic_folder
from re2_pipeline.data.spans import DataSummary
from re2_pipeline.gate.anomalies import Shares
from re2_pipeline.gate.checks import Verdict
from re2_pipeline.root import integrity
from re2_pipeline.root.folder import Root, versions_in

_RECORD = re.compile(r"[1-9][0-9]*\.json")


class Origin(Settings):
    """Digests: of the data and settings, of an earlier version's model, and of that of `--init`.

    A model inherits `init` from the version that it started from. A tuned one has in `asked` the
    settings that its run was given, by which a later run tells those that the user has changed.
    """

    recipe: str
    started_from: str | None
    base_model: str | None = None
    init: str | None = None
    asked: dict[str, Any] | None = None

    @property
    def parent(self) -> str | None:
        """The digest of the model that training started from."""
        return self.started_from or self.init

    def is_same_run(self, other: "Origin") -> bool:
        """The recipe does not say which pretrained model training chose, if any."""
        return (self.recipe, self.base_model) == (other.recipe, other.base_model)


class Provenance(Settings):
    origin: Origin
    data: DataSummary
    shares: Shares


class Release(Settings):
    """A version. Those from before roots kept records have only their number and digest.

    Attributes:
        digest: Of the model, so a version that a rollback republished shares it.
        restores: The version that a rollback republished as this one.
        withdraws: The version that this rollback took out of service, unless it undid another.
    """

    version: int
    digest: str
    published: datetime | None = Field(default_factory=lambda: datetime.now(UTC))
    provenance: Provenance | None = None
    verdict: Verdict | None = None
    restores: int | None = None
    withdraws: int | None = None


def model_digest(folder: Path) -> str:
    try:
        digest = hashlib.sha256((folder / MANIFEST).read_bytes())
        if (index := folder / PUSHED_INDEX / INDEX_MANIFEST).exists():
            digest.update(index.read_bytes())  # which has the digests of the entries
        with (folder / WEIGHTS).open("rb") as weights:
            return hashlib.file_digest(weights, lambda: digest).hexdigest()
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}. Restore it.") from None


def digest_of_start(folder: Path) -> str:
    # A pretrained model's weights are in an archive, whose digests its manifest has.
    if (folder / WEIGHTS).is_file():
        return model_digest(folder)
    return hashlib.sha256(json.dumps(read_manifest(folder)).encode()).hexdigest()


def read_release(root: Root, version: int) -> Release:
    if release := _known_release(root, version):
        return release
    raise UsageError(
        f"The pipeline did not push version {version} in {root.serving}: there is no "
        f"{root.models / str(version)}. Move that version out of the served folder."
    )


def _known_release(root: Root, version: int) -> Release | None:
    record, model = root.releases / f"{version}.json", root.models / str(version)
    if not record.exists():
        if not model.is_dir():
            return None
        return Release(version=version, digest=model_digest(model), published=None)
    with suppress(OSError, ValidationError):
        if (release := Release.model_validate_json(record.read_bytes())).version == version:
            return release
    raise UsageError(
        f"{record} is damaged. Restore it, or delete it: the root then forgets which data made "
        f"version {version}, and whether it was a rollback."
    )


def _recorded_versions(root: Root) -> list[int]:
    records = (file for file in root.releases.glob("*.json") if _RECORD.fullmatch(file.name))
    return sorted(int(record.stem) for record in records)


def recorded_releases(root: Root) -> list[Release]:
    """The oldest first, with those whose files were pruned."""
    return [read_release(root, version) for version in _recorded_versions(root)]


def recorded_recipes(root: Root) -> set[str]:
    releases = recorded_releases(root)
    return {release.provenance.origin.recipe for release in releases if release.provenance}


def stray_records(root: Root) -> list[Path]:
    """Files that lie among the records, and are not read."""
    return sorted(file for file in root.releases.glob("[!.]*") if not _RECORD.fullmatch(file.name))


def served_release(root: Root) -> Release | None:
    version = root.served_version()
    return None if version is None else read_release(root, version)


def release_in_service(root: Root, *, thorough: bool = False) -> Release | None:
    """The served release. Raises if its export has changed, as a server may then serve another.

    Args:
        thorough: Checks its model folder too, and loads a version that has no checksums.
    """
    # An earlier release left them there, as does a rollback that is killed at its very end.
    if served_release(root) and _withdrawn_but_servable(root):
        try:
            with root.publishing():
                set_withdrawn_aside(root)
        except (OSError, RE2Error) as error:  # whoever only reads the root may not write in it
            say(f"Warning: a withdrawn version is still in {root.serving}. {error}")
    return checked_release(root, thorough=thorough)


def checked_release(root: Root, *, thorough: bool) -> Release | None:
    """As `release_in_service`, but it moves nothing."""
    if (release := served_release(root)) is None:
        return None
    version = release.version
    faults = integrity.faults_of(root, version, load=thorough)
    if faults.model and thorough:
        way_out = "Restore it, or run `re2 pipeline rollback`"
    elif faults.export:
        way_out = f"`re2 pipeline rollback --to {version}` exports its model again"
    else:
        return release
    raise UsageError(
        f"Version {version} is damaged, so a server may pass it over for an earlier one: "
        f"{faults.export or faults.model}. {way_out}."
    )


def kept_releases(root: Root, *, withdrawn_too: bool = False) -> list[Release]:
    """Those whose export and model are both still there, the newest first."""
    exports = {*versions_in(root.serving), *(versions_in(root.withdrawn) if withdrawn_too else ())}
    kept = [version for version in exports if (root.models / str(version)).is_dir()]
    return [read_release(root, version) for version in sorted(kept, reverse=True)]


def withdrawn_releases(root: Root) -> list[Release]:
    """Those that a rollback took out of service or went back past, and none put back."""
    newest, withdrawn = root.served_version() or 0, dict[str, Release]()
    records, last_rollback = recorded_releases(root), 0
    versions = sorted({*(release.version for release in records), *versions_in(root.models)})
    # For each rollback, the version that first had its model.
    pushed_as: dict[int, int] = {}
    for release in records:
        if release.restores is None:
            continue
        first = pushed_as[release.version] = pushed_as.get(release.restores, release.restores)
        if release.version > newest and not _has_withdrawn(root, release):
            continue
        if release.withdraws is not None and (gone := _known_release(root, release.withdraws)):
            withdrawn[gone.digest] = gone
        # A version after the one that was served is a push that was killed.
        served = release.withdraws or last_rollback
        for version in versions:
            is_skipped = first < version < served and version not in pushed_as
            if is_skipped and (gone := _known_release(root, version)):
                withdrawn.setdefault(gone.digest, gone)
        withdrawn.pop(release.digest, None)
        last_rollback = release.version
    return list(withdrawn.values())


def _has_withdrawn(root: Root, release: Release) -> bool:
    """Tells a rollback whose own export was lost from one that was killed before it took effect."""
    return release.withdraws is not None and (root.withdrawn / str(release.withdraws)).is_dir()


def _withdrawn_but_servable(root: Root) -> list[int]:
    if not (digests := {release.digest for release in withdrawn_releases(root)}):
        return []
    earlier = (_known_release(root, version) for version in versions_in(root.serving)[1:])
    return [release.version for release in earlier if release and release.digest in digests]


def set_withdrawn_aside(root: Root) -> None:
    """Moves every export of a withdrawn model out of the served folder. Hold `root.publishing`."""
    for version in _withdrawn_but_servable(root):
        export, aside = (folder / str(version) for folder in (root.serving, root.withdrawn))
        try:
            root.withdrawn.mkdir(exist_ok=True)
            shutil.rmtree(aside, ignore_errors=True)  # if a backup brought the export back
            export.rename(aside)
        except OSError as error:
            raise RE2Error(f"Cannot move {export} to {aside}: {error.strerror}.") from None


def earlier_releases(root: Root, served: Release) -> list[Release]:
    """Those that a rollback may choose by itself, the newest first."""
    passed_over = {served.digest, *(release.digest for release in withdrawn_releases(root))}
    return [release for release in kept_releases(root) if release.digest not in passed_over]


def push(
    root: Root,
    model: Path,
    export: Path,
    provenance: Provenance,
    verdict: Verdict,
    judged_against: str | None,
) -> tuple[int, bool]:
    """Returns the version that has the model, and whether it is new.

    `judged_against` is the digest of the model that was served when the gate decided.
    """
    digest = model_digest(model)
    with root.publishing():
        served = served_release(root)
        if (
            served
            and served.digest == digest
            and not any(integrity.faults_of(root, served.version))
        ):
            return served.version, False
        for gone in withdrawn_releases(root):
            if gone.provenance and gone.provenance.origin.is_same_run(provenance.origin):
                raise RefusedError(
                    f"the same data and settings made version {gone.version}, which was rolled "
                    f"back (`re2 pipeline rollback --to {gone.version}` serves it again)"
                )
        if served and served.digest != judged_against:
            raise RefusedError(
                f"version {served.version} was published after the gate compared the model with "
                "an earlier one (run again to compare it with that)"
            )
        release = Release(version=0, digest=digest, provenance=provenance, verdict=verdict)
        return _publish(root, release, model, export).version, True


def roll_back(root: Root, to: int | None = None) -> Release:
    """Republishes version `to`, by default the last different model that was not withdrawn.

    Every newer model is withdrawn. If the served version is damaged, `to` may have the same model.
    """
    with root.publishing(), TemporaryDirectory() as scratch:
        if (served := served_release(root)) is None:
            raise UsageError(f"Nothing has been pushed in {root.path}, so nothing can roll back.")
        target = _rollback_target(root, served, to)
        model, export = root.models / str(target.version), root.export_of(target.version)
        if not has_its_model(root, target):
            raise UsageError(
                f"{model} has changed since it was pushed. Restore it, or name another with --to."
            )
        if fault := integrity.faults_of(root, target.version, load=True).export:
            say(f"Exporting version {target.version} again, since {fault}.")
            export = integrity.export_again(model, Path(scratch, "export"))
        was_withdrawn = any(gone.digest == target.digest for gone in withdrawn_releases(root))
        only_restores = target.digest == served.digest or (was_withdrawn and served.restores)
        changes = {
            "published": datetime.now(UTC),
            "restores": target.version,
            "withdraws": None if only_restores else served.version,
        }
        release = _publish(root, target.model_copy(update=changes), model, export)
        for report in (root.reports / f"{target.version}.html", model / REPORT):
            if report.is_file():
                keep_report(root, release.version, report)
        return release


def keep_report(root: Root, version: int, report: Path) -> None:
    with atomic_file(root.reports / f"{version}.html") as draft:
        shutil.copyfile(report, draft)


def has_its_model(root: Root, release: Release) -> bool:
    if integrity.faults_of(root, release.version).model:
        return False
    return model_digest(root.models / str(release.version)) == release.digest


def _rollback_target(root: Root, served: Release, to: int | None) -> Release:
    kept = kept_releases(root, withdrawn_too=True)
    others = [release for release in kept if release.digest != served.digest]
    if to is None:
        candidates = earlier_releases(root, served)
    else:
        candidates = [release for release in kept if release.version == to]
    for target in candidates:
        if target in others or any(integrity.faults_of(root, served.version, load=True)):
            return target
    problem = "There is no earlier model" if to is None else f"Version {to} is not another model"
    choices = ", ".join(str(release.version) for release in reversed(others))
    way_out = f"Version {served.version} has the only one"
    if others:
        way_out = f"To serve another again, even one that was withdrawn, --to takes {choices}"
    raise UsageError(f"{problem} to go back to. {way_out}.")


def _publish(root: Root, release: Release, model: Path, export: Path) -> Release:
    release = release.model_copy(update={"version": _next_version(root, release.digest)})
    name = str(release.version)
    # Beside the served folder, so that a server never sees a file of an unfinished copy.
    staging = root.serving.with_name(".staging")
    drafts = (
        draft for where in (root.models, staging.parent) for draft in where.glob(".*.partial")
    )
    for leftover in (staging, root.models / name, *drafts):
        shutil.rmtree(leftover, ignore_errors=True)
    served = root.served_version() or 0
    for other in recorded_releases(root):
        is_unserved_rollback = other.restores and served < other.version < release.version
        if is_unserved_rollback and not _has_withdrawn(root, other):
            (root.releases / f"{other.version}.json").unlink()  # it was killed
    integrity.record_checksums(root, release.version, model, export)
    with atomic_file(root.releases / f"{name}.json") as draft:
        draft.write_text(release.model_dump_json(indent=2), "utf-8")
    for source, destination in ((model, root.models / name), (export, staging)):
        with atomic_folder(destination) as draft:
            # Earlier releases kept the report, which quotes the pairs, in a model's folder.
            ignore = shutil.ignore_patterns(REPORT)
            shutil.copytree(source, draft, ignore=ignore, dirs_exist_ok=True)
    root.serving.mkdir(exist_ok=True)
    staging.rename(root.serving / name)
    set_withdrawn_aside(root)
    return release


def _next_version(root: Root, digest: str) -> int:
    """A number is used again only to finish an interrupted push of the same model."""
    recorded = _recorded_versions(root)
    newest = max([0, *recorded, *versions_in(root.models), *versions_in(root.serving)])
    if newest > (root.served_version() or 0) and newest in recorded:
        interrupted = read_release(root, newest)
        was_served = _has_withdrawn(root, interrupted) or (root.withdrawn / str(newest)).is_dir()
        if interrupted.digest == digest and not was_served:
            return newest
    return newest + 1
