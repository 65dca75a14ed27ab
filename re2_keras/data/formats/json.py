"""JSON Lines and JSON arrays, read one row at a time, and objects that hold a whole table."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import cast

from re2_keras.data.formats import limits
from re2_keras.data.formats.file import Line, TextFile
from re2_keras.data.formats.json_objects import rows_in
from re2_keras.data.formats.table import (
    HEAD_CHARACTERS,
    HEAD_ROWS,
    Cell,
    Record,
    keys_of,
    list_as_cell,
)
from re2_keras.errors import DataError

# Numbers keep their spelling, and NaN is a missing value.
DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)

_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)

_FIRST_ROW = r'(?=\s*(\{\s*["}]|\[\s*(["\[]|[\w.-]+\s*,)))'
_ARRAY = re.compile(rf"\s*\[({_FIRST_ROW}|(?=\s*\]\s*\Z))")
_WRAPPED_ARRAY = re.compile(rf'\s*\{{\s*"[^"]*"\s*:\s*\[{_FIRST_ROW}')
_INDENTED_OBJECT = re.compile(r'\s*\{([ \t]*[\r\n]\s*"|\s*"[^\n]*:\s*[\[{]\s*\n)')
_ONE_LINE_OBJECT = re.compile(r'\s*\{\s*"(?=.*:\s*[\[{])[^\r\n]*+\s*\Z')
_SECOND_JSON_LINE = re.compile(r"\s*\S[^\n]*\}\s*\n\{")
_SPACE = re.compile(r"[\s\ufeff]*")
# The decoder blames the start of a word such as `false` when the text ends inside it.
_LONGEST_TOKEN = 16

_OBJECT_START = re.compile(r'\s*\{\s*"[^\t]*\Z')
_NO_ROW = re.compile(r"\s*(#|//|\Z)")
_LAST_COMMA = re.compile(r",(?=\s*[}\]]\Z)")
_PROBE_LINES = 5


def is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= limits.MAX_JSON_DEPTH:
        return False
    steps = (1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
    return any(depth > limits.MAX_JSON_DEPTH for depth in accumulate(steps))


def too_deep(name: str, line: int) -> DataError:
    return DataError(
        f"{name}, line {line}: the JSON is nested more than {limits.MAX_JSON_DEPTH} deep, which "
        "is the limit. Make each row an object of texts and a label."
    )


def json_record(number: int, row: object, names: Sequence[str] | None, lists: bool) -> Record:
    if names and isinstance(row, dict):
        return Record(number, [_cell(row.get(name, []), lists) for name in names])
    if not names and isinstance(row, list):
        return Record(number, [_cell(value, lists) for value in row])
    return Record(number, (), "a value that is no row")


def _cell(value: object, lists: bool) -> Cell:
    if isinstance(value, bool):
        return json.dumps(value)
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return list_as_cell(value) if lists else None


def is_json(start: str) -> bool:
    if "\t" in start.lstrip().partition("\n")[0] or _SECOND_JSON_LINE.match(start):
        return False
    forms = (_ARRAY, _WRAPPED_ARRAY, _INDENTED_OBJECT, _ONE_LINE_OBJECT)
    return any(form.match(start) for form in forms)


class JsonTable:
    format = "JSON"
    unit = "item"

    def __init__(self, file: TextFile, lists: bool = False) -> None:
        self._file, self._lists = file, lists
        self.names: list[str] | None = keys_of(self._first_rows()) or None
        self.may_have_header = self.names is None

    def __iter__(self) -> Iterator[Record]:
        rows = _Scanner(self._file).rows()
        return (
            json_record(number, row, self.names, self._lists) for number, row in enumerate(rows, 1)
        )

    def _first_rows(self) -> Iterator[object]:
        size = 0
        for number, row in enumerate(_Scanner(self._file).rows(), 1):
            yield row
            size += len(str(row))
            if number == HEAD_ROWS or size > HEAD_CHARACTERS:
                return


class _Scanner:
    """Decodes one row at a time, and keeps only the text that is still to be decoded."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._blocks = file.blocks()
        self._text = ""
        self._position = self._lines_dropped = 0
        self._most_characters = limits.MAX_LINE_CHARACTERS

    def rows(self) -> Iterator[object]:
        if self._peek() == "{":
            # It may hold the whole table, so the limit of a row does not apply.
            self._most_characters = sys.maxsize
            first = cast(dict, self._value())
            self._most_characters = limits.MAX_LINE_CHARACTERS
            yield from [first] if self._peek() else rows_in(first, self._file.name)
        while start := self._peek():
            yield from self._array() if start == "[" else [self._value()]

    def _array(self) -> Iterator[object]:
        self._expect("[")
        while self._peek() != "]":
            yield self._value()
            if self._peek() != "]":
                self._expect(",")
        self._expect("]")

    def _expect(self, mark: str) -> None:
        if (found := self._peek()) != mark:
            cause = f"expected {mark!r} but found {found!r}" if found else "it ends too early"
            raise self._invalid(cause, self._position)
        self._position += 1

    def _peek(self) -> str:
        while True:
            space = _SPACE.match(self._text, self._position)
            self._position = space.end() if space else self._position
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def _value(self) -> object:
        self._peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._position)
            except RecursionError:
                raise too_deep(self._file.name, self._line(self._position)) from None
            except json.JSONDecodeError as error:
                left = len(self._text) - error.pos
                is_cut = left < _LONGEST_TOKEN or error.msg.startswith("Unterminated")
                failure = self._invalid(error.msg.removesuffix(" at").lower(), error.pos)
                if not (is_cut and self._read_more()):
                    raise failure from None
            else:
                if is_too_deep(self._text[self._position : end]):
                    raise too_deep(self._file.name, self._line(self._position))
                self._position = end
                return value

    def _read_more(self) -> bool:
        """At least doubles what is left, so that a long row is decoded only a few times."""
        self._lines_dropped += self._text.count("\n", 0, self._position)
        self._text, self._position = self._text[self._position :], 0
        if (left := len(self._text)) > self._most_characters:
            raise DataError(
                f"{self._file.name}, line {self._line(0)}: a row is longer than "
                f"{limits.MAX_LINE_CHARACTERS:,} characters. Give each pair an object of its own."
            )
        for block in self._blocks:
            self._text += block
            if len(self._text) > min(2 * left, self._most_characters):
                break
        return len(self._text) > left

    def _line(self, position: int) -> int:
        return self._lines_dropped + self._text.count("\n", 0, position) + 1

    def _invalid(self, cause: str, position: int) -> DataError:
        return DataError(
            f"{self._file.name}, line {self._line(position)}: this is not a JSON array of rows "
            f"({cause}). Correct it there, or save the rows as JSON Lines."
        )


def is_json_lines(head: list[Line]) -> bool:
    rows = (_parse(line.text) for line in head[:_PROBE_LINES])
    return bool(_OBJECT_START.match(head[0].text)) or any(map(_is_row, rows))


class JsonLinesTable:
    format = "JSON Lines"
    unit = "line"

    def __init__(self, file: TextFile, head: list[Line], lists: bool = False) -> None:
        self._file, self._lists = file, lists
        self.names: list[str] | None = keys_of(_parse(t) for _, t in head[:HEAD_ROWS]) or None
        self.may_have_header = self.names is None

    def __iter__(self) -> Iterator[Record]:
        return (self._record(line) for line in self._file if not _NO_ROW.match(line.text))

    def _record(self, line: Line) -> Record:
        if is_too_deep(line.text):
            raise too_deep(self._file.name, line.number)
        row = _parse(line.text)
        if row is None:
            return Record(line.number, (), "invalid JSON")
        return json_record(line.number, row, self.names, self._lists)


def _parse(text: str) -> object:
    try:
        return DECODER.decode(_LAST_COMMA.sub("", text.rstrip().removesuffix(",")))
    except (ValueError, RecursionError):
        return None


def _is_row(value: object) -> bool:
    if isinstance(value, list):
        return any(isinstance(cell, str) for cell in value)
    return isinstance(value, dict)
