"""An xlsx workbook: the first visible sheet that holds a table and not notes, a row at a time."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from functools import cached_property
from itertools import islice
from typing import Any

from openpyxl import load_workbook

from re2_keras.data.formats import limits
from re2_keras.data.formats.file import DataFile
from re2_keras.data.formats.table import Cell, Record, head_of
from re2_keras.errors import DataError
from re2_keras.utils.console import say

_BATCH_ROWS = 256
_MOST_ROWS_OF_NOTES = 50
_NOTES = re.compile(
    r"(?i)read ?me|notes?|about|info|instructions?|guidelines?|legend|summary|.{0,4}(说明|备注)"
)
_FORMULA, _ERROR, _TEXT_RESULT = "f", "e", "str"
# How Excel writes a control character, such as the CR of a line break.
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")


class WorkbookTable:
    unit = "row"
    names: list[str] | None = None
    may_have_header = True

    def __init__(self, file: DataFile) -> None:
        self._file = file
        with file.open() as binary:
            self._content = binary.read()
        with self._parsing():
            self._check_archive()
            sheets = self._load(data_only=False).worksheets
        self._sheet, self._width = self._first_table(sheets)
        self.format = f"xlsx sheet {self._sheet.title!r}"
        if len(sheets) > 1:
            self.format += f" (one of {len(sheets)})"

    def __iter__(self) -> Iterator[Record]:
        # A sheet does not store the empty cells that end a row.
        for number, cells, _ in self._records(self._sheet):
            yield Record(number, [*cells, *[""] * (self._width - len(cells))])

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        # openpyxl warns of each feature that it would lose on saving.
        with self._file.parsing("workbook"), warnings.catch_warnings(action="ignore"):
            yield

    def _check_archive(self) -> None:
        with zipfile.ZipFile(io.BytesIO(self._content)) as archive:
            self._file.check_unpacked(sum(member.file_size for member in archive.infolist()))
            if not any(re.fullmatch(r"xl/[^/]+\.xml", name) for name in archive.namelist()):
                raise DataError(
                    f"{self._file.name} is a zip archive, but not an xlsx workbook. "
                    "Unpack it, or save it as xlsx or CSV."
                )

    def _load(self, *, data_only: bool) -> Any:
        content = io.BytesIO(self._content)
        return load_workbook(content, read_only=True, data_only=data_only, keep_links=False)

    @cached_property
    def _results(self) -> Any:
        """The workbook with each formula's saved result in its place."""
        return self._load(data_only=True)

    def _first_table(self, sheets: list[Any]) -> tuple[Any, int]:
        heads = {s: head_of(self._records(s)) for s in sheets if s.sheet_state == "visible"}
        tables = {
            sheet: head
            for sheet, head in heads.items()
            if any(sum(cell != "" for cell in record.cells) > 1 for record in head)
        }
        if not tables:
            raise DataError(
                f"No sheet of {self._file.name} has two columns. Put two texts on each row, "
                "each in a cell of its own."
            )
        chosen = min(tables, key=lambda s: (_has_notes_title(s), _is_minor(tables[s], tables)))
        if others := ", ".join(repr(sheet.title) for sheet in tables if sheet is not chosen):
            say(
                f"Warning: sheet {chosen.title!r} of {self._file.name} is read, and not {others}. "
                "To read another, save it in a file of its own."
            )
        return chosen, max(len(record.cells) for record in tables[chosen])

    def _records(self, sheet: Any) -> Iterator[Record]:
        records, size = self._filled_rows(sheet), 0
        while True:
            with self._parsing():
                batch = list(islice(records, _BATCH_ROWS))
            if not batch:
                return
            # A text is stored once, however many cells hold it.
            size += sum(1 + len(cell or "") for record in batch for cell in record.cells)
            self._file.check_unpacked(size)
            yield from batch

    def _filled_rows(self, sheet: Any) -> Iterator[Record]:
        results = None
        for number, row in self._numbered_rows(sheet):
            if any(cell.data_type == _FORMULA for cell in row):
                results = results or self._numbered_rows(self._results[sheet.title])
                saved = next(cells for other, cells in results if other == number)
                cells = list(map(_result, row, saved))
            else:
                cells = list(map(_text, row))
            while cells and cells[-1] == "":
                cells.pop()
            if cells:
                yield Record(number, cells)

    def _numbered_rows(self, sheet: Any) -> Iterator[tuple[int, Any]]:
        # Some writers state a size that leaves rows out.
        sheet.reset_dimensions()
        for number, row in enumerate(sheet.iter_rows(), 1):
            if number > limits.MAX_SHEET_ROWS:
                raise DataError(
                    f"{self._file.name} has more than {limits.MAX_SHEET_ROWS:,} rows in a sheet, "
                    "which is the limit. Save the rows as CSV or Parquet."
                )
            if row:
                yield number, row


def _has_notes_title(sheet: Any) -> bool:
    return _NOTES.fullmatch(sheet.title.strip()) is not None


def _is_minor(head: list[Record], tables: dict[Any, list[Record]]) -> bool:
    """A short table beside a longer one of another kind explains it or sums it up."""
    return len(head) <= _MOST_ROWS_OF_NOTES and any(
        len(other) > 2 * len(head) and other[0].cells != head[0].cells for other in tables.values()
    )


def _result(cell: Any, saved: Any) -> Cell:
    """A formula that no spreadsheet has computed yet has no value, which is not an empty text."""
    has_result = saved.value is not None or saved.data_type == _TEXT_RESULT
    return _text(saved) if has_result or cell.data_type != _FORMULA else None


def _text(cell: Any) -> Cell:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == _ERROR:
        return None
    if isinstance(value, str):
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
