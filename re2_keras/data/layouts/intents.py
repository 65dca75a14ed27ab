"""Rows of a text and its intent."""

import re

from re2_keras.data.collection import Collection, CollectionOptions
from re2_keras.data.columns.entries import find_entry_columns
from re2_keras.data.columns.profile import LABELS, TEXT_PAIRS, Column, Content
from re2_keras.data.formats.open import Source
from re2_keras.data.formats.table import joint_of_two_texts
from re2_keras.data.layouts.queries import Queries, Query
from re2_keras.data.layouts.sheet import Sheet
from re2_keras.data.pair import ReadOptions, parts_of, text_key
from re2_keras.errors import DataError

INTENT = re.compile(
    r"(.*intent|category|topic|tag|label(?=text|name))(text|name|id)?s?|意图|分类|类别"
)

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\da-zA-Z_]+")
_MOST_WORDS_OF_A_NAME = 5


def holds_intents(sheet: Sheet, options: ReadOptions) -> bool:
    """Whether there is one text a row, beside a column that names or repeats as intents do."""
    keys = {column.key for column in sheet.columns}
    if options.text_b is not None or (not options.text_a and any(map(keys.issuperset, TEXT_PAIRS))):
        return False
    text, label, _, _ = find_entry_columns(
        sheet.name, sheet.columns, _for_collection(options), labelled=True, fields=()
    )
    if label is None or any(joint_of_two_texts(column.cells) for column in text):
        return False
    if "intent" in label.key or label.key in ("labeltext", "labelname", "意图"):
        return True
    others = [column for column in sheet.columns if column not in (*text, label)]
    is_alone = not any(c.content >= Content.WORDS and not c.is_id for c in others)
    is_one_text = options.text_a is not None or (len(text) == 1 and is_alone)
    return is_one_text and not text[0].holds_codes and _are_intents(label, options)


def _are_intents(column: Column, options: ReadOptions) -> bool:
    """Yes and no, or scores, are rather the labels of pairs whose second text is missing."""
    if column.content == Content.MARKS:
        return column.distinct > 2 and all(value.isdecimal() for value in column.values)
    if options.label is not None or column.key in LABELS or INTENT.fullmatch(column.key):
        return True
    are_names = all(len(value.split()) <= _MOST_WORDS_OF_A_NAME for value in column.values)
    return are_names and 2 * column.distinct <= len(column.values)


def read_intents(source: Source, options: ReadOptions) -> Queries:
    """A text is kept once in each split, with the first intent that it is given there."""
    collection = Collection(source, _for_collection(options))
    if collection.columns.label is None:
        raise DataError(f"Found no column of intents in {collection.name}. Name it with --label.")
    queries = Queries("intents", collection.name, collection.describe())
    queries.warnings += collection.warnings
    seen: dict[tuple[str, str | None], str] = {}
    splits = collection.splits or [None] * len(collection)
    rows = zip(collection.texts, collection.labels, splits, strict=True)
    for row, (text, intent, split) in enumerate(rows):
        if not (text.strip() and intent):
            if text.strip() or intent:
                queries.skip("no text" if intent else "no intent", collection.place(row))
        elif earlier := seen.get(key := (text_key(text), split)):
            reason = "a repeated text" if earlier == intent else "a second intent for its text"
            queries.skip(reason, collection.place(row))
        else:
            seen[key] = intent
            queries.rows.append(Query(text, intent=intent, split=split))
    return queries


def names_in_words(intents: list[str]) -> dict[str, str]:
    """`card_arrival` is "card arrival". Codes such as `intent_17` say nothing, and are left out."""
    names = {intent: " ".join(_WORD.findall(intent)) for intent in intents}
    if len(set(names.values())) < 0.8 * len(names):
        return {}
    return {intent: name for intent, name in names.items() if len(name) > 1}


def _for_collection(options: ReadOptions) -> CollectionOptions:
    text = parts_of(options.text_a) or None
    return CollectionOptions(text, options.label, None, options.encoding, options.header)
