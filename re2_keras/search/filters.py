"""Finds the entries whose fields have the values asked for."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import reduce
from heapq import nlargest
from itertools import chain

import numpy as np

from re2_keras.errors import UsageError
from re2_keras.results import Where
from re2_keras.search.entries import Entries
from re2_keras.utils.console import say

_NO_ROWS = np.zeros(0, np.intp)
_MOST_WARNINGS = 20


class Filters:
    """Values are compared as texts, since a CSV file and a command line have nothing else."""

    def __init__(self, entries: Entries) -> None:
        self._entries, self._by_field = entries, dict[str, dict[str, np.ndarray]]()
        self._told = set[tuple[str, str]]()

    def rows(self, where: Where | None, names: Sequence[str] | None = None) -> np.ndarray | None:
        """In rising order, or `None` if there is no filter. `names` are the fields in use."""
        if not isinstance(where, Mapping | None):
            raise UsageError(
                f'`where` maps fields to values, as in {{"product": "web"}}, not {where!r:.60}.'
            )
        if not where or not len(self._entries):
            return None
        names = self._entries.field_names if names is None else names
        if unknown := [name for name in where if name not in names]:
            raise UsageError(
                f"The entries have no field {unknown[0]!r:.60}. They have "
                f"{', '.join(names) or 'none'}. To keep a column, index with "
                "--field (in Python, `fields=`)."
            )
        return reduce(np.intersect1d, (self._having(*one) for one in where.items()))

    def tell_of_absent(self, where: Where, changes: Sequence["Filters"] = ()) -> None:
        """Warns, once, of each value that no entry has, here or among the `changes`."""
        for name, wanted in where.items():
            known = [one._rows_by_value(name) for one in (self, *changes)]
            for value in _texts_asked(wanted):
                is_new = (name, value) not in self._told and len(self._told) < _MOST_WARNINGS
                if is_new and any(known) and not any(value in some for some in known):
                    self._told.add((name, value))
                    say(
                        f"Warning: no entry has {value!r:.60} as its {name}. The nearest values: "
                        f"{', '.join(f'{one!r:.60}' for one in _nearest(value, chain(*known)))}."
                    )

    def _having(self, name: str, wanted: object) -> np.ndarray:
        found = (self._rows_by_value(name).get(text, _NO_ROWS) for text in _texts_asked(wanted))
        return np.unique(np.concatenate([_NO_ROWS, *found]))

    def _rows_by_value(self, name: str) -> dict[str, np.ndarray]:
        if name not in self._by_field:
            rows = defaultdict(list)
            for row, fields in enumerate(self._entries.fields):
                for text in _texts_in(fields.get(name)):
                    rows[text].append(row)
            self._by_field[name] = {value: np.array(some) for value, some in rows.items()}
        return self._by_field[name]


def _texts_asked(wanted: object) -> list[str]:
    values = wanted if isinstance(wanted, list | tuple | set | frozenset) else [wanted]
    return list(map(_as_text, values))


def _nearest(value: str, known: Iterable[str]) -> list[str]:
    matcher = SequenceMatcher(b=value.casefold())

    def likeness(other: str) -> float:
        matcher.set_seq1(other.casefold())
        return matcher.quick_ratio()

    return nlargest(3, dict.fromkeys(known), key=likeness)


def _texts_in(value: object) -> set[str]:
    """A list is kept as JSON, and is found by any of its items."""
    texts = {text := _as_text(value)}
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            texts |= {_as_text(item) for item in json.loads(text) if not isinstance(item, dict)}
    return texts


def _as_text(value: object) -> str:
    if isinstance(value, Mapping):
        raise UsageError(f"A filter takes a value or a list of values, not {value!r:.60}.")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else str(value).strip()
    return text.lower() if text.lower() in ("true", "false") else text
