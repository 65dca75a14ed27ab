"""Infers the task from the labels and from how the texts repeat, whatever the rows' order."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from re2_keras.config import TaskName
from re2_keras.data.labels import MAX_CLASSES, RELEVANT, as_number, count_labels, label_key, listed
from re2_keras.data.pair import Pair, as_utf8, text_key
from re2_keras.errors import DataError

# Up to four whole numbers are more often class ids, as 0, 1 and 2 are in entailment data.
_LEAST_STEPS_OF_A_SCALE = 5
_LEAST_CANDIDATES_A_QUERY = 3.5
_MOST_QUERIES_AMONG_CANDIDATES = 0.05
_MOST_GRADES = 6


class Tally(BaseModel):
    """Tallies of several files merge into the tally of them all.

    Attributes:
        spellings: How often each label occurs, as it was written.
        examples: The start of a first text for each of the first labels, to find its row by.
        text_hashes: Eight bytes for each text of each pair, in turn.
    """

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    spellings: dict[str, int]
    examples: dict[str, str]
    grouped: bool
    text_hashes: bytes

    @classmethod
    def of(cls, pairs: Iterable[Pair]) -> Self:
        spellings, examples = Counter[str](), dict[str, str]()
        grouped, hashes = False, bytearray()
        for pair in pairs:
            label = pair.label or ""
            if label not in spellings and (len(examples) < MAX_CLASSES or not label[-1:].isdigit()):
                examples[label] = as_utf8(pair.text_a[:40]).decode()
            spellings[label] += 1
            grouped |= pair.group is not None
            hashes += _hash(pair.text_a) + _hash(pair.text_b)
        return cls(
            spellings=spellings, examples=examples, grouped=grouped, text_hashes=bytes(hashes)
        )

    @classmethod
    def merged(cls, parts: list[Self]) -> Self:
        spellings = Counter[str]()
        for part in parts:
            spellings.update(part.spellings)
        return cls(
            spellings=spellings,
            examples={label: text for part in parts for label, text in part.examples.items()},
            grouped=any(part.grouped for part in parts),
            text_hashes=b"".join(part.text_hashes for part in parts),
        )

    @property
    def labels(self) -> dict[str, int]:
        return count_labels(self.spellings)

    @property
    def texts(self) -> np.ndarray:
        """`uint64[pairs, 2]`, equal where the texts differ only in case, spacing or width."""
        return np.frombuffer(self.text_hashes, np.uint64).reshape(-1, 2)

    def count_shared(self, other: Self) -> int:
        """How many different pairs both have, in either order."""
        return len(np.intersect1d(self.texts.sum(axis=1), other.texts.sum(axis=1)))


def _hash(text: str) -> bytes:
    return hashlib.blake2b(as_utf8(text_key(text)), digest_size=8).digest()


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
        example = pairs.examples.get(words[0], words[0])
        raise DataError(
            f"The task {choice.name} needs {needs} as labels, but these are not numbers: "
            f"{listed(words)} (see the row with {example!r}). Correct them, write `-` to skip "
            "such a row, or pass --task classification if all the labels are classes."
        )
    if choice.name == "classification" and len(labels) > MAX_CLASSES:
        raise DataError(
            f"There are {len(labels):,} different labels ({listed(labels, 3)}), and the limit is "
            f"{MAX_CLASSES:,} classes. Check that --label names the right column."
        )
    return choice


def _guess(pairs: Tally, labels: Mapping[str, int]) -> TaskChoice:
    numbers = [number for number in map(as_number, labels) if number is not None]
    numeric = len(numbers) == len(labels)
    whole = all(number.is_integer() for number in numbers)
    if (numeric or len(labels) == 2) and pairs.grouped:
        return TaskChoice("ranking", "the pairs are grouped")
    marks = len(labels) == 2 and any(label_key(label) in RELEVANT for label in labels)
    grades = numeric and whole and len(labels) <= _MOST_GRADES
    if (marks or grades) and _first_texts_are_queries(pairs.texts):
        return TaskChoice("ranking", "each first text comes with several candidates")
    is_scale = len(numbers) >= _LEAST_STEPS_OF_A_SCALE or (len(numbers) > 2 and not whole)
    # A few words among many numbers are slips, which regression then names.
    if is_scale and len(numbers) > 2 * (len(labels) - len(numbers)):
        return TaskChoice("regression", "the labels are numbers on a scale")
    return TaskChoice("classification", f"there are {len(labels):,} distinct labels")


def _first_texts_are_queries(texts: np.ndarray) -> bool:
    queries = np.unique(texts[:, 0])
    if len(texts) < _LEAST_CANDIDATES_A_QUERY * len(queries):
        return False
    # Duplicate questions repeat too, but on both sides.
    both = np.intersect1d(queries, texts[:, 1])
    return len(both) <= _MOST_QUERIES_AMONG_CANDIDATES * len(queries)
