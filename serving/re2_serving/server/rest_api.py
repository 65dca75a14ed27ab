"""HTTP, on aiohttp: finds a request's route, and moves its body and its reply."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError
from grpc import StatusCode

from re2_serving import limits
from re2_serving.server.admission import Admission, Exchange, Peer
from re2_serving.server.bodies import ENCODINGS, check_encoding, check_size, wrongly_encoded
from re2_serving.server.routes.table import Route, Routes
from re2_serving.server.services import Services
from re2_serving.server.status import StatusError

_BLOCK_BYTES = 2**16

# A caller that does not speak HTTP is told so, and is no fault of the server's. What it sent may
# hold its key, besides.
_logger = logging.getLogger(__name__)
_logger.addFilter(
    lambda record: not isinstance(record.exc_info and record.exc_info[1], HttpProcessingError)
)


class RestApi(web.Server):
    """Calling it makes the protocol for a new connection."""

    def __init__(self, services: Services, admission: Admission) -> None:
        super().__init__(
            self._handle,
            handler_cancellation=True,
            access_log=None,
            logger=_logger,
            auto_decompress=False,  # that is work for a lane
            read_bufsize=_BLOCK_BYTES,
        )
        self._access, self._admission, self._routes = services.access, admission, Routes(services)
        self._peers: dict[Any, Peer] = {}

    def connection_made(self, handler: Any, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)

        def hang_up(_: str) -> None:
            # An exchange that was failed first has a few turns of the loop in which to say why.
            loop = asyncio.get_running_loop()
            loop.call_soon(loop.call_soon, loop.call_soon, transport.abort)

        def wind_down() -> bool:
            # A caller sends nothing while it reads, so what the system has taken will arrive.
            return transport.get_write_buffer_size() > 0

        self._peers[handler] = Peer(hang_up, wind_down, limits.IDLE_SECONDS)
        self._admission.connect(self._peers[handler])

    def connection_lost(self, handler: Any, error: BaseException | None = None) -> None:
        super().connection_lost(handler, error)
        if peer := self._peers.pop(handler, None):
            self._admission.disconnect(peer)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        route = self._routes.find(request.method, request.path, request.headers)
        exchange = _Request(self._admission, self._peers[request.protocol], route, request)
        try:
            if not route.is_public:
                self._check_access(request)
            response = await exchange.serve()
        except StatusError as error:
            exchange.fail(error)
            response = _failure(route, error)
        finally:
            exchange.close()
        if self._admission.is_stopping:
            response.force_close()
        return response

    def _check_access(self, request: web.BaseRequest) -> None:
        headers = request.headers
        self._access.check_key(headers.get("Authorization", "").encode(errors="replace"))
        if origin := headers.get("Origin"):
            self._access.check_origin(origin, headers.get("Host", ""))


class _Request(Exchange):
    protocol = "http"

    def __init__(
        self, admission: Admission, peer: Peer, route: Route, request: web.BaseRequest
    ) -> None:
        super().__init__(admission, peer, route)
        self._route, self._request = route, request
        self._reply: bytes | None = None
        self._error: StatusError | None = None
        # It ends the wait for an upload's next block, when the exchange fails.
        self._upload: asyncio.Timeout | None = None
        self._is_settled, self._is_replying = asyncio.Event(), False

    def send_reply(self, reply: bytes) -> None:
        self._reply = reply
        self._is_settled.set()

    def send_failure(self, error: StatusError) -> None:
        self._reply, self._error = None, StatusError(error.code, error.details)
        self._is_settled.set()
        if self._is_replying and self._request.transport:
            self._request.transport.abort()
        elif self._upload:
            self._upload.reschedule(0)

    async def serve(self) -> web.StreamResponse:
        request = self._request
        self.begin()
        encoding = request.headers.get("Content-Encoding", ENCODINGS[0]).lower()
        check_encoding(encoding, StatusCode.INVALID_ARGUMENT)
        if request.content.is_eof():  # as a small body is, by the time that its headers are read
            self.receive(request.content.read_nowait())
        else:
            await self._receive_body()
        if not self.is_closed:
            self.answer(limits.ANSWER_SECONDS, is_compressed=encoding != ENCODINGS[0])
        await self._is_settled.wait()
        if self._error:
            raise self._error
        return await self._send()

    async def _receive_body(self) -> None:
        request, content = self._request, self._request.content
        check_size(request.content_length or 0, self._route.max_bytes)
        try:
            if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            async with asyncio.timeout(None) as self._upload:
                while (block := await content.readany()) and not self.is_closed:
                    self.receive(block)
        except TimeoutError:
            pass
        except (web.RequestPayloadError, HttpProcessingError):
            raise wrongly_encoded() from None
        finally:
            self._upload = None

    async def _send(self) -> web.StreamResponse:
        assert self._reply is not None
        size, headers = len(self._reply), self._route.headers
        if size <= _BLOCK_BYTES or self._request.method == "HEAD":
            return web.Response(body=self._reply, headers=headers)  # a socket takes this at once
        response = web.StreamResponse(headers={**headers, "Content-Length": str(size)})
        self._is_replying = True
        with suppress(ConnectionError):
            await response.prepare(self._request)
            for start in range(0, size, _BLOCK_BYTES):
                if self._reply is None:  # it has been dropped
                    break
                self.moved(_BLOCK_BYTES)
                await response.write(self._reply[start : start + _BLOCK_BYTES])
        return response


def _failure(route: Route, error: StatusError) -> web.Response:
    status, body = route.describe(error)
    response = web.Response(status=status, body=body, content_type="application/json")
    if error.code is StatusCode.UNAUTHENTICATED:
        response.headers["WWW-Authenticate"] = "Bearer"
    elif error.code is StatusCode.UNIMPLEMENTED:
        response.headers["Allow"] = route.allowed
    return response
