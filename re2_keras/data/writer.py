"""Writes results as JSON, Parquet, or a spreadsheet that is safe to open."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain, count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from re2_keras.data.columns.profile import PROBABILITY
from re2_keras.data.pair import Pair, as_utf8
from re2_keras.errors import DataError, UsageError
from re2_keras.utils.console import counted, say
from re2_keras.utils.files import PathLike, atomic_file
from re2_keras.utils.install import may_need_full_install

if TYPE_CHECKING:
    from re2_keras.results import Match

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")

FORMATS = "A .csv, .tsv, .jsonl, .parquet or .xlsx file."

Record = dict[str, Any]
Rows = Iterator[list[Any]]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_ROWS_PER_GROUP = 16_384
_XLSX_ROWS, _XLSX_CELL = 2**20, 32_767
# What XML cannot hold, and an underscore that would be taken for the start of such an escape.
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def guarded(text: str) -> str:
    if text.removeprefix("-").replace(".", "", 1).isdecimal():
        return text
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell


def match_record(pair: Pair, match: "Match", *, with_id: bool = False) -> dict[str, Any]:
    fields = {name: value for name, value in vars(match).items() if value is not None}
    identity = {"id": pair.id} if with_id else {}
    return {**identity, "text_a": pair.text_a, "text_b": pair.text_b, **fields}


def with_columns(record: Record, columns: Mapping[str, str | None]) -> Record:
    """Puts the input's `columns` first. One whose name is taken, as `label` is, gets `input_`."""
    taken = {*record, *(PROBABILITY + label for label in record.get("probabilities", ()))}
    taken.add("threshold")
    kept: Record = {}
    for own, cell in columns.items():
        name = own
        while name in taken or name in kept or (name != own and name in columns):
            name = f"input_{name}"
        kept[name] = cell
    return kept | record


def to_json(record: Mapping[str, Any]) -> str:
    line = json.dumps(record, ensure_ascii=False)
    # Escaped, a lone surrogate can be written and a Unicode line break cannot split the line.
    return line if line.isprintable() else json.dumps(record)


def check_destination(path: Path, inputs: Iterable[PathLike], as_json: bool = False) -> None:
    if path.is_file() and any(os.path.exists(file) and path.samefile(file) for file in inputs):
        raise UsageError(f"Writing {path} would replace the input. Name another file.")
    if path.suffix.lower() in (".xls", ".gz"):
        raise UsageError(f"Cannot write {path.suffix} files. Name {FORMATS.lower()}")
    if as_json and path.suffix.lower() in _BINARY:
        raise UsageError(f"{path} would hold JSON. Name a .json file, or do not ask for JSON.")
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file to write.")


def is_table_file(path: Path) -> bool:
    return path.suffix.lower() in (*_DELIMITERS, *_BINARY)


def write_records(
    records: Iterable[Record], path: Path, as_json: bool, *, as_array: bool = False
) -> int:
    """Returns how many were written."""
    written = count()
    records = (record for record, _ in zip(records, written, strict=False))
    suffix = "" if as_json or as_array else path.suffix.lower()
    with atomic_file(path) as draft:
        if suffix in _BINARY:
            _BINARY[suffix](_rows(records), draft)
        elif suffix in _DELIMITERS:
            _write_delimited(records, draft, _DELIMITERS[suffix])
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(json_pieces(records, as_array))
    return next(written)


def json_pieces(records: Iterable[Record], as_array: bool) -> Iterator[str]:
    """A line for each record, either way."""
    if not as_array:
        yield from (to_json(record) + "\n" for record in records)
        return
    yield "["
    for number, record in enumerate(records):
        yield (",\n" if number else "\n") + to_json(record)
    yield "\n]\n"


def _rows(records: Iterable[Record]) -> Rows:
    """The columns' names, and then each record's values."""
    names: list[str] = []
    for number, record in enumerate(records, start=1):
        cells: Record = {}
        for name, value in record.items():
            if isinstance(value, dict):
                cells |= {PROBABILITY + label: share for label, share in value.items()}
            else:
                cells[name] = value
        if not names:
            yield (names := list(cells))
        if len(cells) > len(names):
            raise DataError(
                f"Row {number:,} has more columns than the rows before it. Correct it, or write "
                "a .jsonl file."
            )
        yield [cells.get(name) for name in names]


def _write_delimited(records: Iterable[Record], path: Path, delimiter: str) -> None:
    # Programs read these columns by position, so the set of them is fixed.
    fixed = ({name: row[name] for name in row if name != "threshold"} for row in records)
    # Without a byte-order mark, Excel reads a CSV in the system's code page.
    encoding = "utf-8-sig" if delimiter == "," else "utf-8"
    changed = 0
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        table = csv.writer(file, delimiter=delimiter)
        for row in _rows(fixed):
            changed += sum(isinstance(value, str) and guarded(value) != value for value in row)
            table.writerow(map(_as_cell, row))
    if changed:
        say(
            f"A ' was put before {counted(changed, 'cell')} that a spreadsheet would take for a "
            "formula. A .parquet, .xlsx or .jsonl file keeps them exactly."
        )


def _as_cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.7g}"
    return guarded(value) if isinstance(value, str) else value


@may_need_full_install()
def _write_parquet(rows: Rows, path: Path) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    names, first = next(rows, []), list(islice(rows, 1))
    # Only a text can be missing.
    kinds = [{float: "float64", int: "int64"}.get(type(value), "string") for value in chain(*first)]
    schema = pa.schema(zip(map(_encodable, names), kinds, strict=True))
    rows = chain(first, rows)
    with ParquetWriter(path, schema) as file:
        while group := list(islice(rows, _ROWS_PER_GROUP)):
            columns = [list(map(_encodable, column)) for column in zip(*group, strict=True)]
            file.write_table(pa.table(columns, schema=schema))


def _write_workbook(rows: Rows, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("results")

    def as_cell(value: Any, number: int) -> Any:
        if not isinstance(value, str):
            return value
        text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", _encodable(value))
        if len(text) > _XLSX_CELL:
            raise _beyond_xlsx(f"{_XLSX_CELL:,} characters in a cell, and row {number:,} has more")
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # or "=1+1" would become a formula
        return cell

    with closing(sheet):
        for number, row in enumerate(rows):
            if number == _XLSX_ROWS:
                raise _beyond_xlsx(f"{_XLSX_ROWS:,} rows")
            sheet.append([as_cell(value, number) for value in row])
    workbook.save(path)


def _beyond_xlsx(limit: str) -> DataError:
    return DataError(f"An .xlsx file holds at most {limit}. Write a .parquet or .jsonl file.")


def _encodable(value: Any) -> Any:
    return as_utf8(value).decode() if isinstance(value, str) else value


_BINARY = {".parquet": _write_parquet, ".xlsx": _write_workbook}
