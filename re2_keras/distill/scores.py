"""A teacher's scores: cached so that no pair is scored twice, or read from a file."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Protocol

import numpy as np

from re2_keras.data.labels import as_number
from re2_keras.data.names import PROBABILITY
from re2_keras.data.pair import SAME_NAMES, Columns, FlagNames, ReadOptions, Source, Texts
from re2_keras.data.reader import PairReader
from re2_keras.data.writer import unguarded
from re2_keras.errors import DataError, UsageError
from re2_keras.utils.console import say
from re2_keras.utils.files import cache_folder

_VERSION = 1
_PAIRS_PER_SAVE = 4096
_SECONDS_BETWEEN_NOTES = 30

_FLAG_NAMES = FlagNames("--score-column", SAME_NAMES)
_LEAST_PROBABILITY = 1e-4


class Teacher(Protocol):
    labels: list[str]
    identity: str

    def logits(self, pairs: Sequence[Texts]) -> np.ndarray: ...


def cached_logits(teacher: Teacher, pairs: Sequence[Texts]) -> np.ndarray:
    """The cache has a digest of each pair, and none of the texts."""
    name = hashlib.sha256(teacher.identity.encode()).hexdigest()[:16]
    path = cache_folder() / "teachers" / f"{name}-v{_VERSION}.sqlite"
    keys = [hashlib.sha256(json.dumps(pair).encode()).digest()[:16] for pair in pairs]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        cache = sqlite3.connect(path, timeout=60)
        cache.execute("CREATE TABLE IF NOT EXISTS scores (pair PRIMARY KEY, logits) WITHOUT ROWID")
    except (OSError, sqlite3.Error) as error:
        raise UsageError(f"Cannot keep scores in {path}: {error}. Set RE2_CACHE.") from None
    with closing(cache):
        query = "SELECT pair, logits FROM scores WHERE pair = ?"
        known = dict(found for key in keys for found in cache.execute(query, [key]))
        missing = [row for row, key in enumerate(keys) if key not in known]
        say(f"Scoring {len(missing):,} pairs; {len(pairs) - len(missing):,} more are cached.")
        noted = time.monotonic()
        for start in range(0, len(missing), _PAIRS_PER_SAVE):
            rows = missing[start : start + _PAIRS_PER_SAVE]
            logits = teacher.logits([pairs[row] for row in rows]).astype("<f4")
            new = {keys[row]: values.tobytes() for row, values in zip(rows, logits, strict=True)}
            with cache:
                cache.executemany("INSERT OR REPLACE INTO scores VALUES (?, ?)", new.items())
            known |= new
            if time.monotonic() - noted > _SECONDS_BETWEEN_NOTES:
                noted = time.monotonic()
                say(f"Scored {start + len(rows):,} of {len(missing):,}.")
    return np.frombuffer(b"".join(map(known.__getitem__, keys)), "<f4").reshape(len(pairs), -1)


def usual_columns(classes: Sequence[str] | None) -> list[str]:
    """As `re2 predict` names them, so that one of our models can teach another."""
    if classes and len(classes) > 2:
        return [PROBABILITY + name for name in classes]
    return ["score"]


def label_of(column: str) -> str:
    return column.removeprefix(PROBABILITY)


def read_scores(
    source: Source, columns: Sequence[str], texts: Columns | None, encoding: str | None = None
) -> tuple[list[Texts], np.ndarray]:
    """Returns the pairs, and `[pairs, columns]`. `texts` is where to look for them first."""
    pairs, scores = list[Texts](), list[list[float | None]]()
    for column in columns:
        options = ReadOptions(label=column, encoding=encoding, minus_one="class")
        reader = PairReader(source, options, remembered=texts, flags=_FLAG_NAMES)
        rows = list(reader) if scores else reader.read()
        if scores and [row[:2] for row in rows] != pairs:
            raise DataError(
                f"Some rows of {reader.name} have only some of the scores. Fill them in."
            )
        pairs = [row[:2] for row in rows]
        scores.append([as_number(row.label or "") for row in rows])
        if None in scores[-1]:
            wrong = rows[scores[-1].index(None)].label
            raise DataError(
                f"The column {column!r} of {reader.name} has {wrong!r:.40}, which is no score. "
                "Name a column of numbers with --score-column."
            )
    return [(unguarded(a), unguarded(b)) for a, b in pairs], np.array(scores).T


def as_logits(scores: np.ndarray) -> np.ndarray:
    """Takes scores for probabilities if all could be, and else for grades if none is negative."""
    if scores.min() < 0:
        return scores
    if scores.max() > 1:
        return scores - (scores.min() + scores.max()) / 2
    shares = scores.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.log(shares / (1 - shares) if scores.shape[1] == 1 else shares)
