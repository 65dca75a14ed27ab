"""Rows of cells: what every format gives."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

HEAD_ROWS = 1000
HEAD_CHARACTERS = 2_000_000
MOST_TITLE_ROWS = 10

_JOINTS = {"\n": "a line break", "\t": "a tab"} | {
    joint: f"'{joint}'" for joint in ("\\n", "[SEP]", "<sep>", "</s>", "||", "###", " | ")
}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")

# `None` is a cell that is absent or holds no plain value, which an empty text is not.
Cell = str | None


class Record(NamedTuple):
    number: int
    cells: Sequence[Cell]
    fault: str | None = None

    def cell(self, index: int | None) -> Cell:
        return self.cells[index] if index is not None and index < len(self.cells) else None

    def is_blank(self) -> bool:
        return bool(self.cells) and all(
            cell is not None and not cell.strip() for cell in self.cells
        )


class Table(Protocol):
    """A source in one format. Each iteration starts again from the first record.

    Attributes:
        format: For messages, such as "TSV".
        unit: What a record's number counts, such as "line" or "row".
        names: The columns' names, where the format keeps them apart from the records.
        may_have_header: Whether the first record may hold the names instead.
    """

    format: str
    unit: str
    names: list[str] | None
    may_have_header: bool

    def __iter__(self) -> Iterator[Record]: ...


def head_of(records: Iterable[Record]) -> list[Record]:
    head, size = [], 0
    for record in islice(records, HEAD_ROWS):
        head.append(record)
        size += sum(1 + len(cell or "") for cell in record.cells)
        if size > HEAD_CHARACTERS:
            break
    return head


def keys_of(rows: Iterable[object]) -> list:
    """Returns every key of the rows that are mappings, in the order first seen."""
    return list(dict.fromkeys(key for row in rows if isinstance(row, Mapping) for key in row))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def joint_of_two_texts(cells: Sequence[str]) -> str | None:
    """Names what stands in the middle of nearly every cell, if it is a usual way to join texts."""
    for joint, name in _JOINTS.items():
        if sum(cell.strip().count(joint) == 1 for cell in cells) > 0.9 * len(cells):
            return name
    return None


def list_as_cell(value: object) -> Cell:
    """A list of texts or of passages, as JSON. Any other value that is not plain is no cell."""
    items = value.tolist() if hasattr(value, "tolist") else value
    if not (isinstance(items, list | tuple) and items and isinstance(items[0], str | dict)):
        return None
    return json.dumps(items, ensure_ascii=False, default=str)


def as_cell(value: object, lists: bool = False) -> Cell:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return None
    if hasattr(value, "__len__"):
        return list_as_cell(value) if lists else None
    text = str(value)
    # How None and the missing values of NumPy and pandas print, to know them without an import.
    return "" if text in ("None", "nan", "NaN", "<NA>", "NaT") else text
