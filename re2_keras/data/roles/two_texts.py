"""Finds the two texts of a row: by flag, else as remembered, else by name, else by content."""

import re
from collections.abc import Sequence
from itertools import chain, islice

from re2_keras.data import names
from re2_keras.data.columns.profile import Column, Content
from re2_keras.data.labels import listed
from re2_keras.data.pair import ROLES, Columns, Reference, parts_of
from re2_keras.data.roles.roles import Fit, Roles

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\W\da-zA-Z_]+")
_MOST_IN_ORDER = 4


def find_texts(roles: Roles, *, labelled: bool) -> None:
    table, remembered = roles.table, roles.table.remembered
    _check_flags(roles)
    if not table.options.names_columns:
        _check_not_transposed(roles)
    if remembered and (not table.rows.in_order or _are_records(roles, remembered, labelled)):
        _recall(roles, remembered)
    given = {*roles.text_a, *roles.text_b}
    if table.rows.in_order and max(len(roles.text_a), len(roles.text_b)) < 2:
        _take_in_order(roles, labelled)
        suspect = [c for c in roles.text_a if labelled and c.counts_rows]
    else:
        _find_side_by_side(roles)
        _find_by_name(roles)
        # Product codes may well be scored, but a model learns nothing from ids.
        given |= set() if labelled else {*roles.text_a, *roles.text_b}
        _find_by_content(roles)
        suspect = [text[0] for text in (roles.text_a, roles.text_b) if len(text) == 1]
    if codes := [column for column in suspect if column.holds_codes and column not in given]:
        _refuse_ids(roles, codes)


def without_side(given: Sequence[str]) -> list[str]:
    """What one record's columns are called in a table of their own: `left_title` is `title`."""
    for side in chain(*names.RECORD_SIDES):
        if all(fields := [_field(name, side) for name in given]):
            return fields
    return list(given)


def _missing(roles: Roles) -> list[str]:
    return [role for role in ("text_a", "text_b") if not getattr(roles, role)]


def _offer(roles: Roles, first: Sequence[Column], second: Sequence[Column]) -> None:
    """Fills what flags left open. A flag that names one of the two implies the other."""
    if (second and roles.text_a == list(second)) or (first and roles.text_b == list(first)):
        first, second = second, first
    roles.text_a = roles.text_a or [column for column in first if column in roles.free]
    roles.text_b = roles.text_b or [column for column in second if column in roles.free]


def _doubt_texts(roles: Roles, problem: str, fit: Fit = Fit.NONE) -> None:
    flags = roles.table.flags
    wanted = " and ".join(getattr(flags, role) for role in _missing(roles) or ROLES[:2])
    roles.doubt(fit, f"{problem} {flags.for_texts or f'Name the texts to use with {wanted}.'}")


def _check_flags(roles: Roles) -> None:
    flags, label = roles.table.flags, [roles.label] if roles.label else []
    given = {flags.text_a: roles.text_a, flags.text_b: roles.text_b, flags.label: label}
    for column in chain(*given.values()):
        if len(owners := [flag for flag in given for one in given[flag] if one is column]) > 1:
            roles.refuse(
                f"{owners[0]} and {owners[1]} both name column {column} of {roles.table.name}. "
                "Give each a column of its own."
            )


def _check_not_transposed(roles: Roles) -> None:
    """Python's columns could be taken for rows, or its rows for columns."""
    table, columns = roles.table, roles.table.columns
    count, source = len(columns[0].rows), table.source
    if not 2 <= count <= _MOST_IN_ORDER:
        return
    if table.rows.in_order and _are_columns([*islice(source, 2)], columns):  # type: ignore[arg-type]
        roles.refuse(
            f"These {count} sequences of {len(columns):,} could be columns or rows. If they are "
            "columns, pass zip(texts_a, texts_b). If they are rows, pass text_a=1, text_b=2."
        )
    is_named = any(c.key in names.PAIRED or c.key in names.MAYBE_LABEL for c in columns)
    if isinstance(source, dict) and not is_named and {tuple} == set(map(type, source.values())):
        roles.refuse(
            "The values of this dict could be columns or pairs. If they are columns, make them "
            "lists. If they are pairs, pass list(pairs.values())."
        )


def _are_columns(items: Sequence[object], columns: Sequence[Column]) -> bool:
    if any(isinstance(getattr(item, "name", None), str) for item in items):  # a Series
        return True
    first, second, *more = (row.values for row in columns[0].rows)
    if hasattr(first, "text_a") or len(first) != len(second) or len(first) < 3:
        return False
    if not all(isinstance(value, str) for value in (*first, *second)):
        return False
    if columns[2].content <= Content.CATEGORIES:
        return len(first) > 2 * _MOST_IN_ORDER
    if len(first) > _MOST_IN_ORDER or not (more or isinstance(first, tuple)):
        return True
    # Where a row has its label, a phrase as long as the texts is a third text.
    lengths = [sum(map(len, column.values)) for column in columns[:3]]
    is_brief = isinstance(first, tuple) and 2 * lengths[2] < min(lengths[:2])
    return columns[2].content == Content.PROSE and not is_brief


def _take_in_order(roles: Roles, labelled: bool) -> None:
    """For rows whose order is a contract: `(text_a, text_b, label, group)`."""
    for role, column in zip(_missing(roles), roles.free, strict=False):
        setattr(roles, role, [column])
    for role, column in zip(("label", "group"), roles.table.columns[2:], strict=False):
        if (role == "group" or column in roles.free) and (
            column.values or (labelled and role == "label")
        ):
            setattr(roles, role, getattr(roles, role) or column)
    if _missing(roles):
        roles.refuse("Expected a list of pairs, but each of the given rows has one text.")
    if labelled and not roles.label:
        roles.refuse("The given rows have no labels. Pass (text_a, text_b, label) rows.")


def _are_records(roles: Roles, remembered: Columns, labelled: bool) -> bool:
    """Bare rows that are as wide as the model's records are records too."""
    filled = sum(bool(column.values) for column in roles.table.columns)
    return len(_missing(roles)) == 2 < len(remembered.texts) <= filled - labelled


def _recall(roles: Roles, remembered: Columns) -> None:
    table = roles.table

    def recalled(reference: Reference | None) -> Column | None:
        if isinstance(reference, str):
            return table.named(reference)
        return next((column for column in table.columns if column.reference == reference), None)

    first, second = (
        [*filter(None, map(recalled, parts_of(text)))]
        for text in (remembered.text_a, remembered.text_b)
    )
    if len(remembered.texts) == 2:
        # Any file has a column 1, so a position counts only if it plausibly holds a text.
        rival = max((c.content for c in table.columns if c not in first + second), default=0)
        fits = len(first + second) == 2 and all(
            isinstance(column.reference, str) or column.content >= rival
            for column in first + second
        )
    else:
        wanted = [part for role in _missing(roles) for part in parts_of(getattr(remembered, role))]
        lacking = [part for part in wanted if not recalled(part)]
        fits, has_some = not lacking, any(isinstance(c.reference, str) for c in first + second)
        if lacking and (has_some or table.rows.in_order):
            difference = f"has no {', '.join(map(repr, lacking))}" if has_some else "have no names"
            made_of = f"made of the columns {remembered.text_a!r} and {remembered.text_b!r}"
            _doubt_texts(roles, f"The model's texts are {made_of}, but {table.name} {difference}.")
    if fits:
        _offer(roles, first, second)
    for role, reference in (("label", remembered.label), ("group", remembered.group)):
        column = recalled(reference) if fits or isinstance(reference, str) else None
        if role == "group" or column in roles.free:
            setattr(roles, role, getattr(roles, role) or column)


def _find_side_by_side(roles: Roles) -> None:
    """Two records, with the fields that both have, as in `left_title` and `right_title`."""
    for sides in names.RECORD_SIDES if len(_missing(roles)) == 2 else ():
        firsts, seconds = ({_field(c.name, side): c for c in roles.free} for side in sides)
        pairs = {
            column: seconds[field]
            for field, column in firsts.items()
            if field and field in seconds and not names.ANY_ID.fullmatch(field)
            if names.key(field) not in names.MAYBE_LABEL
        }
        if not any(c.content >= Content.WORDS for c in chain(*pairs.items())):
            continue
        # Beside `sentence1` and `sentence2`, other columns only describe them. A title is a field.
        if any(
            (a.key, b.key) in names.TEXT_PAIRS and "title" not in a.key for a, b in pairs.items()
        ):
            return
        others = set(roles.free).difference(pairs, pairs.values())
        if not any(c.content == Content.PROSE and _may_be_text(roles, c) for c in others):
            _offer(roles, list(pairs), list(pairs.values()))
        return


def _field(name: str, side: str) -> str:
    """Empty if the name is not of this side."""
    words = [word.casefold() for word in _WORD.findall(name)]
    if len(words) < 2 or side not in (words[0], words[-1]):
        return ""
    return "_".join(words[1:] if words[0] == side else words[:-1])


def _find_by_name(roles: Roles) -> None:
    by_key = {column.key: column for column in reversed(roles.table.columns)}
    pairs = [([by_key[a]], [by_key[b]]) for a, b in names.TEXT_PAIRS if a in by_key and b in by_key]
    if len(pairs) == 1:
        _offer(roles, *pairs[0])
    for role, usual in (("text_a", names.FIRST_TEXT), ("text_b", names.SECOND_TEXT)):
        texts = [c for c in roles.free if c.key in usual and c.content != Content.MARKS]
        texts = [column for column in texts if column.values or not column.holds_lists]
        if len(texts) == 1 and not pairs and role in _missing(roles):
            setattr(roles, role, texts)


def _find_by_content(roles: Roles) -> None:
    if not (missing := _missing(roles)):
        return
    name = roles.table.name
    candidates = [column for column in roles.free if _may_be_text(roles, column)]
    if len(candidates) < len(missing):
        _refuse_for_no_texts(roles)
        return
    ranked = sorted(candidates, key=lambda column: -_textness(column))
    least = _textness(ranked[len(missing) - 1])
    best = [column for column in candidates if _textness(column) >= least]
    if len(best) > len(missing):
        # Of just three columns, the label is the one with the fewest values, or else the last.
        label = min(best, key=lambda column: (_textness(column), column.distinct, -column.index))
        if len(roles.table.columns) != 3 or (least == Content.PROSE and not label.may_be_label):
            _doubt_texts(roles, f"Several columns of {name} could be the texts: {listed(best)}.")
        best.remove(label)
    for role, column in zip(missing, best, strict=False):
        if column.is_aside:
            _doubt_texts(roles, f"The column {column} of {name} seems to hold notes.", Fit.POSSIBLE)
        setattr(roles, role, [column])


def _may_be_text(roles: Roles, column: Column) -> bool:
    if column.content == Content.PROSE:
        return column.key not in names.LABEL
    width = len(roles.table.columns)
    is_id = (
        column.is_id or (column is roles.id and width > 2) or (column is roles.group and width > 3)
    )
    is_nested = not column.values and column.holds_lists
    return not (is_id or is_nested or column.key in names.MAYBE_LABEL or column.holds_splits)


def _textness(column: Column) -> int:
    return min(column.content, Content.CATEGORIES) if column.is_sparse else column.content


def _refuse_ids(roles: Roles, columns: Sequence[Column]) -> None:
    problem = f"The values of {listed(columns)} in {roles.table.name} look like ids, not texts."
    _doubt_texts(roles, f"{problem} Replace each id with the text that it stands for.")


def _refuse_for_no_texts(roles: Roles) -> None:
    """The first cause that applies is the one that is told."""
    name, columns = roles.table.name, roles.table.columns
    for column in columns:
        if joint := column.joint:
            roles.refuse(
                f"Column {column} of {name} seems to hold both texts in one cell, with {joint} "
                "between them. Split it into two columns."
            )
    if len(columns) < 2:
        roles.refuse(
            f"There is only one column in {name}. Put two texts on each row, in a file with a tab, "
            "a comma or a semicolon between them."
        )
    codes = [c for c in columns if c.holds_codes and (c.is_id or not c.may_be_label)]
    if len(codes) > 1 and not any(column.content == Content.PROSE for column in columns):
        _refuse_ids(roles, codes)
    _doubt_texts(roles, f"Found no two texts among the columns of {name}: {listed(columns)}.")
