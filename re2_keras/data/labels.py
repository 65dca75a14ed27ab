"""When two spellings are one label, and which label means "they match"."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import lru_cache

from re2_keras.data.pair import text_key
from re2_keras.errors import DataError

MAX_CLASSES = 1000

_UNLABELLED = frozenset({"", "-"})
NO_VALUE = re.compile(r"nan|#(n/a|div/0!|value!|ref!|name\?|num!|null!)", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")
_EXPONENT = re.compile(r"[+-]?\d+([.,]\d+)?[eE][+-]?\d{1,2}")
_DECIMAL = re.compile(r"([+-]?\d+)[.,](\d+)")
# Positive labels that could mark a right answer; the others tell of duplicates or entailment.
RELEVANT = (
    "match", "matched", "relevant", "correct", "true", "yes", "positive", "pos", "y", "t", "是",
    "匹配", "相关", "正确",
)  # fmt: skip
SYMMETRIC = (
    "duplicate", "is_duplicate", "dup", "paraphrase", "same", "similar", "equivalent", "相似",
    "相同", "重复",
)  # fmt: skip
_POSITIVE = ("entailment", "entails", "entailed", *SYMMETRIC, "蕴含", *RELEVANT)
_NEGATIVE = re.compile(
    r"(0|n|f|x|false|neg(ative)?|neutral|wrong|bad|distinct|unique|fail(ed|ure)?|ng|nok|ko"
    r"|reject(ed)?|invalid|unequal|unmatched|disagree|nein|falsch|faux|falso|não|нет|いいえ|ไม่.*"
    r"|[✗✘✕✖×❌❎👎]\ufe0f?)$"
    r"|(is[ _-]?)?(no|not|non)(\b|_|dup|match|para|rel|sim|same|ok)|diff|mismatch|dissimilar"
    r"|unrelated|irrelevant|incorrect|contradict|[不非否无無错錯假误誤负負]"
)
# These mean "they match" only as one of two labels.
_APPROVING = re.compile(
    r"(right|pass(ed)?|ok(ay)?|good|accept(ed)?|approved?|valid|equal|related|agree|ja|oui|s[íi]"
    r"|sim|да|はい|[对對真好正]|正確|通过|合格|一致|[✓✔√✅☑○〇◯⭕👍]\ufe0f?)$"
)
# What R, SQL, pandas and annotation tools write for no label. Any of them could be a class too.
_MISSING = frozenset({"na", "n/a", "n.a", "<na>", "null", "\\n", "?", "unlabeled", "unlabelled"})
_MISSING_AMONG_NUMBERS = frozenset({"none", "nil", "unknown", "missing", "."})
MINUS_ONE = "-1"
MAY_MEAN_NO_LABEL = _MISSING | _MISSING_AMONG_NUMBERS | {MINUS_ONE}
_MOST_UNLABELLED = 0.1


def clean_label(cell: str) -> str | None:
    """Returns the label as it is shown (`1` for ` 1.0`), or `None` for an unlabelled row."""
    label = " ".join(cell.split())
    if number := _DECIMAL.fullmatch(label):
        return f"{number[1]}.{number[2]}".rstrip("0").rstrip(".")
    return None if label in _UNLABELLED else label


@lru_cache(maxsize=256)
def label_in(cell: str) -> str | None:
    """`１` and `1E+00` are `1`. NaN and a formula's error are no label, as in JSON and xlsx."""
    plain = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if NO_VALUE.fullmatch(plain):
        return None
    if _EXPONENT.fullmatch(plain):
        plain = format(Decimal(plain.replace(",", ".")), "f")
    return clean_label(plain if is_number(plain) else cell)


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """Two labels with one key are the same class. A closing full stop makes no other."""
    key = text_key(clean_label(label) or "")
    return key.rstrip(".。") or key


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def as_number(label: str) -> float | None:
    try:
        number = float(label)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def count_labels(
    labels: Iterable[str | None] | Mapping[str, int], key: Callable[[str], str] = label_key
) -> dict[str, int]:
    """Counts each class under its commonest spelling, in an order that row order cannot change.

    Takes the labels, or the count of each spelling.
    """
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()
    spellings = {label: count for label, count in Counter(labels).items() if label is not None}
    for spelling, count in sorted(spellings.items(), key=lambda item: (-item[1], item[0])):
        counts[names.setdefault(key(spelling), spelling)] += count
    return {name: counts[name] for _, name in sorted(names.items())}


def marks_for_no_label(counts: Mapping[str, int]) -> set[str]:
    """Which of a whole file's label keys, such as `na` and `-1`, mean that a row has none."""
    others = [key for key in counts if key not in MAY_MEAN_NO_LABEL]
    numbers = [number for number in map(as_number, others) if number is not None]
    marks = set[str]()
    # Beside a single other label, it is the second class.
    if numbers or len(others) != 1:
        marks |= _MISSING
    if others and len(numbers) == len(others):
        marks |= _MISSING_AMONG_NUMBERS
    if len(others) > 1 and len(numbers) != 1 and min(numbers, default=0) >= 0:
        may_be_scale = bool(numbers) and max(numbers) <= 1
        if not may_be_scale or counts.get(MINUS_ONE, 0) <= _MOST_UNLABELLED * sum(counts.values()):
            marks.add(MINUS_ONE)
    return marks & counts.keys()


def find_positive(counts: Mapping[str, int], requested: str | None = None) -> str | None:
    """Of two labels with unfamiliar names it takes the rarer, unless one is `requested`."""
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
        return min(counts, key=counts.__getitem__)
    return recognised


def known_positive(labels: Iterable[str]) -> str | None:
    """The label whose name usually means "they match", if there is one."""
    names = {label_key(name): name for name in labels}
    if usual := next((names[key] for key in _POSITIVE if key in names), None):
        return usual
    if len(names) == 2:
        others = [key for key in names if not _NEGATIVE.match(key)]
        for keys in (others, list(filter(_APPROVING.match, others))):
            if len(keys) == 1:
                return names[keys[0]]
    return None


def listed(items: Iterable[object], most: int = 10) -> str:
    """Texts are quoted."""
    names = [repr(item[:40]) if isinstance(item, str) else str(item) for item in items]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
