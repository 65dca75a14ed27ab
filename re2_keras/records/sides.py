"""Reads the table, or the two, and chooses and pairs the columns to compare."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np

from re2_keras.data import names
from re2_keras.data.formats.rows import Row, list_in, texts_in
from re2_keras.data.labels import listed
from re2_keras.data.pair import Columns, FlagNames, ReadOptions, Source, joined
from re2_keras.data.roles.find import fit_layouts
from re2_keras.data.table import Table
from re2_keras.errors import DataError
from re2_keras.records.cells import as_words, cleaned, kind_of
from re2_keras.records.lexicon import CODE_COLUMNS
from re2_keras.utils.console import counted, say

_SAMPLE = 2000
_SAME_CONTENT = 0.3
_SERIAL = re.compile(r"[^\d@]{0,12}(\d{1,15})(\.0)?")

Cells = dict[str, list[str]]


class Side:
    """Every row of a source. One that cannot be read is an error, and so is having none.

    Args:
        ignore: Names or positions of columns to leave out.
        remembered: The columns that a model was trained on.

    Attributes:
        ids: What a match is called: the rows' ids if those tell them apart, or else their numbers.
        columns: The cells to compare, by their column's name.
        is_chosen: Whether the user or the model named those columns.
        ignored: Those of `ignore` that the table has.
    """

    def __init__(
        self,
        source: Source,
        options: ReadOptions = ReadOptions(),
        ignore: Sequence[str | int] = (),
        remembered: Sequence[str] = (),
        flag: str = "--text",
    ) -> None:
        flags = FlagNames(text_a=flag)
        self.table = table = Table(
            source, options, Columns(remembered, ()), flags, single_texts=True
        )
        self.name, self._roles = table.name, fit_layouts(table, ["records"])[0]
        self.rows = [row for row in table if not table.repeats_header(row)]
        if broken := next((row for row in self.rows if row.fault), None):
            raise table.unreadable(broken, broken.fault or "", table.describe())
        if not self.rows:
            raise DataError(f"There is no row in {self.name}. Give a text on each row.")
        say(f"Read {counted(len(self), 'row')} from {self.name} ({table.describe()}).")
        self._names = list(table.values(self.rows[0]))
        self.ignored = {name: column.index for name in ignore if (column := table.column(name))}
        self.is_chosen = bool(options.text_a or remembered)
        places = (
            [c.index for c in self._roles.text_a] if self.is_chosen else range(len(self._names))
        )
        id = self._roles.id.index if options.id and self._roles.id and not self.is_chosen else None
        self.columns = {
            self._names[at]: cells
            for at in places
            if at != id and at not in self.ignored.values() and any(cells := self._cells(at))
        }
        if not self.columns:
            raise DataError(
                f"{self.name} has nothing to compare: every column is empty or left out. It has "
                f"{listed(self._names)}."
            )
        self.ids = self._ids() or [str(row + 1) for row in range(len(self))]

    def __len__(self) -> int:
        return len(self.rows)

    def text(self, row: int) -> str:
        return joined([cells[row] for cells in self.columns.values()]) or ""

    def fingerprint(self, row: int) -> str:
        """A hash of the row without its id, since an export may number its rows anew."""
        id = self._roles.id.index if self._roles.id else None
        cells = (cell for at, cell in enumerate(self.rows[row].cells) if at != id)
        return hashlib.blake2s("\t".join(cells).encode(errors="replace"), digest_size=6).hexdigest()

    def _cells(self, at: int) -> list[str]:
        return [
            cell if (cell := row.cell(at)) is not None else _listed(row, at) for row in self.rows
        ]

    def _ids(self) -> list[str] | None:
        if self._roles.id is None:
            return None
        ids, seen = [cell.strip() for cell in self._cells(self._roles.id.index)], {""}
        for id, row in zip(ids, self.rows, strict=True):
            if id in seen and not row.is_blank():
                say(
                    f"Warning: {self.name}, {self.table.place(row)} has "
                    f"{'a repeated' if id else 'no'} id, so a match is a row's number."
                )
                return None
            seen.add(id)
        return ids


def _listed(row: Row, at: int) -> str:
    value = row.value(at)
    items = list(value.values()) if isinstance(value, dict) else list_in(value)
    return " ".join(texts_in(items)) if items else ""


def drop_row_ids(sides: Sequence[Side]) -> None:
    """Of one table or two. Codes stay, such as a barcode or any that the other table has too."""
    tables = [side.columns for side in sides]
    for side, other in zip(sides, [*tables[1:], tables[0]] if tables[1:] else [{}], strict=True):
        ids = [
            name
            for name, cells in side.columns.items()
            if _is_row_id(name, cells, bool(other)) and not _is_shared(name, cells, other)
        ]
        if not side.is_chosen and 0 < len(ids) < len(side.columns):
            say(f"Set aside as the row ids of {side.name}: {listed(ids)}.")
            side.columns = {name: cells for name, cells in side.columns.items() if name not in ids}


def _is_shared(name: str, cells: list[str], other: Cells) -> bool:
    """Any two tables that count their rows from 0 or 1 share those numbers, which shows nothing."""
    if names.key(name) in names.ID:
        return False
    own = set(cells) - {""}
    for theirs in map(set, other.values()):
        if 5 * len(shared := own & theirs) >= min(len(own), len(theirs)):
            serials = filter(None, map(_SERIAL.fullmatch, own | theirs))
            if shared and all(int(found[1]) > 1 for found in serials):
                return True
    return False


def _is_row_id(name: str, cells: list[str], keeps_keys: bool) -> bool:
    if names.key(name) in names.ID:
        return True
    if names.key(name) in names.KEY or names.key(name) in CODE_COLUMNS:
        return False
    if len(set(cells[:_SAMPLE]) - {""}) < sum(map(bool, cells[:_SAMPLE])):
        return False
    filled = [cell.strip() for cell in cells if cell]
    if len(set(filled)) < len(filled):
        return False
    is_named = bool(names.ANY_ID.fullmatch(name))
    if is_named and not keeps_keys:
        return True
    if all(cell.startswith(("http://", "https://")) for cell in filled):
        return not keeps_keys
    numbers = [int(found[1]) for cell in filled if (found := _SERIAL.fullmatch(cell))]
    if len(set(numbers)) < max(len(filled), 3 - is_named) or any(" " in cell for cell in filled):
        return False
    # An age or a floor is also one of a few numbers, but only an id has them all.
    is_dense = max(numbers) - min(numbers) < (1 + is_named) * len(numbers)
    return is_dense and (is_named or len(numbers) > 20 or numbers == sorted(numbers))


def paired_columns(left: Side, right: Side) -> Cells:
    """Each pair's cells, the left table's first. A pair is named as in `title ~ product name`."""
    pairs = _pairs(left, right)
    for side, used in zip((left, right), zip(*pairs, strict=True), strict=True):
        kept = {name for group in used for name in group}
        if unpaired := [name for name in side.columns if name not in kept]:
            say(f"The other table has nothing like {listed(unpaired)} of {side.name}.")
        side.columns = {name: cells for name, cells in side.columns.items() if name in kept}
    return {
        " ~ ".join(dict.fromkeys(map(" + ".join, (a, b)))): _joined(left, a) + _joined(right, b)
        for a, b in pairs
    }


def _joined(side: Side, group: Sequence[str]) -> list[str]:
    rows = zip(*(side.columns[name] for name in group), strict=True)
    return [" ".join(filter(cleaned, row)) if len(row) > 1 else row[0] for row in rows]


def _pairs(left: Side, right: Side) -> list[tuple[list[str], list[str]]]:
    """By name, then by content. A column that is left joins the pair whose other side holds it."""
    free = list(left.columns), list(right.columns)
    whole = [(free[0][:], free[1][:])]
    if left.is_chosen and right.is_chosen:
        is_even = len(free[0]) == len(free[1])
        return [([a], [b]) for a, b in zip(*free, strict=True)] if is_even else whole
    own, other = ({n: _Content(n, cells) for n, cells in s.columns.items()} for s in (left, right))

    def fit(a: str, b: str) -> float:
        is_named = names.key(a) == names.key(b) and not a.startswith("column_")
        return 2 * is_named + own[a].likeness(other[b])

    pairs = []
    for value, a, b in sorted(((fit(a, b), a, b) for a, b in product(*free)), reverse=True):
        if value >= _SAME_CONTENT and a in free[0] and b in free[1]:
            pairs.append(([a], [b]))
            free[0].remove(a)
            free[1].remove(b)
    if not pairs:
        return whole
    for at, (near, far) in enumerate([(own, other), (other, own)]):
        for name in free[at]:
            gains = [
                near[name].share_in(far[pair[1 - at][0]]) - near[name].share_in(near[pair[at][0]])
                for pair in pairs
            ]
            if max(gains) >= _SAME_CONTENT:
                group = pairs[int(np.argmax(gains))][at]
                group[:] = sorted([*group, name], key=list(near).index)
    return sorted(pairs, key=lambda pair: list(own).index(pair[0][0]))


class _Content:
    """A column's kind and words, by a sample."""

    def __init__(self, name: str, cells: list[str]) -> None:
        sample = list(filter(None, map(cleaned, cells[:: len(cells) // _SAMPLE + 1])))
        kind = kind_of(name, sample[:200]) if sample else "name"
        self.kind = "name" if kind == "sentence" else kind
        self.words = Counter(word for cell in sample for word in set(as_words(cell).split()))

    def likeness(self, other: "_Content") -> float:
        """The Bhattacharyya coefficient of their words, and more for two dates or two phones."""
        shared = sum((count * other.words[word]) ** 0.5 for word, count in self.words.items())
        overlap = shared / max(1, self.words.total() * other.words.total()) ** 0.5
        if self.kind != other.kind:
            return overlap / 2
        return overlap + _SAME_CONTENT * (1 if self.kind in ("date", "phone") else 0.5)

    def share_in(self, other: "_Content") -> float:
        return len(self.words.keys() & other.words.keys()) / max(1, len(self.words))
