"""`re2 serve` and `re2 query`."""

import os
import re
import shlex
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from re2_keras.cli import options, search
from re2_keras.cli.options import with_groups
from re2_keras.cli.output import Delivery, Row
from re2_keras.data.pair import Columns, Pair, ReadOptions
from re2_keras.errors import UsageError
from re2_keras.utils.console import say
from re2_keras.utils.imports import import_tensorflow
from re2_serving.api_key import KEY_VARIABLE, checked_key
from re2_serving.extra import require_server_packages
from re2_serving.limits import QUEUE
from re2_serving.startup import (
    check_base_dir,
    exec_model_server,
    find_free_port,
    is_one_model,
)

_FILE_NAME = re.compile(r"\S+\.(csv|tsv|txt|jsonl?|parquet|xlsx|gz)", re.IGNORECASE)


class Backend(StrEnum):
    EMBEDDED = "embedded"
    ENGINE = "engine"
    TENSORFLOW_SERVING = "tensorflow-serving"


def serve(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL_OR_INDEX",
            help="A model folder, an index, a pretrained model's name, or a folder of numbered "
            "versions such as ROOT/serving/re2.",
        ),
    ],
    host: Annotated[
        str, typer.Option(help="The address to listen on; 0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The gRPC port; 0 picks a free one.")
    ] = 8500,
    rest_port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help="Also serve HTTP, with a page to try it on, such as on 8501."
        ),
    ] = None,
    api_key: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            help=f"Answer only those who send this key. Better, set {KEY_VARIABLE}, which other "
            "users of this machine cannot see.",
        ),
    ] = None,
    no_api_key: Annotated[
        bool,
        typer.Option("--no-api-key", help="Ask for no key, even for an index on the network."),
    ] = False,
    queue: Annotated[
        int,
        typer.Option(
            min=0, max=4096, help="How many requests of a size may wait; more are refused."
        ),
    ] = QUEUE,
    name: Annotated[str, typer.Option(help="The name by which clients ask for the model.")] = "re2",
    backend: Annotated[
        Backend,
        typer.Option(
            help="For a folder of versions: embedded runs them on TensorFlow, engine without it. "
            "tensorflow-serving runs tensorflow_model_server, and needs --host 0.0.0.0."
        ),
    ] = Backend.EMBEDDED,
    gpu: Annotated[
        bool,
        typer.Option("--gpu", help="Run SavedModels on a GPU. A pipeline checks them on the CPU."),
    ] = False,
) -> None:
    """Serve a model or an index over gRPC and HTTP; or a folder's newest version, as it comes."""
    if not name:
        raise UsageError("--name is empty. Give the model a name, such as re2.")
    if port and rest_port == port:
        raise UsageError(f"--port and --rest-port are both {port}. Give each its own.")
    key = _key_to_ask_for(api_key, no_api_key)
    if key and backend is Backend.TENSORFLOW_SERVING:
        raise UsageError(
            f"TF Serving cannot ask for a key, and one is set by --api-key or {KEY_VARIABLE}. "
            "Leave out --backend, or pass --no-api-key and put a gateway in front."
        )
    on_engine = is_one_model(model) or backend is Backend.ENGINE
    if not is_one_model(model):
        check_base_dir(Path(model), on_engine=on_engine)
    if gpu and on_engine:
        raise UsageError("The engine runs on the CPU. Leave out --gpu, or serve exports.")
    if not (gpu or on_engine):
        # A GPU rounds otherwise, so its scores are not the ones that the gate checked.
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    if backend is Backend.TENSORFLOW_SERVING:
        if on_engine:
            raise UsageError(
                f"TF Serving takes a folder of exports. Run `re2 export {model} serving/re2/1` "
                "and serve serving/re2, or leave out --backend."
            )
        exec_model_server(
            Path(model), name=name, host=host, port=port, rest_port=rest_port, is_open=no_api_key
        )

    require_server_packages()
    find_free_port(host, port)
    find_free_port(host, rest_port or 0, "--rest-port")
    if not on_engine:
        # The pool that oneDNN has otherwise never gives back what a retired version held.
        os.environ.setdefault("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1")
        import_tensorflow()
    if gpu:
        from re2_serving.server.saved_model import check_has_gpu

        check_has_gpu()
    from re2_serving.server.embedded import serve_until_signalled

    serve_until_signalled(
        model,
        name=name,
        host=host,
        port=port,
        rest_port=rest_port,
        queue=queue,
        on_engine=on_engine,
        api_key=key,
        is_open=no_api_key,
    )


def _key_to_ask_for(given: str | None, no_api_key: bool) -> str | None:
    """An empty one is an error, since it is what a secret that was not found leaves behind."""
    if no_api_key and given is not None:
        raise UsageError("Pass --api-key or --no-api-key, not both.")
    key = os.environ.get(KEY_VARIABLE) if given is None else given
    return None if key is None or no_api_key else checked_key(key)


@with_groups
def query(
    first: Annotated[
        str,
        typer.Argument(
            metavar="A", help="The first text, a file of pairs, or a query to search for."
        ),
    ],
    second: Annotated[str | None, typer.Argument(metavar="B", help="The second text.")] = None,
    *,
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
    top_k: Annotated[int, typer.Option("--top-k", "-k", min=1, help="A search's hits.")] = 5,
    where: search.Filter = None,
    delivery: Delivery,
    text_a: options.TextA = None,
    text_b: options.TextB = None,
    id_column: options.Id = None,
    encoding: options.Encoding = None,
    has_header: options.Header = None,
    sheet: options.Sheet = None,
) -> None:
    """Ask a running server how well two texts match, or each pair in a file; or search it."""
    from re2_serving import Client

    if second is not None and id_column is not None:
        raise UsageError("--id names a column of a file. Give the file in place of two texts.")
    if second is not None and _are_files(first, second):
        raise UsageError(
            "These look like files, not texts. To score the pairs in one and write the other, "
            f"run: re2 query {shlex.quote(first)} -o {shlex.quote(second)}"
        )
    delivery.check([first] if second is None else [])
    reading = ReadOptions(
        text_a, text_b, encoding=encoding, header=has_header, id=id_column, sheet=sheet
    )
    is_search = second is None and not os.path.exists(first)
    if where and not is_search:
        raise UsageError("--where filters a search. Give one text, the query.")
    connect = partial(
        Client,
        address,
        name=name,
        timeout=timeout,
        version=model_version,
        label=model_label,
        tls=ca or tls,
        metadata=dict(map(_parse_header, header or ())),
    )
    if is_search:
        if _FILE_NAME.fullmatch(first):
            raise UsageError(
                f"Give two texts, a file of pairs or a query. There is no file {first!r:.80}."
            )
        with connect() as client:
            result = client.search(first, top_k, where=search.parse_filter(where))
        names = list(result.hits[0].fields) if result.hits else []
        search.deliver([result], [{}], names, delivery.output, delivery.as_json, delivery.as_array)
        return
    with connect() as client:
        if second is None:
            rows = _read(first, reading, client._columns(), delivery)
        else:
            rows = [(Pair(first, second), {})]
        answers = zip(rows, client.predict([pair for pair, _ in rows]), strict=True)
    delivery.deliver(answers, with_id=id_column is not None)


def _are_files(first: str, second: str) -> bool:
    """A word that happens to name a file here, such as `README`, is still a text."""
    looks_like_one = bool(_FILE_NAME.fullmatch(first.replace(" ", "_")))
    if os.path.isfile(first):
        return looks_like_one or bool(_FILE_NAME.fullmatch(second))
    return bool(_FILE_NAME.fullmatch(first) and _FILE_NAME.fullmatch(second))


def _read(
    file: str, reading: ReadOptions, remembered: Columns | None, delivery: Delivery
) -> list[Row]:
    from re2_keras.data.reader import PairReader

    reader = PairReader(file, reading, labelled=False, remembered=remembered)
    rows = list(delivery.rows_of(reader))
    say(reader.account(len(rows)))
    return rows


def _parse_header(header: str) -> tuple[str, str]:
    name, colon, value = header.partition(":")
    if not colon:
        raise UsageError("--header takes NAME:VALUE, such as 'authorization: Bearer TOKEN'.")
    return name.strip(), value.strip()
