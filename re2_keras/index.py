"""A collection of texts to search: an FAQ, tickets, documents, or the records of a catalogue."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from re2_keras.data.collection import Collection
from re2_keras.data.layouts.beir import is_beir, read_judged
from re2_keras.data.pair import ReadOptions, Source, name_of
from re2_keras.data.texts import candidate_texts
from re2_keras.errors import DataError, UsageError
from re2_keras.matcher import Matcher
from re2_keras.model_folder.stored_model import StoredModel, read_model
from re2_keras.records.linkage import Linkage
from re2_keras.results import Hit, Result, Where, check_one_query, check_top_k
from re2_keras.search import passages
from re2_keras.search.bm25 import BM25
from re2_keras.search.changes import Revision
from re2_keras.search.comparer import Comparer, fields_of, is_reranker, pretrained_for, reranker_for
from re2_keras.search.entries import Entries, rows_with_text
from re2_keras.search.passages import PassageSearcher
from re2_keras.search.rows import read_change
from re2_keras.search.scoring import Scoring, Searcher
from re2_keras.search.searcher import BaseSearcher
from re2_keras.search.sources import Register, read_entries
from re2_keras.search.stored_index import (
    Details,
    StoredIndex,
    checked_threshold,
    read_stamped,
    write_index,
)
from re2_keras.search.threshold import calibrated, estimated, has_outgrown
from re2_keras.search.words import Words
from re2_keras.training.options import Column, TextColumns
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike
from re2_keras.utils.install import may_need_full_install
from re2_keras.utils.processes import check_not_forked

if TYPE_CHECKING:
    from re2_keras.audit.evidence import Evidence


class Index:
    """Entries, each a text with an id and perhaps a label, and the model that compares them.

    Get one from `build` or `load`. It needs no TensorFlow, can be pickled, and any number of
    threads may search it while one changes it.

    Example:
        ```python
        index = Index.build("faq.tsv")
        index.search("I lost my card").label
        index.save("faq-index")

        Index.build("manual/").search("reset my PIN").hits[0].fields["path"]
        ```
    """

    def __init__(self, stored: StoredIndex) -> None:
        self._revision = Revision(stored, [])
        # What each folder held when this index was loaded from it or saved to it.
        self._stamps: dict[str, str | None] = {}

    @property
    def _stored(self) -> StoredIndex:
        return self._revision.settled()

    @cached_property
    def _register(self) -> Register:
        return Register(self._stored.searcher.entries)

    def __getstate__(self) -> dict[str, object]:
        state = vars(self) | {"_revision": Revision(self._stored, []), "_stamps": {**self._stamps}}
        state.pop("_register", None)
        return state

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
        fields: Sequence[str] = (),
        encoding: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
        split: str | None = None,
    ) -> Self:
        """Indexes a file, a table, texts, `(text, label)` rows or dicts; or a folder of documents.

        Markdown, text and HTML are cut into passages, and a BEIR folder gives its corpus. Passages
        are searched by BM25, vectors and a reranker, and so are long texts in a table.

        Args:
            model: A `Matcher`, a model's folder or a pretrained name. By default, the pretrained
                model for the texts' language.
            off_topic: Queries that should have no match, which make `threshold` better.
            text: The texts' column, or a list of columns to join. This, `label` (an intent or an
                answer) and `id` are inferred by default. Without ids, rows count from 1.
            fields: Columns to keep with each entry, for `Hit.fields` and `where`.
            split: Of a source with a column of splits, the one to index. By default, all rows.
            encoding, header, sheet: How to read a file, where that is not to be inferred.

        Example:
            ```python
            index = Index.build("faq.csv", text="question", label="answer", fields=["url"])
            ```
        """
        options = ReadOptions(text, None, label, None, encoding, header, split, id=id, sheet=sheet)
        return cls(build_index(source, options, model, off_topic, kept=_names(fields)))

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Loads a folder that `save` or `re2 index` wrote. No code is run from it.

        Example:
            ```python
            Index.load("faq-index").search("I lost my card")
            ```
        """
        stored, stamp = read_stamped(folder)
        index = cls(stored)
        index._stamps[os.path.realpath(folder)] = stamp
        return index

    def __len__(self) -> int:
        stored = self._revision.base
        return len(self._register.rows if self._revision.has_changes else stored.searcher.entries)

    @property
    def threshold(self) -> float:
        """The score from which the best hit is a match. Set it to 0 to always get a label."""
        return self._revision.base.threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self._revision = Revision(self._stored.with_threshold(value), [])

    def search(self, query: str, top_k: int = 5, *, where: Where | None = None) -> Result:
        """Returns the query's label, or `None` for no match, and the best `top_k` entries.

        Args:
            where: Searches only the entries whose fields have these values, as in
                `{"product": "web"}`. A list allows any of its values.

        Example:
            ```python
            result = index.search("I lost my card", top_k=3, where={"product": "web"})
            print(result.label, result.hits[0].score)
            ```
        """
        check_one_query(query)
        return self._results([query], top_k, where)[0]

    def search_many(
        self, queries: Iterable[str], top_k: int = 5, *, where: Where | None = None
    ) -> list[Result]:
        """Returns what `search` would for each query, in order, and uses every CPU.

        Args:
            queries: Texts, or a table of one column. `top_k` and `where` are as in `search`.

        Example:
            ```python
            labels = [result.label for result in index.search_many(["Lost card", "Late parcel"])]
            ```
        """
        return self._results(candidate_texts(queries, name="queries"), top_k, where)

    def _results(self, queries: Sequence[str], top_k: int, where: Where | None) -> list[Result]:
        check_top_k(top_k)
        return self._revision.results(queries, top_k, where)

    def add(
        self,
        source: Source,
        *,
        text: TextColumns = None,
        label: Column = None,
        id: Column = None,
        fields: Sequence[str] = (),
        encoding: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
    ) -> list[str]:
        """Adds entries, given as to `build`, and returns their ids.

        Each time that the index has doubled, and grown by twenty entries or more, `threshold` is
        estimated anew. One that you set, or that came from `off_topic`, stays as it is.

        The columns that the index keeps as fields are kept of these too, and so are `fields`. On
        average, the time of a change and of the next search does not grow with the index.

        Args:
            source: Rows. `text`, `label`, `id`, `encoding`, `header` and `sheet` are as in `build`.

        Raises:
            DataError: If a row has no text, or if only some entries would have a label. Nothing is
                added then.

        Example:
            ```python
            [id] = index.add([("Do you sell gift cards?", "gift_cards")])
            ```
        """
        options = ReadOptions(text, None, label, None, encoding, header, id=id, sheet=sheet)
        return self._put(source, options, fields, may_replace=False)

    def upsert(
        self,
        source: Source,
        *,
        text: TextColumns = None,
        label: Column = None,
        id: Column = None,
        fields: Sequence[str] = (),
        encoding: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
    ) -> list[str]:
        """As `add`, but a row replaces the entry that has its id, with that entry's variants.

        The entry keeps the text, the label and each field for which the row has no column. If it
        keeps its text, or the row is a `Hit` or a dict of one, its variants stay, and take its
        label and fields. A row with a new id needs all that `add` does.

        Args:
            source: Rows. `text`, `label`, `id`, `encoding`, `header` and `sheet` are as in `build`.

        Example:
            ```python
            index.upsert([{"id": "k7", "question": "Do you ship abroad?", "answer": "Not yet."}])
            index.upsert([{"id": "k7", "answer": "Yes, to Canada."}])
            ```
        """
        options = ReadOptions(text, None, label, None, encoding, header, id=id, sheet=sheet)
        return self._put(source, options, fields, may_replace=True)

    def _put(
        self, source: Source, options: ReadOptions, fields: Sequence[str], *, may_replace: bool
    ) -> list[str]:
        register, details = self._register, self._revision.base.details
        new, replaced, details = read_change(
            source, options, _names(fields), register, details, may_replace=may_replace
        )
        self._revision = self._revision.changed(replaced, new, details)
        register.remove(replaced)
        register.add(new)
        if has_outgrown(self._revision.base, len(register.rows)):
            searcher = cast(Searcher, self._stored.searcher)
            self._revision = Revision(estimated(searcher, details), [])
        return list(new.ids)

    def remove(self, ids: Iterable[str | int] | str | int) -> None:
        """Removes these entries and their variants. If an id is unknown, none is removed.

        Args:
            ids: One id, or several.

        Example:
            ```python
            index.remove(["k7", "k8"])
            ```
        """
        is_one = isinstance(ids, str) or not isinstance(ids, Iterable)
        unwanted, register = set(map(str, [ids] if is_one else ids)), self._register  # type: ignore[arg-type]
        if unknown := [id for id in unwanted if id not in register.rows]:
            raise UsageError(f"The index has no entry with the id {min(unknown)!r:.60}.")
        details = self._revision.base.details
        unwanted = register.among(unwanted, with_variants=details.has_variants)
        self._revision = self._revision.changed(unwanted, None, details)
        register.remove(unwanted)

    def duplicates(self, threshold: float | None = None) -> list[list[Hit]]:
        """Returns the clusters of two or more entries that say the same, whatever their labels.

        A hit's score is its highest with another of its cluster.

        Args:
            threshold: The probability from which two entries are the same, as in `re2 dedupe`.

        Example:
            ```python
            for cluster in index.duplicates():
                print([hit.id for hit in cluster])
            ```
        """
        entries, comparer = self._stored.searcher.entries, self._stored.searcher.comparer
        least = None if threshold is None else checked_threshold(threshold)
        if len(entries) < 2:
            return []
        # The judge chooses among the pretrained models itself, and a reranker tells no duplicates.
        is_own = not (comparer.model.manifest.name or is_reranker(comparer.model))
        linkage = Linkage({"text": entries.texts}, model=comparer if is_own else None)
        found = linkage.verdicts(linkage.threshold if least is None else least)
        clusters: dict[int, list[Hit]] = {}
        for row in np.flatnonzero(found.matches >= 0).tolist():
            hit = entries.hit(row, float(found.scores[row]))
            clusters.setdefault(found.firsts[row], []).append(hit)
        return list(clusters.values())

    def evaluate(
        self,
        data: Source,
        *,
        off_topic: Source | None = None,
        text: TextColumns = None,
        label: Column = None,
        encoding: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
        split: str | None = None,
        report: PathLike | None = None,
    ) -> dict[str, float]:
        """Returns metrics such as `top_1_accuracy`, on queries with their right labels.

        For a BEIR folder they are `ndcg_at_10` and recall, and BM25's, as `bm25_ndcg_at_10`.

        Args:
            off_topic: Queries that should get no match, as should those of `data` whose label is
                empty or on no entry.
            report: A file for a page of the confused labels, and of coverage against precision.
            text, label, encoding, header, sheet, split: How to read `data`, as in `build`.

        Example:
            ```python
            index.evaluate("queries.tsv", off_topic="chatter.txt")["top_1_accuracy"]
            ```
        """
        options = ReadOptions(text, None, label, None, encoding, header, split, sheet=sheet)
        return self._evaluate(data, off_topic, options, report).metrics

    def _evaluate(
        self,
        data: Source,
        off_topic: Source | None,
        options: ReadOptions,
        report: PathLike | None,
    ) -> "Evidence":
        from re2_keras.report.search import evaluate_queries, evaluate_retrieval

        stored = self._stored
        if is_beir(data):
            judged = read_judged(Path(name_of(data)), options.encoding, options.split)
            return evaluate_retrieval(
                stored, judged, _off_topic_texts(off_topic), name_of(data), report
            )
        asked = Collection(data, options, layout="queries", fields=stored.query_fields)
        say(asked.account())
        by_id = not (asked.roles.label or stored.searcher.entries.label_count)
        labels = asked.ids if by_id else asked.labels
        if not labels or not any(labels):
            wanted = "label" if stored.searcher.entries.label_count else "entry's id"
            raise DataError(
                f"Found no labels in {asked.name}. Give each query the {wanted} that it should "
                "get, and name that column with --label."
            )
        rows, strangers = asked.in_split(options.split), _off_topic_texts(off_topic)
        queries = [*(asked.texts[row] for row in rows), *strangers]
        expected = [*(labels[row] for row in rows), *[None] * len(strangers)]
        return evaluate_queries(stored, queries, expected, asked.name, report)

    def save(self, folder: PathLike) -> None:
        """Writes the entries and the model. An earlier index there stays whole until this is.

        Raises:
            UsageError: If another writer has saved there since this index was loaded from that
                folder or saved to it. Load it again, and repeat the change.

        Example:
            ```python
            index.save("faq-index")
            ```
        """
        place = os.path.realpath(folder)
        self._stamps[place] = write_index(self._stored, folder, self._stamps.get(place))

    @may_need_full_install()
    def export(self, folder: PathLike) -> Path:
        """Writes a SavedModel with the entries inside, for `Client.search`. Needs TensorFlow.

        `folder` and the result are as in `Matcher.export`.

        Example:
            ```python
            index.export("serving/re2/1")
            ```
        """
        if not len(self):
            raise UsageError("The index has no entries, so there is nothing to export. Add some.")
        self._stored.exportable()
        check_not_forked()
        from re2_keras.export.place import place_for_export
        from re2_keras.export.saved_model import export_index

        place = place_for_export(folder)
        export_index(self._stored, place)
        return place


def build_index(
    source: Source,
    options: ReadOptions,
    model: Matcher | PathLike | None,
    off_topic: Source | None,
    earlier: StoredIndex | None = None,
    kept: Sequence[str] = (),
) -> StoredIndex:
    """What an `earlier` index has encoded with the same model is not encoded again."""
    stored = None if model is None else stored_model(model)
    new = read_entries(source, options, fields_of(stored, "text_b"), kept)
    strangers = _off_topic_texts(off_topic)
    are_passages = new.are_passages(stored)
    comparer = Comparer(stored or (reranker_for if are_passages else pretrained_for)(new.texts))
    if earlier and not comparer.equals(earlier.searcher.comparer):
        earlier = None
    empty = Entries.empty(comparer, BM25 if are_passages else Words)
    entries = new.after(empty, comparer, earlier.searcher.entries if earlier else None)
    searcher: BaseSearcher
    if are_passages:
        searcher = PassageSearcher.build(comparer, passages.SCORING, entries)
    else:
        is_foreign = comparer.is_pretrained and not comparer.speaks(entries.texts)
        scoring = Scoring.for_model(
            comparer, labelled=entries.label_count > 0, is_foreign=is_foreign
        )
        searcher = Searcher.build(comparer, scoring, entries)
    details = Details(
        fields=new.columns or (),
        next_id=new.next_id,
        kept=tuple(kept),
        id_column=new.id_column,
        label_column=new.label_column,
        has_variants=new.has_variants,
    )
    if isinstance(searcher, Searcher) and not strangers:
        return estimated(searcher, details)
    return StoredIndex(*calibrated(searcher, strangers), details)


def _names(fields: Sequence[str]) -> tuple[str, ...]:
    return (fields,) if isinstance(fields, str) else tuple(dict.fromkeys(map(str, fields)))


def _off_topic_texts(source: Source | None) -> list[str]:
    if source is None:
        return []
    collection = Collection(source, layout="queries")
    return [collection.texts[row] for row in rows_with_text(collection)]


def stored_model(model: Matcher | PathLike) -> StoredModel:
    if not isinstance(model, Matcher):
        return read_model(model)
    if stored := model._runtime.current():
        return stored
    raise UsageError("Search needs the engine, which runs no layer of your own.")
