"""Infers the task from the labels and from how the texts repeat, whatever the rows' order."""

import hashlib
import struct
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from re2_keras.config import TaskName
from re2_keras.data.labels import (
    MAX_CLASSES,
    RELEVANT,
    as_number,
    count_labels,
    find_positive,
    known_positive,
    label_key,
    listed,
)
from re2_keras.data.pair import Pair, as_utf8, text_key
from re2_keras.errors import DataError
from re2_keras.utils.console import counted

# Up to four whole numbers are more often class ids, as 0, 1 and 2 are in entailment data.
_LEAST_STEPS_OF_A_SCALE = 5
_LEAST_CANDIDATES_A_QUERY = 3.5
_MOST_QUERIES_AMONG_CANDIDATES = 0.05
_MOST_GRADES = 6
_LEAST_UNMATCHED_RECORDS = 0.2
_COMPARED_CHARACTERS = 300
_OVERLAP_STEPS = 1000
_CLEARLY_MORE_OVERLAP = 1.3
_PACKED = np.dtype([("texts", "<u8", 2), ("label", "<u4"), ("overlap", "<u2")])
_NAME_IT = "Say which does with --positive-label."


class Tally(BaseModel):
    """Tallies of several files merge into the tally of them all.

    Attributes:
        spellings: How often each label occurs, as it was written.
        packed: For each pair, hashes of its texts and its label, and how much the texts overlap.
    """

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    spellings: dict[str, int]
    grouped: bool
    packed: bytes

    @classmethod
    def of(cls, pairs: Iterable[Pair]) -> Self:
        spellings, grouped, packed = Counter[str](), False, bytearray()
        for pair in pairs:
            spellings[label := pair.label or ""] += 1
            grouped |= pair.group is not None
            overlap = _overlap(pair) if _is_unfamiliar(label) else 0
            packed += _hash(pair.text_a) + _hash(pair.text_b)
            packed += struct.pack("<IH", _label_hash(label), overlap)
        return cls(spellings=spellings, grouped=grouped, packed=bytes(packed))

    @classmethod
    def merged(cls, parts: list[Self]) -> Self:
        return cls(
            spellings=sum((Counter(part.spellings) for part in parts), Counter()),
            grouped=any(part.grouped for part in parts),
            packed=b"".join(part.packed for part in parts),
        )

    @property
    def labels(self) -> dict[str, int]:
        return count_labels(self.spellings)

    @property
    def texts(self) -> np.ndarray:
        """`uint64[pairs, 2]`, equal where the texts differ only in case, spacing or width."""
        return np.frombuffer(self.packed, _PACKED)["texts"]

    def positive(self, requested: str | None = None, way_out: str = _NAME_IT) -> str | None:
        """Of two labels with unfamiliar names, the one whose texts clearly overlap more."""
        labels = self.labels
        is_named = known_positive(labels) or None not in map(as_number, labels)
        if requested is not None or is_named or len(labels) != 2:
            return find_positive(labels, requested)
        overlaps = np.frombuffer(self.packed, _PACKED)["overlap"]
        means = ((overlaps[self.has_label(x)].mean() / _OVERLAP_STEPS, x) for x in labels)
        (less, other), (more, positive) = sorted(means)
        if more <= _CLEARLY_MORE_OVERLAP * less + 0.01:
            raise DataError(
                f"Either {positive!r} or {other!r} could mean a match: their texts overlap about "
                f"as much, by {more:.0%} and {less:.0%}. {way_out}"
            )
        return positive

    def has_label(self, label: str) -> np.ndarray:
        """`bool[pairs]`."""
        return np.frombuffer(self.packed, _PACKED)["label"] == _label_hash(label)

    @property
    def pair_hashes(self) -> np.ndarray:
        """`uint64[pairs]`: each one's `pair_hash`."""
        return self.texts.sum(axis=1)

    def count_shared(self, other: Self) -> int:
        """How many different pairs both have."""
        return len(np.intersect1d(self.pair_hashes, other.pair_hashes))


def pair_hash(pair: Pair) -> int:
    """The same for two texts in either order, whatever their case, spacing or width."""
    return sum(int.from_bytes(_hash(text), "little") for text in pair[:2]) % 2**64


def without_held_out(
    pairs: Sequence[Pair], held_out: Iterable[Pair], tell: Callable[[str], None]
) -> list[Pair]:
    """The training pairs that no held-out pair repeats. `tell` hears how many others there were."""
    unseen = set(map(pair_hash, held_out))
    kept = [pair for pair in pairs if not unseen or pair_hash(pair) not in unseen]
    if len(kept) < len(pairs):
        tell(left_out_of_training(len(pairs), len(kept), "pair"))
    return kept


def left_out_of_training(count: int, kept: int, noun: str) -> str:
    """Tells that only `kept` of `count` are not held out too, or raises if none is."""
    if not kept:
        raise DataError(
            f"Every training {noun} is held out too, so none is left to train on. Hold out other "
            "ones, or name no held-out file: a tenth of the training file is then held back."
        )
    return f"Left {counted(count - kept, noun)} out of training, for being held out too."


def _hash(text: str) -> bytes:
    return hashlib.blake2b(as_utf8(text_key(text)), digest_size=8).digest()


def _label_hash(label: str) -> int:
    return zlib.crc32(as_utf8(label_key(label)))


@lru_cache(maxsize=4096)
def _is_unfamiliar(label: str) -> bool:
    return as_number(label) is None and known_positive([label]) is None


def _overlap(pair: Pair) -> int:
    """By characters, which suits any script; a whole number, so that sums ignore row order."""
    texts = (f" {text_key(text[:_COMPARED_CHARACTERS])} " for text in (pair.text_a, pair.text_b))
    a, b = ({text[start : start + 3] for start in range(len(text) - 2)} for text in texts)
    return _OVERLAP_STEPS * len(a & b) // (len(a | b) or 1)


class TaskChoice(NamedTuple):
    name: TaskName
    reason: str


def choose_task(pairs: Tally, requested: TaskName | None = None) -> TaskChoice:
    """Raises `DataError` if the labels cannot serve the task."""
    labels = pairs.labels
    choice = TaskChoice(requested, "as asked") if requested else _guess(pairs, labels)
    words = [label for label in labels if as_number(label) is None]
    if words and (choice.name == "regression" or (choice.name == "ranking" and len(labels) > 2)):
        needs = "numbers" if choice.name == "regression" else "two labels, or numbers,"
        raise DataError(
            f"The task {choice.name} needs {needs} as labels, but these are not numbers: "
            f"{listed(words)}. Correct them, write `-` to skip such a row, or pass --task "
            "classification if all the labels are classes."
        )
    if choice.name == "classification" and len(labels) > MAX_CLASSES:
        raise DataError(
            f"There are {len(labels):,} different labels ({listed(labels, 3)}), and the limit is "
            f"{MAX_CLASSES:,} classes. Check that --label names the right column."
        )
    return choice


def is_match(pairs: Sequence[Pair], name: str, positive: str | None = None) -> list[bool]:
    """For pairs that are to have two labels, in a file that no flag applies to."""
    tally = Tally.of(pairs)
    if len(labels := tally.labels) != 2:
        raise DataError(f"{name} needs two labels, such as 0 and 1, not {listed(labels)}.")
    known = positive if positive in labels else None
    return tally.has_label(tally.positive(known, f"Write 1 and 0 in {name}.") or "").tolist()


def _guess(pairs: Tally, labels: Mapping[str, int]) -> TaskChoice:
    numbers = [number for number in map(as_number, labels) if number is not None]
    numeric = len(numbers) == len(labels)
    whole = all(number.is_integer() for number in numbers)
    if (numeric or len(labels) == 2) and pairs.grouped:
        return TaskChoice("ranking", "the pairs are grouped")
    marks = len(labels) == 2 and any(label_key(label) in RELEVANT for label in labels)
    grades = numeric and whole and len(labels) <= _MOST_GRADES
    if (marks or grades) and _first_texts_are_queries(pairs.texts):
        if len(labels) == 2 and (unmatched := _unmatched_records(pairs)):
            return TaskChoice(
                "classification",
                f"both texts repeat and {unmatched:.0%} of the first have no match, as in record "
                "matching; to order each one's candidates instead, pass --task ranking",
            )
        other = "classification" if len(labels) < _LEAST_STEPS_OF_A_SCALE else "regression"
        return TaskChoice(
            "ranking",
            "each first text comes with several candidates; to judge each pair alone instead, "
            f"pass --task {other}",
        )
    is_scale = len(numbers) >= _LEAST_STEPS_OF_A_SCALE or (len(numbers) > 2 and not whole)
    # A few words among many numbers are slips, which regression then names.
    if is_scale and len(numbers) > 2 * (len(labels) - len(numbers)):
        return TaskChoice("regression", "the labels are numbers on a scale")
    return TaskChoice("classification", f"there are {len(labels):,} distinct labels")


def _unmatched_records(pairs: Tally) -> float | None:
    """The share of first texts with no match, if these are candidate pairs from two tables.

    A query may lack an answer too, but then its candidates are its own. Where queries share a
    pool of answers, nearly every one has a right answer.
    """
    first, second = pairs.texts.T
    _, repeats = np.unique(second, return_counts=True)
    matched = first[pairs.has_label(find_positive(pairs.labels) or "")]
    unmatched = 1 - len(np.unique(matched)) / len(np.unique(first))
    is_blocked = 2 * repeats[repeats > 1].sum() > len(second)
    return unmatched if is_blocked and unmatched >= _LEAST_UNMATCHED_RECORDS else None


def _first_texts_are_queries(texts: np.ndarray) -> bool:
    queries = np.unique(texts[:, 0])
    if len(texts) < _LEAST_CANDIDATES_A_QUERY * len(queries):
        return False
    # Duplicate questions repeat too, but on both sides.
    both = np.intersect1d(queries, texts[:, 1])
    return len(both) <= _MOST_QUERIES_AMONG_CANDIDATES * len(queries)
