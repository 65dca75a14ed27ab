"""What every format gives: rows whose cells keep their own values, and give text on request."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from re2_keras.data.formats import limits
from re2_keras.data.pair import joined
from re2_keras.errors import DataError

T = TypeVar("T")

HEAD_ROWS = 1000
_HEAD_CHARACTERS = 2_000_000
MOST_TITLE_ROWS = 10

_LIST = re.compile(r"""\s*\[\s*(["'{].*)?\]\s*""", re.DOTALL)

# The value of a key that a row lacks, which is not the same as a null.
ABSENT = ...


class Numeral(str):
    """A number as it was spelled, since `1e5` and `3.10` may be texts."""


class FormulaError(str):
    """What a spreadsheet shows in place of a result, such as `#REF!`. It is no text."""


class Row(NamedTuple):
    """`number` is where a user finds the row, and `fault` is why it cannot be read."""

    number: int
    values: Sequence[Any]
    fault: str | None = None

    def value(self, index: int) -> Any:
        return self.values[index] if index < len(self.values) else ABSENT

    def cell(self, index: int) -> str | None:
        """The text of one value. It is `None` if that is absent, a list or an object."""
        value = self.values[index] if index < len(self.values) else ABSENT
        return value if type(value) is str else self.as_text(value)

    @staticmethod
    def as_text(value: Any) -> str | None:
        value = plain(value)
        return str(value).lower() if isinstance(value, bool) else as_text(value)

    @property
    def cells(self) -> list[str]:
        """Every text without its outer spaces, for telling what kind of row this is."""
        return [(self.cell(index) or "").strip() for index in range(len(self.values))]

    def size(self) -> int:
        return sum(1 + len(str(value)) for value in self.values)

    def is_blank(self) -> bool:
        texts = map(self.cell, range(len(self.values)))
        return bool(self.values) and all(text is not None and not text.strip() for text in texts)


@dataclass
class Rows:
    """A source in one format. Each call of `read` starts again from the first row.

    Attributes:
        format: For messages, such as "TSV".
        unit: What a row's number counts, such as "line".
        names: The columns' names, where the format keeps them apart from the rows.
        may_have_header: Whether a row may hold the names instead.
        is_delimited: Whether a delimiter within a text gives its row a cell too many.
        in_order: Whether these are Python's sequences, and so `(text_a, text_b, label, group)`.
        storage: The file's encoding and packing, for messages.
    """

    format: str
    unit: str
    read: Callable[[], Iterator[Row]]
    names: list[str] | None = None
    may_have_header: bool = False
    is_delimited: bool = False
    in_order: bool = False
    storage: Sequence[str] = ()


def bounded(items: Iterable[T], most: int, size_of: Callable[[T], int]) -> list[T]:
    """The first items, and fewer of them if they are large."""
    head, size = [], 0
    for item in islice(items, most):
        head.append(item)
        if (size := size + size_of(item)) > _HEAD_CHARACTERS:
            break
    return head


def head_of(rows: Iterable[Row]) -> list[Row]:
    return bounded(rows, HEAD_ROWS, Row.size)


class Keys:
    """Lines up the values of objects. A key that first occurs late adds a column."""

    def __init__(self, source_name: str) -> None:
        self.names: list[str] = []
        self._source_name, self._keys = source_name, dict[Any, None]()

    def values(self, row: Mapping[Any, Any]) -> list[Any]:
        if not row.keys() <= self._keys.keys():
            self._keys |= dict.fromkeys(row)
            self.names[:] = map(str, self._keys)
            check_width(self._source_name, len(self.names))
        return [row.get(key, ABSENT) for key in self._keys]


def check_width(source_name: str, columns: int) -> None:
    if columns > limits.MAX_COLUMNS:
        raise DataError(
            f"There are {columns:,} columns in {source_name}, and the limit is "
            f"{limits.MAX_COLUMNS:,}. Put each text or pair on a row of its own."
        )


def plain(value: Any) -> Any:
    """A Parquet file's values are Arrow's scalars, which know their exact type."""
    return value.as_py() if hasattr(value, "as_py") else value


def as_text(value: Any) -> str | None:
    if isinstance(value, str):
        return None if isinstance(value, FormulaError) else str(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return None
    if value is ABSENT or hasattr(value, "__len__"):
        return None
    text = str(value)
    # As a Python float, a 32-bit 3.8 is 3.799999952316284.
    if isinstance(value, float) and len(text) > 12 and 0 < abs(value) < 1e4:
        import numpy as np

        return str(np.float32(value)) if float(np.float32(value)) == value else text
    # How None and the missing values of NumPy and pandas print, to know them without an import.
    return "" if text in ("None", "nan", "NaN", "<NA>", "NaT") else text


def list_in(value: Any) -> list[object] | None:
    """A list itself, or a text that spells one as JSON does, or as pandas does in a CSV file."""
    value = value.tolist() if hasattr(value, "tolist") else plain(value)
    if isinstance(value, list | tuple):
        return list(value)
    if not (isinstance(value, str) and _LIST.fullmatch(value)):
        return None
    with suppress(ValueError, RecursionError):
        return list(json.loads(value))
    # NumPy puts no commas between texts, which Python would then read as one.
    spaced = re.sub(r"""(?<=["'])\s*\n\s*(?=["'])|(?<=[^,\\]["']) (?=["'])""", ", ", value.strip())
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return list(ast.literal_eval(spaced))
    return None


def texts_in(value: Any) -> list[str]:
    """A cell's text, or those of its list. A passage may be an object with `title` and `text`."""
    items = list_in(value)
    texts = map(_text, [plain(value)] if items is None else items)
    return [text for text in texts if text and text.strip()]


def _text(item: object) -> str | None:
    if isinstance(item, dict):
        return joined([as_text(item.get(key)) for key in ("title", "text")])
    return as_text(item)
