"""JSON Lines and JSON arrays, read one row at a time, and objects that hold a whole table."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, chain, islice
from typing import Any

from re2_keras.data.formats import limits
from re2_keras.data.formats.file import TextFile
from re2_keras.data.formats.rows import Keys, Numeral, Row, Rows, head_of
from re2_keras.data.labels import listed
from re2_keras.errors import DataError

_DECODER = json.JSONDecoder(
    parse_int=Numeral, parse_float=Numeral, parse_constant=lambda _: None, strict=False
)

_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)

_FIRST_ROW = r'(?=\s*(\{\s*["}]|\[\s*(["\[]|[\w.-]+\s*,)))'
_ARRAY = re.compile(rf"\s*\[({_FIRST_ROW}|(?=\s*\]\s*\Z))")
_WRAPPED_ARRAY = re.compile(rf'\s*\{{\s*"[^"]*"\s*:\s*\[{_FIRST_ROW}')
_INDENTED_OBJECT = re.compile(r'\s*\{([ \t]*[\r\n]\s*"|\s*"[^\n]*:\s*[\[{]\s*\n)')
_ONE_LINE_OBJECT = re.compile(r'\s*\{\s*"(?=.*:\s*[\[{])[^\r\n]*+\s*\Z')
_SECOND_JSON_LINE = re.compile(r"\s*\S[^\n]*\}\s*\n\{")
# Before a value: spaces, a comma, a Markdown fence and comments.
_GAP = re.compile(r"(?:[\s\ufeff,]|```\w*|(?:#|//).*\n)*+")
_BLOCK_CHARACTERS = 65_536
# The decoder blames the start of a word such as `false` when the text ends inside it.
_LONGEST_TOKEN = 16

_OBJECT_START = re.compile(r'\s*\{\s*"[^\t]*\Z')
_NO_ROW = re.compile(r"\s*(#|//|\Z)")
_LAST_COMMA = re.compile(r",(?=\s*[}\]]\Z)")
_PROBE_LINES = 5
_FEW_COLUMNS = 20


def json_rows(file: TextFile) -> Rows | None:
    start = _GAP.sub("", file.start, count=1)
    forms = (_ARRAY, _WRAPPED_ARRAY, _INDENTED_OBJECT, _ONE_LINE_OBJECT)
    is_lines = "\t" in start.partition("\n")[0] or _SECOND_JSON_LINE.match(start)
    if not is_lines and any(form.match(start) for form in forms):
        format, unit, items = "JSON", "item", _items
    elif _OBJECT_START.match(file.head[0]) or any(map(_is_row, file.head[:_PROBE_LINES])):
        format, unit, items = "JSON Lines", "line", _lines
    else:
        return None
    keys = Keys(file.name)

    def read() -> Iterator[Row]:
        for number, item in items(file):
            if isinstance(item, dict):
                yield Row(number, keys.values(item))
            elif isinstance(item, list) and not keys.names:
                yield Row(number, item)
            else:
                yield Row(number, (), "invalid JSON" if item is None else "a value that is no row")

    head_of(read())  # to learn the keys
    return Rows(format, unit, read, keys.names or None, may_have_header=not keys.names)


def _lines(file: TextFile) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(file, 1):
        _check_depth(file, number, line)
        if not _NO_ROW.match(line):
            yield number, _parse(line)


def _parse(line: str) -> object:
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(line)
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(_LAST_COMMA.sub("", line.rstrip().removesuffix(",")))
    return None


def _is_row(line: str) -> bool:
    if isinstance(value := _parse(line), list):
        return any(isinstance(cell, str) for cell in value)
    return isinstance(value, dict)


def _check_depth(file: TextFile, line: int, text: str) -> None:
    if text.count("[") + text.count("{") > (most := limits.MAX_JSON_DEPTH):
        steps = (1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
        if any(depth > most for depth in accumulate(steps)):
            problem = f"the JSON is nested more than {most} deep, which is the limit"
            raise file.error(line, f"{problem}. Make each row an object of texts and a label.")


def _items(file: TextFile) -> Iterator[tuple[int, object]]:
    first = list(islice(values := _values(file), 2))
    is_document = len(first) == 1 and _GAP.sub("", file.start, count=1).startswith("{")
    return enumerate(_rows_in(first[0], file.name) if is_document else chain(first, values), 1)


def _values(file: TextFile) -> Iterator[Any]:
    """The items of an array, and any values beside it. It keeps only what is yet to be decoded."""
    text, end, line, in_array = "", 0, 1, False
    with file.open() as stream:
        while True:
            start = next(_GAP.finditer(text, end)).end()
            line += text.count("\n", end, start)
            if text.startswith("]" if in_array else "[", start):
                end, in_array = start + 1, not in_array
                continue
            try:
                value, end = _DECODER.raw_decode(text, start)
            except RecursionError:
                _check_depth(file, line, text[start:])
                raise
            except json.JSONDecodeError as error:
                is_cut = len(text) - error.pos < _LONGEST_TOKEN or "Unterminated" in error.msg
                text, end = text[start:], 0
                # Outside an array, an object may hold the whole table.
                if is_cut and in_array and len(text) > limits.MAX_LINE_CHARACTERS:
                    raise file.too_long(line, "a row") from None
                # It doubles, so that a long row is decoded only a few times.
                if is_cut and (more := stream.read(max(len(text), _BLOCK_CHARACTERS))):
                    file.check_decoded(text := text + more, line)
                    continue
                if not (text or in_array):
                    return
                cause = error.msg.removesuffix(" at").lower() if text else "it ends too early"
                raise file.error(
                    line + text.count("\n", 0, error.pos - start),
                    f"this is not a JSON array of rows ({cause}). Correct it there, or save the "
                    "rows as JSON Lines.",
                ) from None
            _check_depth(file, line, text[start:end])
            line += text.count("\n", start, end)
            yield value


def _rows_in(document: dict[str, Any], name: str) -> Iterable[object]:
    """Of pandas's orients, or an array under a key. Any other object is itself the only row."""
    values = list(document.values())
    tables = [key for key, value in document.items() if _is_rows(value)]
    if "data" in tables and isinstance(names := document.get("columns"), list):
        return (_named(names, row) for row in document["data"])
    if all(isinstance(value, dict) for value in values):
        return _nested_rows(document, name)
    if len(values) - len(tables) > 1 and all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise DataError(
                f"The columns of {name} differ in length. Give each a value for every row."
            )
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    if not any(document[key] for key in tables):
        return [] if tables and not any(isinstance(v, str) for v in values) else [document]
    if len(tables) > 1:
        raise DataError(
            f"{name} holds several tables: {listed(tables)}. Save each in a file of its own."
        )
    return document[tables[0]]


def _is_rows(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict | list) for row in value)


def _named(names: list, row: object) -> object:
    if isinstance(row, list) and len(row) == len(set(map(str, names))) == len(names):
        return dict(zip(map(str, names), row, strict=True))
    return row


def _nested_rows(outer: dict[str, dict], name: str) -> Iterable[object]:
    """pandas writes `{column: {index: cell}}` by default, and the reverse for "index"."""
    inner = dict.fromkeys(key for value in outer.values() for key in value)
    outer_counts, are_columns = (all(map(str.isdecimal, keys)) for keys in (outer, inner))
    if inner and outer_counts == are_columns:
        if max(len(outer), len(inner)) <= _FEW_COLUMNS:
            raise DataError(
                f"{name} is an object of objects, whose keys could name either rows or columns. "
                'Save it as an array of rows; in pandas, with orient="records".'
            )
        are_columns = len(inner) > len(outer)
    if not are_columns:
        return outer.values()
    return ({key: cells[at] for key, cells in outer.items() if at in cells} for at in inner)
