"""Finds the files of a run's data, and describes them for its records."""

import hashlib
import os
import re
from collections.abc import Iterator

from re2_keras.config import LayoutName, Settings, TaskName
from re2_keras.data.formats.file import DataFile
from re2_keras.data.pair import DEV, GATE, TRAIN, Columns
from re2_keras.errors import DataError, UsageError
from re2_keras.utils.console import counted
from re2_pipeline import storage
from re2_pipeline.settings import Data

HELD_OUT_FLAGS = {DEV: "--validation", GATE: "--gate"}
MOST_FILES_LISTED = 5

# As Spark marks its own files, and as copies are named while they are made.
_NOT_DATA = re.compile(r"[._].*|.*(\.(tmp|part|partial|crc)|~)")


class SpanFile(Settings):
    """One file. `span` is the name of its span, or for a held-out file that of its split.

    A part of a folder may have no pairs, as on a quiet day.
    """

    path: str
    split: str
    span: str
    is_part: bool = False


def find_sources(data: Data) -> list[SpanFile]:
    """The training files from the oldest span to the newest, and then the held-out ones."""
    held_out = [
        SpanFile(path=path, split=split, span=split)
        for split, location in ((DEV, data.validation), (GATE, data.gate))
        for path in ([] if location is None else files_in(location))
    ]
    return [*_training_sources(data, {source.path for source in held_out}), *held_out]


def files_in(location: str) -> list[str]:
    """A file itself, or those at any depth in a folder, in order of name."""
    if not (files := list(_walk(location))):
        raise _no_files(location)
    return files


def content_digest(path: str) -> str:
    with storage.fetched(path) as local, DataFile(str(local)).open() as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _training_sources(data: Data, held_out: set[str]) -> list[SpanFile]:
    if not storage.is_folder(data.train):
        if data.window is not None and (storage.is_uri(data.train) or os.path.exists(data.train)):
            raise UsageError(f"--window needs a folder of spans, and {data.train} is not one.")
        return [SpanFile(path=data.train, split=TRAIN, span=os.path.basename(data.train))]
    spans: list[list[SpanFile]] = []
    for span in reversed(_children(data.train)):
        if len(spans) == data.window:
            break
        files, name = (path for path in _walk(span) if path not in held_out), os.path.basename(span)
        if sources := [SpanFile(path=path, split=TRAIN, span=name, is_part=True) for path in files]:
            spans.insert(0, sources)
    if not spans:
        raise _no_files(data.train)
    return [source for span in spans for source in span]


def _no_files(folder: str) -> DataError:
    return DataError(f"There is no file of pairs in {folder}. Check the path.")


def _walk(location: str) -> Iterator[str]:
    if not storage.is_folder(location):
        yield location
        return
    for child in _children(location):
        yield from _walk(child)


def _children(folder: str) -> list[str]:
    names = (name for name in storage.names_in(folder) if not _NOT_DATA.fullmatch(name))
    paths = (os.path.join(folder, name) for name in sorted(names, key=_with_numbers_in_order))
    return [path for path in paths if storage.is_folder(path) or not storage.is_empty_file(path)]


def _with_numbers_in_order(name: str) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(40), name), name


class FileSummary(SpanFile):
    sha256: str
    pairs: int
    skipped: int
    classes: dict[str, int]


class Mining(Settings):
    """What reading gave `Config`, if the pairs were mined. A file's `pairs` are then its rows."""

    layout: LayoutName
    paraphrases: bool


class DataSummary(Settings):
    """`classes` is empty where the labels are scores, and `scale` is `None` where they are not."""

    files: list[FileSummary]
    in_spans: bool
    columns: Columns | None
    task: TaskName
    classes: dict[str, int]
    positive: str | None
    scale: tuple[float, float] | None
    splits: dict[str, int]
    carved: list[str]
    notes: list[str]
    mining: Mining | None = None
    gate_is_mined: bool = False

    @property
    def spans(self) -> list[str]:
        return list(dict.fromkeys(file.span for file in self.files if file.split == TRAIN))

    def describe(self) -> str:
        spans = self.spans
        source = spans[0] if len(spans) == 1 else f"{len(spans)} spans, {spans[0]} to {spans[-1]}"
        if self.mining:
            return f"{counted(sum(file.pairs for file in self.files), 'row')} from {source}"
        return f"{counted(sum(self.splits.values()), 'pair')} from {source}"
