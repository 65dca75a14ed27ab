"""The services over gRPC, with the standard health check and reflection, as TF Serving has them."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc

from re2_serving.server.servable import Caller, StatusError
from re2_serving.server.services import Services
from re2_serving.startup import MAX_REQUEST_BYTES, cannot_listen, join_host_port

_SERVICES = ("PredictionService", "ModelService")
# For health checks and refusals, while every other thread holds a prediction.
_SPARE_THREADS = 32
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or two servers would share a port, each getting some of the calls
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
]


class GrpcApi:
    def __init__(self, services: Services, host: str, port: int, *, predictions: int) -> None:
        threads = predictions + _SPARE_THREADS
        self._server = grpc.server(
            ThreadPoolExecutor(threads), options=_OPTIONS, maximum_concurrent_rpcs=threads
        )
        servicer, self._health = _Servicer(services), health.HealthServicer()
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(servicer, self._server)
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(servicer, self._server)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        for service in _SERVICES:
            self._health.set(service, health_pb2.HealthCheckResponse.SERVING)
        listed = [*(f"tensorflow.serving.{service}" for service in _SERVICES), health.SERVICE_NAME]
        _register_descriptors()
        reflection.enable_server_reflection(listed, self._server)
        try:
            port = self._server.add_insecure_port(join_host_port(host, port))
        except RuntimeError:
            raise cannot_listen(host, port, "the port is in use or not allowed") from None
        self.address = join_host_port(host, port)
        self._server.start()

    def begin_to_stop(self, grace_seconds: float) -> threading.Event:
        self._health.enter_graceful_shutdown()
        return self._server.stop(grace_seconds)


class _Servicer(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    def __init__(self, services: Services) -> None:
        self._services = services

    def Predict(self, request: Any, context: grpc.ServicerContext) -> Any:
        caller = Caller(min(context.time_remaining(), threading.TIMEOUT_MAX / 2))
        if not context.add_callback(caller.cancel):
            caller.cancel()
        return _answer(context, self._services.predict, request, caller)

    def GetModelMetadata(self, request: Any, context: grpc.ServicerContext) -> Any:
        return _answer(context, self._services.metadata, request)

    def GetModelStatus(self, request: Any, context: grpc.ServicerContext) -> Any:
        return _answer(context, self._services.status, request)


def _register_descriptors() -> None:
    """For reflection: the stubs do not import the modules that describe their services."""
    for module in ("prediction_service_pb2", "model_service_pb2"):
        # Under a new protobuf, such a module fails only after it has registered its file.
        with suppress(AttributeError):
            import_module(f"tensorflow_serving.apis.{module}")


def _answer(context: grpc.ServicerContext, call: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return call(*arguments)
    except StatusError as error:
        context.abort(error.code, error.details)
