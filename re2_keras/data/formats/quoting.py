"""Splits the lines of a file that breaks RFC 4180, and tells a quoted field from a stray quote.

A quote opens a field only if a closing quote ends that field, with every quote between them
doubled. Two stray quotes can pass that test together, so a field must also not join up what are
plainly separate cells or rows of the file's layout.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from re2_keras.data.formats.file import Line
from re2_keras.data.formats.limits import MAX_LINE_CHARACTERS
from re2_keras.data.formats.table import Record, is_number
from re2_keras.data.labels import clean_label

_UP_TO_LONE_QUOTE = re.compile(r'(?:[^"]++|"")*+')
_MAX_FIELD_LINES = 10_000
_MOST_EXTRA_CELLS = 8

TOO_WIDE = "too many fields"


@dataclass(frozen=True)
class Layout:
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

    def records(self, lines: Iterable[Line]) -> Iterator[Record]:
        for number, split in split_lines(lines, self):
            yield Record(number, split.cells, TOO_WIDE if self._is_shifted(split.cells) else None)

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
    """A record's cells, with counts of the lines it took and the quotes it had."""

    cells: list[str]
    lines: int = 1
    quoted: int = 0
    escaped: int = 0
    stray: int = 0


class _Lookahead:
    def __init__(self, lines: Iterable[Line]) -> None:
        self._lines = iter(lines)
        self._ahead: deque[Line] = deque()

    def peek(self, offset: int) -> Line | None:
        while len(self._ahead) <= offset:
            line = next(self._lines, None)
            if line is None:
                return None
            self._ahead.append(line)
        return self._ahead[offset]

    def text(self, offset: int) -> str:
        line = self.peek(offset)
        return line.text if line else ""

    def advance(self, lines: int) -> None:
        for _ in range(lines):
            self._ahead.popleft()


def split_lines(lines: Iterable[Line], layout: Layout) -> Iterator[tuple[int, Split]]:
    """Yields each record with the number of its first line. Blank lines are not records."""
    ahead = _Lookahead(lines)
    while line := ahead.peek(0):
        split = _split_record(ahead, layout)
        ahead.advance(split.lines)
        if len(split.cells) > 1 or line.text.strip():
            yield line.number, split


def _split_record(ahead: _Lookahead, layout: Layout) -> Split:
    text = ahead.text(0)
    if '"' not in text:
        return Split(text.rstrip("\r\n").split(layout.delimiter))
    split = _split_fields(ahead, layout)
    if split.lines > 1 and not _swallows_rows(split, ahead, layout):
        return split
    return _split_alone(text, layout)


def _swallows_rows(split: Split, ahead: _Lookahead, layout: Layout) -> bool:
    if layout.is_overrun_by(split.cells):
        return True
    lines = [_split_alone(ahead.text(offset), layout).cells for offset in range(split.lines)]
    if len(split.cells) != layout.width and layout.fits(lines[0]):
        return True
    # It takes more to doubt a quoted field in a file that quotes properly elsewhere.
    return sum(map(layout.surely_fits if layout.escapes else layout.fits, lines)) >= 2


def _split_alone(text: str, layout: Layout) -> Split:
    split = _split_fields(_Lookahead([Line(0, text)]), layout)
    plain = text.rstrip("\r\n").split(layout.delimiter)
    keeps_quotes = layout.literal and (split.stray or not split.escaped)
    joins_cells = len(split.cells) < layout.width or (
        layout.literal and len(split.cells) != layout.width and '""' not in text
    )
    if split.quoted and (keeps_quotes or joins_cells) and layout.fits(plain):
        return Split(plain, stray=split.quoted + split.stray)
    return split


def _split_fields(ahead: _Lookahead, layout: Layout) -> Split:
    opening, closing, unquoted = _patterns(layout.delimiter)
    cells = []
    offset = position = quoted = escaped = stray = 0
    while True:
        start = opening.match(ahead.text(offset), position)
        if start and (found := _quoted_field(ahead, offset, start.end(), closing)):
            cell, offset, end = found
            quoted += 1
            escaped += '"' in cell or layout.delimiter in cell
        else:
            end = _always_match(unquoted, ahead.text(offset), position)
            cell = end["cell"] if end["more"] else end["cell"].rstrip("\r\n")
            stray += '"' in cell
        cells.append(cell)
        # Stray quotes on every line could otherwise chain the whole file into one record.
        if not end["more"] or (offset and layout.is_overrun_by(cells)):
            return Split(cells, offset + 1, quoted, escaped, stray)
        position = end.end()


def _quoted_field(
    ahead: _Lookahead, offset: int, position: int, closing: re.Pattern[str]
) -> tuple[str, int, re.Match[str]] | None:
    """Returns the field's text and where it closes, or `None` if it never properly does."""
    parts, size = [], 0
    for last in range(offset, offset + _MAX_FIELD_LINES):
        line = ahead.peek(last)
        if line is None or size > MAX_LINE_CHARACTERS:
            break
        inside = _always_match(_UP_TO_LONE_QUOTE, line.text, position)
        parts.append(inside[0])
        if inside.end() < len(line.text):
            end = closing.match(line.text, inside.end())
            return ("".join(parts).replace('""', '"'), last, end) if end else None
        position, size = 0, size + len(line.text)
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
