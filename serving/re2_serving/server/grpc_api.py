"""The services over gRPC, with the standard health check and reflection, as TF Serving has them."""

import asyncio
from collections.abc import Callable
from typing import Any

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_reflection.v1alpha import reflection
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest

from re2_serving import limits
from re2_serving.server import protocol
from re2_serving.server.admission import Admission, Work
from re2_serving.server.bodies import parse_message
from re2_serving.server.grpc_calls import Connection, Method
from re2_serving.server.services import Services
from re2_serving.server.status import Caller, StatusError, not_found

_HEALTH = "grpc.health.v1.Health"
_PREDICTION, _MODELS = (service.full_name for service in protocol.SERVICES)
_CHECKED = {"", _PREDICTION, _MODELS, *(service.name for service in protocol.SERVICES)}
_READ_BYTES = 2**16
# Also of the questions that a client sends ahead of their answers.
_REFLECTION_BYTES = 2**14


class GrpcApi:
    def __init__(self, services: Services, admission: Admission) -> None:
        self._access, self._admission = services.access, admission
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._connections: set[Connection] = set()
        mirror = reflection.ReflectionServicer([_PREDICTION, _MODELS, _HEALTH], protocol.POOL)
        self._health_checks = {
            f"/{_HEALTH}/Check": Method(_work(HealthCheckRequest, _check_health), is_probe=True),
            f"/{_HEALTH}/Watch": Method(
                _work(HealthCheckRequest, _watch_health), is_probe=True, watches=True
            ),
        }
        self._methods = {
            f"/{_PREDICTION}/Predict": Method(
                _work(protocol.PredictRequest, services.predict),
                "predict",
                max_bytes=limits.MAX_REQUEST_BYTES,
            ),
            f"/{_PREDICTION}/GetModelMetadata": Method(
                _work(protocol.GetModelMetadataRequest, lambda asked, _: services.metadata(asked)),
                "metadata",
            ),
            f"/{_MODELS}/GetModelStatus": Method(
                _work(protocol.GetModelStatusRequest, lambda asked, _: services.status(asked)),
                "status",
            ),
            f"/{reflection.SERVICE_NAME}/ServerReflectionInfo": Method(
                _work(
                    ServerReflectionRequest,
                    lambda asked, _: next(mirror.ServerReflectionInfo([asked], None)),
                ),
                max_bytes=_REFLECTION_BYTES,
                streams_requests=True,
            ),
        }

    def connect(self) -> asyncio.BaseProtocol:
        return Connection(self._admission, self._find, self._buffer, self._connections)

    def begin_to_stop(self) -> None:
        not_serving = HealthCheckResponse(status="NOT_SERVING").SerializeToString()
        for connection in list(self._connections):
            connection.begin_to_stop(not_serving)

    def _find(self, path: bytes, authorization: bytes) -> Method:
        name = path.decode(errors="replace")
        if method := self._health_checks.get(name):
            return method
        self._access.check_key(authorization)
        if method := self._methods.get(name):
            return method
        raise StatusError(grpc.StatusCode.UNIMPLEMENTED, f"There is no method {name}.")


def _work(request_type: Any, answer: Callable[[Any, Caller], Any]) -> Work:
    return lambda body, caller: answer(
        parse_message(request_type, body), caller
    ).SerializeToString()


def _check_health(request: Any, _: Caller) -> Any:
    if request.service not in _CHECKED:
        raise not_found("There is no such service.")
    return HealthCheckResponse(status="SERVING")


def _watch_health(request: Any, _: Caller) -> Any:
    is_known = request.service in _CHECKED
    return HealthCheckResponse(status="SERVING" if is_known else "SERVICE_UNKNOWN")
