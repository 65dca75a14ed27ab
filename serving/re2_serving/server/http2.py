"""The server's side of an HTTP/2 connection (RFC 9113), as far as gRPC uses it.

grpcio's server reads a whole message, of any size, before Python hears of it, so it can neither
count an upload against a budget nor refuse one at once. And a call costs it, or the h2 package,
several times what a pair costs the engine. The tests hold this against both of those as clients.
"""

import asyncio
import logging
import struct
import time
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import suppress
from typing import cast

import hpack

logging.getLogger("hpack").setLevel(logging.INFO)  # below that it logs each header, the key too

MAX_STREAMS = 1024
NO_ERROR, PROTOCOL_ERROR, REFUSED_STREAM, CANCEL = 0, 1, 7, 8

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
# A frame's length and type, its flags, and its stream.
_HEAD, _NUMBER, _SETTING = struct.Struct(">IBI"), struct.Struct(">I"), struct.Struct(">HI")
_DATA, _HEADERS, _, _RESET, _SETTINGS, _, _PING, _GO_AWAY, _WINDOW_UPDATE, _CONTINUATION = range(10)
_END_STREAM = _ACKNOWLEDGES = 0x1
_END_HEADERS, _PADDED, _HAS_PRIORITY = 0x4, 0x8, 0x20
_SETS_STREAMS, _SETS_WINDOW, _SETS_HEADER_BYTES = 3, 4, 6
_FIRST_WINDOW, _WIDEST_WINDOW = 2**16 - 1, 2**31 - 1
_FRAME_BYTES = 2**14
# As in gRPC's own servers. A block is decoded in one go, and before its key can be checked.
_HEADER_BYTES = 2**14
# After this long on one connection's frames, the rest wait for the event loop's next turn.
_TURN_SECONDS = 0.01
# Each time this much of replies has gone, a ping follows, whose echo shows that it was read.
_RECEIPT_BYTES = 2**14
# What is written is passed to the socket once it is this much, or else after each read.
_WRITE_BYTES = 2**16
_LONG_HEADERS = f"A call's headers may have {_HEADER_BYTES:,} bytes."


def encode_headers(headers: dict[str, str]) -> bytes:
    """They use no table, so the result holds for any connection."""
    encoder = hpack.Encoder()
    encoder.header_table_size = 0
    return encoder.encode([(*header, True) for header in headers.items()], huffman=False)


class _Violation(Exception):
    """Its message goes to the peer."""


class Http2Connection(asyncio.BufferedProtocol, ABC):
    """What arrives is handed on at once, so a peer may send as fast as its socket is read.

    Args:
        buffer: To read into. All connections of one event loop can share it.
    """

    def __init__(self, buffer: memoryview) -> None:
        self._buffer, self._unread, self._has_preface = buffer, b"", False
        self._unwritten, self._is_reading, self._is_writable = bytearray(), False, True
        self._is_behind = self._has_sent_all = False
        # How much may be sent on a new stream, and on all together.
        self._first_window = self._window = _FIRST_WINDOW
        # How much more than on a new one may be sent on each open stream.
        self._credits: dict[int, int] = {}
        # The streams to which the frames of this turn gave room, and whether any other may have.
        self._widened: set[int] = set()
        self._has_widened_all = False
        self._last_stream = self._received_bytes = 0
        self._final_stream: int | None = None  # the last that is answered, once that is announced
        self._bytes_since_ping = self._unanswered_pings = 0
        self._decoder = hpack.Decoder(_HEADER_BYTES)
        # The stream, flags and bytes of headers that go on in the next frame.
        self._open_headers: tuple[int, int, bytes] | None = None
        self._last_headers: tuple[bytes | None, dict[bytes, bytes]] = None, {}

    @abstractmethod
    def on_request(self, stream: int, headers: dict[bytes, bytes]) -> None: ...

    @abstractmethod
    def on_data(self, stream: int, data: bytes, is_last: bool) -> None: ...

    @abstractmethod
    def on_reset(self, stream: int) -> None: ...

    @abstractmethod
    def on_room(self, streams: Collection[int] | None) -> None:
        """`send_data` may now take more on these, or with `None`, on any."""

    def room_on(self, stream: int) -> int:
        return self._is_writable and min(self._window, self._first_window + self._credits[stream])

    def send_headers(self, stream: int, encoded: bytes, *, is_last: bool = False) -> None:
        self._send(_HEADERS, _END_HEADERS | is_last * _END_STREAM, stream, encoded)
        if is_last:
            self._credits.pop(stream, None)

    def send_data(self, stream: int, data: memoryview) -> int:
        """Returns how many bytes the peer and the socket had room for."""
        sent = 0
        while (size := min(len(data) - sent, self.room_on(stream), _FRAME_BYTES)) > 0:
            self._window -= size
            self._credits[stream] -= size
            self._send(_DATA, 0, stream, data[sent : sent + size])
            sent += size
        self._bytes_since_ping += sent
        if self._bytes_since_ping >= _RECEIPT_BYTES and sent == len(data):
            self._bytes_since_ping = 0
            self._unanswered_pings += 1
            self._send(_PING, 0, 0, bytes(8))
        return sent

    def reset(self, stream: int, code: int) -> None:
        self._credits.pop(stream, None)
        self._send(_RESET, 0, stream, _NUMBER.pack(code))

    def go_away(self, reason: str, code: int = NO_ERROR) -> None:
        """Has the peer take its next requests elsewhere. Those that it has begun go on."""
        if self._final_stream is None:
            self._final_stream = self._last_stream
        self._send(_GO_AWAY, 0, 0, struct.pack(">II", self._final_stream, code) + reason.encode())
        self._write()

    def wind_down(self) -> bool:
        """Sends no more, and returns whether the peer has replies left to read.

        The socket must stay open while it has. A closed one would answer the peer's next frame
        with a reset, which loses all that is on its way.
        """
        if not self._has_sent_all:
            self._write()
            self._has_sent_all = True
            with suppress(OSError):  # it has gone
                self._transport.write_eof()
        return self._unanswered_pings > 0 or self._transport.get_write_buffer_size() > 0

    def hang_up(self, reason: str, code: int = NO_ERROR) -> None:
        self.go_away(reason, code)
        self._transport.abort()

    def flush(self) -> None:
        if not self._is_reading:
            self._write()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        settings = {
            _SETS_STREAMS: MAX_STREAMS,
            _SETS_WINDOW: _WIDEST_WINDOW,
            _SETS_HEADER_BYTES: _HEADER_BYTES,
        }
        self._send(_SETTINGS, 0, 0, b"".join(_SETTING.pack(*one) for one in settings.items()))
        self._send(_WINDOW_UPDATE, 0, 0, _NUMBER.pack(_WIDEST_WINDOW - _FIRST_WINDOW))
        self._write()

    def get_buffer(self, size_hint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, size: int) -> None:
        self._unread += self._buffer[:size]
        self._take_turn()

    def pause_writing(self) -> None:
        # A peer that does not read could otherwise ask for replies without end.
        self._is_writable = False
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._is_writable = True
        if not self._is_behind:
            self._transport.resume_reading()
        self.on_room(None)

    def _take_turn(self) -> None:
        self._is_reading, self._is_behind = True, False
        try:
            self._unread = self._read_frames(self._unread)
        except _Violation as violation:
            self.hang_up(str(violation), PROTOCOL_ERROR)
        except struct.error:
            self.hang_up("A frame has the wrong length for its type.", PROTOCOL_ERROR)
        if self._widened or self._has_widened_all:
            streams = None if self._has_widened_all else self._widened
            self._widened, self._has_widened_all = set(), False
            self.on_room(streams)
        self._is_reading = False
        self._write()
        if self._is_behind:
            self._transport.pause_reading()
            asyncio.get_running_loop().call_soon(self._catch_up)

    def _catch_up(self) -> None:
        if not self._transport.is_closing():
            self._take_turn()
            if self._is_writable and not self._is_behind:
                self._transport.resume_reading()

    def _send(self, kind: int, flags: int, stream: int, payload: bytes | memoryview) -> None:
        self._unwritten += _HEAD.pack(len(payload) << 8 | kind, flags, stream)
        self._unwritten += payload
        if len(self._unwritten) >= _WRITE_BYTES:
            self._write()

    def _write(self) -> None:
        data, self._unwritten = self._unwritten, bytearray()
        if data and not (self._has_sent_all or self._transport.is_closing()):
            self._transport.write(data)

    def _read_frames(self, data: bytes) -> bytes:
        """Returns what is left: a part of one, or those for which there was no time."""
        at, end = 0, time.monotonic() + _TURN_SECONDS
        if not self._has_preface:
            if not _PREFACE.startswith(data[: len(_PREFACE)]):
                raise _Violation("This port speaks gRPC, without TLS.")
            if len(data) < len(_PREFACE):
                return data
            self._has_preface, at = True, len(_PREFACE)
        while (start := at + _HEAD.size) <= len(data):
            size_and_kind, flags, stream = _HEAD.unpack_from(data, at)
            if (size := size_and_kind >> 8) > _FRAME_BYTES:
                raise _Violation(f"A frame may have {_FRAME_BYTES:,} bytes.")
            if start + size > len(data):
                break
            at = start + size
            self._read_frame(size_and_kind & 0xFF, flags, stream & 0x7FFFFFFF, data[start:at])
            if at < len(data) and time.monotonic() > end:
                self._is_behind = True
                break
        return data[at:]

    def _read_frame(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        if self._open_headers or kind == _CONTINUATION:
            if not (
                self._open_headers and (kind, stream) == (_CONTINUATION, self._open_headers[0])
            ):
                raise _Violation(
                    "CONTINUATION must follow unfinished headers, and nothing else may."
                )
            _, first_flags, start = self._open_headers
            self._read_headers(stream, first_flags | flags & _END_HEADERS, start + payload)
        elif kind == _DATA:
            self._count_received(len(payload))
            if stream in self._credits:
                self.on_data(stream, _unpadded(payload, flags), bool(flags & _END_STREAM))
        elif kind == _HEADERS:
            block = _unpadded(payload, flags)
            self._read_headers(stream, flags, block[5:] if flags & _HAS_PRIORITY else block)
        elif kind == _WINDOW_UPDATE:
            increment = _NUMBER.unpack(payload)[0] & 0x7FFFFFFF
            if stream in self._credits:
                self._credits[stream] += increment
                self._widened.add(stream)
            elif stream == 0:
                self._has_widened_all |= self._window <= 0
                self._window += increment
        elif kind == _RESET and self._credits.pop(stream, None) is not None:
            self.on_reset(stream)
        elif kind == _PING and flags & _ACKNOWLEDGES:
            self._unanswered_pings -= 1
        elif kind == _PING:
            self._send(_PING, _ACKNOWLEDGES, 0, payload)
        elif kind == _SETTINGS and not flags & _ACKNOWLEDGES:
            # The others are upper limits that what is sent here stays under.
            window = dict(_SETTING.iter_unpack(payload)).get(_SETS_WINDOW, self._first_window)
            self._has_widened_all |= window > self._first_window
            self._first_window = window
            self._send(_SETTINGS, _ACKNOWLEDGES, 0, b"")

    def _read_headers(self, stream: int, flags: int, block: bytes) -> None:
        if len(block) > _HEADER_BYTES:
            raise _Violation(_LONG_HEADERS)
        if stream % 2 == 0:
            raise _Violation("A client's streams must have odd numbers.")
        self._open_headers = None if flags & _END_HEADERS else (stream, flags, block)
        if self._open_headers:
            return
        headers = self._decode(block)  # even if they are not wanted, since they change the table
        if stream > self._last_stream:
            self._last_stream = stream
            if len(self._credits) >= MAX_STREAMS or self._final_stream is not None:
                self.reset(stream, REFUSED_STREAM)
                return
            self._credits[stream] = 0
            self.on_request(stream, headers)
        if flags & _END_STREAM and stream in self._credits:
            self.on_data(stream, b"", True)

    def _decode(self, block: bytes) -> dict[bytes, bytes]:
        """A client repeats its headers, which mean the same for as long as the table stays."""
        if block != self._last_headers[0]:
            table = list(self._decoder.header_table.dynamic_entries)
            try:
                headers = cast(dict[bytes, bytes], dict(self._decoder.decode(block, raw=True)))
            except hpack.OversizedHeaderListError:
                raise _Violation(_LONG_HEADERS) from None
            except (hpack.HPACKError, ValueError):  # the latter, for a number of endless digits
                raise _Violation("The headers are not valid HPACK.") from None
            is_same = table == list(self._decoder.header_table.dynamic_entries)
            self._last_headers = block if is_same else None, headers
        return self._last_headers[1]

    def _count_received(self, size: int) -> None:
        self._received_bytes += size
        if self._received_bytes > _WIDEST_WINDOW // 2:
            self._send(_WINDOW_UPDATE, 0, 0, _NUMBER.pack(self._received_bytes))
            self._received_bytes = 0


def _unpadded(payload: bytes, flags: int) -> bytes:
    if not flags & _PADDED:
        return payload
    if not payload or payload[0] >= len(payload):
        raise _Violation("A frame's padding is longer than the frame.")
    return payload[1 : len(payload) - payload[0]]
