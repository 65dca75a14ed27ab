"""The versions that a root has served, and the only code that adds one."""

import hashlib
import shutil
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field

from re2_keras.config import Settings
from re2_keras.errors import RefusedError, UsageError
from re2_keras.model_folder import MANIFEST, WEIGHTS
from re2_keras.utils.files import atomic_file, atomic_folder
from re2_pipeline.data.spans import DataSummary
from re2_pipeline.gate.anomalies import Shares
from re2_pipeline.gate.checks import Verdict
from re2_pipeline.root.folder import Root, versions_in


class Origin(Settings):
    """`recipe` is a digest of the data and settings, `started_from` that of an earlier model."""

    recipe: str
    started_from: str | None
    base_model: str | None = None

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
    digest = hashlib.sha256((folder / MANIFEST).read_bytes())
    with (folder / WEIGHTS).open("rb") as weights:
        return hashlib.file_digest(weights, lambda: digest).hexdigest()


def read_release(root: Root, version: int) -> Release:
    record, model = root.releases / f"{version}.json", root.models / str(version)
    if record.exists():
        return Release.model_validate_json(record.read_bytes())
    if not model.is_dir():
        raise UsageError(
            f"The pipeline did not push {root.serving / str(version)}: there is no {model}. "
            "Move that version out of the served folder."
        )
    return Release(version=version, digest=model_digest(model), published=None)


def served_release(root: Root) -> Release | None:
    version = root.served_version()
    return None if version is None else read_release(root, version)


def kept_releases(root: Root) -> list[Release]:
    """Those whose export and model are both still there, the newest first."""
    kept = [version for version in versions_in(root.serving) if version in versions_in(root.models)]
    return [read_release(root, version) for version in kept]


def withdrawn_releases(root: Root) -> list[Release]:
    """Those that a rollback took out of service, and none put back."""
    newest, withdrawn = root.served_version() or 0, dict[str, Release]()
    numbers = sorted(int(record.stem) for record in root.releases.glob("[0-9]*.json"))
    for release in (read_release(root, number) for number in numbers if number <= newest):
        if release.withdraws is not None:
            gone = read_release(root, release.withdraws)
            withdrawn[gone.digest] = gone
        if release.restores is not None:
            withdrawn.pop(release.digest, None)
    return list(withdrawn.values())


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
        if served and served.digest == digest:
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
    """Republishes version `to`, by default the last different model that was not withdrawn."""
    with root.publishing():
        if (served := served_release(root)) is None:
            raise UsageError(f"Nothing has been pushed in {root.path}, so nothing can roll back.")
        target = _rollback_target(root, served, to)
        name = str(target.version)
        if model_digest(root.models / name) != target.digest:
            raise UsageError(f"{root.models / name} has changed since it was pushed. Restore it.")
        was_withdrawn = any(gone.digest == target.digest for gone in withdrawn_releases(root))
        changes = {
            "published": datetime.now(UTC),
            "restores": target.version,
            "withdraws": None if was_withdrawn and served.restores else served.version,
        }
        return _publish(
            root, target.model_copy(update=changes), root.models / name, root.serving / name
        )


def _rollback_target(root: Root, served: Release, to: int | None) -> Release:
    others = [release for release in kept_releases(root) if release.digest != served.digest]
    if to is None:
        withdrawn = {release.digest for release in withdrawn_releases(root)}
        candidates = [release for release in others if release.digest not in withdrawn]
    else:
        candidates = [release for release in others if release.version == to]
    if candidates:
        return candidates[0]
    problem = "There is no earlier model" if to is None else f"Version {to} is not another model"
    choices = ", ".join(str(release.version) for release in reversed(others))
    way_out = f"--to takes {choices}" if others else f"Version {served.version} has the only one"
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
    for number in range((root.served_version() or 0) + 1, release.version):
        record = root.releases / f"{number}.json"
        if record.exists() and read_release(root, number).restores:  # a rollback that was killed
            record.unlink()
    with atomic_file(root.releases / f"{name}.json") as draft:
        draft.write_text(release.model_dump_json(indent=2), "utf-8")
    for source, destination in ((model, root.models / name), (export, staging)):
        with atomic_folder(destination) as draft:
            shutil.copytree(source, draft, dirs_exist_ok=True)
    root.serving.mkdir(exist_ok=True)
    staging.rename(root.serving / name)
    return release


def _next_version(root: Root, digest: str) -> int:
    """A number is used again only to finish an interrupted push of the same model."""
    recorded = (int(record.stem) for record in root.releases.glob("[0-9]*.json"))
    newest = max([0, *recorded, *versions_in(root.models), *versions_in(root.serving)])
    interrupted = newest > (root.served_version() or 0)
    return newest if interrupted and read_release(root, newest).digest == digest else newest + 1
