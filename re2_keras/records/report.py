"""A page on one run: the columns' weights, the scores, and samples with their differences."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from re2_keras.records.job import Job
from re2_keras.records.linkage import Verdicts
from re2_keras.report.page import render
from re2_keras.text.scripts import HAN
from re2_keras.utils.files import atomic_file

_BINS = 20
_SAMPLES = 8
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 6, 8, 240
_PIECE = re.compile(rf"[^\W{HAN}]+|.", re.DOTALL)


class Sample(NamedTuple):
    """`rows` are each an id and cells. A cell is pieces of text, each with whether it differs."""

    score: float
    size: int
    rows: list[tuple[str, list[list[tuple[str, bool]]]]]


def write_report(job: Job, found: Verdicts, path: Path) -> None:
    linkage, records = job.linkage, job.linkage.records
    shares = dict(zip(records.fields, records.shares, strict=True))
    heaviest = sorted(shares, key=lambda field: -shares[field])
    shown = [field.name for field in records.fields if field in heaviest[:_MOST_COLUMNS]]

    def sample(rows: Sequence[int], score: float) -> Sample:
        some = rows[:_MOST_ROWS]
        columns = [_marked([job.columns[name][row] for row in some]) for name in shown]
        cells = zip(some, zip(*columns, strict=True), strict=True)
        return Sample(score, len(rows), [(job.id(row), list(own)) for row, own in cells])

    def group(row: int) -> list[int]:
        if records.split is not None:
            return [row, found.matches[row]]
        return np.flatnonzero(found.firsts == found.firsts[row]).tolist()

    (matched,) = (found.matches >= 0).nonzero()
    by_score = matched[np.argsort(found.scores[matched], kind="stable")]
    weakest = by_score[np.sort(np.unique(found.firsts[by_score], return_index=True)[1])]
    rest = weakest[_SAMPLES:]
    sections = {
        "weakest": [sample(group(row), found.scores[row]) for row in weakest[:_SAMPLES]],
        "others": [
            sample(group(row), found.scores[row]) for row in rest[:: len(rest) // _SAMPLES + 1]
        ],
        "apart": [sample(pair, score) for pair, score in linkage.nearest_misses(found, _SAMPLES)],
    }
    page = render(
        "duplicates.html",
        names=[side.name for side in job.sides],
        rows=len(found.scores),
        matched=len(matched),
        clusters=len(weakest),
        doubtful=len(linkage.doubtful(job.threshold)),
        answers=len(job.answers),
        threshold=job.threshold,
        weights=[(f.name, records.reading(f), shares[f]) for f in heaviest],
        counts=np.histogram(found.scores, _BINS, (0, 1))[0].tolist(),
        columns=shown,
        **sections,
    )
    with atomic_file(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _marked(cells: Sequence[str]) -> list[list[tuple[str, bool]]]:
    """A piece differs if some other cell that is not empty lacks it."""
    cut = [cell[:_LONGEST_CELL] + "…" * (len(cell) > _LONGEST_CELL) for cell in cells]
    pieces = [_PIECE.findall(cell) for cell in cut]
    sets = [{piece.casefold() for piece in own} for own in pieces if own]
    shared = set.intersection(*sets) if sets else set()
    return [[(p, not p.isspace() and p.casefold() not in shared) for p in own] for own in pieces]
