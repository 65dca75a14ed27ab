"""Where an export goes. A server loads each number once, so a version is never written twice."""

import os
from pathlib import Path

from re2_keras.errors import UsageError
from re2_keras.model_folder.files import EXPORT_FILES, SAVED_MODEL, find_versions, is_version_name
from re2_keras.utils.files import PathLike, check_local, check_replaceable


def place_for_export(folder: PathLike, *, start_versions: bool = False) -> Path:
    """`folder` itself, or the next number in it if it holds versions. Raises if that is taken.

    With `start_versions`, a new or empty folder whose name is no number gets version 1.
    """
    check_local(folder)
    place = Path(folder)
    if not (_is_version(place) or (place / SAVED_MODEL).exists()):
        if _exported_versions(place):
            place = _next_version(place)
        elif start_versions and _is_free(place):
            place /= "1"
    check_is_new_version(place)
    check_replaceable(place, EXPORT_FILES)
    return place


def check_is_new_version(place: Path) -> None:
    if not _is_version(place):
        return
    number = int(os.path.basename(os.path.abspath(place)))
    base = Path(os.path.normpath(place / ".."))
    newest = max(_exported_versions(base), default=-1)
    if (place / SAVED_MODEL).exists() or number == newest:
        cause = f"{base} has a version {number}, which a running server would not load again"
    elif number < newest:
        cause = f"{base} has a version {newest}, so a server would not take version {number}"
    else:
        return
    raise UsageError(f"{cause}. Export to {base}, which takes the next number.")


def _is_version(place: Path) -> bool:
    return is_version_name(os.path.basename(os.path.abspath(place)))


def _is_free(place: Path) -> bool:
    return not place.exists() or (place.is_dir() and {*os.listdir(place)} <= {".DS_Store"})


def _exported_versions(base: Path) -> list[int]:
    versions = find_versions(base) if base.is_dir() else {}
    return [number for number, folder in versions.items() if (folder / SAVED_MODEL).exists()]


def _next_version(base: Path) -> Path:
    return base / str(max(find_versions(base)) + 1)
