"""gRPC's calls on an HTTP/2 connection: their messages, deadlines and statuses."""

import asyncio
import math
import re
import struct
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from urllib.parse import quote

import grpc

from re2_serving import limits
from re2_serving.server.admission import Admission, Endpoint, Exchange, Peer
from re2_serving.server.bodies import ENCODINGS, check_encoding, check_size
from re2_serving.server.http2 import CANCEL, NO_ERROR, Http2Connection, encode_headers
from re2_serving.server.status import StatusError, invalid_argument, stopping, too_large

# Before each message: whether it is compressed, and its length.
_PREFIX = struct.Struct(">?I")
_TIMEOUT = re.compile(rb"([0-9]{1,8})([HMSmun])")
_UNIT_SECONDS = {b"H": 3600, b"M": 60, b"S": 1, b"m": 1e-3, b"u": 1e-6, b"n": 1e-9}
_MORE_MESSAGES = "The call has more messages than its method takes at once."
_UNESCAPED = "".join(map(chr, range(32, 127))).replace("%", "")
_HEADERS, _OK = {":status": "200", "content-type": "application/grpc"}, {"grpc-status": "0"}
_ENCODED_HEADERS, _ENCODED_OK = encode_headers(_HEADERS), encode_headers(_OK)


@dataclass(frozen=True)
class Method(Endpoint):
    """One of gRPC's.

    Attributes:
        streams_requests: Whether a call may have many messages, each of which gets a reply.
        watches: Whether a call stays open after its reply, for as long as the server does.
    """

    streams_requests: bool = False
    watches: bool = False


# From a call's path and its `authorization` header. It raises `StatusError` to refuse the call.
FindMethod = Callable[[bytes, bytes], Method]


class Connection(Http2Connection):
    def __init__(
        self, admission: Admission, find: FindMethod, buffer: memoryview, others: set["Connection"]
    ) -> None:
        super().__init__(buffer)
        self.admission, self._find, self._others = admission, find, others
        self.peer = Peer(self.hang_up, self.wind_down, math.inf)
        self.calls: dict[int, _Call] = {}
        # Those with more to send than there was room for.
        self.blocked: dict[int, _Call] = {}
        # Those that stay open between messages.
        self.standing: set[_Call] = set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._others.add(self)
        self.admission.connect(self.peer)

    def connection_lost(self, error: Exception | None) -> None:
        self._others.discard(self)
        for call in list(self.calls.values()):
            call.forget()
        self.admission.disconnect(self.peer)

    def on_request(self, stream: int, headers: dict[bytes, bytes]) -> None:
        self.calls[stream] = call = _Call(self, stream)
        try:
            method = self._find(headers.get(b":path", b""), headers.get(b"authorization", b""))
            if method.watches or method.streams_requests:
                self._add_standing(call)
            call.begin(method, headers)
        except StatusError as error:
            call.refuse(error)

    def on_data(self, stream: int, data: bytes, is_last: bool) -> None:
        self.calls[stream].receive(data, is_last)

    def on_reset(self, stream: int) -> None:
        self.calls[stream].forget()

    def on_room(self, streams: Collection[int] | None) -> None:
        for stream in list(self.blocked) if streams is None else streams:
            if stream in self.blocked and self.room_on(stream) > 0:
                self.blocked[stream].send_more()

    def begin_to_stop(self, last_health: bytes) -> None:
        for call in list(self.standing):
            call.end_if_idle(last_health)
        self.go_away(stopping().details)

    def _add_standing(self, call: "_Call") -> None:
        """Between messages, such a call is in no other count, and it has no end."""
        if len(self.standing) >= (most := limits.MAX_STANDING_CALLS):
            raise too_large(f"A connection may have {most} health watches and reflection streams.")
        self.standing.add(call)


class _Message(Exchange):
    protocol = "grpc"

    def __init__(self, call: "_Call", connection: Connection) -> None:
        super().__init__(connection.admission, connection.peer, call.method)
        self._call = call

    def send_reply(self, reply: bytes) -> None:
        self._call.send(reply)

    def send_failure(self, error: StatusError) -> None:
        self._call.end(error)


class _Call:
    """One stream. It answers one message at a time, and any that come meanwhile wait."""

    method: Method
    _message: _Message | None = None
    # Of the message that is arriving, once its prefix is here.
    _missing: int | None = None
    _unsent: memoryview | None = None
    _unread = b""
    _is_compressed = _is_answering = _has_sent_headers = _has_heard_all = False

    def __init__(self, connection: Connection, stream: int) -> None:
        self._connection, self._stream = connection, stream

    def begin(self, method: Method, headers: dict[bytes, bytes]) -> None:
        self.method, timeout = method, _TIMEOUT.fullmatch(headers.get(b"grpc-timeout", b""))
        seconds = int(timeout[1]) * _UNIT_SECONDS[timeout[2]] if timeout else math.inf
        self._deadline = time.monotonic() + seconds
        if encoding := headers.get(b"grpc-encoding"):
            check_encoding(encoding.decode(errors="replace"), grpc.StatusCode.UNIMPLEMENTED)
        if not method.streams_requests:
            self._begin_message()

    def receive(self, data: bytes, is_last: bool) -> None:
        self._has_heard_all |= is_last
        self._unread += data
        try:
            if not self._is_answering:
                self._read()
            elif len(self._unread) > self.method.max_bytes * self.method.streams_requests:
                raise invalid_argument(_MORE_MESSAGES)
        except StatusError as error:
            self.refuse(error)

    def refuse(self, error: StatusError) -> None:
        if self._message and not self._message.is_closed:
            self._message.fail(error)
        else:
            self.end(error)

    def send(self, reply: bytes) -> None:
        if not self._has_sent_headers:
            self._has_sent_headers = True
            self._connection.send_headers(self._stream, _ENCODED_HEADERS)
        self._unsent = _framed(reply)
        self.send_more()

    def send_more(self) -> None:
        assert self._message is not None
        assert self._unsent is not None
        connection = self._connection
        connection.blocked.pop(self._stream, None)
        sent = connection.send_data(self._stream, self._unsent)
        self._unsent = self._unsent[sent:] or None
        if self._unsent:
            connection.blocked[self._stream] = self
            if sent:
                self._message.moved(sent)
        elif self.method.streams_requests or self.method.watches:
            self._message.close()
            self._message = None
            if self.method.streams_requests:
                asyncio.get_running_loop().call_soon(self._go_on)
        else:
            self.end()
        connection.flush()

    def end(self, error: StatusError | None = None) -> None:
        connection, stream = self._connection, self._stream
        if self._unsent:
            connection.reset(stream, CANCEL)
        else:
            connection.send_headers(stream, self._trailers(error), is_last=True)
            if not self._has_heard_all:
                connection.reset(stream, NO_ERROR)  # so that the upload stops
        self.forget()
        connection.flush()

    def end_if_idle(self, last_health: bytes) -> None:
        if self._message:
            return
        if self.method.watches:
            self._connection.send_data(self._stream, _framed(last_health))
            self.end()
        else:
            self.end(stopping())

    def forget(self) -> None:
        self._connection.calls.pop(self._stream, None)
        self._connection.blocked.pop(self._stream, None)
        self._connection.standing.discard(self)
        if self._message:
            self._message.close()
        self._message = self._unsent = None

    def _begin_message(self) -> _Message:
        self._message = message = _Message(self, self._connection)
        message.begin()
        return message

    def _read(self) -> None:
        if not (self._message or self._unread):  # a stream between messages, which is no upload
            if self._has_heard_all:
                self.end()
            elif self._connection.admission.is_stopping:
                raise stopping()
            return
        message = self._message or self._begin_message()
        if self._missing is None and len(self._unread) >= _PREFIX.size:
            self._is_compressed, self._missing = _PREFIX.unpack_from(self._unread)
            self._unread = self._unread[_PREFIX.size :]
            check_size(self._missing, self.method.max_bytes)
        if self._missing is not None:
            block, self._unread = self._unread[: self._missing], self._unread[self._missing :]
            self._missing -= len(block)
            message.receive(block)
        if self._missing == 0:
            if self._unread and not self.method.streams_requests:
                raise invalid_argument(_MORE_MESSAGES)
            self._is_answering = True
            message.answer(self._deadline - time.monotonic(), is_compressed=self._is_compressed)
        elif self._has_heard_all:
            raise invalid_argument("The call ended before its message did.")

    def _trailers(self, error: StatusError | None) -> bytes:
        if error is None and self._has_sent_headers:
            return _ENCODED_OK
        status = _OK
        if error:
            message = quote(error.details, _UNESCAPED, errors="replace")
            status = {"grpc-status": str(error.code.value[0]), "grpc-message": message}
            if error.code is grpc.StatusCode.UNIMPLEMENTED:
                status["grpc-accept-encoding"] = ",".join(ENCODINGS)
        return encode_headers(status if self._has_sent_headers else _HEADERS | status)

    def _go_on(self) -> None:
        if self._stream in self._connection.calls:
            self._is_answering, self._missing = False, None
            try:
                self._read()
            except StatusError as error:
                self.refuse(error)


def _framed(reply: bytes) -> memoryview:
    return memoryview(_PREFIX.pack(False, len(reply)) + reply)
