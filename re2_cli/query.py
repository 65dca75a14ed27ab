"""`re2 query`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from re2_cli import options
from re2_cli.prediction_file import FORMATS, check_destination, deliver
from re2_core.console import say
from re2_core.errors import UsageError
from re2_core.pairs.options import FOR_IDS, ReadOptions
from re2_core.pairs.pair import Pair


def query(
    first: Annotated[str, typer.Argument(metavar="A", help="The first text, or a file of pairs.")],
    second: Annotated[str | None, typer.Argument(metavar="B", help="The second text.")] = None,
    address: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where the server listens.")
    ] = "localhost:8500",
    name: Annotated[str, typer.Option(help="The name under which the model is served.")] = "re2",
    model_version: Annotated[int | None, typer.Option(help="Default: the newest.")] = None,
    model_label: Annotated[str | None, typer.Option(help="A version's label: canary, say.")] = None,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for each answer.")] = 30.0,
    tls: Annotated[bool, typer.Option("--tls", help="Connect with TLS.")] = False,
    ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use TLS, and trust this authority.")
    ] = None,
    header: Annotated[
        list[str] | None, typer.Option(metavar="NAME:VALUE", help="Call metadata. Repeatable.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help=FORMATS)] = None,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    id_column: options.Id = None,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
) -> None:
    """Ask a running server how well two texts match, or each pair in a file."""
    from re2_serving import Client

    if second is not None and id_column is not None:
        raise UsageError("--id names a column of a file. Give the file in place of two texts.")
    if second is not None and os.path.isfile(first):
        say(f"Warning: {first} is taken for a text. To score the file, name the output with -o.")
    if output is not None:
        check_destination(output, [first] if second is None else [])
    reading = ReadOptions(text_a, text_b, None, id_column, encoding)
    pairs = _read(first, reading) if second is None else [Pair(first, second)]
    with Client(
        address,
        name=name,
        timeout=timeout,
        version=model_version,
        label=model_label,
        tls=ca or tls,
        metadata=dict(map(_parse_header, header or ())),
    ) as client:
        answers = zip(pairs, client.predict(pairs), strict=True)
    deliver(answers, output, as_json, with_id=id_column is not None)


def _read(file: str, reading: ReadOptions) -> list[Pair]:
    from re2_core.pairs.reader import PairReader

    if not os.path.exists(file):
        raise UsageError(f"Give two texts, or a file of pairs. There is no file {file!r:.80}.")
    return PairReader(file, reading, labelled=False, advice=FOR_IDS).read()


def _parse_header(header: str) -> tuple[str, str]:
    name, colon, value = header.partition(":")
    if not colon:
        raise UsageError("--header takes NAME:VALUE, such as 'authorization: Bearer TOKEN'.")
    return name.strip(), value.strip()
