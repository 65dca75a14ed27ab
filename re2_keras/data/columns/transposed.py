"""Refuses Python data whose columns would be taken for rows, or its rows for columns."""

from collections.abc import Sequence
from itertools import islice

from re2_keras.data.columns.profile import Column, Content, names_label, names_text
from re2_keras.data.formats.memory import MemoryTable
from re2_keras.data.pair import Pair
from re2_keras.errors import DataError

_FIELDS = len(Pair._fields)


def refuse_transposed(table: MemoryTable, columns: Sequence[Column]) -> None:
    rows = list(islice(table.rows(), _FIELDS + 1))
    if not 2 <= len(rows) <= _FIELDS:
        return
    if table.in_order and _are_columns(rows, columns):
        raise DataError(
            f"These {len(rows)} sequences of {len(rows[0]):,} could be columns or rows. If they "
            "are columns, pass zip(texts_a, texts_b). If they are rows, pass text_a=1, text_b=2."
        )
    is_named = any(names_text(column.name) or names_label(column.name) for column in columns)
    if table.from_tuples and not is_named:
        raise DataError(
            "The values of this dict could be columns or pairs. If they are columns, make them "
            "lists. If they are pairs, pass list(pairs.values())."
        )


def _are_columns(rows: list[Sequence[object]], columns: Sequence[Column]) -> bool:
    first, second = rows[:2]
    if isinstance(first, Pair) or len(first) != len(second):
        return False
    if isinstance(getattr(first, "name", None), str):  # a Series
        return True
    if len(first) < 3 or not all(isinstance(value, str) for value in (*first, *second)):
        return False
    third = columns[2].content
    if third <= Content.CATEGORIES:
        return len(first) > 2 * _FIELDS
    if len(first) > _FIELDS or (len(rows) == 2 and not isinstance(first, tuple)):
        return True
    # Where a row has its label, a phrase as long as the texts is a third text.
    lengths = [sum(map(len, column.values)) for column in columns[:3]]
    is_brief = isinstance(first, tuple) and 2 * lengths[2] < min(lengths[:2])
    return third == Content.PROSE and not is_brief
