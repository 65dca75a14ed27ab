"""The table of pairs that the user is asked about, with the answers so far."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from re2_keras.data.pair import ReadOptions, text_key
from re2_keras.data.table import Table
from re2_keras.data.writer import unguarded, write_records
from re2_keras.errors import DataError
from re2_keras.records.sides import Side
from re2_keras.utils.console import counted, say

_YES = {"yes", "y", "1", "1.0", "true", "same", "是", "对", "相同"}
_NO = {"no", "n", "0", "0.0", "false", "different", "否", "不是", "不同"}
_SIDES = ("left", "right")

RowPair = tuple[int, int]


class AnswerFile:
    """Rows are only ever added or answered, and each change replaces the file in one step.

    A pair is found again by `key`, a hash of its rows, so the input may be sorted or added to.
    Where that finds none, `left_id` and `right_id` do if the stored cells fit those rows, since an
    id may have passed to another. A pair that the user wrote needs only its ids.
    """

    def __init__(self, path: Path, left: Side, right: Side | None) -> None:
        self.path, self._sides = path, (left, right or left)
        self._offset = len(left) if right else 0

    def read(self) -> dict[RowPair, bool | None]:
        """`None` for a pair that waits for its answer. Of two answers, the later counts."""
        found, lost = dict[RowPair, bool | None](), 0
        for place, record in self._records():
            answer = self._answer(place, record["same"])
            if (pair := self._pair(record)) is None:
                lost += answer is not None
            elif answer is not None or pair not in found:
                found[pair] = answer
        if lost:
            say(
                f"Warning: {counted(lost, 'answer')} in {self.path} cannot be used, since a row "
                "has changed or is gone. The file keeps them."
            )
        return found

    def save(self, answers: dict[RowPair, bool | None]) -> None:
        """Reads the file again, so that nothing that was written there meanwhile is lost."""
        records, new = [record for _, record in self._records()], dict(answers)
        for record in records:
            pair = self._pair(record)
            if pair and pair in answers and new.pop(pair, None) is not None:
                record["same"] = _written(answers[pair])
        records += [self._record(pair, answer) for pair, answer in new.items()]
        columns = dict.fromkeys(name for record in records for name in record)
        write_records(({c: record.get(c) for c in columns} for record in records), self.path, False)

    def cells(self, pair: RowPair) -> Iterable[tuple[str, str, str]]:
        """Each column's name and its two cells."""
        left, right = self._sides
        for name in {**left.columns, **right.columns}:
            a, b = (
                side.columns[name][row] if name in side.columns else ""
                for side, row in zip(self._sides, self._own(pair), strict=True)
            )
            yield name, a, b

    def _own(self, pair: RowPair) -> RowPair:
        return pair[0], pair[1] - self._offset

    def _record(self, pair: RowPair, answer: bool | None) -> dict[str, Any]:
        rows = list(zip(self._sides, self._own(pair), strict=True))
        record: dict[str, Any] = {"same": _written(answer)}
        record |= {f"{at}_id": side.ids[row] for at, (side, row) in zip(_SIDES, rows, strict=True)}
        for name, *cells in self.cells(pair):
            for at, side, cell in zip(_SIDES, self._sides, cells, strict=True):
                if name in side.columns:
                    record.setdefault(f"{at}_{name}", cell)
        return record | {"key": "k" + "-".join(side.fingerprint(row) for side, row in rows)}

    def _records(self) -> list[tuple[str, dict[str, Any]]]:
        if not self.path.exists() or not self.path.stat().st_size:
            return []
        table = Table(self.path, ReadOptions(header=True))
        records = []
        for row in table:
            if row.fault:
                raise table.unreadable(row, row.fault, table.describe())
            values = table.values(row)
            if not {"same", "left_id", "right_id"} <= values.keys():
                raise DataError(
                    f"{self.path} is no table of answers, which has the columns same, left_id and "
                    "right_id. Name a new file, and it will be written."
                )
            texts = {name: row.cell(at) for at, name in enumerate(values)}
            values |= {n: unguarded(text) for n, text in texts.items() if text is not None}
            records.append((table.place(row), values))
        return records

    def _answer(self, place: str, cell: object) -> bool | None:
        if not isinstance(cell, str) or (key := text_key(cell)) in ("", "?"):
            return None
        if key not in _YES | _NO:
            raise DataError(f"{self.path}, {place}: `same` is {cell!r:.40}. Write yes or no.")
        return key in _YES

    def _pair(self, record: dict[str, Any]) -> RowPair | None:
        hashes, rows = str(record.get("key") or "")[1:].partition("-")[::2], []
        for at, side, hash, (by_id, by_hash) in zip(
            _SIDES, self._sides, hashes, self._lookups, strict=True
        ):
            row = by_id.get(str(record[f"{at}_id"]).strip())
            if hash and (row is None or side.fingerprint(row) != hash):
                row = by_hash.get(hash, row if _still_fits(record, at, side, row) else None)
            if row is None:
                return None
            rows.append(row)
        a, b = sorted((rows[0], rows[1] + self._offset))
        return (a, b) if a != b else None

    @cached_property
    def _lookups(self) -> list[tuple[dict[str, int], dict[str, int]]]:
        found = {
            side: (
                {id: row for row, id in enumerate(side.ids)},
                {side.fingerprint(row): row for row in range(len(side))},
            )
            for side in set(self._sides)
        }
        return [found[side] for side in self._sides]


def _still_fits(record: dict[str, Any], at: str, side: Side, row: int | None) -> bool:
    """Whether the row has the cells that the user saw, so that only other columns changed."""
    cells = [
        (text_key(str(stored)), text_key(column[row]))
        for name, column in side.columns.items()
        if row is not None and (stored := record.get(f"{at}_{name}"))
    ]
    return bool(cells) and all(stored == present for stored, present in cells)


def _written(answer: bool | None) -> str:
    return "" if answer is None else "yes" if answer else "no"
