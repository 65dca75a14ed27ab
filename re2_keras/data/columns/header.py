"""Finds the row that names the columns, if there is one, below any title."""

import re
from collections.abc import Sequence, Set

from re2_keras.data import names
from re2_keras.data.columns.profile import FEW_ROWS, UNSPACED, Column, Content, is_mark, profile
from re2_keras.data.formats.rows import MOST_TITLE_ROWS, Row
from re2_keras.data.labels import is_number

_FEW_CLASSES = 10
_NAME = re.compile(r"[\w#(][\w#()/:. -]{0,39}(?<!\.)")
_IDENTIFIER = re.compile(r"[A-Za-z]+(_[A-Za-z0-9]+)+")
_MOST_WORDS_OF_A_NAME = 4
_RARE = 0.02


def find_header(head: Sequence[Row], expected: Set[str], *, is_certain: bool) -> int | None:
    """Returns the header's place in `head`.

    Args:
        expected: The keys of the names that flags or a model give.
        is_certain: Whether the user says that there is a header.
    """
    top = [row.cells for row in head[: MOST_TITLE_ROWS + 1]]
    places = [
        place
        for place, cells in enumerate(top)
        if all(_may_be_title(above, cells) for above in top[:place])
        and _is_header(cells, head[place + 1 :], expected)
    ]
    if places or not (is_certain and top):
        return max(places, key=lambda place: _likeness(top[place]), default=None)
    return next((place for place, cells in enumerate(top) if len(_filled(cells)) > 1), 0)


def may_be_header(head: Sequence[Row]) -> bool:
    """Whether a first row that `find_header` passed over is still much shorter than the rest."""
    first, *body = [row.cells for row in head] or [[]]
    if len(body) < 2 or not _is_terse(first):
        return False
    # A label recurs below itself.
    if any(column.name in column.values for column in profile(first, head[1:])):
        return False
    if len(_filled(first)) > 1:
        alike = sum(_is_terse(cells) and len(_filled(cells)) > 1 for cells in body)
        return alike <= _RARE * len(body)
    # A single text is often short, so only a word above none but phrases stands out.
    return len(first) == 1 and _words(first[0]) <= 1 < min(_words(" ".join(c)) for c in body)


def _filled(cells: Sequence[str]) -> list[str]:
    return list(filter(None, cells))


def _is_terse(cells: Sequence[str]) -> bool:
    return not any(
        is_number(cell) or cell.endswith(tuple(".?!。？！")) or _words(cell) > _MOST_WORDS_OF_A_NAME
        for cell in cells
    )


def _words(cell: str) -> float:
    return max(len(cell.split()), len(UNSPACED.findall(cell)) / 1.5, len(cell) / 12)


def _has_headings(cells: Sequence[str]) -> bool:
    return _is_terse(cells) and all(map(names.HEADING.search, _filled(cells)))


def _may_be_title(above: list[str], header: list[str]) -> bool:
    """A title has fewer cells than the header, unless its own commas split it."""
    usual, width = _likeness(header)
    is_comment = usual > 0 and "".join(above[:1]).startswith(("# ", "##"))
    is_words = usual > 1 and _is_terse(above) and not _likeness(above)[0]
    return len(_filled(above)) < width or is_comment or is_words


def _likeness(cells: list[str]) -> tuple[int, int]:
    usual = sum(_is_name(cell) and names.key(cell) in names.KNOWN for cell in cells)
    return usual, len(_filled(cells))


def _is_header(cells: list[str], body: Sequence[Row], expected: Set[str]) -> bool:
    filled = _filled(cells)
    if len(filled) < 2 and any(len(_filled(row.cells)) > max(1, len(cells)) for row in body[:3]):
        return False
    # pandas numbers the columns that have no names.
    numbers = cells if cells[:1] != [""] else cells[1:]
    is_numbered = len(numbers) > 2 and numbers == list(map(str, range(len(numbers))))
    if is_numbered or not expected.isdisjoint(map(names.key, filled)):
        return True
    columns = [column for column in profile(cells, body) if column.name]
    usual = list(filter(_has_usual_name, columns))
    if len(usual) >= 3:
        return True
    if any(map(is_number, filled)) or any(map(_recurs, columns)):
        return False
    if _has_headings(filled) and len(filled) > 1:
        return sum(_has_headings(row.cells) for row in body) <= _RARE * len(body)
    named = list(filter(_is_name, filled))
    if len(usual) == 2 or any(map(_tops_marks, columns)):
        return 2 * len(named) >= len(filled)
    return len(named) == len(filled) and (
        any(c.key in names.MAYBE_LABEL or c.key in names.USUAL for c in usual)
        or (bool(usual) and " " not in "".join(named) and filled[0].isascii())
        or (_are_identifiers(named) and any(c.content == Content.PROSE for c in columns))
        or (len(columns) > 2 and any(_tops_categories(c) or _tops_digits(c) for c in columns))
    )


def _is_name(cell: str) -> bool:
    is_question = cell.endswith(("?", "？")) and names.key(cell) in names.MAYBE_LABEL
    return (
        not is_number(cell)
        and len(cell.split()) <= 3
        and (is_question or bool(_NAME.fullmatch(cell)))
    )


def _has_usual_name(column: Column) -> bool:
    is_rare = column.values.count(column.name) <= 1 + _RARE * len(column.values)
    is_usual = column.key in names.USUAL or column.key in names.PAIRED
    # Above sentences, "credit score" and "Apple ID" are texts.
    is_aside = column.key in names.MAYBE_LABEL or column.is_named_id
    is_known = is_usual or (is_aside and column.content != Content.PROSE)
    return _is_name(column.name) and is_rare and is_known


def _are_identifiers(named: list[str]) -> bool:
    numbered = {name[:-1] for name in named if name.endswith("1")}
    is_numbered_pair = any(f"{stem}2" in named for stem in numbered if stem.isalpha())
    return is_numbered_pair or all(map(_IDENTIFIER.fullmatch, named))


def _recurs(column: Column) -> bool:
    """A label recurs below itself; a header does only rarely, where files were joined."""
    recurrences = column.values.count(column.name)
    return column.content <= Content.CATEGORIES and 10 * recurrences > len(column.values)


def _tops_marks(column: Column) -> bool:
    return column.content == Content.MARKS and _is_name(column.name) and not is_mark(column.name)


def _tops_categories(column: Column) -> bool:
    most_classes = min(_FEW_CLASSES, len(column.values) // 4)
    is_settled = len(column.values) >= FEW_ROWS and column.distinct <= most_classes
    return column.content == Content.CATEGORIES and is_settled and column.name not in column.values


def _tops_digits(column: Column) -> bool:
    """As `street` does, or `created`."""
    has_digits = [any(map(str.isdigit, value)) for value in (column.name, *column.values)]
    return len(has_digits) > 2 and not has_digits[0] and all(has_digits[1:])
