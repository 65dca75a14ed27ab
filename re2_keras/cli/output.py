"""Gives a command's results, on standard output or in a file."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from re2_keras.cli import options
from re2_keras.data.pair import Pair
from re2_keras.data.writer import (
    FORMATS,
    check_destination,
    json_pieces,
    match_record,
    to_json,
    with_columns,
    write_records,
)
from re2_keras.errors import UsageError
from re2_keras.utils.console import printable, say
from re2_keras.utils.files import PathLike

if TYPE_CHECKING:
    from re2_keras.audit.evidence import Evidence
    from re2_keras.data.reader import PairReader
    from re2_keras.results import Match

# A pair, and the columns to keep with its result.
Row = tuple[Pair, Mapping[str, Any]]


@dataclass(frozen=True)
class Delivery:
    """Where the results for a file of pairs go, and in what form."""

    output: Annotated[Path | None, Option("--output", "-o", help=FORMATS)] = None
    keep_columns: Annotated[
        bool, Option("--keep-columns", help="Copy the file's other columns to the results.")
    ] = False
    as_json: options.AsJson = False
    as_array: Annotated[
        bool, Option("--json-array", help="Write one JSON array, in place of a line for each.")
    ] = False

    def check(self, inputs: Iterable[PathLike]) -> None:
        wants_json = self.as_json or self.as_array
        if self.output is not None:
            check_destination(self.output, inputs, wants_json)
        elif self.keep_columns and not wants_json:
            raise UsageError("--keep-columns needs a file or JSON. Add -o or --json.")

    def rows_of(self, reader: "PairReader") -> Iterator[Row]:
        return reader.with_other_columns() if self.keep_columns else ((pair, {}) for pair in reader)

    def deliver(self, answers: Iterable[tuple[Row, "Match"]], *, with_id: bool) -> None:
        """To the file if there is one, and else to standard output."""
        records = (
            with_columns(match_record(pair, match, with_id=with_id), columns)
            for (pair, columns), match in _telling_the_threshold(answers)
        )
        if self.output is not None:
            count = write_records(
                records, self.output, self.as_json, as_array=self.as_array, flag="truncated"
            )
            say(f"Wrote {count:,} results to {self.output}.")
        elif self.as_json or self.as_array:
            sys.stdout.writelines(json_pieces(records, self.as_array))
        else:
            for (pair, _), match in answers:
                print_match(pair, match, with_id=with_id)


def _telling_the_threshold(
    answers: Iterable[tuple[Row, "Match"]],
) -> Iterator[tuple[Row, "Match"]]:
    threshold = None
    for row, match in answers:
        if _is_overruled(match):
            threshold = match.threshold
        yield row, match
    if threshold is not None:
        say(
            f"The label is the positive one from a score of {threshold:g}, the model's threshold, "
            "so some labels have a confidence under 0.5."
        )


def _is_overruled(match: "Match") -> bool:
    return match.threshold is not None and (match.confidence or 0) < 0.5


def print_match(pair: Pair, match: "Match", *, with_id: bool = False) -> None:
    parts = [_on_one_line(pair.id or "")] if with_id else []
    if match.label is not None:
        parts.append(f"{match.label} ({match.confidence:.1%})")
    if match.score is not None:
        parts.append(f"score {match.score:.3f}")
    if _is_overruled(match):
        parts.append(f"threshold {match.threshold:g}")
    if match.truncated:
        parts.append("truncated")
    texts = " | ".join(map(_on_one_line, (pair.text_a, pair.text_b)))
    print(printable("  ".join([*parts, texts])))


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def print_metrics(evidence: "Evidence | None", as_json: bool) -> None:
    if as_json:
        print(to_json(evidence.metrics if evidence else {}))
    elif evidence:
        print(*evidence.table(), sep="\n")
