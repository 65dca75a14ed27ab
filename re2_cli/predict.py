from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from re2_cli import options
from re2_cli.prediction_file import FORMATS, check_destination, deliver
from re2_cli.startup import import_tensorflow
from re2_core.console import say
from re2_core.pairs.pair import Pair, unzip_texts

if TYPE_CHECKING:
    from re2_core.results import Match

_PAIRS_IN_MEMORY = 8192


def predict(
    model: options.ModelFolder,
    file: options.PairsFile,
    output: Annotated[Path | None, typer.Option("--output", "-o", help=FORMATS)] = None,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    id_column: options.Id = None,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
) -> None:
    """Give one result for each row of a file, in order. The file needs no labels."""
    from re2_core.model_folder import remembered_columns
    from re2_core.pairs.options import FOR_IDS, ReadOptions
    from re2_core.pairs.reader import PairReader

    reading = ReadOptions(text_a, text_b, None, id_column, encoding)
    reader = PairReader(
        file, reading, labelled=False, remembered=remembered_columns(model), advice=FOR_IDS
    )
    if output is not None:
        check_destination(output, [file])
    say(f"{reader.name}: {reader.describe()}")
    deliver(_answers(model, reader), output, as_json, with_id=id_column is not None)


def _answers(model: Path, pairs: Iterable[Pair]) -> Iterator[tuple[Pair, "Match"]]:
    import_tensorflow()
    from re2_keras import Matcher
    from re2_keras.text.coverage import say_what_is_lost
    from re2_keras.text.tokenizer import TokenCounts, count_tokens

    matcher, remaining, counts = Matcher.load(model), iter(pairs), TokenCounts()
    while chunk := list(islice(remaining, _PAIRS_IN_MEMORY)):
        yield from zip(chunk, matcher.predict(chunk), strict=True)
        counts += count_tokens(matcher.tokenizer, chain(*unzip_texts(chunk)))
    say_what_is_lost(counts, matcher.tokenizer.max_length)
