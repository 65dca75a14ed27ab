"""Finds the row that names the columns, if there is one, below any title."""

import re
from collections.abc import Iterable, Sequence, Set
from typing import Literal

from re2_keras.data.columns.profile import (
    FEW_ROWS,
    UNSPACED,
    Column,
    Content,
    name_key,
    names_id,
    names_label,
    names_text,
    profile_columns,
)
from re2_keras.data.formats.table import MOST_TITLE_ROWS, Cell, Record, is_number
from re2_keras.data.labels import clean_label

_FEW_CLASSES = 10
_NAME = re.compile(r"[\w#(][\w#()/:. -]{0,39}(?<!\.)")
_IDENTIFIER = re.compile(r"[A-Za-z]+(_[A-Za-z0-9]+)+")

# The last word of many a column's name.
_HEADING = re.compile(
    r"(?i:(^|[ _-])(text|message|entry|title|name|question|answer|query|description|sentence"
    r"|subject|body|content|comment|request|reply|response|summary)s?"
    r"|问题|答案|留言|名称|标题|内容|描述|文本|句子|提问|回复|条目)([ _-]?[12abAB])?$"
)
_MOST_WORDS_OF_A_NAME = 4
_RARE = 0.02


def first_row(head: Sequence[Record]) -> int | None:
    """Where the header is if the user says that there is one: below any title of one cell."""
    rows = enumerate(head[: MOST_TITLE_ROWS + 1])
    return next((place for place, row in rows if len(_filled(row.cells)) > 1), 0 if head else None)


def header_doubt(head: Sequence[Record]) -> Literal["none", "slight", "strong"]:
    """How much a first row that `find_header` took for a pair stands out from the others."""
    if len(head) < 2 or not _is_terse(head[0]):
        return "none"
    first, body = [(cell or "").strip() for cell in head[0].cells], head[1:]
    if any(map(_is_a_value, first, profile_columns(first, body))):
        return "none"
    headings = sum(_has_headings(record) for record in body) / len(body)
    if _has_headings(head[0]) and headings <= _RARE:
        return "strong"
    terse = sum(map(_is_terse, body)) / len(body)
    if terse > _RARE:
        return "none"
    return "strong" if not terse and len(body) >= FEW_ROWS else "slight"


def _is_terse(record: Record) -> bool:
    cells = [cell.strip() for cell in _filled(record.cells)]
    return len(cells) > 1 and not any(
        is_number(cell) or cell.endswith(tuple(".?!。？！")) or _words(cell) > _MOST_WORDS_OF_A_NAME
        for cell in cells
    )


def _words(cell: str) -> float:
    return max(len(cell.split()), len(UNSPACED.findall(cell)) / 1.5, len(cell) / 12)


def _has_headings(record: Record) -> bool:
    return _is_terse(record) and all(_HEADING.search(c.strip()) for c in _filled(record.cells))


def find_header(head: Sequence[Record], expected: Iterable[object]) -> int | None:
    """Returns the header's place in `head`. `expected` holds names that flags or a model give."""
    keys = {name_key(name) for name in expected if isinstance(name, str) and not name.isdecimal()}
    rows = [[(cell or "").strip() for cell in r.cells] for r in head[: MOST_TITLE_ROWS + 1]]
    places = [
        place
        for place, cells in enumerate(rows)
        if all(_may_be_title(above, cells) for above in head[:place])
        and _is_header(cells, head[place + 1 :], keys)
    ]
    return max(places, key=lambda place: _likeness(rows[place]), default=None)


def _filled(cells: Sequence[Cell]) -> list[str]:
    return [cell for cell in cells if cell and cell.strip()]


def _may_be_title(record: Record, header: list[str]) -> bool:
    """A title has fewer cells than the header, unless its own commas split it."""
    filled = _filled(record.cells)
    is_sentence = len(filled) > 1 and all(cell.startswith(" ") for cell in filled[1:])
    return len(filled) < len(_filled(header)) or (is_sentence and _likeness(header)[0] > 1)


def _likeness(cells: list[str]) -> tuple[int, int]:
    usual = sum(_is_name(cell) and (names_text(cell) or names_label(cell)) for cell in cells)
    return usual, len(_filled(cells))


def _is_header(cells: list[str], body: Sequence[Record], keys: Set[str]) -> bool:
    filled = _filled(cells)
    return len(filled) > 1 and (
        any(name_key(cell) in keys for cell in cells if name_key(cell))
        or _numbers_the_columns(cells)
        or _reads_as_names(filled, cells, body)
    )


def _numbers_the_columns(cells: list[str]) -> bool:
    """pandas writes such a header for columns that have no names."""
    numbers = cells if cells[:1] != [""] else cells[1:]
    return len(numbers) > 2 and numbers == [str(index) for index in range(len(numbers))]


def _reads_as_names(filled: list[str], cells: list[str], body: Sequence[Record]) -> bool:
    names = [cell for cell in filled if _is_name(cell)]
    columns = list(zip(cells, profile_columns(cells, body), strict=True))
    usual = [cell for cell, column in columns if _is_usual_for(cell, column)]
    if len(usual) >= 3:
        return True
    if any(map(is_number, filled)) or any(_is_a_value(*column) for column in columns):
        return False
    if len(usual) == 2 or any(_tops_marks(*column) and _is_name(column[0]) for column in columns):
        return 2 * len(names) >= len(filled)
    if len(names) < len(filled):
        return False
    return (
        any(map(names_label, usual))
        or (bool(usual) and not any(" " in name for name in names) and filled[0].isascii())
        or (_are_identifiers(names) and any(c.content == Content.PROSE for _, c in columns))
        or (len(columns) > 2 and any(_tops_categories(*column) for column in columns))
    )


def _is_name(cell: str) -> bool:
    if is_number(cell):
        return False
    is_question = cell.endswith(("?", "？")) and names_label(cell) and len(cell.split()) <= 2
    return is_question or (_NAME.fullmatch(cell) is not None and len(cell.split()) <= 3)


def _is_usual_for(cell: str, column: Column) -> bool:
    """Above sentences, "credit score" and "Apple ID" are texts."""
    is_mark = names_label(cell) or names_id(cell)
    if not _is_name(cell) or (is_mark and column.content == Content.PROSE):
        return False
    return is_mark or names_text(cell)


def _are_identifiers(names: list[str]) -> bool:
    numbered = {name[:-1] for name in names if name.endswith("1")}
    is_numbered_pair = any(f"{stem}2" in names for stem in numbered if stem.isalpha())
    return is_numbered_pair or all(map(_IDENTIFIER.fullmatch, names))


def _is_a_value(cell: str, column: Column) -> bool:
    """A label recurs below itself; a header does only rarely, where files were joined."""
    recurrences = column.values.count(cell)
    return column.content <= Content.CATEGORIES and 10 * recurrences > len(column.values)


def _tops_marks(cell: str, column: Column) -> bool:
    if column.content != Content.MARKS or clean_label(cell) is None:
        return False
    return Column(0, None, [Record(0, [cell])]).content != Content.MARKS


def _tops_categories(cell: str, column: Column) -> bool:
    most_classes = min(_FEW_CLASSES, len(column.values) // 4)
    is_settled = len(column.values) >= FEW_ROWS and column.distinct <= most_classes
    return column.content == Content.CATEGORIES and is_settled and cell not in column.values
