"""Lets code that works on local files work on URIs such as gs:// too, by copying."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from re2_keras.errors import DataError, UsageError
from re2_keras.pretrained.names import is_name

Record = TypeVar("Record", bound=BaseModel)

# What TensorFlow's `gfile`, through which TFX reads and writes, has a file system for.
SCHEMES = ("gs", "file", "ram")


def is_uri(location: str) -> bool:
    return "://" in location


def check_scheme(location: str | None) -> None:
    address = re.match(r"([\w+.-]+)://", location or "")
    if address and address[1] not in SCHEMES:
        raise UsageError(
            f"TensorFlow cannot open {address[1]}:// addresses. Use gs://, or mount or copy the "
            "files to a folder and give its path."
        )


def absolute(location: str) -> str:
    return location if is_uri(location) else os.path.abspath(location)


def is_folder(location: str) -> bool:
    return _gfile().isdir(location) if is_uri(location) else os.path.isdir(location)


def is_empty_file(location: str) -> bool:
    return not (_gfile().stat(location).length if is_uri(location) else os.path.getsize(location))


def names_in(folder: str) -> list[str]:
    names = _gfile().listdir(folder) if is_uri(folder) else os.listdir(folder)
    return [name.rstrip("/") for name in names]


@contextmanager
def fetched(location: str) -> Iterator[Path]:
    """Yields a local path that has the file or folder."""
    if not is_uri(location):
        yield Path(location)
        return
    if not _gfile().exists(location):
        raise DataError(f"{location} does not exist. Check the path.")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, os.path.basename(location.rstrip("/")))
        _copy(location, str(copy))
        yield copy


def absolute_model(model: str) -> str:
    return model if is_name(model) else absolute(model)


def fetched_model(model: str | None) -> AbstractContextManager[str | Path | None]:
    """As `fetched`, but what the library can open by itself stays as it is."""
    if not model or is_name(model) or not is_uri(model):
        return nullcontext(model)
    check_scheme(model)
    return fetched(model)


@contextmanager
def stored(location: str) -> Iterator[Path]:
    """Yields a local folder to fill, whose files end up at `location`."""
    if not is_uri(location):
        Path(location).mkdir(parents=True, exist_ok=True)
        yield Path(location)
        return
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)
        _copy(folder, location)


def copy_folder(source: Path, destination: str) -> None:
    with stored(destination) as folder:
        shutil.copytree(source, folder, dirs_exist_ok=True)


def remove(*folders: str) -> None:
    for folder in folders:
        if not is_uri(folder):
            shutil.rmtree(folder, ignore_errors=True)
        elif _gfile().exists(folder):
            _gfile().rmtree(folder)


def write_record(folder: str, record: BaseModel) -> None:
    """Stores a record under its class's name, such as `Verdict.json`."""
    with stored(folder) as local:
        (local / _file_name(type(record))).write_text(record.model_dump_json(indent=2), "utf-8")


def read_record(folder: str, kind: type[Record]) -> Record:
    with fetched(os.path.join(folder, _file_name(kind))) as file:
        return kind.model_validate_json(file.read_bytes())


def has_record(folder: str, kind: type[BaseModel]) -> bool:
    return _file_name(kind) in names_in(folder)


def _file_name(kind: type[BaseModel]) -> str:
    return f"{kind.__name__}.json"


def _copy(source: str, destination: str) -> None:
    if not is_folder(source):
        _gfile().copy(source, destination, overwrite=True)
        return
    _gfile().makedirs(destination)
    for name in names_in(source):
        _copy(os.path.join(source, name), os.path.join(destination, name))


def _gfile() -> Any:
    import tensorflow as tf

    return tf.io.gfile
