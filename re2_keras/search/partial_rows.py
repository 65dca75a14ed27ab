"""Completes the rows of an `upsert` with what their entries have, where they lack a column.

A column takes the place of an entry's text or label only by its name, never by what it holds.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from re2_keras.data import names
from re2_keras.data.columns.profile import Column
from re2_keras.data.formats.rows import as_text
from re2_keras.data.labels import listed
from re2_keras.data.pair import ReadOptions, Source, parts_of
from re2_keras.data.roles.roles import Roles, named
from re2_keras.data.table import Table
from re2_keras.errors import DataError
from re2_keras.search.sources import Register
from re2_keras.search.stored_index import Details
from re2_keras.utils.console import say


def completed(table: Table, before: Register, details: Details) -> tuple[Source, ReadOptions]:
    """The table's own source and options, unless a row lacks something that its entry has."""
    source, options = table.source, table.options
    columns = _Columns(table, details, is_answered=before.answered > 0)
    is_dicts = isinstance(source, list | tuple) and all(isinstance(r, Mapping) for r in source)
    given: Any = source if is_dicts else _values(table)
    if columns.id is None or all(
        map(columns.is_whole, given if is_dicts else [_names(table.columns)])
    ):
        return source, options
    rows = [whole for row in given for whole in columns.filled(row, before)]
    if columns.unused:
        problem = (
            f"the index does not know {listed(columns.unused)} in {table.name}. Name a text with "
            "`text=`, an answer with `label=`, or a field with `fields=`"
        )
        if len(columns.unused) + 1 == len(table.columns):
            raise DataError(f"Nothing was changed, since {problem}.")
        say(f"Warning: entries keep what their rows have no column for, and {problem}.")
    text = columns.texts if parts_of(options.text_a) else None
    return rows, ReadOptions(text, None, columns.label, id=columns.id)


class _Columns:
    """The name of each role's column, or the name to give it if the table has none."""

    def __init__(self, table: Table, details: Details, *, is_answered: bool) -> None:
        roles = Roles.flagged(table, needs_label=True)
        self._details = details
        kept = {name: column for name in details.kept if (column := table.column(name))}
        self._fields = {column.name: name for name, column in kept.items()}
        free = [column for column in roles.others if column not in kept.values()]
        ids = [roles.id] if roles.id else named(table.columns, names.ID)
        ids += [column for column in free if column.is_named_id]
        self.id = next((column.name for column in ids if column.name), None)

        self._variants = _names(named(free, names.VARIANTS))
        free = [column for column in free if column.name not in self._variants]
        own = [(table.named(name), name) for name in details.fields]
        remembered = [column.name if column else name for column, name in own]
        usual = [] if any(column for column, _ in own) else _names(named(free, names.TEXT))[:1]
        self.texts = _names(roles.text_a) or usual or remembered or ["text"]

        free = [column for column in free if column.name not in self.texts]
        labels = [roles.label] if roles.label else named(free, names.ENTRY_LABEL)
        self.label = next(iter(_names(labels)), None)
        if is_answered and not self.label:
            self.label = details.label_column or ("label" if table.named("answer") else "answer")
        known = {self.id, self.label, *self.texts, *self._variants, *self._fields}
        self.unused = [column for column in table.columns if column.name not in known]

    def is_whole(self, row: Container[str]) -> bool:
        return all(name in row for name in (*self.texts, self.label, *self._fields) if name)

    def filled(self, row: Mapping[str, Any], before: Register) -> Iterator[Mapping[str, Any]]:
        """With a row for each of the entry's variants, if the row has no text."""
        id = (as_text(row.get(self.id or "")) or "").strip()
        ids = sorted(before.among([id], with_variants=self._details.has_variants))
        absent = [name for name in self.texts if name not in row]
        has_variants = any(name in row for name in self._variants)
        is_partial = 0 < len(absent) < len(self.texts)
        if is_partial or (absent and not (ids or has_variants)):
            why = f"a text is made of {listed(self.texts)}" if is_partial else "the id is new"
            raise DataError(
                f"The row with the id {id!r:.60} has no {listed(absent)}, and {why}. Give it "
                "that, or name the texts' column with `text=`. Nothing was changed."
            )
        if not ids:
            yield {self.label: None, **row} if self.label else row
            return
        for one in ids if absent and not has_variants else ids[:1]:
            old = before.rows[one]
            own = {column: old.fields.get(name) for column, name in self._fields.items()}
            if self.label:
                # Variants without an answer are answered with their question.
                is_question = old.label == old.text and not absent
                own[self.label] = row[self.texts[0]] if is_question else old.label
            if absent and not has_variants:
                text = dict.fromkeys(absent) | {absent[0]: old.text}
                yield {**own, **row, **text, self.id or "": one}
            else:
                text = {absent[0]: old.text} if absent and one == id else {}
                yield {**own, **row, **text}


def _names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns if column.name]


def _values(table: Table) -> Iterator[dict[str, Any]]:
    for row in table:
        if row.fault:
            raise table.unreadable(row, row.fault, table.describe())
        if not (row.is_blank() or table.repeats_header(row)):
            yield table.values(row)
