"""The files to score, and what identifies each of their rows."""

from collections.abc import Iterator
from typing import NamedTuple

from re2_core.config import Settings
from re2_core.pairs.options import FOR_IDS, Columns, ReadOptions
from re2_core.pairs.pair import Pair
from re2_core.pairs.reader import PairReader
from re2_core.results import Match
from re2_pipeline import storage


class Unlabelled(Settings):
    """`options.group` names the column of the rows' own ids, if there is one."""

    files: list[str]
    options: ReadOptions
    columns: Columns | None

    def read(self, path: str) -> Iterator[Pair]:
        with storage.fetched(path) as file:
            yield from PairReader(
                file, self.options, labelled=False, remembered=self.columns, advice=FOR_IDS
            )


class Scored(NamedTuple):
    """`row` counts a file's pairs from 1."""

    file: str
    row: int
    pair: Pair
    match: Match
