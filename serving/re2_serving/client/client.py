"""The gRPC clients, blocking and asynchronous."""

import asyncio
import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from contextvars import copy_context
from types import ModuleType
from typing import Any, ClassVar, Self

import grpc
import numpy as np

from re2_keras.data.pair import Columns, ReadOptions, Source, TextReference
from re2_keras.errors import UsageError
from re2_keras.export import messages
from re2_keras.results import TOP_K, Explanation, Match, Ranked, Result, Where
from re2_serving.api_key import KEY_VARIABLE, checked_key
from re2_serving.client.calls import Answer, Call, Calls, Pause, Send, checked_seconds
from re2_serving.client.channel import Tls, channel_options, credentials_for, open_channel

Metadata = Mapping[str, str] | Callable[[], Mapping[str, str]]

_RESPONSES = {
    messages.PREDICT_METHOD: messages.PredictResponse,
    messages.MODEL_STATUS_METHOD: messages.ModelStatusResponse,
}

_SECONDS_PAST_TIMEOUT = 2.0


class _Process:
    """What the clients share, of which a fork must not inherit any."""

    def __init__(self) -> None:
        self.opening = threading.Lock()
        self.has_used_asyncio = False
        self.inherited_asyncio = False
        self.is_untried_fork = False

    def after_fork(self) -> None:
        self.opening = threading.Lock()
        self.inherited_asyncio = self.has_used_asyncio
        self.is_untried_fork = True


_process = _Process()
if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_process.after_fork)


def _forked_error() -> UsageError:
    return UsageError(
        "This process was forked while gRPC was in use, and gRPC cannot run in it. Start workers "
        'with `multiprocessing.get_context("spawn")`, or make calls only in the workers (in '
        "gunicorn, leave out --preload)."
    )


class _Channel:
    def __init__(self, channel: Any) -> None:
        self.close = channel.close
        self.methods = {
            name: channel.unary_unary(name, lambda sent: sent.SerializeToString(), kind.FromString)
            for name, kind in _RESPONSES.items()
        }


class BaseClient:
    _API: ClassVar[ModuleType]

    def __init__(
        self,
        address: str = "localhost:8500",
        *,
        name: str = "re2",
        timeout: float = 30.0,
        retries: int = 3,
        version: int | None = None,
        label: str | None = None,
        tls: Tls = False,
        metadata: Metadata | None = None,
        api_key: str | None = None,
    ) -> None:
        self.address, self.name, self.timeout = address, name, checked_seconds("timeout", timeout)
        self._choices = retries, version, label
        self._metadata = metadata or {}
        key = (os.environ.get(KEY_VARIABLE) or None) if api_key is None else api_key
        self._key = {} if key is None else {"authorization": f"Bearer {checked_key(key)}"}
        self._tls, self._credentials = tls, credentials_for(tls)
        self._closed = False
        # A channel works only for the process, or the event loop, that opened it.
        self._channels: dict[Any, _Channel] = {}
        # Each raises now for a wrong setting.
        self._calls(), channel_options(address)
        if not callable(self._metadata):
            _as_headers(self._metadata)

    def __repr__(self) -> str:
        kind = type(self).__name__
        return f"{kind}({self.address!r}, name={self.name!r}, timeout={self.timeout:g})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_channels": {}, "_credentials": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _credentials=credentials_for(state["_tls"]))

    def _calls(self) -> Calls:
        if self._closed:
            raise UsageError(f"This {type(self).__name__} is closed. Make a new one.")
        return Calls(self.address, self.name, self.timeout, *self._choices)

    def _send(self, send: Send, owner: Any) -> Any:
        with _process.opening:
            if owner not in self._channels:
                opened = open_channel(self._API, self.address, self._credentials)
                self._channels[owner] = _Channel(opened)
            method = self._channels[owner].methods[send.method]
        metadata = self._metadata() if callable(self._metadata) else self._metadata
        headers = tuple((self._key | _as_headers(metadata)).items())
        return method(send.request, timeout=send.timeout, metadata=headers)


def _as_headers(metadata: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(metadata, Mapping):
        raise UsageError("`metadata` must be a dict, or a plain function that returns one.")
    for name, value in metadata.items():
        is_text = isinstance(value, str) and value.isascii() and value.isprintable()
        if not (is_text and re.fullmatch(r"(?i)[a-z0-9._-]+(?<!-bin)", str(name), re.ASCII)):
            # Without the value, which may be a secret.
            raise UsageError(f"The metadata {name!r} must have a plain name and an ASCII text.")
    return {name.lower(): value for name, value in metadata.items()}


class Client(BaseClient):
    """Asks a served model how well texts match, over gRPC and without TensorFlow.

    Threads can share one client. It connects on the first call in each process. A call that fails
    raises `ServerError`, and its `deadline` is how many seconds all its requests may take together.

    Args:
        address: The server's gRPC port, as `HOST:PORT`. With `dns:///` before it, requests take
            turns among all of the host's addresses.
        name: The name under which the model is served.
        timeout: How many seconds one request may take, with its retries.
        retries: How often to send a request again if the server is away or overloaded.
        version: The version to ask; by default the newest.
        label: Or a version's label in TF Serving, such as `"canary"`.
        tls: `True` to trust the usual authorities, the path of your own authority's PEM file, or
            `grpc.ChannelCredentials`, as for a client's certificate.
        metadata: Headers for every request, or a function that returns them for each.
        api_key: The key of a server that has one. By default, the variable `RE2_API_KEY`.

    Example:
        ```python
        with Client("localhost:8500") as client:
            [match] = client.predict([("How do I reset my PIN?", "I forgot my PIN")])
        print(match.label, match.score)
        ```
    """

    _API = grpc

    def predict(
        self,
        pairs: Source,
        *,
        text_a: TextReference | None = None,
        text_b: TextReference | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        deadline: float | None = None,
    ) -> list[Match]:
        """Returns one `Match` for each `(a, b)`, in order, all from one version of the model.

        Files and tables are read by row, with the arguments of `Matcher.predict`.

        Args:
            pairs: Rows of two texts, a table or a file.
            text_a, text_b, encoding, header: How to read those, as in `Matcher.predict`.
            deadline: The most seconds that the call may take.

        Example:
            ```python
            [match] = client.predict([("I lost my card", "My card is missing")], deadline=2)
            ```
        """
        options = ReadOptions(text_a, text_b, encoding=encoding, header=header)
        return self._drive(self._calls().predict(pairs, options, deadline))

    def rank(
        self,
        query: str,
        candidates: Iterable[str],
        top_k: int | None = None,
        *,
        deadline: float | None = None,
    ) -> list[Ranked]:
        """Returns the best `top_k` candidates, or all, from the highest score down.

        Args:
            query: The first text of each pair, whose second is one of `candidates`.
            deadline: The most seconds that the call may take.

        Example:
            ```python
            [best] = client.rank("I forgot my PIN", ["Reset a PIN", "Order a card"], top_k=1)
            ```
        """
        return self._drive(self._calls().rank(query, candidates, top_k, deadline))

    def embed(self, texts: Iterable[str], *, deadline: float | None = None) -> np.ndarray:
        """Returns `float32[N, D]`, a unit vector for each text, if the model has vectors.

        As `Matcher.embed` does, it warns if a text was too long to be read to its end.

        Args:
            texts: A list of texts, or a table of one column.
            deadline: The most seconds that the call may take.

        Example:
            ```python
            first, second = client.embed(["I lost my card", "My card is missing"])
            ```
        """
        return self._drive(self._calls().embed(texts, deadline))

    def search(
        self,
        query: str,
        top_k: int = TOP_K,
        *,
        where: Where | None = None,
        deadline: float | None = None,
    ) -> Result:
        """Returns what `Index.search` does, if an index is served.

        Args:
            query, top_k, where: As in `Index.search`.
            deadline: The most seconds that the call may take.

        Example:
            ```python
            client.search("I lost my card", where={"product": "web"}).label
            ```
        """
        return self._drive(self._calls().search(query, top_k, where, deadline))

    def search_many(
        self,
        queries: Iterable[str],
        top_k: int = TOP_K,
        *,
        where: Where | None = None,
        deadline: float | None = None,
    ) -> list[Result]:
        """Returns what `search` would for each query, in order, all from one version.

        Args:
            queries, top_k, where: As in `Index.search_many`.
            deadline: The most seconds that the call may take.

        Example:
            ```python
            results = client.search_many(["Lost card", "Late parcel"], top_k=1)
            ```
        """
        return self._drive(self._calls().search_many(queries, top_k, where, deadline))

    def explain(self, text_a: str, text_b: str, *, deadline: float | None = None) -> Explanation:
        """Returns the match, and the weights with which each token attended to the other text.

        Args:
            text_a, text_b: The two texts.
            deadline: The most seconds that the call may take.

        Example:
            ```python
            client.explain("I lost my card", "My card is missing").alignment_a
            ```
        """
        return self._drive(self._calls().explain(text_a, text_b, deadline))

    def _columns(self) -> Columns | None:
        return self._drive(self._calls().columns())

    def wait_until_ready(self, timeout: float = 60.0) -> None:
        """Returns once the server has the model, or raises after `timeout` seconds."""
        self._drive(self._calls().wait_until_ready(timeout))

    def close(self) -> None:
        """Drops the connection, as leaving a `with` block does."""
        self._closed = True
        if channel := self._channels.get(os.getpid()):
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _drive(self, call: Call[Answer]) -> Answer:
        answer = None
        while True:
            try:
                step = call.send(answer)
            except StopIteration as done:
                return done.value
            if isinstance(step, Pause):
                time.sleep(step.seconds)
                continue
            try:
                answer = (
                    self._send_watched(step)
                    if _process.is_untried_fork
                    else self._send(step, os.getpid())
                )
            except grpc.RpcError as error:
                answer = error

    def _send_watched(self, send: Send) -> Any:
        """gRPC usually survives a fork. Where it does not, it ignores its timeout as well."""
        answer: Future[Any] = Future()

        def ask() -> None:
            try:
                answer.set_result(self._send(send, os.getpid()))
            except Exception as error:
                answer.set_exception(error)

        # With the caller's context, which a `metadata` function may read.
        threading.Thread(target=copy_context().run, args=[ask], daemon=True).start()
        if not wait([answer], send.timeout + _SECONDS_PAST_TIMEOUT).done:
            raise _forked_error()
        _process.is_untried_fork = answer.exception() is not None
        return answer.result()


class AsyncClient(BaseClient):
    """`Client` with the same arguments and results, to be awaited.

    Tasks can share one. It connects on the first call in each event loop.

    Example:
        ```python
        async with AsyncClient("localhost:8500") as client:
            [match] = await client.predict([("How do I reset my PIN?", "I forgot my PIN")])
        ```
    """

    _API = grpc.aio

    async def predict(
        self,
        pairs: Source,
        *,
        text_a: TextReference | None = None,
        text_b: TextReference | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        deadline: float | None = None,
    ) -> list[Match]:
        options = ReadOptions(text_a, text_b, encoding=encoding, header=header)
        return await self._drive(self._calls().predict(pairs, options, deadline))

    async def rank(
        self,
        query: str,
        candidates: Iterable[str],
        top_k: int | None = None,
        *,
        deadline: float | None = None,
    ) -> list[Ranked]:
        return await self._drive(self._calls().rank(query, candidates, top_k, deadline))

    async def embed(self, texts: Iterable[str], *, deadline: float | None = None) -> np.ndarray:
        return await self._drive(self._calls().embed(texts, deadline))

    async def search(
        self,
        query: str,
        top_k: int = TOP_K,
        *,
        where: Where | None = None,
        deadline: float | None = None,
    ) -> Result:
        return await self._drive(self._calls().search(query, top_k, where, deadline))

    async def search_many(
        self,
        queries: Iterable[str],
        top_k: int = TOP_K,
        *,
        where: Where | None = None,
        deadline: float | None = None,
    ) -> list[Result]:
        return await self._drive(self._calls().search_many(queries, top_k, where, deadline))

    async def explain(
        self, text_a: str, text_b: str, *, deadline: float | None = None
    ) -> Explanation:
        return await self._drive(self._calls().explain(text_a, text_b, deadline))

    async def wait_until_ready(self, timeout: float = 60.0) -> None:
        await self._drive(self._calls().wait_until_ready(timeout))

    async def close(self) -> None:
        self._closed = True
        channel = self._channels.get(asyncio.get_running_loop())
        if channel and not _process.inherited_asyncio:
            await channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _drive(self, call: Call[Answer]) -> Answer:
        # gRPC has one thread for all event loops, and does not start it again in a fork.
        if _process.inherited_asyncio:
            raise _forked_error()
        _process.has_used_asyncio = True
        for loop in list(self._channels):
            if loop.is_closed():
                self._channels.pop(loop, None)
        answer = None
        while True:
            try:
                step = call.send(answer)
            except StopIteration as done:
                return done.value
            if isinstance(step, Pause):
                await asyncio.sleep(step.seconds)
                continue
            try:
                answer = await self._send(step, asyncio.get_running_loop())
            except grpc.RpcError as error:
                answer = error
