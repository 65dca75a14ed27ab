"""The names that people usually give to columns, in English and Chinese."""

import re
import unicodedata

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
LABELS = frozenset({"label", "labels", "goldlabel", "标签"})
_POSSIBLE_LABELS = frozenset({
    "class", "target", "gold", "y", "quality", "match", "ismatch", "duplicate", "isduplicate",
    "similar", "issimilar", "same", "issame", "relevant", "relation", "rating", "paraphrase",
    "类别", "分数", "得分", "评分", "标注", "结果",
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
