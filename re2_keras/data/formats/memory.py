"""Python's own containers, read by row. Each is known by its methods, so nothing is imported."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Integral
from typing import Any

from re2_keras.data.formats.table import HEAD_ROWS, Cell, Record, as_cell, keys_of
from re2_keras.errors import DataError

_EXPECTED = (
    "Expected a path, a table (pandas, polars, Arrow, datasets or a dict of columns) or a list of "
    "pairs, such as [('a text', 'another')]"
)
_UNNAMED = "column_{}"  # in polars


class MemoryTable:
    """Rows of Python values, which can be read again.

    Attributes:
        in_order: Whether the rows are sequences, and so `(text_a, text_b, label, group)`.
        from_tuples: Whether the columns were a dict's tuples, which could be rows instead.
        lists: Whether a list of texts is a cell.
    """

    unit = "row"
    may_have_header = False
    from_tuples = False
    lists = False

    def __init__(
        self, format: str, names: Iterable[Any] | None, rows: Callable[[], Iterable[Any]]
    ) -> None:
        self.format, self.rows, self.in_order = format, rows, names is None
        given = [] if names is None else list(names)
        is_numbered = all(
            isinstance(name, Integral) or name == _UNNAMED.format(index)
            for index, name in enumerate(given)
        )
        self.names = None if is_numbered else [str(name) for name in given]

    def __iter__(self) -> Iterator[Record]:
        for number, row in enumerate(self.rows(), 1):
            if not is_sequence(row):
                raise _mixed(number, row)
            yield Record(number, [_cell(value, self.lists) for value in row])


def table_of(source: Any) -> MemoryTable:
    if isinstance(source, Mapping):
        return _dict_of_columns(source)
    if hasattr(type(source), "column_names") and hasattr(type(source), "to_pylist"):
        return _arrow_table(source)
    if hasattr(source, "itertuples"):
        return MemoryTable(
            "DataFrame", source.columns, lambda: source.itertuples(index=False, name=None)
        )
    if hasattr(source, "iter_rows") and hasattr(source, "schema"):
        return MemoryTable("DataFrame", source.columns, source.iter_rows)
    if _fields_of(source):
        return MemoryTable("array", source.dtype.names, source.tolist)
    if hasattr(source, "with_format") and hasattr(source, "features"):
        return _rows(source.with_format(None))
    # Iterating over any other kind of table may well give its columns.
    if (
        hasattr(type(source), "columns")
        or isinstance(source, bytes)
        or not isinstance(source, Iterable)
    ):
        advice = ". Call its collect() first" if hasattr(source, "collect") else ""
        raise DataError(f"{_EXPECTED}, but got a {type(source).__name__}{advice}.")
    if getattr(source, "ndim", 1) == 0:
        raise DataError(f"{_EXPECTED}, but got a single value.")
    return _rows(values_of(source))


def values_of(column: Iterable[Any]) -> Iterable[Any]:
    """As Python's values, and in a form that can be read twice."""
    if hasattr(column, "to_pylist"):
        return column.to_pylist()
    return list(column) if isinstance(column, Iterator) else column


def is_table(source: object) -> bool:
    kind = type(source)
    has_columns = hasattr(kind, "columns") or hasattr(kind, "column_names")
    return has_columns or getattr(source, "ndim", 1) > 1 or bool(_fields_of(source))


def _fields_of(array: object) -> tuple[str, ...] | None:
    """Those of a NumPy structured array."""
    return getattr(getattr(array, "dtype", None), "names", None)


def is_sequence(value: Any) -> bool:
    if isinstance(value, Sequence):
        return not isinstance(value, str | bytes)
    return len(getattr(value, "shape", ())) == 1 or bool(_fields_of(value))


def _arrow_table(table: Any) -> MemoryTable:
    # pandas keeps a frame's index in such columns.
    kept = [i for i, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    return MemoryTable(
        "Arrow table",
        [table.column_names[index] for index in kept],
        lambda: zip(*(table.column(index).to_pylist() for index in kept), strict=True),
    )


def _dict_of_columns(source: Mapping[Any, Any]) -> MemoryTable:
    columns = {}
    for name, column in source.items():
        if is_table(column):
            raise DataError(f"This dict holds whole tables. Pass one, as in data[{name!r}].")
        if not (is_sequence(column) or hasattr(column, "to_pylist")):
            raise DataError(
                f"{_EXPECTED}, but this dict's {name!r} is {column!r:.60}, not a column. Put a "
                "single row in a list."
            )
        columns[name] = values_of(column)
    lengths = {name: len(column) for name, column in source.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(
            f"The columns differ in length: {lengths!r:.200}. Give each one a value a row."
        )
    table = MemoryTable("dict of columns", columns, lambda: zip(*columns.values(), strict=True))
    table.from_tuples = all(isinstance(column, tuple) for column in source.values())
    return table


def _rows(rows: Iterable[Any]) -> MemoryTable:
    if not (keys := keys_of(islice(rows, HEAD_ROWS))):
        return MemoryTable("rows", None, lambda: rows)

    def values() -> Iterator[list[Any]]:
        for number, row in enumerate(rows, 1):
            if not isinstance(row, Mapping):
                raise _mixed(number, row)
            # An empty list is no cell, so an absent key is told from an empty value.
            yield [row.get(key, []) for key in keys]

    return MemoryTable("rows", keys, values)


def _cell(value: object, lists: bool) -> Cell:
    cell = as_cell(value, lists)
    # As a Python float, a 32-bit 3.8 is 3.799999952316284.
    if isinstance(value, float) and len(cell or "") > 12 and 0 < abs(value) < 1e4:
        import numpy as np

        return str(np.float32(value)) if float(np.float32(value)) == value else cell
    return cell


def _mixed(number: int, row: object) -> DataError:
    return DataError(f"{_EXPECTED}, all of one kind, but row {number} is {row!r:.80}.")
