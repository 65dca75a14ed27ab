"""`re2 index` and `re2 search`."""

import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from re2_keras.cli import options
from re2_keras.cli.options import with_groups
from re2_keras.data.writer import (
    FORMATS,
    Record,
    check_destination,
    is_table_file,
    json_pieces,
    with_columns,
    write_records,
)
from re2_keras.errors import ModelError, UsageError
from re2_keras.utils.console import fitted, in_chunks, say

if TYPE_CHECKING:
    from re2_keras.results import Result

Threshold = Annotated[
    float | None,
    Option(min=0, max=1, help="The score from which a hit is a match. Default: calibrated."),
]
Filter = Annotated[
    list[str] | None,
    Option(metavar="FIELD=VALUE", help="Search only the entries with this value. Repeatable."),
]


@with_groups
def index(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE_OR_FOLDER",
            help="A text on each row, perhaps with an id and a label; or a folder of Markdown, "
            "text and HTML.",
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="INDEX", help="The folder to write.")],
    reading: options.Rows,
    label: options.Label = None,
    field: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Keep this column with each entry. Repeatable."),
    ] = None,
    split: options.Split = None,
    model: options.SearchModel = None,
    off_topic: options.OffTopic = None,
    threshold: Threshold = None,
) -> None:
    """Index a file of texts, such as an FAQ, or a folder of documents, for `re2 search`.

    Run again with the same INDEX, it encodes only what has changed, and keeps a threshold that
    you chose.
    """
    from re2_keras.index import build_index
    from re2_keras.search.stored_index import check_folder, read_stamped, write_index
    from re2_keras.search.threshold import with_earlier_choice

    check_folder(output)
    try:
        earlier, stamp = read_stamped(output)
    except ModelError:
        earlier, stamp = None, None  # There is none, or it is damaged and is replaced all the same.
    wanted = replace(reading.options(), label=label, split=split)
    built = build_index(file, wanted, model, off_topic, earlier, field or ())
    if threshold is not None:
        built = built.with_threshold(threshold)
    elif earlier and off_topic is None:
        built = with_earlier_choice(built, earlier)
    write_index(built, output, stamp)
    say(
        f"Entries indexed: {len(built.searcher.entries):,}. A match needs a score of "
        f"{built.threshold:g}.\n"
        f"Search them with `re2 search {shlex.quote(str(output))} QUERY`."
    )


@with_groups
def search(
    folder: Annotated[Path, Argument(metavar="INDEX", help="A folder that `re2 index` wrote.")],
    reading: options.Rows,
    query: Annotated[str | None, Argument(metavar="[QUERY]", help="The text to look for.")] = None,
    queries: Annotated[Path | None, Option(metavar="FILE", help="A query on each row.")] = None,
    top_k: Annotated[int, Option("--top-k", "-k", min=1, help="The hits for each query.")] = 5,
    where: Filter = None,
    threshold: Threshold = None,
    output: Annotated[Path | None, Option("--output", "-o", help=FORMATS)] = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the label and the best entries for a query, or for each in a file."""
    from re2_keras.data.collection import Collection
    from re2_keras.index import Index
    from re2_keras.search.stored_index import read_index

    if (query is None) == (queries is None):
        raise UsageError("Give either a QUERY or --queries FILE.")
    wanted = parse_filter(where)
    if output is not None:
        check_destination(output, [queries] if queries else [], as_json)
    stored = read_index(folder)
    opened, texts, rows = Index(stored), [query or ""], iter([Record()])
    if threshold is not None:
        opened.threshold = threshold
    if queries is not None:
        asked = Collection(queries, reading.options(), layout="queries", fields=stored.query_fields)
        say(asked.account())
        texts, rows = asked.texts, asked.values()
    results: Iterator[Result] = (
        result
        for some in in_chunks("Searching", texts)
        for result in opened.search_many(some, top_k, where=wanted)
    )
    deliver(results, rows, stored.searcher.entries.field_names, output, as_json)


def parse_filter(conditions: Sequence[str] | None) -> dict[str, list[str]]:
    """Values for one field are alternatives."""
    where: dict[str, list[str]] = {}
    for condition in conditions or ():
        name, equals, value = condition.partition("=")
        if not equals:
            raise UsageError(
                f"--where takes FIELD=VALUE, such as product=web, not {condition!r:.60}."
            )
        where.setdefault(name.strip(), []).append(value)
    return where


def deliver(
    results: Iterable["Result"],
    rows: Iterable[Record],
    field_names: Sequence[str],
    output: Path | None,
    as_json: bool,
    as_array: bool = False,
) -> None:
    """`rows` are the queries' own, which a table keeps."""
    if output is not None:
        is_table = is_table_file(output) and not (as_json or as_array)
        fields = repeat(field_names)
        records = map(_flat, results, rows, fields) if is_table else map(asdict, results)
        count = write_records(records, output, as_json, as_array=as_array)
        say(f"Wrote {count:,} results to {output}.")
    elif as_json or as_array:
        sys.stdout.writelines(json_pieces(map(asdict, results), as_array))
    else:
        for result in results:
            _print(result)


def _flat(result: "Result", row: Record, fields: Sequence[str]) -> Record:
    """A table has room for the best hit alone."""
    hit = next(iter(result.hits), None)
    found: Record = {"label": result.label, "score": hit.score if hit else 0.0}
    found |= {"hit_id": hit and hit.id, "hit_text": hit and hit.text}
    found |= {f"hit_{name}": hit and hit.fields.get(name) for name in fields}
    return with_columns(found, row or {"query": result.query})


def _print(result: "Result") -> None:
    print(f"{fitted(result.query, 200)} -> {fitted(result.label or 'no match', 400)}")
    for hit in result.hits:
        label = f"  [{fitted(hit.label, 30)}]" if hit.label else ""
        if hit.span is None:
            print(f"  {hit.score:.3f}  {fitted(hit.id, 20)}  {fitted(hit.text, 80)}{label}")
            if hit.fields:
                shown = (
                    f"{name}={value}" for name, value in hit.fields.items() if value is not None
                )
                print(f"         {fitted('  '.join(shown), 400)}")
            continue
        # The id of a document's passage is its path and line.
        heading = fitted(str(hit.fields.get("heading", "")), 80)
        print(f"  {hit.score:.3f}  {fitted(hit.id, 300)}  {heading}".rstrip() + label)
        print(f"         {fitted(hit.text[slice(*hit.span)], 400)}")
