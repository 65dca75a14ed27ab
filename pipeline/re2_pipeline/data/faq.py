"""The entries that a run on an FAQ pushes with its model, from their files to an index."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from re2_keras.config import Settings
from re2_keras.data import names
from re2_keras.data.collection import Collection
from re2_keras.data.layouts.queries import Queries
from re2_keras.data.pair import ReadOptions, as_utf8
from re2_keras.index import Index
from re2_keras.model_folder.files import PUSHED_INDEX, is_index
from re2_keras.search.entries import rows_to_index
from re2_keras.search.sources import check_ids
from re2_keras.search.stored_index import StoredIndex, read_index
from re2_pipeline import storage


class Entry(NamedTuple):
    id: str
    text: str
    label: str | None


class Faq(Settings):
    """ExampleGen writes this record, and Prepare hands it on to the Trainer.

    Attributes:
        questions: The gate's queries, each with its label. Without any, the gate judges pairs.
        are_entries: Whether some questions are entries too, which the gate's search then skips.
    """

    entries: list[Entry]
    questions: list[tuple[str, str]]
    are_entries: bool

    @classmethod
    def in_artifact(cls, uri: str) -> Self | None:
        return storage.read_record(uri, cls) if storage.has_record(uri, cls) else None

    def index(self, model: Path) -> Index:
        # As answers, the labels are taken as they are spelled.
        rows = [{"id": id, "text": text, "answer": label} for id, text, label in self.entries]
        return Index.build(rows, model=model, text="text", label="answer", id="id")


def index_of(model: Path) -> StoredIndex | None:
    """A version that searches has its index inside its model's folder."""
    return read_index(model / PUSHED_INDEX) if is_index(model / PUSHED_INDEX) else None


def is_faq(queries: Queries) -> bool:
    """Other rows, such as paraphrases or triplets, are nothing to look a query up in."""
    if queries.layout == "positives" and queries.columns:
        return names.key(str(queries.columns.text_b)) in names.ANSWER | names.STANDARD_QUESTION
    return queries.layout == "intents"


def read_entries(
    path: str, queries: Queries, options: ReadOptions, mark: str | None, prefix: str
) -> Iterator[Entry]:
    """Those with the `mark` of the training rows. Without an id, a row has its number."""
    columns = queries.columns
    text, label = (columns.text_a, columns.text_b) if columns else (options.text_a, options.label)
    assert label is None or isinstance(label, str | int)
    with storage.fetched(path) as file:
        wanted = replace(options, text_a=text, text_b=None, label=label)
        collection = Collection(os.fspath(file), wanted)
    collection.name, marks = path, collection.splits
    rows = [row for row in rows_to_index(collection) if mark in (None, marks[row])]
    ids = collection.ids or [f"{prefix}{row + 1}" for row in range(len(collection))]
    check_ids(collection, {row: ids[row] for row in rows}, set())
    for row in rows:
        id, question, answer = storable((ids[row], collection.texts[row], collection.labels[row]))
        yield Entry(id, question, answer or None)


def storable(texts: Iterable[str | None]) -> list[str]:
    return [as_utf8(text or "").decode() for text in texts]
