"""A pair of texts, the columns that it is read from, and the split that it belongs to."""

import hashlib
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from re2_keras.errors import UsageError

Texts = tuple[str, str]

SAME_NAMES = "Give its texts the same column names as in the labelled file."

TRAIN, DEV, GATE = "train", "dev", "gate"

# Never change these or the hash: a later run would test an earlier model on its training rows.
_SPLIT_OF_TENTH = {0: GATE, 1: DEV}


class Pair(NamedTuple):
    text_a: str
    text_b: str
    label: str | None = None
    group: str | None = None


def unzip_texts(pairs: Iterable[Sequence[Any]]) -> tuple[list[str], list[str]]:
    """Returns the first and the second text of each row; further fields are ignored."""
    texts_a, texts_b = [], []
    for index, row in enumerate(pairs):
        is_row = hasattr(row, "__len__") and not isinstance(row, str | bytes | Mapping | set)
        if not (is_row and len(row) >= 2 and isinstance(row[0], str) and isinstance(row[1], str)):
            raise UsageError(
                f"Expected a list of pairs of texts, such as [('a text', 'another')], "
                f"but item {index} is {row!r:.80}."
            )
        texts_a.append(row[0])
        texts_b.append(row[1])
    return texts_a, texts_b


def as_utf8(text: str) -> bytes:
    # Half a surrogate pair, as a cut-off emoji in JSON gives, has no UTF-8 form.
    return text.encode(errors="replace")


@dataclass(frozen=True)
class ReadOptions:
    """What the user's flags say. A column is its name, or its position from 1."""

    text_a: str | int | None = None
    text_b: str | int | None = None
    label: str | int | None = None
    group: str | int | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class FlagNames:
    """What errors tell the user to do about a file that the usual flags do not apply to."""

    label_flag: str = "--label"
    for_texts: str | None = None
    group_flag: str = "--group"


# A file's own ids are read as its groups.
FOR_IDS = FlagNames(group_flag="--id")


@dataclass(frozen=True)
class Columns:
    """Where each part of a pair is: a name where the file has one, else a position from 1."""

    text_a: str | int
    text_b: str | int
    label: str | int | None = None
    group: str | int | None = None


def text_key(text: str) -> str:
    """Texts that differ only in case, spacing or character width share a key."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def pair_key(pair: Pair) -> str:
    return "\t".join(sorted((text_key(pair.text_a), text_key(pair.text_b))))


def with_query(pair: Pair) -> Pair:
    """For ranking: a pair without a group belongs with the others that share its first text."""
    return pair if pair.group is not None else pair._replace(group=f"\t{text_key(pair.text_a)}")


def split_of(pair: Pair, carved: Collection[str]) -> str:
    """Returns `train` or one of `carved`, from the pair's group or else its unordered texts."""
    key = pair_key(pair) if pair.group is None else pair.group
    tenth = int.from_bytes(hashlib.sha256(as_utf8(key)).digest()[:8]) % 10
    split = _SPLIT_OF_TENTH.get(tenth, TRAIN)
    return split if split in carved else TRAIN
