"""`re2 predict`, `re2 evaluate` and `re2 export`."""

import os
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from re2_keras.cli import options
from re2_keras.cli.loading import load_runtime
from re2_keras.cli.options import with_groups
from re2_keras.cli.output import Delivery, Row, print_metrics
from re2_keras.data.pair import unzip_texts
from re2_keras.errors import UsageError
from re2_keras.export.place import place_for_export
from re2_keras.model_folder.files import (
    MANIFEST,
    ONNX_FILES,
    REPORT,
    ExportFormat,
    Precision,
    is_index,
    is_version_name,
    read_manifest,
    report_beside,
)
from re2_keras.utils.console import say
from re2_keras.utils.files import check_replaceable
from re2_keras.utils.imports import import_tensorflow

if TYPE_CHECKING:
    from re2_keras.results import Match

_PAIRS_IN_MEMORY = 8192


@with_groups
def predict(
    model: options.ModelFolder,
    file: options.PairsFile,
    delivery: Delivery,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    id_column: options.Id = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
) -> None:
    """Give one result for each row of a file, in order. The file needs no labels."""
    from re2_keras.data.pair import ReadOptions
    from re2_keras.data.reader import PairReader
    from re2_keras.model_folder.manifest import remembered_columns

    reading = ReadOptions(
        text_a, text_b, encoding=encoding, header=header, id=id_column, sheet=sheet
    )
    reader = PairReader(file, reading, labelled=False, remembered=remembered_columns(model))
    delivery.check([file])
    say(f"{reader.name}: {reader.describe()}")
    delivery.deliver(_answers(model, delivery.rows_of(reader)), with_id=id_column is not None)


def _answers(model: str, rows: Iterable[Row]) -> Iterator[tuple[Row, "Match"]]:
    from re2_keras.text.counts import (
        TokenCounts,
        count_blank_pairs,
        say_blank_pairs,
        say_what_is_lost,
    )
    from re2_keras.text.coverage import known_languages, refuse_unreadable

    runtime, remaining = load_runtime(model), iter(rows)
    predictor, details = runtime.predictor, runtime.details
    languages = known_languages(details.name, details.languages)
    counts, blank = TokenCounts(), 0
    while chunk := list(islice(remaining, _PAIRS_IN_MEMORY)):
        texts = unzip_texts(pair for pair, _ in chunk)
        matches, more = predictor.matches(*texts)
        if not counts.tokens:  # before any row is written
            refuse_unreadable([*texts[0], *texts[1]], more, languages)
        counts, blank = counts + more, blank + count_blank_pairs(*texts)
        yield from zip(chunk, matches, strict=True)
    say_what_is_lost(counts, predictor.max_length, predictor.query_length)
    say_blank_pairs(blank)


@with_groups
def evaluate(
    model: options.ModelFolder,
    file: options.PairsFile,
    report: Annotated[
        Path | None, typer.Option(metavar="PAGE", help="The page to write. Default: report.html.")
    ] = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write no page.")] = False,
    *,
    flags: options.Reading,
    text: options.Text = None,
    off_topic: options.OffTopic = None,
    as_json: options.AsJson = False,
) -> None:
    """Print a model's metrics on labelled pairs, and write a page of charts and mistakes.

    MODEL may also be an index. FILE then has a query and its label on each row, or is a BEIR
    folder.
    """
    from re2_keras.data.layouts.splits import read_pairs_to_judge
    from re2_keras.model_folder.manifest import remembered_columns, remembered_layout

    reading = flags.options()
    page = None if no_report else report or _default_report()
    if is_index(model):
        from re2_keras.index import Index

        if flags.text_a or flags.text_b or flags.group:
            raise UsageError(
                "An index is evaluated on single texts. Name their column with --text."
            )
        evidence = Index.load(model)._evaluate(file, off_topic, replace(reading, text_a=text), page)
    elif text or off_topic:
        raise UsageError(f"--text and --off-topic are for an index, and {model} is none.")
    else:
        remembered = remembered_columns(model), remembered_layout(model)
        pairs = read_pairs_to_judge(file, reading, *remembered)

        from re2_keras.report.evaluate import evaluate_pairs

        evidence = evaluate_pairs(load_runtime(model), pairs, str(file), page, flags.split)
    print_metrics(evidence, as_json)
    if page is not None:
        say(f"The report is in {page}.")


def _default_report() -> Path | None:
    from re2_keras.report.page import is_our_page

    # A page quotes the pairs, and a model or an index gets shared as a whole.
    here, page = Path.cwd(), Path(REPORT)
    if (here / MANIFEST).exists():
        page = report_beside(here.parent if is_index(here.parent) else here)
    elif is_index(here):
        page = report_beside(here)
    if os.access(page.parent, os.W_OK) and (
        not page.exists() or (page.is_file() and is_our_page(page))
    ):
        return page
    say(f"No report is written, since {page} is not ours to write. Name a file with --report.")
    return None


def export(
    model: options.ModelFolder,
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="Such as serving/re2, or a new version, serving/re2/7."),
    ],
    format: Annotated[
        ExportFormat, typer.Option(help="onnx writes model.onnx and tokenizer.json.")
    ] = "saved-model",
    precision: Annotated[
        Precision, typer.Option(help="bfloat16 suits wide models, on a CPU that has it.")
    ] = "float32",
) -> None:
    """Write a SavedModel as the next version in DIR, for `re2 serve` or TF Serving; or ONNX.

    MODEL may be an index. Its SavedModel holds the entries, and can search them.
    """
    if not is_index(model):
        read_manifest(model)
    elif (format, precision) != ("saved-model", "float32"):
        raise UsageError("An index is exported only as it is. Leave out --format and --precision.")
    else:
        from re2_keras.search.stored_index import read_index

        read_index(model).exportable()
    if format == "onnx":
        check_replaceable(folder, ONNX_FILES)
    else:
        folder = place_for_export(folder, start_versions=True)

    import_tensorflow()
    from re2_keras import Index, Matcher
    from re2_keras.model_folder.stored_model import read_model

    if is_index(model):
        Index.load(model).export(folder)
    else:
        Matcher(read_model(model)).export(folder, format=format, precision=precision)
    say(f"Exported the {'index' if is_index(model) else 'model'} to {folder}.")
    if format == "saved-model":
        say(_how_to_serve(folder))


def _how_to_serve(folder: Path) -> str:
    if not is_version_name(folder.name):
        return "To serve it, make it a numbered version in a folder, such as serving/re2/1."
    return f"Serve it with `re2 serve {shlex.quote(str(folder.parent))}`."
