"""Every column name that says something of a role. Names are compared by their `key`."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from re2_keras.data.pair import DEV, TEST, TRAIN, text_key


class Names:
    """Patterns, with spaces between them. A plural fits too, and an earlier one is preferred."""

    def __init__(self, patterns: str) -> None:
        self.patterns = patterns.split()
        self._any = re.compile(f"({'|'.join(self.patterns)})s?")

    def __contains__(self, key: str) -> bool:
        return self._any.fullmatch(key) is not None

    def __or__(self, other: "Names") -> "Names":
        return Names(" ".join(self.patterns + other.patterns))

    def rank(self, key: str) -> int:
        return next(at for at, one in enumerate(self.patterns) if re.fullmatch(f"({one})s?", key))


# The two texts of a pair.
_STEMS = Names(
    "text sentence sent question query string phrase title s q 句子 文本 问题 问句 语句 句"
)
_SIDES = (("a", "b"), ("1", "2"), ("left", "right"), ("first", "second"), ("一", "二"))
TEXT_PAIRS = (
    *((stem + a, stem + b) for stem in _STEMS.patterns for a, b in _SIDES),
    *((a + stem, b + stem) for stem in _STEMS.patterns[:-1] for a, b in _SIDES[1:]),
    ("first", "second"),
    ("left", "right"),
    ("premise", "hypothesis"),
    ("前提", "假设"),
)
RECORD_SIDES = (*_SIDES[:3], ("ltable", "rtable"), ("l", "r"), ("x", "y"))
ANSWER = Names("(standard)?answer response reply replies 标准答案? 答案 回答 回复")
QUERY = Names("query anchor")
FIRST_TEXT = QUERY | Names("question prompt 问题 问句 查询 标准问题?")
SECOND_TEXT = ANSWER | Names(
    "sentence passage document doc candidate text 文档 段落 候选 句子 文本 相似问"
)
_CANDIDATE = r"s?(text|passage|ctx|context|doc|document|sentence|example|answer|sample)?s?\d*"
POSITIVE = Names(f"(pos|positive|chosen){_CANDIDATE} textpos 正例 正样本")
NEGATIVE = Names(f"(hard)?(neg|negative|rejected){_CANDIDATE} textneg 负例 负样本")

# The label of a pair. `LABEL` wins over other names that may be one, such as "score".
LABEL = Names("(gold|true|human)?label 标签")
SCORE = Names(".*(score|similarity|分数|得分|相似度)")
MAYBE_LABEL = SCORE | Names(
    "class target gold y quality (is)?(match|duplicate|similar|same) relevant relation rating "
    "paraphrase groundtruth .*(label|judge?ment|relevance|relatedness|entailment) "
    "类别 评分 标注 结果 是否.* .*(标签|相关性|相关度)"
)
PREDICTION = Names(
    "(pred|prob|model).* .*pred .*(predict|suggest|probability|confidence|logit|cosine|bm25).* "
    ".*(预测|置信度).*"
)

# A single text, its other phrasings and its label; and the fields of a record.
TEXT = Names(
    "text utterance (standard)?question query sentence phrase example message instruction passage "
    "document pattern 相似问 问题 问句 文本 句子 标准问题?"
)
VARIANTS = Names(
    r"(question)?(variant|variation|paraphrase|phrasing|alternative|pattern)s?\d* "
    r"(similar|alternate|alternative|alt|other)(question|phrasing)s?\d* "
    r"examples utterances trainingphrase (相似|扩展)问(题|法)?\d*"
)
INTENT = Names(".*intent(name)? labeltext labelname labeldes 意图")
ENTRY_LABEL = Names("intent intentname labeltext labelname labeldes label 意图 标签") | ANSWER
STANDARD_QUESTION = Names("标准问题? standardquestion")
KIND = Names("category class topic tag target 类别 分类")
CLASS = INTENT | Names("(.*intent|category|topic|tag)(text|name|id)? 类别 分类")
FIELD = Names("title name subject summary description body content address 标题 名称 内容 地址")

# What only describes a row.
ID = Names("id 编号")
SPLIT = Names("split datasplit set subset partition 划分")
NOTES = Names(
    "readme note comment remark about info instruction guideline legend summary .{0,4}(说明|备注)"
)
ABOUT_THE_ROW = Names(
    r"(split|set|subset|partition|fold|batch|genre|source|origin|dataset|domain|lang|language"
    r"|locale|year|date|version|file|filename|annotator|worker|user|author|划分|来源|语言)\d?"
)

# Beside a record's own fields: where it came from, and what was remarked on it.
ORIGIN = Names(
    "(data)?source(name|file|system)? origin file(name)? batch (数据)?来源 卖家 "
    "(last)?(created|updated|modified|imported|scraped)(at|on|by|date|time)? "
    "(seller|merchant|retailer)(name|id)? (创建|更新|导入)时间"
)
ASIDE = ORIGIN | Names(".*(note|comment|remark) memo status .{0,4}(说明|备注) 状态")
# Unlike a row's id, these would be repeated by a duplicate.
KEY = Names("(order|invoice|transaction|tracking|serial)(id|no|nr|number) (订单|发票|交易)编?号")
TITLE = Names(".*(title|name|subject|address|标题|名称|地址)")
PHONE = Names(".*(phone|mobile|fax|电话|手机).* tel cell")

USUAL = TEXT | VARIANTS | ENTRY_LABEL | KIND | FIELD | ID
PAIRED = FIRST_TEXT | SECOND_TEXT | Names(" ".join(name for pair in TEXT_PAIRS for name in pair))
KNOWN = USUAL | PAIRED | MAYBE_LABEL

# With a class's name after it, the column of its probability.
PROBABILITY = "probability_"

# These go by the name as it is written, since they need the ends of its words.
ANY_ID = re.compile(
    r"(?i:(.*[\W_]|[qpdu]|gu|uu|pair|doc|row)?(id|idx|index)[\W_]?\d?|no\.?|#|unnamed: \d+"
    r"|issue.?key|.*[\W_](no|nr)\.?)|.*[a-z](ID|Id)\d?|.*(编号|序号)"
)
VERDICT = re.compile(r"(?i:is|has)[ _-]|is[A-Z]|(?i:.*label.*(response|human|true|gold|final)s?$)")
HEADING = re.compile(
    r"(?i:(^|[ _-])(text|message|entry|title|name|question|answer|query|description|sentence"
    r"|subject|body|content|comment|request|reply|response|summary)s?"
    r"|问题|答案|留言|名称|标题|内容|描述|文本|句子|提问|回复|条目)([ _-]?[12abAB])?$"
)

_SPLITS = {
    TRAIN: "train|training|训练集?",
    DEV: "dev|devel|development|val|valid|validation|eval|trial|验证集?|开发集",
    TEST: "test|testing|holdout|held-?out|gate|测试集?",
}


def key(name: str) -> str:
    """`Sentence_A`, `sentence a` and `sentenceA` share a key."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def has_usual(cells: Sequence[str]) -> bool:
    """An intent may be called "message", but then it stands beside a sentence."""
    return all(len(cell.split()) <= 3 for cell in cells) and any(key(x) in USUAL for x in cells)


@lru_cache(maxsize=256)
def split_named(cell: str) -> str | None:
    """`Validation` and `dev_matched` are `dev`."""
    word = text_key(cell).rstrip(".。")
    named = (s for s, words in _SPLITS.items() if re.fullmatch(rf"({words})([_-]\w+|\d+)?", word))
    return next(named, None)
