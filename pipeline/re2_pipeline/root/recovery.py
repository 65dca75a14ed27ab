"""Gives a history to the versions that an earlier release pushed, from what is left of the data."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from re2_keras.config import TaskName
from re2_keras.data.pair import GATE, TRAIN, Columns, Pair, ReadOptions
from re2_keras.errors import UsageError
from re2_keras.utils.console import counted, say
from re2_pipeline import storage
from re2_pipeline.data.mined import pairs_in_training_rows
from re2_pipeline.data.spans import DataSummary, FileSummary, SpanFile, content_digest
from re2_pipeline.data.survey import FileSplitter, Reading, tally_file
from re2_pipeline.root.folder import Root
from re2_pipeline.root.history import History, hashes_of
from re2_pipeline.root.releases import recorded_releases

_FILES_REMEMBERED = 1000


def recover_history(
    root: Root,
    tonight: DataSummary,
    options: ReadOptions,
    read_examples: Callable[[str], Iterable[Pair]],
) -> None:
    """Reads each version's spans again or, where one is gone, the examples that its run left.

    Args:
        tonight: Its files stand in for earlier ones with the same content, which may have moved.
        read_examples: Takes a folder of ExampleGen's, and gives its training pairs.
    """
    history, spans, recovered = History(root), _Spans(tonight, options), 0
    for release in recorded_releases(root):
        if history.knows(release.digest) or release.provenance is None:
            continue
        origin, data = release.provenance.origin, release.provenance.data
        parts, is_whole = spans.hashes(data)
        if not is_whole and (folder := _examples_of(root, data)):
            is_whole = True
            parts = [hashes_of(read_examples(folder), are_mined=bool(data.mining))]
        hashes = np.concatenate([np.empty(0, np.uint64), *parts])
        # A run that held its gate back spared the same tenth that any later one holds back.
        is_known = is_whole or GATE in data.carved
        history.add(release.digest, history.addition(origin.parent, hashes, is_known=is_known))
        recovered += 1
    if recovered:
        say(f"Recorded which pairs {counted(recovered, 'earlier model')} trained on, for the gate.")


def _examples_of(root: Root, data: DataSummary) -> str | None:
    for folder in map(str, root.artifacts.glob("ExampleGen/examples/[0-9]*")):
        with suppress(OSError, ValueError):  # a run that failed left no record
            if storage.read_record(folder, DataSummary) == data:
                return folder
    return None


class _Spans:
    """Reads a file once, though the window of many versions had it."""

    def __init__(self, tonight: DataSummary, options: ReadOptions) -> None:
        self._options, self._moved = options, {file.sha256: file.path for file in tonight.files}
        self._locate = cache(self._where_is)
        self._labelled = lru_cache(_FILES_REMEMBERED)(self._read_labelled)

    def hashes(self, data: DataSummary) -> tuple[list[np.ndarray], bool]:
        """Those of the training pairs that can still be read, and whether that is all of them."""
        files = [file for file in data.files if file.split == TRAIN]
        found = list(self._found(files))
        if data.mining:
            with suppress(UsageError):
                sources = [source for source, _ in found]
                pairs = pairs_in_training_rows(sources, self._options, data)
                return [hashes_of(pairs, are_mined=True)], len(found) == len(files)
            return [], False
        how = data.columns, data.task, tuple(data.carved)
        read = (self._labelled(source, file.pairs, *how) for source, file in found)
        parts = [hashes for hashes in read if hashes is not None]
        return parts, len(parts) == len(files)

    def _found(self, files: list[FileSummary]) -> Iterator[tuple[SpanFile, FileSummary]]:
        for file in files:
            if path := self._moved.get(file.sha256) or self._locate(file.path, file.sha256):
                yield SpanFile(path=path, split=TRAIN, span=file.span, is_part=file.is_part), file

    def _where_is(self, path: str, sha256: str) -> str | None:
        with suppress(UsageError, OSError):
            if content_digest(path) == sha256:
                return path
        return None

    def _read_labelled(
        self,
        source: SpanFile,
        count: int,
        columns: Columns,
        task: TaskName,
        carved: tuple[str, ...],
    ) -> np.ndarray | None:
        """`None` unless it gives as many pairs as then, since that night's flags are not known."""
        unnamed = replace(self._options, text_a=None, text_b=None, label=None, group=None)
        for options in (replace(self._options, **vars(columns)), unnamed):
            with suppress(UsageError):
                reading = Reading(options=options, columns=columns)
                file = tally_file(source, reading)[0]
                if len(file.tally.texts) == count:
                    rows = FileSplitter(file, reading, task, list(carved))
                    return hashes_of((p for split, p in rows if split == TRAIN), are_mined=False)
        return None
