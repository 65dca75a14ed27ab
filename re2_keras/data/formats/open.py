"""Tells a source's format from its content."""

import os
import re
from collections.abc import Iterable
from typing import Any

from re2_keras.data.formats.delimited import DelimitedTable
from re2_keras.data.formats.encoding import check_encoding_name, find_encoding
from re2_keras.data.formats.file import DataFile, TextFile
from re2_keras.data.formats.json import JsonLinesTable, JsonTable, is_json, is_json_lines
from re2_keras.data.formats.memory import table_of
from re2_keras.data.formats.table import Table
from re2_keras.errors import DataError
from re2_keras.utils.install import may_need_full_install

# A path, a table in memory, or an iterable of (a, b[, label[, group]]) rows or of dicts.
Source = str | os.PathLike[str] | Iterable[Any]

_PARQUET = b"PAR1\x15"
_ZIP = b"PK\x03\x04"
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    rb"\x1f\x8b": "gzipped twice",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "an archive other than gzip",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"%PDF-\d": "a PDF",
    rb"SQLite format 3\0": "an SQLite database",
    rb"ARROW1\0": "an Arrow file",
    rb"(?i)\s*<(!doctype html|html|\?xml)[^\t,]*\n": "a web page or XML",
}
_ID = r"(?=\S*\d)[\w.:/#-]+"
_TREC_LINES = {
    rf"{_ID}\s+Q?0\s+{_ID}\s+-?\d+": "a TREC qrels file",
    rf"{_ID}\s+Q0\s+{_ID}\s+\d+\s+\S+\s+\S+": "a TREC run",
}


def name_of(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the given rows"


def open_table(
    source: Source, encoding: str | None, *, lists: bool = False
) -> tuple[Table, list[str]]:
    """Returns the table, and its encoding and packing where it has them.

    Args:
        lists: Whether a list of texts is a cell, which holds it as JSON.
    """
    if not isinstance(source, str | os.PathLike):
        rows = table_of(source)
        rows.lists = lists
        return rows, []
    if encoding:
        check_encoding_name(encoding)
    file = DataFile(name_of(source))
    packing = ["gzipped"] if file.is_gzipped else []
    if table := _binary_table(file, lists):
        return table, packing
    text = TextFile(file, find_encoding(file, encoding))
    return _text_table(text, lists), [text.encoding, *packing]


@may_need_full_install()
def _binary_table(file: DataFile, lists: bool) -> Table | None:
    # Each of these libraries takes longer to import than a small text file takes to read.
    if file.start.startswith(_PARQUET):
        from re2_keras.data.formats.parquet import ParquetTable

        return ParquetTable(file, lists)
    if file.start.startswith(_ZIP):
        from re2_keras.data.formats.workbook import WorkbookTable

        return WorkbookTable(file)
    for signature, kind in _OTHER_FORMATS.items():
        if re.match(signature, file.start):
            raise DataError(
                f"{file.name} is {kind}. Unpack it or save it as TSV, CSV, JSON, Parquet or xlsx."
            )
    return None


def _text_table(file: TextFile, lists: bool) -> Table:
    if is_json(file.start):
        return JsonTable(file, lists)
    head = file.head()
    for line, kind in _TREC_LINES.items():
        if all(re.fullmatch(line, text.strip(), re.ASCII) for _, text in head if text.strip()):
            raise DataError(
                f"{file.name} is {kind}, with the ids of queries and documents but no texts. "
                "Join it with both, so that each row has a query, a document and a label."
            )
    return JsonLinesTable(file, head, lists) if is_json_lines(head) else DelimitedTable(file, head)
