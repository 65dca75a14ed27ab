"""A file with one text a line, whose commas and semicolons are punctuation."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from re2_keras.data.formats.file import TextFile
from re2_keras.data.formats.table import Record

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


class LinesTable:
    format = "a text a line"
    unit = "line"
    names: list[str] | None = None
    may_have_header = True

    def __init__(self, file: TextFile) -> None:
        self._file = file

    def __iter__(self) -> Iterator[Record]:
        for number, line in self._file:
            if text := line.strip():
                quoted = _QUOTED.fullmatch(text)
                yield Record(number, [quoted[1].replace('""', '"') if quoted else text])


def has_columns(head: Sequence[Record], delimiter: str) -> bool:
    """Whether the delimiter made a table of the lines, and did not just cut some sentences."""
    rows = [record.cells for record in head if len(record.cells) > 1]
    if 2 * len(rows) <= len(head):
        return False
    if delimiter == "\t":
        return True
    regular = Counter(map(len, rows)).most_common(1)[0][1] >= 0.8 * len(head)
    return regular and 2 * sum((row[-1] or "").startswith(" ") for row in rows) <= len(rows)
