"""HTTP/2 frame by frame, without a socket, so that reads and turns of the loop can be counted."""

import asyncio
import struct
from unittest.mock import Mock, create_autospec

import pytest

from re2_serving.server import http2
from tests.serving.peers import frame

RESET, GO_AWAY = 3, 7
BLOCK = http2.encode_headers({":path": "/a"})


class Connection(http2.Http2Connection):
    on_request = on_data = on_reset = on_room = None

    def __init__(self):
        super().__init__(memoryview(bytearray(2**16)))
        self.on_request, self.on_room = Mock(), Mock()
        self.transport = create_autospec(asyncio.Transport, instance=True)
        self.transport.is_closing.return_value = False
        self.connection_made(self.transport)
        self.hear(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")

    def hear(self, data):
        self.get_buffer(-1)[: len(data)] = data
        self.buffer_updated(len(data))

    def sent(self, kind):
        data, payloads = b"".join(call.args[0] for call in self.transport.write.mock_calls), []
        while data:
            end = 9 + int.from_bytes(data[:3])
            payloads += [data[9:end]] * (data[3] == kind)
            data = data[end:]
        return payloads


@pytest.fixture
def connection(monkeypatch):
    monkeypatch.setattr(http2, "_TURN_SECONDS", 600)
    return Connection()


def headers(stream):
    return frame(1, 4, stream, BLOCK)


def widen(stream):
    return frame(8, 0, stream, struct.pack(">I", 1))


def set_window(size):
    return frame(4, 0, 0, struct.pack(">HI", 4, size))


def test_a_read_wakes_once_and_only_the_streams_that_gained_room(connection):
    connection.hear(set_window(0) + headers(1) + headers(3) + widen(0) * 99)
    connection.hear(widen(3) * 99)
    assert (connection.room_on(1), connection.room_on(3)) == (0, 99)
    connection.hear(b"".join(map(set_window, range(10**6, 10**6 + 99))))
    connection.send_data(1, memoryview(bytes(10**5)))
    connection.hear(widen(0) * 99)
    assert [call.args for call in connection.on_room.mock_calls] == [({3},), (None,), (None,)]


def test_frames_for_which_a_turn_has_no_time_wait_for_the_next(connection, monkeypatch):
    async def take_turns():
        connection.hear(headers(1) + headers(3) + headers(5))
        connection.transport.pause_reading.assert_called()
        for count in (1, 2):
            assert connection.on_request.call_count == count
            connection.transport.resume_reading.assert_not_called()
            await asyncio.sleep(0)
        assert connection.on_request.call_count == 3
        connection.transport.resume_reading.assert_called_once()

    monkeypatch.setattr(http2, "_TURN_SECONDS", -1)
    asyncio.run(take_turns())


def test_headers_may_go_on_in_further_frames(connection):
    connection.hear(frame(1, 0, 1, BLOCK[:2]) + frame(9, 0, 1) + frame(9, 4, 1, BLOCK[2:]))
    connection.on_request.assert_called_once_with(1, {b":path": b"/a"})


def test_no_stream_is_taken_after_going_away(connection):
    connection.hear(headers(1))
    connection.go_away("")
    connection.hear(headers(3))
    connection.hang_up("")
    assert connection.sent(GO_AWAY) == [struct.pack(">II", 1, 0)] * 2
    assert connection.sent(RESET) == [struct.pack(">I", http2.REFUSED_STREAM)]
    assert connection.on_request.call_count == 1


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (frame(0, 0, 1, bytes(2**14 + 1)), b"A frame may have"),
        (frame(1, 0, 1, bytes(2**14)) + frame(9, 4, 1, b"a"), b"headers may have"),
        (frame(1, 4, 1, b"\x82" * 999), b"headers may have"),
        (frame(1, 4, 1, b"\xff" * 9999 + b"\1"), b"HPACK"),
        (frame(9, 4, 1), b"CONTINUATION"),
        (headers(2), b"odd"),
        (frame(1, 8, 1, b"\x09"), b"padding"),
        (frame(8, 0, 0, b"a"), b"wrong length"),
    ],
    ids=lambda data: f"{data!s:.20}",
)
def test_a_violation_is_told_its_cause(connection, data, cause):
    connection.hear(data)
    assert cause in connection.sent(GO_AWAY)[0]
    connection.transport.abort.assert_called_once()
