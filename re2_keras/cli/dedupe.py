"""`re2 dedupe`."""

import sys
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from re2_keras.cli import options
from re2_keras.cli.options import with_groups
from re2_keras.data.writer import FORMATS, with_columns, write_records
from re2_keras.utils.console import counted, fitted, say
from re2_keras.utils.terminal import console

if TYPE_CHECKING:
    from re2_keras.records.job import Job

_REPLIES = {"y": True, "yes": True, "n": False, "no": False, "s": None, "skip": None}


@with_groups
def dedupe(
    file: Annotated[Path, Argument(metavar="FILE", help="A text or a record on each row.")],
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help=FORMATS)],
    reading: options.Rows,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave this column out of the comparison.")
    ] = None,
    keep: Annotated[
        Literal["all", "first"], Option(help="Write every row, or the first of each cluster.")
    ] = "all",
    against: Annotated[
        Path | None, Option(metavar="FILE", help="Find each row's match in this file instead.")
    ] = None,
    against_text: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="That file's --text, where its columns have other names."),
    ] = None,
    against_id: Annotated[str | None, Option(metavar="COLUMN", help="Likewise its --id.")] = None,
    answers: Annotated[
        Path | None,
        Option(metavar="FILE", help="Learn from the answers in this table, and add questions."),
    ] = None,
    ask: Annotated[
        int, Option(min=0, metavar="N", help="Ask here about the N most doubtful pairs.")
    ] = 0,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write a page of weights, scores and samples.")
    ] = None,
    model: options.SearchModel = None,
    threshold: Annotated[
        float | None,
        Option(min=0, max=1, help="The probability from which two rows are the same."),
    ] = None,
    precision: Annotated[
        float | None,
        Option(min=0, max=1, help="Choose the threshold so that this share of matches is right."),
    ] = None,
    pairs: Annotated[
        Path | None,
        Option(metavar="FILE", help="Pairs labelled same or not, to measure --precision on."),
    ] = None,
) -> None:
    """Write every row with its cluster of duplicates, or with its match in another file."""
    from re2_keras.records.dedupe import Request

    if ask and not answers:
        answers = output.with_name(f"{output.stem}.answers.csv")
    request = Request(
        file,
        reading.options(),
        against=against,
        against_text=against_text,
        against_id=against_id,
        ignore=ignore or (),
        keep=keep,
        model=model,
        threshold=threshold,
        precision=precision,
        pairs=pairs,
        answers=answers,
        report=report,
        output=output,
    )
    job = request.start()
    _ask(job, ask)
    found = job.decide()
    count = write_records(starmap(with_columns, job.rows(found, keep)), output, as_json=False)
    say(f"Wrote {counted(count, 'row')} to {output}.")
    request.finish(job, found)


def _ask(job: "Job", count: int) -> None:
    """Each question is chosen after the last answer was learned."""
    from rich.table import Column, Table
    from rich.text import Text

    skipped = set[tuple[int, int]]()
    for number in range(1, count + 1):
        doubtful = job.linkage.questions(job.threshold, len(skipped) + 1)
        if not job.file or not (pair := next((p for p in doubtful if p not in skipped), None)):
            return
        heads = (f"{number} of {count}", *map(job.id, pair))
        table = Table(*(Column(Text(fitted(head, 40))) for head in heads))
        for name, a, b in job.file.cells(pair):
            if a or b:
                table.add_row(*(Text(fitted(cell, 300)) for cell in (name, a, b)))
        console.print(table)
        reply = ""
        while reply not in _REPLIES:
            console.print("The same? [y]es, [n]o, [s]kip or [q]uit: ", end="")
            if (reply := (sys.stdin.readline() or "q").strip().lower()) in ("q", "quit"):
                console.print()
                return
        if (same := _REPLIES[reply]) is None:
            skipped.add(pair)
        else:
            job.answer(pair, same)
