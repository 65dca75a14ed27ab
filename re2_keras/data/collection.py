"""The one way from a file, a table or texts to a collection: a text a row, with id and label."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from re2_keras.data.columns.entries import (
    CollectionOptions,
    EntryColumns,
    find_entry_columns,
    is_usual_name,
)
from re2_keras.data.columns.header import find_header, header_doubt
from re2_keras.data.columns.profile import Column, name_key, profile_columns
from re2_keras.data.columns.splits import split_named
from re2_keras.data.formats import limits
from re2_keras.data.formats.delimited import DelimitedTable
from re2_keras.data.formats.lines import LinesTable, has_columns
from re2_keras.data.formats.memory import MemoryTable, is_sequence, is_table, values_of
from re2_keras.data.formats.open import Source, name_of, open_table
from re2_keras.data.formats.quoting import TOO_WIDE
from re2_keras.data.formats.table import Cell, Record, Table, head_of
from re2_keras.data.labels import count_labels, label_key
from re2_keras.data.pair import joined, parts_of
from re2_keras.data.reader import label_in
from re2_keras.errors import DataError
from re2_keras.utils.console import counted

__all__ = ["Collection", "CollectionOptions"]

_NO_OPTIONS = CollectionOptions()


class Collection:
    """Every row of a source. One that cannot be read is an error, and so is having none.

    Args:
        source: A path, a table in memory, texts, `(text, label)` rows or dicts.
        options: What the user said of the columns, the header and the encoding.
        labelled: Whether to look for a column of labels that `options` does not name.
        fields: The columns that make the text, if `options` is silent and the source has them.

    Attributes:
        name: The path, or "the given rows".
        columns: The columns in use.
        texts: A text for each row, which may be empty.
        labels: Each row's label in its commonest spelling, or `None`.
        ids: Each row's id, which may be empty or repeated, if the source has such a column.
        splits: `train`, `dev`, `test` or `None` for each row, if the source has such a column.
    """

    def __init__(
        self,
        source: Source,
        options: CollectionOptions = _NO_OPTIONS,
        *,
        labelled: bool = True,
        fields: Sequence[str] = (),
    ) -> None:
        self.name, self._options, self.warnings = name_of(source), options, list[str]()
        self._table, self._storage = _open(source, options)
        head = _head(self._table)
        place = self._find_header(head) if self._table.may_have_header else None
        self._header = None if place is None else head[place]
        names = [cell or "" for cell in self._header.cells] if self._header else self._table.names
        self._records = [self._checked(record) for record in self._body()]
        if not self._records:
            raise DataError(f"There is no row in {self.name}. Give a text on each row.")
        # In a file that is sorted by label, the first rows alone would mislead.
        sample = self._records[:: max(1, len(self._records) // 1000) | 1]
        self._all_columns = profile_columns(names, sample)
        if len(self._all_columns) > limits.MAX_COLUMNS:
            raise DataError(
                f"{self.name} has more than {limits.MAX_COLUMNS:,} columns. Put each text on a "
                "row of its own."
            )
        self.columns: EntryColumns = find_entry_columns(
            self.name, self._all_columns, options, labelled=labelled, fields=fields
        )
        text, label, id, split = self.columns
        self.texts = [self._text(record, text) for record in self._records]
        self.labels = _one_spelling(self._cells(label))
        self.ids = self._cells(id) if id else None
        self.splits = list(map(split_named, self._cells(split))) if split else None

    def __len__(self) -> int:
        return len(self.texts)

    def rows(self) -> Iterator[dict[str, Cell]]:
        """Each row's cells by name. `column_3` is a third without a name of its own."""
        width = max(len(record.cells) for record in self._records)
        own = {c.index: c.reference for c in self._all_columns if isinstance(c.reference, str)}
        if width == 1:
            own.setdefault(0, "text")
        names = [
            own.get(at, f"column_{at + 1}") for at in range(max(width, len(self._all_columns)))
        ]
        for record in self._records:
            yield {name: record.cell(at) for at, name in enumerate(names)}

    def in_split(self, split: str | None) -> list[int]:
        """The rows of `train`, `dev` or `test`; or every row, for `all` or `None`."""
        if split in (None, "all"):
            return list(range(len(self)))
        wanted = split_named(split or "")
        if not (
            rows := [row for row, own in enumerate(self.splits or ()) if own and own == wanted]
        ):
            raise DataError(f"{self.name} has no rows in a split {split!r}. Leave out --split.")
        return rows

    def place(self, row: int) -> str:
        """Where a user finds the row, such as "line 17"."""
        return f"{self._table.unit} {self._records[row].number}"

    def account(self) -> str:
        """Tells what was read, and how."""
        read = f"Read {counted(len(self), 'row')} from {self.name} ({self.describe()})."
        return "\n".join([read, *(f"Warning: {warning}" for warning in self.warnings)])

    def describe(self) -> str:
        form = self._table.format + (" with a header" if self._header else "")
        text, label, id, _ = self.columns
        roles = ", ".join(
            f"{role} = {' + '.join(_describe(column) for column in columns if column)}"
            for role, columns in (("text", text), ("label", [label]), ("id", [id]))
            if columns[0]
        )
        return f"{', '.join([form, *self._storage])}; {roles}"

    def _find_header(self, head: list[Record]) -> int | None:
        options = self._options
        if options.header is False or not head:
            return None
        given = [*parts_of(options.text), *parts_of(options.label), *parts_of(options.id)]
        first = [cell or "" for cell in head[0].cells]
        if _names_columns(first, head[1:], given):
            return 0
        below_title = [r for r in head[1:4] if sum(map(is_usual_name, _cells_of([r]))) > 1]
        place = find_header(head, [*given, *filter(is_usual_name, _cells_of(below_title))])
        if place is None and options.header:
            return 0
        if place is None and header_doubt(head) != "none":
            self.warnings.append(
                f"The first row ({', '.join(f'{cell!r:.40}' for cell in first[:5])}) is read as an "
                "entry. If it names the columns, pass --has-header (in Python, `header=True`)."
            )
        return place

    def _body(self) -> Iterator[Record]:
        header = self._header
        for record in self._table:
            if not header or (record.number > header.number and record.cells != header.cells):
                yield record

    def _checked(self, record: Record) -> Record:
        beyond = record.cells[len(self._header.cells) :] if self._header else ()
        is_wide = isinstance(self._table, DelimitedTable) and "".join(filter(None, beyond)).strip()
        if fault := record.fault or (is_wide and TOO_WIDE):
            raise self._unreadable(record, fault)
        return record

    def _unreadable(self, record: Record, reason: str) -> DataError:
        return DataError(
            f"{self.name}, {self._table.unit} {record.number}: cannot read a row with {reason} "
            f"({self._table.format}). Correct that row or remove it."
        )

    def _text(self, record: Record, columns: Sequence[Column]) -> str:
        text = joined([record.cell(column.index) for column in columns])
        if text is None:
            raise self._unreadable(record, "no text")
        if len(text) > limits.MAX_FIELD_CHARACTERS:
            raise self._unreadable(record, f"over {limits.MAX_FIELD_CHARACTERS:,} characters")
        return text

    def _cells(self, column: Column | None) -> list[str]:
        index = column.index if column else None
        return [(record.cell(index) or "").strip() for record in self._records]


def _open(source: Source, options: CollectionOptions) -> tuple[Table, list[str]]:
    is_other = isinstance(source, str | os.PathLike | bytes | Mapping) or is_table(source)
    if not is_other and isinstance(source, Iterable):
        source = values = values_of(source)
        if not any(is_sequence(row) or isinstance(row, Mapping) for row in islice(values, 1)):
            return MemoryTable("texts", None, lambda: ([value] for value in values)), []
    table, storage = open_table(source, options.encoding)
    if isinstance(table, DelimitedTable):
        head = head_of(table)
        first = _cells_of(head[:1])
        is_named = len(first) > 1 and any(map(is_usual_name, first))
        is_cut = any(len(record.cells) > 1 for record in head)
        is_one_name = len(first) == 1 and is_usual_name(first[0])
        is_lines = not is_named and (is_one_name or not has_columns(head, table.delimiter))
        # The head may have no comma where later lines do.
        if is_lines and (is_cut or any(len(record.cells) > 1 for record in table)):
            return LinesTable(table.file), storage
    return table, storage


def _head(table: Table) -> list[Record]:
    return head_of(record for record in table if not record.fault and not record.is_blank())


def _cells_of(records: Sequence[Record]) -> list[str]:
    return [cell for record in records for cell in record.cells if cell]


def _names_columns(cells: list[str], body: Sequence[Record], given: Sequence[object]) -> bool:
    """An intent may be called "message", but then it recurs, or stands beside a sentence."""
    keys = {name_key(name) for name in given if isinstance(name, str) and not name.isdecimal()}
    if len(cells) == 1 and any(len(record.cells) > 1 for record in body[:3]):
        return False
    if keys.intersection(map(name_key, cells)):
        return True
    usual = [
        cell
        for cell, column in zip(cells, profile_columns(cells, body), strict=True)
        if is_usual_name(cell) and column.values.count(cell) < 2
    ]
    return bool(usual) and all(len(cell.split()) <= 3 for cell in cells)


def _label(cell: str) -> str | None:
    """An answer keeps its line breaks."""
    label = label_in(cell)
    return cell if label and " " in label else label


def _one_spelling(cells: list[str]) -> list[str | None]:
    labels = list(map(_label, cells))
    spellings = {label_key(label): label for label in count_labels(labels)}
    return [label and spellings[label_key(label)] for label in labels]


def _describe(column: Column) -> str:
    return f"{column.reference!r:.40}" if column.name else f"column {column.reference}"
