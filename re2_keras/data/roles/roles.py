"""One reading of a table: the role of each column, and how much speaks for it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, Self

from re2_keras.config import LayoutName
from re2_keras.data import names
from re2_keras.data.columns.profile import Column
from re2_keras.data.formats.rows import Row
from re2_keras.data.labels import listed
from re2_keras.data.pair import ROLES, Columns, parts_of
from re2_keras.data.table import Table
from re2_keras.errors import DataError

# Beside those that train: pairs to score, an index's entries, its queries, and rows to compare.
Layout = LayoutName | Literal["unlabelled", "entries", "queries", "records"]


class Fit(IntEnum):
    """How much speaks for a layout. One that is not `LIKELY` is taken only if it is asked for."""

    NONE = 0
    UNLIKELY = 1
    POSSIBLE = 2
    LIKELY = 3
    AS_TRAINED = 4
    LABELLED = 5
    NAMED = 6


@dataclass
class Roles:
    """A single text is `text_a`. The columns of `text_a` are joined, and so are those of `text_b`.

    Attributes:
        positives, negatives, variants: Each has a text or a list of texts in every cell.
        problem: Why the fit is no better, with the way out.
    """

    table: Table
    layout: Layout = "pairs"
    text_a: Sequence[Column] = ()
    text_b: Sequence[Column] = ()
    label: Column | None = None
    group: Column | None = None
    id: Column | None = None
    split: Column | None = None
    positives: Sequence[Column] = ()
    negatives: Sequence[Column] = ()
    variants: Sequence[Column] = ()
    fit: Fit = Fit.LIKELY
    problem: str = ""

    @classmethod
    def flagged(cls, table: Table, *, needs_label: bool) -> Self:
        """What the user said, which holds for every layout."""
        roles = cls(table)
        for role in ROLES:
            parts, is_text = parts_of(getattr(table.options, role)), role.startswith("text")
            flag, columns = getattr(table.flags, role), list(map(table.column, parts))
            if len(parts) > 1 and not is_text:
                raise DataError(f"{flag} takes one column, not {parts!r:.80}.")
            if None in columns and (needs_label or role != "label"):
                raise DataError(
                    f"There is no column {parts[columns.index(None)]!r} in {table.name}. Pass one "
                    f"of {listed(table.columns)} to {flag}, by name or by position from 1."
                )
            setattr(roles, role, columns if is_text else next(iter(columns), None))
        return roles

    @property
    def free(self) -> list[Column]:
        """An id or a group only describes a row, so its column may have another role too."""
        lists = (*self.positives, *self.negatives, *self.variants)
        taken = {*self.text_a, *self.text_b, self.label, self.split, *lists}
        return [column for column in self.table.columns if column not in taken]

    @property
    def others(self) -> list[Column]:
        return [column for column in self.free if column not in (self.id, self.group)]

    @property
    def columns(self) -> Columns:
        """As a model remembers them."""
        return Columns(
            [column.reference for column in self.text_a],
            [column.reference for column in self.text_b],
            self.label.reference if self.label else None,
            self.group.reference if self.group else None,
        )

    def describe(self, *roles: str, **renamed: str) -> str:
        """The format, and the columns of these roles."""
        used = []
        for word, role in {**renamed, **{role: role for role in roles}}.items():
            found = getattr(self, role)
            columns = [found] if isinstance(found, Column) else found or ()
            shown = (str(c) if c.name == c.reference else f"column {c.reference}" for c in columns)
            used += [f"{word} = {' + '.join(shown)}"] if columns else []
        return f"{self.table.describe()}; {', '.join(used)}"

    def doubt(self, fit: Fit, problem: str = "") -> None:
        if fit < self.fit:
            self.fit, self.problem = fit, problem

    def refuse(self, problem: str) -> None:
        self.doubt(Fit.NONE, problem)

    def find_split(self) -> None:
        found = (column for column in self.free if column.holds_splits)
        self.split = min(found, key=lambda column: column.key not in names.SPLIT, default=None)

    def split_of(self, row: Row) -> str | None:
        return names.split_named(row.cell(self.split.index) or "") if self.split else None


def named(columns: Iterable[Column], wanted: names.Names) -> list[Column]:
    """Those with such a name, the preferred first."""
    return sorted((c for c in columns if c.key in wanted), key=lambda c: wanted.rank(c.key))
