"""Tells whether a version's files are still those that passed the serving check."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ValidationError

from re2_keras.config import Settings
from re2_keras.errors import ModelError, RE2Error, UsageError
from re2_keras.model_folder.files import MANIFEST, PUSHED_INDEX, REPORT, VOCABULARY, WEIGHTS
from re2_keras.utils.console import say
from re2_keras.utils.files import atomic_file
from re2_keras.utils.imports import import_tensorflow
from re2_pipeline.root.folder import Root


class Checksums(Settings):
    """The SHA-256 of each file."""

    format_version: Literal[1] = 1
    model: dict[str, str]
    export: dict[str, str]


class Faults(NamedTuple):
    """What is wrong with a version's model folder and with its export, each as a clause."""

    model: str | None = None
    export: str | None = None


def record_checksums(root: Root, version: int, model: Path, export: Path) -> None:
    def of(folder: Path, files: Iterable[Path]) -> dict[str, str]:
        published = (file for file in sorted(files) if not file.is_dir() and file.name != REPORT)
        return {str(file.relative_to(folder)): _sha256(file) for file in published}

    own = [model / name for name in (MANIFEST, VOCABULARY, WEIGHTS)]
    checksums = Checksums(
        model=of(model, [*own, *(model / PUSHED_INDEX).rglob("[!.]*")]),
        export=of(export, export.rglob("[!.]*")),
    )
    with atomic_file(root.checksums / f"{version}.json") as draft:
        draft.write_text(checksums.model_dump_json(indent=2), "utf-8")


def faults_of(root: Root, version: int, *, load: bool = False) -> Faults:
    """With `load`, a version without checksums takes the serving check, and gets them by it."""
    model, export = root.models / str(version), root.export_of(version)
    try:
        recorded = Checksums.model_validate_json((root.checksums / f"{version}.json").read_bytes())
    except (OSError, ValidationError):
        if not load:
            return Faults()
    else:
        return Faults(_changed(model, recorded.model), _changed(export, recorded.export))
    say(f"Version {version} has no checksums yet, so it is loaded and checked.")
    if not any(faults := _serving_faults(model, export)):
        with suppress(OSError, UsageError):  # whoever only reads the root may not write in it
            record_checksums(root, version, model, export)
    return faults


def export_again(model: Path, export: Path) -> Path:
    import_tensorflow()
    from re2_keras.export.saved_model import export_saved_model
    from re2_keras.inference.trained_model import load_trained_model
    from re2_pipeline.data.faq import index_of

    export_saved_model(load_trained_model(model), export, index=index_of(model))
    if fault := _serving_faults(model, export).export:
        raise RE2Error(f"{model} was exported again, but {fault}. Name another with --to.")
    return export


def _serving_faults(model: Path, export: Path) -> Faults:
    import_tensorflow()
    from re2_pipeline.gate.serving import check_export

    try:
        check = check_export(model, export)
    except ModelError:
        return Faults(model=f"{model} cannot be loaded")
    return Faults(export=None if check.passed else check.refusal())


def _changed(folder: Path, checksums: dict[str, str]) -> str | None:
    for name, checksum in checksums.items():
        if Path(name).name == REPORT:  # an earlier release listed it, and users may delete it
            continue
        try:
            if _sha256(folder / name) != checksum:
                return f"{folder / name} has changed"
        except OSError as error:
            return f"{folder / name} cannot be read ({error.strerror})"
    return None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
