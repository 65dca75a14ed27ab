"""TF Serving's REST routes for predictions and status."""

import base64
import json
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any
from urllib.parse import unquote

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from re2_keras.export.messages import model_spec
from re2_serving.server.servable import (
    DEFAULT_SIGNATURE,
    Caller,
    StatusError,
    invalid_argument,
    queue_is_full,
)
from re2_serving.server.services import Services
from re2_serving.startup import (
    MAX_REQUEST_BYTES,
    cannot_listen,
    join_host_port,
)

_MODEL = r"/v1/models/([^/:]+)(?:/versions/([0-9]{1,18})|/labels/([^/:]+))?"
_ROUTES = {"GET": re.compile(_MODEL), "POST": re.compile(f"{_MODEL}:predict")}
_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
_TIMEOUT_SECONDS = 30


class RestApi(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, services: Services, host: str, port: int) -> None:
        self.services = services
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.is_stopping = False
        self.under_way, self.changed = 0, threading.Condition()
        try:
            super().__init__((host.strip("[]"), port), _Handler)
        except OSError as error:
            raise cannot_listen(host, port, error.strerror, "--rest-port") from None
        self.address = join_host_port(host, self.server_address[1])
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's would look the host's name up in the DNS

    def stop(self, grace_seconds: float) -> None:
        self.is_stopping = True
        self.shutdown()
        self.socket.close()
        with self.changed:
            self.changed.wait_for(lambda: not self.under_way, grace_seconds)


class _Handler(BaseHTTPRequestHandler):
    server: RestApi
    protocol_version = "HTTP/1.1"
    timeout = _TIMEOUT_SECONDS
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        with self.server.changed:
            self.server.under_way += 1
        is_late = self.server.is_stopping
        try:
            with self._body() as body:
                self._reply(200, self._answer(body, is_late))
        except StatusError as error:
            self._reply(_HTTP_STATUS.get(error.code, 500), {"error": error.details})
        finally:
            with self.server.changed:
                self.server.under_way -= 1
                self.server.changed.notify_all()

    do_POST = do_GET

    def handle(self) -> None:
        with suppress(ConnectionError):  # a caller that has gone is no fault of the server's
            super().handle()

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def _answer(self, body: bytes, is_late: bool) -> Any:
        if is_late:
            self.close_connection = True
            raise StatusError(StatusCode.UNAVAILABLE, "The server is stopping.")
        if (route := _ROUTES[self.command].fullmatch(self.path.partition("?")[0])) is None:
            raise invalid_argument(f"There is no route for {self.command} {self.path}.")
        name, version, label = route.groups()
        spec = model_spec(
            unquote(name), int(version) if version else None, label and unquote(label)
        )
        services = self.server.services
        if self.command == "GET":
            status = services.status(GetModelStatusRequest(model_spec=spec))
            return MessageToDict(status, True, preserving_proto_field_name=True)
        document = _parse_body(body)
        signature = document.get("signature_name") or DEFAULT_SIGNATURE
        request = PredictRequest(model_spec=spec | {"signature_name": signature})
        names = list(services.find_servable(request.model_spec).signature(signature).inputs)
        _fill_inputs(request, document, names)
        response = services.predict(request, Caller(_TIMEOUT_SECONDS), is_held=True)
        return _response_document(response, in_rows="instances" in document)

    @contextmanager
    def _body(self) -> Iterator[bytes]:
        """A body counts towards the queue's bytes from before it is read."""
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not re.fullmatch("[0-9]{1,18}", length):
            self.close_connection = True
            raise invalid_argument("The request needs a Content-Length.")
        if (size := int(length)) > MAX_REQUEST_BYTES:
            self._discard(size)
            limit = f"A request may have {MAX_REQUEST_BYTES:,} bytes, and this one has {size:,}."
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, limit)
        admission = self.server.services.admission
        if not admission.hold(size):
            self._discard(size)
            raise queue_is_full()
        try:
            yield self.rfile.read(size)
        finally:
            admission.release(size)

    def _discard(self, size: int) -> None:
        # A client that is cut off while it sends would never see the reason.
        self.close_connection, unread = True, min(size, 4 * MAX_REQUEST_BYTES)
        while unread and (block := self.rfile.read(min(unread, 2**20))):
            unread -= len(block)

    def _reply(self, status: int, document: Any) -> None:
        body = json.dumps(document).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)


def _parse_body(body: bytes) -> dict[str, Any]:
    try:
        # TF Serving passes bytes that are not UTF-8 on to the model.
        document = json.loads(body.decode(errors="surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise invalid_argument(f"The body is not JSON: {error}.") from None
    if not isinstance(document, dict) or ("instances" in document) == ("inputs" in document):
        raise invalid_argument("The body must be an object with either `instances` or `inputs`.")
    if not isinstance(name := document.get("signature_name", ""), str) or not name.isascii():
        raise invalid_argument("`signature_name` must be a signature's name.")
    return document


def _fill_inputs(request: Any, document: dict[str, Any], names: list[str]) -> None:
    if "instances" in document:
        columns = _columns_of(document["instances"], names)
    else:
        columns = _named(document["inputs"], names)
    for name in names:
        if not isinstance(texts := columns.get(name), list):
            raise invalid_argument(f"The input {name!r} must be a list of strings.")
        tensor = request.inputs[name]
        tensor.dtype = tf.string.as_datatype_enum
        tensor.tensor_shape.dim.add(size=len(texts))
        tensor.string_val.extend(map(_as_bytes, texts))


def _response_document(response: Any, *, in_rows: bool) -> dict[str, Any]:
    columns = {name: _as_lists(tensor) for name, tensor in response.outputs.items()}
    if len(columns) == 1:
        return {"predictions" if in_rows else "outputs": next(iter(columns.values()))}
    if not in_rows:
        return {"outputs": columns}
    rows = zip(*columns.values(), strict=True)
    return {"predictions": [dict(zip(columns, row, strict=True)) for row in rows]}


def _columns_of(instances: Any, names: list[str]) -> dict[str, list[Any]]:
    if not (isinstance(instances, list) and instances):
        raise invalid_argument("`instances` must be a list, and not an empty one.")
    rows = [_named(instance, names) for instance in instances]
    if any(row.keys() != set(names) for row in rows):
        raise invalid_argument(f"Each instance must have exactly the keys {sorted(names)}.")
    return {name: [row[name] for row in rows] for name in names}


def _named(value: Any, names: list[str]) -> dict[str, Any]:
    """A signature's only input needs no name."""
    return value if isinstance(value, dict) and value.keys() != {"b64"} else {names[0]: value}


def _as_bytes(value: Any) -> bytes:
    try:
        if isinstance(value, dict):
            return base64.b64decode(value["b64"], validate=True)
        return value.encode(errors="surrogateescape")
    except (AttributeError, KeyError, TypeError, ValueError):
        raise invalid_argument(f'{value!a:.60} is neither a string nor {{"b64": ...}}.') from None


def _as_lists(tensor: Any) -> Any:
    values = tf.make_ndarray(tensor)
    return (
        np.vectorize(bytes.decode, [object])(values) if values.dtype == object else values
    ).tolist()
