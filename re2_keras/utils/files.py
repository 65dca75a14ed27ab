"""Writes under a temporary name and renames, so that an interruption loses nothing."""

import ctypes
import os
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from re2_keras.errors import UsageError

PathLike = str | os.PathLike[str]

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


@contextmanager
def atomic_file(path: PathLike) -> Iterator[Path]:
    """Yields a path to write to, which replaces `path` if the block ends without an error."""
    target = Path(path).resolve()
    if target.is_dir():
        raise UsageError(f"{path} is a folder. Name a file to write.")
    with _staging(target) as staging:
        draft = staging / target.name
        yield draft
        _flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)


@contextmanager
def atomic_folder(path: PathLike, *, replacing: Sequence[str] = ()) -> Iterator[Path]:
    """Yields an empty folder, which replaces `path` if the block ends without an error.

    A folder is only replaced if it is empty, or holds the first name in `replacing` and nothing
    but those names.
    """
    check_replaceable(path, replacing)
    target = Path(path).resolve()
    with _staging(target) as staging:
        draft = staging / "new"
        draft.mkdir()
        yield draft
        for written in draft.rglob("*"):
            if written.is_file():
                _flush(written)
        if not target.exists():
            draft.rename(target)
        elif not _exchange(draft, target):
            _replace_in_two_steps(draft, target)


def check_replaceable(path: PathLike, replacing: Sequence[str]) -> None:
    """Raises now what `atomic_folder` would raise after the work is done."""
    target = Path(path).resolve()
    if target.is_dir():
        entries = {entry.name for entry in target.iterdir()} - {".DS_Store"}
        ours = replacing if replacing and replacing[0] in entries else ()
        if others := sorted(entries.difference(ours)):
            raise UsageError(
                f"{path} will not be replaced, since it holds other files, such as {others[0]}. "
                "Move them, or name a new or empty folder."
            )
        if Path.cwd().is_relative_to(target):
            raise UsageError(f"{path} holds the current folder. Name a folder below it instead.")
    elif target.exists():
        raise UsageError(f"{path} is a file. Name a folder to write.")
    with _staging(target):
        pass


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    staging = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        staging.mkdir(parents=True)
    except OSError as error:
        raise UsageError(f"Cannot write {target}: {error.strerror}. Name another place.") from None
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def _exchange(first: Path, second: Path) -> bool:
    """Swaps two folders in one step, where the system and the file system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename is None:
        return False
    return not rename(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)


def _replace_in_two_steps(draft: Path, target: Path) -> None:
    # A kill between the two renames leaves the earlier folder whole under this name.
    earlier = target.rename(target.with_name(f"{target.name}.{secrets.token_hex(4)}.earlier"))
    try:
        draft.rename(target)
    except BaseException:
        earlier.rename(target)
        raise
    shutil.rmtree(earlier)


def cache_folder() -> Path:
    if chosen := os.environ.get("RE2_CACHE"):
        return Path(chosen).absolute()
    return user_cache_path("re2-keras", appauthor=False)
