"""Decides a table's layout, once, by how well each one that a command takes fits it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from re2_keras.config import LayoutName
from re2_keras.data import names
from re2_keras.data.columns.profile import profile
from re2_keras.data.pair import MEANINGS
from re2_keras.data.roles.one_text import fit_entries, fit_intents
from re2_keras.data.roles.pairs import fit_matches, fit_pairs
from re2_keras.data.roles.roles import Fit, Layout, Roles, named
from re2_keras.data.table import Table
from re2_keras.errors import DataError

# Triplets and lists show in the columns that positive pairs are found in.
TRAINING: tuple[Layout, ...] = ("pairs", "intents", "positives")

_FITS: dict[Layout, Callable[[Roles], None]] = {
    **dict.fromkeys(("pairs", "unlabelled"), fit_pairs),
    **dict.fromkeys(("positives", "triplets", "lists"), fit_matches),
    **dict.fromkeys(("entries", "queries", "records"), fit_entries),
    "intents": fit_intents,
}


def find_roles(
    table: Table, wanted: Sequence[Layout], *, trained_on: LayoutName | None = None
) -> Roles:
    """Returns the best of the `wanted` layouts, or raises one error that names the way out.

    Args:
        wanted: Of two that fit equally well, the earlier is taken.
        trained_on: The training file's layout, which a held-out file has unless it shows another.

    Example:
        >>> roles = find_roles(Table([{"text": "Where is it?", "intent": "track"}]), TRAINING)
        >>> roles.layout, roles.label.name
        ('intents', 'intent')
    """
    fits = fit_layouts(table, wanted)
    if trained_on not in (None, "pairs") and len(fits) > 1:
        _favour(trained_on == "intents", *fits)
    best = max(fits, key=lambda roles: roles.fit)
    if best.fit >= (Fit.LIKELY if len(fits) > 1 else Fit.UNLIKELY):
        return best
    close = (roles.layout for roles in fits if roles.fit == Fit.POSSIBLE)
    ways = (f"If a row is {MEANINGS[layout]}, pass --layout {layout}." for layout in close)
    raise DataError(" ".join([fits[0].problem, *ways]))


def fit_layouts(table: Table, wanted: Sequence[Layout]) -> list[Roles]:
    """The best reading of the table as each layout."""
    if not table.columns:
        first, second = profile(["", ""], [])
        return [Roles(table, wanted[0], [first], [second])]
    if wanted[0] != "unlabelled" and _needs_every_row(table):
        table.profile_all()
    given = Roles.flagged(table, needs_label=wanted[0] != "unlabelled")
    fits = [replace(given, layout=layout) for layout in wanted]
    for roles in fits:
        if roles.group and roles.layout not in ("pairs", "unlabelled"):
            roles.refuse(f"Rows of {roles.layout} have no groups. Leave out --group.")
        else:
            _FITS[roles.layout](roles)
    return fits


def _needs_every_row(table: Table) -> bool:
    """A pass over the rows is spared where the label is plain, or there can be none."""
    known = names.LABEL | names.INTENT
    has_label = table.options.label is not None or named(table.columns, known)
    return not has_label and len(table.columns) not in (1, 3)


def _favour(is_intents: bool, pairs: Roles, *others: Roles) -> None:
    """A third column that repeats passes for a label, but one of matches has only two values."""
    has_many_labels = bool(pairs.fit and pairs.label and pairs.label.distinct > 2)
    if has_many_labels:
        pairs.doubt(Fit.LIKELY)
    for roles in others:
        is_alike = (roles.layout == "intents") == is_intents
        if is_alike and roles.fit >= (Fit.UNLIKELY if has_many_labels else Fit.POSSIBLE):
            roles.fit = max(roles.fit, Fit.AS_TRAINED)
