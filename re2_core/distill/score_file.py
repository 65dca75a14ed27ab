"""Reads the scores that a teacher of any kind gave to pairs."""

from collections.abc import Sequence

import numpy as np

from re2_core.errors import DataError
from re2_core.formulas import unguarded
from re2_core.pairs.column_names import PROBABILITY
from re2_core.pairs.labels import as_number
from re2_core.pairs.options import SAME_NAMES, Advice, Columns, ReadOptions
from re2_core.pairs.pair import Texts
from re2_core.pairs.reader import PairReader, Source

_ADVICE = Advice("--score-column", SAME_NAMES)
_LEAST_PROBABILITY = 1e-4


def usual_columns(classes: Sequence[str] | None) -> list[str]:
    """As `re2 predict` names them, so that one of our models can teach another."""
    if classes and len(classes) > 2:
        return [PROBABILITY + name for name in classes]
    return ["score"]


def label_of(column: str) -> str:
    return column.removeprefix(PROBABILITY)


def read_scores(
    source: Source, columns: Sequence[str], texts: Columns, encoding: str | None = None
) -> tuple[list[Texts], np.ndarray]:
    """Returns the pairs, and `[pairs, columns]`. `texts` is where to look for them first."""
    pairs, scores = list[Texts](), list[list[float | None]]()
    for column in columns:
        options = ReadOptions(label=column, encoding=encoding)
        reader = PairReader(source, options, remembered=texts, advice=_ADVICE)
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
