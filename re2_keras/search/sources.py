"""Reads what is to be indexed: a table, documents, or a BEIR folder's corpus."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from re2_keras.data.collection import Collection
from re2_keras.data.layouts.beir import is_beir, read_corpus
from re2_keras.data.pair import ReadOptions, Source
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


class NewEntries(NamedTuple):
    """As in `Entries`.

    Attributes:
        columns: Those that made each text, if the source is a table. Else `None`.
        next_id: The number that the next entry without an id gets.
    """

    ids: Sequence[str]
    texts: Sequence[str]
    labels: Sequence[str | None]
    next_id: int
    columns: tuple[str, ...] | None = None
    titles: Sequence[str] = ()
    fields: Sequence[Fields] = ()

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
    before: Entries | None = None,
    next_id: int = 1,
) -> NewEntries:
    """`columns` make a table's text, if `options` is silent. No id may be one of `before`."""
    names_columns = replace(options, encoding=None) != ReadOptions()
    if isinstance(source, str | os.PathLike):
        if os.path.isdir(source) and names_columns:
            raise UsageError(
                f"{source} is a folder, and all of it is indexed. Leave out the options for a "
                "table's columns, sheet and split."
            )
        if not names_columns and holds_documents(source, options.encoding):
            new = _from_documents(Path(source), options.encoding, next_id)
            counts = Counter([*new.ids, *(before.ids if before else ())])
            if taken := next((id for id in new.ids if counts[id] > 1), None):
                raise DataError(
                    f"The id {taken!r:.200} of {source} is another entry's. Remove that entry, or "
                    "index the folder anew."
                )
            return new
    collection = Collection(source, replace(options, split=None), fields=columns)
    if before is None:
        say(collection.account())
    return _from_table(collection, options.split, before, next_id)


def _from_documents(source: Path, encoding: str | None, next_id: int) -> NewEntries:
    located: Any = ((), ())
    if is_beir(source):
        ids, texts = zip(*read_corpus(source, encoding), strict=True)
    else:
        ids, texts, *located = zip(*read_documents(source, encoding), strict=True)
    return NewEntries(ids, texts, [None] * len(ids), next_id, None, *located)


def _from_table(
    new: Collection, split: str | None, before: Entries | None, next_id: int
) -> NewEntries:
    taken, earlier_labels = (before.ids, before.labels) if before else ([], [])
    rows = rows_to_index(new, split)
    if new.ids is None:
        numbers = (int(id) for id in taken if id.isdecimal() and len(id) < 19)
        first = max(next_id, max(numbers, default=0) + 1)
        ids, next_id = [str(first + row) for row in rows], first + len(new)
    else:
        ids = [new.ids[row] for row in rows]
        check_ids(new, dict(zip(rows, ids, strict=True)), set(taken))
    known = {new.reader.key(label): label for label in set(earlier_labels) if label}
    labels = [
        (label := new.labels[row]) and known.get(new.reader.key(label), label) for row in rows
    ]
    columns = tuple(column.name for column in new.roles.text_a if column.name)
    return NewEntries(ids, [new.texts[row] for row in rows], labels, next_id, columns)


def check_ids(new: Collection, ids: dict[int, str], taken: set[str]) -> None:
    seen: dict[str, int] = {}
    for row, id in ids.items():
        if not id:
            problem = "has no id. Give it one, or name another column with --id"
        elif id in taken:
            problem = f"has the id {id!r:.60}, which the index has. Remove that entry first"
        elif seen.setdefault(id, row) != row:
            problem = (
                f"repeats the id {id!r:.60} of {new.place(seen[id])}. Give each row its own, or "
                "pass that column as --label if rows with one id mean the same"
            )
        else:
            continue
        raise DataError(f"{new.name}, {new.place(row)} {problem}.")
