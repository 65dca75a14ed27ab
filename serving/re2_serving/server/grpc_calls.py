"""gRPC's calls on an HTTP/2 connection: their messages, deadlines and statuses."""

import asyncio
import math
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote

import grpc

from re2_serving import limits
from re2_serving.server.admission import Admission, Exchange, Peer, Work
from re2_serving.server.http2 import CANCEL, NO_ERROR, Http2Connection, encode_headers
from re2_serving.server.status import StatusError, invalid_argument, too_large

# Before each message: whether it is compressed, and its length.
_PREFIX = struct.Struct(">?I")
_TIMEOUT = re.compile(rb"([0-9]{1,8})([HMSmun])")
_UNIT_SECONDS = {b"H": 3600, b"M": 60, b"S": 1, b"m": 1e-3, b"u": 1e-6, b"n": 1e-9}
_ENCODINGS = (b"identity", b"gzip", b"deflate")
_UNESCAPED = "".join(map(chr, range(32, 127))).replace("%", "")
_HEADERS, _OK = {":status": "200", "content-type": "application/grpc"}, {"grpc-status": "0"}
_ENCODED_HEADERS, _ENCODED_OK = encode_headers(_HEADERS), encode_headers(_OK)


@dataclass(frozen=True)
class Method:
    """What answers the calls to one path.

    Attributes:
        name: Its name in the metrics, if it is counted.
        streams_requests: Whether a call may have many messages, each of which gets a reply.
        watches: Whether a call stays open after its reply, for as long as the server does.
    """

    work: Work
    name: str | None = None
    max_bytes: int = 2**14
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
        self.peer = Peer(self.hang_up, math.inf)
        self.calls: dict[int, _Call] = {}
        # Those with more to send than there was room for.
        self.blocked: dict[_Call, None] = {}
        self.watches: set[_Call] = set()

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
            if method.watches:
                self._add_watch(call)
            call.begin(method, headers)
        except StatusError as error:
            call.refuse(error)

    def on_data(self, stream: int, data: bytes, is_last: bool) -> None:
        self.calls[stream].receive(data, is_last)

    def on_reset(self, stream: int) -> None:
        self.calls[stream].forget()

    def on_room(self) -> None:
        for call in list(self.blocked):
            if self.has_room and call in self.blocked:
                call.send_more()

    def end_watches(self, last_reply: bytes) -> None:
        for call in list(self.watches):
            call.end_watch(last_reply)

    def _add_watch(self, call: "_Call") -> None:
        """Once it has its reply, a watch is in no other count, and it has no end."""
        if len(self.watches) >= limits.MAX_WATCHES:
            raise too_large(f"A connection may have {limits.MAX_WATCHES} health watches.")
        self.watches.add(call)


class _Message(Exchange):
    protocol = "grpc"

    def __init__(self, call: "_Call", connection: Connection) -> None:
        super().__init__(connection.admission, connection.peer, call.method.name)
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
        self._seconds = int(timeout[1]) * _UNIT_SECONDS[timeout[2]] if timeout else math.inf
        if headers.get(b"grpc-encoding", _ENCODINGS[0]) not in _ENCODINGS:
            raise StatusError(grpc.StatusCode.UNIMPLEMENTED, "Compress with gzip, or not at all.")
        self._await_message()

    def receive(self, data: bytes, is_last: bool) -> None:
        self._has_heard_all |= is_last
        self._unread += data
        try:
            if not self._is_answering:
                self._read()
            elif len(self._unread) > self.method.max_bytes * self.method.streams_requests:
                raise invalid_argument("The call has more messages than its method takes at once.")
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
        connection.blocked.pop(self, None)
        sent = connection.send_data(self._stream, self._unsent)
        self._unsent = self._unsent[sent:] or None
        if self._unsent:
            connection.blocked[self] = None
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

    def end_watch(self, last_reply: bytes) -> None:
        if not self._message:
            self._connection.send_data(self._stream, _framed(last_reply))
            self.end()

    def forget(self) -> None:
        self._connection.calls.pop(self._stream, None)
        self._connection.blocked.pop(self, None)
        self._connection.watches.discard(self)
        if self._message:
            self._message.close()
        self._message = self._unsent = None

    def _await_message(self) -> None:
        self._message, self._missing = _Message(self, self._connection), None
        self._is_answering = False
        self._message.begin()

    def _read(self) -> None:
        if not (message := self._message):
            return
        if self._missing is None and len(self._unread) >= _PREFIX.size:
            self._is_compressed, self._missing = _PREFIX.unpack_from(self._unread)
            self._unread = self._unread[_PREFIX.size :]
            if self._missing > (most := self.method.max_bytes):
                raise too_large(f"A request may have {most:,} bytes. Send it in parts.")
        if self._missing is not None:
            block, self._unread = self._unread[: self._missing], self._unread[self._missing :]
            self._missing -= len(block)
            message.receive(block)
        if self._missing == 0:
            self._is_answering = True
            message.answer(self.method.work, self._seconds, is_compressed=self._is_compressed)
        elif self._has_heard_all:
            if not self.method.streams_requests or self._unread or self._missing:
                raise invalid_argument("The call ended before its message did.")
            self.end()

    def _trailers(self, error: StatusError | None) -> bytes:
        if error is None and self._has_sent_headers:
            return _ENCODED_OK
        status = _OK
        if error:
            message = quote(error.details, _UNESCAPED, errors="replace")
            status = {"grpc-status": str(error.code.value[0]), "grpc-message": message}
        return encode_headers(status if self._has_sent_headers else _HEADERS | status)

    def _go_on(self) -> None:
        if self._stream in self._connection.calls:
            try:
                self._await_message()
                self._read()
            except StatusError as error:
                self.refuse(error)


def _framed(reply: bytes) -> memoryview:
    return memoryview(_PREFIX.pack(False, len(reply)) + reply)
