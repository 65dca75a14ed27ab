"""Callers that can stop halfway, as those on a bad link or in a debugger do."""

import json
import socket
import struct
from http.client import HTTPResponse
from urllib.parse import unquote

from h2 import events
from h2.connection import H2Connection
from h2.settings import SettingCodes

from re2_keras.export.messages import PREDICT_METHOD, encode_request


def message(signature="serving_default", **inputs):
    return encode_request(inputs, name="re2", signature=signature).SerializeToString()


def framed(data, size=None):
    return struct.pack(">?I", False, len(data) if size is None else size) + data


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


class Peer:
    def __init__(self, address):
        self.socket = socket.socket()
        self.socket.settimeout(60)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**14)
        host, port = address.split(":")
        self.socket.connect((host, int(port)))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()


class HttpPeer(Peer):
    def post(self, path, body, size=None, more=""):
        """With `size`, `body` is only the start."""
        head = (
            f"POST {path} HTTP/1.1\r\nHost: x\r\n{more}Content-Length: {size or len(body)}\r\n\r\n"
        )
        self.socket.sendall(head.encode())
        self.socket.sendall(body)
        return self

    def outcome(self):
        with HTTPResponse(self.socket) as response:
            response.begin()
            return response.status, json.load(response)


class GrpcPeer(Peer):
    """It makes no room for a reply beyond `window` bytes until `outcome` is called."""

    def __init__(self, address, window=2**16):
        super().__init__(address)
        self._http2, self._ends, self._replies, self._unacknowledged = H2Connection(), {}, {}, []
        self._http2.initiate_connection()
        self._http2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: window})
        self._http2.increment_flow_control_window(window)
        self._flush()

    def call(self, data=b"", *, end=False, path=PREDICT_METHOD, headers=(), priority=None):
        stream = self._http2.get_next_available_stream_id()
        pseudo = {":method": "POST", ":scheme": "http", ":authority": "x", ":path": path}
        self._http2.send_headers(stream, [*pseudo.items(), *headers], priority_weight=priority)
        self.send(stream, data, end=end)
        return stream

    def send(self, stream, data, *, end=False):
        rest = memoryview(data)
        while rest and stream not in self._ends:
            if size := min(self._http2.local_flow_control_window(stream), 2**14):
                self._http2.send_data(stream, bytes(rest[:size]))
                rest = rest[size:]
                self._flush()
            else:
                self._read()
        if end and stream not in self._ends:
            self._http2.end_stream(stream)
        self._flush()

    def outcome(self, stream):
        """The status, its message, and the reply. A stream that was reset has no status."""
        while stream not in self._ends:
            while self._unacknowledged:
                self._http2.acknowledge_received_data(*self._unacknowledged.pop())
            self._flush()
            self._read()
        end = self._ends[stream]
        status = int(end[b"grpc-status"]) if end else None
        return status, unquote(end.get(b"grpc-message", b"")), self._replies.get(stream, b"")[5:]

    def trailers(self, stream):
        self.outcome(stream)
        return self._ends[stream]

    def _flush(self):
        self.socket.sendall(self._http2.data_to_send())

    def _read(self):
        if not (data := self.socket.recv(2**16)):
            raise ConnectionResetError
        for event in self._http2.receive_data(data):
            if isinstance(event, events.DataReceived):
                self._replies.setdefault(event.stream_id, bytearray()).extend(event.data)
                self._unacknowledged.append((event.flow_controlled_length, event.stream_id))
            elif isinstance(event, events.StreamReset):
                self._ends.setdefault(event.stream_id, {})
            elif getattr(event, "stream_ended", None):
                self._ends[event.stream_id] = dict(event.headers)
