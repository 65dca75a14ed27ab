"""What each column's name and values say of its role."""

import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from statistics import fmean

from re2_keras.data.formats.table import Record, is_number
from re2_keras.data.labels import clean_label

_STEMS = (
    "text", "sentence", "sent", "question", "query", "string", "phrase", "title", "s", "q",
    "句子", "文本", "问题", "问句", "语句", "句",
)  # fmt: skip
_SIDES = (("a", "b"), ("1", "2"), ("left", "right"), ("first", "second"), ("一", "二"))

TEXT_PAIRS = (
    *((stem + first, stem + second) for stem in _STEMS for first, second in _SIDES),
    *((first + stem, second + stem) for stem in _STEMS[:-1] for first, second in _SIDES[1:]),
    ("first", "second"),
    ("left", "right"),
    ("premise", "hypothesis"),
    ("前提", "假设"),
)
FIRST_TEXTS = frozenset({"query", "question", "anchor", "prompt", "问题", "问句", "查询", "标准问"})
SECOND_TEXTS = frozenset({
    "answer", "sentence", "passage", "document", "doc", "candidate", "response", "reply", "text",
    "答案", "回答", "回复", "文档", "段落", "候选", "句子", "文本", "相似问",
})  # fmt: skip

# With a class's name after it, the column of its probability.
PROBABILITY = "probability_"

# These win over other names that may be a label's, such as "score".
LABELS = frozenset({"label", "labels", "goldlabel", "truelabel", "humanlabel", "标签"})
_POSSIBLE_LABELS = frozenset({
    "class", "target", "gold", "y", "quality", "match", "ismatch", "duplicate", "isduplicate",
    "similar", "issimilar", "same", "issame", "relevant", "relation", "rating", "paraphrase",
    "groundtruth", "类别", "分数", "得分", "评分", "标注", "结果",
})  # fmt: skip
_LABEL_ENDINGS = (
    "label", "score", "judgment", "judgement", "similarity", "relevance", "relatedness",
    "entailment", "标签", "相似度", "相关性", "相关度",
)  # fmt: skip
_TEXTS = FIRST_TEXTS | SECOND_TEXTS | {name for pair in TEXT_PAIRS for name in pair}
_ID = re.compile(
    r"(?i:(.*[\W_]|[qpdu]|gu|uu|pair|doc|row)?(id|idx|index)[\W_]?\d?|no\.?|#|unnamed: \d+)"
    r"|.*[a-z](ID|Id)\d?|.*(编号|序号)"
)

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
# Scripts that put no spaces between words: Thai, kana and Chinese characters.
UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_SEVERAL_WORDS = re.compile(rf" |{UNSPACED.pattern}{{2}}")


def name_key(name: str) -> str:
    """`Sentence_A`, `sentence a` and `sentenceA` share a key."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def names_label(name: str) -> bool:
    key = name_key(name)
    is_usual = key in LABELS or key in _POSSIBLE_LABELS or key.endswith(_LABEL_ENDINGS)
    return is_usual or key.startswith("是否")


def names_id(name: str) -> bool:
    return _ID.fullmatch(name.strip()) is not None


def names_text(name: str) -> bool:
    return name_key(name) in _TEXTS


class Content(IntEnum):
    """Kinds of content, from the least like a text to the most."""

    EMPTY = 0
    MARKS = 1  # numbers, or words such as "yes"
    CATEGORIES = 2
    WORDS = 3
    PROSE = 4


class Column:
    def __init__(self, index: int, names: Sequence[str] | None, head: Sequence[Record]) -> None:
        self.index = index
        self.name = names[index].strip() if names else ""
        self.key = name_key(self.name)
        is_unique = bool(self.name) and [n.strip() for n in names or ()].count(self.name) == 1
        self.reference: str | int = self.name if is_unique else index + 1
        self._head = head

    def __str__(self) -> str:
        if isinstance(self.reference, str):
            return f"{self.reference[:40]!r}"
        return f"{self.reference} ({self.values[0][:20]!r})" if self.values else str(self.reference)

    @cached_property
    def cells(self) -> list[str]:
        return [cell for record in self._head if (cell := record.cell(self.index))]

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
        return 2 * len(self.values) < len(self._head)

    @cached_property
    def content(self) -> Content:
        if not self.values:
            return Content.EMPTY
        marks = sum(is_number(value) or name_key(value) in _LABEL_WORDS for value in self.values)
        if marks >= 0.9 * len(self.values):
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
        is_evident = len(self.values) >= FEW_ROWS or (bool(self.values) and names_id(self.name))
        return is_evident and all(len(v) <= 64 and _CODE.fullmatch(v) for v in self.values)

    @cached_property
    def is_id(self) -> bool:
        if names_id(self.name):
            return True
        if len(self.values) < FEW_ROWS or not all(value.isdecimal() for value in self.values):
            return False
        # Ids that repeat, as a query's do, are zero-padded, large, or many and in order.
        is_code = any(len(v) > 3 or (len(v) == 3 and v[0] == "0") for v in self.values)
        in_order = self.values == sorted(self.values, key=lambda value: (len(value), value))
        return self.counts_rows or is_code or (in_order and self.distinct > 20)


def profile_columns(names: Sequence[str] | None, head: Sequence[Record]) -> list[Column]:
    width = len(names) if names else max((len(record.cells) for record in head), default=0)
    return [Column(index, names, head) for index in range(width)]
