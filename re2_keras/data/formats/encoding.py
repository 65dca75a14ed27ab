"""Finds a file's text encoding."""

import codecs
import math
import re
from collections.abc import Iterator
from itertools import filterfalse

from charset_normalizer import CharsetMatch, from_bytes

from re2_keras.data.formats.file import DataFile
from re2_keras.errors import DataError
from re2_keras.utils.console import say

_UTF8 = "UTF-8"
# charset-normalizer's names and ours. Its plain UTF-16 and UTF-32 need a byte order mark.
_USUAL = {
    "utf_8": _UTF8,
    "utf_16": "UTF-16",
    "utf_32": "UTF-32",
    "gb18030": "GB18030",
    "cp1252": "Windows-1252",
}
_WITH_NULS = _USUAL | {
    f"utf_{bits}_{order}": f"UTF-{bits}{order.upper()}"
    for bits in (16, 32)
    for order in ("le", "be")
}

_BLOCK_BYTES = 65_536
_SAMPLE_BYTES = 500_000
_WORD_BEYOND_ASCII = re.compile(r"[A-Za-z]{0,12}[^\0-\x7f](?:[^\0-\x7f]|[A-Za-z]){0,12}")


def find_encoding(file: DataFile, requested: str | None) -> str:
    """A byte order mark wins over `requested`, which may be meant for another file of the run."""
    match = _best_match(file)
    if match is None:
        # Reading then stops at the first line that is not UTF-8.
        return requested or _UTF8
    found = _WITH_NULS[match.encoding]
    # Python reads plain "utf-16" only with a mark, so the byte order that was found is kept.
    if requested and not match.bom and not _codec(found).startswith(_codec(requested)):
        return requested
    if not (requested or _is_certain(match)) and (words := _WORD_BEYOND_ASCII.findall(str(match))):
        say(
            f"Warning: {file.name} is not UTF-8 and is read as {found}, which gives "
            f"{max(words, key=len)!r}. If that is wrong, name its encoding with --encoding."
        )
    return found


def is_utf8(file: DataFile) -> bool:
    match = _best_match(file)
    return match is not None and match.encoding == "utf_8"


def _is_certain(match: CharsetMatch) -> bool:
    """UTF-8 with stray NULs can pass for UTF-16."""
    if match.bom or match.encoding == "utf_8":
        return True
    return match.encoding.startswith("utf") and "\ufffd" in match.raw.decode(errors="replace")


def _best_match(file: DataFile) -> CharsetMatch | None:
    has_nuls = b"\0" in file.start
    matches = from_bytes(
        next(_blocks(file)) if has_nuls else _lines_beyond_ascii(file),
        cp_isolation=list(_WITH_NULS if has_nuls else _USUAL),
        # No text is too odd to be data, and a text that says "charset=" is not about its file.
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    # The library ranks some short Chinese files in valid UTF-8 below their GB18030 misreading.
    return min(matches, key=lambda match: has_nuls or match.encoding != "utf_8", default=None)


def check_encoding_name(encoding: str) -> None:
    try:
        "a".encode(encoding).decode(encoding, "replace")
    except (LookupError, ValueError):
        raise DataError(
            f"{encoding!r} is not a text encoding. "
            "Pass one such as utf-8, gb18030, cp1252 or utf-16 to --encoding."
        ) from None


def _codec(encoding: str) -> str:
    return codecs.lookup(encoding).name


def _lines_beyond_ascii(file: DataFile) -> bytes:
    """A sample of the only lines that tell the encodings apart, so that memory stays flat."""
    sample = b""
    for block in filterfalse(bytes.isascii, _blocks(file)):
        sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
        if len(sample) > _SAMPLE_BYTES:
            break
    return sample


def _blocks(file: DataFile) -> Iterator[bytes]:
    """In each encoding, a byte below "0" that ends a group of four also ends a character."""
    with file.open() as binary:
        while block := bytearray(binary.read(_BLOCK_BYTES)):
            while block[-1] >= ord("0") and len(block) < _SAMPLE_BYTES and (more := binary.read(4)):
                block += more
            yield bytes(block)
