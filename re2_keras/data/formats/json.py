"""JSON Lines and JSON arrays, read one row at a time, and objects that hold a whole table."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import IO, Any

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
_NO_SPACE = re.compile(r"[^\s\ufeff]")
_BLOCK_CHARACTERS = 65_536
# The decoder blames the start of a word such as `false` when the text ends inside it.
_LONGEST_TOKEN = 16

_OBJECT_START = re.compile(r'\s*\{\s*"[^\t]*\Z')
_NO_ROW = re.compile(r"\s*(#|//|\Z)")
_LAST_COMMA = re.compile(r",(?=\s*[}\]]\Z)")
_PROBE_LINES = 5
_FEW_COLUMNS = 20


def json_rows(file: TextFile) -> Rows | None:
    start, forms = file.start, (_ARRAY, _WRAPPED_ARRAY, _INDENTED_OBJECT, _ONE_LINE_OBJECT)
    is_lines = "\t" in start.lstrip().partition("\n")[0] or _SECOND_JSON_LINE.match(start)
    if is_lines or not any(form.match(start) for form in forms):
        return None
    return _rows(file, "JSON", "item", lambda: enumerate(_items(file), 1))


def json_lines_rows(file: TextFile, head: list[str]) -> Rows | None:
    def items() -> Iterator[tuple[int, object]]:
        for number, line in enumerate(file, 1):
            if _is_too_deep(line):
                raise _too_deep(file, number)
            if not _NO_ROW.match(line):
                yield number, _parse(line)

    is_json = _OBJECT_START.match(head[0]) or any(map(_is_row, map(_parse, head[:_PROBE_LINES])))
    return _rows(file, "JSON Lines", "line", items) if is_json else None


def _rows(
    file: TextFile, format: str, unit: str, items: Callable[[], Iterable[tuple[int, object]]]
) -> Rows:
    keys = Keys(file.name)

    def read() -> Iterator[Row]:
        for number, item in items():
            if isinstance(item, dict):
                yield Row(number, keys.values(item))
            elif isinstance(item, list) and not keys.names:
                yield Row(number, item)
            else:
                yield Row(number, (), "invalid JSON" if item is None else "a value that is no row")

    head_of(read())  # to learn the keys
    return Rows(format, unit, read, keys.names or None, may_have_header=not keys.names)


def _parse(line: str) -> object:
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(line)
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(_LAST_COMMA.sub("", line.rstrip().removesuffix(",")))
    return None


def _is_row(value: object) -> bool:
    if isinstance(value, list):
        return any(isinstance(cell, str) for cell in value)
    return isinstance(value, dict)


def _is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= limits.MAX_JSON_DEPTH:
        return False
    steps = (1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
    return any(depth > limits.MAX_JSON_DEPTH for depth in accumulate(steps))


def _too_deep(file: TextFile, line: int) -> DataError:
    problem = f"the JSON is nested more than {limits.MAX_JSON_DEPTH} deep, which is the limit"
    return file.error(line, f"{problem}. Make each row an object of texts and a label.")


def _items(file: TextFile) -> Iterator[object]:
    with file.open() as stream:
        scanner = _Scanner(file, stream)
        if scanner.peek() == "{":
            # It may hold the whole table, so the limit of a row does not apply.
            first = scanner.value(sys.maxsize)
            yield from [first] if scanner.peek() else _rows_in(first, file.name)
        while scanner.peek():
            is_array = scanner.take("[")
            while is_array and not scanner.take("]"):
                yield scanner.value(limits.MAX_LINE_CHARACTERS)
                if not scanner.take(",") and (found := scanner.peek()) != "]":
                    raise scanner.invalid("a comma is missing" if found else "it ends too early")
            if not is_array:
                yield scanner.value(limits.MAX_LINE_CHARACTERS)


class _Scanner:
    """Decodes one value at a time, and keeps only the text that is still to be decoded."""

    def __init__(self, file: TextFile, stream: IO[str]) -> None:
        self._file, self._stream = file, stream
        self._text, self._position, self._first_line = "", 0, 1

    def peek(self) -> str:
        """The next character that is no space, or nothing at the end."""
        while not (found := _NO_SPACE.search(self._text, self._position)):
            self._position = len(self._text)
            if not self._read_more(_BLOCK_CHARACTERS):
                return ""
        self._position = found.start()
        return found[0]

    def take(self, mark: str) -> bool:
        is_next = self.peek() == mark
        self._position += is_next
        return is_next

    def value(self, most_characters: int) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
                break
            except RecursionError:
                raise _too_deep(self._file, self._line()) from None
            except json.JSONDecodeError as error:
                read, left = len(self._text) - self._position, len(self._text) - error.pos
                is_cut = left < _LONGEST_TOKEN or error.msg.startswith("Unterminated")
                if is_cut and read > most_characters:
                    raise self._file.too_long(self._line(), "a row") from None
                # It doubles, so that a long row is decoded only a few times.
                more = min(max(read, _BLOCK_CHARACTERS), most_characters + 1 - read)
                if not (is_cut and self._read_more(more)):
                    self._position = error.pos
                    raise self.invalid(error.msg.removesuffix(" at").lower()) from None
        if _is_too_deep(self._text[self._position : end]):
            raise _too_deep(self._file, self._line())
        self._position = end
        return value

    def invalid(self, cause: str) -> DataError:
        advice = "Correct it there, or save the rows as JSON Lines."
        problem = f"this is not a JSON array of rows ({cause}). {advice}"
        return self._file.error(self._line(), problem)

    def _read_more(self, characters: int) -> bool:
        if more := self._stream.read(characters):
            self._first_line = self._line()
            self._text, self._position = self._text[self._position :] + more, 0
            self._file.check_decoded(self._text, self._first_line)
        return bool(more)

    def _line(self) -> int:
        return self._first_line + self._text.count("\n", 0, self._position)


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
