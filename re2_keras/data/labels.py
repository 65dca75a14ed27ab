"""When two spellings are one label, and which label means "they match"."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from re2_keras.errors import DataError

MAX_CLASSES = 1000

_UNLABELLED = frozenset({"", "-"})
_DECIMAL = re.compile(r"([+-]?\d+)[.,](\d+)")
# Positive labels that could mark a right answer; the others tell of duplicates or entailment.
RELEVANT = (
    "match", "matched", "relevant", "correct", "true", "yes", "positive", "pos", "y", "t", "是",
    "匹配", "相关", "正确",
)  # fmt: skip
_POSITIVE = (
    "entailment", "entails", "entailed", "duplicate", "is_duplicate", "dup", "paraphrase", "same",
    "similar", "equivalent", "相似", "相同", "重复", "蕴含", *RELEVANT,
)  # fmt: skip
_NEGATIVE = re.compile(
    r"(0|n|f|false|neg(ative)?|neutral|wrong|bad|distinct|unique)$"
    r"|(is[ _-]?)?(no|not|non)(\b|_|dup|match|para)|diff|mismatch|dissimilar|unrelated|irrelevant"
    r"|incorrect|contradict|[不非否无]"
)


def clean_label(cell: str) -> str | None:
    """Returns the label as it is shown (`1` for ` 1.0`), or `None` for an unlabelled row."""
    label = " ".join(cell.split())
    if number := _DECIMAL.fullmatch(label):
        return f"{number[1]}.{number[2]}".rstrip("0").rstrip(".")
    return None if label in _UNLABELLED else label


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """Two labels with one key are the same class."""
    return (clean_label(label) or "").casefold()


def as_number(label: str) -> float | None:
    try:
        number = float(label)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def count_labels(labels: Iterable[str | None] | Mapping[str, int]) -> dict[str, int]:
    """Counts each class under its commonest spelling, in an order that row order cannot change.

    Takes the labels, or the count of each spelling.
    """
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()
    spellings = {label: count for label, count in Counter(labels).items() if label is not None}
    for spelling, count in sorted(spellings.items(), key=lambda item: (-item[1], item[0])):
        counts[names.setdefault(label_key(spelling), spelling)] += count
    return {names[key]: counts[names[key]] for key in sorted(names)}


def find_positive(counts: Mapping[str, int], requested: str | None = None) -> str | None:
    names = {label_key(name): name for name in counts}
    if requested is not None:
        if label_key(requested) not in names:
            raise DataError(
                f"The positive label {requested!r} is not among the labels ({listed(counts)}). "
                "Pass one of those to --positive-label."
            )
        return names[label_key(requested)]
    if len(names) == 2 and None not in map(as_number, counts):
        return max(counts, key=float)
    recognised = known_positive(counts)
    if recognised is None and len(names) == 2:
        return min(counts, key=lambda name: (bool(_NEGATIVE.match(label_key(name))), counts[name]))
    return recognised


def known_positive(labels: Iterable[str]) -> str | None:
    """The label whose name usually means "they match", if there is one."""
    names = {label_key(name): name for name in labels}
    return next((names[key] for key in _POSITIVE if key in names), None)


def listed(labels: Iterable[str], most: int = 10) -> str:
    names = [repr(label[:40]) for label in labels]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
