"""Finds the columns: by flag, else as remembered, else by name, else by content."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from re2_keras.data.columns.profile import (
    FEW_ROWS,
    FIRST_TEXTS,
    LABELS,
    SECOND_TEXTS,
    TEXT_PAIRS,
    Column,
    Content,
    name_key,
    names_label,
)
from re2_keras.data.formats.table import joint_of_two_texts
from re2_keras.data.pair import Columns, FlagNames, ReadOptions
from re2_keras.errors import DataError

_TEXTS = ("text_a", "text_b")
_ROLES = (*_TEXTS, "label", "group")
_MOST_LISTED = 12


class Found(NamedTuple):
    """Indices into a record's cells, and the same columns as a user would name them."""

    text_a: int
    text_b: int
    label: int | None
    group: int | None
    columns: Columns


class ColumnFinder:
    def __init__(
        self, source_name: str, columns: Sequence[Column], flags: FlagNames, *, labelled: bool
    ) -> None:
        self._flags = flags
        self._source_name = source_name
        self._columns = columns
        self._labelled = labelled
        self._chosen: dict[str, Column] = {}

    def find(self, options: ReadOptions, remembered: Columns | None) -> Found:
        self._follow_flags(options)
        if remembered:
            self._follow_memory(remembered)
        self._find_texts_by_name()
        self._find_texts_by_content()
        self._find_label()
        return self._found()

    def find_in_order(self, options: ReadOptions) -> Found:
        """For rows whose order is a contract: `(text_a, text_b, label, group)`."""
        self._follow_flags(options)
        for role, column in zip(self._missing_texts(), self._free(self._columns), strict=False):
            self._offer(role, column)
        for role, column in zip(_ROLES[2:], self._columns[2:], strict=False):
            if column.values or (role == "label" and self._labelled):
                self._offer(role, column)
        if self._missing_texts():
            raise self._no_texts()
        if self._labelled and "label" not in self._chosen:
            raise DataError("The given rows have no labels. Pass (text_a, text_b, label) rows.")
        return self._found()

    def _found(self) -> Found:
        index = {role: column.index for role, column in self._chosen.items()}
        columns = Columns(**{role: column.reference for role, column in self._chosen.items()})
        return Found(
            index["text_a"], index["text_b"], index.get("label"), index.get("group"), columns
        )

    def _free(self, columns: Iterable[Column]) -> list[Column]:
        # The first text often is the group too.
        taken = [column for role, column in self._chosen.items() if role != "group"]
        return [column for column in columns if column not in taken]

    def _offer(self, role: str, column: Column) -> None:
        if role == "group" or self._free([column]):
            self._chosen.setdefault(role, column)

    def _missing_texts(self) -> list[str]:
        return [role for role in _TEXTS if role not in self._chosen]

    def _offer_texts(self, first: Column, second: Column) -> None:
        if self._chosen.get("text_a") is second or self._chosen.get("text_b") is first:
            first, second = second, first
        self._offer("text_a", first)
        self._offer("text_b", second)

    def _follow_flags(self, options: ReadOptions) -> None:
        for role in _ROLES:
            if (wanted := getattr(options, role)) is None:
                continue
            column = self._at_position(wanted) or self._named(str(wanted))
            if column is None and role == "label" and not self._labelled:
                continue
            if column is None:
                raise DataError(
                    f"There is no column {wanted!r} in {self._source_name}. Pass one of "
                    f"{_listed(self._columns)} to {self._flag(role)}, by name or by position "
                    "from 1."
                )
            if role != "group" and not self._free([column]):
                other = next(name for name, taken in self._chosen.items() if taken is column)
                raise DataError(
                    f"{self._flag(other)} and {self._flag(role)} both name column {column} of "
                    f"{self._source_name}. Give each a column of its own."
                )
            self._chosen[role] = column

    def _at_position(self, wanted: str | int) -> Column | None:
        return next((c for c in self._columns if str(c.index + 1) == str(wanted)), None)

    def _named(self, name: str) -> Column | None:
        exact = [column for column in self._columns if column.name and column.name == name]
        alike = [column for column in self._columns if column.key and column.key == name_key(name)]
        return next(iter(exact or alike), None)

    def _recalled(self, reference: str | int | None) -> Column | None:
        if isinstance(reference, str):
            return self._named(reference)
        return next((column for column in self._columns if column.reference == reference), None)

    def _follow_memory(self, remembered: Columns) -> None:
        first, second = self._recalled(remembered.text_a), self._recalled(remembered.text_b)
        same_layout = False
        if first and second and self._still_text(first, second) and self._still_text(second, first):
            self._offer_texts(first, second)
            same_layout = True
        for role in _ROLES[2:]:
            reference = getattr(remembered, role)
            column = self._recalled(reference)
            if column and (same_layout or isinstance(reference, str)):
                self._offer(role, column)

    def _still_text(self, column: Column, partner: Column) -> bool:
        """Any file has a column 1, so a position counts only if it plausibly holds a text."""
        if isinstance(column.reference, str) or column.content >= Content.PROSE:
            return True
        others = [other for other in self._columns if other not in (column, partner)]
        return all(other.content <= column.content for other in others)

    def _find_texts_by_name(self) -> None:
        by_key = {column.key: column for column in reversed(self._columns)}
        pairs = [(by_key[a], by_key[b]) for a, b in TEXT_PAIRS if a in by_key and b in by_key]
        if len(pairs) == 1:
            self._offer_texts(*pairs[0])
        for role, names in zip(_TEXTS, (FIRST_TEXTS, SECOND_TEXTS), strict=True):
            named = [c for c in self._free(self._columns) if c.key in names]
            texts = [column for column in named if column.content != Content.MARKS]
            if len(texts) == 1 and not pairs:
                self._offer(role, texts[0])

    def _find_texts_by_content(self) -> None:
        if not (roles := self._missing_texts()):
            return
        candidates = [column for column in self._free(self._columns) if self._may_be_text(column)]
        if len(candidates) < len(roles):
            raise self._no_texts()
        ranked = sorted(candidates, key=lambda column: (-_textness(column), column.index))
        best, rest = ranked[: len(roles)], ranked[len(roles) :]
        if rest and _textness(rest[0]) == _textness(best[-1]):
            best = self._without_the_label(ranked, _textness(best[-1]), roles)
        for role, column in zip(roles, sorted(best, key=lambda c: c.index), strict=True):
            self._chosen[role] = column

    def _may_be_text(self, column: Column) -> bool:
        if column.content == Content.PROSE:
            return column.key not in LABELS
        is_group = column is self._chosen.get("group") and len(self._columns) > 3
        return not (column.is_id or names_label(column.name) or is_group)

    def _without_the_label(self, ranked: list[Column], tie: int, roles: list[str]) -> list[Column]:
        """Of just three columns, the label is the one with the fewest values, or else the last."""
        tied = [column for column in ranked if _textness(column) == tie]
        label = min(tied, key=lambda column: (column.distinct, -column.index))
        if len(self._columns) == 3 and (tie < Content.PROSE or _may_be_label(label)):
            return [column for column in ranked if column is not label]
        candidates = sorted((c for c in ranked if _textness(c) >= tie), key=lambda c: c.index)
        raise DataError(
            f"Several columns of {self._source_name} could be the texts: {_listed(candidates)}. "
            + (self._flags.for_texts or f"Choose with {' and '.join(map(self._flag, roles))}.")
        )

    def _find_label(self) -> None:
        if "label" in self._chosen:
            return
        free = [c for c in self._free(self._columns) if c is not self._chosen.get("group")]
        candidates = _label_candidates(free)
        if len(candidates) == 1:
            self._chosen["label"] = candidates[0]
        elif self._labelled and candidates:
            raise DataError(
                f"Several columns of {self._source_name} could be the label: "
                f"{_listed(candidates)}. Choose one with --label."
            )
        elif self._labelled:
            raise DataError(
                f"Found no label among the columns of {self._source_name}: "
                f"{_listed(self._columns)}. Add a column of labels, or name it with --label."
            )

    def _no_texts(self) -> DataError:
        for column in self._columns:
            if joint := joint_of_two_texts(column.cells):
                return DataError(
                    f"Column {column} of {self._source_name} seems to hold both texts in one "
                    f"cell, with {joint} between them. Split it into two columns."
                )
        if len(self._columns) < 2:
            return DataError(
                f"There is only one column in {self._source_name}. Put two texts on each row, "
                "in a file with a tab, a comma or a semicolon between them."
            )
        return DataError(
            f"Found no two texts among the columns of {self._source_name}: "
            f"{_listed(self._columns)}. "
            + (self._flags.for_texts or "Name them with --text-a and --text-b.")
        )

    def _flag(self, role: str) -> str:
        flags = {"label": self._flags.label_flag, "group": self._flags.group_flag}
        return flags.get(role, "--" + role.replace("_", "-"))


def _textness(column: Column) -> int:
    return min(column.content, Content.CATEGORIES) if column.is_sparse else column.content


def _may_be_label(column: Column) -> bool:
    if column.is_id or column.content == Content.EMPTY:
        return False
    if column.content <= Content.CATEGORIES:
        return True
    is_few = len(column.values) < FEW_ROWS
    return column.is_short if is_few else 10 * column.distinct <= len(column.values)


def _label_candidates(columns: list[Column]) -> list[Column]:
    """Returns the columns of the most telling kind that the file has."""
    possible = [column for column in columns if _may_be_label(column)]
    marks = [column for column in possible if column.content == Content.MARKS]
    kinds = (
        [column for column in columns if column.key in LABELS],
        [column for column in columns if names_label(column.name)],
        [column for column in marks if column.distinct > 1 and not column.counts_rows],
        [column for column in possible if column.distinct > 1 and not column.counts_rows],
        marks,
        possible,
    )
    return next(filter(None, kinds), [])


def _listed(columns: Sequence[Column]) -> str:
    more = f" and {len(columns) - _MOST_LISTED} more" if len(columns) > _MOST_LISTED else ""
    return ", ".join(map(str, columns[:_MOST_LISTED])) + more
