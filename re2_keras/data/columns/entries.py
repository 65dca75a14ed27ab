"""Finds the text, the label and the id among the columns of a collection."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from re2_keras.data.columns.profile import FEW_ROWS, Column, Content, name_key, names_id
from re2_keras.data.columns.records import without_side
from re2_keras.data.columns.splits import split_column
from re2_keras.data.labels import listed
from re2_keras.data.pair import Reference, TextReference, parts_of
from re2_keras.errors import DataError

# In each, an earlier name wins.
_TEXTS = (
    "text", "utterance", "question", "query", "sentence", "phrase", "example", "message",
    "instruction", "passage", "document", "相似问", "问题", "问句", "文本", "句子", "标准问",
)  # fmt: skip
_LABELS = (
    "intent", "intentname", "labeltext", "labelname", "labeldes", "label", "answer", "response",
    "reply", "意图", "标签", "标准问", "答案", "回答", "回复",
)  # fmt: skip
# Beside a single text these are its label. In a record they are one more field.
_KINDS = ("category", "class", "topic", "tag", "target", "类别", "分类")
_FIELDS = ("title", "name", "subject", "description", "body", "content", "标题", "名称", "内容")
_NO_WORDS = re.compile(r"[\d\W]+([T ][\d\W]+Z?)?|https?://\S+")
_DATE = re.compile(r"\d{4}[-/.年]\d\d?[-/.月]\d|\d\d?/\d\d?/\d\d|\d\d?[-.]\w{1,3}[-.]\d{4}")


@dataclass(frozen=True)
class CollectionOptions:
    """What the user's flags say. A column is given by its name, or its position from 1.

    Attributes:
        text: One column, or several that make one text.
        header: Whether the first row names the columns; by default, inferred.
    """

    text: TextReference | None = None
    label: Reference | None = None
    id: Reference | None = None
    encoding: str | None = None
    header: bool | None = None


class EntryColumns(NamedTuple):
    text: list[Column]
    label: Column | None
    id: Column | None
    split: Column | None


def is_usual_name(cell: str) -> bool:
    key = name_key(cell).removesuffix("s")
    return key in (*_TEXTS, *_LABELS, *_KINDS, *_FIELDS, "id")


def find_entry_columns(
    source_name: str,
    columns: Sequence[Column],
    options: CollectionOptions,
    *,
    labelled: bool,
    fields: Sequence[str],
) -> EntryColumns:
    """By flag, else by name, else by content. `fields` are the text's columns, if all are here."""

    def flagged(flag: str, wanted: Reference) -> Column:
        if column := _column(columns, wanted):
            return column
        raise DataError(
            f"There is no column {wanted!r} in {source_name}. Pass one of {_listed(columns)} to "
            f"{flag}, by name or by position from 1."
        )

    text = [flagged("--text", part) for part in parts_of(options.text)]
    label = None if options.label is None else flagged("--label", options.label)
    id = None if options.id is None else flagged("--id", options.id)
    for names in (fields, without_side(fields)):
        remembered = [column for name in names if (column := _column(columns, name))]
        text = text or (remembered if len(remembered) == len(names) else [])

    def free() -> list[Column]:
        return [column for column in columns if column not in (*text, label, id, split)]

    split = None
    if len(columns) > 1:
        split = split_column(free()) if labelled else None
        id = id or _id_among(free())
    text = text or _named(free(), _TEXTS, least=Content.CATEGORIES)
    if labelled and label is None and len(free()) > (not text):
        label = next(iter(_named(free(), _LABELS)), None)
    if not text:
        is_two = labelled and label is None and len(free()) == 2
        text = _one_of_two(free()) if is_two else _with_words(free())
    if not text:
        raise DataError(
            f"Found no text among the columns of {source_name}: {_listed(columns)}. "
            "Name it with --text."
        )
    if labelled and label is None and len(text) == 1:
        label = next(iter(_named(free(), _KINDS)), None) or _only_other(free())
    return EntryColumns(text, label, id, split)


def _column(columns: Sequence[Column], wanted: Reference) -> Column | None:
    by_position = (column for column in columns if str(column.index + 1) == str(wanted))
    exact = (column for column in columns if column.name and column.name == wanted)
    alike = (column for column in columns if column.key and column.key == name_key(str(wanted)))
    return next(by_position, None) or next(exact, None) or next(alike, None)


def _named(
    columns: Sequence[Column], names: Sequence[str], least: Content = Content.EMPTY
) -> list[Column]:
    by_key = {
        column.key.removesuffix("s"): column
        for column in reversed(columns)
        if column.content >= least or not column.values
    }
    keys = (name.removesuffix("s") for name in names)
    return [by_key[key] for key in keys if key in by_key][:1]


def _id_among(columns: Sequence[Column]) -> Column | None:
    """A column such as `customer_id`, whose values repeat, is not the rows' own id."""
    if plain := next((column for column in columns if column.key in ("id", "编号")), None):
        return plain
    for column in columns:
        is_unique = bool(column.values) and column.distinct == len(column.values)
        is_first_code = column.index == 0 and (column.counts_rows or column.holds_codes)
        if is_unique and (names_id(column.name) or is_first_code):
            return column
    return None


def _has_words(column: Column) -> bool:
    plain = sum(_NO_WORDS.fullmatch(value) is not None for value in column.values)
    return 2 * plain < len(column.values) and not (names_id(column.name) or column.holds_codes)


def _with_words(columns: Sequence[Column]) -> list[Column]:
    """A record's fields, without its dates, links, numbers and states."""
    if len(columns) == 1:
        return list(columns)
    worded = [column for column in columns if _has_words(column) and column.key not in _KINDS]
    return [c for c in worded if c.content >= Content.WORDS or c.key in _FIELDS] or worded


def _one_of_two(columns: Sequence[Column]) -> list[Column]:
    """Of a text and its label, the text is the one that repeats less, or else the first."""
    worded = _with_words(columns)
    if len(worded) < 2 or any(column.key in _FIELDS for column in worded):
        return worded
    return [max(worded, key=lambda column: (not _repeats(column), column.content))]


def _repeats(column: Column) -> bool:
    return column.distinct <= 0.75 * len(column.values)


def _only_other(columns: Sequence[Column]) -> Column | None:
    if len(columns) != 1 or not (column := columns[0]).values:
        return None
    if all(map(_DATE.match, column.values)):
        return None
    is_known = len(column.values) >= FEW_ROWS
    return column if not column.name or (is_known and _repeats(column)) else None


def _listed(columns: Sequence[Column]) -> str:
    return listed(str(column.reference) for column in columns)
