"""Writes results as JSON, Parquet, or a spreadsheet that is safe to open."""

import csv
import json
import math
import os
import pickle
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from re2_keras.data.formats.rows import ABSENT, Numeral, as_text, plain
from re2_keras.data.names import PROBABILITY
from re2_keras.data.pair import Pair, as_utf8
from re2_keras.errors import DataError, UsageError
from re2_keras.utils.console import counted, say
from re2_keras.utils.files import PathLike, atomic_file
from re2_keras.utils.install import may_need_full_install

if TYPE_CHECKING:
    from re2_keras.results import Match

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_PADDING = re.compile(r"(?<![^-])(?<![eE]-)0+(?=\d)")

FORMATS = "A .csv, .tsv, .json, .jsonl, .parquet or .xlsx file."

Record = dict[str, Any]
Rows = Iterator[list[Any]]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_AS_UTF8 = json.JSONEncoder(ensure_ascii=False, default=str).encode
_AS_ASCII = json.JSONEncoder(default=str).encode
_ROWS_PER_GROUP = 16_384
_XLSX_ROWS, _XLSX_CELL = 2**20, 32_767
# What XML cannot hold, and an underscore that would be taken for the start of such an escape.
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def guarded(text: str) -> str:
    if _NEGATIVE_NUMBER.fullmatch(text):
        return text
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell


def match_record(pair: Pair, match: "Match", *, with_id: bool = False) -> dict[str, Any]:
    fields = {name: value for name, value in vars(match).items() if value is not None}
    fields.pop("window", None)
    identity = {"id": pair.id} if with_id else {}
    return {**identity, "text_a": pair.text_a, "text_b": pair.text_b, **fields}


def with_columns(record: Record, columns: Mapping[str, Any]) -> Record:
    """Puts the input's `columns` first. One whose name is taken, as `label` is, gets `input_`."""
    taken = {*record, *(PROBABILITY + label for label in record.get("probabilities", ()))}
    taken |= {"threshold", "probabilities"}
    kept: Record = {}
    for own, cell in columns.items():
        name = own
        while name in taken or name in kept or (name != own and name in columns):
            name = f"input_{name}"
        kept[name] = _exact(cell)
    return kept | record


def to_json(record: object) -> str:
    line = _json(record, _AS_UTF8)
    # Escaped, a lone surrogate can be written and a Unicode line break cannot split the line.
    return line if line.isprintable() else _json(record, _AS_ASCII)


def _json(value: Any, encode: Callable[[object], str]) -> str:
    """As `json.dumps` does, but a number keeps its spelling, and an absent key stays absent."""
    value = _exact(value.as_py()) if hasattr(value, "as_py") else value
    if isinstance(value, dict):
        members = (
            f"{encode(str(k))}: {_json(v, encode)}" for k, v in value.items() if v is not ABSENT
        )
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(_json(item, encode) for item in value)}]"
    return _PADDING.sub("", str(value)) if isinstance(value, Numeral | Decimal) else encode(value)


def _exact(value: Any) -> Any:
    """The user's own number, which unlike a score is never rounded."""
    if not isinstance(value, float):
        return value
    return Numeral(as_text(value)) if math.isfinite(value) else None


def _text(value: Any) -> str | None:
    """For a file that has no type for the value."""
    if (value := plain(value)) is None or value is ABSENT:
        return None
    if isinstance(value, list | dict | bool):
        return to_json(value)
    return as_utf8(as_text(value) or str(value)).decode()


def _typed(value: Any) -> Any:
    if isinstance(value, Numeral | list | dict):
        return json.loads(to_json(value))
    return _text(value) if value is ABSENT or isinstance(value, str) else value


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
    records: Iterable[Record],
    path: Path,
    as_json: bool,
    *,
    as_array: bool = False,
    flag: str | None = None,
) -> int:
    """Returns how many were written. A CSV or TSV has the column `flag` only if it is ever true."""
    written = count()
    records = (record for record, _ in zip(records, written, strict=False))
    suffix = "" if as_json or as_array else path.suffix.lower()
    with atomic_file(path) as draft:
        if suffix in _BINARY:
            _BINARY[suffix](_rows(records), draft)
        elif suffix in _DELIMITERS:
            _write_delimited(records, draft, _DELIMITERS[suffix], flag)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(json_pieces(records, as_array or path.suffix.lower() == ".json"))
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
    for record in records:
        cells: Record = {}
        for name, value in record.items():
            if name == "probabilities":
                cells |= {PROBABILITY + label: share for label, share in value.items()}
            else:
                cells[name] = value
        if not names:
            yield (names := list(cells))
        yield [cells.get(name) for name in names]


def _write_delimited(
    records: Iterable[Record], path: Path, delimiter: str, flag: str | None
) -> None:
    flags, lengths = bytearray(), []

    # Programs read these columns by position, so a further one may only come last.
    def fixed(record: Record) -> Record:
        flags.append(bool(flag and record.get(flag)))
        return {name: record[name] for name in record if name not in ("threshold", flag)}

    # Without a byte-order mark, Excel reads a CSV in the system's code page.
    encoding = "utf-8-sig" if delimiter == "," else "utf-8"
    changed = 0
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        table = csv.writer(file, delimiter=delimiter)
        for row in _rows(map(fixed, records)):
            cells = [f"{x:.7g}" if isinstance(x, float) else _text(x) or "" for x in row]
            lengths.append(table.writerow(safe := list(map(guarded, cells))))
            changed += sum(map(str.__ne__, cells, safe))
    if any(flags):
        with (
            atomic_file(path) as draft,
            path.open(encoding=encoding, newline="") as written,
            draft.open("w", encoding=encoding, newline="") as file,
        ):
            for length, cell in zip(lengths, [flag, *map(to_json, map(bool, flags))], strict=True):
                file.write(f"{written.read(length)[:-2]}{delimiter}{cell}\r\n")
    if changed:
        say(
            f"A ' was put before {counted(changed, 'cell')} that a spreadsheet would take for a "
            "formula. A .parquet, .xlsx or .jsonl file keeps them exactly."
        )


@may_need_full_install()
def _write_parquet(rows: Rows, path: Path) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    def array(values: Sequence[Any]) -> Any:
        try:
            return pa.array(list(map(_typed, values)))
        except (pa.ArrowException, OverflowError, UnicodeError):
            # Values of several types share a column only as text.
            return pa.array(list(map(_text, values)), "string")

    names, schemas = list(map(_text, next(rows, []))), []
    # A column's type is known only after its last row, so the groups wait in a file of our own.
    with tempfile.TemporaryFile() as waiting:
        while some := list(islice(rows, _ROWS_PER_GROUP)):
            pickle.dump(group := pa.table([*map(array, zip(*some, strict=True))], names), waiting)
            schemas.append(group.schema)
        waiting.seek(0)
        try:
            found = pa.unify_schemas([pa.schema([]), *schemas], promote_options="permissive")
            schema = pa.schema((f.name, "string" if f.type == pa.null() else f.type) for f in found)
            with ParquetWriter(path, schema) as file:
                for _ in schemas:
                    file.write_table(pickle.load(waiting).cast(schema))
        except pa.ArrowException as error:
            raise DataError(f"Parquet cannot hold a column ({error}). Write JSON.") from None


def _write_workbook(rows: Rows, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("results")

    def as_cell(value: Any, number: int) -> Any:
        if _fits_a_cell(typed := _typed(plain(value))):
            return typed
        text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", _text(value) or "")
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


def _fits_a_cell(value: Any) -> bool:
    """Excel keeps 15 digits of a number, and no time zone."""
    if isinstance(value, datetime | time):
        return value.tzinfo is None
    is_short = isinstance(value, int) and abs(value) < 10**15
    return is_short or value is None or isinstance(value, float | Decimal | date | timedelta)


_BINARY = {".parquet": _write_parquet, ".xlsx": _write_workbook}
