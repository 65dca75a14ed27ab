"""Writes under a temporary name and renames, so that an interruption loses nothing."""

import ctypes
import glob
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

from re2_keras.errors import UsageError
from re2_keras.utils.processes import cleaning_up

_IS_POSIX = find_spec("fcntl") is not None
if _IS_POSIX:
    import fcntl

PathLike = str | os.PathLike[str]

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


@contextmanager
def atomic_file(path: PathLike) -> Iterator[Path]:
    """Yields a path to write to, which replaces `path` if the block ends without an error.

    A device, a pipe or a descriptor such as `/dev/stdout` is sent the contents instead, and a
    symbolic link is followed.
    """
    check_local(path)
    if os.path.isdir(path):
        raise UsageError(f"{path} is a folder. Name a file to write.")
    if stream := _open_in_place(Path(path)):
        with stream, _staging(Path(tempfile.gettempdir(), "re2")) as staging:
            draft = staging / Path(path).name
            yield draft
            with draft.open("rb") as contents:
                shutil.copyfileobj(contents, stream)
        return
    target = Path(path).resolve()
    with _staging(target) as staging:
        draft = staging / target.name
        yield draft
        _flush(draft)
        if target.exists():
            _copy_permissions(target, draft)
        os.replace(draft, target)


@contextmanager
def atomic_folder(
    path: PathLike, *, replacing: Sequence[str] = (), check: Callable[[], None] = lambda: None
) -> Iterator[Path]:
    """Yields an empty folder, which replaces `path` if the block ends without an error.

    A folder is only replaced if it is empty, or holds the first name in `replacing` and nothing
    but those names. Its permissions are kept. `check` may raise to keep it too, and no other
    writer gets between that call and the replacement.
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
            with suppress(OSError):  # Another writer was first.
                draft.rename(target)
                return
        with _locked(target):
            check()
            for written in [*draft.rglob("*"), draft]:
                if (earlier := target / written.relative_to(draft)).exists():
                    _copy_permissions(earlier, written)
            if not _exchange(draft, target):
                _replace_in_two_steps(draft, target)


def check_replaceable(path: PathLike, replacing: Sequence[str]) -> None:
    """Raises now what `atomic_folder` would raise after the work is done."""
    check_local(path)
    target = Path(path).resolve()
    if target.is_dir():
        with _locked(target):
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


def check_local(path: PathLike) -> None:
    """As a path, `s3://bucket/model` would be written to a folder named `s3:`."""
    if address := re.match(r"([a-z][a-z0-9]+):/", os.fspath(path)):
        raise UsageError(
            f"This needs a path, not an address with {address[1]}://. Mount the storage, or write "
            "to a folder here and copy it."
        )


def _open_in_place(path: Path) -> BinaryIO | None:
    """Returns `None` for an ordinary file, or a name that is free."""
    try:
        is_ordinary = stat.S_ISREG(path.stat().st_mode)
        if (descriptor := _descriptor_behind(path)) is not None:
            # Opened by its name, a file that the shell appends to would be emptied.
            sys.stdout.flush()
            return open(descriptor, "wb", closefd=False)
        return None if is_ordinary else path.open("wb")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise _cannot_write(path, error) from None


def _descriptor_behind(path: Path) -> int | None:
    while path.parent.resolve() != Path("/dev/fd").resolve():
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    return int(path.name)


def _cannot_write(path: Path, error: OSError) -> UsageError:
    return UsageError(f"Cannot write {path}: {error.strerror}. Name another place.")


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    staging = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    with cleaning_up(lambda: shutil.rmtree(staging, ignore_errors=True)):
        try:
            staging.mkdir(mode=0o700, parents=True)
        except OSError as error:
            raise _cannot_write(target, error) from None
        with _locked(staging):
            _remove_abandoned(target, staging)
            yield staging


def _remove_abandoned(target: Path, own: Path) -> None:
    """A killed writer's lock is free. A live one locks its folder before it puts anything in."""
    for other in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.partial"):
        with suppress(OSError):
            if other != own and any(other.iterdir()):
                with _locked(other, wait=False) as is_held:
                    if is_held:
                        shutil.rmtree(other)


@contextmanager
def _locked(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """Yields whether the lock is held. Some network file systems have none for a folder."""
    if not _IS_POSIX:  # nor has Windows
        yield False
        return
    while True:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            is_held = False
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                is_held = True
            # While this waited, the holder may have put another folder under the name.
            if os.path.samestat(os.fstat(descriptor), folder.stat()):
                yield is_held
                return
        finally:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # Closing would leave it to a fork.
            os.close(descriptor)


def _copy_permissions(earlier: Path, new: Path) -> None:
    if _IS_POSIX:
        with suppress(OSError):  # Only a member may give a file to a group.
            os.chown(new, -1, earlier.stat().st_gid)
    shutil.copymode(earlier, new)
    if new.is_dir():  # or it could be neither moved nor removed
        new.chmod(new.stat().st_mode | stat.S_IRWXU)


def _flush(path: Path) -> None:
    with path.open("rb" if _IS_POSIX else "r+b") as file:
        os.fsync(file.fileno())


def _exchange(first: Path, second: Path) -> bool:
    """Swaps two folders in one step, where the system and the file system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename is None:
        return False
    return not rename(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)


def _replace_in_two_steps(draft: Path, target: Path) -> None:
    # A kill between the two renames leaves the earlier folder whole under this name.
    earlier = target.rename(target.with_name(f"{target.name}.{os.urandom(4).hex()}.earlier"))
    try:
        draft.rename(target)
    except BaseException:
        earlier.rename(target)
        raise
    shutil.rmtree(earlier)


def cache_folder() -> Path:
    if chosen := os.environ.get("RE2_CACHE"):
        return Path(chosen).absolute()
    from platformdirs import user_cache_path

    return user_cache_path("re2-keras", appauthor=False)
