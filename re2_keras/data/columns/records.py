"""Two records side by side, whose columns are named as in `left_title` and `right_title`."""

import re
from collections.abc import Sequence
from itertools import chain

from re2_keras.data.columns.profile import Column, Content, names_id, names_label

_SIDES = (("left", "right"), ("ltable", "rtable"), ("l", "r"), ("a", "b"), ("1", "2"), ("x", "y"))
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\W\da-zA-Z_]+")


def paired_columns(columns: Sequence[Column]) -> list[tuple[Column, Column]]:
    """The fields that both records have, in the first one's order, without ids and labels."""
    for first, second in _SIDES:
        firsts, seconds = _fields(columns, first), _fields(columns, second)
        pairs = [(column, seconds[field]) for field, column in firsts.items() if field in seconds]
        if any(column.content >= Content.WORDS for pair in pairs for column in pair):
            return pairs
    return []


def without_side(names: Sequence[str]) -> list[str]:
    """What one record's columns are called in a table of their own: `left_title` is `title`."""
    for side in chain(*_SIDES):
        if all(fields := [_field(name, side) for name in names]):
            return fields
    return list(names)


def _fields(columns: Sequence[Column], side: str) -> dict[str, Column]:
    return {
        field: column
        for column in columns
        if (field := _field(column.name, side)) and not (names_id(field) or names_label(field))
    }


def _field(name: str, side: str) -> str:
    """Empty if the name is not of this side."""
    words = [word.casefold() for word in _WORD.findall(name)]
    if len(words) < 2 or side not in (words[0], words[-1]):
        return ""
    return "_".join(words[1:] if words[0] == side else words[:-1])
