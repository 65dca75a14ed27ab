"""A file's bytes and lines, compressed or not, as often as they are needed."""

import codecs
import gzip
import io
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from re2_keras.data.formats import limits
from re2_keras.data.formats.table import HEAD_CHARACTERS
from re2_keras.errors import DataError

BLOCK_BYTES = 1 << 20

_GZIP = b"\x1f\x8b"
_START_BYTES = 65_536

_NAME_THE_ENCODING = "Save the file as UTF-8, or name its encoding with --encoding"

# Rows that were copied from a chat or a Markdown page stand between two such lines.
_FENCE = re.compile(r"```\w*\s*")
_HEAD_LINES = 10_000
_BLOCK_CHARACTERS = 65_536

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
        with self._open_packed() as file:
            self.is_gzipped = file.read(len(_GZIP)) == _GZIP
        self._packed_bytes = Path(path).stat().st_size
        if self.is_gzipped:
            self._check_gzip()
        with self.open() as file:
            self.start = file.read(_START_BYTES)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with self._open_packed() as file:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if self.is_gzipped else file

    def check_unpacked(self, size: int, packed_size: int | None = None) -> None:
        allowed = limits.MAX_UNPACKED_RATIO * (packed_size or self._packed_bytes)
        if size > max(limits.MAX_UNPACKED_BYTES, allowed):
            raise DataError(
                f"{self.name} unpacks to more than {limits.MAX_UNPACKED_BYTES // 10**6:,} MB and "
                f"{limits.MAX_UNPACKED_RATIO} times its own size, which is the limit. "
                "If it does hold pairs, save them as plain TSV, CSV or JSON Lines."
            )

    @contextmanager
    def parsing(self, kind: str) -> Iterator[None]:
        """For a library that meets a damaged file with exceptions of every type."""
        try:
            yield
        except (DataError, ImportError):
            raise
        except Exception as error:
            raise self._damaged(kind, error) from None

    def _damaged(self, kind: str, error: Exception) -> DataError:
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        return DataError(
            f"{self.name} is a damaged or incomplete {kind} ({cause}). Copy or save it again."
        )

    def _check_gzip(self) -> None:
        with self._open_packed() as packed, gzip.GzipFile(fileobj=packed) as file:
            try:
                while file.read(BLOCK_BYTES):
                    self.check_unpacked(file.tell(), packed.tell())
            except (OSError, EOFError, zlib.error) as error:
                raise self._damaged("gzip file", error) from None

    def _open_packed(self) -> BinaryIO:
        path = Path(self.name)
        try:
            mode = path.stat().st_mode
            if stat.S_ISREG(mode):
                return path.open("rb")
        except (FileNotFoundError, ValueError):
            raise DataError(f"{self.name} does not exist. Check the path.") from None
        except OSError as error:
            raise DataError(
                f"Cannot read {self.name}: {error.strerror}. Check the path and its permissions."
            ) from None
        if stat.S_ISDIR(mode):
            raise DataError(f"{self.name} is a folder. Name a file of pairs in it.")
        raise DataError(
            f"{self.name} is a pipe or a device, which cannot be read twice. "
            "Save the rows to a file and name that."
        )


class Line(NamedTuple):
    number: int
    text: str


class TextFile:
    """The lines of a file, with their line ends. Each iteration opens the file again."""

    def __init__(self, file: DataFile, encoding: str) -> None:
        self.name = file.name
        self.encoding = encoding
        self.start = file.start.decode(encoding, "replace").removeprefix("\ufeff")
        self._file = file

    def __iter__(self) -> Iterator[Line]:
        is_fenced = _FENCE.fullmatch(self.start.partition("\n")[0])
        with self._file.open() as binary, self._decoded(binary) as file:
            for number in count(1):
                text = self._read_line(file, number)
                if not text:
                    return
                # Files that were joined together have a byte order mark on later lines too.
                text = text.removeprefix("\ufeff")
                yield Line(number, "\n" if is_fenced and _FENCE.fullmatch(text) else text)

    def blocks(self) -> Iterator[str]:
        """Yields the text in pieces of a bounded size, for a format that needs no line breaks."""
        number = 1
        with self._file.open() as binary, self._decoded(binary) as file:
            while text := file.read(_BLOCK_CHARACTERS):
                if _UNDECODABLE in text:
                    raise self._undecodable(number + text.count("\n", 0, text.index(_UNDECODABLE)))
                number += text.count("\n")
                yield text

    def head(self) -> list[Line]:
        """Returns a bounded number of lines, from the first that is not blank."""
        lines: list[Line] = []
        size = 0
        for line in self:
            if lines or line.text.strip():
                lines.append(line)
                size += len(line.text)
            if size > HEAD_CHARACTERS or len(lines) == _HEAD_LINES:
                break
        if not lines:
            raise DataError(f"{self.name} is empty. Name a file that has rows of texts.")
        return lines

    def _decoded(self, binary: BinaryIO) -> io.TextIOWrapper:
        return io.TextIOWrapper(binary, self.encoding, _MARK_UNDECODABLE, _line_end(self.start))

    def _read_line(self, file: io.TextIOWrapper, number: int) -> str:
        try:
            text = file.readline(limits.MAX_LINE_CHARACTERS + 1)
        except UnicodeError:
            text = _UNDECODABLE
        if _UNDECODABLE in text:
            raise self._undecodable(number)
        if len(text) > limits.MAX_LINE_CHARACTERS:
            raise DataError(
                f"{self.name}, line {number}: the line is longer than "
                f"{limits.MAX_LINE_CHARACTERS:,} characters. Put each pair on a line of its own."
            )
        # A stray NUL is part of a text, but UTF-16 read as bytes is full of them.
        if "\0" in text and 4 * (text.count("\0") - 1) > len(text):
            raise DataError(
                f"{self.name}, line {number}: this is binary data, or text in another encoding. "
                f"{_NAME_THE_ENCODING}."
            )
        return text

    def _undecodable(self, number: int) -> DataError:
        return DataError(
            f"{self.name}, line {number}: this is not {self.encoding} text. {_NAME_THE_ENCODING} "
            "(such as gb18030, cp1252 or utf-16)."
        )


def _line_end(start: str) -> str:
    """A Mac's Excel ends rows with CR, and the lines within a quoted cell with LF."""
    texts = (start, re.sub(r'"[^"]*"?', "", start))
    return "\r" if any("\r" in text and "\n" not in text for text in texts) else "\n"
