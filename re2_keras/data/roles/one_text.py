"""The layouts with one text on a row: intents, an index's entries and queries, and records."""

import re
from collections.abc import Sequence

from re2_keras.data import names
from re2_keras.data.columns.profile import FEW_ROWS, Column, Content
from re2_keras.data.labels import listed
from re2_keras.data.roles.roles import Fit, Roles, named
from re2_keras.data.roles.two_texts import without_side

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_NAMED_DATE = rf"(\d\d?\W{_MONTH}|{_MONTH}\W+\d\d?)\W+\d[\d\W]+([AP]M)?"
_NO_WORDS = re.compile(rf"[\d\W]+([T ][\d\W]+Z?)?|https?://\S+|{_NAMED_DATE}")
_DATE = re.compile(
    _NAMED_DATE + r"|\d{4}[-/.年]\d\d?[-/.月]\d|\d\d?/\d\d?/\d\d|\d\d?[-.]\w{1,3}[-.]\d{4}"
)
_MOST_WORDS_OF_A_NAME = 5


def fit_entries(roles: Roles) -> None:
    """By flag, else as remembered, else by name, else by content. A record has no label."""
    table, labelled = roles.table, roles.layout != "records"
    fields = list(map(str, table.remembered.texts)) if table.remembered else []
    for wanted in (fields, without_side(fields)) if roles.layout != "intents" else ():
        recalled = [column for name in wanted if (column := table.column(name))]
        roles.text_a = roles.text_a or (recalled if len(recalled) == len(wanted) else [])
    if len(table.columns) > 1:
        if labelled:
            roles.find_split()
        roles.id = roles.id or _id_among(roles.others)
    if roles.layout in ("entries", "intents"):
        _find_variants(roles)
    texts = [c for c in roles.others if c.content >= Content.CATEGORIES or not c.rows]
    roles.text_a = roles.text_a or named(texts, names.TEXT)[:1]
    if labelled and not roles.label and len(roles.others) > (not (roles.text_a or roles.variants)):
        # Where a question has its variants, its intent is only a topic.
        answers = named(roles.others, names.ANSWER) if roles.variants else []
        usual = named(roles.others, names.ENTRY_LABEL | names.STANDARD_QUESTION)
        roles.label = next((c for c in answers + usual if c.values or not c.rows), None)
    if not (roles.text_a or roles.variants):
        is_two = labelled and not roles.label and len(roles.others) == 2
        roles.text_a = _one_of_two(roles.others) if is_two else _with_words(roles.others)
    if not (roles.text_a or roles.variants):
        roles.refuse(
            f"Found no text among the columns of {table.name}: {listed(table.columns)}. "
            f"Name it with {table.flags.text_a}."
        )
    if labelled and not roles.label and len(roles.text_a) <= 1:
        # Without a label, a question's variants are answered with the question.
        kinds = [*roles.text_a] if roles.variants else []
        kinds += [column for column in named(roles.others, names.KIND) if not column.holds_lists]
        roles.label = next(iter(kinds), _only_other(roles))
    if roles.layout == "entries" and not (roles.label or table.options.text_a):
        _find_answers(roles)


def _find_answers(roles: Roles) -> None:
    """Or an FAQ would answer with its rows' numbers."""
    if not named(roles.text_a, names.FIRST_TEXT):
        return
    unused = [column for column in roles.others if column.key.rstrip("0123456789") in names.ANSWER]
    worded = [c for c in _with_words(roles.others) if c.content >= Content.WORDS]
    prose = [c for c in worded if not (c.is_aside or c.is_sparse or c.key in names.FIELD)]
    if unused:
        roles.refuse(
            f"Cannot tell the answers in {roles.table.name} from {listed(unused)}. Name a column "
            "that has them with --label, or pass --text to search the questions alone."
        )
    elif len(prose) == 1 and prose[0].content == Content.PROSE:
        roles.label = prose[0]


def fit_intents(roles: Roles) -> None:
    fit_entries(roles)
    table, text, label = roles.table, roles.text_a, roles.label
    if label is None:
        roles.refuse(f"Found no column of intents in {table.name}. Name it with --label.")
        return
    keys = {column.key for column in table.columns}
    has_pair = not table.options.text_a and any(map(keys.issuperset, names.TEXT_PAIRS))
    is_alone = all(c.content < Content.WORDS or c.is_id or c.is_aside for c in roles.free)
    is_one_text = table.options.text_a is not None or (len(text) == 1 and is_alone)
    has_joint = any(column.joint for column in text)
    if roles.text_b or has_pair or has_joint or named(table.columns, names.POSITIVE):
        roles.doubt(Fit.UNLIKELY)
    elif roles.variants:
        has_several = any(c.holds_lists or "|" in "".join(c.cells) for c in roles.variants)
        if label in text and not (has_several or label.repeats):
            roles.doubt(Fit.POSSIBLE)  # a sentence and its one paraphrase
        elif not named({*roles.free, label}, names.MAYBE_LABEL):
            roles.fit = Fit.NAMED if has_several or label.key in names.ENTRY_LABEL else Fit.LIKELY
    elif not (
        label.key in names.INTENT
        or (is_one_text and not text[0].holds_codes and _are_intents(label, roles))
    ):
        roles.doubt(Fit.POSSIBLE)


def _are_intents(column: Column, roles: Roles) -> bool:
    """Yes and no, or scores, are rather the labels of pairs whose second text is missing."""
    if column.content == Content.MARKS:
        return column.distinct > 2 and all(value.isdecimal() for value in column.values)
    if roles.table.options.label is not None or column.key in names.LABEL | names.CLASS:
        return True
    are_names = all(len(value.split()) <= _MOST_WORDS_OF_A_NAME for value in column.values)
    return are_names and 2 * column.distinct <= len(column.values)


def _find_variants(roles: Roles) -> None:
    """Columns with other phrasings of the row's text. A flag for the text leaves the rest out."""
    columns = roles.text_a or roles.others
    roles.variants = [
        column
        for column in columns
        if (column.key in names.VARIANTS and column.content != Content.MARKS)
        or (column.holds_lists and (roles.text_a or column.key in names.TEXT))
    ]
    if len(roles.text_a) == 1 and not roles.table.options.text_a:  # It is remembered, not flagged.
        others = named(roles.others, names.VARIANTS)
        roles.variants += [column for column in others if column.content != Content.MARKS]
    roles.text_a = [column for column in roles.text_a if column not in roles.variants]
    fields = named(roles.others, names.FIELD)
    is_faq = roles.label or named(roles.others, names.TEXT | names.ENTRY_LABEL)
    if roles.variants and fields and not roles.table.options.text_a:
        if not is_faq:
            roles.variants = []  # those of a product
        elif not (roles.text_a or named(roles.others, names.TEXT)):
            roles.text_a = fields[:1]


def _id_among(columns: Sequence[Column]) -> Column | None:
    """A column such as `customer_id`, whose values repeat, is not the rows' own id."""
    if plain := named(columns, names.ID):
        return plain[0]
    first = [c for c in columns if c.index == 0 and (c.counts_rows or c.holds_codes)]
    ids = first + [column for column in columns if column.is_named_id]
    return next((column for column in ids if 0 < column.distinct == len(column.values)), None)


def _with_words(columns: Sequence[Column]) -> list[Column]:
    """A record's fields, without its dates, links, numbers and states."""
    if len(columns) == 1 or not any(column.rows for column in columns):
        return list(columns)
    worded = [
        column
        for column in columns
        if 2 * sum(_NO_WORDS.fullmatch(value) is not None for value in column.values)
        < len(column.values)
        and not (column.is_named_id or column.holds_codes or column.key in names.KIND)
    ]
    return [c for c in worded if c.content >= Content.WORDS or c.key in names.FIELD] or worded


def _one_of_two(columns: Sequence[Column]) -> list[Column]:
    """Of a text and its label, the text is the one that repeats less, or else the first."""
    worded = _with_words(columns)
    if len(worded) < 2 or named(worded, names.FIELD):
        return worded
    return [max(worded, key=lambda column: (not column.repeats, column.content))]


def _only_other(roles: Roles) -> Column | None:
    others = [c for c in roles.others if c.values and not (c.is_sparse and len(roles.others) > 1)]
    if len(others) != 1 or all(map(_DATE.match, (column := others[0]).values)):
        return None
    # Beside a text with an unfamiliar name, sentences are its answers.
    is_answer = column.content == Content.PROSE and not named(roles.table.columns, names.USUAL)
    is_class = len(column.values) >= FEW_ROWS and column.repeats
    return column if not column.name or is_class or is_answer else None
