"""Tells the people of a household or an office apart, and knows one person under two names."""

import re
from collections.abc import Sequence

import numpy as np

from re2_keras.records.conflicts import are_other_people
from re2_keras.records.fields import Field
from re2_keras.records.lexicon import (
    EMPLOYER_COLUMNS,
    HONORIFICS,
    NICKNAMES,
    PERSON_COLUMNS,
    PLACE_COLUMNS,
    ROLE_MAILBOXES,
    SURNAME_COLUMNS,
)

_AGREES = 0.8
# A date, which twins share, outweighs unlike given names only where this much agrees in all.
_OUTWEIGHS_NAMES = 1.2
_MAILBOX = re.compile(r"[^@]+(?=@)")


class People:
    """The columns that name a person and reach them. Without such a name, it finds nothing.

    The methods take `columns`, each field's similarity for each pair, or NaN for an empty cell.
    """

    def __init__(self, fields: Sequence[Field]) -> None:
        self._fields = fields
        short = [field for field in fields if field.kind == "name" and not field.has_titles]
        self._given = [field for field in short if field.is_named(PERSON_COLUMNS)]
        self._names = [f for f in short if f in self._given or f.is_named(SURNAME_COLUMNS)]

    def are_housemates(
        self,
        pairs: np.ndarray,
        columns: np.ndarray,
        support: np.ndarray,
        is_open: np.ndarray,
        texts: Sequence[str],
    ) -> np.ndarray:
        """Their names are unlike, and they share nothing personal, such as an email address."""
        found = np.zeros(len(pairs), bool)
        if not self._given:
            return found
        for field, agrees in zip(self._fields, (columns > 0.5).T, strict=True):
            if field.kind == "date":
                is_open = is_open & ~(agrees & (support >= _OUTWEIGHS_NAMES))
            elif field.kind == "code" and field.weight > 0.5 and not field.is_named(PLACE_COLUMNS):
                cells = field.values[field.codes[pairs[agrees, 0]]]
                agrees[agrees] = [not _is_of_a_role(cell) for cell in cells]
                is_open = is_open & ~agrees
        for field in self._given:
            (places,) = (is_open & (columns[:, self._fields.index(field)] < _AGREES)).nonzero()
            own, other = field.values[field.codes[pairs[places].T]]
            rows = ([texts[row] for row in side] for side in pairs[places].T)
            found[places] |= np.fromiter(map(are_other_people, own, other, *rows), bool)
        return found

    def are_one(self, pairs: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """One name, the same email address or phone number, and no fact against it.

        People change their employer, town, email address and phone. Any other cell that differs,
        such as a date or an amount, may be what makes two rows of one customer two purchases.
        """
        is_open, is_reached = np.full(len(pairs), bool(self._given)), np.zeros(len(pairs), bool)
        for field, similarities in zip(self._fields, columns.T, strict=True):
            if field.has_emails or field.kind == "phone":
                is_reached |= similarities == 1
            elif not (
                field in self._names
                or field.is_aside
                or field.is_named(PLACE_COLUMNS)
                or field.is_named(EMPLOYER_COLUMNS)
            ):
                is_open &= ~(similarities < 1)
        found = is_open & is_reached
        found[found] = list(map(self._is_one, pairs[found], columns[found].tolist()))
        return found

    def _is_one(self, pair: np.ndarray, columns: list[float]) -> bool:
        parts = zip(*(field.values[field.codes[pair]] for field in self._names), strict=True)
        a, b = (" ".join(own).split() for own in parts)
        if not _are_one_name(a, b):
            return False
        has_contact, has_doubt = False, False
        for field, similarity in zip(self._fields, columns, strict=True):
            own, other = field.values[field.codes[pair]]
            if field.kind == "phone":
                has_contact |= similarity == 1
            elif field.has_emails and similarity == 1 and not _is_of_a_role(own):
                if any(len(word) > 2 and word in own.partition("@")[0] for word in a + b):
                    return True
                has_contact = True
            elif similarity < _AGREES:
                # Namesakes in one office have two mailboxes, and a firm's branches two towns.
                has_one_domain = own.partition("@")[2] == other.partition("@")[2]
                has_doubt |= has_one_domain if field.has_emails else field.is_named(PLACE_COLUMNS)
        return has_contact and not has_doubt


def _is_of_a_role(cell: str) -> bool:
    """Such as `info@`, which several people read."""
    mailbox = _MAILBOX.match(cell)
    return bool(mailbox and re.sub("[^a-z]", "", mailbox[0]) in ROLE_MAILBOXES)


def _are_one_name(name: list[str], other: list[str]) -> bool:
    """But for a short form of the given name, or a title or an initial that only one has."""
    if not "".join(name + other).isascii():
        return name == other
    a, b = ({NICKNAMES.get(word, word) for word in words} for words in (name, other))
    extras = {word for word in name + other if word in HONORIFICS or len(word) == 1}
    return (a <= b or b <= a) and a - extras == b - extras and len(a - extras) > 1
