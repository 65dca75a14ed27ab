"""Reads what is to be indexed: a table, documents, or a BEIR folder's corpus."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import repeat
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from re2_keras.data import names
from re2_keras.data.collection import Collection
from re2_keras.data.labels import label_key, listed
from re2_keras.data.layouts.beir import is_beir, read_corpus
from re2_keras.data.pair import ReadOptions, Source, text_key
from re2_keras.documents.folder import holds_documents, read_documents
from re2_keras.errors import DataError, UsageError
from re2_keras.model_folder.stored_model import StoredModel
from re2_keras.results import Fields
from re2_keras.search.comparer import Comparer, is_reranker
from re2_keras.search.entries import Entries, rows_to_index
from re2_keras.text.scripts import HAN
from re2_keras.utils.console import say

# A question has about ten words, and a passage from the web about fifty.
_LEAST_WORDS_OF_A_PASSAGE = 30
_WORD = re.compile(rf"[{HAN}]{{1,2}}|[^\W{HAN}]+")
_SAMPLE = 1000
_NO_TEXT = names.ENTRY_LABEL | names.ASIDE
_VARIANT = re.compile(r"(.+)#\d+")


class Row(NamedTuple):
    text: str
    label: str | None
    title: str
    fields: Fields


class Register:
    """The entries by id, kept in step with each change so that none reads them all.

    Attributes:
        answered: How many have a label.
    """

    def __init__(self, entries: "Entries | None" = None) -> None:
        self.rows, self.highest_number, self.answered = dict[str, Row](), 0, 0
        self._spellings: dict[str, Counter[str]] = {}
        self._variants: dict[str, set[str]] = {}
        if entries:
            self.add(entries)

    def add(self, new: "Entries | NewEntries") -> None:
        titles, fields = new.titles or repeat(""), new.fields or repeat(Fields())
        for id, row in zip(new.ids, map(Row, new.texts, new.labels, titles, fields), strict=True):
            self.rows[id], label = row, row.label
            if variant := _VARIANT.fullmatch(id):
                self._variants.setdefault(variant[1], set()).add(id)
            if id.isdecimal() and len(id) < 19:
                self.highest_number = max(self.highest_number, int(id))
            if label:
                self.answered += 1
                self._spellings.setdefault(_loosest_key(label), Counter())[label] += 1

    def remove(self, ids: Iterable[str]) -> None:
        for label in filter(None, (self.rows.pop(id).label for id in ids)):
            self.answered -= 1
            self._spellings[_loosest_key(label)] -= Counter([label])

    def spelling_of(self, label: str, key: Callable[[str], str]) -> str:
        known = self._spellings.get(_loosest_key(label), ())
        return next((one for one in known if key(one) == key(label)), label)

    def among(self, ids: Iterable[str], *, with_variants: bool) -> set[str]:
        """The entries with these ids, and perhaps the variants of their questions."""
        found = set(ids)
        if with_variants:
            found |= {variant for id in found for variant in self._variants.get(id, ())}
        return {id for id in found if id in self.rows}


@lru_cache(1024)
def _loosest_key(label: str) -> str:
    return label_key(text_key(label))


class NewEntries(NamedTuple):
    """As in `Entries`.

    Attributes:
        columns: Those that made each text, if the source is a table. Else `None`.
        next_id: The number that the next entry without an id gets.
        id_column: As in `Details`, and so are `label_column` and `has_variants`.
    """

    ids: Sequence[str]
    texts: Sequence[str]
    labels: Sequence[str | None]
    next_id: int
    columns: tuple[str, ...] | None = None
    titles: Sequence[str] = ()
    fields: Sequence[Fields] = ()
    id_column: str | None = None
    label_column: str | None = None
    has_variants: bool = False

    def after(
        self, entries: Entries, comparer: Comparer, earlier: Entries | None = None
    ) -> Entries:
        parts = self.ids, self.texts, self.labels, self.titles, self.fields
        return entries.extended(comparer, *parts, earlier)

    def are_passages(self, model: StoredModel | None) -> bool:
        """A table's texts are if they are long, unless they are an intent's examples.

        A model that was named and is no reranker goes on comparing them as texts of one kind.
        """
        if self.columns is None:
            return True
        if model and (any(self.labels) or not is_reranker(model)):
            return False
        if any(self.labels) and 2 * len(set(self.labels)) <= len(self.labels):
            return False
        sample = self.texts[:: len(self.texts) // _SAMPLE + 1]
        return median(len(_WORD.findall(text)) for text in sample) >= _LEAST_WORDS_OF_A_PASSAGE


def read_entries(
    source: Source,
    options: ReadOptions,
    columns: Sequence[str],
    kept: Sequence[str] = (),
    before: Register | None = None,
    next_id: int = 1,
    *,
    may_replace: bool = False,
) -> NewEntries:
    """`columns` make a table's text, if `options` is silent, and those `kept` make its fields."""
    taken = before.rows if before and not may_replace else {}
    names_columns = replace(options, encoding=None) != ReadOptions() or (kept and not before)
    if isinstance(source, str | os.PathLike):
        if os.path.isdir(source) and names_columns:
            raise UsageError(
                f"{source} is a folder, and all of it is indexed. Leave out the options for a "
                "table's columns, sheet and split."
            )
        if not names_columns and holds_documents(source, options.encoding):
            new = _from_documents(Path(source), options.encoding, next_id)
            counts = Counter(new.ids)
            if twice := next((id for id in new.ids if counts[id] > 1 or id in taken), None):
                raise DataError(
                    f"The id {twice!r:.200} of {source} is another entry's. Remove that entry, or "
                    "index the folder anew."
                )
            return new
    collection = Collection(source, replace(options, split=None), fields=columns)
    label = collection.roles.label
    is_field = label and not options.label and label in map(collection.table.column, kept)
    if label and is_field and (before or label.key not in names.LABEL | names.CLASS | names.ANSWER):
        collection.roles.label, collection.labels = None, [None] * len(collection)
    if before is None:
        say(collection.account())
    if may_replace and collection.ids is None:
        raise DataError(
            f"Found no ids in {collection.name}, so `upsert` cannot tell which entries to replace. "
            "Name their column with `id=`, or use `add` for new entries."
        )
    if before is not None:
        if not options.text_a:
            _check_inferred_text(collection, columns, kept)
        _check_change(collection, before)
    rows = rows_to_index(collection, options.split)
    new = _from_table(collection, rows, before or Register(), taken, next_id)
    roles, label = collection.roles, collection.roles.label
    return new._replace(
        fields=_fields(collection, rows, kept, must_exist=before is None),
        id_column=(roles.id and roles.id.name) or None,
        label_column=label.name or None if label and label not in roles.text_a else None,
        has_variants=bool(roles.variants),
    )


def _check_inferred_text(new: Collection, columns: Sequence[str], kept: Sequence[str]) -> None:
    own, fields = (set(map(new.table.column, some)) for some in (columns, kept))
    for column in new.roles.text_a:
        if column not in own and (column in fields or column.key in _NO_TEXT):
            raise DataError(
                f"Found no text in {new.name}: {column} is a field, an answer or a note. Give each "
                f"row {listed(columns or ['text'])}, or name the texts' column with `text=`. "
                "Nothing was changed."
            )


def _check_change(new: Collection, before: Register) -> None:
    """A row left out of a change would go unnoticed, and an earlier entry would stay in force."""
    needs_answers = before.answered or any(new.labels)
    for row, (text, label) in enumerate(zip(new.texts, new.labels, strict=True)):
        if not text.strip():
            problem = "has no text. Give it one, or name the texts' column with `text=`"
        elif needs_answers and label is None:
            problem = (
                "has no answer or label, and other entries do. Give it one, or name their column "
                "with `label=`"
            )
        else:
            continue
        raise DataError(f"{new.name}, {new.place(row)} {problem}. Nothing was changed.")


def _from_documents(source: Path, encoding: str | None, next_id: int) -> NewEntries:
    located: Any = ((), ())
    if is_beir(source):
        ids, texts = zip(*read_corpus(source, encoding), strict=True)
    else:
        ids, texts, *located = zip(*read_documents(source, encoding), strict=True)
    return NewEntries(ids, texts, [None] * len(ids), next_id, None, *located)


def _from_table(
    new: Collection, rows: list[int], before: Register, taken: Container[str], next_id: int
) -> NewEntries:
    if new.ids is None:
        first = max(next_id, before.highest_number + 1)
        ids, next_id = [str(first + row) for row in rows], first + len(new)
    else:
        ids = [new.ids[row] for row in rows]
        check_ids(new, dict(zip(rows, ids, strict=True)), taken)
    known = {one: before.spelling_of(one, new.label_key) for one in set(new.labels) if one}
    labels = [known.get(new.labels[row] or "") for row in rows]
    columns = tuple(column.name for column in new.roles.text_a if column.name)
    return NewEntries(ids, [new.texts[row] for row in rows], labels, next_id, columns)


def _fields(
    new: Collection, rows: list[int], kept: Sequence[str], *, must_exist: bool
) -> list[Fields]:
    if not kept:
        return []
    columns: dict[str, Any] = {name: new.table.column(name) for name in kept}
    if must_exist and (missing := [name for name in kept if columns[name] is None]):
        raise DataError(
            f"There is no column {missing[0]!r:.60} in {new.name}. Pass one of "
            f"{listed(new.table.columns)} to --field."
        )
    found = {name: one.index for name, one in columns.items() if one}
    return [{name: plain(new.rows[row].value(at)) for name, at in found.items()} for row in rows]


def plain(value: Any) -> Any:
    """What JSON holds as one value."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value if isinstance(value, str | int | None) else str(value)


def check_ids(new: Collection, ids: dict[int, str], taken: Container[str]) -> None:
    seen: dict[str, int] = {}
    for row, id in ids.items():
        if not id:
            problem = "has no id. Give it one, or name another column with --id"
        elif id in taken:
            problem = f"has the id {id!r:.60}, which the index has. Replace it with `upsert`"
        elif seen.setdefault(id, row) != row:
            problem = (
                f"repeats the id {id!r:.60} of {new.place(seen[id])}. Give each row its own, or "
                "pass that column as --label if rows with one id mean the same"
            )
        else:
            continue
        raise DataError(f"{new.name}, {new.place(row)} {problem}.")
