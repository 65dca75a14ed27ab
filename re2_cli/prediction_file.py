"""Writes predictions as JSON Lines, or as a table that a spreadsheet opens safely."""

import csv
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from re2_cli.output import match_record, print_match, to_json
from re2_core.atomic import PathLike, atomic_file
from re2_core.console import say
from re2_core.errors import UsageError
from re2_core.formulas import guarded
from re2_core.pairs.column_names import PROBABILITY
from re2_core.pairs.pair import Pair

if TYPE_CHECKING:
    from re2_core.results import Match

FORMATS = "A .csv, .tsv or .jsonl file."

Answers = Iterable[tuple[Pair, "Match"]]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def check_destination(path: Path, inputs: Iterable[PathLike]) -> None:
    if path.exists() and any(os.path.exists(file) and path.samefile(file) for file in inputs):
        raise UsageError(f"Writing {path} would replace the input. Name another file.")
    if path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz"):
        raise UsageError(f"Cannot write {path.suffix} files. Name a .csv, .tsv or .jsonl file.")
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file to write.")


def deliver(answers: Answers, output: Path | None, as_json: bool, *, with_id: bool) -> None:
    """To the file if there is one, and else to standard output."""
    if output is None:
        for pair, match in answers:
            print_match(pair, match, as_json, with_id=with_id)
    else:
        count = write_predictions(answers, output, as_json, with_id=with_id)
        say(f"Wrote {count:,} results to {output}.")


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
