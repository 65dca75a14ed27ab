"""Which route a request is for, and how each dialect words an error."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from prometheus_client.exposition import choose_encoder

from re2_keras.data.pair import as_utf8
from re2_keras.export.messages import model_spec
from re2_serving import limits
from re2_serving.server import protocol
from re2_serving.server.admission import Endpoint
from re2_serving.server.bodies import dump_json, parse_json
from re2_serving.server.routes.embeddings import embed, openai_embeddings
from re2_serving.server.routes.info import info
from re2_serving.server.routes.page import read_page
from re2_serving.server.routes.predict_json import predict
from re2_serving.server.routes.rerank import rerank
from re2_serving.server.routes.search import search
from re2_serving.server.services import Services
from re2_serving.server.status import Caller, StatusError

_MODEL_PATH = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<verb>|/metadata|:predict)"
)
_METRICS = ("GET", "/metrics")
_JSON = {"Content-Type": "application/json"}
_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.UNIMPLEMENTED: 405,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}

_Failure = tuple[int, bytes]


def _as_tf_serving(error: StatusError) -> _Failure:
    return _HTTP_STATUS.get(error.code, 500), dump_json({"error": error.details})


def _plainly(error: StatusError) -> _Failure:
    return _status_not_to_retry(error, 413), dump_json({"error": error.details})


def _as_rerankers(error: StatusError) -> _Failure:
    # Cohere's clients read `message`, Jina's `detail`, and the others `error`.
    document = dict.fromkeys(["error", "message", "detail"], error.details)
    return _status_not_to_retry(error, 413), dump_json(document)


def _as_openai(error: StatusError) -> _Failure:
    status = _status_not_to_retry(error, 400)
    kind = "invalid_request_error" if status < 500 else "server_error"
    fault = {"message": error.details, "type": kind, "param": None, "code": None}
    return status, dump_json({"error": fault})


def _status_not_to_retry(error: StatusError, if_too_large: int) -> int:
    """After a 429, these clients would send a body that is too large again."""
    is_too_large = error.code is StatusCode.RESOURCE_EXHAUSTED
    return if_too_large if is_too_large else _HTTP_STATUS.get(error.code, 500)


@dataclass(frozen=True)
class Route(Endpoint):
    """One of HTTP's.

    Attributes:
        describe: Gives an error's status and body.
        is_public: Whether it is answered without the key.
        allowed: The methods that the path takes, if the request has another.
    """

    describe: Callable[[StatusError], _Failure] = _plainly
    headers: Mapping[str, str] = field(default_factory=lambda: _JSON)
    is_public: bool = False
    allowed: str = ""


class Routes:
    def __init__(self, services: Services) -> None:
        self._services, (page, page_headers) = services, read_page()
        reranking = _posted(partial(rerank, services), "rerank", _as_rerankers)
        embeddings = _posted(partial(openai_embeddings, services), "embed", _as_openai)
        self._model_route = lru_cache(maxsize=64)(self._find_model_route)
        self._routes = {
            ("GET", "/"): Route(lambda *_: page, headers=page_headers, is_public=True),
            ("GET", "/health"): Route(lambda *_: b"{}", is_public=True, is_probe=True),
            ("GET", "/info"): Route(lambda *_: dump_json(info(services)), "info"),
            ("POST", "/rerank"): reranking,
            ("POST", "/v1/rerank"): reranking,
            ("POST", "/v2/rerank"): reranking,
            ("POST", "/embed"): _posted(partial(embed, services), "embed", _as_rerankers),
            ("POST", "/embeddings"): embeddings,
            ("POST", "/v1/embeddings"): embeddings,
            ("POST", "/search"): _posted(partial(search, services), "search", _plainly),
        }

    def find(self, method: str, path: str, headers: Mapping[str, str]) -> Route:
        """There is always one, so that a caller without the key cannot tell which exist."""
        method = "GET" if method == "HEAD" else method
        if route := self._routes.get((method, path)):
            return route
        if (method, path) == _METRICS:
            encode, kind = choose_encoder(headers.get("Accept", ""))
            registry = self._services.metrics.registry
            return Route(lambda *_: encode(registry), headers={"Content-Type": kind}, is_probe=True)
        return self._model_route(method, path)

    def _find_model_route(self, method: str, path: str) -> Route:
        if parts := _MODEL_PATH.fullmatch(path):
            match method, parts["verb"]:
                case "POST", ":predict":
                    answer = partial(predict, self._services, _spec(parts))
                    return _posted(answer, "predict", _as_tf_serving)
                case "GET", "":
                    return Route(lambda *_: self._status(_spec(parts)), "status")
                case "GET", "/metadata":
                    return Route(lambda *_: self._metadata(_spec(parts)), "metadata")
        return self._refusal(method, path)

    def _status(self, spec: Any) -> bytes:
        asked = protocol.GetModelStatusRequest(model_spec=spec)
        return dump_json(_as_json(self._services.status(asked)))

    def _metadata(self, spec: Any) -> bytes:
        asked = protocol.GetModelMetadataRequest(model_spec=spec, metadata_field=["signature_def"])
        document = _as_json(self._services.metadata(asked))
        del document["metadata"]["signature_def"]["@type"]
        return dump_json(document)

    def _refusal(self, method: str, path: str) -> Route:
        allowed = next((verb for verb, at in [*self._routes, _METRICS] if at == path), "")
        if allowed:
            code, message = StatusCode.UNIMPLEMENTED, f"{path} takes {allowed}, not {method}."
        else:
            is_tf_servings = path.startswith("/v1/models/")
            code = StatusCode.INVALID_ARGUMENT if is_tf_servings else StatusCode.NOT_FOUND
            message = (
                f"There is no route for {method} {path:.200}. Try GET /info, POST /rerank, or "
                f"POST /v1/models/{self._services.name}:predict."
            )

        def refuse(*_: object) -> bytes:
            raise StatusError(code, message)

        # Whoever mistypes a path must hear of that, and not of the body's size.
        most = limits.MAX_REQUEST_BYTES
        return Route(refuse, max_bytes=most, allowed=allowed.replace("GET", "GET, HEAD"))


def _posted(
    answer: Callable[[Any, Caller], Any], name: str, describe: Callable[[StatusError], _Failure]
) -> Route:
    def work(body: bytearray, caller: Caller) -> bytes:
        return dump_json(answer(parse_json(body), caller))

    return Route(work, name, describe, max_bytes=limits.MAX_REQUEST_BYTES)


def _spec(parts: re.Match[str]) -> Any:
    name, version, label = parts.group("name", "version", "label")
    name, label = (text and as_utf8(text).decode() for text in (name, label))
    return protocol.ModelSpec(**model_spec(name, int(version) if version else None, label))


def _as_json(message: Any) -> dict[str, Any]:
    return MessageToDict(
        message, True, preserving_proto_field_name=True, descriptor_pool=protocol.POOL
    )
