"""Which columns could be the label. More than one is a question for the user."""

import re

from re2_keras.data.columns.profile import FEW_ROWS, LABELS, Column, Content, names_label
from re2_keras.data.columns.splits import holds_splits

# What a model or a search engine wrote.
_PREDICTION = re.compile(
    r"^pred|pred$|predict|suggest|^prob|probability|confidence|logit|^model|cosine|bm25|预测|置信度"
)
# A person's grade, or just as well a model's.
_SCORE = re.compile(r"(score|similarity|分数|得分|相似度)$")
_VERDICT = re.compile(r"(?i:is|has)[ _-]|is[A-Z]|(?i:.*label.*(response|human|true|gold|final)s?$)")
_ABOUT_THE_ROW = re.compile(
    r"(split|set|subset|partition|fold|batch|genre|source|origin|dataset|domain|lang|language"
    r"|locale|year|date|version|file|filename|annotator|worker|user|author|划分|来源|语言)\d?"
)
_MOST_CLASSES = 10


def may_be_label(column: Column) -> bool:
    if column.is_id or column.content == Content.EMPTY:
        return False
    if column.content <= Content.CATEGORIES:
        return True
    is_few = len(column.values) < FEW_ROWS
    return column.is_short if is_few else 10 * column.distinct <= len(column.values)


def is_prediction(column: Column) -> bool:
    return _PREDICTION.search(column.key) is not None


def label_candidates(columns: list[Column]) -> list[Column]:
    """Returns the columns of the most telling kind that the file has, and their rivals."""
    if certain := [column for column in columns if column.key in LABELS]:
        return certain
    possible = [
        column
        for column in columns
        if may_be_label(column)
        and not (holds_splits(column) or _ABOUT_THE_ROW.fullmatch(column.key))
    ]
    varied = [column for column in possible if column.distinct > 1 and not column.counts_rows]
    verdicts = [column for column in varied if _VERDICT.match(column.name)]
    named = [column for column in columns if names_label(column.name)]
    if named and all(is_prediction(c) or _SCORE.search(c.key) for c in named):
        rivals = [c for c in varied if c.content == Content.MARKS or c.distinct <= _MOST_CLASSES]
        return [column for column in columns if column in named + rivals + verdicts]
    if named:
        return [column for column in columns if column in named + verdicts]
    marks = [column for column in possible if column.content == Content.MARKS]
    numbers = [column for column in varied if column in marks]
    # Numbers that take many values may be a length or a price, beside a label in words.
    if all(column.distinct > _MOST_CLASSES for column in numbers):
        verdicts += [column for column in varied if column.name and column.distinct == 2]
    if numbers:
        return [column for column in varied if column in numbers + verdicts]
    return varied or marks or possible
