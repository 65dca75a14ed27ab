"""Splits the lines of a file that breaks RFC 4180, and tells a quoted field from a stray quote.

A quote opens a field only if a closing quote ends that field, with every quote between them
doubled. Two stray quotes can pass that test together, so a field must also not join up what are
plainly separate cells or rows of the file's shape.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, tee
from typing import NamedTuple

from re2_keras.data.formats.limits import MAX_LINE_CHARACTERS
from re2_keras.data.formats.rows import Row
from re2_keras.data.labels import clean_label, is_number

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
        for number, cells, *_ in split_lines(lines, self):
            yield Row(number, cells, TOO_WIDE if self._is_shifted(cells) else None)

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
    """A row's first line and its cells, with counts of the lines it took and the quotes it had."""

    number: int
    cells: list[str]
    lines: int = 1
    quoted: int = 0
    escaped: int = 0
    stray: int = 0


def split_lines(lines: Iterable[str], shape: Shape) -> Iterator[Split]:
    """Blank lines are not rows."""
    rest, number = iter(lines), 1
    while text := next(rest, ""):
        split = _split_alone(number, text, shape)
        if split.stray:
            rest, ahead, again = tee(rest, 3)
            joined = _split_fields(number, text, ahead, shape)
            taken = [text, *islice(again, joined.lines - 1)]
            if joined.lines > 1 and not _swallows_rows(joined, taken, shape):
                split, rest = joined, again
            del ahead, again  # or they would keep every later line in memory
        if len(split.cells) > 1 or text.strip():
            yield split
        number += split.lines


def _swallows_rows(split: Split, lines: list[str], shape: Shape) -> bool:
    rows = [_split_alone(0, line, shape).cells for line in lines]
    is_misfit = len(split.cells) != shape.width and shape.fits(rows[0])
    # It takes more to doubt a quoted field in a file that quotes properly elsewhere.
    whole = sum(map(shape.surely_fits if shape.escapes else shape.fits, rows))
    return shape.is_overrun_by(split.cells) or is_misfit or whole >= 2


def _split_alone(number: int, text: str, shape: Shape) -> Split:
    plain = text.rstrip("\r\n").split(shape.delimiter)
    if '"' not in text:
        return Split(number, plain)
    split = _split_fields(number, text, iter(()), shape)
    keeps_quotes = shape.literal and (split.stray or not split.escaped)
    joins_cells = len(split.cells) < shape.width or (
        shape.literal and len(split.cells) != shape.width and '""' not in text
    )
    if split.quoted and (keeps_quotes or joins_cells) and shape.fits(plain):
        return Split(number, plain, stray=split.quoted + split.stray)
    return split


def _split_fields(number: int, text: str, ahead: Iterator[str], shape: Shape) -> Split:
    """A quoted field may run on into the lines `ahead`."""
    fields, cells, lines = _field(shape.delimiter).finditer, [], 1
    position = quoted = escaped = stray = 0
    while True:
        found = next(fields(text, position))
        if found["unclosed"] and (more := _up_to_a_quote(ahead)):
            longer = next(fields(text[position:] + "".join(more)))
            if longer["quoted"] is not None:
                found, lines = longer, lines + len(more)
        if found["quoted"] is None:
            cells.append(found["bare"] if found["more"] else found["bare"].rstrip("\r\n"))
            stray += '"' in cells[-1]
        else:
            cells.append(found["quoted"].replace('""', '"'))
            quoted += 1
            escaped += '"' in cells[-1] or shape.delimiter in cells[-1]
        # Stray quotes on every line could otherwise chain the whole file into one row.
        if not found["more"] or (lines > 1 and shape.is_overrun_by(cells)):
            return Split(number, cells, lines, quoted, escaped, stray)
        text, position = found.string, found.end()


def _up_to_a_quote(ahead: Iterator[str]) -> list[str]:
    """The lines up to the first with a quote that is not doubled, if that is near enough."""
    lines, size = [], 0
    for line in islice(ahead, _MAX_FIELD_LINES):
        lines.append(line)
        if '"' in line.replace('""', "") or (size := size + len(line)) > MAX_LINE_CHARACTERS:
            break
    return lines


@cache
def _field(delimiter: str) -> re.Pattern[str]:
    """Matches anywhere. `unclosed` marks an opening quote that the text ends within."""
    padding, mark = "" if delimiter == "\t" else " *", re.escape(delimiter)
    inside = '(?:[^"]++|"")*+'
    quoted = rf'{padding}"(?P<quoted>{inside})"{padding}(?={mark}|[\r\n]*\Z)'
    bare = rf'(?=(?P<unclosed>{padding}"){inside}\Z)?(?P<bare>[^{mark}]*)'
    return re.compile(f"(?:{quoted}|{bare})(?P<more>{mark})?")
