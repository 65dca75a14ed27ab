"""Tells a source's format from its content."""

import os
import re
from typing import Any

from re2_keras.data.formats import memory
from re2_keras.data.formats.delimited import delimited_rows
from re2_keras.data.formats.file import DataFile, TextFile
from re2_keras.data.formats.json import json_rows
from re2_keras.data.formats.rows import Rows
from re2_keras.data.pair import ReadOptions, Source, name_of
from re2_keras.errors import DataError
from re2_keras.utils.install import may_need_full_install

_PARQUET = b"PAR1\x15"
_ZIP = b"PK\x03\x04"
_OTHER_FILES = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    rb"\x1f\x8b": "gzipped twice",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "an archive other than gzip",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"%PDF-\d": "a PDF",
    rb"SQLite format 3\0": "an SQLite database",
    rb"ARROW1\0": "an Arrow file",
}
_COMMENTS = r"(?:\s*+(?:[#%].*+|---))*+\s*+"
_RASA = re.compile(rf"{_COMMENTS}(?:\w+:.*+\n(?:[\s#-].*+\n|\n)*+)*?nlu:")
_YAML_BLOCK = r"([\w-]+: .*\n\s*){0,5}([a-z_-]+:\s*\n(  |- )|- \w+: .*\n  \w+:)"
_ID = r"(?=\S*\d)[\w.:/#-]+"
_NO_TEXTS = "with the ids of queries and documents but no texts"
_MARKUP = {
    r"(?i)\s*<(!doctype html|html|\?xml)[^\t,]*\n": "a web page or XML",
    r"(.*\n){0,5}?TY  - [A-Z]+\s": "a bibliography in RIS",
    r"\s*PMID- \d": "a bibliography from PubMed",
    rf"{_COMMENTS}@[A-Za-z]+\s*\{{": "a bibliography in BibTeX",
    r"\s*BEGIN:V(CARD|CALENDAR)": "a vCard or a calendar",
    r"\{\\rtf|\s*\\documentclass": "a document in RTF or LaTeX",
    r"\s*## intent:": "Rasa's earlier Markdown",
    rf"{_COMMENTS}{_YAML_BLOCK}": "YAML, but not Rasa's training data",
    rf"(?a)\s*{_ID}\s+Q?0[ \t]+{_ID}[ \t]+-?\d+[ \r]*(\n|\Z)": f"a TREC qrels file, {_NO_TEXTS}",
    rf"(?a)\s*{_ID}\s+Q0\s+{_ID}\s+\d+\s+\S+\s+\S+\s": f"a TREC run, {_NO_TEXTS}",
}


def open_rows(source: Source, options: ReadOptions, *, single_texts: bool = False) -> Rows:
    """With `single_texts`, a row need not have cells: it may be a text, or a whole line."""
    if not isinstance(source, str | os.PathLike):
        return memory.memory_rows(source, may_be_texts=single_texts)
    file = DataFile(name_of(source))
    if (rows := _binary_rows(file, options)) is None:
        text = TextFile(file, options.encoding)
        rows = _text_rows(text, single_texts)
        rows.storage = [text.encoding]
    rows.storage = [*rows.storage, "gzipped"] if file.is_gzipped else rows.storage
    return rows


@may_need_full_install()
def _binary_rows(file: DataFile, options: ReadOptions) -> Rows | None:
    # Each of these libraries takes longer to import than a small text file takes to read.
    if file.start.startswith(_PARQUET):
        from re2_keras.data.formats.parquet import parquet_rows

        return parquet_rows(file)
    if file.start.startswith(_ZIP):
        from re2_keras.data.formats.workbook import workbook_rows

        return workbook_rows(file, options.sheet)
    _refuse_others(file.name, file.start, _OTHER_FILES)
    return None


def _text_rows(file: TextFile, single_texts: bool) -> Rows:
    if _RASA.match(file.start):
        from re2_keras.data.formats.rasa import rasa_rows

        return rasa_rows(file)
    _refuse_others(file.name, file.start, _MARKUP)
    return json_rows(file) or delimited_rows(file, may_be_lines=single_texts)


def _refuse_others(name: str, start: Any, kinds: dict[Any, str]) -> None:
    for signature, kind in kinds.items():
        if re.match(signature, start):
            raise DataError(
                f"{name} is {kind}. Put its texts in a table: TSV, CSV, JSON, Parquet or xlsx."
            )
