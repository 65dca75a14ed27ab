"""`re2 explain`, and its heat map in the terminal, where colour only adds to the numbers."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from re2_keras.cli import options
from re2_keras.cli.loading import load_runtime
from re2_keras.cli.output import print_match
from re2_keras.data.pair import Pair
from re2_keras.data.writer import match_record, to_json
from re2_keras.results import Explanation
from re2_keras.spans import around
from re2_keras.utils.console import fitted, say

_CHARACTERS_AROUND_SPAN = 160
_TOKEN_WIDTH = 14
_NUMBER_WIDTH = len("*100")
_LEAST_WEIGHT = 0.05
_SHADES = (
    "color(16) on color(195)",
    "color(16) on color(153)",
    "color(16) on color(111)",
    "color(231) on color(26)",
    "color(231) on color(20)",
)
_KEY = (
    "Each row is a token of A, and shows where in B its attention went, in percent: "
    f"* marks the most, and a dot is under {_LEAST_WEIGHT:.0%}."
)
_KEY_TO_PARTS = " B is shown in parts, each without the rows that would hold only dots."


def explain(
    model: options.ModelFolder,
    text_a: Annotated[str, typer.Argument(metavar="A", help="The first text.")],
    text_b: Annotated[str, typer.Argument(metavar="B", help="The second text.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PAGE", help="Write the heat map as an HTML page."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show how well two texts match, and their alignment as a heat map."""
    from re2_keras.model_folder.files import read_manifest
    from re2_keras.report.alignment import explanation_page
    from re2_keras.utils.files import atomic_file

    read_manifest(model)
    if output is None:
        explanation = _explanation(model, text_a, text_b)
    else:
        # Entered first, so that a page that cannot be written is refused before the slow import.
        with atomic_file(output) as draft:
            explanation = _explanation(model, text_a, text_b)
            draft.write_text(explanation_page(explanation), "utf-8")
        say(f"Wrote the heat map to {output}.")

    pair = Pair(text_a, text_b)
    if as_json:
        alignments = {name: value for name, value in vars(explanation).items() if name != "match"}
        places = {"span": explanation.span, "window": explanation.match.window}
        print(to_json(match_record(pair, explanation.match) | alignments | places))
        return
    if explanation.match.window is None:
        print_match(pair, explanation.match)
    else:
        _print_span(explanation)
    if output is None:
        print_heat_map(explanation)


def _explanation(model: str, text_a: str, text_b: str) -> Explanation:
    from re2_keras.runtime import explain_pair

    return explain_pair(load_runtime(model).predictor, text_a, text_b)


def _print_span(explanation: Explanation) -> None:
    before, span, after = around(explanation.text_b, explanation.span, _CHARACTERS_AROUND_SPAN)
    print_match(Pair(explanation.text_a, f"{before}«{span}»{after}"), explanation.match)
    start, end = explanation.span
    print(
        f"\nThe part that answers is between « and »: characters {start:,} to {end:,} of "
        f"{len(explanation.text_b):,}. Only the best window of B is aligned."
    )


def print_heat_map(explanation: Explanation, console: Console | None = None) -> None:
    console = console or Console(markup=False, emoji=False, highlight=False)
    if not (explanation.tokens_a and explanation.tokens_b):
        console.print("There is nothing to align, since a text has no tokens.")
        return
    most = max(_NUMBER_WIDTH, min(_TOKEN_WIDTH, console.width // 3))
    rows = [fitted(token, most) for token in explanation.tokens_a]
    columns = [fitted(token, most) for token in explanation.tokens_b]
    margin = max(map(cell_len, rows))
    widths = [max(cell_len(token), _NUMBER_WIDTH) for token in columns]
    parts = list(_parts(widths, console.width - margin))

    lines = []
    for part in parts:
        header = [_padded(columns[column], widths[column] + 1) for column in part]
        lines += [Text(), Text(" " * margin + "".join(header), "bold")]
        for token, weights in zip(rows, explanation.alignment_a, strict=True):
            if len(parts) == 1 or any(weights[column] >= _LEAST_WEIGHT for column in part):
                cells = _cells(weights, widths, part)
                lines.append(Text.assemble((_padded(token, margin), "bold"), *cells))
    console.print(Text("\n").join(lines), soft_wrap=True)
    console.print(Text("\n" + _KEY + (_KEY_TO_PARTS if len(parts) > 1 else ""), "dim"))


def _parts(widths: Sequence[int], room: int) -> Iterator[range]:
    """Runs of columns that fit side by side, each after a space."""
    start, used = 0, 0
    for column, width in enumerate(widths):
        if used and used + width + 1 > room:
            yield range(start, column)
            start, used = column, 0
        used += width + 1
    yield range(start, len(widths))


def _cells(
    weights: Sequence[float], widths: Sequence[int], part: range
) -> Iterator[tuple[str, str]]:
    most = max(weights)
    for column in part:
        weight, width = weights[column], widths[column] + 1
        if weight >= _LEAST_WEIGHT:
            number = f"{'*' if weight == most else ''}{100 * weight:.0f}"
            yield number.rjust(width), _SHADES[min(int(weight * len(_SHADES)), len(_SHADES) - 1)]
        else:
            yield ".".rjust(width), ""


def _padded(text: str, width: int) -> str:
    return " " * (width - cell_len(text)) + text
