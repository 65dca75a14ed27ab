"""`dedupe`, and the steps that it shares with the command."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from re2_keras.data.formats.rows import ABSENT, plain
from re2_keras.data.pair import ReadOptions, Reference, Source, TextReference, parts_of
from re2_keras.data.reader import PairReader
from re2_keras.data.writer import check_destination, with_columns
from re2_keras.errors import UsageError
from re2_keras.model_folder.manifest import remembered_columns
from re2_keras.model_folder.stored_model import read_model
from re2_keras.records.job import Aim, Job
from re2_keras.records.linkage import Verdicts
from re2_keras.records.report import write_report
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike


def dedupe(
    data: Source,
    *,
    against: Source | None = None,
    text: TextReference | None = None,
    ignore: TextReference | None = None,
    id: Reference | None = None,
    against_text: TextReference | None = None,
    against_id: Reference | None = None,
    keep: Literal["all", "first"] = "all",
    answers: PathLike | None = None,
    threshold: float | None = None,
    precision: float | None = None,
    pairs: Source | None = None,
    report: PathLike | None = None,
    model: PathLike | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
) -> list[dict[str, Any]]:
    """Returns the rows that `re2 dedupe` writes, which `pandas.DataFrame` takes as they are.

    Args:
        data: A frame, a list of dicts or of texts, or a file's path.
        against: Another table, in which to find each row's match.
        text: The only columns to compare; by default, all.
        ignore: Columns to leave out.
        id: The column by which `match` names a row; by default, inferred.
        against_text, against_id: The same for the other table, where its columns differ.
        keep: With `"first"`, only the first row of each cluster.
        answers: A table of pairs to learn from, to which the most doubtful are added.
        threshold: The score from which two rows are the same.
        precision: The share of matches that must be right, for which a threshold is chosen.
        pairs: Two texts and whether they are the same, on which to measure `precision`: a list of
            triples, a frame or a file's path.
        report: Where to write a page of weights, scores and samples.
        model: A model's folder or a pretrained name.
        encoding, header, sheet: How to read a file, where that cannot be inferred.

    Returns:
        Each row with its `cluster`, `match` and `score`; or, with `against`, with its `match`,
        `match_text` and `score`.

    Example:
        >>> people = [{"name": "Michael Brown"}, {"name": "Ken Ito"}, {"name": "Micheal Brown"}]
        >>> [row["cluster"] for row in dedupe(people)]
        [1, 2, 1]
    """
    request = Request(
        data,
        ReadOptions(text, id=id, encoding=encoding, header=header, sheet=sheet),
        against=against,
        against_text=against_text,
        against_id=against_id,
        ignore=parts_of(ignore),
        keep=keep,
        model=model,
        threshold=threshold,
        precision=precision,
        pairs=pairs,
        answers=None if answers is None else Path(answers),
        report=None if report is None else Path(report),
    )
    job = request.start()
    found, rows = job.decide(), []
    for verdict, values in job.rows(found, keep):
        cells = [None if value is ABSENT else plain(value) for value in values.values()]
        names = with_columns(verdict, dict.fromkeys(values))
        rows.append(dict(zip(names, [*cells, *verdict.values()], strict=True)))
    request.finish(job, found)
    return rows


@dataclass(frozen=True)
class Request:
    """The arguments of `dedupe`, or the command's flags and the `output` that it will write."""

    data: Source
    reading: ReadOptions
    against: Source | None
    against_text: TextReference | None
    against_id: Reference | None
    ignore: Sequence[Reference]
    keep: str
    model: PathLike | None
    threshold: float | None
    precision: float | None
    pairs: Source | None
    answers: Path | None
    report: Path | None
    output: Path | None = None

    def start(self) -> Job:
        """Refuses what cannot work, and only then reads and compares."""
        self._check_choices()
        self._check_files()
        own, sources = self.reading, [(self.data, self.reading)]
        if self.against is not None:
            text = self.against_text if parts_of(self.against_text) else own.text_a
            id = own.id if self.against_id is None else self.against_id
            sources.append((self.against, replace(own, text_a=text, id=id)))
        aim = Aim(self.threshold, self.precision)
        if self.pairs is not None:
            remembered = remembered_columns(self.model) if self.model else None
            aim = replace(aim, examples=PairReader(self.pairs, remembered=remembered).read())
        model = None if self.model is None else read_model(self.model)
        return Job(sources, ignore=self.ignore, model=model, aim=aim, answers=self.answers)

    def finish(self, job: Job, found: Verdicts) -> None:
        """Writes the next questions and the report."""
        job.add_questions()
        if self.report:
            write_report(job, found, self.report)
            say(f"Wrote a report to {self.report}.")

    def _check_choices(self) -> None:
        for name, value in (("threshold", self.threshold), ("precision", self.precision)):
            if value is not None and not 0 <= value <= 1:
                raise UsageError(f"The {name} is a number from 0 to 1. Received: {value}")
        if self.threshold is not None and self.precision is not None:
            raise UsageError("--precision chooses the threshold. Leave out one of the two.")
        if self.pairs is not None and self.precision is None:
            raise UsageError("--pairs is for --precision. Add it, such as --precision 0.95.")
        if (self.against_text or self.against_id) and self.against is None:
            raise UsageError("--against-text and --against-id need --against FILE.")
        if self.keep not in ("all", "first"):
            raise UsageError(f"`keep` is 'all' or 'first', not {self.keep!r}.")
        if self.keep == "first" and self.against is not None:
            raise UsageError("--keep first is for the clusters of one table. Leave out --against.")

    def _check_files(self) -> None:
        written = [path for path in (self.output, self.answers, self.report) if path]
        if len({path.resolve() for path in written}) < len(written):
            raise UsageError("-o, --answers and --report each need a file of their own.")
        sources = (self.data, self.against, self.pairs)
        for path in written:
            check_destination(path, [one for one in sources if isinstance(one, str | os.PathLike)])
