"""An xlsx workbook: the sheet that holds its table, a row at a time."""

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

from re2_keras.data import names
from re2_keras.data.formats import limits
from re2_keras.data.formats.file import DataFile
from re2_keras.data.formats.rows import ABSENT, FormulaError, Numeral, Row, Rows, head_of
from re2_keras.data.labels import listed
from re2_keras.errors import DataError

_BATCH_ROWS = 256
_MOST_ROWS_OF_NOTES = 50
_FORMULA, _ERROR, _TEXT_RESULT = "f", "e", "str"
# How Excel writes a control character, such as the CR of a line break.
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")


def workbook_rows(file: DataFile, wanted: str | None) -> Rows:
    book = _Workbook(file)
    named = [sheet for sheet in book.sheets if sheet.title.casefold() == (wanted or "").casefold()]
    visible = [sheet for sheet in book.sheets if sheet.sheet_state == "visible"]
    heads = {sheet: head for sheet in named or visible if (head := head_of(book.rows(sheet)))}
    if not heads:
        raise DataError(f"{file.name} is empty. Name a file that has rows of texts.")
    ranks = {sheet: _likeness_to_notes(sheet, heads) for sheet in heads}
    sheet, *rivals = (sheet for sheet in heads if ranks[sheet] == min(ranks.values()))
    # With one sheet to read, a name may be meant for another file of the run.
    if rivals or (wanted and len(heads) > 1):
        raise DataError(
            f"Several sheets of {file.name} hold a table: {listed(one.title for one in heads)}. "
            "Name one of those with --sheet, or save it in a file of its own."
        )
    width = max(len(row.values) for row in heads[sheet])

    def read() -> Iterator[Row]:
        # A sheet does not store the empty cells that end a row.
        for number, values, _ in book.rows(sheet):
            yield Row(number, [*values, *[None] * (width - len(values))])

    among = f" (one of {len(book.sheets)})" if len(book.sheets) > 1 else ""
    return Rows(f"xlsx sheet {sheet.title!r}{among}", "row", read, may_have_header=True)


def _likeness_to_notes(sheet: Any, heads: dict[Any, list[Row]]) -> tuple[bool, bool, bool]:
    """A short table beside a longer one of another kind explains it or sums it up."""
    head = heads[sheet]
    is_minor = len(head) <= _MOST_ROWS_OF_NOTES and any(
        len(other) > 2 * len(head) and other[0].values != head[0].values for other in heads.values()
    )
    is_narrow = all(sum(map(bool, row.cells)) < 2 for row in head)
    return names.key(sheet.title) in names.NOTES, is_minor, is_narrow


class _Workbook:
    def __init__(self, file: DataFile) -> None:
        self._file = file
        with file.open() as binary:
            self._content = binary.read()
        with self._parsing(), zipfile.ZipFile(io.BytesIO(self._content)) as archive:
            file.check_unpacked(sum(member.file_size for member in archive.infolist()))
            if not any(re.fullmatch(r"xl/[^/]+\.xml", name) for name in archive.namelist()):
                raise DataError(
                    f"{file.name} is a zip archive, but not an xlsx workbook. "
                    "Unpack it, or save it as xlsx or CSV."
                )
            self.sheets = self._load(data_only=False).worksheets

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        # openpyxl warns of each feature that it would lose on saving.
        with self._file.parsing("workbook"), warnings.catch_warnings(action="ignore"):
            yield

    def _load(self, *, data_only: bool) -> Any:
        content = io.BytesIO(self._content)
        return load_workbook(content, read_only=True, data_only=data_only, keep_links=False)

    @cached_property
    def _results(self) -> Any:
        """The workbook with each formula's saved result in its place."""
        return self._load(data_only=True)

    def rows(self, sheet: Any) -> Iterator[Row]:
        rows, size = self._filled_rows(sheet), 0
        while True:
            with self._parsing():
                batch = list(islice(rows, _BATCH_ROWS))
            if not batch:
                return
            # A text is stored once, however many cells hold it.
            size += sum(map(Row.size, batch))
            self._file.check_unpacked(size)
            yield from batch

    def _filled_rows(self, sheet: Any) -> Iterator[Row]:
        results = None
        for number, row in self._numbered_rows(sheet):
            saved = row
            if any(cell.data_type == _FORMULA for cell in row):
                results = results or self._numbered_rows(self._results[sheet.title])
                saved = next(cells for other, cells in results if other == number)
            values = list(map(_value, row, saved))
            while values and values[-1] in (None, ""):
                values.pop()
            if values:
                yield Row(number, values)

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


def _as_shown(number: float, form: str | None) -> float | Numeral:
    """For `00501` and `3.10`. A format that rounds is ignored, and a label stays `1`."""
    whole, _, decimals = (form or "").partition(".")
    if not whole or set(whole + decimals) != {"0"} or isinstance(number, int) == bool(decimals):
        return number
    shown = f"{number:.{len(decimals)}f}" if decimals else f"{number:0{len(whole)}d}"
    return Numeral(shown) if float(shown) == number else number


def _value(cell: Any, saved: Any) -> Any:
    value = saved.value
    if value is None:
        # A formula that no spreadsheet has computed yet has no value, which is not an empty text.
        return ABSENT if cell.data_type == _FORMULA and saved.data_type != _TEXT_RESULT else None
    if saved.data_type == _ERROR:
        return FormulaError(value)
    if isinstance(value, str):
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value)
    if type(value) in (int, float):
        return _as_shown(value, saved.number_format)
    return value.date() if isinstance(value, datetime) and value.time() == time() else value
