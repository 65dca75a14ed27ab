"""Splits the lines of a file that breaks RFC 4180, and tells a quoted field from a stray quote.

A quote opens a field only if a closing quote ends that field, with every quote between them
doubled. Two stray quotes can pass that test together, so a field must also not join up what are
plainly separate cells or rows of the file's shape.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from re2_keras.data.formats.limits import MAX_LINE_CHARACTERS
from re2_keras.data.formats.rows import Row
from re2_keras.data.labels import clean_label, is_number

_UP_TO_LONE_QUOTE = re.compile(r'(?:[^"]++|"")*+')
_MAX_FIELD_LINES = 10_000
_MOST_EXTRA_CELLS = 8

TOO_WIDE = "too many fields"


@dataclass(frozen=True)
class Shape:
    """What the rows of a file look like.

    Attributes:
        width: The usual number of cells; 0 while unknown, when any well-formed quoting is trusted.
        numbers: The columns that hold numbers.
        words: The columns that hold one of a few single words, with those words.
        padded: Whether a space usually follows the delimiter.
        escapes: Whether the file shows quoting that only a CSV writer produces.
        literal: Whether its quotes are mostly part of the texts.
    """

    delimiter: str
    width: int = 0
    numbers: tuple[int, ...] = ()
    words: Mapping[int, Set[str]] = field(default_factory=dict)
    padded: bool = False
    escapes: bool = False
    literal: bool = False

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        for number, split in split_lines(lines, self):
            yield Row(number, split.cells, TOO_WIDE if self._is_shifted(split.cells) else None)

    def _is_shifted(self, cells: list[str]) -> bool:
        """A delimiter in a text adds one cell. STS-B ends some rows with two, for their sources."""
        extra = sum(bool(cell.strip()) for cell in cells[self.width :])
        is_annotated = extra > 1 and self.delimiter == "\t" and self.surely_fits(cells)
        return extra > 0 and not is_annotated

    def fits(self, cells: list[str]) -> bool:
        """Whether the cells could be a whole row."""
        return (
            0 < self.width <= len(cells)
            and not self.splits_prose(cells)
            and all(is_number(clean_label(cells[index]) or "0") for index in self.numbers)
            and all(len(cells[index].split()) <= 1 for index in self.words)
        )

    def surely_fits(self, cells: list[str]) -> bool:
        """Whether the cells also have the numbers, or else the words, that a text hardly would."""
        if not (self.fits(cells) and (self.numbers or self.words)):
            return False
        if self.numbers:
            return all(cells[index].strip() for index in self.numbers)
        return all(cells[index].strip() in words for index, words in self.words.items())

    def is_overrun_by(self, cells: list[str]) -> bool:
        return 0 < self.width < len(cells) - _MOST_EXTRA_CELLS

    def splits_prose(self, cells: list[str]) -> bool:
        """A comma or semicolon with a space after it is punctuation."""
        if self.delimiter == "\t" or self.padded:
            return False
        return any(cell.startswith(" ") for cell in cells[1:])


class Split(NamedTuple):
    """A row's cells, with counts of the lines it took and the quotes it had."""

    cells: list[str]
    lines: int = 1
    quoted: int = 0
    escaped: int = 0
    stray: int = 0


class _Lookahead:
    def __init__(self, lines: Iterable[str]) -> None:
        self._lines, self.taken = iter(lines), deque[str]()

    def text(self, offset: int) -> str:
        """Empty after the last line."""
        while len(self.taken) <= offset:
            self.taken.append(next(self._lines, ""))
        return self.taken[offset]


def split_lines(lines: Iterable[str], shape: Shape) -> Iterator[tuple[int, Split]]:
    """Yields each row with the number of its first line. Blank lines are not rows."""
    ahead, number = _Lookahead(lines), 1
    while text := ahead.text(0):
        if '"' not in text:
            split = Split(text.rstrip("\r\n").split(shape.delimiter))
        elif (split := _split_fields(ahead, shape)).lines == 1 or _swallows_rows(
            split, ahead, shape
        ):
            split = _split_alone(text, shape)
        if len(split.cells) > 1 or text.strip():
            yield number, split
        for _ in range(split.lines):
            ahead.taken.popleft()
        number += split.lines


def _swallows_rows(split: Split, ahead: _Lookahead, shape: Shape) -> bool:
    if shape.is_overrun_by(split.cells):
        return True
    lines = [_split_alone(ahead.text(offset), shape).cells for offset in range(split.lines)]
    if len(split.cells) != shape.width and shape.fits(lines[0]):
        return True
    # It takes more to doubt a quoted field in a file that quotes properly elsewhere.
    return sum(map(shape.surely_fits if shape.escapes else shape.fits, lines)) >= 2


def _split_alone(text: str, shape: Shape) -> Split:
    split = _split_fields(_Lookahead([text]), shape)
    plain = text.rstrip("\r\n").split(shape.delimiter)
    keeps_quotes = shape.literal and (split.stray or not split.escaped)
    joins_cells = len(split.cells) < shape.width or (
        shape.literal and len(split.cells) != shape.width and '""' not in text
    )
    if split.quoted and (keeps_quotes or joins_cells) and shape.fits(plain):
        return Split(plain, stray=split.quoted + split.stray)
    return split


def _split_fields(ahead: _Lookahead, shape: Shape) -> Split:
    opening, closing, unquoted = _patterns(shape.delimiter)
    cells = []
    offset = position = quoted = escaped = stray = 0
    while True:
        start = opening.match(ahead.text(offset), position)
        if start and (found := _quoted_field(ahead, offset, start.end(), closing)):
            cell, offset, end = found
            quoted += 1
            escaped += '"' in cell or shape.delimiter in cell
        else:
            end = _always_match(unquoted, ahead.text(offset), position)
            cell = end["cell"] if end["more"] else end["cell"].rstrip("\r\n")
            stray += '"' in cell
        cells.append(cell)
        # Stray quotes on every line could otherwise chain the whole file into one row.
        if not end["more"] or (offset and shape.is_overrun_by(cells)):
            return Split(cells, offset + 1, quoted, escaped, stray)
        position = end.end()


def _quoted_field(
    ahead: _Lookahead, offset: int, position: int, closing: re.Pattern[str]
) -> tuple[str, int, re.Match[str]] | None:
    """Returns the field's text and where it closes, or `None` if it never properly does."""
    parts, size = [], 0
    for last in range(offset, offset + _MAX_FIELD_LINES):
        line = ahead.text(last)
        if not line or size > MAX_LINE_CHARACTERS:
            break
        inside = _always_match(_UP_TO_LONE_QUOTE, line, position)
        parts.append(inside[0])
        if inside.end() < len(line):
            end = closing.match(line, inside.end())
            return ("".join(parts).replace('""', '"'), last, end) if end else None
        position, size = 0, size + len(line)
    return None


def _always_match(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str]:
    match = pattern.match(text, position)
    assert match, "the pattern matches the empty text"
    return match


@cache
def _patterns(delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    padding = "" if delimiter == "\t" else " *"
    delimiter = re.escape(delimiter)
    return (
        re.compile(f'{padding}"'),
        re.compile(rf'"{padding}(?:(?P<more>{delimiter})|[\r\n]*\Z)'),
        re.compile(f"(?P<cell>[^{delimiter}]*)(?P<more>{delimiter})?"),
    )
