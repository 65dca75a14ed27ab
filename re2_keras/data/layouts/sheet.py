"""A source's columns and rows, before its layout is known."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from re2_keras.data.columns.entries import is_usual_name
from re2_keras.data.columns.header import find_header, first_row
from re2_keras.data.columns.profile import Column, profile_columns
from re2_keras.data.formats import limits
from re2_keras.data.formats.delimited import DelimitedTable
from re2_keras.data.formats.open import Source, name_of, open_table
from re2_keras.data.formats.quoting import TOO_WIDE
from re2_keras.data.formats.table import Cell, Record, head_of
from re2_keras.data.layouts.queries import Queries
from re2_keras.data.pair import ReadOptions, joined, parts_of
from re2_keras.errors import DataError

_LIST = re.compile(r"""\[\s*(["'{].*)?\]""", re.DOTALL)


class Sheet:
    """`columns` are profiled on the first rows. A cell that held a list holds it as JSON."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.name = name_of(source)
        self._table, self._storage = open_table(source, options.encoding, lists=True)
        head = head_of(r for r in self._table if not r.fault and not r.is_blank())
        if max((len(record.cells) for record in head), default=0) > limits.MAX_COLUMNS:
            raise DataError(f"{self.name} has more than {limits.MAX_COLUMNS:,} columns.")
        place = _header_place(head, options) if self._table.may_have_header else None
        self.header = None if place is None else head[place]
        names = [cell or "" for cell in self.header.cells] if self.header else self._table.names
        self.columns = profile_columns(names, head if place is None else head[place + 1 :])

    def records(self, queries: Queries) -> Iterator[Record]:
        """The rows below the header. Those that cannot be read count as skipped in `queries`."""
        for record in self._table:
            is_header = self.header and (
                record.number <= self.header.number or record.cells == self.header.cells
            )
            if fault := record.fault or self._excess(record):
                queries.skip(fault, self.place(record))
            elif not (is_header or record.is_blank()):
                yield record

    def place(self, record: Record) -> str:
        return f"{self._table.unit} {record.number}"

    def describe(self, **roles: Iterable[Column]) -> str:
        names = {
            role: " + ".join(str(c) if c.name else f"column {c.reference}" for c in columns)
            for role, columns in roles.items()
        }
        form = self._table.format + (" with a header" if self.header else "")
        used = ", ".join(f"{role} = {name}" for role, name in names.items() if name)
        return f"{', '.join([form, *self._storage])}; {used}"

    def _excess(self, record: Record) -> str | None:
        if max((len(cell or "") for cell in record.cells), default=0) > limits.MAX_FIELD_CHARACTERS:
            return f"a field of over {limits.MAX_FIELD_CHARACTERS:,} characters"
        beyond = record.cells[len(self.header.cells) :] if self.header else ()
        is_wide = isinstance(self._table, DelimitedTable) and "".join(filter(None, beyond)).strip()
        return TOO_WIDE if is_wide else None


def _header_place(head: list[Record], options: ReadOptions) -> int | None:
    if options.header is False or not head:
        return None
    expected = [*parts_of(options.text_a), *parts_of(options.text_b), *parts_of(options.label)]
    for record in head[:4]:
        cells = [cell for cell in record.cells if cell]
        usual = list(filter(is_usual_name, cells))
        # An intent may be called "message", but then it stands beside a sentence.
        if all(len(cell.split()) <= 2 for cell in cells) and (len(usual) > 1 or record is head[0]):
            expected += usual
    place = find_header(head, expected)
    return first_row(head) if place is None and options.header else place


def list_in(cell: Cell) -> list[object] | None:
    """As JSON spells it, or as pandas writes a list to a CSV file."""
    if not (cell and _LIST.fullmatch(cell.strip())):
        return None
    with suppress(ValueError, RecursionError):
        return list(json.loads(cell))
    # NumPy puts no commas between texts, which Python would then read as one.
    spaced = re.sub(r"""(?<=["'])\s*\n\s*(?=["'])|(?<=[^,\\]["']) (?=["'])""", ", ", cell.strip())
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return list(ast.literal_eval(spaced))
    return None


def texts_in(cell: Cell) -> list[str]:
    """A cell's text, or those of its list. A passage may be an object with `title` and `text`."""
    items = list_in(cell)
    texts = map(_text, [cell] if items is None else items)
    return [text for text in texts if text and text.strip()]


def _text(item: object) -> str | None:
    if isinstance(item, dict):
        return joined([_text(item.get(key)) for key in ("title", "text")])
    return item if isinstance(item, str) else None
