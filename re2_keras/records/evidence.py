"""What speaks for and against two rows being the same."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from re2_keras.records.conflicts import (
    are_other_options,
    conflict,
    has_same_words,
    share_only_boilerplate,
)
from re2_keras.records.fields import LEAST_WEIGHT, Field, find_options, row_keys, weigh
from re2_keras.records.lexicon import NAMESAKE_COLUMNS, PERSON_COLUMNS, SURNAME_COLUMNS
from re2_keras.records.listings import OTHER_PRICE, Listings, listings_in
from re2_keras.records.people import People
from re2_keras.records.sparse import Vectors, trigrams
from re2_keras.records.spellings import are_two_real_names
from re2_keras.search.comparer import Comparer, pretrained_for
from re2_keras.text.scripts import language_of
from re2_keras.utils.console import in_chunks

_LONGEST_ROW = 5000
# Texts that are less alike than this are not read closely.
_WORTH_READING = 0.4
# Of all the weight, the share from which a column of sentences goes to the model.
_MAIN_TEXT = 0.45
_MODEL_SHARE = 0.6
_SAME_WORDS = 0.85
_SYNONYMS = 0.7
# Texts that share so many characters in another order are read too. They are then doubtful at most.
_REORDERED, _DOUBTFUL = 0.7, 0.7
_AGREES = 0.8
_DECISIVE = 2
# Of all the weight, the share from which contradicting columns part two rows.
_TEXT_VETOES, _FACT_VETOES = 1 / 3, 1 / 5
_UNLIKE = 0.3
# A seller seldom lists one product twice, and words all its titles alike.
_ONE_SELLER = 0.6
_LEAST_CLOSE_PAIRS = 30
# A phone number identifies a row whatever one text says, and so do a name and a date together.
_IDENTIFIES = 0.95
# How alike two rows are at least, in each column and as a whole, if they are known as one person.
_ONE_PERSON = 0.85
_READINGS = {
    "sentence": "as sentences",
    "name": "by spelling",
    "code": "as codes",
    "number": "as numbers",
    "date": "as dates",
    "phone": "as phone numbers",
}


class Evidence(NamedTuple):
    """For each pair of rows.

    Attributes:
        pairs: `int[N, 2]`, with the earlier row first.
        columns: `float[N, fields]`, each column's similarity, or NaN where a cell is empty.
        whole: The similarity of the whole rows, which forgives cells in the wrong column.
        conflicts: The share of the weight in columns whose texts contradict each other, less as
            other columns agree.
        vetoes: Whether they do, and no identifying columns agree; or the rows are two variants of
            a product, or two people of a household.
    """

    pairs: np.ndarray
    columns: np.ndarray
    whole: np.ndarray
    conflicts: np.ndarray
    vetoes: np.ndarray

    def subset(self, places: np.ndarray) -> Self:
        return type(self)(*(part[places] for part in self))

    def joined(self, *others: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self, *others, strict=True)))


class Records:
    """The distinct rows of a table, or of two, ready to compare.

    Args:
        columns: Each column's cells, with the first table's before the second's.
        split: With two tables, the first row of the second.
        model: Reads the main text. By default a pretrained one does, if that is sentences.
        answered: Pairs of rows that the user judged, which are never taken for copies or blanks.
        are_chosen: Whether the user named the columns.

    Attributes:
        of_row: For each row its record, which its copies share, or -1 if it says too little.
        firsts: For each record, its first row.
        split: With two tables, the first record of the second.
    """

    def __init__(
        self,
        columns: Mapping[str, Sequence[str]],
        split: int | None,
        model: Comparer | None = None,
        *,
        answered: Collection[tuple[int, int]] = (),
        are_chosen: bool = False,
    ) -> None:
        fields = [Field(name, cells) for name, cells in columns.items()]
        rows = np.arange(len(fields[0].codes))
        keys = row_keys(fields, (rows >= (len(rows) if split is None else split)).astype(int))
        for a, b in answered:
            for row in (a, b):
                if keys[a] == keys[b] or not any(field.codes[row] for field in fields):
                    keys[row] = -1 - row
        _, firsts, keys = np.unique(keys, return_index=True, return_inverse=True)
        self.firsts = np.sort(firsts)
        self.of_row = self.firsts.searchsorted(firsts[keys])
        self.split = None if split is None else int(self.firsts.searchsorted(split))
        for field in fields:
            field.keep(self.firsts)
        weigh(fields, are_chosen=are_chosen)
        if split is None:
            find_options(fields)
        self.listings: Listings | None = None
        if split is None and model is None:
            self.listings = listings_in(fields, are_chosen=are_chosen)
        self.fields = [field for field in fields if field.weight >= LEAST_WEIGHT]
        self.weights = np.array([field.weight for field in self.fields], np.float32)
        is_counted = [not (self.listings and field.is_aside) for field in self.fields]
        self.discounts = np.array(is_counted, np.float32)
        filled = sum(field.weight * (field.codes > 0) for field in self.fields)
        self.is_blank = filled < self.weights.max() / 2
        self.is_blank[self.of_row[[row for pair in answered for row in pair]]] = False
        self.of_row[self.is_blank[self.of_row]] = -1
        self._model, self._are_chosen = model, are_chosen

    def __len__(self) -> int:
        return len(self.firsts)

    @cached_property
    def texts(self) -> list[str]:
        cells = zip(*(f.values[f.codes] for f in self.fields if not f.is_aside), strict=True)
        return [
            "" if is_blank else " ".join(filter(None, row))[:_LONGEST_ROW]
            for row, is_blank in zip(cells, self.is_blank, strict=True)
        ]

    @cached_property
    def spelling(self) -> Vectors:
        return Vectors.of(self.texts, trigrams)

    @cached_property
    def prose(self) -> list[Field]:
        """The columns of sentences that are a large part of a row."""
        least = _MAIN_TEXT * self.weights.sum()
        kinds = ("sentence", "name") if self._model else ("sentence",)
        return [field for field in self.fields if field.kind in kinds and field.weight >= least]

    @property
    def only_field(self) -> Field | None:
        """The one column that counts, if the table is a list of texts."""
        main = [field for field in self.fields if not field.is_aside]
        return main[0] if len(main) == 1 else None

    def reading(self, field: Field) -> str:
        """How its cells are compared, in the user's words."""
        if self.listings and field is self.listings.field:
            return "as product titles"
        return "as email addresses" if field.has_emails else _READINGS[field.kind]

    def why_aside(self, field: Field) -> str:
        """For a column that counts for little or nothing, the rest of a sentence on it."""
        if self.listings and field is self.listings.prices:
            return (
                "has no weight, since sellers' prices differ, but one that is over "
                f"{OTHER_PRICE} times another counts against a match"
            )
        weight = "no" if self.listings else "little"
        return f"has {weight} weight, since duplicates often differ in it"

    def set_aside_unrelated(self, pairs: np.ndarray) -> bool:
        """Finds the categories that near-equal rows share no more than any rows, such as a seller.

        Returns:
            Whether there was one, so that the rows' texts have changed.
        """
        main = max(self.fields, key=lambda field: field.weight)
        categories = [
            field
            for field in self.fields
            if not (field.is_aside or field.is_option) and len(field.values) < len(main.values) / 5
        ]
        if self._are_chosen or not categories or not main.has_words:
            return False
        pairs = pairs[:: len(pairs) // 200_000 + 1]
        others = [field for field in self.fields if field not in categories and not field.is_aside]
        close = pairs[
            np.all([~(f.similarities(pairs) < _AGREES) for f in others if f.has_words], 0)
        ]
        found = False
        for field in categories:
            first, second = field.codes[close[(field.codes[close] > 0).all(axis=1)]].T
            is_enough = len(first) >= _LEAST_CLOSE_PAIRS
            if is_enough and np.mean(first == second) < 0.2 + field.chance < 0.8:
                found = field.is_aside = True
                field.weight = LEAST_WEIGHT
        if found:
            self.weights = np.array([field.weight for field in self.fields], np.float32)
            for name in ("texts", "spelling", "prose"):
                vars(self).pop(name, None)
        return found

    def discount_unreliable(self, matches: np.ndarray) -> None:
        """Lowers the weights of the columns that two sources write differently, such as a price.

        Args:
            matches: The columns' similarities in pairs that are the same.
        """
        agreement = (np.nansum(matches, axis=0) + 0.5) / (np.sum(~np.isnan(matches), axis=0) + 1)
        is_main = [f.has_words and f.weight >= 0.8 * self.weights.max() for f in self.fields]
        best = agreement[is_main].max(initial=0) or agreement.max()
        self.discounts = ((agreement / best).clip(max=1) ** 2).astype(np.float32)

    @property
    def shares(self) -> np.ndarray:
        """Each field's part in a pair's likeness."""
        weights = self.weights * self.discounts
        return weights / weights.sum()

    @cached_property
    def _comparer(self) -> Comparer | None:
        texts = [text for field in self.prose for text in field.texts[1:2000]]
        if self._model or language_of(texts) is None:
            return self._model
        return Comparer(pretrained_for(texts))

    def compare(self, pairs: np.ndarray, *, closely: bool = True) -> Evidence:
        """Unless `closely`, by spelling alone."""
        parts = (self._compare(some, closely) for some in in_chunks("Comparing", pairs, 20_000))
        return self._compare(pairs[:0], closely).joined(*parts)

    def likeness(self, columns: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """From 0 to 1: the weighted mean of the columns, and the whole rows' similarity."""
        shares = self.shares
        mean = (
            np.nan_to_num(columns) @ shares / (~np.isnan(columns) @ shares).clip(shares.max() / 2)
        )
        return mean if self.only_field else (mean + whole) / 2

    def _compare(self, pairs: np.ndarray, closely: bool) -> Evidence:
        columns = np.stack([field.similarities(pairs) for field in self.fields], 1)
        whole = self.spelling.cosines(*pairs.T)
        is_near = closely & (self.likeness(columns, whole) >= _WORTH_READING)
        conflicts = np.zeros(columns.shape, np.int8)
        # Two sellers, or two sources, may give one product different prices and codes.
        has_facts = self.split is None and not any(field.has_titles for field in self.fields)
        for at, field in enumerate(self.fields):
            if field.is_aside or 2 * field.weight < self.weights.max():
                continue
            if closely and self.listings and field is self.listings.field:
                codes = field.codes[pairs]
                (filled,) = (np.not_equal(*codes.T) & (codes > 0).all(axis=1)).nonzero()
                alike, are_two = self.listings.compare(pairs[filled], columns[filled, at])
                whole[filled] += alike - columns[filled, at]
                columns[filled, at], conflicts[filled, at] = alike, _DECISIVE * are_two
                continue
            differ = is_near & np.not_equal(*field.codes[pairs].T)
            if not field.has_words:
                is_fact = has_facts and field.kind != "phone"
                conflicts[differ & is_fact & (columns[:, at] < 1), at] = _DECISIVE
                continue
            is_name = field.kind == "name" and not field.has_titles
            conflicts[differ & is_name & (columns[:, at] <= _UNLIKE), at] = 1
            is_reordered = np.zeros(len(pairs), bool)
            if closely and field in self.prose and field is self.only_field:
                is_reordered = ~is_near & (field.shared_characters(pairs) >= _REORDERED)
            (near,) = (is_reordered | (differ & (columns[:, at] > _UNLIKE))).nonzero()
            first, second = field.codes[pairs[near]].T
            conflicts[near, at] = self._conflicts(field, first, second)
            is_free = conflicts[near, at] == 0
            near, first, second = near[is_free], first[is_free], second[is_free]
            spelling = np.where(is_reordered[near], _WORTH_READING, columns[near, at])
            most = np.where(is_reordered[near], _DOUBTFUL, 1)
            gains = self._reread(field, first, second, spelling).clip(max=most) - columns[near, at]
            columns[near, at] += gains
            whole[near] += gains * field.weight / self.weights.sum()
        agreement = ((np.nan_to_num(columns) - 0.4) / (_AGREES - 0.4)).clip(0, 1) * (conflicts == 0)
        identifying = np.stack([field.identifies(pairs[:, 0]) for field in self.fields], 1)
        support = (identifying * agreement).sum(axis=1)
        weights = self.weights / self.weights.sum()
        shares = (conflicts > 0) @ weights * np.clip(2 - support, 0, 1)
        least = np.where([field.has_words for field in self.fields], _TEXT_VETOES, _FACT_VETOES)
        is_own = np.array([not field.is_named(NAMESAKE_COLUMNS) for field in self.fields])
        is_identified = (support >= _IDENTIFIES) & ((identifying * agreement) @ is_own > 0)
        vetoes = ((conflicts == _DECISIVE) @ (weights / least) >= 1) & ~is_identified
        if self.listings:
            shares += _ONE_SELLER * self.listings.are_of_one_seller(pairs)
            shares += self.listings.price_gaps(pairs)
        if closely:
            people = People(self.fields)
            vetoes |= people.are_housemates(pairs, columns, support, is_near & ~vetoes, self.texts)
            is_one = people.are_one(pairs, columns)
            columns[is_one] = columns[is_one].clip(_ONE_PERSON)
            whole[is_one], shares[is_one] = whole[is_one].clip(_ONE_PERSON), 0
            vetoes = (vetoes & ~is_one) | self._are_variants(pairs)
        return Evidence(pairs, columns, whole.clip(0, 1), shares, vetoes)

    def _are_variants(self, pairs: np.ndarray) -> np.ndarray:
        found = np.zeros(len(pairs), bool)
        for field in (field for field in self.fields if field.is_option):
            codes = field.codes[pairs]
            differ = (codes > 0).all(axis=1) & np.not_equal(*codes.T)
            cells = list(zip(*field.values[codes[differ].T], strict=True))
            known = {two: are_other_options(*two) for two in set(cells)}
            found[differ] |= np.array([known[two] for two in cells], bool)
        return found

    def _reread(
        self, field: Field, first: np.ndarray, second: np.ndarray, spelling: np.ndarray
    ) -> np.ndarray:
        """The similarity of texts that do not conflict, by their words and their meaning too."""
        found = spelling
        if len(first) and field in self.prose and self._comparer:
            sides = ([field.texts[code] for code in side] for side in (first, second))
            meaning = self._comparer.alignments(*sides).clip(0, 1)
            found = (1 - _MODEL_SHARE) * spelling + _MODEL_SHARE * meaning
        are_same = list(map(has_same_words, field.values[first], field.values[second]))
        return np.maximum(found, _SAME_WORDS * np.array(are_same))

    def _conflicts(self, field: Field, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        is_prose = field in self.prose
        sides = list(zip(field.values[first], field.values[second], strict=True))
        words = self._comparer.words if is_prose and sides and self._comparer else ()
        known = {texts: conflict(*texts, is_prose=is_prose, known=words) for texts in set(sides)}
        found = [known[texts] for texts in sides]
        conflicts = np.array([(1 + (one.is_alone or is_prose)) if one else 0 for one in found], int)
        replaced = {at: one.words for at, one in enumerate(found) if one and one.words}
        if replaced and is_prose and self._comparer:
            old, new = zip(*replaced.values(), strict=True)
            conflicts[list(replaced)] *= self._comparer.alignments(old, new) < _SYNONYMS
        if field.is_named(PERSON_COLUMNS) or field.is_named(SURNAME_COLUMNS):
            conflicts[np.array([are_two_real_names(*texts) for texts in sides], bool)] = _DECISIVE
        if is_prose:
            texts = ([field.texts[code] for code in side] for side in (first, second))
            conflicts[np.fromiter(map(share_only_boilerplate, *texts), bool)] = _DECISIVE
        return conflicts
