"""HTTP, on aiohttp: TF Serving's REST routes, the rerank and search routes, and the metrics."""

import asyncio
import json
import logging
import socket
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from prometheus_client.exposition import choose_encoder

from re2_keras.data.pair import as_utf8
from re2_keras.export.messages import model_spec
from re2_serving.server import protocol
from re2_serving.server.predict_json import predict
from re2_serving.server.rerank import rerank
from re2_serving.server.search import search
from re2_serving.server.services import Services
from re2_serving.server.status import Caller, StatusError, invalid_argument, queue_is_full
from re2_serving.startup import MAX_REQUEST_BYTES, cannot_listen, join_host_port

_MODEL_PATHS = [
    "/v1/models/{name:[^/:]+}" + choice
    for choice in ("", "/versions/{version:[0-9]{1,18}}", "/labels/{label:[^/:]+}")
]
_RERANK_PATHS = ["/rerank", "/v1/rerank", "/v2/rerank"]
_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
# Rerank clients would send a body that is too large again after a 429.
_RERANK_STATUS = _HTTP_STATUS | {StatusCode.RESOURCE_EXHAUSTED: 413}
_TIMEOUT_SECONDS = 30
_IDLE_SECONDS = 75
_BACKLOG = 256

_Answer = Callable[[Any, Caller], Any]

# A caller that does not speak HTTP is told so, and is no fault of the server's.
_logger = logging.getLogger(__name__)
_logger.addFilter(
    lambda record: not isinstance(record.exc_info and record.exc_info[1], HttpProcessingError)
)


class RestApi:
    """One thread reads and writes every connection, and `threads` others parse and answer."""

    def __init__(self, services: Services, host: str, port: int, threads: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listener = socket.create_server(
                (host.strip("[]"), port), family=family, backlog=_BACKLOG
            )
        except OSError as error:
            raise cannot_listen(host, port, error.strerror, "--rest-port") from None
        self.address = join_host_port(host, listener.getsockname()[1])
        self._services, self._workers = services, ThreadPoolExecutor(threads)
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._serve(listener)], daemon=True
        )
        self._thread.start()

    def stop(self, grace_seconds: float) -> None:
        if self._loop.is_closed():
            return
        self._grace_seconds = grace_seconds
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()
        self._loop.close()
        self._workers.shutdown(wait=False)

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application()
        for path in _MODEL_PATHS:
            app.router.add_get(path, self._status)
            app.router.add_get(f"{path}/metadata", self._metadata)
            app.router.add_post(f"{path}:predict", self._predict)
        for path in _RERANK_PATHS:
            app.router.add_post(path, self._rerank)
        app.router.add_post("/search", self._search)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_route("*", "/{path:.*}", self._no_route)
        runner = web.AppRunner(
            app,
            access_log=None,
            logger=_logger,
            handler_cancellation=True,
            keepalive_timeout=_IDLE_SECONDS,
        )
        await runner.setup()
        await web.SockSite(runner, listener, backlog=_BACKLOG).start()
        await self._stopping.wait()
        await asyncio.wait([asyncio.create_task(runner.cleanup())], timeout=self._grace_seconds)
        # Whatever has outlasted the grace.
        remaining = asyncio.all_tasks() - {asyncio.current_task()}
        for task in remaining:
            task.cancel()
        await asyncio.gather(*remaining, return_exceptions=True)

    async def _predict(self, request: web.Request) -> web.Response:
        return await self._post(
            request, "predict", partial(predict, self._services, _spec(request))
        )

    async def _rerank(self, request: web.Request) -> web.Response:
        return await self._post(request, "rerank", partial(rerank, self._services))

    async def _search(self, request: web.Request) -> web.Response:
        return await self._post(request, "search", partial(search, self._services))

    async def _status(self, request: web.Request) -> web.Response:
        asked = protocol.GetModelStatusRequest(model_spec=_spec(request))
        return self._get("status", lambda: _as_json(self._services.status(asked)))

    async def _metadata(self, request: web.Request) -> web.Response:
        asked = protocol.GetModelMetadataRequest(
            model_spec=_spec(request), metadata_field=["signature_def"]
        )

        def describe() -> dict[str, Any]:
            document = _as_json(self._services.metadata(asked))
            del document["metadata"]["signature_def"]["@type"]
            return document

        return self._get("metadata", describe)

    async def _metrics(self, request: web.Request) -> web.Response:
        encode, kind = choose_encoder(request.headers.get("Accept", ""))
        body = encode(self._services.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": kind})

    async def _no_route(self, request: web.Request) -> web.Response:
        return _failure(
            invalid_argument(
                f"There is no route for {request.method} {request.raw_path:.200}. Try POST "
                f"/rerank, or POST /v1/models/{self._services.name}:predict."
            )
        )

    def _get(self, method: str, answer: Callable[[], Any]) -> web.Response:
        try:
            with self._services.metrics.measuring("http", method):
                return _reply(200, _dumped(answer()))
        except StatusError as error:
            return _failure(error)

    async def _post(self, request: web.Request, method: str, answer: _Answer) -> web.Response:
        try:
            with self._services.metrics.measuring("http", method):
                async with self._body(request) as body:
                    return _reply(200, await self._in_a_worker(answer, body))
        except StatusError as error:
            return _failure(error, is_rerank=method == "rerank")

    async def _in_a_worker(self, answer: _Answer, body: bytearray) -> bytes:
        caller = Caller(_TIMEOUT_SECONDS)
        try:
            return await self._loop.run_in_executor(
                self._workers, lambda: _dumped(answer(_parsed(body), caller))
            )
        finally:
            caller.cancel()  # stops the work if the connection was closed

    @asynccontextmanager
    async def _body(self, request: web.Request) -> AsyncIterator[bytearray]:
        """A body counts towards the queue's bytes as it arrives, and once it is decompressed."""
        admission, body = self._services.admission, bytearray()
        try:
            _check_size(request.content_length or 0)
            while block := await _next_block(request):
                _check_size(len(body) + len(block))
                if not admission.hold(len(block)):
                    raise queue_is_full()
                body += block
            yield body
        finally:
            admission.release(len(body))


async def _next_block(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return await request.content.readany()
    except TimeoutError:
        raise invalid_argument(f"The body stopped for {_TIMEOUT_SECONDS} seconds.") from None
    except (web.RequestPayloadError, HttpProcessingError):
        raise invalid_argument("The body is not encoded as its headers say.") from None


def _check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        limit = f"A request may have {MAX_REQUEST_BYTES:,} bytes. Send it in parts."
        raise StatusError(StatusCode.RESOURCE_EXHAUSTED, limit)


def _spec(request: web.Request) -> Any:
    name, version, label = map(request.match_info.get, ("name", "version", "label"))
    name, label = (text and as_utf8(text).decode() for text in (name, label))
    return protocol.ModelSpec(**model_spec(name or "", int(version) if version else None, label))


def _parsed(body: bytearray) -> Any:
    try:
        # TF Serving passes bytes that are not UTF-8 on to the model.
        return json.loads(body.decode("utf-8-sig", "surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise invalid_argument(f"The body is not JSON: {error}.") from None


def _as_json(message: Any) -> dict[str, Any]:
    return MessageToDict(
        message, True, preserving_proto_field_name=True, descriptor_pool=protocol.POOL
    )


def _dumped(document: Any) -> bytes:
    return json.dumps(document).encode() + b"\n"


def _failure(error: StatusError, *, is_rerank: bool = False) -> web.Response:
    # Cohere's clients read `message`, Jina's `detail`, and the others `error`.
    fields = ["error", "message", "detail"] if is_rerank else ["error"]
    status = (_RERANK_STATUS if is_rerank else _HTTP_STATUS).get(error.code, 500)
    return _reply(status, _dumped(dict.fromkeys(fields, error.details)))


def _reply(status: int, body: bytes) -> web.Response:
    return web.Response(status=status, body=body, content_type="application/json")
