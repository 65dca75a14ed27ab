"""The texts to score, from whatever a caller of `Matcher` or `Client` holds them in."""

import os
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from re2_keras.data.formats.memory import is_sequence, is_table, memory_rows, values_of
from re2_keras.data.pair import Columns, Pair, ReadOptions, Source, joined, parts_of, unzip_texts
from re2_keras.errors import UsageError


def texts_to_score(
    source: Source, options: ReadOptions, remembered: Columns | None = None
) -> tuple[list[str], list[str]]:
    """Returns the first and the second text of every row."""
    if isinstance(source, list) and not options.names_columns and all(map(_is_pair, source)):
        return unzip_texts(source)
    # The reader takes longer to import than a few pairs take to score.
    from re2_keras.data.reader import PairReader

    reader = PairReader(source, options, labelled=False, remembered=remembered)
    # In a bare row, a number or `None` in place of a text is more likely a slip than a text.
    is_bare = reader.table.rows.in_order and not options.names_columns
    is_bare = is_bare and reader.columns.texts == (1, 2)
    return unzip_texts((row.values for row in reader.table) if is_bare else reader)


def _is_pair(row: object) -> bool:
    return isinstance(row, tuple) and (len(row) == 2 or isinstance(row, Pair))


def candidate_texts(
    candidates: Any, remembered: Columns | None = None, *, name: str = "candidates"
) -> list[str]:
    """Takes texts, a table of one column, or one with the columns of a model's second text."""
    if isinstance(candidates, str | bytes | os.PathLike) or not (
        isinstance(candidates, Iterable) or is_table(candidates)
    ):
        raise UsageError(f"`{name}` must be a list of texts, not {candidates!r:.60}.")
    if isinstance(candidates, Mapping):
        if not all(map(is_sequence, candidates.values())):
            raise UsageError(
                f"`{name}` is a dict, whose keys or values could be the texts. Pass "
                f"list({name}.values()); each result's `index` is its place in that list."
            )
    elif not is_table(candidates):
        candidates = values_of(candidates)
        if not any(isinstance(row, Mapping) for row in islice(candidates, 1)):
            return _checked(name, candidates)
    table = memory_rows(candidates)
    rows, names = list(table.read()), table.names or []
    wanted = parts_of(remembered.text_b) if remembered else ()
    if wanted and all(part in names for part in wanted):
        places = [names.index(str(part)) for part in wanted]
        return _checked(name, (joined([row.cell(place) for place in places]) for row in rows))
    if any(len(row.values) != 1 for row in rows):
        raise UsageError(
            f"`{name}` has several columns{f' ({names!r:.200})' if names else ''}. Pass the "
            "one that holds the texts."
        )
    return _checked(name, (row.values[0] for row in rows))


def _checked(name: str, values: Iterable[Any]) -> list[str]:
    texts = list(values)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise UsageError(f"`{name}` must be a list of texts, but item {index} is {text!r:.80}.")
    return list(map(str, texts))
