"""The one way into a file or a container: its names, its rows and its columns' profiles."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from re2_keras.data import names
from re2_keras.data.columns.header import find_header, may_be_header
from re2_keras.data.columns.profile import Column, profile
from re2_keras.data.formats import limits
from re2_keras.data.formats.open import open_rows
from re2_keras.data.formats.quoting import TOO_WIDE
from re2_keras.data.formats.rows import Row, check_width, head_of
from re2_keras.data.labels import listed
from re2_keras.data.pair import Columns, FlagNames, ReadOptions, Source, joined, name_of, names_in
from re2_keras.errors import DataError
from re2_keras.utils.console import counted

_MOST_UNREADABLE = 0.2


class Table:
    """A source, opened once. Each iteration streams the rows below its header again.

    Args:
        source: A path, a table in memory, or an iterable of rows or of dicts.
        options: What the user said of the columns, the header, the encoding and the sheet.
        remembered: A trained model's columns.
        flags: What errors call the flags.
        single_texts: Whether a row may be a single text, such as a line with commas in it.

    Attributes:
        name: The path, or "the given rows".
        header: The row that names the columns, if one does.
        columns: A profile of each, on the first rows until `profile_all` is called.

    Example:
        >>> table = Table([{"sku": 7, "title": "A red mug"}])
        >>> [(row.cell(0), table.values(row)) for row in table]
        [('7', {'sku': 7, 'title': 'A red mug'})]
    """

    def __init__(
        self,
        source: Source,
        options: ReadOptions = ReadOptions(),
        remembered: Columns | None = None,
        flags: FlagNames = FlagNames(),
        *,
        single_texts: bool = False,
    ) -> None:
        self.source, self.name = source, name_of(source)
        self.options, self.remembered, self.flags = options, remembered, flags
        self.rows = open_rows(source, options, single_texts=single_texts)
        head = head_of(row for row in self.rows.read() if not (row.fault or row.is_blank()))
        head = head or [row for row in head_of(self.rows.read()) if not row.fault]
        check_width(self.name, max((len(row.values) for row in head), default=0))
        place = self._find_header(head)
        self.header, self._has_title = None if place is None else head[place], bool(place)
        self._names = self.header.cells if self.header else self.rows.names
        self.columns = profile(self._names, head if place is None else head[place + 1 :])

    def __iter__(self) -> Iterator[Row]:
        """A row that cannot be read has a `fault`."""
        header = self.header
        width = len(header.values) if header and self.rows.is_delimited else limits.MAX_COLUMNS
        for row in self.rows.read():
            if header and row.number <= header.number:
                continue
            # A header says how many cells a line has, even where most lines have more.
            is_wide = len(row.values) > width and any(row.cells[width:])
            yield row._replace(fault=TOO_WIDE) if is_wide else row

    def profile_all(self) -> None:
        """Samples from start to end, since in a sorted source the first rows mislead."""
        sample, chance = list[Row](), random.Random(0)
        most = len(self.columns[0].rows)
        for seen, row in enumerate(row for row in self if not (row.fault or row.is_blank())):
            if seen < most:
                sample.append(row)
            elif (place := int(chance.random() * (seen + 1))) < most:
                sample[place] = row
        own = [column.name for column in self.columns]
        self.columns = profile(own, sorted(sample, key=lambda row: row.number))

    def column(self, wanted: str | int) -> Column | None:
        """By its position from 1, or else by its name."""
        by_position = (column for column in self.columns if str(column.index + 1) == str(wanted))
        return next(by_position, None) or self.named(str(wanted))

    def named(self, name: str) -> Column | None:
        key = names.key(name)
        alike = [c for c in self.columns if c.name and (c.name == name or (key and c.key == key))]
        return min(alike, key=lambda column: column.name != name, default=None)

    def text(self, row: Row, columns: Sequence[Column]) -> str | None:
        """What these cells make together, or `None` if the row has none of them."""
        if len(columns) == 1:
            text = row.cell(columns[0].index)
        else:
            text = joined([row.cell(column.index) for column in columns])
        if text and len(text) > limits.MAX_FIELD_CHARACTERS:
            raise DataError(
                f"{self.name}, {self.place(row)}: a field is longer than "
                f"{limits.MAX_FIELD_CHARACTERS:,} characters, which is the limit. Shorten it or "
                "remove the row."
            )
        return text

    def values(self, row: Row, without: Iterable[Column] = ()) -> dict[str, Any]:
        """The row's own values by name, to write back. `column_3` is a third without its own."""
        left_out = {column.index for column in without}
        return {
            name: row.value(at) for at, name in enumerate(self._all_names) if at not in left_out
        }

    @cached_property
    def _all_names(self) -> list[str]:
        """Costs a pass over the rows, since a late one may have more cells, or a new key."""
        width, is_typed = len(self.columns), not self.rows.is_delimited
        for row in self:
            if len(row.values) > width and (is_typed or any(row.cells[width:])):
                width = len(row.values)
        given, own = list(self._names or ["text"] * (width == 1)), dict[str, None]()
        for at, name in enumerate(given + [""] * (width - len(given))):
            own[name if name and name not in own else f"column_{at + 1}"] = None
        return list(own)

    def repeats_header(self, row: Row) -> bool:
        """As where files were joined."""
        return self.header is not None and row.values == self.header.values

    def place(self, row: Row) -> str:
        """Where a user finds the row, such as "line 17"."""
        return f"{self.rows.unit} {row.number}"

    def unreadable(self, row: Row, reason: str, how: str) -> DataError:
        return DataError(
            f"{self.name}, {self.place(row)}: cannot read a row with {reason} ({how}). "
            "Correct that row or remove it."
        )

    def describe(self) -> str:
        form = self.rows.format
        if self.rows.may_have_header:
            form += " with a header" if self.header else " without a header"
        if self.header and self._has_title:
            form += f" at {self.place(self.header)}"
        return ", ".join([form, *self.rows.storage])

    def _find_header(self, head: list[Row]) -> int | None:
        if not self.rows.may_have_header or self.options.header is False:
            return None
        keys = set(map(names.key, names_in(self.options, self.remembered))) - {""}
        place = find_header(head, keys, is_certain=bool(self.options.header))
        # A text file is a list of texts, however short its first.
        is_text_file = self.name.lower().endswith((".txt", ".txt.gz"))
        is_list = is_text_file and all(len(row.values) == 1 for row in head)
        if place is None and not is_list and may_be_header(head):
            raise DataError(
                f"The first row of {self.name} ({listed(head[0].cells, 5)}) could be a header or "
                "data. Pass --has-header or --no-header (in Python, `header`), or give the columns "
                "usual names, such as `text`."
            )
        return place


class Skipped(Counter[str]):
    """How many rows were not used, by reason."""

    def __init__(self) -> None:
        super().__init__()
        self._first: dict[str, str] = {}
        self._unreadable = 0

    def add(self, reason: str, place: str, *, is_unreadable: bool = False) -> None:
        """A row is unreadable if it is broken or lacks a text, and not if it only lacks a label."""
        self[reason] += 1
        self._first.setdefault(reason, place)
        self._unreadable += is_unreadable

    def readable(self, table: Table) -> Iterator[Row]:
        """The table's rows that hold something. Broken ones are counted."""
        for row in table:
            if row.fault:
                self.add(row.fault, table.place(row), is_unreadable=True)
            elif not (table.repeats_header(row) or row.is_blank()):
                yield row

    def account(self, name: str, how: str, used: int, noun: str, advice: str) -> str:
        """Tells what was read, or raises if that is too little."""
        if not used:
            cause = f": skipped {self.describe()}" if self else ""
            raise DataError(f"There is no usable {noun} in {name}{cause}. {advice}")
        self.check_share(name, how, used)
        read = f"Read {counted(used, noun)} from {name} ({how})."
        return f"{read}\nSkipped {self.describe()}." if self else read

    def describe(self) -> str:
        return ", ".join(
            f"{counted(count, 'row')} with {reason} (first at {self._first[reason]})"
            for reason, count in self.most_common()
        )

    def check_share(self, name: str, how: str, used: int, empty: int = 0) -> None:
        """So many unreadable rows mean a misread file. `empty` of the `used` lack a text too."""
        if (lost := self._unreadable + empty) > _MOST_UNREADABLE * (rows := used + self.total()):
            blank = f"{counted(empty, 'row')} with an empty text" if empty else ""
            raise DataError(
                f"{lost:,} of the {rows:,} rows of {name} lack a text or cannot be read, which is "
                f"more than a fifth: {', '.join(filter(None, [self.describe(), blank]))}. It was "
                f"read as {how}. Correct or remove those rows, or name other columns with --text-a "
                "and --text-b."
            )
