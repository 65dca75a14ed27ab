"""A column as evidence: its kind, its weight, and how alike two of its cells are."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from rapidfuzz.distance import OSA, Indel, Postfix
from rapidfuzz.process import cpdist

from re2_keras.data import names
from re2_keras.records.cells import (
    Kind,
    as_option,
    cleaned,
    in_usual_phrases,
    kind_of,
    sentences_of,
    writer_for,
)
from re2_keras.records.lexicon import OPTION_COLUMNS
from re2_keras.records.sparse import Vectors, trigrams
from re2_keras.records.spellings import usual_spellings
from re2_keras.text.scripts import HAN
from re2_keras.utils.console import in_chunks

_SAMPLE = 500
_LONGEST_TEXT = 5000
# One slip in a code or a date may be a typo, or just as well the next code.
_ONE_SLIP = 0.6
# Cells that are equal only once a typo is mended, or a phrase put the usual way.
_MENDED = 0.9
_SHORT_SENTENCE = 20
_HAN = re.compile(f"[{HAN}]")
# A small table says little of its columns, so they start as if so many rows had shown this weight.
_PRIOR_ROWS, _PRIOR_WEIGHT = 6, 0.8
_ASIDE = 0.15
_IDENTIFYING = {"phone": 1, "code": 0.8, "name": 0.5, "date": 0.5, "sentence": 0.4, "number": 0.2}
_MOST_OPTIONS, _LEAST_VARIANTS = 30, 8
LEAST_WEIGHT = 0.05


class Field:
    """One column, or two that were paired, with the first table's cells before the second's.

    Attributes:
        values: The distinct cells in their usual form. The first is the empty one.
        texts: For each value, a cell as it was written, less any boilerplate.
        codes: For each row, its place in `values`.
        unmended: For each row, a number that it shares only with cells that were equal already.
        weight: From 0 to 1, how well the column tells rows apart.
        is_option: Whether it tells a product's variants apart, as a size or a colour does.
    """

    def __init__(self, name: str, cells: Sequence[str]) -> None:
        self.name, self.weight, self.is_aside = name, 1.0, False
        self.is_option = self.is_named(OPTION_COLUMNS)
        written = list(dict.fromkeys(cells))
        sample = list(filter(None, map(cleaned, written[:: len(written) // _SAMPLE + 1])))
        self.kind: Kind = kind_of(name, sample) if sample else "name"
        texts = _without_boilerplate(written) if self.kind == "sentence" else written
        write, places, codes, self.texts = writer_for(self.kind, sample), {"": 0}, {}, [""]
        write = as_option if self.is_option and self.has_words else write
        for some in in_chunks(f"Reading {name}", range(len(written))):
            for at in some:
                cell = cleaned(texts[at])
                codes[written[at]] = places.setdefault(cell and write(cell), len(places))
                if len(places) > len(self.texts):
                    self.texts.append(texts[at])
        self.values = np.array(list(places), object)
        self.codes = np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells))
        self.unmended = self.codes
        self.has_emails = self.kind == "code" and 2 * sum("@" in c for c in sample) > len(sample)
        if self.kind == "sentence":
            self._mend(list(map(in_usual_phrases, places)))
        elif self.has_emails or (self.kind == "name" and not (self.has_titles or self.is_option)):
            counts = np.bincount(self.codes, minlength=len(places))
            self._mend(usual_spellings(list(places), counts.tolist()))

    def keep(self, rows: np.ndarray) -> None:
        self.codes, self.unmended = self.codes[rows], self.unmended[rows]

    def is_named(self, known: names.Names) -> bool:
        """By its name in either table."""
        return any(names.key(name) in known for name in self.name.split(" ~ "))

    @property
    def chance(self) -> float:
        """How often two filled cells are equal."""
        counts = self._counts[1:]
        return float(np.sum((counts / counts.sum().clip(1)) ** 2))

    @property
    def has_words(self) -> bool:
        return self.kind in ("sentence", "name")

    @cached_property
    def has_titles(self) -> bool:
        """Whether its cells are names of many words, which each writer puts another way."""
        sample = self.values[1 :: len(self.values) // _SAMPLE + 1]
        return self.kind == "name" and sum(v.count(" ") + 1 for v in sample) >= 5 * len(sample)

    def similarities(self, pairs: np.ndarray) -> np.ndarray:
        """From 0 to 1, and NaN where a cell is empty."""
        first, second = self.codes[pairs].T
        found = np.where((first == 0) | (second == 0), np.nan, 1).astype(np.float32)
        differ = (first != second) & (found == 1)
        found[np.not_equal(*self.unmended[pairs].T) & (found == 1)] = _MENDED
        if differ.any():
            found[differ] = self._between(first[differ], second[differ])
        return found

    def shared_characters(self, pairs: np.ndarray) -> np.ndarray:
        """From 0 to 1 for short Chinese texts, whose words move freely, and 0 for any others."""
        a, b = self._characters[self.codes[pairs].T]
        found, are_short = np.zeros(len(pairs)), (a != "") & (b != "")
        if are_short.any():
            found[are_short] = cpdist(
                a[are_short], b[are_short], scorer=Indel.normalized_similarity
            )
        return found

    def ratios(self, pairs: np.ndarray) -> np.ndarray:
        """The larger amount over the smaller, if both are over 0 and of one currency, or NaN."""
        amounts, units = self._amounts[self.codes[pairs]], self._units[self.codes[pairs]]
        has_one_unit = (units[:, 0] == units[:, 1]) | (units == "").any(axis=1)
        amounts[~(has_one_unit & (amounts > 0).all(axis=1))] = np.nan
        return amounts.max(axis=1) / amounts.min(axis=1)

    def identifies(self, rows: np.ndarray) -> np.ndarray:
        """From 0 to 1, how far agreeing with these rows' cells shows that a row is the same."""
        others = (self._counts[self.codes[rows]] - 1).clip(1)
        rarity = 1 - np.log(others) / np.log(len(self.codes) + 1)
        return _IDENTIFYING[self.kind] * rarity * (self.weight >= 0.5)

    def _mend(self, usual: Sequence[str]) -> None:
        places = dict[str, int]()
        merged = np.array([places.setdefault(value, len(places)) for value in usual], np.int32)
        self.texts = [self.texts[at] for at in np.unique(merged, return_index=True)[1]]
        self.values, self.codes = np.array(list(places), object), merged[self.codes]

    def _between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        a, b = self.values[first], self.values[second]
        shorter = np.minimum(self._lengths[first], self._lengths[second])
        edits = cpdist(a, b, scorer=OSA.distance, score_cutoff=2)
        if self.has_words:
            as_typos = np.where(edits <= 2, 1 - 1.2 * edits**2 / shorter, 0)
            return np.maximum(self._spelling.cosines(first, second), as_typos)
        if self.kind == "number":
            x, y = self._amounts[first], self._amounts[second]
            gap = np.abs(x - y) / (np.abs(x) + np.abs(y)).clip(1e-9)
            has_no_unit = cpdist(a, b, scorer=OSA.distance) == abs(
                self._lengths[first] - self._lengths[second]
            )
            close = np.nan_to_num(_ONE_SLIP * (1 - 4 * gap).clip(0))
            return np.where((x == y) & has_no_unit, 1, close)
        slips = np.where(shorter > 3 * edits, _ONE_SLIP / edits, 0) * (edits <= 2)
        if self.kind == "phone":
            lacks_prefix = (cpdist(a, b, scorer=Postfix.similarity) == shorter) & (shorter >= 7)
            return np.where(lacks_prefix, 1, slips)
        return slips

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self.codes)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.fromiter(map(len, self.values), int, len(self.values))

    @cached_property
    def _spelling(self) -> Vectors:
        return Vectors.of([value[:_LONGEST_TEXT] for value in self.values], trigrams)

    @cached_property
    def _characters(self) -> np.ndarray:
        """Sorted, for each short value in Chinese. Any other has none."""
        short = (v if len(v) < 2 * _SHORT_SENTENCE and _HAN.match(v) else "" for v in self.values)
        return np.array(["".join(sorted(value.split())) for value in short], object)

    @cached_property
    def _units(self) -> np.ndarray:
        return np.array([value.partition(" ")[2] for value in self.values], object)

    @cached_property
    def _amounts(self) -> np.ndarray:
        amounts = np.full(len(self.values), np.nan)
        for at, value in enumerate(self.values):
            with suppress(ValueError):
                amounts[at] = float(value.partition(" ")[0])
        return np.where(np.isfinite(amounts), amounts, np.nan)


def weigh(fields: Sequence[Field], *, are_chosen: bool) -> None:
    """Sets each weight, by the column's entropy and its share of filled cells.

    Args:
        fields: Of rows that all differ.
        are_chosen: Whether the user named these columns, so that none is set aside.
    """
    for field in fields:
        counts, rows = np.bincount(field.codes, minlength=1)[1:], len(field.codes)
        shares = counts[counts > 0] / counts.sum().clip(1)
        entropy = -(shares * np.log(shares)).sum() / np.log(max(rows, 2))
        prior = _PRIOR_ROWS if len(shares) > 1 or rows < 4 else 0
        mean = (rows * entropy + prior * _PRIOR_WEIGHT) / (rows + prior)
        field.weight = float(mean * counts.sum() / rows)
    telling = [f for f in fields if f.weight > 0.5 and names.key(f.name) not in names.ASIDE]
    has_names = sum(field.kind in ("name", "phone", "code") for field in telling) >= 2
    for field in fields:
        key = names.key(field.name)
        field.is_aside = not are_chosen and (
            (key in names.ORIGIN and bool(telling)) or (key in names.ASIDE and has_names)
        )
        if field.is_aside:
            field.weight *= _ASIDE
        elif field.kind == "sentence" and has_names and not are_chosen and key not in names.TITLE:
            field.weight /= 2
    if are_chosen or max(field.weight for field in fields) < LEAST_WEIGHT:
        for field in fields:
            field.weight = max(field.weight, LEAST_WEIGHT)
    for field in fields:
        if field.is_option and len(field.values) > 2:
            field.weight = max(field.weight, LEAST_WEIGHT)


def find_options(fields: Sequence[Field]) -> None:
    """Marks the short lists of values in which most rows differ from another, and in nothing else.

    A person may be on two lists, so it takes a table with an amount and no date or phone number.
    """
    used = [field for field in fields if not field.is_aside]
    kinds, rows = {field.kind for field in used}, len(fields[0].codes)
    if "number" not in kinds or kinds & {"date", "phone"} or rows < _LEAST_VARIANTS:
        return
    for field in used:
        if not field.is_option and 2 < len(field.values) <= min(_MOST_OPTIONS, rows / 3 + 1):
            others = [other for other in used if other is not field]
            keys = row_keys(others, np.zeros(rows, int))[field.codes > 0]
            field.is_option = bool(np.sum(np.bincount(keys)[keys] > 1) >= 0.7 * rows)


def row_keys(fields: Sequence[Field], keys: np.ndarray) -> np.ndarray:
    """A number for each row, which those share that are equal in `keys` and in these fields."""
    for field in fields:
        keys = np.unique(keys * (field.unmended.max() + 1) + field.unmended, return_inverse=True)[1]
    return keys


def _without_boilerplate(texts: list[str]) -> list[str]:
    """Drops the sentences that many different texts share, unless a text has no other."""
    split = list(map(sentences_of, texts))
    counts = Counter(part for parts in split if len(parts) > 1 for part in set(parts))
    least = min(max(3, len(texts) // 4), 20)
    shared = {part for part, count in counts.items() if count >= least and len(part) > 8}
    return [
        " ".join(part for part in parts if part not in shared) or text if shared else text
        for text, parts in zip(texts, split, strict=True)
    ]
