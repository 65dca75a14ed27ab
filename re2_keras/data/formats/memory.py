"""Python's own containers, read by row. Each is known by its methods, so nothing is imported."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from numbers import Integral
from typing import Any

from re2_keras.data.formats.rows import HEAD_ROWS, Keys, Row, Rows, as_text
from re2_keras.data.pair import name_of
from re2_keras.errors import DataError

_EXPECTED = (
    "Expected a path, a table (pandas, polars, Arrow, datasets or a dict of columns) or a list of "
    "pairs, such as [('a text', 'another')]"
)


class _PythonRow(Row):
    """Its `True` is the text "True", where a file's is "true"."""

    as_text = staticmethod(as_text)


def memory_rows(source: Any, *, may_be_texts: bool = False) -> Rows:
    if isinstance(source, Mapping):
        return _dict_of_columns(source)
    if hasattr(type(source), "column_names") and hasattr(type(source), "to_pylist"):
        table = source.select(own_columns(source.column_names))
        columns = list(map(values_of, table.columns))
        return _rows("Arrow table", table.column_names, lambda: zip(*columns, strict=True))
    if hasattr(source, "itertuples"):
        return _rows("DataFrame", source.columns, lambda: source.itertuples(False, None))
    if hasattr(source, "iter_rows") and hasattr(source, "schema"):
        return _rows("DataFrame", source.columns, source.iter_rows)
    if _fields_of(source):
        return _rows("array", source.dtype.names, source.tolist)
    if hasattr(source, "with_format") and hasattr(source, "features"):
        return _items(source.with_format(None), may_be_texts)
    # Iterating over any other kind of table may well give its columns.
    is_other = hasattr(type(source), "columns") or getattr(source, "ndim", 1) == 0
    if is_other or isinstance(source, bytes) or not isinstance(source, Iterable):
        advice = ". Call its collect() first" if hasattr(source, "collect") else ""
        raise DataError(f"{_EXPECTED}, but got a {type(source).__name__}{advice}.")
    return _items(values_of(source), may_be_texts)


def own_columns(names: Sequence[str]) -> list[int]:
    """Of an Arrow table, without those in which pandas keeps a frame's index."""
    return [at for at, name in enumerate(names) if not name.startswith("__index_level_")]


def values_of(column: Iterable[Any]) -> Iterable[Any]:
    """As Python's values, and in a form that can be read twice."""
    if hasattr(column, "to_pylist"):
        return column.to_pylist()
    return list(column) if isinstance(column, Iterator) else column


def is_table(source: object) -> bool:
    kind = type(source)
    has_columns = hasattr(kind, "columns") or hasattr(kind, "column_names")
    return has_columns or getattr(source, "ndim", 1) > 1 or bool(_fields_of(source))


def is_sequence(value: Any) -> bool:
    if isinstance(value, Sequence):
        return not isinstance(value, str | bytes)
    return len(getattr(value, "shape", ())) == 1 or bool(_fields_of(value))


def _fields_of(array: object) -> tuple[str, ...] | None:
    """Those of a NumPy structured array."""
    return getattr(getattr(array, "dtype", None), "names", None)


def _rows(format: str, names: Iterable[Any], items: Callable[[], Iterable[Any]]) -> Rows:
    def read() -> Iterator[Row]:
        for number, item in enumerate(items(), 1):
            if not is_sequence(item):
                raise _mixed(number, item)
            yield _PythonRow(number, item if isinstance(item, tuple | list) else list(item))

    # pandas and polars number the columns that have no names.
    given = list(names)
    is_unnamed = all(isinstance(x, Integral) or x == f"column_{at}" for at, x in enumerate(given))
    return Rows(format, "row", read, None if is_unnamed else list(map(str, given)))


def _dict_of_columns(source: Mapping[Any, Any]) -> Rows:
    for name, column in source.items():
        if is_table(column):
            raise DataError(f"This dict holds whole tables. Pass one, as in data[{name!r}].")
        if not (is_sequence(column) or hasattr(column, "to_pylist")):
            raise DataError(
                f"{_EXPECTED}, but this dict's {name!r} is {column!r:.60}, not a column. Put a "
                "single row in a list."
            )
    lengths = {name: len(column) for name, column in source.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(
            f"The columns differ in length: {lengths!r:.200}. Give each one a value a row."
        )
    columns = list(map(values_of, source.values()))
    return _rows("dict of columns", source, lambda: zip(*columns, strict=True))


def _items(items: Iterable[Any], may_be_texts: bool) -> Rows:
    keys, head = Keys(name_of(items)), list(islice(items, HEAD_ROWS))

    def read() -> Iterator[Row]:
        for number, item in enumerate(items, 1):
            if not isinstance(item, Mapping):
                raise _mixed(number, item)
            yield _PythonRow(number, keys.values(item))

    if [keys.values(item) for item in head if isinstance(item, Mapping) and item]:
        return Rows("rows", "row", read, keys.names)
    if may_be_texts and not any(map(is_sequence, head[:1])):
        return _rows("texts", (), lambda: ([item] for item in items))
    return replace(_rows("rows", (), lambda: items), in_order=True)


def _mixed(number: int, row: object) -> DataError:
    return DataError(f"{_EXPECTED}, all of one kind, but row {number} is {row!r:.80}.")
