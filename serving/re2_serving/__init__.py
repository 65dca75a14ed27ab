"""A gRPC client that needs no TensorFlow, and the servers behind `re2 serve`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from re2_keras.errors import ServerError
from re2_serving.extra import require_client_packages

if TYPE_CHECKING:
    from re2_serving.client.client import AsyncClient, Client

__all__ = ["AsyncClient", "Client", "ServerError"]


def __getattr__(name: str) -> Any:
    if name not in ("AsyncClient", "Client"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_client_packages()
    return getattr(import_module(f"{__name__}.client.client"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
