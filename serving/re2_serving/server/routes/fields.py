"""Fields that the vendors' dialects have in common."""

from collections.abc import Iterable
from typing import Any

from re2_keras.data.pair import as_utf8
from re2_serving import limits
from re2_serving.server.status import invalid_argument

# Clients that build a request from a form send these.
_FLAGS = {"true": True, "false": False}
_BYTES_A_TOKEN = 4


def flag(request: dict[str, Any], name: str, default: bool = False) -> bool:
    value = request.get(name)
    if isinstance(value, str):
        value = _FLAGS.get(value.lower(), value)
    if not isinstance(value, bool | None):
        raise invalid_argument(f"`{name}` must be true or false.")
    return default if value is None else value


def whole_number(request: dict[str, Any], name: str, *, lowest: int) -> int | None:
    value = request.get(name)
    if isinstance(value, str) and value.isdecimal() and len(value) < 20:
        value = int(value)
    if not (value is None or (type(value) is int and value >= lowest)):
        raise invalid_argument(f"`{name}` must be a whole number from {lowest}, or null.")
    return value


def check_list(values: Any, name: str) -> None:
    if not isinstance(values, list):
        raise invalid_argument(f"`{name}` must be a list.")
    if len(values) > limits.MAX_ROWS:
        raise invalid_argument(f"`{name}` may hold {limits.MAX_ROWS:,}, and has {len(values):,}.")


def estimated_tokens(texts: Iterable[str]) -> int:
    """For `usage`, which clients add up. An export cannot count them, and nobody is billed."""
    return sum(-(-len(as_utf8(text)) // _BYTES_A_TOKEN) for text in texts)
