"""The key that a server may ask for, and that its clients then send."""

import hashlib
import hmac

from re2_keras.errors import UsageError

KEY_VARIABLE = "RE2_API_KEY"


def checked_key(key: str) -> str:
    """Without the line break that a file or a Secret often adds. No message shows the key."""
    key = key.strip() if isinstance(key, str) else ""
    if not (key and key.isascii() and key.isprintable()):
        raise UsageError(
            f"The API key is empty or is not plain ASCII. Correct it, or unset {KEY_VARIABLE}. "
            "`openssl rand -hex 24` makes a good one."
        )
    return key


def entries_need_a_key(host: str) -> str:
    return (
        f"Anyone who can reach {host} could read this index's entries. Start `re2 serve` with "
        f"{KEY_VARIABLE} or --api-key, or with --no-api-key if something else keeps strangers out."
    )


class KeyCheck:
    """Tells whether an `Authorization` header has the key, in a time that does not depend on it."""

    def __init__(self, key: str) -> None:
        # Digests have one length, so not even the key's is given away.
        self._digest = hashlib.sha256(checked_key(key).encode()).digest()

    def __call__(self, header: bytes) -> bool:
        scheme, _, key = header.partition(b" ")
        is_right = hmac.compare_digest(hashlib.sha256(key.strip()).digest(), self._digest)
        return is_right and scheme.lower() == b"bearer"
