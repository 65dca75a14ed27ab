"""The layouts with two texts on a row: labelled pairs, pairs to score, and known matches."""

import os
import re

from re2_keras.data import names
from re2_keras.data.columns.profile import Column, Content
from re2_keras.data.labels import known_positive, listed
from re2_keras.data.roles.roles import Fit, Roles, named
from re2_keras.data.roles.two_texts import find_texts

_MOST_CLASSES = 10
_FILE_OF_MATCHES = re.compile(r"(?i)(\b|_)(same|answers|faqs?|positives?|paraphrases)(\b|_)")


def fit_pairs(roles: Roles) -> None:
    labelled, table = roles.layout == "pairs", roles.table
    roles.fit = Fit.LABELLED
    find_texts(roles, labelled=labelled)
    if not roles.fit or (table.rows.in_order and len(roles.columns.texts) == 2):
        return
    if not roles.label:
        found = _label_candidates(roles.others)
        if len(found) == 1 and found[0].key not in names.PREDICTION:
            roles.label = found[0]
        elif labelled:
            roles.refuse(f"{_why_no_label(roles, found)} with --label.")
    if labelled:
        roles.find_split()
        if not table.options.names_columns and _is_about_intents(roles):
            roles.doubt(
                Fit.POSSIBLE,
                f"The column {roles.label} of {table.name} may not be the label of a pair.",
            )


def _why_no_label(roles: Roles, found: list[Column]) -> str:
    name = roles.table.name
    if len(found) > 1:
        return f"Several columns of {name} could be the label: {listed(found)}. Choose one"
    if found:
        return (
            f"The column {found[0]} of {name} seems to hold a model's output, and no other holds "
            "a label. To use it anyway, name it"
        )
    return (
        f"Found no label among the columns of {name}: {listed(roles.table.columns)}. Add a "
        "column of labels, or name it"
    )


def _label_candidates(columns: list[Column]) -> list[Column]:
    """Returns the columns of the most telling kind that the file has, and their rivals."""
    if certain := named(columns, names.LABEL):
        return certain
    possible = [c for c in columns if c.may_be_label and not c.holds_splits]
    possible = [column for column in possible if column.key not in names.ABOUT_THE_ROW]
    varied = [column for column in possible if column.distinct > 1 and not column.counts_rows]
    verdicts = [column for column in varied if names.VERDICT.match(column.name)]
    if usual := [c for c in named(columns, names.MAYBE_LABEL) if c.values or not c.holds_lists]:
        # A score is a person's grade, or just as well a model's.
        if all(column.key in names.PREDICTION or column.key in names.SCORE for column in usual):
            verdicts += [
                c for c in varied if c.content == Content.MARKS or c.distinct <= _MOST_CLASSES
            ]
        return [column for column in columns if column in usual + verdicts]
    marks = [column for column in possible if column.content == Content.MARKS]
    numbers = [column for column in varied if column in marks]
    # Numbers that take many values may be a length or a price, beside a label in words.
    if all(column.distinct > _MOST_CLASSES for column in numbers):
        verdicts += [column for column in varied if column.name and column.distinct == 2]
    if numbers:
        return [column for column in varied if column in numbers + verdicts]
    return varied or marks or possible


def _judges_pairs(column: Column) -> bool:
    is_usual = column.content == Content.MARKS or column.key in names.MAYBE_LABEL
    return is_usual or known_positive(column.values) is not None


def _is_about_intents(roles: Roles) -> bool:
    """A column that repeats can pass for a label, though the names say that there is none."""
    (first, *more), (second, *_), label = roles.text_a, roles.text_b, roles.label
    if more or label is None:
        return False
    for text in named((first, second), names.CLASS):
        # As `label_text` does, beside `text` and `label`.
        both = {(row.cell(text.index), row.cell(label.index)) for row in text.rows}
        if not _judges_pairs(label) or len(both) == text.distinct == label.distinct:
            return True
    is_pair = (first.key, second.key) in names.TEXT_PAIRS
    return label.key in names.CLASS and not (is_pair or _judges_pairs(label))


def fit_matches(roles: Roles) -> None:
    """Positive pairs, triplets or lists, whichever the columns show."""
    table, options = roles.table, roles.table.options
    worded = [c for c in table.columns if c.content > Content.MARKS or c.holds_lists]
    positives = [column for column in worded if column.key in names.POSITIVE]
    roles.negatives = [column for column in worded if column.key in names.NEGATIVE]
    if roles.layout == "triplets" and not roles.negatives:
        _take_triplets_in_order(roles)
        return
    if positives and not roles.text_b:
        # FlagEmbedding's files have a `prompt` beside the `query`.
        roles.text_a = roles.text_a or named(worded, names.QUERY)[:1]
        roles.text_b, roles.positives = positives[:1], positives[1:]
    find_texts(roles, labelled=False)
    if not roles.fit:
        return
    roles.label = roles.group = None
    roles.find_split()
    has_lists = any(c.holds_lists for c in (*roles.text_b, *roles.positives, *roles.negatives))
    roles.layout = "lists" if has_lists else "triplets" if roles.negatives else "positives"
    # An FAQ's entries are filed under topics.
    others = [c for c in roles.free if c.key not in names.CLASS or _judges_pairs(c)]
    labels = named(others, names.LABEL) if positives else _label_candidates(others)
    are_texts = all(
        any(c in worded and not c.holds_codes for c in text)
        for text in (roles.text_a, roles.text_b)
    )
    if labels or options.label is not None or not are_texts:
        roles.doubt(Fit.UNLIKELY)
    elif positives and roles.negatives:
        roles.fit = Fit.NAMED
    elif not (positives or _shows_matches(roles)):
        roles.doubt(Fit.POSSIBLE)


def _shows_matches(roles: Roles) -> bool:
    """Whether names or texts say that every row is a match, and not a pair that is yet to label."""
    first, second = roles.text_a[0], roles.text_b[0]
    is_named = first.key in names.FIRST_TEXT or named((first, second), names.VARIANTS)
    if is_named or _FILE_OF_MATCHES.search(os.path.basename(roles.table.name)):
        return True
    asking = [sum(v.endswith(("?", "？")) for v in c.values) / len(c.rows) for c in (first, second)]
    return asking[0] > 0.6 and asking[1] < 0.1 and not first.repeats


def _take_triplets_in_order(roles: Roles) -> None:
    roles.find_split()
    texts = [c for c in roles.table.columns if c.content > Content.MARKS and not c.is_id]
    texts = [column for column in texts if column is not roles.split]
    roles.text_a, roles.text_b, roles.negatives = texts[:1], texts[1:2], texts[2:]
    if len(texts) < 3:
        roles.refuse(
            f"Found no three texts among the columns of {roles.table.name}. Put an anchor, a "
            "positive and a negative on each row."
        )
    roles.doubt(Fit.POSSIBLE)
