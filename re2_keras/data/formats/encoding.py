"""Finds a file's text encoding."""

import codecs
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from re2_keras.data.formats.file import BLOCK_BYTES, NAME_THE_ENCODING, DataFile, line_end_of
from re2_keras.errors import DataError

GB18030 = "GB18030"
WINDOWS_1252 = "Windows-1252"

_NOT_WESTERN = re.compile(
    r"""
    [\xa1-\xff]{4}                    # another script
    | [¡£][¢-¾] | ¨. | ƒ\d            # GB18030's punctuation and accents
    | [¢¦§°-³µ-º¼-¾][À-ÿ]             # a lone Chinese character or Greek letter
    | [a-z][¹³¾¿±¶][a-z] | [ýþðÝÞÐ]   # Central European and Turkish letters
    | [a-z][À-ÖØ-ÞŠŽŸ]                # the accents and apostrophes of Mac Roman
    | [‚ƒ][^\x00-\x40]                # Shift JIS
    | [\x00-\x08]                     # no text at all
    """,
    re.VERBOSE,
)
_MOST_ODD_LINES = 0.1
_MOST_ODD_CHARACTERS = 0.2
_FEW_SYLLABLES = 12

_UTF8 = "UTF-8"
# The mark of UTF-32LE starts with that of UTF-16LE, so it comes first.
_WIDE = ("UTF-32LE", "UTF-32BE", "UTF-16LE", "UTF-16BE")
_SAMPLE_BYTES = 65_536


def decoded(content: bytes, encoding: str) -> str | None:
    try:
        return content.decode(encoding)
    except UnicodeError:
        return None


def plausible_encodings(lines: Sequence[bytes]) -> list[str]:
    sample = b"\n".join(lines)
    if not _reads_as_western(lines):
        return [GB18030] if _reads_as_chinese(sample) else []
    # An accent and the letter after it can make a traditional character, but no simplified one.
    is_both = decoded(sample, "gb2312") and _reads_as_chinese(sample)
    return [GB18030, WINDOWS_1252] if is_both else [WINDOWS_1252]


def _reads_as_western(lines: Sequence[bytes]) -> bool:
    texts = (decoded(line, WINDOWS_1252) for line in lines)
    odd = sum(text is None or _NOT_WESTERN.search(text) is not None for text in texts)
    return odd <= _MOST_ODD_LINES * len(lines)


def _reads_as_chinese(sample: bytes) -> bool:
    characters = _beyond_ascii(decoded(sample, GB18030))
    odd = sum(not _is_usual_in_chinese(character) for character in characters)
    is_usual = bool(characters) and odd <= _MOST_ODD_CHARACTERS * len(characters)
    return is_usual and not _reads_as_korean(sample)


def _reads_as_korean(sample: bytes) -> bool:
    """Korean's syllables have the codes of about half of the common Chinese characters."""
    letters = [c for c in _beyond_ascii(decoded(sample, "cp949")) if c.isalpha()]
    syllables = [letter for letter in letters if "가" <= letter <= "힣"]
    is_varied = len(set(syllables)) >= _FEW_SYLLABLES
    return is_varied and len(syllables) > 0.95 * len(letters) and bool(decoded(sample, "euc_kr"))


def _beyond_ascii(text: str | None) -> list[str]:
    return [character for character in text or "" if not character.isascii()]


@cache
def _is_usual_in_chinese(character: str) -> bool:
    is_latin = "LATIN" in unicodedata.name(character, "")
    return (
        is_latin
        or unicodedata.category(character)[0] in "PSNZ"
        # No other encoding happens upon the four-byte codes.
        or len(character.encode(GB18030)) == 4
        # The common characters of simplified and of traditional Chinese.
        or b"\xb0\xa1" <= character.encode("gb2312", "ignore") <= b"\xd7\xf9"
        or b"\xa4\x40" <= character.encode("big5", "ignore") <= b"\xc6\x7e"
    )


def find_encoding(file: DataFile, requested: str | None) -> str:
    """A byte order mark wins over `requested`, which may be meant for another file of the run."""
    for encoding in (_UTF8, *_WIDE):
        if file.start.startswith("\ufeff".encode(encoding)):
            return encoding
    wide = _wide_encoding(file.start)
    if requested:
        needs_byte_order = codecs.lookup(requested).name in ("utf-16", "utf-32")
        return (wide or f"{requested}-le") if needs_byte_order else requested
    return wide or (_UTF8 if is_utf8(file) else _legacy_encoding(file))


def check_encoding_name(encoding: str) -> None:
    try:
        "a".encode(encoding).decode(encoding, "replace")
    except (LookupError, ValueError):
        raise DataError(
            f"{encoding!r} is not a text encoding. "
            "Pass one such as utf-8, gb18030, cp1252 or utf-16 to --encoding."
        ) from None


def _wide_encoding(start: bytes) -> str | None:
    """In UTF-16 and UTF-32, each delimiter and line break comes with a NUL."""
    nuls = start.count(0)
    if not nuls or (10 * nuls < len(start) and _decoded_start(start, _UTF8)):
        return None
    texts = {encoding: _decoded_start(start, encoding) for encoding in _WIDE}
    marks = {name: sum(map(text.count, "\t\n\r,;")) for name, text in texts.items()}
    best = max(marks, key=lambda name: marks[name])
    return best if marks[best] > texts[best].count("\0") else None


def _decoded_start(start: bytes, encoding: str) -> str:
    with suppress(UnicodeError):
        return codecs.getincrementaldecoder(encoding)().decode(start)
    return ""


def is_utf8(file: DataFile) -> bool:
    decoder = codecs.getincrementaldecoder(_UTF8)()
    with file.open() as binary, suppress(UnicodeError):
        while block := binary.read(BLOCK_BYTES):
            decoder.decode(block)
        decoder.decode(b"", final=True)
        return True
    return False


def _legacy_encoding(file: DataFile) -> str:
    first, sample = _lines_that_are_not_utf8(file)
    candidates = plausible_encodings(sample)
    for number, line in _lines_beyond_ascii(file):
        # A few words of GB18030 can be valid UTF-8 by chance.
        if decoded(line, _UTF8) and not (GB18030 in candidates and decoded(line, "gb2312")):
            raise DataError(
                f"{file.name}, line {first}: this is not UTF-8 text, though line {number} is. "
                f"Correct the lines that are damaged or in another encoding. {NAME_THE_ENCODING}."
            )
    if len(candidates) == 1:
        return candidates[0]
    guesses = " or ".join(candidates or _guesses(sample))
    raise DataError(
        f"{file.name}, line {first}: this is not UTF-8 text, and its encoding cannot be told for "
        f"sure. {NAME_THE_ENCODING}" + (f" (perhaps {guesses})." if guesses else ".")
    )


def _lines_that_are_not_utf8(file: DataFile) -> tuple[int, list[bytes]]:
    """Returns the number of the first such line, and a sample of them."""
    first = size = 0
    sample = []
    for number, line in _lines_beyond_ascii(file):
        if not decoded(line, _UTF8):
            first = first or number
            sample.append(line)
            size += len(line)
        if size > _SAMPLE_BYTES:
            break
    return first, sample


def _lines_beyond_ascii(file: DataFile) -> Iterator[tuple[int, bytes]]:
    return ((number, line) for number, line in _lines(file) if not line.isascii())


def _lines(file: DataFile) -> Iterator[tuple[int, bytes]]:
    """A very long line, such as a whole JSON array, comes in pieces that end with a word."""
    newline = line_end_of(file.start.decode("latin-1")).encode()
    number, rest = 1, b""
    with file.open() as binary:
        while block := binary.read(_SAMPLE_BYTES):
            *lines, rest = (rest + block).split(newline)
            yield from enumerate(lines, number)
            number += len(lines)
            if len(rest) > _SAMPLE_BYTES:
                cut = max(map(rest.rfind, b' \t,"')) + 1 or len(rest)
                yield number, rest[:cut]
                rest = rest[cut:]
    yield number, rest


def _guesses(sample: list[bytes]) -> list[str]:
    from charset_normalizer import from_bytes

    return [match.encoding for match in from_bytes(b"\n".join(sample)[:_SAMPLE_BYTES])][:2]
