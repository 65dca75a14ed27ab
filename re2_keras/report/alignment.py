"""An alignment as a heat map, and the page that shows why a model answered as it did."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from rich.cells import cell_len

from re2_keras.report.page import render
from re2_keras.results import Explanation
from re2_keras.spans import around
from re2_keras.utils.console import fitted

_SHADES = 10
# Stretching the shades further would draw an even spread as if it were a sharp alignment.
_LEAST_DARKEST_WEIGHT = 0.2
_TOKEN_WIDTH = 16
_PIXELS_A_CHARACTER = 7.3
_MOST_TOKENS_IN_LARGE_CELLS = 32

_MOST_TOKENS = 512
_MOST_CLASSES = 6
_CHARACTERS_AROUND_SPAN = 600


@dataclass(frozen=True)
class HeatMap:
    """Sizes are in pixels. `shades` maps an opacity to the SVG path of its cells, each 1 by 1."""

    rows: list[str]
    columns: list[str]
    is_cut: bool
    darkest: float
    shades: dict[float, str]
    percentages: list[tuple[int, int, int]]
    cell: int
    left: int
    top: int
    overhang: int
    upright: bool


def explanation_page(explanation: Explanation) -> str:
    tokens_a, tokens_b = explanation.tokens_a, explanation.tokens_b
    probabilities = explanation.match.probabilities or {}
    return render(
        "explanation.html",
        explanation=explanation,
        passage=around(explanation.text_b, explanation.span, _CHARACTERS_AROUND_SPAN),
        likeliest=sorted(probabilities.items(), key=lambda item: -item[1])[:_MOST_CLASSES],
        a_to_b=heat_map(tokens_a, tokens_b, explanation.alignment_a, _MOST_TOKENS),
        b_to_a=heat_map(tokens_b, tokens_a, explanation.alignment_b, _MOST_TOKENS),
    )


def heat_map(
    row_tokens: Sequence[str],
    column_tokens: Sequence[str],
    alignment: Sequence[Sequence[float]],
    most_tokens: int,
) -> HeatMap | None:
    """Covers the first `most_tokens` of each text. Returns `None` if either has no tokens."""
    if not (row_tokens and column_tokens):
        return None
    rows, columns = (
        [fitted(token, _TOKEN_WIDTH) for token in tokens[:most_tokens]]
        for tokens in (row_tokens, column_tokens)
    )
    weights = np.nan_to_num([row[:most_tokens] for row in alignment[:most_tokens]]).clip(0, 1)
    darkest = max(float(weights.max()), _LEAST_DARKEST_WEIGHT)
    large = max(weights.shape) <= _MOST_TOKENS_IN_LARGE_CELLS
    notable = np.argwhere(weights >= 0.1).tolist() if large else []
    # Chinese tokens are single characters, which are hard to read on a slant.
    upright = all(len(token) == 1 for token in columns) or any(
        cell_len(token) > len(token) for token in columns
    )
    return HeatMap(
        rows,
        columns,
        is_cut=max(len(row_tokens), len(column_tokens)) > most_tokens,
        darkest=darkest,
        shades=_paths(np.rint(weights / darkest * _SHADES).astype(int)),
        percentages=[(row, column, round(100 * weights[row, column])) for row, column in notable],
        cell=24 if large else 16,
        left=_room_for(rows),
        top=max(22, _room_for(columns)),
        overhang=0 if upright else _room_for(columns[-3:]) // 2,
        upright=upright,
    )


def _paths(shades: np.ndarray) -> dict[float, str]:
    # One path a shade, since an element a cell would make a long pair's page megabytes large.
    outlines = defaultdict(list)
    for row, line in enumerate(shades.tolist()):
        column = 0
        for shade, run in groupby(line):
            length = len(list(run))
            if shade:
                outlines[shade / _SHADES].append(f"M{column} {row}h{length}v1h-{length}z")
            column += length
    return {opacity: "".join(outlines[opacity]) for opacity in sorted(outlines)}


def _room_for(tokens: list[str]) -> int:
    return round(10 + _PIXELS_A_CHARACTER * max(map(cell_len, tokens)))
