"""What the server answers over either protocol, and how much work it takes on."""

import math
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from re2_serving.server import protocol
from re2_serving.server.metrics import Metrics
from re2_serving.server.servable import Servable
from re2_serving.server.status import Caller, invalid_argument, not_found, queue_is_full
from re2_serving.server.versions import SingleModel, VersionedModel
from re2_serving.startup import MAX_QUEUED_BYTES

_SIGNATURES_FIELD = "signature_def"


class Admission:
    """Requests run in the order in which they came. Both protocols share one budget of bytes."""

    def __init__(self, workers: int, queue: int) -> None:
        self._free, self._room = workers, queue
        self._waiting: deque[threading.Event] = deque()
        self._bytes = 0
        self._lock = threading.Lock()

    def waiting(self) -> int:
        return len(self._waiting)

    @contextmanager
    def turn(self, size: int, caller: Caller) -> Iterator[None]:
        """Waits for as long as the caller does."""
        ticket = caller.woken
        self._join(ticket, size)
        try:
            while not ticket.wait(caller.seconds_left()):
                pass
            caller.seconds_left()  # raises if a cancellation is what woke it
            yield
        finally:
            self._leave(ticket, size)

    def hold(self, size: int) -> bool:
        """Counts the bytes of an HTTP body, until `release`, if there is room for them."""
        with self._lock:
            # A request for the status has no body, and is answered under any load.
            if size and self._bytes + size > MAX_QUEUED_BYTES:
                return False
            self._bytes += size
            return True

    def release(self, size: int) -> None:
        with self._lock:
            self._bytes -= size

    def _join(self, ticket: threading.Event, size: int) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                ticket.set()
            elif len(self._waiting) < self._room and self._bytes + size <= MAX_QUEUED_BYTES:
                self._waiting.append(ticket)
            else:
                raise queue_is_full()
            self._bytes += size

    def _leave(self, ticket: threading.Event, size: int) -> None:
        with self._lock:
            self._bytes -= size
            if ticket in self._waiting:
                self._waiting.remove(ticket)
            elif self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1


class Services:
    """Each method takes TF Serving's request, and returns its response or raises `StatusError`."""

    def __init__(
        self, name: str, model: SingleModel | VersionedModel, admission: Admission
    ) -> None:
        self.name, self._model, self.admission = name, model, admission
        self.metrics = Metrics(version=lambda: model.current.version, waiting=admission.waiting)

    @contextmanager
    def turn(self, spec: Any, caller: Caller, size: int = 0) -> Iterator[Servable]:
        """`size` is the request's bytes, unless `Admission.hold` has counted them already."""
        self.find_servable(spec)  # a wrong name need not queue to be told so
        with self.admission.turn(size, caller):
            yield self.find_servable(spec)

    def predict(self, request: Any, caller: Caller) -> Any:
        with self.turn(request.model_spec, caller, request.ByteSize()) as servable:
            response = servable.predict(request, caller)
        for tensor in islice(request.inputs.values(), 1):
            self.metrics.count_rows(math.prod(one.size for one in tensor.tensor_shape.dim))
        return response

    def metadata(self, request: Any) -> Any:
        if set(request.metadata_field) != {_SIGNATURES_FIELD}:
            raise invalid_argument(f"metadata_field must be [{_SIGNATURES_FIELD!r}].")
        servable = self.find_servable(request.model_spec)
        response = protocol.GetModelMetadataResponse(
            model_spec={"name": self.name, "version": {"value": servable.version}}
        )
        signatures = protocol.SignatureDefMap(signature_def=servable.signatures)
        response.metadata[_SIGNATURES_FIELD].Pack(signatures)
        return response

    def status(self, request: Any) -> Any:
        if not request.HasField("model_spec"):
            raise invalid_argument("model_spec must name a model.")
        spec = request.model_spec
        self._check_name(spec)
        current, ended = self._model.history()
        versions = sorted([current, *ended], reverse=True)
        if spec.HasField("version"):
            if spec.version.value not in versions:
                raise not_found(f"This server has not seen version {spec.version.value}.")
            versions = [spec.version.value]
        response = protocol.GetModelStatusResponse()
        for version in versions:
            reason = ended.get(version)
            response.model_version_status.add(
                version=version,
                state="AVAILABLE" if version == current else "END",
                status={"error_code": "UNKNOWN", "error_message": reason} if reason else {},
            )
        return response

    def find_servable(self, spec: Any) -> Servable:
        if not spec.name:
            raise invalid_argument("model_spec must name a model.")
        if spec.version_label:
            raise invalid_argument(f"No version has the label {spec.version_label!r}.")
        self._check_name(spec)
        servable = self._model.current
        if spec.HasField("version") and spec.version.value != servable.version:
            raise not_found(f"Version {servable.version} is in service, not {spec.version.value}.")
        return servable

    def _check_name(self, spec: Any) -> None:
        if spec.name != self.name:
            raise not_found(f"The model served here is {self.name!r}, not {spec.name!r}.")
