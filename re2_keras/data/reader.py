"""The one way from a file, a DataFrame or rows to pairs."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, astuple
from decimal import Decimal
from functools import lru_cache

from re2_keras.data.columns.finder import ColumnFinder, Found
from re2_keras.data.columns.header import find_header
from re2_keras.data.columns.profile import profile_columns
from re2_keras.data.formats import limits
from re2_keras.data.formats.delimited import DelimitedTable
from re2_keras.data.formats.open import Source, name_of, open_table
from re2_keras.data.formats.quoting import TOO_WIDE
from re2_keras.data.formats.table import Record, RowsTable, head_of, is_number
from re2_keras.data.labels import clean_label
from re2_keras.data.pair import Columns, FlagNames, Pair, ReadOptions
from re2_keras.errors import DataError
from re2_keras.model_folder import damaged_manifest, read_manifest
from re2_keras.utils.console import counted, say, warn
from re2_keras.utils.files import PathLike

_NO_VALUE = re.compile(r"nan|#(n/a|div/0!|value!|ref!|name\?|num!|null!)", re.IGNORECASE)
_EXPONENT = re.compile(r"[+-]?\d+([.,]\d+)?[eE][+-]?\d{1,2}")
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|average|mean|合计|总计|平均值?)[:：]?", re.IGNORECASE
)

__all__ = ["PairReader", "Source"]

_NO_OPTIONS, _USUAL_FLAGS = ReadOptions(), FlagNames()
_NO_ROWS = Found(0, 1, None, None, Columns(1, 2))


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
        source: A path, a DataFrame, or `(a, b[, label[, group]])` rows or dicts.
        options: The columns and the encoding that the user named.
        labelled: If true, a row that has no label or cannot be read is skipped and counted.
            If false, every row gives one pair, and one that cannot be read is an error.
        remembered: A trained model's columns, used where `options` is silent and the source
            has them.

    Attributes:
        name: The path, or "the given rows".
        columns: The columns in use.
        skipped: The rows not used, by reason; complete after an iteration.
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
        expected = [options.text_a, options.text_b, options.label, options.group]
        expected += astuple(remembered) if remembered else ()
        place = find_header(head, expected) if self._table.may_have_header else None
        self._header = None if place is None else head[place]
        self._has_title = bool(place)
        body = head if place is None else head[place + 1 :]
        self._found = self._find_columns(body, options, remembered)
        self.columns = self._found.columns

    def __iter__(self) -> Iterator[Pair]:
        self.skipped.clear()
        self._first_skipped.clear()
        for record in self._table:
            if self._header and record.number <= self._header.number and not record.fault:
                continue
            outcome = self._pair_or_reason(record)
            if isinstance(outcome, Pair):
                yield outcome
            else:
                self._skip(record, outcome)

    def describe(self) -> str:
        form = self._table.format
        if self._table.may_have_header:
            form += " with a header" if self._header else " without a header"
        if self._header and self._has_title:
            form += f" at {self._table.unit} {self._header.number}"
        roles = ", ".join(
            f"{role} = {column!r}" if isinstance(column, str) else f"{role} = column {column}"
            for role, column in asdict(self.columns).items()
            if column is not None
        )
        return f"{', '.join([form, *self._storage])}; {roles}"

    def read(self) -> list[Pair]:
        """Returns all the pairs, and says how they were read."""
        pairs = list(self)
        (warn if self.skipped else say)(self.account(len(pairs)))
        return pairs

    def account(self, pairs: int, *, may_be_none: bool = False) -> str:
        """Tells of an iteration that gave so many pairs, or raises if it needed some."""
        if self._labelled and not (pairs or may_be_none):
            cause = f": skipped {self._describe_skipped()}" if self.skipped else ""
            raise DataError(
                f"There is no labelled pair in {self.name}{cause}. "
                "Give rows of two texts and a label, or name the label's column with "
                f"{self._flags.label_flag}."
            )
        skipped = f"\nSkipped {self._describe_skipped()}." if self.skipped else ""
        return f"Read {counted(pairs, 'pair')} from {self.name} ({self.describe()}).{skipped}"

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
        columns = profile_columns(names, head)
        finder = ColumnFinder(self.name, columns, self._flags, labelled=self._labelled)
        if isinstance(self._table, RowsTable) and not names:
            return finder.find_in_order(options)
        return finder.find(options, remembered)

    def _pair_or_reason(self, record: Record) -> Pair | str:
        if record.fault:
            return record.fault
        # A header says how many cells a line has, even where most lines have more.
        beyond = record.cells[len(self._header.cells) :] if self._header else ()
        if "".join(filter(None, beyond)).strip() and isinstance(self._table, DelimitedTable):
            return TOO_WIDE
        text_a, text_b = record.cell(self._found.text_a), record.cell(self._found.text_b)
        if text_a is None or text_b is None:
            return "a missing text"
        label, group = record.cell(self._found.label) or "", record.cell(self._found.group) or ""
        if max(len(text_a), len(text_b), len(label), len(group)) > limits.MAX_FIELD_CHARACTERS:
            raise DataError(
                f"{self._place(record)}: a field is longer than {limits.MAX_FIELD_CHARACTERS:,} "
                "characters, which is the limit. Shorten it or remove the row."
            )
        pair = Pair(text_a, text_b, label_in(label), group.strip() or None)
        return (self._labelled and self._reason_to_skip(pair, record)) or pair

    def _reason_to_skip(self, pair: Pair, record: Record) -> str | None:
        if pair.label is None:
            return "no label"
        if not (pair.text_a and pair.text_b) and is_total(record):
            return "a total"
        if self._header is None:
            return None
        if record.cells == self._header.cells:
            return "a repeated header"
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


def remembered_columns(folder: PathLike) -> Columns | None:
    """The columns of the file that the model was trained on."""
    try:
        columns = read_manifest(folder)["columns"]
        return None if columns is None else Columns(**columns)
    except (KeyError, TypeError):
        raise damaged_manifest(folder) from None
