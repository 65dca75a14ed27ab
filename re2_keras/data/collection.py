"""A table's rows as single texts, each perhaps with an id and a label."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from re2_keras.data import names
from re2_keras.data.columns.profile import Column
from re2_keras.data.formats.rows import Row, list_in, texts_in
from re2_keras.data.labels import NO_VALUE, count_labels, label_in, label_key
from re2_keras.data.pair import Columns, FlagNames, ReadOptions, Source, mark_for, text_key
from re2_keras.data.roles.find import find_roles
from re2_keras.data.roles.roles import Roles
from re2_keras.data.table import Skipped, Table
from re2_keras.errors import DataError
from re2_keras.utils.console import counted

_BETWEEN_VARIANTS = re.compile(r"[\r\n|｜]+|##+")
_SEMICOLON = re.compile(r"[;；]")


class Collection:
    """Every row of a source. One that cannot be read is an error, and so is having none.

    Args:
        source: A path, a table in memory, texts, `(text, label)` rows or dicts. Or the roles
            that were found in an open table.
        options: What the user said of the columns, the header and the encoding.
        layout: Of `entries`, each variant of a question is a text of its own. `queries` have one
            text a row, and so do `records`, which have no label.
        fields: The columns that make the text, if `options` is silent and the source has them.
        skipped: Counts the rows that cannot be read, which are then no error.

    Attributes:
        name: The path, or "the given rows".
        roles: The columns in use, and their table.
        texts: Any of them may be empty.
        rows: The row that each text is from.
        labels: For each text, an answer as it was written, a class in its commonest spelling, or
            `None`.
        ids: For each text, if the source has such a column. One may be empty or repeated.
        splits: `train`, `dev`, `test` or `None` for each text.
    """

    def __init__(
        self,
        source: Source | Roles,
        options: ReadOptions = ReadOptions(),
        *,
        layout: Literal["entries", "queries", "records"] = "entries",
        fields: Sequence[str] = (),
        skipped: Skipped | None = None,
    ) -> None:
        if not isinstance(source, Roles):
            flags = FlagNames(text_a="--text")
            table = Table(source, options, Columns(fields, ()), flags, single_texts=True)
            source = find_roles(table, [layout])
        self.roles, self.table, self.name = source, source.table, source.table.name
        self._joints = {column: _joint(column) for column in source.variants}
        self._questions, label = set[tuple[str, str | None]](), source.label
        self._are_answers = label is not None and label.key in names.ANSWER | names.TEXT
        is_named = label is not None and label.key in names.LABEL | names.CLASS | names.KIND
        self._are_classes = is_named or bool(label and label.repeats and not self._are_answers)
        self.rows, self.texts, labels, ids = list[Row](), list[str](), list[str | None](), []
        for row in self.table if skipped is None else skipped.readable(self.table):
            if self.table.repeats_header(row):
                continue
            if row.fault or (not (texts := self._texts(row)) and skipped is None):
                raise self.table.unreadable(row, row.fault or "no text", self.describe())
            id = (row.cell(source.id.index) or "").strip() if source.id else ""
            for number, text in (texts or {0: ""}).items():
                self.rows.append(row)
                self.texts.append(text)
                labels.append(self._label(row))
                ids.append(f"{id}#{number}" if id and number else id)
        if not self.rows and skipped is None:
            raise DataError(f"There is no row in {self.name}. Give a text on each row.")
        spellings = {self.label_key(label): label for label in count_labels(labels, self.label_key)}
        self.labels = [label and spellings[self.label_key(label)] for label in labels]
        self.ids = ids if source.id else None
        self.splits = list(map(source.split_of, self.rows))

    def __len__(self) -> int:
        return len(self.texts)

    def values(self) -> Iterator[dict[str, Any]]:
        """For each text, its row's own values by name."""
        return map(self.table.values, self.rows)

    def in_split(self, split: str | None) -> list[int]:
        """The texts of `train`, `dev` or `test`; or every one, for `all` or `None`."""
        asked = split and (names.split_named(split) or split)
        mark = asked and mark_for(asked, set(self.splits), asked, self.name)
        return [at for at, own in enumerate(self.splits) if mark in (None, own)]

    def place(self, at: int) -> str:
        return self.table.place(self.rows[at])

    def account(self) -> str:
        """Tells what was read, and how."""
        count = counted(len(self), "text" if self.roles.variants else "row")
        return f"Read {count} from {self.name} ({self.describe()})."

    def describe(self) -> str:
        return self.roles.describe("variants", "label", "id", text="text_a")

    def label_key(self, label: str) -> str:
        """Labels with one key are one. `3.1` and `3.10` may be one class, but are two answers."""
        if self._are_classes:
            return label_key(label)
        return label if self._are_answers else text_key(label)

    def _texts(self, row: Row) -> dict[int, str]:
        """The row's own text as 0, and its variants from 1, if it has a cell for any."""
        roles = self.roles
        text = self.table.text(row, roles.text_a) if roles.text_a else ""
        if not roles.variants:
            return {} if text is None else {0: text}
        variants = dict.fromkeys(one for c in roles.variants for one in self._variants(row, c))
        texts = dict(enumerate((one for one in variants if one != text), 1))
        # Where each variant has a row, the question is on all of them.
        is_new = bool(text and text.strip()) and (text, self._label(row)) not in self._questions
        self._questions.add((text or "", self._label(row)))
        return {0: text or "", **texts} if is_new or not texts else texts

    def _variants(self, row: Row, column: Column) -> list[str]:
        if list_in(value := row.value(column.index)) is not None:
            return texts_in(value)
        cell = self.table.text(row, [column]) or ""
        return list(filter(label_in, map(str.strip, self._joints[column].split(cell))))

    def _label(self, row: Row) -> str | None:
        if (column := self.roles.label) is None:
            return None
        cell = (self.table.text(row, [column]) or "").strip()
        if self._are_classes and "\n" not in cell:
            return label_in(cell)
        return None if NO_VALUE.fullmatch(cell) else cell or None


def _joint(column: Column) -> re.Pattern[str]:
    """A semicolon is punctuation, unless many cells have one and none has another joint."""
    has_other = any(map(_BETWEEN_VARIANTS.search, column.cells))
    has_many = 3 * sum(bool(_SEMICOLON.search(cell)) for cell in column.cells) > len(column.cells)
    return _SEMICOLON if has_many and not has_other else _BETWEEN_VARIANTS
