"""Rows that give a query its candidates: positive pairs, triplets, and lists of each kind."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from re2_keras.config import LayoutName
from re2_keras.data.columns.finder import ColumnFinder
from re2_keras.data.columns.label_choice import label_candidates
from re2_keras.data.columns.profile import FIRST_TEXTS, LABELS, Column, Content
from re2_keras.data.columns.splits import split_column, split_named
from re2_keras.data.formats.table import Record
from re2_keras.data.layouts.queries import Queries, Query
from re2_keras.data.layouts.sheet import Sheet, list_in, texts_in
from re2_keras.data.pair import Columns, FlagNames, ReadOptions, joined
from re2_keras.errors import DataError

_KIND = r"s?(text|passage|ctx|context|doc|document|sentence|example|answer|sample)?s?\d*"
POSITIVE = re.compile(rf"(pos|positive|chosen){_KIND}|textpos|正例|正样本")
NEGATIVE = re.compile(rf"(hard)?(neg|negative|rejected){_KIND}|textneg|负例|负样本")


class CandidateColumns(NamedTuple):
    """The columns of `query` make one text, and so do those of `positives` if `is_record`."""

    query: list[Column]
    positives: list[Column]
    negatives: list[Column]
    is_record: bool = False

    @property
    def layout(self) -> LayoutName:
        cells = (cell for column in (*self.positives, *self.negatives) for cell in column.cells[:5])
        if any(list_in(cell) is not None for cell in cells):
            return "lists"
        return "triplets" if self.negatives else "positives"


def find_candidates(sheet: Sheet, options: ReadOptions) -> CandidateColumns:
    """By flag, else by names such as `pos` and `neg`, else as the two texts of a pair are found."""
    worded = [column for column in sheet.columns if column.content > Content.MARKS]
    positives = [column for column in worded if POSITIVE.fullmatch(column.key)]
    negatives = [column for column in worded if NEGATIVE.fullmatch(column.key)]
    text_b = options.text_b or (positives[0].index + 1 if positives else None)
    hidden = [*negatives, *positives[1:]]
    # FlagEmbedding's files have a `prompt` beside the `query`.
    named = [column for column in worded if column.key in ("query", "anchor") and positives]
    text_a = options.text_a or (named[0].index + 1 if named else None)
    finder = ColumnFinder(
        sheet.name, [c for c in sheet.columns if c not in hidden], FlagNames(), labelled=False
    )
    found = finder.find(ReadOptions(text_a, text_b), None)
    query, second = ([sheet.columns[at] for at in side] for side in (found.text_a, found.text_b))
    if options.text_b or not positives:
        return CandidateColumns(query, second, negatives, is_record=len(second) > 1)
    return CandidateColumns(query, positives, negatives)


def find_triplets(sheet: Sheet, options: ReadOptions) -> CandidateColumns:
    """Without names, the texts are in order: the anchor, the positive, and then the negatives."""
    if any(NEGATIVE.fullmatch(column.key) for column in sheet.columns):
        return find_candidates(sheet, options)
    texts = [c for c in sheet.columns if c.content > Content.MARKS and not c.is_id]
    texts = [column for column in texts if column is not split_column(sheet.columns)]
    if len(texts) < 3:
        raise DataError(
            f"Found no three texts among the columns of {sheet.name}. Put an anchor, a positive "
            "and a negative on each row."
        )
    return CandidateColumns(texts[:1], texts[1:2], texts[2:])


def has_no_label(sheet: Sheet, columns: CandidateColumns) -> bool:
    """Whether every row can be taken for a match without a word from the user."""
    if _is_named_positive(columns) and not any(c.key in LABELS for c in sheet.columns):
        return True
    texts = (*columns.query, *columns.positives, *columns.negatives)
    are_texts = all(
        any(column.content > Content.MARKS and not column.holds_codes for column in side)
        for side in (columns.query, columns.positives)
    )
    return are_texts and not label_candidates([c for c in sheet.columns if c not in texts])


def _is_named_positive(columns: CandidateColumns) -> bool:
    return any(POSITIVE.fullmatch(column.key) for column in columns.positives)


def _doubts(sheet: Sheet, columns: CandidateColumns, *, is_asked: bool) -> Iterator[str]:
    """Where the rows may not all be matches."""
    if labels := [c for c in sheet.columns if c.key in LABELS and c.distinct > 1]:
        yield f"The column {labels[0]} is ignored, and every row is taken for a match."
    elif not (is_asked or _is_named_positive(columns) or columns.query[0].key in FIRST_TEXTS):
        yield (
            f"{sheet.name} has no labels, so the two texts of every row are taken for a match. "
            "If they are, --layout positives says so; if not, add a column of labels."
        )


def read_candidates(sheet: Sheet, columns: CandidateColumns, *, is_asked: bool) -> Queries:
    query, positives, negatives, is_record = columns
    how = sheet.describe(query=query, positive=positives, negative=negatives)
    queries = Queries(columns.layout, sheet.name, how)
    queries.warnings += _doubts(sheet, columns, is_asked=is_asked)
    if columns.layout != "lists":
        second = positives if is_record else positives[:1]
        queries.columns = Columns([c.reference for c in query], [c.reference for c in second])
    split = split_column(c for c in sheet.columns if c not in (*query, *positives, *negatives))
    for record in sheet.records(queries):
        text = _joined(record, query)
        right = (
            tuple(texts_in(_joined(record, positives))) if is_record else _all(record, positives)
        )
        if not (text.strip() and right):
            queries.skip("no positive" if text.strip() else "no query", sheet.place(record))
            continue
        mark = split_named(record.cell(split.index) or "") if split else None
        queries.rows.append(Query(text, right, _all(record, negatives), split=mark))
    return queries


def _joined(record: Record, columns: Sequence[Column]) -> str:
    return joined([record.cell(column.index) for column in columns]) or ""


def _all(record: Record, columns: Sequence[Column]) -> tuple[str, ...]:
    return tuple(text for column in columns for text in texts_in(record.cell(column.index)))
