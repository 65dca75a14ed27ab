"""Delimited files that are valid by RFC 4180, which the `csv` module reads with no guessing."""

import csv
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from re2_keras.data.formats.file import Line
from re2_keras.data.formats.limits import MAX_LINE_CHARACTERS
from re2_keras.data.formats.table import Record

# The limit is the process's, and its default of 128 KiB is below ours.
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))


class Dialect(NamedTuple):
    """With `backslashes`, a quote within quotes is `\\"`, as R and Spark write it."""

    delimiter: str
    backslashes: bool = False

    def records(self, lines: Iterable[Line]) -> Iterator[Record]:
        """Raises `csv.Error` at the first quote that the standard forbids."""
        taken: list[Line] = []

        def texts() -> Iterator[str]:
            for number, text in lines:
                taken.append(Line(number, text.replace('\\"', '""') if self.backslashes else text))
                yield taken[-1].text

        for cells in csv.reader(texts(), delimiter=self.delimiter, strict=True):
            written = "".join(line.text for line in taken)
            # `csv` lets a quote pass in a cell that is not quoted.
            if '"' in written and any('"' in c and _quoted(c) not in written for c in cells):
                raise csv.Error("a quote outside quotes")
            if len(cells) > 1 or written.strip():
                yield Record(taken[0].number, cells)
            taken.clear()

    def fits(self, lines: Iterable[Line], *, has_row_names: bool) -> bool:
        """Whether the whole file is valid, with rows of one width and at least two columns."""
        widths = (len(record.cells) for record in self.records(lines))
        try:
            first = next(widths, 0)
            return first > 1 and all(width == first + has_row_names for width in widths)
        except csv.Error:
            return False


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
