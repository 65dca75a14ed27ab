"""TSV and CSV: by the standard where a file follows it, else by the shape of its first rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, product, starmap
from statistics import fmean, median_low
from typing import NamedTuple

from re2_keras.data import names
from re2_keras.data.formats.file import TextFile
from re2_keras.data.formats.limits import MAX_LINE_CHARACTERS
from re2_keras.data.formats.quoting import Shape, Split, split_lines
from re2_keras.data.formats.rows import HEAD_ROWS, MOST_TITLE_ROWS, Row, Rows, head_of
from re2_keras.data.labels import clean_label, is_number
from re2_keras.errors import DataError

# The limit is the process's, and its default of 128 KiB is below ours.
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))

# A tie goes to the earlier one, as it is the less likely to be part of a text.
_FORMATS = {"\t": "TSV", ";": "CSV with semicolons", ",": "CSV", "|": "CSV with bars"}
_EXCEL_HINT = re.compile(r'"?sep=([^\w\s"]|\t)"?[\s,;]*', re.IGNORECASE)
_NAME = re.compile(r"(?![\d ])[\w?#-]*( [\w?]+){0,2}")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_FEW_WORDS = 10


def delimited_rows(file: TextFile, *, may_be_lines: bool) -> Rows:
    """With `may_be_lines`, commas that only cut some sentences are punctuation."""
    hint = _EXCEL_HINT.fullmatch(file.head[0])
    head = file.head[1:] if hint else file.head

    def lines() -> Iterable[str]:
        return ("\n" if line == hint[0] else line for line in file) if hint else file

    likeliest = sorted(_FORMATS, key=lambda mark: -_plausibility(head[:HEAD_ROWS], mark))
    delimiters = [hint[1]] if hint else likeliest
    # Each line of a ragged TSV may have one comma, but hardly without a space after it.
    tried = [one for one in delimiters if one == delimiters[0] or f"{one} " not in head[0]]
    dialects = starmap(_Dialect, product(tried, (False, True)))
    standard = next((dialect for dialect in dialects if dialect.fits(lines(), head)), None)
    delimiter = standard.delimiter if standard else delimiters[0]
    is_padded, has_row_names = _is_padded(head, delimiter), _has_row_names(head, delimiter)
    splitter = standard or _shape(head, delimiter, is_padded)

    def read() -> Iterator[Row]:
        rows = splitter.rows(lines())
        if is_padded:
            rows = (row._replace(values=[cell.lstrip(" ") for cell in row.values]) for row in rows)
        try:
            if has_row_names:
                yield from (Row(row.number, ["", *row.values]) for row in islice(rows, 1))
            yield from rows
        except csv.Error:
            raise DataError(f"{file.name} changed while it was read. Try again.") from None

    is_prose = may_be_lines and not hint and not _has_columns(head_of(read()), delimiter, is_padded)
    # A table of one column stays one, since a quoted text of it may have several lines.
    if is_prose and any(len(row.values) > 1 for row in read()):
        return Rows("a text a line", "line", lambda: _whole_lines(file), may_have_header=True)
    format = _FORMATS.get(delimiter, f"CSV with {delimiter!r}")
    return Rows(format, "line", read, may_have_header=True, is_delimited=True)


class _Dialect(NamedTuple):
    """RFC 4180. With `backslashes`, a quote within quotes is `\\"`, as R and Spark write it."""

    delimiter: str
    backslashes: bool

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        """Raises `csv.Error` at the first quote that the standard forbids."""
        taken, number = list[str](), 1

        def texts() -> Iterator[str]:
            for line in lines:
                taken.append(line.replace('\\"', '""') if self.backslashes else line)
                yield taken[-1]

        for cells in csv.reader(texts(), delimiter=self.delimiter, strict=True):
            written = "".join(taken)
            # `csv` lets a quote pass in a cell that is not quoted.
            quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells if '"' in cell)
            if '"' in written and not all(cell in written for cell in quoted):
                raise csv.Error("a quote outside quotes")
            if len(cells) > 1 or written.strip():
                yield Row(number, cells)
            number += len(taken)
            taken.clear()

    def fits(self, lines: Iterable[str], head: list[str]) -> bool:
        """Whether the whole file is valid, with rows of one width and at least two columns."""
        widths = (len(row.values) for row in self.rows(lines))
        try:
            if (first := next(widths, 0)) < 2:
                return False
            usual = first + _has_row_names(head, self.delimiter)
            return all(width == usual for width in widths)
        except csv.Error:
            return False


def _is_padded(head: list[str], delimiter: str) -> bool:
    """Whether a space follows every delimiter that no quote follows, on nearly all lines."""
    lines = (
        _QUOTED.sub('"', line).replace(f'{delimiter}"', "").rstrip() + " "
        for line in head[:HEAD_ROWS]
    )
    spaced = [x.count(delimiter) == x.count(f"{delimiter} ") for x in lines if delimiter in x[:-2]]
    return delimiter != "\t" and sum(spaced) > 0.9 * len(spaced)


def _has_columns(head: list[Row], delimiter: str, is_padded: bool) -> bool:
    cut = [row.values for row in head if len(row.values) > 1]
    if not cut:
        return False
    width, count = Counter(map(len, cut)).most_common(1)[0]
    start = next(at for at, row in enumerate(head) if len(row.values) == width)
    is_regular = start <= MOST_TITLE_ROWS and count >= 0.8 * (len(head) - start)
    top = (row.cells for row in head[: MOST_TITLE_ROWS + 1 if is_regular and count > 1 else 1])
    if any(len(cells) > 1 and names.has_usual(cells) for cells in top):
        return True
    if 2 * len(cut) <= len(head) or names.has_usual(head[0].cells):
        return False
    if delimiter == "\t" or not is_regular:
        return delimiter == "\t"
    if not is_padded and 2 * sum(cells[-1].startswith(" ") for cells in cut) <= len(cut):
        return True
    # A space after the comma is punctuation, unless a row of names or a column of labels shows.
    has_names = all(map(_NAME.fullmatch, first := head[start].cells))
    has_labels = 2 * len({cells[-1] for cells in cut}) <= len(cut)
    return has_labels or (has_names and (width > 2 or "_" in "".join(first)))


def _whole_lines(file: TextFile) -> Iterator[Row]:
    for number, line in enumerate(file, 1):
        if text := line.strip():
            quoted = _QUOTED.fullmatch(text)
            yield Row(number, [quoted[1].replace('""', '"') if quoted else text])


def _has_row_names(head: list[str], delimiter: str) -> bool:
    """R starts each row with a name of its own, and gives that column no cell in the header."""
    header, *rows = [split.cells for split in _trusting(head[:HEAD_ROWS], delimiter)] or [[]]
    if len(header) < 2 or not rows or any(map(is_number, header)):
        return False
    # The head may end within a row, and the rest of that row then looks like further ones.
    named = [row for row in rows if len(row) == len(header) + 1]
    # A comma in a text adds a cell as well, but does not leave quotes or ids before it.
    is_quoted = all(re.match(f'"[^"]*"{re.escape(delimiter)}"', text) for text in head[:2])
    is_numbered = all(row[0].isdecimal() for row in named)
    return (
        len({row[0] for row in named}) >= 0.9 * len(rows)
        and any(row[-1] for row in named)
        and (is_quoted or (is_numbered and not header[0].lower().endswith("id")))
    )


def _trusting(lines: list[str], delimiter: str) -> list[Split]:
    """With no shape to go by, any well-formed quoting holds."""
    return list(split_lines(lines, Shape(delimiter)))


def _shape(head: list[str], delimiter: str, padded: bool) -> Shape:
    """Splitting needs a shape and a shape needs splits, so a rough one is refined."""
    top = _trusting(head[:HEAD_ROWS], delimiter)
    filled = [sum(bool(cell.strip()) for cell in split.cells) for split in top]
    # Title lines have too few cells to say anything about it.
    enough = min(3, median_low(filled[len(filled) // 2 :] or [0]))
    starts = zip(top, filled[: MOST_TITLE_ROWS + 1], strict=False)
    head = head[next((split.number - 1 for split, count in starts if count >= enough), 0) :]
    if delimiter == "\t":
        alone = [Split(0, text.rstrip("\r\n").split("\t")) for text in head if text.strip("\r\n")]
    else:
        alone = [split for line in head for split in _trusting([line], delimiter)]
    # At first, each line is taken for a row if that gives a regular table.
    widths = {len(split.cells) for split in alone}
    is_regular = len(alone) > 1 and len(widths) == 1 and min(widths) > 2
    rough = _learn_shape(alone if is_regular else _trusting(head, delimiter), delimiter, padded)
    return _learn_shape(list(split_lines(head, rough)), delimiter, padded)


def _plausibility(head: list[str], delimiter: str) -> float:
    shape, splits = Shape(delimiter), _trusting(head, delimiter)
    width = _usual_width(splits)

    def credit(split: Split) -> float:
        if len(split.cells) < 2:
            return 0
        is_ragged = delimiter != "\t" and len(split.cells) != width
        return 1 - 0.4 * shape.splits_prose(split.cells) - 0.2 * (is_ragged + bool(split.stray))

    return fmean(map(credit, splits)) if splits else 0


def _learn_shape(splits: list[Split], delimiter: str, padded: bool) -> Shape:
    width = _usual_width(splits)
    rows = [split.cells for split in splits[:HEAD_ROWS] if len(split.cells) == width]
    # The first row may be a header.
    columns = [list(filter(None, map(clean_label, cells))) for cells in zip(*rows[1:], strict=True)]
    spanning = sum(s.lines > 1 and len(s.cells) == width for s in splits)
    stray = sum(bool(split.stray) for split in splits)
    return Shape(
        delimiter,
        width,
        numbers=tuple(i for i, cells in enumerate(columns) if cells and all(map(is_number, cells))),
        words={i: set(cells) for i, cells in enumerate(columns) if _is_few_words(cells)},
        padded=padded,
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


def _is_few_words(cells: list[str]) -> bool:
    distinct = set(cells)
    is_few = 0 < len(distinct) <= min(_FEW_WORDS, len(cells) // 2)
    return is_few and not any(" " in cell or is_number(cell) for cell in distinct)
