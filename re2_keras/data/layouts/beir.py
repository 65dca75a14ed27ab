"""A BEIR folder: `corpus.jsonl`, `queries.jsonl`, and in `qrels/` a file for each split."""

import heapq
import os
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from re2_keras.data.labels import as_number
from re2_keras.data.layouts.queries import Queries, Query
from re2_keras.data.names import split_named
from re2_keras.data.pair import TEST, ReadOptions, as_utf8, joined, mark_for
from re2_keras.data.table import Skipped, Table
from re2_keras.errors import DataError
from re2_keras.utils.console import say, warn

# Of the documents that no query names, so many are kept to find negatives among.
_MOST_OTHERS = 20_000

# By split and query's id: each document's id, its grade, and where that is said.
Qrels = dict[tuple[str | None, str], list[tuple[str, float, str]]]


class Judged(NamedTuple):
    """A query, and the grade of each relevant document by its id."""

    text: str
    grades: dict[str, float]


def is_beir(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source, "qrels").is_dir()


def read_beir(folder: Path, options: ReadOptions) -> Queries:
    """A document is relevant if its score is above 0. A row is a query with its documents."""
    queries = Queries("beir", str(folder), "a BEIR folder; a row is a query")
    skipped, encoding = queries.skipped, options.encoding
    qrels = _read_qrels(folder, encoding, skipped)
    texts = dict(_texts(folder, "queries", encoding, skipped))
    named = {id for judged in qrels.values() for id, _, _ in judged}
    documents: dict[str, str] = {}

    def others() -> Iterator[str]:
        for id, text in _texts(folder, "corpus", encoding, skipped):
            if id in named:
                documents[id] = text
            else:
                yield text

    queries.others = heapq.nsmallest(_MOST_OTHERS, others(), lambda t: zlib.crc32(as_utf8(t)))
    for (split, query), judged in qrels.items():
        sides: dict[bool, list[str]] = {True: [], False: []}
        for id, grade, place in judged:
            if query in texts and id in documents:
                sides[grade > 0].append(documents[id])
            else:
                skipped.add("an id that has no text", place)
        if sides[True]:
            right, wrong = map(tuple, sides.values())
            queries.rows.append(Query(texts[query], right, wrong, split=split))
        elif sides[False]:
            skipped.add("no positive", judged[0][2])
    return queries


def read_corpus(folder: Path, encoding: str | None) -> list[tuple[str, str]]:
    """Each document's id, and its title and text together."""
    documents = list(_texts(folder, "corpus", encoding, skipped := Skipped()))
    _tell(skipped, folder, "corpus", len(documents), "document")
    return documents


def read_judged(folder: Path, encoding: str | None, split: str | None) -> list[Judged]:
    """The queries of `split` that have a relevant document. By default, those for testing."""
    qrels = _read_qrels(folder, encoding, skipped := Skipped())
    texts, judged = dict(_texts(folder, "queries", encoding, skipped)), []
    asked = split and (split_named(split) or split)
    mark = mark_for(TEST, {own for own, _ in qrels}, asked, str(folder))
    for (own, query), rows in qrels.items():
        if mark in (None, own):
            grades = {id: grade for id, grade, _ in rows if grade > 0}
            if grades and query in texts:
                judged.append(Judged(texts[query], grades))
            else:
                skipped.add("an id that has no text" if grades else "no positive", rows[0][2])
    _tell(skipped, folder, f"{mark} queries" if mark else "queries", len(judged), "row")
    return judged


def _tell(skipped: Skipped, folder: Path, part: str, used: int, noun: str) -> None:
    how = f"a BEIR folder's {part}"
    (warn if skipped else say)(skipped.account(str(folder), how, used, noun, "Check its files."))


def _read_qrels(folder: Path, encoding: str | None, skipped: Skipped) -> Qrels:
    qrels: Qrels = defaultdict(list)
    files = sorted(file for file in folder.glob("qrels/[!.]*") if file.is_file())
    if not files:
        raise DataError(f"{folder} has no qrels/train.tsv. Add it, or name a file of pairs.")
    for file in files:
        table = Table(file, ReadOptions(encoding=encoding))
        split = split_named(file.name.partition(".")[0])
        for row in skipped.readable(table):
            place = f"qrels/{file.name}, {table.place(row)}"
            *ids, score = row.cells
            if len(ids) < 2 or (grade := as_number(score)) is None:
                skipped.add("no two ids and a score", place)
            else:
                qrels[split, ids[0]].append((ids[-1], grade, place))
    return qrels


def _texts(
    folder: Path, name: str, encoding: str | None, skipped: Skipped
) -> Iterator[tuple[str, str]]:
    file = min(folder.glob(f"{name}.*"), default=None)
    if file is None:
        raise DataError(f"{folder} has no {name}.jsonl. Add it, or name a file of pairs.")
    table = Table(file, ReadOptions(encoding=encoding))
    id, title, body = map(table.named, ("id", "title", "text"))
    if not (id and body):
        raise DataError(f"The rows of {file} lack `_id` or `text`. Give each row both.")
    for row in skipped.readable(table):
        text = joined([row.cell(title.index) if title else None, row.cell(body.index)])
        if text and (key := (row.cell(id.index) or "").strip()):
            yield key, text
        else:
            skipped.add("no id or no text", f"{file.name}, {table.place(row)}")
