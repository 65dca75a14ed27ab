"""TSV and CSV: by the standard where a file follows it, else by the layout of its head."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice
from statistics import fmean, median_low

from re2_keras.data.formats.file import Line, TextFile
from re2_keras.data.formats.quoting import Layout, Split, split_lines
from re2_keras.data.formats.standard_csv import Dialect
from re2_keras.data.formats.table import HEAD_ROWS, MOST_TITLE_ROWS, Record, is_number
from re2_keras.data.labels import clean_label
from re2_keras.errors import DataError

# A tie goes to the earlier one, as it is the less likely to be part of a text.
_FORMATS = {"\t": "TSV", ";": "CSV with semicolons", ",": "CSV", "|": "CSV with bars"}
_EXCEL_HINT = re.compile(r'"?sep=([^\w\s"]|\t)"?[\s,;]*', re.IGNORECASE)
_NAME = re.compile(r"(?![\d ])[\w?#-]*( [\w?]+){0,2}")
_FEW_WORDS = 10


class DelimitedTable:
    unit = "line"
    names: list[str] | None = None
    may_have_header = True

    def __init__(self, file: TextFile, head: list[Line]) -> None:
        self.file = file
        hint = _EXCEL_HINT.fullmatch(head[0].text)
        self._lines_before = head[0].number if hint else 0
        head = head[1:] if hint else head
        delimiters = [hint[1]] if hint else _likeliest_first(head[:HEAD_ROWS])
        self._reading = self._standard_dialect(head, delimiters) or _layout(head, delimiters[0])
        self.delimiter = delimiter = self._reading.delimiter
        self._has_row_names = _has_row_names(head, delimiter)
        self.format = _FORMATS.get(delimiter, f"CSV with {delimiter!r}")

    def __iter__(self) -> Iterator[Record]:
        records = self._reading.records(self._lines())
        try:
            if self._has_row_names:
                yield from (Record(r.number, ["", *r.cells]) for r in islice(records, 1))
            yield from records
        except csv.Error:
            raise DataError(f"{self.file.name} changed while it was read. Try again.") from None

    def _lines(self) -> Iterator[Line]:
        return islice(self.file, self._lines_before, None)

    def _standard_dialect(self, head: list[Line], delimiters: list[str]) -> Dialect | None:
        for delimiter in delimiters:
            # Each line of a ragged TSV may have one comma, but hardly without a space after it.
            if delimiter == delimiters[0] or f"{delimiter} " not in head[0].text:
                has_row_names = _has_row_names(head, delimiter)
                for dialect in (Dialect(delimiter), Dialect(delimiter, backslashes=True)):
                    if dialect.fits(self._lines(), has_row_names=has_row_names):
                        return dialect
        return None


def _likeliest_first(head: list[Line]) -> list[str]:
    return sorted(_FORMATS, key=lambda delimiter: -_plausibility(head, delimiter))


def _has_row_names(head: list[Line], delimiter: str) -> bool:
    """R starts each row with a name of its own, and gives that column no cell in the header."""
    records = split_lines(head[:HEAD_ROWS], Layout(delimiter))
    header, *rows = [split.cells for _, split in records] or [[]]
    if len(header) < 2 or not rows or any(map(is_number, header)):
        return False
    # The head may end within a row, and the rest of that row then looks like further ones.
    named = [row for row in rows if len(row) == len(header) + 1]
    # A comma in a text adds a cell as well, but does not leave quotes or ids before it.
    is_quoted = all(re.match(f'"[^"]*"{re.escape(delimiter)}"', text) for _, text in head[:2])
    is_numbered = all(row[0].isdecimal() for row in named)
    return (
        len({row[0] for row in named}) >= 0.9 * len(rows)
        and any(row[-1] for row in named)
        and (is_quoted or (is_numbered and not header[0].lower().endswith("id")))
    )


def _layout(head: list[Line], delimiter: str) -> Layout:
    head = _below_titles(head, delimiter)
    # Splitting needs a layout and a layout needs splits, so a rough one is refined.
    rough = _learn_layout(_rough_splits(head, delimiter), delimiter)
    return _learn_layout(_splits(head, rough), delimiter)


def _below_titles(head: list[Line], delimiter: str) -> list[Line]:
    """Leaves out the first lines if they have too few cells to say anything about the layout."""
    splits = list(split_lines(head[:HEAD_ROWS], Layout(delimiter)))
    filled = [sum(bool(cell.strip()) for cell in split.cells) for _, split in splits]
    enough = min(3, median_low(filled[len(filled) // 2 :] or [0]))
    starts = zip(splits, filled[: MOST_TITLE_ROWS + 1], strict=False)
    first = next((number for (number, _), count in starts if count >= enough), 0)
    return list(dropwhile(lambda line: line.number < first, head))


def _splits(lines: list[Line], layout: Layout) -> list[Split]:
    return [split for _, split in split_lines(lines, layout)]


def _rough_splits(head: list[Line], delimiter: str) -> list[Split]:
    """Takes each line for a row if that gives a regular table, and else trusts every quote."""
    trusting = Layout(delimiter)
    if delimiter == "\t":
        alone = [Split(text.rstrip("\r\n").split("\t")) for _, text in head if text.strip("\r\n")]
    else:
        alone = [split for line in head for split in _splits([line], trusting)]
    widths = {len(split.cells) for split in alone}
    is_regular = len(alone) > 1 and len(widths) == 1 and min(widths) > 2
    return alone if is_regular else _splits(head, trusting)


def _plausibility(head: list[Line], delimiter: str) -> float:
    layout = Layout(delimiter)
    splits = _splits(head, layout)
    width = _usual_width(splits)

    def credit(split: Split) -> float:
        if len(split.cells) < 2:
            return 0
        is_ragged = delimiter != "\t" and len(split.cells) != width
        return 1 - 0.4 * layout.splits_prose(split.cells) - 0.2 * (is_ragged + bool(split.stray))

    return fmean(map(credit, splits))


def _learn_layout(splits: list[Split], delimiter: str) -> Layout:
    width = _usual_width(splits)
    rows = [split.cells for split in splits[:HEAD_ROWS] if len(split.cells) == width]
    # The first row may be a header.
    columns = [_filled(column) for column in zip(*rows[1:], strict=True)]
    spanning = sum(s.lines > 1 and len(s.cells) == width for s in splits)
    stray = sum(bool(split.stray) for split in splits)
    return Layout(
        delimiter,
        width,
        numbers=tuple(i for i, cells in enumerate(columns) if cells and all(map(is_number, cells))),
        words={i: set(cells) for i, cells in enumerate(columns) if _is_few_words(cells)},
        padded=2 * sum(row[-1].startswith(" ") for row in rows) > len(rows),
        escapes=spanning > max(1, stray)
        or any(s.escaped and s.lines == 1 and len(s.cells) == width for s in splits),
        literal=delimiter == "\t" and stray > sum(bool(split.quoted) for split in splits),
    )


def _usual_width(splits: list[Split]) -> int:
    widths = Counter(len(split.cells) for split in splits if len(split.cells) > 1)
    if not widths:
        return 2
    first = next(split.cells for split in splits if len(split.cells) > 1)
    commonest, most = widths.most_common(1)[0]
    if len(first) > commonest:
        # A header may name columns that most rows leave out. Any other wider row has split a text.
        return len(first) if all(map(_NAME.fullmatch, first)) else commonest
    # Where the first row is one of many like it, wider rows are those with extra fields.
    return len(first) if 4 * widths[len(first)] >= most else commonest


def _filled(cells: tuple[str, ...]) -> list[str]:
    return [label for cell in cells if (label := clean_label(cell))]


def _is_few_words(cells: list[str]) -> bool:
    distinct = set(cells)
    is_few = 0 < len(distinct) <= min(_FEW_WORDS, len(cells) // 2)
    return is_few and not any(" " in cell or is_number(cell) for cell in distinct)
