"""A table's rows as pairs."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

from re2_keras.data import labels
from re2_keras.data.formats.rows import Row
from re2_keras.data.labels import MINUS_ONE, is_number, label_in, label_key
from re2_keras.data.pair import (
    Columns,
    FlagNames,
    Pair,
    ReadOptions,
    Source,
    held_out_mark,
    mark_for,
)
from re2_keras.data.roles.find import find_roles
from re2_keras.data.roles.roles import Roles
from re2_keras.data.table import Skipped, Table
from re2_keras.errors import DataError
from re2_keras.utils.console import counted, say, warn

_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|average|mean|合计|总计|平均值?)[:：]?")
_NO_TEXT = "a missing text"


class PairReader:
    """Streams the pairs of a source, as often as it is iterated.

    Args:
        source: A path, a table in memory, or `(a, b[, label[, group]])` rows or dicts. Or the
            roles that were found in an open table.
        options: What the user said of the columns, the header and the encoding.
        labelled: If true, a row that has no label or cannot be read is skipped and counted.
            If false, every row gives one pair, and one that cannot be read is an error.
        remembered: A trained model's columns, used where `options` is silent and the source
            has them.

    Attributes:
        name: The path, or "the given rows".
        columns: The columns in use.
        split: The one split whose rows are read, if the source marks several.
        skipped: The rows not used, by reason; complete after an iteration.
    """

    def __init__(
        self,
        source: Source | Roles,
        options: ReadOptions = ReadOptions(),
        *,
        labelled: bool = True,
        remembered: Columns | None = None,
        flags: FlagNames = FlagNames(),
    ) -> None:
        if not isinstance(source, Roles):
            table = Table(source, options, remembered, flags)
            source = find_roles(table, ["pairs" if labelled else "unlabelled"])
        self.roles, self.table, self._labelled = source, source.table, labelled
        self.name, self.columns = self.table.name, source.columns
        self.split: str | None = None
        self.skipped = Skipped()

    def __iter__(self) -> Iterator[Pair]:
        return (pair for pair, _ in self._pairs_and_rows())

    def with_other_columns(self) -> Iterator[tuple[Pair, dict[str, Any]]]:
        """Each pair, and the rest of its row by name."""
        # A text that joins several columns is a copy of none of them.
        used = [text[0] for text in (self.roles.text_a, self.roles.text_b) if len(text) == 1]
        used += filter(None, [self.roles.id])
        return ((pair, self.table.values(row, used)) for pair, row in self._pairs_and_rows())

    @cached_property
    def splits(self) -> Counter[str]:
        """How many rows the source's column of splits marks `train`, `dev` and `test`."""
        rows = self.table if self.roles.split else ()
        return Counter(filter(None, map(self.roles.split_of, rows)))

    def only(self, split: str | None) -> Self:
        """A reader of the rows that the source marks `train`, `dev` or `test`."""
        reader = copy.copy(self)
        reader.split, reader.skipped = split, Skipped()
        return reader

    def for_use(self, use: str) -> Self:
        """A reader of the rows that suit `train`, `dev`, `gate` or `test`: all, unless marked."""
        return self.only(mark_for(use, self.splits, self.table.options.split, self.name))

    def held_out(self, use: str) -> Self | None:
        """A reader of the other rows that the source marks for `dev` or `gate`, if it has any."""
        mark = held_out_mark(use, self.split)
        return self.only(mark) if mark in self.splits else None

    def describe(self) -> str:
        return self.roles.describe("text_a", "text_b", "label", "group")

    def read(self, tell: Callable[[str], None] | None = None) -> list[Pair]:
        """Returns all the pairs, and says how they were read."""
        pairs = list(self)
        account = self.account(len(pairs))
        if self._labelled:
            empty = sum(not (pair.text_a.strip() and pair.text_b.strip()) for pair in pairs)
            self.skipped.check_share(self.name, self.describe(), len(pairs), empty)
        (tell or (warn if self.skipped else say))(account)
        return pairs

    def account(self, pairs: int, *, may_be_none: bool = False) -> str:
        """Tells of an iteration that gave so many pairs, or raises if it needed some."""
        if self._labelled and not (pairs or may_be_none):
            cause = f": skipped {self.skipped.describe()}" if self.skipped else ""
            raise DataError(
                f"There is no labelled pair in {self.name}{cause}. Give rows of two texts and a "
                f"label, or name the label's column with {self.table.flags.label}."
            )
        lines = [f"Read {counted(pairs, 'pair')} from {self.name} ({self.describe()})."]
        if self.split:
            marked = ", ".join(f"{self.splits[split]:,} {split}" for split in sorted(self.splits))
            lines.append(
                f"Those are the {self.split} rows: column {self.roles.split} marks {marked} "
                "(--split)."
            )
        if self.skipped:
            lines.append(f"Skipped {self.skipped.describe()}.")
        return "\n".join(lines)

    def _pairs_and_rows(self) -> Iterator[tuple[Pair, Row]]:
        self.skipped, table = Skipped(), self.table
        for row in table:
            if self.split and not row.fault and self.roles.split_of(row) not in (self.split, None):
                continue
            outcome = row.fault or self._pair_or_reason(row)
            if isinstance(outcome, Pair):
                yield outcome, row
            elif not self._labelled:
                raise table.unreadable(row, outcome, self.describe())
            elif not row.is_blank():
                is_unreadable = outcome in (row.fault, _NO_TEXT)
                self.skipped.add(outcome, table.place(row), is_unreadable=is_unreadable)

    def _pair_or_reason(self, row: Row) -> Pair | str:
        roles, text = self.roles, self.table.text
        text_a, text_b = text(row, roles.text_a), text(row, roles.text_b)
        if text_a is None or text_b is None:
            return _NO_TEXT
        label = label_in(text(row, [roles.label]) or "") if roles.label else None
        group = (text(row, [roles.group]) or "").strip() if roles.group else None
        id = (text(row, [roles.id]) or "").strip() if roles.id else None
        pair = Pair(text_a, text_b, label, group or None, id or None)
        return (self._labelled and self._reason_to_skip(pair, row)) or pair

    def _reason_to_skip(self, pair: Pair, row: Row) -> str | None:
        if pair.label is None:
            return "no label"
        if (key := label_key(pair.label)) in labels.MAY_MEAN_NO_LABEL and key in self._no_label:
            return f"{pair.label} for no label"
        if not (pair.text_a and pair.text_b) and _is_total(row):
            return "a total"
        if self.table.repeats_header(row):
            return "a repeated header"
        if self.split and self.roles.split_of(row) is None:
            return "an unknown split"
        return None

    @cached_property
    def _no_label(self) -> set[str]:
        """Costs a pass over the source, so it waits for the first label that could mean none."""
        assert self.roles.label
        rows = (row for row in self.table if not (row.fault or self.table.repeats_header(row)))
        found = (label_in(row.cell(self.roles.label.index) or "") for row in rows)
        counts = Counter(map(label_key, filter(None, found)))
        marks = labels.marks_for_no_label(counts)
        if meaning := self.table.options.minus_one:
            return marks - {MINUS_ONE} if meaning == "class" else marks | {MINUS_ONE}
        if counts.keys() - marks == {MINUS_ONE, "0", "1"}:
            raise DataError(
                f"The label -1 of {counted(counts[MINUS_ONE], 'row')} in {self.name} could be a "
                "class, or mean no label, as in Hugging Face's datasets. Pass --minus-one class or "
                "--minus-one unlabelled (in Python, `minus_one`)."
            )
        return marks


def _is_total(row: Row) -> bool:
    words = [cell for cell in row.cells if cell and not is_number(cell)]
    return len(words) == 1 and _TOTAL.fullmatch(words[0]) is not None
