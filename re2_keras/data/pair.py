"""A pair of texts, the columns that it is read from, and the split that it belongs to."""

import hashlib
import os
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from re2_keras.errors import DataError, UsageError

Texts = tuple[str, str]

# A path, a table in memory, or an iterable of (a, b[, label[, group]]) rows or of dicts.
Source = str | os.PathLike[str] | Iterable[Any]

SAME_NAMES = "Give its texts the same column names as in the labelled file."

TRAIN, DEV, GATE, TEST = "train", "dev", "gate", "test"
ALL_SPLITS = "all"

# A column's name, or its position from 1. Several columns can make one text.
Reference = str | int
TextReference = Reference | Sequence[Reference]
ROLES = ("text_a", "text_b", "label", "group", "id")

# Never change these or the hash: a later run would test an earlier model on its training rows.
_SPLIT_OF_TENTH = {0: GATE, 1: DEV}
# The marks that serve each use, best first. A model never trains on test rows beside others.
_SUITABLE = {TRAIN: (TRAIN, DEV), DEV: (DEV, TEST), GATE: (TEST, DEV), TEST: (TEST, DEV)}

MEANINGS = {
    "pairs": "two texts and a label",
    "intents": "a text and its intent",
    "positives": "two texts that match",
    "triplets": "an anchor, a positive and a negative",
    "lists": "a query with lists of positives and negatives",
    "beir": "queries, a corpus and qrels",
}


class Pair(NamedTuple):
    text_a: str
    text_b: str
    label: str | None = None
    group: str | None = None
    id: str | None = None


# What a pipeline's examples hold of a pair.
EXAMPLE_FIELDS = Pair._fields[:4]


def name_of(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the given rows"


def joined(cells: Sequence[str | None]) -> str | None:
    """The text that several cells make. A record may lack some fields, but not all."""
    if len(cells) == 1 or all(cell is None for cell in cells):
        return cells[0]
    return " ".join(filter(None, ((cell or "").strip() for cell in cells)))


def parts_of(reference: TextReference | None) -> tuple[Reference, ...]:
    if isinstance(reference, Iterable) and not isinstance(reference, str):
        return tuple(reference)
    return () if reference is None else (reference,)


def _settle_texts(columns: "ReadOptions | Columns") -> None:
    """A list of one is that column, and a longer one is a tuple."""
    for role in ("text_a", "text_b"):
        parts = parts_of(getattr(columns, role))
        object.__setattr__(columns, role, parts if len(parts) > 1 else next(iter(parts), None))


def names_in(*given: "ReadOptions | Columns | None") -> list[str]:
    """The references that are no positions."""
    parts = (part for one in given for role in ROLES for part in parts_of(getattr(one, role, None)))
    return [part for part in parts if isinstance(part, str) and not part.isdecimal()]


def unzip_texts(pairs: Iterable[Sequence[Any]]) -> tuple[list[str], list[str]]:
    """Returns the first and the second text of each row; further fields are ignored."""
    texts_a, texts_b = [], []
    for index, row in enumerate(pairs):
        is_row = isinstance(row, tuple) or (
            hasattr(row, "__len__") and not isinstance(row, str | bytes | Mapping | set)
        )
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
    """What the user's flags say. A single text is `text_a`.

    Attributes:
        header: Whether the first row names the columns; by default, inferred.
        split: Which rows of a file with a column of splits to take, or `"all"`.
        sheet: The name of a workbook's sheet to read.
        minus_one: Whether the label -1 is a `"class"`, or marks a row as `"unlabelled"`.
    """

    text_a: TextReference | None = None
    text_b: TextReference | None = None
    label: Reference | None = None
    group: Reference | None = None
    encoding: str | None = None
    header: bool | None = None
    split: str | None = None
    id: Reference | None = None
    sheet: str | None = None
    minus_one: str | None = None

    def __post_init__(self) -> None:
        _settle_texts(self)
        if self.header is not None and not isinstance(self.header, bool):
            raise UsageError(f"`header` is True, False or None, not {self.header!r}.")
        if self.split not in (None, TRAIN, DEV, TEST, ALL_SPLITS):
            raise UsageError(f"--split takes train, dev, test or all, not {self.split!r}.")
        if self.minus_one not in (None, "class", "unlabelled"):
            raise UsageError(f"--minus-one takes class or unlabelled, not {self.minus_one!r}.")

    @property
    def names_columns(self) -> bool:
        return not (self.text_a is None and self.text_b is None and self.label is None)

    def for_held_out(self) -> "ReadOptions":
        """`--split` chooses the rows to train on, and not those to judge by."""
        return self if self.split == ALL_SPLITS else replace(self, split=None)


class FlagNames(NamedTuple):
    """What errors call each role's flag. `for_texts` is advice for a file that has no flags."""

    label: str = "--label"
    for_texts: str | None = None
    text_a: str = "--text-a"
    text_b: str = "--text-b"
    group: str = "--group"
    id: str = "--id"


@dataclass(frozen=True)
class Columns:
    """Where each part of a pair is: a name where the file has one, else a position from 1."""

    # Models and recipes store these by name, so a new field needs a default.
    text_a: TextReference
    text_b: TextReference
    label: Reference | None = None
    group: Reference | None = None

    def __post_init__(self) -> None:
        _settle_texts(self)

    @property
    def texts(self) -> tuple[Reference, ...]:
        return parts_of(self.text_a) + parts_of(self.text_b)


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


def mark_for(use: str, marks: Collection[str | None], asked: str | None, name: str) -> str | None:
    """The mark of the rows that suit `train`, `dev`, `gate` or `test`, or `None` if all do."""
    if asked not in (None, ALL_SPLITS, *marks):
        raise DataError(f"No row of {name} is marked {asked!r}. Leave out --split.")
    if asked == ALL_SPLITS or (asked is None and len(set(marks) - {None}) < 2):
        return None
    return asked or next(mark for mark in _SUITABLE[use] if mark in marks)


def held_out_mark(use: str, trained_on: str | None) -> str | None:
    """That of the training file's other rows that serve as `dev` or `gate`."""
    return None if trained_on in (None, mark := _SUITABLE[use][0]) else mark
