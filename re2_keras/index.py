"""A collection of texts to search: an FAQ, tickets, or the records of a catalogue."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from re2_keras.data.collection import Collection, CollectionOptions
from re2_keras.data.formats.open import Source
from re2_keras.data.labels import label_key
from re2_keras.data.pair import parts_of
from re2_keras.data.texts import candidate_texts
from re2_keras.errors import DataError, ModelError, UsageError
from re2_keras.inference.stored_model import StoredModel, read_model
from re2_keras.matcher import Matcher
from re2_keras.pretrained.names import pretrained_names
from re2_keras.results import Result
from re2_keras.search.encoder import Encoder
from re2_keras.search.entries import Entries
from re2_keras.search.scoring import Scoring, Searcher
from re2_keras.search.stored_index import Details, StoredIndex, read_index, write_index
from re2_keras.search.threshold import calibrate
from re2_keras.text.scripts import language_of
from re2_keras.training.options import Column, TextColumns
from re2_keras.utils.console import counted, say
from re2_keras.utils.files import PathLike


class Index:
    """Entries, each a text with an id and perhaps a label, and the model that compares them.

    Get one from `build` or `load`. It needs no TensorFlow, can be pickled, and any number of
    threads may search it while one changes it.

    Example:
        ```python
        index = Index.build("faq.tsv")
        index.search("I lost my card").label
        index.save("faq-index")
        ```
    """

    def __init__(self, stored: StoredIndex) -> None:
        self._stored = stored

    @classmethod
    def build(
        cls,
        source: Source,
        *,
        model: Matcher | PathLike | None = None,
        off_topic: Source | None = None,
        text: TextColumns = None,
        label: Column = None,
        id: Column = None,
        encoding: str | None = None,
        header: bool | None = None,
    ) -> Self:
        """Indexes a file, a table, texts, `(text, label)` rows or dicts.

        Args:
            model: A `Matcher`, a model's folder or a pretrained name. By default, the pretrained
                model for the texts' language.
            off_topic: Queries that should have no match, which make `threshold` better.
            text: The texts' column, or a list of columns to join. This, `label` (an intent or an
                answer) and `id` are inferred by default. Without ids, rows count from 1.
        """
        stored = None if model is None else stored_model(model)
        options = CollectionOptions(text, label, id, encoding, header)
        collection = Collection(source, options, fields=fields_of(stored))
        say(collection.account())
        encoder = Encoder(stored or pretrained_for(collection.texts))
        entries, next_id = _extended(Entries.empty(encoder), encoder, collection, 1)
        scoring = Scoring.for_model(encoder, labelled=entries.label_count > 0)
        searcher = Searcher(encoder, scoring, entries)
        strangers = [] if off_topic is None else Collection(off_topic, labelled=False).texts
        details = Details(
            fields=tuple(column.name for column in collection.columns.text if column.name),
            off_topic=tuple(filter(str.strip, strangers)),
            next_id=next_id,
        )
        return cls(StoredIndex(searcher, calibrate(searcher, details.off_topic), details))

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Loads a folder that `save` or `re2 index` wrote. No code is run from it."""
        return cls(read_index(folder))

    def __len__(self) -> int:
        return len(self._stored.searcher.entries)

    @property
    def threshold(self) -> float:
        """The score from which the best hit is a match. Set it to 0 to always get a label."""
        return self._stored.threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        if not 0 <= value <= 1:
            raise UsageError(f"The threshold is a score from 0 to 1. Received: {value}")
        self._stored = replace(self._stored, threshold=float(value))

    def search(self, query: str, top_k: int = 5) -> Result:
        """Returns the query's label, or `None` for no match, and the best `top_k` entries."""
        if not isinstance(query, str):
            raise UsageError(f"`query` must be a text, not {query!r:.60}. See `search_many`.")
        return self._results([query], top_k)[0]

    def search_many(self, queries: Iterable[str], top_k: int = 5) -> list[Result]:
        """Returns what `search` would for each query, in order, and uses every CPU."""
        return self._results(candidate_texts(queries, name="queries"), top_k)

    def _results(self, queries: Sequence[str], top_k: int) -> list[Result]:
        if not isinstance(top_k, int | np.integer) or top_k < 1:
            raise UsageError(f"`top_k` must be a whole number from 1. Received: {top_k!r}")
        stored = self._stored
        return stored.searcher.results(queries, top_k, stored.threshold)

    def add(
        self,
        source: Source,
        *,
        text: TextColumns = None,
        label: Column = None,
        id: Column = None,
        encoding: str | None = None,
        header: bool | None = None,
    ) -> list[str]:
        """Adds entries, given as to `build`, and returns their ids. `threshold` stays as it is.

        A call takes time in proportion to the whole index, so add many entries at once.
        """
        searcher, details = self._stored.searcher, self._stored.details
        options = CollectionOptions(text, label, id, encoding, header)
        collection = Collection(source, options, fields=details.fields)
        before = searcher.entries
        entries, next_id = _extended(before, searcher.encoder, collection, details.next_id)
        self._change(entries, details.model_copy(update={"next_id": next_id}))
        return entries.ids[len(before) :]

    def remove(self, ids: Iterable[str | int] | str | int) -> None:
        """Removes the entries with these ids. If one is unknown, none is removed."""
        entries = self._stored.searcher.entries
        unwanted = set(map(str, [ids] if isinstance(ids, str | int) else ids))
        if unknown := unwanted.difference(entries.ids):
            raise UsageError(f"The index has no entry with the id {min(unknown)!r:.60}.")
        kept = np.flatnonzero([id not in unwanted for id in entries.ids])
        self._change(entries.subset(kept), self._stored.details)

    def _change(self, entries: Entries, details: Details) -> None:
        old = self._stored.searcher
        searcher = Searcher(old.encoder, old.scoring, entries)
        self._stored = StoredIndex(searcher, self.threshold, details)

    def save(self, folder: PathLike) -> None:
        """Writes the entries and the model. An earlier index there stays whole until this is."""
        write_index(self._stored, folder)


def stored_model(model: Matcher | PathLike) -> StoredModel:
    if not isinstance(model, Matcher):
        return read_model(model)
    if stored := model._runtime.current():
        return stored
    raise UsageError("Search needs the engine, which runs no layer of your own.")


def pretrained_for(texts: Sequence[str]) -> StoredModel:
    language = language_of(texts)
    if (name := f"similarity-{language}") not in pretrained_names():
        raise ModelError(
            "This release has no pretrained model for the language of these texts. Train one "
            "with `re2 train`, and pass it as --model (in Python, `model=`)."
        )
    return read_model(name)


def fields_of(model: StoredModel | None) -> list[str]:
    """The columns of the records that a model was trained on."""
    columns = model and model.manifest.columns
    parts = parts_of(columns.text_b) if columns else ()
    return [str(part) for part in parts if isinstance(part, str)] if len(parts) > 1 else []


def _extended(
    entries: Entries, encoder: Encoder, new: Collection, next_id: int
) -> tuple[Entries, int]:
    rows = [row for row, text in enumerate(new.texts) if text.strip()]
    if not rows:
        raise DataError(f"Every text in {new.name} is empty. Name their column with --text.")
    if len(rows) < len(new):
        first = next(row for row, text in enumerate(new.texts) if not text.strip())
        blank = counted(len(new) - len(rows), "row")
        say(f"Warning: left out {blank} without a text, the first at {new.place(first)}.")
    if new.ids is None:
        numbers = (int(id) for id in entries.ids if id.isdecimal() and len(id) < 19)
        first = max(next_id, max(numbers, default=0) + 1)
        ids, next_id = [str(first + row) for row in rows], first + len(new)
    else:
        ids = [new.ids[row] for row in rows]
        _check_ids(new, dict(zip(rows, ids, strict=True)), set(entries.ids))
    known = {label_key(label): label for label in set(entries.labels) if label}
    labels = [(label := new.labels[row]) and known.get(label_key(label), label) for row in rows]
    return entries.extended(encoder, ids, [new.texts[row] for row in rows], labels), next_id


def _check_ids(new: Collection, ids: dict[int, str], taken: set[str]) -> None:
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
