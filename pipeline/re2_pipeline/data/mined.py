"""Reads a run's files where they hold no labelled pairs, and mines pairs as `re2 train` does.

Negatives are found among all the rows, so one process holds them all.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple, Self

from re2_keras.config import Config, LayoutName
from re2_keras.data.labels import count_labels, label_key
from re2_keras.data.layouts.holding_out import carve, phrasing
from re2_keras.data.layouts.pairing import MATCH
from re2_keras.data.layouts.queries import Queries, Query
from re2_keras.data.layouts.splits import MinedSplits, open_layout
from re2_keras.data.pair import DEV, GATE, MEANINGS, TRAIN, Pair, ReadOptions, text_key
from re2_keras.data.table import Table
from re2_keras.data.training_data import has_classes
from re2_keras.errors import DataError
from re2_keras.utils.console import counted
from re2_pipeline import storage
from re2_pipeline.data.faq import Entry, Faq, is_faq, read_entries, storable
from re2_pipeline.data.spans import (
    HELD_OUT_FLAGS,
    MOST_FILES_LISTED,
    DataSummary,
    FileSummary,
    Mining,
    SpanFile,
    content_digest,
    files_in,
    find_sources,
)
from re2_pipeline.settings import Data


class _File(NamedTuple):
    source: SpanFile
    queries: Queries


class MinedSurvey:
    """`faq` is `None` unless the rows are intents, or questions and answers."""

    @classmethod
    def of(cls, data: Data, config: Config) -> Self | None:
        """Returns `None` if the newest training file that has rows holds labelled pairs."""
        if config.layout == "pairs":
            return None
        sources = find_sources(data)
        training = [source for source in sources if source.split == TRAIN]
        if storage.is_folder(os.path.join(data.train, "qrels")):
            training = [SpanFile(path=data.train, split=TRAIN, span=os.path.basename(data.train))]
        files = _read(training, data.options, config.layout)
        held_out = [source for source in sources if source.split != TRAIN]
        return cls(data, config, files, held_out) if files else None

    def __init__(
        self, data: Data, config: Config, files: list[_File], held_out: list[SpanFile]
    ) -> None:
        self._data, self._files, self._notes = data, files, list[str]()
        self._held_out = {source.split: source for source in held_out}
        if len(self._held_out) < len(held_out):
            raise DataError("For rows without labelled pairs, give --validation and --gate a file.")
        if len(files) > 1:
            self._notes += self._accounts()
        entries = self._entries() if is_faq(files[-1].queries) else []
        with ExitStack() as stack:
            given = {
                split: source and stack.enter_context(storage.fetched(source.path))
                for split in (DEV, GATE)
                for source in [self._held_out.get(split)]
            }
            # Without the run's seed, so that another one keeps the examples cached.
            asked = Config(task=config.task, positive_label=config.positive_label)
            self._splits = splits = MinedSplits(asked, self._merged(), data.options, given)
        for split, flag in HELD_OUT_FLAGS.items():
            if len({pair.label for pair in splits.pairs[split]}) < 2:
                raise DataError(
                    f"The {split} split has too few rows to judge a model by. Add rows, or pass "
                    f"held-out ones with {flag}."
                )
        self._notes += splits.notes
        self.faq = self._with_questions(entries) if entries else None

    def pairs(self, split: str) -> Iterator[tuple[Pair, str]]:
        """Each with the span that its first text came from."""
        given, newest = self._held_out.get(split), self._files[-1].source.span
        spans = {text_key(row.text): f.source.span for f in self._files for row in f.queries.rows}
        for pair in self._splits.pairs[split]:
            yield pair, given.span if given else spans.get(text_key(pair.text_a), newest)

    def summary(self) -> DataSummary:
        splits, config = self._splits, self._splits.config
        assert config.task
        assert config.layout
        files = [
            _summary(source, len(queries.rows), queries.skipped.total())
            for source, queries in self._files
        ]
        files += (
            _summary(source, len(splits.rows.get(split) or splits.pairs[split]))
            for split, source in self._held_out.items()
        )
        is_scale = not has_classes(config.task, 2)
        return DataSummary(
            files=files,
            in_spans=self._files[-1].source.is_part,
            columns=splits.queries.columns,
            task=config.task,
            classes={} if is_scale else count_labels(pair.label for pair in splits.pairs[TRAIN]),
            positive=None if is_scale else MATCH,
            scale=(0, 1) if is_scale else None,
            splits={split: len(splits.pairs[split]) for split in (TRAIN, DEV, GATE)},
            carved=splits.carved,
            notes=self._notes,
            mining=Mining(layout=config.layout, paraphrases=config.paraphrases),
            gate_is_mined=GATE in splits.rows,
        )

    def _accounts(self) -> Iterator[str]:
        for _, queries in self._files:
            account = queries.account()
            if "\n" in account or len(self._files) <= MOST_FILES_LISTED:
                yield account

    def _merged(self) -> Queries:
        *earlier, (_, newest) = self._files
        if not earlier:
            return newest
        rows = [row for _, queries in self._files for row in queries.rows]
        how = counted(len(self._files), "file")
        return Queries(newest.layout, self._data.train, how, newest.columns, rows)

    def _entries(self) -> list[Entry]:
        """An entry gives way to a later file's with its id or text, and is then not trained on."""
        options, kept = self._data.options, list[Entry]()
        mark = self._merged().mark_for(TRAIN, options.split)
        ids, texts, replaced = set[str](), set[str](), 0
        for at, (source, queries) in reversed(list(enumerate(self._files))):
            name = source.path.removeprefix(self._data.train).lstrip("/")
            read = list(read_entries(source.path, queries, options, mark, name and f"{name}:"))
            own = [one for one in read if one.id not in ids and text_key(one.text) not in texts]
            gone = {text_key(one.text) for one in read} - {text_key(one.text) for one in own}
            rows = [row for row in queries.rows if text_key(row.text) not in gone]
            self._files[at] = _File(source, replace(queries, rows=rows))
            ids.update(entry.id for entry in read)
            texts.update(text_key(entry.text) for entry in own)
            kept[:0], replaced = own, replaced + len(read) - len(own)
        if replaced:
            self._notes.append(
                f"Left out {counted(replaced, 'row')} whose id or text is in a later file."
            )
        if self._files[-1].queries.layout != "intents":
            return kept
        spellings = {text_key(one.label or ""): one.label for one in kept}
        return [one._replace(label=spellings[text_key(one.label or "")]) for one in kept]

    def _with_questions(self, entries: list[Entry]) -> Faq:
        splits, known = self._splits, {label_key(entry.label or "") for entry in entries}
        rows, is_carved = splits.rows.get(GATE, []), GATE in splits.carved
        labelled = (storable((row.text, row.intent or row.positives[0])) for row in rows)
        questions = [(text, label) for text, label in labelled if label_key(label) in known]
        # Questions that are held back take their answer with them.
        if (is_carved and splits.queries.layout != "intents") or 2 * len(questions) < len(rows):
            questions = []
        judged = (
            f"the gate searches them for {counted(len(questions), 'question')}"
            if questions
            else "the gate judges pairs. To judge its search, pass --gate a file of other "
            "questions with the same intents or answers"
        )
        self._notes.append(f"Entries to push with the model: {len(entries):,}; {judged}.")
        if questions and (unknown := len(rows) - len(questions)):
            self._notes.append(
                f"Warning: left {counted(unknown, 'question')} out of the gate, since no entry "
                "has that label."
            )
        asked = {phrasing(text) for text, _ in questions if splits.queries.layout == "intents"}
        are_entries = any(phrasing(entry.text) in asked for entry in entries)
        return Faq(entries=entries, questions=questions, are_entries=is_carved or are_entries)


def pairs_in_training_rows(
    sources: list[SpanFile], options: ReadOptions, data: DataSummary
) -> Iterator[Pair]:
    """What the rows that an earlier run trained on say themselves, without its mined negatives."""
    assert data.mining
    rows: list[Query] = []
    for _, queries in _read(sources, options, data.mining.layout):
        mark = queries.mark_for(TRAIN, options.split)
        rows += (row for row in queries.rows if mark in (None, row.split))
    for row in carve(rows, data.carved)[TRAIN]:
        if row.intent:  # whose name is trained on as one more of its texts
            name = row.intent.replace("_", " ")
            yield from (Pair(row.text, name), Pair(name, row.text))
        yield from (Pair(row.text, other) for other in row.positives + row.negatives)


def _read(sources: list[SpanFile], options: ReadOptions, layout: LayoutName | None) -> list[_File]:
    """Returns nothing for labelled pairs. The newest file with rows sets the layout."""
    files: list[_File] = []
    for source in reversed(sources):
        newest = files[0].queries if files else None
        remembered = newest.columns if newest else None
        with storage.fetched(source.path) as file:
            table = Table(file, options, remembered) if source.is_part else None
            if table and all(row.is_blank() for row in table):  # as on a quiet day
                continue
            asked, trained_on = (None, newest.layout) if newest else (layout, None)
            opened = open_layout(table or file, options, asked, trained_on=trained_on)
        if isinstance(opened, Queries) and _kind(opened) == _kind(newest or opened):
            files.append(_File(source, replace(opened, name=source.path)))
        elif newest:
            raise DataError(
                f"A row of {newest.name} is {MEANINGS[newest.layout]}, and one of {source.path} "
                "is not. Give every span the same columns, or leave older ones out with --window."
            )
        else:
            break
    return files[::-1]


def _kind(queries: Queries) -> tuple[bool, bool]:
    return is_faq(queries), queries.layout == "intents"


def _summary(source: SpanFile, rows: int, skipped: int = 0) -> FileSummary:
    digests = list(map(content_digest, files_in(source.path)))
    sha256 = hashlib.sha256("".join(digests).encode()).hexdigest() if digests[1:] else digests[0]
    return FileSummary(
        **source.model_dump(), sha256=sha256, pairs=rows, skipped=skipped, classes={}
    )
