"""Checks that the `serving` extra is installed, without importing it."""

from importlib.util import find_spec

from re2_keras.errors import MissingPackageError

_CLIENT_PACKAGES = {"grpc": "grpcio", "google.protobuf": "protobuf"}
_SERVER_PACKAGES = _CLIENT_PACKAGES | {
    "grpc_health": "grpcio-health-checking",
    "grpc_reflection": "grpcio-reflection",
    "aiohttp": "aiohttp",
    "hpack": "hpack",
    "prometheus_client": "prometheus-client",
}


def require_client_packages() -> None:
    _require(_CLIENT_PACKAGES)


def require_server_packages() -> None:
    _require(_SERVER_PACKAGES)


def _require(packages: dict[str, str]) -> None:
    missing = [package for module, package in packages.items() if not _is_installed(module)]
    if missing:
        raise MissingPackageError(
            f"Serving needs {' and '.join(missing)}. "
            "Install the serving extra: pip install '.[serving]'"
        )


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # `google` itself is absent
        return False
