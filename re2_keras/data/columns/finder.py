"""Finds the columns: by flag, else as remembered, else by name, else by content."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from re2_keras.data.columns.label_choice import is_prediction, label_candidates, may_be_label
from re2_keras.data.columns.profile import (
    FIRST_TEXTS,
    LABELS,
    SECOND_TEXTS,
    TEXT_PAIRS,
    Column,
    Content,
    name_key,
    names_label,
)
from re2_keras.data.columns.records import paired_columns
from re2_keras.data.columns.splits import holds_splits, split_column
from re2_keras.data.formats.table import joint_of_two_texts
from re2_keras.data.pair import Columns, FlagNames, ReadOptions, Reference, parts_of
from re2_keras.errors import DataError

_TEXTS = ("text_a", "text_b")
_ROLES = (*_TEXTS, "label", "group")
# These describe a row, so their column may have another role too.
_SHARED = ("group", "id")
_MOST_LISTED = 12


class Found(NamedTuple):
    """Indices into a record's cells, and the same columns as a user would name them."""

    text_a: tuple[int, ...]
    text_b: tuple[int, ...]
    columns: Columns
    label: int | None = None
    group: int | None = None
    id: int | None = None
    split: Column | None = None
    warnings: tuple[str, ...] = ()


class ColumnFinder:
    def __init__(
        self, source_name: str, columns: Sequence[Column], flags: FlagNames, *, labelled: bool
    ) -> None:
        self._flags = flags
        self._source_name = source_name
        self._columns = columns
        self._labelled = labelled
        self._chosen: dict[str, Column] = {}
        # A text's columns after its first.
        self._further: dict[str, list[Column]] = {role: [] for role in _TEXTS}

    def find(self, options: ReadOptions, remembered: Columns | None) -> Found:
        self._follow_flags(options)
        if remembered:
            self._follow_memory(remembered)
        self._find_records()
        self._find_texts_by_name()
        self._find_texts_by_content()
        self._find_label()
        split = split_column(self._free(self._columns)) if self._labelled else None
        return self._found()._replace(split=split, warnings=self._warnings())

    def find_in_order(self, options: ReadOptions, remembered: Columns | None) -> Found:
        """For rows whose order is a contract: `(text_a, text_b, label, group)`."""
        self._follow_flags(options)
        if remembered and len(self._missing_texts()) == 2:
            self._follow_positions(remembered)
        if any(self._further.values()):
            self._find_texts_by_content()
            self._find_label()
            return self._found()
        for role, column in zip(self._missing_texts(), self._free(self._columns), strict=False):
            self._offer(role, column)
        for role, column in zip(_ROLES[2:], self._columns[2:], strict=False):
            if column.values or (role == "label" and self._labelled):
                self._offer(role, column)
        if self._missing_texts():
            raise DataError("Expected a list of pairs, but each of the given rows has one text.")
        if self._labelled and "label" not in self._chosen:
            raise DataError("The given rows have no labels. Pass (text_a, text_b, label) rows.")
        if self._labelled and options.text_a is None and self._chosen["text_a"].counts_rows:
            return self._found()._replace(warnings=self._warnings())
        return self._found()

    def _parts(self, role: str) -> list[Column]:
        return [self._chosen[role], *self._further[role]]

    def _found(self) -> Found:
        first, second = map(self._parts, _TEXTS)
        label, group, id = (self._chosen.get(role) for role in ("label", *_SHARED))
        return Found(
            tuple(column.index for column in first),
            tuple(column.index for column in second),
            Columns(
                [column.reference for column in first],
                [column.reference for column in second],
                *(column.reference if column else None for column in (label, group)),
            ),
            label.index if label else None,
            group.index if group else None,
            id.index if id else None,
        )

    def _warnings(self) -> tuple[str, ...]:
        texts = [self._chosen[role] for role in _TEXTS if not self._further[role]]
        if codes := [column for column in texts if column.holds_codes]:
            return (self._about_ids(codes),)
        return ()

    def _about_ids(self, columns: Sequence[Column]) -> str:
        return (
            f"The values of {_listed(columns)} in {self._source_name} look like ids, not texts. "
            "Replace each id with the text that it stands for."
        )

    def _role_of(self, column: Column) -> str | None:
        roles = (role for role in self._chosen if role not in _SHARED)
        return next(
            (r for r in roles if column is self._chosen[r] or column in self._further.get(r, ())),
            None,
        )

    def _free(self, columns: Iterable[Column]) -> list[Column]:
        return [column for column in columns if self._role_of(column) is None]

    def _offer_record(self, role: str, columns: Sequence[Column]) -> None:
        if role not in self._chosen and (free := self._free(columns)):
            self._chosen[role], *self._further[role] = free

    def _offer(self, role: str, column: Column) -> None:
        if role in _SHARED or self._free([column]):
            self._chosen.setdefault(role, column)

    def _missing_texts(self) -> list[str]:
        return [role for role in _TEXTS if role not in self._chosen]

    def _offer_texts(self, first: Column, second: Column) -> None:
        if self._chosen.get("text_a") is second or self._chosen.get("text_b") is first:
            first, second = second, first
        self._offer("text_a", first)
        self._offer("text_b", second)

    def _follow_flags(self, options: ReadOptions) -> None:
        for role in (*_ROLES, "id"):
            parts = parts_of(getattr(options, role))
            if len(parts) > 1 and role not in _TEXTS:
                raise DataError(f"{self._flag(role)} takes one column, not {parts!r:.80}.")
            for wanted in parts:
                self._follow_flag(role, wanted)

    def _follow_flag(self, role: str, wanted: Reference) -> None:
        column = self._at_position(wanted) or self._named(str(wanted))
        if column is None and role == "label" and not self._labelled:
            return
        if column is None:
            raise DataError(
                f"There is no column {wanted!r} in {self._source_name}. Pass one of "
                f"{_listed(self._columns)} to {self._flag(role)}, by name or by position from 1."
            )
        if role not in _SHARED and (other := self._role_of(column)):
            raise DataError(
                f"{self._flag(other)} and {self._flag(role)} both name column {column} of "
                f"{self._source_name}. Give each a column of its own."
            )
        if self._chosen.setdefault(role, column) is not column:
            self._further[role].append(column)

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
        same_layout = self._recall_texts(remembered)
        for role in _ROLES[2:]:
            reference = getattr(remembered, role)
            column = self._recalled(reference)
            if column and (same_layout or isinstance(reference, str)):
                self._offer(role, column)

    def _recall_texts(self, remembered: Columns) -> bool:
        found = {reference: self._recalled(reference) for reference in remembered.texts}
        if len(remembered.texts) == 2:
            first, second = (found[reference] for reference in remembered.texts)
            if not (first and second):
                return False
            if fits := self._still_text(first, second) and self._still_text(second, first):
                self._offer_texts(first, second)
            return fits
        wanted = {role: parts_of(getattr(remembered, role)) for role in self._missing_texts()}
        lacking = [part for parts in wanted.values() for part in parts if not found[part]]
        if not lacking:
            for role, parts in wanted.items():
                self._offer_record(role, [column for part in parts if (column := found[part])])
        elif any(isinstance(part, str) and column for part, column in found.items()):
            raise self._unlike_training(remembered, f"has no {', '.join(map(repr, lacking))}")
        return not lacking

    def _follow_positions(self, remembered: Columns) -> None:
        """Bare rows that are as wide as the model's records are records too."""
        filled = sum(bool(column.values) for column in self._columns)
        if len(remembered.texts) == 2 or filled < len(remembered.texts) + self._labelled:
            return
        if any(isinstance(reference, str) for reference in remembered.texts):
            raise self._unlike_training(remembered, "have no names")
        self._follow_memory(remembered)

    def _unlike_training(self, remembered: Columns, difference: str) -> DataError:
        return DataError(
            f"The model's texts are made of the columns {remembered.text_a!r} and "
            f"{remembered.text_b!r}, but {self._source_name} {difference}. "
            + (self._flags.for_texts or "Name the columns to use with --text-a and --text-b.")
        )

    def _find_records(self) -> None:
        free = self._free(self._columns)
        if len(self._missing_texts()) < 2 or not (pairs := paired_columns(free)):
            return
        # Beside `sentence1` and `sentence2`, other columns only describe them. A title is a field.
        if any((a.key, b.key) in TEXT_PAIRS and "title" not in a.key for a, b in pairs):
            return
        first, second = zip(*pairs, strict=True)
        others = [column for column in free if column not in first + second]
        if not any(c.content == Content.PROSE and self._may_be_text(c) for c in others):
            self._offer_record("text_a", first)
            self._offer_record("text_b", second)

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
        if codes := [column for column in best if column.holds_codes]:
            raise self._only_ids(codes)

    def _only_ids(self, columns: Sequence[Column]) -> DataError:
        way_out = "If they are texts, name them with --text-a and --text-b."
        return DataError(f"{self._about_ids(columns)} {self._flags.for_texts or way_out}")

    def _may_be_text(self, column: Column) -> bool:
        if column.content == Content.PROSE:
            return column.key not in LABELS
        is_group = column is self._chosen.get("group") and len(self._columns) > 3
        is_id = column.is_id or (column is self._chosen.get("id") and len(self._columns) > 2)
        return not (is_id or is_group or names_label(column.name) or holds_splits(column))

    def _without_the_label(self, ranked: list[Column], tie: int, roles: list[str]) -> list[Column]:
        """Of just three columns, the label is the one with the fewest values, or else the last."""
        tied = [column for column in ranked if _textness(column) == tie]
        label = min(tied, key=lambda column: (column.distinct, -column.index))
        if len(self._columns) == 3 and (tie < Content.PROSE or may_be_label(label)):
            return [column for column in ranked if column is not label]
        candidates = sorted((c for c in ranked if _textness(c) >= tie), key=lambda c: c.index)
        raise DataError(
            f"Several columns of {self._source_name} could be the texts: {_listed(candidates)}. "
            + (self._flags.for_texts or f"Choose with {' and '.join(map(self._flag, roles))}.")
        )

    def _find_label(self) -> None:
        if "label" in self._chosen:
            return
        free = [c for c in self._free(self._columns) if c not in map(self._chosen.get, _SHARED)]
        candidates = label_candidates(free)
        if len(candidates) == 1 and not is_prediction(candidates[0]):
            self._chosen["label"] = candidates[0]
        elif self._labelled and len(candidates) == 1:
            raise DataError(
                f"The column {candidates[0]} of {self._source_name} seems to hold a model's "
                "output, and no other holds a label. To use it anyway, name it with --label."
            )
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
        codes = [c for c in self._columns if c.holds_codes and (c.is_id or not may_be_label(c))]
        if len(codes) > 1 and not any(c.content == Content.PROSE for c in self._columns):
            return self._only_ids(codes)
        return DataError(
            f"Found no two texts among the columns of {self._source_name}: "
            f"{_listed(self._columns)}. "
            + (self._flags.for_texts or "Name them with --text-a and --text-b.")
        )

    def _flag(self, role: str) -> str:
        return self._flags.label_flag if role == "label" else "--" + role.replace("_", "-")


def _textness(column: Column) -> int:
    return min(column.content, Content.CATEGORIES) if column.is_sparse else column.content


def _listed(columns: Sequence[Column]) -> str:
    more = f" and {len(columns) - _MOST_LISTED} more" if len(columns) > _MOST_LISTED else ""
    return ", ".join(map(str, columns[:_MOST_LISTED])) + more
