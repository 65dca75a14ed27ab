"""The rows of a file that is one JSON object: pandas's orients, and an array under a key."""

from collections.abc import Iterable
from typing import Any

from re2_keras.data.formats.table import keys_of
from re2_keras.errors import DataError

_FEW_COLUMNS = 20


def rows_in(document: dict[str, Any], name: str) -> Iterable[object]:
    """An object that holds no table is itself the only row."""
    values = list(document.values())
    tables = [key for key, value in document.items() if _is_rows(value)]
    if "data" in tables and isinstance(names := document.get("columns"), list):
        return (_named(names, row) for row in document["data"])
    if all(isinstance(value, dict) for value in values):
        return _transposed(document) if _keys_are_columns(document, name) else values
    plain = [value for value in values if isinstance(value, list) and not _is_rows(value)]
    if len(plain) > 1 and all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise DataError(
                f"The columns of {name} differ in length. Give each a value for every row."
            )
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    if not any(document[key] for key in tables):
        return [] if tables and not any(isinstance(v, str) for v in values) else [document]
    if len(tables) > 1:
        raise DataError(
            f"{name} holds several tables: {', '.join(f'{key!r:.40}' for key in tables[:10])}. "
            "Save each in a file of its own."
        )
    return document[tables[0]]


def _is_rows(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict | list) for row in value)


def _named(names: list, row: object) -> object:
    if isinstance(row, list) and len(row) == len(set(map(str, names))) == len(names):
        return dict(zip(map(str, names), row, strict=True))
    return row


def _transposed(columns: dict[str, dict]) -> Iterable[object]:
    for index in keys_of(columns.values()):
        yield {key: column[index] for key, column in columns.items() if index in column}


def _keys_are_columns(document: dict[str, dict], name: str) -> bool:
    """pandas writes `{column: {index: cell}}` by default, and the reverse for "index"."""
    outer, inner = list(document), keys_of(document.values())
    outer_counts, inner_counts = (all(map(str.isdecimal, keys)) for keys in (outer, inner))
    if outer_counts != inner_counts or not inner:
        return inner_counts
    if max(len(outer), len(inner)) > _FEW_COLUMNS:
        return len(inner) > len(outer)
    raise DataError(
        f"{name} is an object of objects, whose keys could name either rows or columns. "
        'Save it as an array of rows; in pandas, with orient="records".'
    )
