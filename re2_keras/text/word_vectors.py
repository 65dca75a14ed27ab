"""Reads GloVe, word2vec and fastText text files, plain or gzipped."""

import gzip
import zlib
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from re2_keras.config import Rules
from re2_keras.errors import EmbeddingsError
from re2_keras.text.rules import PAD, UNKNOWN
from re2_keras.text.tokenizer import count_words, normalized

# These files list the commonest words first. All of GloVe 840B would make a model of 2.6 GB.
COMMON_WORDS = 100_000

_LINES_AT_ONCE = 8192
_LONGEST_LINE = 1_000_000


def read_word_vectors(
    path: Path, wanted: Collection[str], rules: Rules
) -> tuple[list[str], np.ndarray]:
    """Keeps the common words and the `wanted` ones, spelled as the tokenizer spells them."""
    vectors: dict[str, np.ndarray] = {}
    entries = _entries(path)
    while chunk := list(islice(entries, _LINES_AT_ONCE)):
        words = normalized([spelling for _, spelling, _ in chunk], rules)
        whole = count_words(words, rules) if len(vectors) < COMMON_WORDS else ()
        for (line, spelling, numbers), word in zip(chunk, words, strict=True):
            # Of `Apple` and `apple` the second wins, as the paper's lower-cased texts had it.
            if word in vectors:
                keep = word == spelling
            else:
                keep = word in wanted or (len(vectors) < COMMON_WORDS and word in whole)
            if keep:
                vectors[word] = _parse(numbers, path, line)
    if not vectors:
        raise _not_vectors(path, "it has no word with a vector")
    table = np.stack(list(vectors.values()))
    return [PAD, UNKNOWN, *vectors], np.concatenate([[table.mean(axis=0)] * 2, table])


def _entries(path: Path) -> Iterator[tuple[int, str, str]]:
    """Yields each line's number, its word and the text of its numbers."""
    lines = _lines(path)
    number, first = next(lines, (1, ""))
    fields = first.split(" ")
    if len(fields) == 2 and all(field.isdecimal() for field in fields):
        width = int(fields[1])
    else:
        width, lines = len(fields) - 1, chain([(number, first)], lines)
    for number, line in lines:
        # Counted from the right, because a few of GloVe's words have spaces in them.
        spaces_in_word = line.count(" ") - width
        if spaces_in_word < 0 or width < 2:
            raise _not_vectors(path, f"line {number} is not a word and {max(width, 2)} numbers")
        *word, numbers = line.split(" ", spaces_in_word + 1)
        yield number, " ".join(word), numbers


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), start=1):
                if text := line.rstrip().decode("utf-8", "replace").removeprefix("\ufeff"):
                    yield number, text
    except (OSError, EOFError, zlib.error) as error:
        raise EmbeddingsError(f"Cannot read {path}: {error}") from None


def _parse(numbers: str, path: Path, line: int) -> np.ndarray:
    try:
        return np.array(numbers.split(" "), np.float32)
    except ValueError:
        raise _not_vectors(path, f"line {line} has something other than numbers") from None


def _not_vectors(path: Path, cause: str) -> EmbeddingsError:
    return EmbeddingsError(
        f"{path} is not a text file of word vectors: {cause}. Name a GloVe, word2vec or fastText "
        "file in text form (.txt or .vec, not .bin), or a model's folder."
    )
