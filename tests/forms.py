"""Saves `(text_a, text_b, label)` rows in each form that the reader takes."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
from pyarrow import parquet

HEADER = ("text_a", "text_b", "label")


def as_csv(rows, delimiter=","):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([HEADER, *rows])
    return buffer.getvalue()


def as_objects(rows):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


def as_parquet(table):
    buffer = io.BytesIO()
    parquet.write_table(table, buffer)
    return buffer.getvalue()


def saved(workbook):
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def as_xlsx(rows):
    workbook = openpyxl.Workbook()
    for row in [HEADER, *rows]:
        workbook.active.append(row)
    return saved(workbook)


def _with_decimal_commas(rows):
    return [(a, b, "" if c is None else str(c).replace(".", ",")) for a, b, c in rows]


FORMS = {
    "csv": lambda rows: as_csv(rows).encode(),
    "tsv": lambda rows: as_csv(rows, "\t").encode("utf-8-sig"),
    "semicolons": lambda rows: as_csv(_with_decimal_commas(rows), ";").encode("cp1252"),
    "utf-16": lambda rows: as_csv(rows, "\t").encode("utf-16"),
    "utf-32": lambda rows: as_csv(rows).encode("utf-32-le"),
    "titled": lambda rows: f"Our pairs,,\n\n{as_csv(rows)}".encode(),
    "jsonl": lambda rows: "\n".join(map(json.dumps, as_objects(rows))).encode(),
    "json": lambda rows: json.dumps(as_objects(rows)).encode(),
    "json arrays": lambda rows: json.dumps([HEADER, *rows], ensure_ascii=False).encode("cp1252"),
    "json wrapped": lambda rows: json.dumps({"data": as_objects(rows)}, indent="\t").encode(),
    "json objects": lambda rows: "\n".join(
        json.dumps(o, indent=2) for o in as_objects(rows)
    ).encode(),
    "parquet": lambda rows: as_parquet(pa.Table.from_pylist(as_objects(rows))),
    "xlsx": as_xlsx,
}
