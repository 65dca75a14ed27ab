"""The one way from a file, a table or rows to pairs."""

import copy
import random
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, Self

from re2_keras.data.columns.finder import ColumnFinder, Found
from re2_keras.data.columns.header import find_header, first_row, header_doubt
from re2_keras.data.columns.profile import LABELS, name_key, profile_columns
from re2_keras.data.columns.splits import SUITABLE, split_named
from re2_keras.data.columns.transposed import refuse_transposed
from re2_keras.data.formats import limits
from re2_keras.data.formats.delimited import DelimitedTable
from re2_keras.data.formats.memory import MemoryTable
from re2_keras.data.formats.open import Source, name_of, open_table
from re2_keras.data.formats.quoting import TOO_WIDE
from re2_keras.data.formats.table import HEAD_ROWS, Record, head_of, is_number
from re2_keras.data.labels import (
    MAY_MEAN_NO_LABEL,
    MINUS_ONE,
    clean_label,
    label_key,
    marks_for_no_label,
)
from re2_keras.data.pair import (
    ALL_SPLITS,
    DEV,
    GATE,
    TEST,
    Columns,
    FlagNames,
    Pair,
    ReadOptions,
    joined,
    parts_of,
)
from re2_keras.errors import DataError
from re2_keras.utils.console import counted, say, warn

_NO_VALUE = re.compile(r"nan|#(n/a|div/0!|value!|ref!|name\?|num!|null!)", re.IGNORECASE)
_EXPONENT = re.compile(r"[+-]?\d+([.,]\d+)?[eE][+-]?\d{1,2}")
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|average|mean|合计|总计|平均值?)[:：]?", re.IGNORECASE
)

__all__ = ["PairReader", "Source"]

_NO_OPTIONS, _USUAL_FLAGS = ReadOptions(), FlagNames()
_NO_ROWS = Found((0,), (1,), Columns(1, 2))
_HEADER_FLAGS = "Pass --has-header or --no-header (in Python, `header`)."


@lru_cache(maxsize=256)
def label_in(cell: str) -> str | None:
    """`１` and `1E+00` are `1`. NaN and a formula's error are no label, as in JSON and xlsx."""
    plain = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if _NO_VALUE.fullmatch(plain):
        return None
    if _EXPONENT.fullmatch(plain):
        plain = format(Decimal(plain.replace(",", ".")), "f")
    return clean_label(plain if is_number(plain) else cell)


def is_total(record: Record) -> bool:
    words = [cell.strip() for cell in record.cells if cell and cell.strip() and not is_number(cell)]
    return len(words) == 1 and _TOTAL.fullmatch(words[0]) is not None


class PairReader:
    """Streams the pairs of a source, as often as it is iterated.

    Args:
        source: A path, a table in memory, or `(a, b[, label[, group]])` rows or dicts.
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
        warnings: Where the source could be read another way; complete after an iteration.
    """

    def __init__(
        self,
        source: Source,
        options: ReadOptions = _NO_OPTIONS,
        *,
        labelled: bool = True,
        remembered: Columns | None = None,
        flags: FlagNames = _USUAL_FLAGS,
    ) -> None:
        self.name = name_of(source)
        self.skipped: Counter[str] = Counter()
        self._first_skipped: dict[str, int] = {}
        self._labelled, self._flags = labelled, flags
        self._table, self._storage = open_table(source, options.encoding)
        head = self._read_head()
        self._options, self.warnings = options, list[str]()
        place = self._find_header(head, remembered) if self._table.may_have_header else None
        self._header = None if place is None else head[place]
        self._has_title = bool(place)
        body = head if place is None else head[place + 1 :]
        self._found = self._find_columns(body, options, remembered)
        self.columns = self._found.columns
        self.warnings += self._found.warnings
        self.split: str | None = None
        self._width = max((len(record.cells) for record in head), default=0)

    def __iter__(self) -> Iterator[Pair]:
        return (pair for pair, _ in self._pairs_and_records())

    @property
    def names(self) -> list[str | None]:
        """Of all the columns, if they have any."""
        return list(self._header.cells if self._header else self._table.names or ())

    def with_other_columns(self) -> Iterator[tuple[Pair, dict[str, str | None]]]:
        """Each pair, and the rest of its row by name. `column_3` is a third without its own."""
        names = self.names
        own = {at: name for at, name in enumerate(names) if name and name not in names[:at]}
        # A text that joins several columns is a copy of none of them.
        texts = (self._found.text_a, self._found.text_b)
        used = {self._found.id, *(text[0] for text in texts if len(text) == 1)}
        for pair, record in self._pairs_and_records():
            filled = (at + 1 for at, cell in enumerate(record.cells) if cell)
            others = (at for at in range(max(self._width, len(names), *filled)) if at not in used)
            yield pair, {own.get(at, f"column_{at + 1}"): record.cell(at) for at in others}

    def _pairs_and_records(self) -> Iterator[tuple[Pair, Record]]:
        self.skipped.clear()
        self._first_skipped.clear()
        for record in self._body():
            if self.split and not record.fault and self._split_of(record) not in (self.split, None):
                continue
            outcome = self._pair_or_reason(record)
            if isinstance(outcome, Pair):
                yield outcome, record
            else:
                self._skip(record, outcome)

    @cached_property
    def splits(self) -> Counter[str]:
        """How many rows the source's column of splits marks `train`, `dev` and `test`."""
        if self._found.split is None or self._options.split == ALL_SPLITS:
            return Counter()
        return Counter(filter(None, map(self._split_of, self._body())))

    def only(self, split: str) -> Self:
        """A reader of the rows that the source marks `train`, `dev` or `test`."""
        reader = copy.copy(self)
        reader.split, reader.skipped, reader._first_skipped = split, Counter(), {}
        reader.warnings = list(self.warnings)
        return reader

    def for_use(self, use: str) -> Self:
        """A reader of the rows that suit `train`, `dev`, `gate` or `test`: all, unless marked."""
        if (asked := self._options.split) not in (None, ALL_SPLITS):
            if asked not in self.splits:
                raise DataError(f"No row of {self.name} is marked {asked!r}. Leave out --split.")
            return self.only(asked)
        if len(self.splits) < 2:
            return self
        return self.only(next(split for split in SUITABLE[use] if split in self.splits))

    def held_out(self, use: str) -> Self | None:
        """A reader of the other rows that the source marks for `dev` or `gate`, if it has any."""
        split = {DEV: DEV, GATE: TEST}[use]
        return self.only(split) if self.split not in (None, split) and self.splits[split] else None

    def bare_pairs(self) -> Iterable[Sequence[Any]] | None:
        """The caller's own rows, if their first two items are the texts."""
        if isinstance(self._table, MemoryTable) and self._table.in_order:
            return self._table.rows() if self.columns.texts == (1, 2) else None
        return None

    def describe(self) -> str:
        form = self._table.format
        if self._table.may_have_header:
            form += " with a header" if self._header else " without a header"
        if self._header and self._has_title:
            form += f" at {self._table.unit} {self._header.number}"
        roles = ", ".join(
            f"{role} = {' + '.join(map(_describe_column, parts_of(column)))}"
            for role, column in asdict(self.columns).items()
            if column is not None
        )
        return f"{', '.join([form, *self._storage])}; {roles}"

    def read(self) -> list[Pair]:
        """Returns all the pairs, and says how they were read."""
        pairs = list(self)
        (warn if self.skipped or self.warnings else say)(self.account(len(pairs)))
        return pairs

    def say_warnings(self) -> None:
        for warning in self.warnings:
            say(f"Warning: {warning}")

    def account(self, pairs: int, *, may_be_none: bool = False) -> str:
        """Tells of an iteration that gave so many pairs, or raises if it needed some."""
        if self._labelled and not (pairs or may_be_none):
            cause = f": skipped {self._describe_skipped()}" if self.skipped else ""
            raise DataError(
                f"There is no labelled pair in {self.name}{cause}. "
                "Give rows of two texts and a label, or name the label's column with "
                f"{self._flags.label_flag}."
            )
        lines = [f"Read {counted(pairs, 'pair')} from {self.name} ({self.describe()})."]
        if self.split:
            marked = ", ".join(f"{self.splits[split]:,} {split}" for split in sorted(self.splits))
            lines.append(
                f"Those are the {self.split} rows: column {self._found.split} marks {marked} "
                "(--split)."
            )
        if self.skipped:
            lines.append(f"Skipped {self._describe_skipped()}.")
        return "\n".join([*lines, *(f"Warning: {warning}" for warning in self.warnings)])

    def _body(self) -> Iterator[Record]:
        for record in self._table:
            if record.fault or not (self._header and record.number <= self._header.number):
                yield record

    def _split_of(self, record: Record) -> str | None:
        column = self._found.split
        return split_named(record.cell(column.index) or "") if column else None

    def _find_header(self, head: list[Record], remembered: Columns | None) -> int | None:
        options = self._options
        if options.header is False:
            return None
        expected = [*parts_of(options.text_a), *parts_of(options.text_b)]
        expected += [*parts_of(options.label), *parts_of(options.group), *parts_of(options.id)]
        if remembered:
            expected += [
                *remembered.texts,
                *parts_of(remembered.label),
                *parts_of(remembered.group),
            ]
        if (place := find_header(head, expected)) is not None:
            return place
        if options.header:
            return first_row(head)
        if (doubt := header_doubt(head)) != "none":
            cells = ", ".join(f"{cell!r:.40}" for cell in head[0].cells[:5])
            question = f"The first row of {self.name} ({cells}) could be a header or a pair"
            if doubt == "strong":
                raise DataError(f"{question}. {_HEADER_FLAGS}")
            self.warnings.append(f"{question}, and is read as a pair. {_HEADER_FLAGS}")
        return None

    def _read_head(self) -> list[Record]:
        self._check_width(len(self._table.names or ()))
        head = head_of(r for r in self._table if not r.fault and not r.is_blank())
        self._check_width(max((len(record.cells) for record in head), default=0))
        return head

    def _check_width(self, columns: int) -> None:
        if columns > limits.MAX_COLUMNS:
            raise DataError(
                f"There are {columns:,} columns in {self.name}, and the limit is "
                f"{limits.MAX_COLUMNS:,}. Put each pair on a row of its own."
            )

    def _find_columns(
        self, head: list[Record], options: ReadOptions, remembered: Columns | None
    ) -> Found:
        names = self._table.names
        if self._header:
            names = [cell or "" for cell in self._header.cells]
        if not (names or head):
            head = head_of(self._table)
            if all(record.fault for record in head):
                return _NO_ROWS
            self._check_width(max(len(record.cells) for record in head))
        if self._label_is_open(names, head, remembered):
            head = _spread(r for r in self._body() if not r.fault and not r.is_blank())
        columns = profile_columns(names, head)
        finder = ColumnFinder(self.name, columns, self._flags, labelled=self._labelled)
        if isinstance(self._table, MemoryTable) and not options.names_columns:
            refuse_transposed(self._table, columns)
        if isinstance(self._table, MemoryTable) and self._table.in_order:
            return finder.find_in_order(options, remembered)
        return finder.find(options, remembered)

    def _label_is_open(
        self, names: list[str] | None, head: list[Record], remembered: Columns | None
    ) -> bool:
        """Whether to judge by the whole source, since in a sorted one the first rows mislead."""
        if not self._labelled or self._options.label is not None or not head:
            return False
        known = LABELS | ({name_key(str(remembered.label))} if remembered else set())
        is_named = not known.isdisjoint(map(name_key, names or ()))
        return not is_named and len(names or head[0].cells) > 3

    @cached_property
    def _no_label(self) -> set[str]:
        """Costs a pass over the source, so it waits for the first label that could mean none."""
        cells = (
            record.cell(self._found.label) or "" for record in self._body() if not record.fault
        )
        counts = Counter(label_key(label) for cell in cells if (label := label_in(cell)))
        marks = marks_for_no_label(counts)
        if counts.keys() - marks == {MINUS_ONE, "0", "1"}:
            self.warnings.append(
                f"The label -1 in {self.name} is taken for a class. If it means no label, as in "
                "Hugging Face's datasets, write `-` in its place."
            )
        return marks

    def _pair_or_reason(self, record: Record) -> Pair | str:
        if record.fault:
            return record.fault
        # A header says how many cells a line has, even where most lines have more.
        beyond = record.cells[len(self._header.cells) :] if self._header else ()
        if "".join(filter(None, beyond)).strip() and isinstance(self._table, DelimitedTable):
            return TOO_WIDE
        found = self._found
        text_a = joined([record.cell(index) for index in found.text_a])
        text_b = joined([record.cell(index) for index in found.text_b])
        if text_a is None or text_b is None:
            return "a missing text"
        label, group = record.cell(found.label) or "", record.cell(found.group) or ""
        id = record.cell(found.id) or ""
        if max(map(len, (text_a, text_b, label, group, id))) > limits.MAX_FIELD_CHARACTERS:
            raise DataError(
                f"{self._place(record)}: a field is longer than {limits.MAX_FIELD_CHARACTERS:,} "
                "characters, which is the limit. Shorten it or remove the row."
            )
        pair = Pair(text_a, text_b, label_in(label), group.strip() or None)
        if found.id is not None:
            pair = pair.with_id(id.strip() or None)
        return (self._labelled and self._reason_to_skip(pair, record)) or pair

    def _reason_to_skip(self, pair: Pair, record: Record) -> str | None:
        if pair.label is None:
            return "no label"
        if (key := label_key(pair.label)) in MAY_MEAN_NO_LABEL and key in self._no_label:
            return f"{pair.label} for no label"
        if not (pair.text_a and pair.text_b) and is_total(record):
            return "a total"
        if self._header and record.cells == self._header.cells:
            return "a repeated header"
        if self.split and self._split_of(record) is None:
            return "an unknown split"
        return None

    def _place(self, record: Record) -> str:
        return f"{self.name}, {self._table.unit} {record.number}"

    def _skip(self, record: Record, reason: str) -> None:
        if not self._labelled:
            raise DataError(
                f"{self._place(record)}: cannot read a row with {reason} ({self.describe()}). "
                "Correct that row or remove it."
            )
        if not record.is_blank():
            self.skipped[reason] += 1
            self._first_skipped.setdefault(reason, record.number)

    def _describe_skipped(self) -> str:
        return ", ".join(
            f"{counted(count, 'row')} with {reason} "
            f"(first at {self._table.unit} {self._first_skipped[reason]})"
            for reason, count in self.skipped.most_common()
        )


def _describe_column(column: str | int) -> str:
    return repr(column) if isinstance(column, str) else f"column {column}"


def _spread(records: Iterable[Record]) -> list[Record]:
    """A sample from start to end. It is random, since rows may alternate in a fixed pattern."""
    sample, chance = list[Record](), random.Random(0)
    for seen, record in enumerate(records):
        # Enough of a cell to tell its kind.
        short = Record(record.number, [cell and cell[:200] for cell in record.cells])
        if seen < HEAD_ROWS:
            sample.append(short)
        elif (place := chance.randint(0, seen)) < HEAD_ROWS:
            sample[place] = short
    return sorted(sample, key=lambda record: record.number)
