"""Turns a failed call into a sentence with the cause and the way out."""

import re

import grpc

from re2_core.errors import ServerError

# What TF Serving's batch queue, the embedded server's, and gRPC itself say when they are full.
_OVERLOAD = re.compile("queue.* is full|Concurrent RPC limit|Server Threadpool Exhausted")
# TF Serving fails a whole batch if one caller sent another rank.
_MIXED_BATCH = "from different tasks have different shapes"
_TLS_FAILURE = re.compile("ssl|tls|handshake|certificate|peer name", re.IGNORECASE)


def is_passing(error: grpc.RpcError) -> bool:
    """Whether the same request may well succeed in a moment."""
    is_neighbours_fault = _MIXED_BATCH in (error.details() or "")
    return error.code() == grpc.StatusCode.UNAVAILABLE or _is_overload(error) or is_neighbours_fault


def _is_overload(error: grpc.RpcError) -> bool:
    codes = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED)
    return error.code() in codes and _OVERLOAD.search(error.details() or "") is not None


def explain_failure(
    error: grpc.RpcError, *, address: str, model: str, timeout: float
) -> ServerError:
    details = (error.details() or "no details").rstrip(".")
    match error.code():
        case _ if _is_overload(error):
            message = (
                f"The server at {address} is overloaded. Send less at once, add servers, or "
                f"allow more retries. It says: {details}."
            )
        case grpc.StatusCode.UNAVAILABLE if _TLS_FAILURE.search(details.replace(address, "")):
            message = (
                f"TLS with {address} failed. Check that it uses TLS, and that its certificate is "
                f"for that name and from an authority that you trust. gRPC says: {details}."
            )
        case grpc.StatusCode.UNAUTHENTICATED | grpc.StatusCode.PERMISSION_DENIED:
            message = (
                f"The server at {address} did not let the request in. Check the credentials in "
                f"the metadata. It says: {details}."
            )
        case grpc.StatusCode.INVALID_ARGUMENT if "label" in details:
            message = f"The server at {address} has no model named {model}. It says: {details}."
        case grpc.StatusCode.UNAVAILABLE:
            message = (
                f"Cannot reach a server at {address}. Start one with `re2 serve BASE_DIR`, "
                "or check the address, that the port is for gRPC and not REST, and whether it "
                f"needs TLS. gRPC says: {details}."
            )
        case grpc.StatusCode.DEADLINE_EXCEEDED:
            message = (
                f"The server at {address} did not answer within {round(timeout, 2):g} s. "
                "Check that it is running and not overloaded, or raise the timeout or deadline."
            )
        case grpc.StatusCode.NOT_FOUND:
            message = (
                f"The server at {address} has no model named {model} ready. "
                f"Check its versions, and the name that it was started with (--name). "
                f"It says: {details}."
            )
        case grpc.StatusCode.UNIMPLEMENTED:
            message = (
                f"The server at {address} does not speak TF Serving's protocol. "
                f"Check the address. It says: {details}."
            )
        case grpc.StatusCode.RESOURCE_EXHAUSTED:
            message = (
                f"The request was too much for the server at {address}. "
                f"Shorten the longest texts, or try again later. It says: {details}."
            )
        case grpc.StatusCode.CANCELLED:
            message = f"The call to {address} was cancelled, as when its client is closed."
        case code:
            message = (
                f"The server at {address} failed the request with {code.name}. Check that "
                f"{model} comes from `re2 export` or `re2 pipeline run`. It says: {details}."
            )
    return ServerError(message, error.code().name)
