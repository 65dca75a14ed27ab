"""What the values of each column look like, in a sample of the rows."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from statistics import fmean

from re2_keras.data import names
from re2_keras.data.formats.rows import Row, list_in
from re2_keras.data.labels import clean_label, is_number
from re2_keras.data.pair import TRAIN

# Such as `17`, `q17`, `doc_17`, `MED-10`, `D12-3`, a hash or a UUID.
_CODE = re.compile(
    r"(([a-z]{0,3}|query|passage|item)|[a-z]+[_:#/-])\d+([_:#-]\w{1,8})*|[a-z]+\d{4,}"
    r"|(?=.*\d)[\da-f-]{8,}",
    re.IGNORECASE,
)

# With fewer rows than this, that no value repeats says nothing.
FEW_ROWS = 8

_SHORT = 20
_LABEL_WORDS = frozenset({
    "yes", "no", "y", "n", "true", "false", "t", "f", "entailment", "entails", "neutral",
    "contradiction", "notentailment", "duplicate", "notduplicate", "nonduplicate", "paraphrase",
    "notparaphrase", "match", "nomatch", "mismatch", "same", "different", "similar", "dissimilar",
    "relevant", "irrelevant", "notrelevant", "positive", "negative", "correct", "incorrect",
    "是", "否", "相似", "不相似", "相同", "不同", "匹配", "不匹配", "相关", "不相关", "重复",
    "不重复", "蕴含", "中立", "矛盾",
})  # fmt: skip
_JOINTS = {"\n": "a line break", "\t": "a tab"} | {
    joint: f"'{joint}'" for joint in ("\\n", "[SEP]", "<sep>", "</s>", "||", "###", " | ")
}
# Scripts that put no spaces between words: Thai, kana and Chinese characters.
UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_SEVERAL_WORDS = re.compile(rf" |{UNSPACED.pattern}{{2}}")


class Content(IntEnum):
    """Kinds of content, from the least like a text to the most."""

    EMPTY = 0
    MARKS = 1  # numbers, or words such as "yes"
    CATEGORIES = 2
    WORDS = 3
    PROSE = 4


class Column:
    """One column's profile. Each part is worked out when it is first asked for.

    Attributes:
        reference: As a user would name it: by its name if no other has that, else by position.
        rows: The sample.
    """

    def __init__(self, index: int, name: str, rows: Sequence[Row], *, is_unique: bool) -> None:
        self.index, self.name, self.key, self.rows = index, name, names.key(name), rows
        self.reference: str | int = name if name and is_unique else index + 1
        self.is_named_id = names.ANY_ID.fullmatch(name) is not None

    def __str__(self) -> str:
        if isinstance(self.reference, str):
            return f"{self.reference[:40]!r}"
        return f"{self.reference} ({self.values[0][:20]!r})" if self.values else str(self.reference)

    @cached_property
    def cells(self) -> list[str]:
        return [cell for row in self.rows if (cell := row.cell(self.index))]

    @cached_property
    def values(self) -> list[str]:
        return [value for cell in self.cells if (value := clean_label(cell))]

    @cached_property
    def distinct(self) -> int:
        return len({value.casefold() for value in self.values})

    @cached_property
    def is_short(self) -> bool:
        return not self.values or fmean(map(len, self.values)) <= _SHORT

    @cached_property
    def is_sparse(self) -> bool:
        return 2 * len(self.values) < len(self.rows)

    @property
    def is_aside(self) -> bool:
        return self.is_sparse or (self.key in names.NOTES and self.key != "summary")

    @cached_property
    def content(self) -> Content:
        if not self.values:
            return Content.EMPTY
        if sum(map(is_mark, self.values)) >= 0.9 * len(self.values):
            return Content.MARKS
        is_sentences = any(value.endswith(tuple("?.!？。！")) for value in self.values)
        if self.is_short and 2 * self.distinct <= len(self.values) and not is_sentences:
            return Content.CATEGORIES
        phrases = sum(bool(_SEVERAL_WORDS.search(value)) for value in self.values)
        return Content.PROSE if 3 * phrases >= len(self.values) else Content.WORDS

    @cached_property
    def counts_rows(self) -> bool:
        """Whether the values are whole numbers that tell the rows apart."""
        is_unique = self.distinct >= max(2, 0.95 * len(self.values))
        return is_unique and all(value.isdecimal() for value in self.values)

    @cached_property
    def holds_codes(self) -> bool:
        """Whether the values look like ids that stand for texts kept elsewhere."""
        is_evident = len(self.values) >= FEW_ROWS or (bool(self.values) and self.is_named_id)
        return is_evident and all(len(v) <= 64 and _CODE.fullmatch(v) for v in self.values)

    @cached_property
    def is_id(self) -> bool:
        if self.is_named_id:
            return True
        if len(self.values) < FEW_ROWS or not all(value.isdecimal() for value in self.values):
            return False
        # Ids that repeat, as a query's do, are zero-padded, large, or many and in order.
        is_code = any(len(v) > 3 or (len(v) == 3 and v[0] == "0") for v in self.values)
        in_order = self.values == sorted(self.values, key=lambda value: (len(value), value))
        return self.counts_rows or is_code or (in_order and self.distinct > 20)

    @property
    def repeats(self) -> bool:
        return self.distinct <= 0.75 * len(self.values)

    @cached_property
    def holds_lists(self) -> bool:
        return any(list_in(row.value(self.index)) is not None for row in self.rows[:50])

    @property
    def joint(self) -> str | None:
        """What stands within nearly every cell, if it is a usual way to join two texts."""
        for joint, name in _JOINTS.items():
            if sum(cell.strip().count(joint) == 1 for cell in self.cells) > 0.9 * len(self.cells):
                return name
        return None

    @cached_property
    def holds_splits(self) -> bool:
        splits = set(map(names.split_named, self.values if self.distinct <= 10 else ()))
        return any(splits) if self.key in names.SPLIT else TRAIN in splits and all(splits)

    @property
    def may_be_label(self) -> bool:
        if self.is_id or self.content == Content.EMPTY:
            return False
        if self.content <= Content.CATEGORIES:
            return True
        is_few = len(self.values) < FEW_ROWS
        return self.is_short if is_few else 10 * self.distinct <= len(self.values)


def is_mark(value: str) -> bool:
    return is_number(value) or names.key(value) in _LABEL_WORDS


def profile(given: Sequence[str] | None, rows: Sequence[Row]) -> list[Column]:
    width = max((len(row.values) for row in rows), default=0)
    own = [name.strip() for name in given] if given else [""] * width
    counts = Counter(own)
    return [Column(at, name, rows, is_unique=counts[name] == 1) for at, name in enumerate(own)]
