"""Clients that cost almost nothing, so that a server's limit shows even on the same two cores."""

import json
import selectors
import socket
import struct
import time
from collections.abc import Iterator
from itertools import cycle

from re2_keras.export.messages import PREDICT_METHOD, encode_request
from re2_serving.server.http2 import encode_headers

Pair = tuple[str, str]

_DATA, _HEADERS, _SETTINGS, _PING, _WINDOW_UPDATE = 0, 1, 4, 6, 8
_END_STREAM = _ACKNOWLEDGES = 1
_END_HEADERS = 4


class Http:
    def __init__(self, address: str) -> None:
        host, port = address.split(":")
        self.socket, self._unread = socket.create_connection((host, int(port))), b""
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @staticmethod
    def encode(pair: Pair) -> bytes:
        body = json.dumps({"instances": [{"text_a": pair[0], "text_b": pair[1]}]})
        head = f"POST /v1/models/re2:predict HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}"
        return f"{head}\r\n\r\n{body}".encode()

    def ask(self, request: bytes) -> None:
        self.socket.sendall(request)

    def is_answered(self) -> bool:
        self._unread += self._receive()
        if not self._unread.rstrip().endswith(b"}"):
            return False
        reply, self._unread = self._unread, b""
        if not reply.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"The server answered {reply!r}")
        return True

    def _receive(self) -> bytes:
        if not (data := self.socket.recv(2**16)):
            raise ConnectionResetError
        return data


class Grpc(Http):
    _HEADERS = encode_headers(
        {":method": "POST", ":scheme": "http", ":authority": "x", ":path": PREDICT_METHOD}
        | {"content-type": "application/grpc", "te": "trailers"}
    )

    def __init__(self, address: str) -> None:
        super().__init__(address)
        self._stream, self._has_message = -1, False
        opening = _frame(_SETTINGS, 0, 0) + _frame(_WINDOW_UPDATE, 0, 0, struct.pack(">I", 2**30))
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + opening)

    @staticmethod
    def encode(pair: Pair) -> bytes:
        inputs = {"text_a": [pair[0].encode()], "text_b": [pair[1].encode()]}
        message = encode_request(inputs, name="re2", signature="").SerializeToString()
        return struct.pack(">?I", False, len(message)) + message

    def ask(self, request: bytes) -> None:
        self._stream, self._has_message = self._stream + 2, False
        headers = _frame(_HEADERS, _END_HEADERS, self._stream, self._HEADERS)
        self.socket.sendall(headers + _frame(_DATA, _END_STREAM, self._stream, request))

    def is_answered(self) -> bool:
        has_ended = False
        for kind, flags, payload in self._frames():
            if kind in (_SETTINGS, _PING) and not flags & _ACKNOWLEDGES:
                self.socket.sendall(_frame(kind, _ACKNOWLEDGES, 0, payload * (kind == _PING)))
            self._has_message |= kind == _DATA and b"score" in payload
            has_ended |= kind == _HEADERS and bool(flags & _END_STREAM)
        if has_ended and not self._has_message:
            raise RuntimeError("The server refused a call.")
        return has_ended

    def _frames(self) -> Iterator[tuple[int, int, bytes]]:
        self._unread += self._receive()
        while len(data := self._unread) >= (end := 9 + int.from_bytes(data[:3])):
            self._unread = data[end:]
            yield data[3], data[4], data[9:end]


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def latencies_of(
    kind: type[Http], address: str, pairs: list[Pair], clients: int, seconds: float
) -> list[float]:
    """In ms. Each client sends its next pair when it has an answer."""
    requests, latencies = cycle(list(map(kind.encode, pairs))), []
    end, asked_at = time.perf_counter() + seconds, {}
    with selectors.DefaultSelector() as selector:
        for client in (kind(address) for _ in range(clients)):
            selector.register(client.socket, selectors.EVENT_READ, client)
            asked_at[client] = time.perf_counter()
            client.ask(next(requests))
        while selector.get_map():
            for client in (key.data for key, _ in selector.select() if key.data.is_answered()):
                now = time.perf_counter()
                latencies.append(1000 * (now - asked_at[client]))
                asked_at[client] = now
                if now < end:
                    client.ask(next(requests))
                else:
                    selector.unregister(client.socket)
                    client.socket.close()
    return latencies
