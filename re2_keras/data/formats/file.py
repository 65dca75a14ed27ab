"""A file's bytes and lines, compressed or not, as often as they are needed."""

import codecs
import gzip
import io
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import dropwhile, filterfalse, islice
from pathlib import Path
from typing import IO, Any

from re2_keras.data.formats import limits
from re2_keras.data.formats.rows import bounded
from re2_keras.errors import DataError

BLOCK_BYTES = 1 << 20

_GZIP = b"\x1f\x8b"
_START_BYTES = 65_536
_SAMPLE_LINES = 500
# Both are rare, and a Windows-1252 file with a few accents or signs is easily taken for them.
_LOOK_ALIKES = ("iso8859-15", "mac-latin2")
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)

# Rows that were copied from a chat or a Markdown page stand between two such lines.
_FENCE = re.compile(r"```\w*\s*")
_HEAD_LINES = 10_000

# Decoding runs ahead of the lines, so bad bytes leave a mark that is reported at its own line.
_UNDECODABLE = "\udcff"
_MARK_UNDECODABLE = "re2_mark_undecodable"
codecs.register_error(_MARK_UNDECODABLE, lambda error: (_UNDECODABLE, error.end))


class DataFile:
    """A regular file that can be opened any number of times.

    Attributes:
        start: The first bytes of the content, by which its format is told.
    """

    def __init__(self, path: str) -> None:
        self.name = path
        with _open_regular(path) as packed:
            self._packed_bytes = Path(path).stat().st_size
            self.is_gzipped = packed.peek().startswith(_GZIP)
            with self.parsing("gzip file"), gzip.open(packed) as file:
                while self.is_gzipped and file.read(BLOCK_BYTES):
                    self.check_unpacked(file.tell(), packed.tell())
        with self.open() as binary:
            self.start = binary.read(_START_BYTES)

    def open(self) -> Any:
        return gzip.open(self.name) if self.is_gzipped else _open_regular(self.name)

    def detect_encoding(self) -> str:
        import chardet

        with self.open() as binary:
            lines: Iterator[bytes] = iter(partial(binary.readline, _START_BYTES), b"")
            # Lines of ASCII say nothing of the encoding, unless it is as wide as UTF-16.
            telling = lines if b"\0" in self.start[:200] else filterfalse(bytes.isascii, lines)
            sample = b"".join(islice(telling, _SAMPLE_LINES))
        eras = chardet.EncodingEra
        usual = eras.MODERN_WEB | eras.LEGACY_ISO | eras.LEGACY_MAC
        found = chardet.detect(
            sample, encoding_era=usual, exclude_encodings=_LOOK_ALIKES, prefer_superset=True
        )
        return (found["encoding"] or "utf-8").replace("utf", "UTF").removesuffix("-SIG")

    def check_unpacked(self, size: int, packed_size: int | None = None) -> None:
        allowed = limits.MAX_UNPACKED_RATIO * (packed_size or self._packed_bytes)
        if size > max(limits.MAX_UNPACKED_BYTES, allowed):
            raise DataError(
                f"{self.name} unpacks to more than {limits.MAX_UNPACKED_BYTES // 10**6:,} MB and "
                f"{limits.MAX_UNPACKED_RATIO} times its own size, which is the limit. "
                "If it does hold texts, save them as plain TSV, CSV or JSON Lines."
            )

    @contextmanager
    def parsing(self, kind: str) -> Iterator[None]:
        """For a library that meets a damaged file with exceptions of every type."""
        try:
            yield
        except (DataError, ImportError):
            raise
        except Exception as error:
            cause = " ".join(str(error).split())[:120] or type(error).__name__
            raise DataError(
                f"{self.name} is a damaged or incomplete {kind} ({cause}). Copy or save it again."
            ) from None


def _open_regular(name: str) -> io.BufferedReader:
    try:
        if stat.S_ISREG(mode := Path(name).stat().st_mode):
            return Path(name).open("rb")
    except (FileNotFoundError, ValueError):
        raise DataError(f"{name} does not exist. Check the path.") from None
    except OSError as error:
        advice = "Check the path and its permissions."
        raise DataError(f"Cannot read {name}: {error.strerror}. {advice}") from None
    if stat.S_ISDIR(mode):
        raise DataError(f"{name} is a folder. Name a file in it.")
    raise DataError(
        f"{name} is a pipe or a device, which cannot be read twice. "
        "Save the rows to a file and name that."
    )


class TextFile:
    """The lines of a file, with their line ends. Each iteration starts from the first.

    Args:
        encoding: By default it is detected. A byte order mark wins over it, since it may be meant
            for another file of the run.
    """

    def __init__(self, file: DataFile, encoding: str | None) -> None:
        self.name, self._file = file.name, file
        if not encoding or file.start.startswith(_BYTE_ORDER_MARKS) or _needs_mark(encoding):
            encoding = file.detect_encoding()
        self.encoding = encoding
        self.start = file.start.decode(encoding, "replace").removeprefix("\ufeff")

    def __iter__(self) -> Iterator[str]:
        is_fenced = _FENCE.fullmatch(self.start.partition("\n")[0])
        with self.open() as file:
            lines = iter(partial(file.readline, limits.MAX_LINE_CHARACTERS + 1), "")
            for number, text in enumerate(lines, 1):
                if len(text) > limits.MAX_LINE_CHARACTERS:
                    raise self.too_long(number, "the line")
                self.check_decoded(text, number)
                # Files that were joined together have a byte order mark on later lines too.
                text = text.removeprefix("\ufeff")
                yield "\n" if is_fenced and _FENCE.fullmatch(text) else text

    @cached_property
    def head(self) -> list[str]:
        """A bounded number of lines, from the first that is not blank."""
        if lines := bounded(dropwhile(lambda line: not line.strip(), self), _HEAD_LINES, len):
            return lines
        raise DataError(f"{self.name} is empty. Name a file that has rows of texts.")

    def open(self) -> IO[str]:
        """What is read from it must pass `check_decoded`."""
        line_end = _line_end(self.start)
        return io.TextIOWrapper(self._file.open(), self.encoding, _MARK_UNDECODABLE, line_end)

    def check_decoded(self, text: str, first_line: int) -> None:
        # A stray NUL is part of a text, but UTF-16 read as bytes is full of them.
        if _UNDECODABLE in text or ("\0" in text and 4 * text.count("\0") > len(text) + 4):
            raise self.error(
                first_line + text.count("\n", 0, text.find(_UNDECODABLE)),
                f"this is not {self.encoding} text, but binary data or another encoding. Save the "
                "file as UTF-8, or name its encoding with --encoding.",
            )

    def error(self, line: int, problem: str) -> DataError:
        return DataError(f"{self.name}, line {line}: {problem}")

    def too_long(self, line: int, what: str) -> DataError:
        limit = f"{limits.MAX_LINE_CHARACTERS:,} characters"
        return self.error(line, f"{what} is longer than {limit}. Give each row its own line.")


def _needs_mark(encoding: str) -> bool:
    """Python reads plain UTF-16 and UTF-32 only with a byte order mark."""
    try:
        "a".encode(encoding).decode(encoding, "replace")
    except (LookupError, ValueError):
        raise DataError(
            f"{encoding!r} is not a text encoding. "
            "Pass one such as utf-8, gb18030, cp1252 or utf-16 to --encoding."
        ) from None
    return codecs.lookup(encoding).name in ("utf-16", "utf-32")


def _line_end(start: str) -> str:
    """A Mac's Excel ends rows with CR, and the lines within a quoted cell with LF."""
    texts = (start, re.sub(r'"[^"]*"?', "", start))
    return "\r" if any("\r" in text and "\n" not in text for text in texts) else "\n"
