"""An index's folder: JSON and plain arrays, with its model, so that loading runs no code."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from re2_keras.config import Settings
from re2_keras.errors import ModelError, UsageError
from re2_keras.model_folder.files import (
    INDEX_FORMAT,
    INDEX_MANIFEST,
    MANIFEST,
    WEIGHTS,
    compare_digests,
    digests_of,
    read_manifest,
    replaceable_files,
)
from re2_keras.model_folder.stored_model import read_model, write_model
from re2_keras.results import Fields
from re2_keras.search.bm25 import BM25
from re2_keras.search.comparer import Comparer, fields_of
from re2_keras.search.entries import Entries
from re2_keras.search.graph import NO_COPIES, Graph
from re2_keras.search.passages import PassageScoring, PassageSearcher
from re2_keras.search.scoring import Scoring, Searcher
from re2_keras.search.searcher import BaseSearcher, Share
from re2_keras.search.words import Words
from re2_keras.utils.files import PathLike, atomic_folder, check_replaceable

_TEXTS, _ARRAYS, _MODEL = "entries.json", "entries.safetensors", "model"
_GRAPH = "graph.usearch"
_FILES = (INDEX_MANIFEST, _TEXTS, _ARRAYS, _GRAPH, _MODEL)


class Details(Settings):
    """What an index keeps beside its entries.

    Attributes:
        fields: The columns that made each text, which are looked for in a file that is added.
        next_id: The number that the next entry without an id gets. None is given twice.
        kept: The columns that are kept with each entry, as its `Hit.fields`.
        id_column: The column that had the ids, which is looked for in rows that are added.
            `label_column` is that of the labels.
        has_variants: Whether an id such as `7#1` is that of a variant of entry `7`.
        calibrated: The threshold that was estimated from the entries, and how many they were.
    """

    fields: tuple[str, ...] = ()
    next_id: int = 1
    kept: tuple[str, ...] = ()
    id_column: str | None = None
    label_column: str | None = None
    has_variants: bool = False
    calibrated: tuple[float, int] | None = None


@dataclass(frozen=True)
class StoredIndex:
    searcher: BaseSearcher
    threshold: float
    details: Details

    def __post_init__(self) -> None:
        """So that searching and evaluating rank alike. Another index may share the searcher."""
        if self.searcher.threshold != self.threshold:
            object.__setattr__(self, "searcher", copy(self.searcher))
            self.searcher.threshold = self.threshold

    def with_threshold(self, threshold: float) -> "StoredIndex":
        """One that the user chose, which is never estimated anew."""
        details = self.details.model_copy(update={"calibrated": None})
        return StoredIndex(self.searcher, checked_threshold(threshold), details)

    @property
    def query_fields(self) -> Sequence[str]:
        """The columns that make a query, if a file of queries has them all."""
        return fields_of(self.searcher.comparer.model, "text_a") or self.details.fields

    def exportable(self) -> Searcher:
        """The searcher, if a SavedModel can hold the same search."""
        if not isinstance(self.searcher, Searcher):
            raise UsageError(
                "An index of passages cannot be exported, since its BM25 needs a stemmer and "
                "TensorFlow has none. Serve the index itself, with `re2 serve INDEX`."
            )
        if 2 * self.searcher.entries.unread.sum() > len(self.searcher.entries):
            raise UsageError(
                "This index cannot be exported, since its model cannot read most of the entries, "
                "and only the engine spells those. Serve the index itself, with `re2 serve INDEX`, "
                "or train a model on the entries and index with that."
            )
        return self.searcher


def checked_threshold(threshold: float) -> float:
    if not 0 <= threshold <= 1:
        raise UsageError(f"The threshold is a score from 0 to 1. Received: {threshold}")
    return float(threshold)


class _Manifest(Settings):
    format_version: Literal[1, 2] = INDEX_FORMAT
    threshold: Share
    scoring: Scoring | PassageScoring
    details: Details
    weights: str


class _Texts(BaseModel):
    """Version 1 has no `titles` or `fields`, and calls its terms `trigrams`."""

    ids: list[str]
    texts: list[str]
    labels: list[str | None]
    titles: list[str] = []
    fields: list[Fields] = []
    terms: list[str] = Field(validation_alias=AliasChoices("terms", "trigrams"))


def stamp_of(folder: PathLike) -> str | None:
    """What tells one saved state from another. `None` if the folder has no index's manifest."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        manifest = json.loads(Path(folder, INDEX_MANIFEST).read_bytes())
        state = manifest["scoring"], manifest["digests"], manifest.get("threshold")
        return json.dumps(state, sort_keys=True)
    return None


def check_folder(folder: PathLike) -> None:
    """Raises now what saving would. Only an index is replaced, though it may be a damaged one."""
    check_replaceable(folder, _FILES)
    _check_contents(Path(folder))


def _check_contents(folder: Path) -> None:
    is_index = stamp_of(folder) or (folder / _ARRAYS).is_file()
    others = [] if is_index else [name for name in _FILES if (folder / name).exists()]
    with suppress(FileNotFoundError, NotADirectoryError):
        ours = {*replaceable_files(folder / _MODEL), ".DS_Store"}
        others += [f"{_MODEL}/{name}" for name in sorted({*os.listdir(folder / _MODEL)} - ours)]
    if others:
        raise UsageError(
            f"{folder} will not be replaced, since it holds other files, such as {others[0]}. "
            "Move them, or name a new or empty folder."
        )


def write_index(index: StoredIndex, folder: PathLike, seen: str | None = None) -> str | None:
    """Returns the new `stamp_of`. If a stamp was `seen` there, no other state is replaced."""

    def check() -> None:
        _check_contents(Path(folder))
        if seen and stamp_of(folder) not in (seen, None):
            raise UsageError(
                f"Another writer has saved {folder} since this index was loaded or saved, and its "
                "changes would be lost. Load it again and repeat your change, or save elsewhere."
            )

    searcher = index.searcher
    entries, words = searcher.entries, searcher.entries.words
    texts: dict[str, Any] = {"ids": entries.ids, "texts": entries.texts, "labels": entries.labels}
    if any(entries.titles) or any(entries.fields):
        texts |= {"titles": entries.titles, "fields": entries.fields}
    arrays = {"vectors": entries.vectors, "starts": words.starts, "columns": words.columns}
    if searcher.graph:
        arrays |= {"nodes": searcher.graph.rows, "copies": searcher.graph.copies}
    files = {
        _TEXTS: json.dumps(texts | {"terms": words.terms}).encode(),
        _ARRAYS: safetensors.numpy.save(arrays),
    }
    if searcher.graph:
        files[_GRAPH] = searcher.graph.to_bytes()
    with atomic_folder(folder, replacing=_FILES, check=check) as draft:
        write_model(searcher.comparer.model, draft / _MODEL)
        manifest = _Manifest(
            threshold=index.threshold,
            scoring=searcher.scoring,
            details=index.details,
            weights=_weights_digest(draft),
        ).model_dump()
        manifest["digests"] = digests_of(manifest, files, INDEX_MANIFEST)
        for name, content in files.items():
            (draft / name).write_bytes(content)
        (draft / INDEX_MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")
        return stamp_of(draft)


def read_index(folder: PathLike, threads: int | None = None) -> StoredIndex:
    """Raises `ModelError` if the folder is no index, is incomplete, or has been changed."""
    return read_stamped(folder, threads)[0]


def read_stamped(folder: PathLike, threads: int | None = None) -> tuple[StoredIndex, str | None]:
    """The index and its `stamp_of`. A folder that is saved anew meanwhile is read again."""
    while True:
        stamp = stamp_of(folder)
        try:
            index = _read_once(Path(folder), threads)
        except ModelError:
            if stamp_of(folder) == stamp:
                raise
        else:
            if stamp_of(folder) == stamp:
                return index, stamp


def _read_once(folder: Path, threads: int | None) -> StoredIndex:
    if not (folder / INDEX_MANIFEST).is_file():
        raise ModelError(f"{folder} is not an index: {_why_not(folder)}")
    try:
        return _read(folder, json.loads((folder / INDEX_MANIFEST).read_bytes()), threads)
    except ModelError:
        raise
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"`{'.'.join(map(str, problem['loc']))}`: {problem['msg']}"
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}"
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, RecursionError):
        cause = "a file in it cannot be read"
    except (ValueError, safetensors.SafetensorError) as error:
        cause = str(error)
    raise ModelError(
        f"The index in {folder} is damaged or incomplete ({cause:.300}). Copy the whole folder "
        "again, or build it anew with `re2 index`."
    )


def _read(folder: Path, fields: dict[str, Any], threads: int | None) -> StoredIndex:
    if fields["format_version"] > INDEX_FORMAT:
        raise ModelError(
            f"{folder} has format version {fields['format_version']}, and this release reads up "
            f"to {INDEX_FORMAT}. Upgrade re2-keras."
        )
    recorded = fields.pop("digests", None)
    manifest = _Manifest.model_validate(fields)
    names = [_TEXTS, _ARRAYS, *([_GRAPH] if _GRAPH in (recorded or ()) else [])]
    files = {name: (folder / name).read_bytes() for name in names}
    compare_digests(recorded, digests_of(fields, files, INDEX_MANIFEST), INDEX_MANIFEST)
    if not (folder / _MODEL / MANIFEST).is_file() or _weights_digest(folder) != manifest.weights:
        raise ValueError(f"{_MODEL}/ does not hold the model that made it")
    comparer = Comparer(read_model(folder / _MODEL), threads)
    texts = _Texts.model_validate(json.loads(files.pop(_TEXTS)))
    arrays = safetensors.numpy.load(files.pop(_ARRAYS))
    vectors, starts, columns = arrays["vectors"], arrays["starts"], arrays["columns"]
    count = len(texts.ids)
    titles, kept = texts.titles or [""] * count, texts.fields or [{}] * count
    if not (
        len(texts.texts)
        == len(texts.labels)
        == len(titles)
        == len(kept)
        == len(starts) - 1
        == count
        and vectors.shape == (count, comparer.vector_size)
        and (vectors.dtype, starts.dtype, columns.dtype) == (np.float32, np.int64, np.int32)
        and (starts[0], starts[-1]) == (0, len(columns))
        and columns.max(initial=-1) < len(texts.terms)
    ):
        raise ValueError(f"{_ARRAYS} does not fit {_TEXTS}")
    has_passages = isinstance(manifest.scoring, PassageScoring)
    words = (BM25 if has_passages else Words)(texts.terms, starts, columns)
    entries = Entries(texts.ids, texts.texts, texts.labels, titles, kept, vectors, words)
    if manifest.format_version == 1:
        entries = entries.respelled(comparer)
    graph = None
    if _GRAPH in files:
        share, copies = manifest.scoring.words_in_graph, arrays.get("copies", NO_COPIES)
        graph = Graph.from_bytes(files[_GRAPH], arrays["nodes"], share, copies)
    kind: type[BaseSearcher] = PassageSearcher if has_passages else Searcher
    searcher = kind(comparer, manifest.scoring, entries, graph)
    return StoredIndex(searcher, manifest.threshold, manifest.details)


def _weights_digest(folder: Path) -> str:
    return read_manifest(folder / _MODEL)["digests"][WEIGHTS]


def _why_not(folder: Path) -> str:
    if (folder / MANIFEST).exists():
        return f"it is a model. Index a file with it: `re2 index FILE --model {folder} -o INDEX`."
    if folder.is_file():
        return f"it is a file. Index it first: `re2 index {folder} -o INDEX`."
    cause = f"it has no {INDEX_MANIFEST}" if folder.is_dir() else "there is no such folder"
    return f"{cause}. Name a folder that `re2 index -o` wrote."
