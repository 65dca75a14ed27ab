"""`re2 explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from re2_cli import options
from re2_cli.output import match_record, print_match, to_json
from re2_cli.startup import import_tensorflow
from re2_core.console import say
from re2_core.pairs.pair import Pair

if TYPE_CHECKING:
    from re2_core.results import Explanation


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
    from re2_cli.heat_map import print_heat_map
    from re2_core.atomic import atomic_file
    from re2_core.model_folder import read_manifest
    from re2_core.report.explanation import explanation_page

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
        print(to_json(match_record(pair, explanation.match) | alignments))
        return
    print_match(pair, explanation.match, as_json=False)
    if output is None:
        print_heat_map(explanation)


def _explanation(model: Path, text_a: str, text_b: str) -> "Explanation":
    import_tensorflow()
    from re2_keras import Matcher
    from re2_keras.text.coverage import say_what_is_lost
    from re2_keras.text.tokenizer import count_tokens

    matcher = Matcher.load(model)
    tokenizer = matcher.tokenizer
    say_what_is_lost(count_tokens(tokenizer, [text_a, text_b]), tokenizer.max_length)
    return matcher.explain(text_a, text_b)
