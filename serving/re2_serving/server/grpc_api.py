"""The services over gRPC, with the standard health check and reflection, as TF Serving has them."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from re2_serving.server import protocol
from re2_serving.server.services import Services
from re2_serving.server.status import Caller, StatusError
from re2_serving.startup import MAX_REQUEST_BYTES, cannot_listen, join_host_port

_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or two servers would share a port, each getting some of the calls
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
]


class GrpcApi:
    def __init__(self, services: Services, host: str, port: int, threads: int) -> None:
        self._server = grpc.server(
            ThreadPoolExecutor(threads), options=_OPTIONS, maximum_concurrent_rpcs=threads
        )
        servicer, self._health = _Servicer(services), health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        for service in protocol.SERVICES:
            self._server.add_generic_rpc_handlers([_handler(service, servicer)])
            self._health.set(service.name, health_pb2.HealthCheckResponse.SERVING)
        listed = [*(service.full_name for service in protocol.SERVICES), health.SERVICE_NAME]
        reflection.enable_server_reflection(listed, self._server, protocol.POOL)
        try:
            port = self._server.add_insecure_port(join_host_port(host, port))
        except RuntimeError:
            raise cannot_listen(host, port, "the port is in use or not allowed") from None
        self.address = join_host_port(host, port)
        self._server.start()

    def begin_to_stop(self, grace_seconds: float) -> threading.Event:
        self._health.enter_graceful_shutdown()
        return self._server.stop(grace_seconds)


class _Servicer:
    def __init__(self, services: Services) -> None:
        self._services = services

    def Predict(self, request: Any, context: grpc.ServicerContext) -> Any:
        caller = Caller(min(context.time_remaining(), threading.TIMEOUT_MAX / 2))
        if not context.add_callback(caller.cancel):
            caller.cancel()
        return self._answer("predict", context, self._services.predict, request, caller)

    def GetModelMetadata(self, request: Any, context: grpc.ServicerContext) -> Any:
        return self._answer("metadata", context, self._services.metadata, request)

    def GetModelStatus(self, request: Any, context: grpc.ServicerContext) -> Any:
        return self._answer("status", context, self._services.status, request)

    def _answer(
        self, method: str, context: grpc.ServicerContext, call: Callable[..., Any], *arguments: Any
    ) -> Any:
        try:
            with self._services.metrics.measuring("grpc", method):
                return call(*arguments)
        except StatusError as error:
            context.abort(error.code, error.details)


def _handler(service: Any, servicer: _Servicer) -> grpc.GenericRpcHandler:
    methods = {
        method.name: grpc.unary_unary_rpc_method_handler(
            getattr(servicer, method.name),
            GetMessageClass(method.input_type).FromString,
            GetMessageClass(method.output_type).SerializeToString,
        )
        for method in service.methods
    }
    return grpc.method_handlers_generic_handler(service.full_name, methods)
