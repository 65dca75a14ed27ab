"""Writes results as JSON Lines, or as a table that is safe to open."""

import csv
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from re2_keras.data.columns.profile import PROBABILITY
from re2_keras.data.pair import Pair
from re2_keras.errors import UsageError
from re2_keras.utils.files import PathLike, atomic_file

if TYPE_CHECKING:
    from re2_keras.results import Match

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")

FORMATS = "A .csv, .tsv or .jsonl file."

Answers = Iterable[tuple[Pair, "Match"]]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}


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


def to_json(record: Mapping[str, Any]) -> str:
    line = json.dumps(record, ensure_ascii=False)
    # Escaped, a lone surrogate can be written and a Unicode line break cannot split the line.
    return line if line.isprintable() else json.dumps(record)


def check_destination(path: Path, inputs: Iterable[PathLike]) -> None:
    if path.exists() and any(os.path.exists(file) and path.samefile(file) for file in inputs):
        raise UsageError(f"Writing {path} would replace the input. Name another file.")
    if path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz"):
        raise UsageError(f"Cannot write {path.suffix} files. Name a .csv, .tsv or .jsonl file.")
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file to write.")


def write_predictions(answers: Answers, path: Path, as_json: bool, *, with_id: bool = False) -> int:
    records = (match_record(pair, match, with_id=with_id) for pair, match in answers)
    return write_records(records, path, as_json)


def write_records(records: Iterable[dict[str, Any]], path: Path, as_json: bool) -> int:
    """Returns how many were written."""
    delimiter = None if as_json else _DELIMITERS.get(path.suffix.lower())
    # Without a byte-order mark, Excel reads a CSV in the system's code page.
    encoding = "utf-8-sig" if delimiter == "," else "utf-8"
    count = 0
    with (
        atomic_file(path) as draft,
        draft.open("w", encoding=encoding, errors="replace", newline="") as file,
    ):
        table = csv.writer(file, delimiter=delimiter) if delimiter else None
        for count, record in enumerate(records, start=1):
            if table is None:
                file.write(to_json(record) + "\n")
                continue
            probabilities = record.pop("probabilities", {})
            record |= {PROBABILITY + name: value for name, value in probabilities.items()}
            if count == 1:
                table.writerow(record)
            table.writerow(map(_as_cell, record.values()))
    return count


def _as_cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.7g}"
    return guarded(value) if isinstance(value, str) else value
