"""Who is answered: those with the key, if there is one."""

import ipaddress
from urllib.parse import urlsplit

import grpc

from re2_serving.api_key import KEY_VARIABLE, KeyCheck, entries_need_a_key
from re2_serving.server.servable import Servable
from re2_serving.server.status import StatusError
from re2_serving.startup import is_loopback


class Access:
    """`is_open` says that the user has chosen to go without a key, wherever callers come from."""

    def __init__(self, host: str, key: str | None, *, is_open: bool) -> None:
        self._host, self._has_key = host, None if key is None else KeyCheck(key)
        self._is_unguarded = key is None and not is_open
        self._is_exposed = self._is_unguarded and not is_loopback(host)

    def check_key(self, authorization: bytes) -> None:
        if self._has_key and not self._has_key(authorization):
            raise StatusError(
                grpc.StatusCode.UNAUTHENTICATED,
                f"{'That is not' if authorization else 'The request lacks'} this server's key. "
                f"Send the header `Authorization: Bearer KEY`, or for re2, set {KEY_VARIABLE}.",
            )

    def check_origin(self, origin: str, asked_host: str) -> None:
        """Any site that the user visits could otherwise use the server through their browser."""
        if self._is_unguarded and not self._is_trusted_page(origin, asked_host):
            raise StatusError(
                grpc.StatusCode.PERMISSION_DENIED,
                "This server has no key, so it answers only pages of localhost, and its own page "
                "when that is opened by IP address. Start it with --api-key, or behind a gateway, "
                "with --no-api-key.",
            )

    def objection_to(self, servable: Servable) -> str | None:
        """Why the model may not be served here, if it may not."""
        is_index = "search" in servable.signatures
        return entries_need_a_key(self._host) if self._is_exposed and is_index else None

    def _is_trusted_page(self, origin: str, asked_host: str) -> bool:
        """That a name matches `Host` proves nothing: a site can point its name at this server."""
        try:
            page = urlsplit(origin)
            name, is_own = page.hostname or "", page.netloc == asked_host
            if f".{name}".endswith(".localhost") or (is_own and name == self._host.lower()):
                return True
            return ipaddress.ip_address(name).is_loopback or is_own
        except ValueError:
            return False
