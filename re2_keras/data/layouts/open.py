"""Tells a source's layout. Whatever can be read as labelled pairs is read so."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from re2_keras.config import LayoutName
from re2_keras.data.columns.profile import FIRST_TEXTS, LABELS, SECOND_TEXTS, name_key, names_label
from re2_keras.data.formats.open import Source, name_of
from re2_keras.data.formats.table import HEAD_ROWS
from re2_keras.data.labels import as_number, count_labels, known_positive
from re2_keras.data.layouts.beir import is_beir, read_beir
from re2_keras.data.layouts.candidates import (
    NEGATIVE,
    POSITIVE,
    find_candidates,
    find_triplets,
    has_no_label,
    read_candidates,
)
from re2_keras.data.layouts.intents import INTENT, holds_intents, read_intents
from re2_keras.data.layouts.queries import Queries
from re2_keras.data.layouts.sheet import Sheet
from re2_keras.data.pair import Columns, Pair, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.errors import DataError
from re2_keras.utils.console import without_repeats


def open_layout(
    source: Source,
    options: ReadOptions,
    layout: LayoutName | None = None,
    remembered: Columns | None = None,
) -> PairReader | Queries:
    """A reader for labelled pairs, or the rows of any other layout.

    Args:
        layout: By default it is inferred.
        remembered: A trained model's columns, as `PairReader` takes them.
    """
    if isinstance(source, Iterator):
        source = list(source)
    if layout == "pairs":
        return PairReader(source, options, remembered=remembered)
    if isinstance(source, str | os.PathLike) and is_beir(Path(source)):
        return read_beir(Path(source), options)
    # A file is opened several times, and would warn of its encoding each time.
    with without_repeats():
        if layout:
            return _as_told(source, options, layout)
        try:
            reader = PairReader(source, options, remembered=remembered)
        except DataError:
            if queries := _inferred(source, options):
                return queries
            raise
        return _second_look(reader, source, options)


def open_like(
    layout: LayoutName | None, source: Source, options: ReadOptions, remembered: Columns | None
) -> PairReader | Queries:
    """A held-out source, which has the training file's `layout` unless it shows another."""
    source = list(source) if isinstance(source, Iterator) else source
    if layout in (None, "pairs"):
        return open_layout(source, options, None, remembered)
    with without_repeats():
        try:
            opened = open_layout(source, options, None, remembered)
        except DataError:
            if layout == "beir":
                raise
        else:
            # Two columns, or three of which one repeats, do not show their layout.
            if isinstance(opened, PairReader):
                is_clear = len({pair.label for pair in opened}) <= 2 or layout == "beir"
            else:
                is_clear = {layout, opened.layout} != {"intents", "positives"}
            if is_clear:
                return opened
        return open_layout(source, options, layout)


def _as_told(source: Source, options: ReadOptions, layout: LayoutName) -> Queries:
    if layout == "beir":
        raise DataError(f"{name_of(source)} is no BEIR folder, since it has no folder `qrels`.")
    if options.group is not None:
        raise DataError(f"Rows of {layout} have no groups. Leave out --group.")
    if layout == "intents":
        return read_intents(source, options)
    sheet = Sheet(source, options)
    find = find_triplets if layout == "triplets" else find_candidates
    return read_candidates(sheet, find(sheet, options), is_asked=True)


def _inferred(source: Source, options: ReadOptions) -> Queries | None:
    if options.group is not None:
        return None
    try:
        sheet = Sheet(source, options)
    except DataError:
        return None
    is_intents = False
    if not any(POSITIVE.fullmatch(column.key) for column in sheet.columns):
        with suppress(DataError):
            is_intents = holds_intents(sheet, options)
    if is_intents:
        return read_intents(source, options)
    try:
        columns = find_candidates(sheet, options)
    except DataError:
        return None
    if options.label is not None or not has_no_label(sheet, columns):
        return None
    queries = read_candidates(sheet, columns, is_asked=False)
    # Lines of plain text, of which some have a comma, are no pairs.
    return queries if sheet.columns[0].name or len(queries.rows) > queries.skipped.total() else None


def _second_look(reader: PairReader, source: Source, options: ReadOptions) -> PairReader | Queries:
    """A column that repeats can pass for a label, though the names say that there is none."""
    if options.names_columns:
        return reader
    keys = [name_key(name or "") for name in reader.names]
    *texts, label = (name_key(str(c)) for c in (*reader.columns.texts, reader.columns.label))
    has_both = all(any(map(kind.fullmatch, keys)) for kind in (POSITIVE, NEGATIVE))
    if has_both and label not in LABELS:
        return _inferred(source, options) or reader
    if len(texts) > 2 or not any(map(INTENT.fullmatch, (*texts, label))):
        return reader
    head = list(islice(reader, HEAD_ROWS))
    labels = count_labels(pair.label for pair in head)
    has_verdicts = known_positive(labels) or None not in map(as_number, labels)
    is_label = has_verdicts or names_label(label)
    for side, key in enumerate(texts):
        if INTENT.fullmatch(key) and (not is_label or _only_names_the_label(head, side)):
            return _inferred(source, options) or reader
    if not is_label and texts[0] in FIRST_TEXTS and texts[1] in SECOND_TEXTS:
        # An FAQ, whose entries are filed under topics.
        queries = _as_told(source, options, "intents" if "intent" in label else "positives")
        queries.warnings.append(
            f"The column {reader.columns.label!r} is not taken for the label of a pair. If it is "
            "one, pass --layout pairs."
        )
        return queries
    reader.warnings.append(
        f"{reader.name} is read as two texts and a label. If a row is a text and its intent, "
        "pass --layout intents; if its texts always match, --layout positives."
    )
    return reader


def _only_names_the_label(pairs: list[Pair], side: int) -> bool:
    """As `label_text` does beside `text` and `label`."""
    seen = {(pair[side], pair.label) for pair in pairs}
    return len(seen) == len({name for name, _ in seen}) == len({label for _, label in seen})
