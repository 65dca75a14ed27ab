"""A column that assigns each row to a split, as in `train`, `dev` and `test`."""

import re
from collections.abc import Iterable
from functools import lru_cache

from re2_keras.data.columns.profile import Column
from re2_keras.data.pair import DEV, GATE, TEST, TRAIN, text_key

_WORDS = {
    TRAIN: "train|training|训练集?",
    DEV: "dev|devel|development|val|valid|validation|eval|trial|验证集?|开发集",
    TEST: "test|testing|holdout|held-?out|gate|测试集?",
}
_NAMES = frozenset({"split", "splits", "datasplit", "set", "subset", "partition", "划分"})

# The rows that serve each use, best first. A model never trains on test rows beside others.
SUITABLE = {TRAIN: (TRAIN, DEV), DEV: (DEV, TEST), GATE: (TEST, DEV), TEST: (TEST, DEV)}


@lru_cache(maxsize=256)
def split_named(cell: str) -> str | None:
    """`Validation` and `dev_matched` are `dev`."""
    word = text_key(cell).rstrip(".。")
    named = (s for s, words in _WORDS.items() if re.fullmatch(rf"({words})([_-]\w+|\d+)?", word))
    return next(named, None)


def holds_splits(column: Column) -> bool:
    if not 0 < column.distinct <= 10:
        return False
    known = sum(split_named(value) is not None for value in column.values)
    if column.key in _NAMES:
        return known > 0
    return known == len(column.values) and TRAIN in map(split_named, column.values)


def split_column(columns: Iterable[Column]) -> Column | None:
    found = filter(holds_splits, columns)
    return min(found, key=lambda column: column.key not in _NAMES, default=None)
