"""The files to score, and what identifies each of their rows."""

from collections.abc import Iterator
from typing import NamedTuple

from re2_keras.config import Settings
from re2_keras.data.pair import Columns, Pair, ReadOptions
from re2_keras.data.reader import PairReader
from re2_keras.results import Match
from re2_pipeline import storage


class Unlabelled(Settings):
    files: list[str]
    options: ReadOptions
    columns: Columns | None

    def read(self, path: str) -> Iterator[Pair]:
        with storage.fetched(path) as file:
            yield from PairReader(file, self.options, labelled=False, remembered=self.columns)


class Scored(NamedTuple):
    """`row` counts a file's pairs from 1."""

    file: str
    row: int
    pair: Pair
    match: Match
