"""Opens the connection to a server, and says in a sentence why a call failed."""

import ipaddress
import re
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import grpc

from re2_keras.errors import ServerError, UsageError
from re2_keras.utils.files import PathLike
from re2_serving.api_key import KEY_VARIABLE

Tls: TypeAlias = bool | PathLike | grpc.ChannelCredentials

_HOST_AND_PORT = re.compile(r"(?:dns:///)?(?P<host>\[[^\]]+\]|[^\s:/]+):(?P<port>[0-9]{1,5})")
# What TF Serving's batch queue, the embedded server's, and gRPC itself say when they are full.
_OVERLOAD = re.compile("queue.* is full|Concurrent RPC limit|Server Threadpool Exhausted")
# Ours, and gRPC's.
_TOO_LARGE = re.compile("may have [0-9,]+ bytes|larger than max")
# TF Serving fails a whole batch if one caller sent another rank.
_MIXED_BATCH = "from different tasks have different shapes"
# Ours, and TF Serving's.
_NO_EXPLAIN = re.compile(r"""signature( key| name:)? ['"]explain['"]""")
_NO_FILTER = re.compile(r"""signature( key| name:)? ['"]search_where['"]""")
_NO_SEARCH = re.compile(r"""signature( key| name:)? ['"]search(_top_k)?['"]""")
_TLS_FAILURE = re.compile("ssl|tls|handshake|certificate|peer name", re.IGNORECASE)


def open_channel(api: ModuleType, address: str, credentials: grpc.ChannelCredentials | None) -> Any:
    """`api` is `grpc` or `grpc.aio`."""
    if credentials is None:
        return api.insecure_channel(address, channel_options(address))
    return api.secure_channel(address, credentials, channel_options(address))


def credentials_for(tls: Tls) -> grpc.ChannelCredentials | None:
    if isinstance(tls, grpc.ChannelCredentials):
        return tls
    if isinstance(tls, bool):
        return grpc.ssl_channel_credentials() if tls else None
    try:
        authorities = Path(tls).read_bytes()
    except (OSError, TypeError) as error:
        raise UsageError(f"Cannot read the certificate authority's file: {error}.") from None
    if b"-----BEGIN CERTIFICATE-----" not in authorities:
        raise UsageError(f"{tls} holds no certificate. Name the authority's PEM file.")
    return grpc.ssl_channel_credentials(authorities)


def channel_options(address: str) -> list[tuple[str, int | str]]:
    return [
        ("grpc.enable_http_proxy", int(not _is_this_machine(address))),
        # A headless Service's name has an address for each pod.
        ("grpc.lb_policy_name", "round_robin" if str(address).startswith("dns:") else "pick_first"),
        ("grpc.max_receive_message_length", -1),
        # Left alone, gRPC waits up to two minutes to notice that a server is back, and makes
        # a new channel share the wait of an older one.
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.use_local_subchannel_pool", 1),
        # Despite its name, this is how long one attempt to connect may take.
        ("grpc.min_reconnect_backoff_ms", 5000),
    ]


def _is_this_machine(address: str) -> bool:
    if str(address).startswith("unix:"):
        return True
    host = _host_of(address)
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".lower().rstrip(".").endswith(".localhost")
    ip = getattr(ip, "ipv4_mapped", None) or ip
    return ip.is_loopback or ip.is_unspecified


def _host_of(address: str) -> str:
    parts = _HOST_AND_PORT.fullmatch(str(address))
    if parts is None or not 0 < int(parts["port"]) < 2**16:
        raise UsageError(
            f"The address must be HOST:PORT, such as localhost:8500, but it is {address!r}."
        )
    return parts["host"].strip("[]")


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
                f"The server at {address} did not let the request in. Check {KEY_VARIABLE}, or "
                f"the credentials in the metadata. It says: {details}."
            )
        case _ if _NO_EXPLAIN.search(details):
            message = (
                f"The model {model} at {address} has no `explain` signature. A model without an "
                "`Alignment` layer is exported without one, since there is nothing to show."
            )
        case _ if _NO_FILTER.search(details):
            message = (
                f"The model {model} at {address} cannot filter. Serve an index that has fields, "
                "and not its export: `re2 serve INDEX`."
            )
        case _ if _NO_SEARCH.search(details):
            message = (
                f"The model {model} at {address} has no entries to search. Serve an index, from "
                "`re2 index` or from `re2 pipeline run` on an FAQ."
            )
        case grpc.StatusCode.INVALID_ARGUMENT if "label" in details:
            message = f"The server at {address} has no model named {model}. It says: {details}."
        case grpc.StatusCode.UNAVAILABLE:
            message = (
                f"Cannot reach a server at {address}. Start one with `re2 serve MODEL`, "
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
        case grpc.StatusCode.RESOURCE_EXHAUSTED if _TOO_LARGE.search(details):
            message = (
                f"The request is too large for the server at {address}. "
                f"Shorten the longest texts. It says: {details}."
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
