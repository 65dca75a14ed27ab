"""Reads the rows of an `add` or an `upsert`, so that they fit the index and erase nothing."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from re2_keras.data.pair import Columns, FlagNames, ReadOptions, Source
from re2_keras.data.table import Table
from re2_keras.documents.folder import holds_documents
from re2_keras.errors import DataError, UsageError
from re2_keras.results import Fields, Hit
from re2_keras.search.partial_rows import completed
from re2_keras.search.sources import NewEntries, Register, Row, plain, read_entries
from re2_keras.search.stored_index import Details

_NO_ROW = Row("", None, "", {})
_FLAGS = FlagNames(text_a="--text")


def read_change(
    source: Source,
    options: ReadOptions,
    fields: Sequence[str],
    before: Register,
    details: Details,
    *,
    may_replace: bool,
) -> tuple[NewEntries, set[str], Details]:
    """The new entries, the ids of those that they replace, and the index's details after that."""
    kept, source = tuple(dict.fromkeys([*details.kept, *fields])), _as_rows(source)
    with_variants, of_hits = may_replace and details.has_variants, dict[str, Fields]()
    if options == ReadOptions() and (hits := _as_hits(source)):
        source, of_hits = _rows_of(hits, before, with_variants=with_variants)
        options = ReadOptions("text")
    elif not (isinstance(source, str | os.PathLike) and holds_documents(source, options.encoding)):
        table = _with_columns(source, options, details)
        options = table.options
        if may_replace:
            source, options = completed(table, before, details.model_copy(update={"kept": kept}))
    new = read_entries(
        source, options, details.fields, kept, before, details.next_id, may_replace=may_replace
    )
    replaced = before.among(new.ids, with_variants=with_variants)
    if before.answered and not all(new.labels):
        raise DataError("Documents have no answers, and these entries do. Index them apart.")
    if any(new.labels) and not before.answered and len(before.rows) > len(replaced):
        raise DataError(
            "These rows have an answer or a label, and the index's entries have none, so their ids "
            "would pass for answers. Leave that column out, or name it in `fields=` if it is no "
            "answer, or index all rows anew with their answers."
        )
    if new.columns is not None:
        olds = [
            before.rows.get(id)
            or before.rows.get(id.rpartition("#")[0] if new.has_variants else id, _NO_ROW)
            for id in new.ids
        ]
        given = new.fields or [{}] * len(olds)
        new = new._replace(
            titles=[old.title for old in olds],
            fields=[
                dict.fromkeys(kept) | old.fields | own | of_hits.get(id, {})
                for id, old, own in zip(new.ids, olds, given, strict=True)
            ],
        )
    has_variants = details.has_variants or new.has_variants
    after = {"next_id": new.next_id, "kept": kept, "has_variants": has_variants}
    return new, replaced, details.model_copy(update=after)


def _as_rows(source: Any) -> Any:
    """One row is easily passed where a list of rows is wanted."""
    if isinstance(source, str) and not os.path.exists(source):
        raise DataError(
            f"There is no file {source!r:.80}. To add a text, pass it in a list: `add([text])`."
        )
    if isinstance(source, tuple) and len(source) == 2 and all(isinstance(c, str) for c in source):
        raise UsageError(
            "This could be two texts, or a text and its label. Pass a list: `[text, text]` or "
            "`[(text, label)]`."
        )
    is_row = isinstance(source, Mapping) and any(isinstance(c, str) for c in source.values())
    if is_row or isinstance(source, Hit):
        return [source]
    return list(source) if isinstance(source, Iterator) else source


def _as_hits(source: Any) -> list[Mapping[str, Any]]:
    """None, unless every row is a `Hit` or a dict that is shaped like one."""
    hits = []
    for row in source if isinstance(source, list | tuple) else ():
        row = vars(row) if isinstance(row, Hit) else row
        is_hit = isinstance(row, Mapping) and row.keys() >= {"id", "text"}
        if not (is_hit and isinstance(row.get("fields"), Mapping)):
            return []
        hits.append(row)
    return hits


def _rows_of(
    hits: Sequence[Mapping[str, Any]], before: Register, *, with_variants: bool
) -> tuple[list[dict[str, Any]], dict[str, Fields]]:
    """Plain rows, and their fields by id."""
    rows, fields = [], dict[str, Fields]()
    given = [str(hit["id"]).strip() for hit in hits]
    named = set(given)
    for id, hit in zip(given, hits, strict=True):
        variants = sorted(before.among([id], with_variants=with_variants) - named)
        # As an answer, a label is taken as it is written.
        label = hit.get("label", hit.get("answer"))
        answer = {} if label is None else {"answer": label}
        for one, text in (hit["id"], hit["text"]), *((v, before.rows[v].text) for v in variants):
            rows.append({"id": one, "text": text} | answer)
        own = {str(name): plain(value) for name, value in hit["fields"].items()}
        fields |= dict.fromkeys([id, *variants], own)
    return rows, fields


def _with_columns(source: Source, options: ReadOptions, details: Details) -> Table:
    """Its options name the index's columns, where `options` is silent and the source has them."""
    table = Table(source, options, Columns(details.fields, ()), _FLAGS, single_texts=True)
    wanted = {"id": details.id_column, "label": details.label_column}
    found: dict[str, Any] = {
        role: name
        for role, name in wanted.items()
        if name and not getattr(options, role) and table.named(name)
    }
    table.options = replace(options, **found)
    return table
