"""TSV and CSV: learns the delimiter and the layout from the head of the file."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice
from statistics import fmean, median_low

from re2_keras.data.formats.file import Line, TextFile
from re2_keras.data.formats.quoting import Layout, Split, split_lines, split_records
from re2_keras.data.formats.table import HEAD_ROWS, MOST_TITLE_ROWS, Record, is_number
from re2_keras.data.labels import clean_label

# A tie goes to the earlier one, as it is the less likely to be part of a text.
_FORMATS = {"\t": "TSV", ";": "CSV with semicolons", ",": "CSV", "|": "CSV with bars"}
_EXCEL_HINT = re.compile(r'"?sep=([^\w\s"]|\t)"?[\s,;]*', re.IGNORECASE)
_FEW_WORDS = 10


class DelimitedTable:
    unit = "line"
    names: list[str] | None = None
    may_have_header = True

    def __init__(self, file: TextFile, head: list[Line]) -> None:
        self._file = file
        hint = _EXCEL_HINT.fullmatch(head[0].text)
        self._lines_before = head[0].number if hint else 0
        if hint:
            delimiter, head = hint[1], head[1:]
        else:
            delimiter = max(_FORMATS, key=lambda each: _plausibility(head[:HEAD_ROWS], each))
        self.format = _FORMATS.get(delimiter, f"CSV with {delimiter!r}")
        head = _below_titles(head, delimiter)
        # Splitting needs a layout and a layout needs splits, so a rough one is refined.
        rough = _learn_layout(_rough_splits(head, delimiter), delimiter)
        self._layout = _learn_layout(_splits(head, rough), delimiter)

    def __iter__(self) -> Iterator[Record]:
        return split_records(islice(self._file, self._lines_before, None), self._layout)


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
    return Layout(
        delimiter,
        width,
        numbers=tuple(i for i, cells in enumerate(columns) if cells and all(map(is_number, cells))),
        words={i: set(cells) for i, cells in enumerate(columns) if _is_few_words(cells)},
        padded=2 * sum(row[-1].startswith(" ") for row in rows) > len(rows),
        escapes=any(s.escaped and s.lines == 1 and len(s.cells) == width for s in splits),
        literal=delimiter == "\t"
        and sum(bool(split.stray) for split in splits) > sum(bool(s.quoted) for s in splits),
    )


def _usual_width(splits: list[Split]) -> int:
    widths = Counter(len(split.cells) for split in splits if len(split.cells) > 1)
    if not widths:
        return 2
    # Where the first row is one of many like it, wider rows are those with extra fields.
    first, (commonest, most) = next(iter(widths)), widths.most_common(1)[0]
    return first if 4 * widths[first] >= most else commonest


def _filled(cells: tuple[str, ...]) -> list[str]:
    return [label for cell in cells if (label := clean_label(cell))]


def _is_few_words(cells: list[str]) -> bool:
    distinct = set(cells)
    is_few = 0 < len(distinct) <= min(_FEW_WORDS, len(cells) // 2)
    return is_few and not any(" " in cell or is_number(cell) for cell in distinct)
