"""Compares the titles of products, which sellers pad in many ways and siblings nearly share.

Spelling alone ranks the next model above the same one from another seller. So model numbers and
specifications decide first, and the table shows which of the other words are only padding.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise, product
from math import log

import numpy as np
from rapidfuzz.distance import Indel

from re2_keras.data import names
from re2_keras.records.conflicts import conflict
from re2_keras.records.fields import LEAST_WEIGHT, Field
from re2_keras.records.lexicon import (
    ADDRESS_COLUMNS,
    BUYER_COLUMNS,
    EDITIONS,
    PRICE_COLUMNS,
    PRODUCT_COLUMNS,
    SELLER_COLUMNS,
    UNITS,
)
from re2_keras.records.sparse import ranks
from re2_keras.records.titles import Title, read_title
from re2_keras.utils.console import in_chunks

# How much of what two titles lack in likeness a shared model number makes up.
_SAME_CODE = 0.65
_LIKE_CODES = 0.6
_WORDS_SHARE = 0.6
_NEIGHBOURS = 3
_NEAR, _ALIKE = 0.35, 0.5
# For a likeness, the share of rows with such a neighbour where duplicates are few, and many.
_PLENTY = {0.75: (0.05, 0.15), 0.6: (0.15, 0.3), 0.5: (0.2, 0.4)}
_MOST_STUDIED = 30_000
# A word starts as if so many of a title's duplicates had been seen, and this share had kept it.
_PRIOR_SEEN, _PRIOR_KEPT = 4, 0.6
OTHER_PRICE, _LIKE_PRICE = 3, 1.2
_FULL_TITLE = 5
# A title with one of these is of the product without its usual extras.
_BARE, _BUNDLED = frozenset(("only", "body", "bare")), frozenset(("kit", "bundle"))
_PADDING, _ESSENTIAL = 0.5, 0.7


class Listings:
    """The titles of one table.

    Args:
        field: Its column of titles.
        sellers: For each row, its seller's number, or 0.
        prices: Its column of prices, if it has one.

    Attributes:
        plenty: From 0 to 1, how clearly the table has many duplicates. Set by `learn`.
    """

    def __init__(self, field: Field, sellers: np.ndarray, prices: Field | None) -> None:
        self.field, self.prices, self._sellers, self.plenty = field, prices, sellers, 0.0
        chunks = in_chunks("Reading titles", field.texts)
        self._titles = [read_title(text) for some in chunks for text in some]
        counts = Counter(chain.from_iterable(title.words for title in self._titles))
        self._rarity = {w: log((len(self._titles) + 30) / (n + 1)) for w, n in counts.items()}
        self._kept: dict[str, float] = {}
        self._weights = self._rarity
        self._generic: set[str] = set()

    def with_same_code(self) -> np.ndarray:
        """Pairs of rows that link all those with one model number, however else they differ."""
        holders = defaultdict(list)
        for row, value in enumerate(self.field.codes.tolist()):
            for code in self._titles[value].codes:
                holders[code].append(row)
        pairs = [pair for rows in holders.values() for pair in pairwise(rows)]
        return np.array(pairs, int).reshape(-1, 2)

    def are_of_one_seller(self, pairs: np.ndarray) -> np.ndarray:
        first, second = self._sellers[pairs].T
        return (first == second) & (first > 0)

    def price_gaps(self, pairs: np.ndarray) -> np.ndarray:
        """0 for prices that two sellers might ask, and from 1 to 2 for those further apart."""
        if self.prices is None:
            return np.zeros(len(pairs))
        ratios = self.prices.ratios(pairs)
        return np.where(ratios > OTHER_PRICE, np.log(ratios) / log(OTHER_PRICE), 0).clip(max=2)

    def learn(self, pairs: np.ndarray) -> None:
        """Finds how far each word and code stays with a product, from pairs of similar rows."""
        rows = np.arange(0, len(self._sellers), len(self._sellers) // _MOST_STUDIED + 1)
        pairs = pairs[np.isin(pairs, rows).any(axis=1) & (self.field.codes[pairs] > 0).all(axis=1)]
        self._generic = self._generic_codes(pairs)
        likeness, differ = self.compare(pairs, self.field.similarities(pairs))
        self.plenty = max(
            float(np.interp(found / (len(rows) + 50), shares, (0, 1)))
            for least, shares in _PLENTY.items()
            for found in [np.isin(rows, pairs[(likeness >= least) & ~differ]).sum()]
        )
        if self.plenty:
            is_near = (likeness > _ALIKE) & ~self.are_of_one_seller(pairs)
            is_near[is_near] = [
                not self._specs_differ(a, b, self._share_code(a, b))
                for a, b in self._of(pairs[is_near])
            ]
            self._kept = self._kept_shares(pairs[is_near], likeness[is_near])
            self._weights = {w: x * self._keeps(w) ** 3 for w, x in self._rarity.items()}

    def compare(self, pairs: np.ndarray, spelling: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For pairs of rows with titles, how alike those are, and whether they name two things."""
        likeness, differ = spelling.copy(), np.zeros(len(pairs), bool)
        texts = self.field.values[self.field.codes[pairs]]
        are_offers = self._are_like_offers(pairs)
        for at, ((a, b), alike) in enumerate(zip(self._of(pairs), spelling.tolist(), strict=True)):
            if self.plenty:
                alike += self.plenty * _WORDS_SHARE * (self._overlap(a, b) - alike)
            if are_offers[at] and _only_adds(a, b):
                alike = max(alike, self._overlap(a, b))
            has_code = self._share_code(a, b)
            likeness[at] = alike = alike + _SAME_CODE * has_code * (1 - alike)
            differ[at] = alike > _NEAR and (
                self._specs_differ(a, b, has_code) or self._words_differ(a, b, has_code, texts[at])
            )
        return likeness, differ

    def _are_like_offers(self, pairs: np.ndarray) -> np.ndarray:
        """Whether two sellers ask about the same price."""
        if self.prices is None:
            return np.zeros(len(pairs), bool)
        are_two = (self._sellers[pairs] > 0).all(axis=1) & ~self.are_of_one_seller(pairs)
        return are_two & (self.prices.ratios(pairs) < _LIKE_PRICE)

    def _of(self, pairs: np.ndarray) -> list[tuple[Title, Title]]:
        return [(self._titles[a], self._titles[b]) for a, b in self.field.codes[pairs].tolist()]

    def _keeps(self, word: str) -> float:
        return self._kept.get(word, _PRIOR_KEPT)

    def _share_code(self, a: Title, b: Title) -> bool:
        return not self._generic.issuperset(_shared_codes(a, b))

    def _generic_codes(self, pairs: np.ndarray) -> set[str]:
        """Those that different products share, such as a socket's or a series'."""
        seen, differing = Counter[str](), Counter[str]()
        for a, b in self._of(pairs):
            if shared := _shared_codes(a, b):
                seen.update(shared)
                if self._specs_differ(a, b, True):
                    differing.update(shared)
        return {code for code, count in differing.items() if count > 1 + seen[code] / 3}

    def _kept_shares(self, pairs: np.ndarray, likeness: np.ndarray) -> dict[str, float]:
        """For each word, how often a title's nearest from other sellers have it too."""
        both = np.concatenate([pairs, pairs[:, ::-1]])
        seen, kept = Counter[str](), Counter[str]()
        for a, b in self._of(both[ranks(both[:, 0], np.tile(likeness, 2)) < _NEIGHBOURS]):
            seen.update(a.words)
            kept.update(a.words & b.words)
        # Without duplicates, the nearest is a sibling, and what tells the two apart looks dropped.
        return {
            word: _PRIOR_KEPT + self.plenty * (kept[word] - _PRIOR_KEPT * n) / (n + _PRIOR_SEEN)
            for word, n in seen.items()
        }

    def _overlap(self, a: Title, b: Title) -> float:
        """Words that one adds count less against it than words that each has of its own."""
        shared, own, other = (
            sum(map(self._weights.__getitem__, words))
            for words in (a.words & b.words, a.words, b.words)
        )
        return max(0, 2 * shared - min(own, other)) / max(own * other, 1e-9) ** 0.5

    def _specs_differ(self, a: Title, b: Title, has_code: bool) -> bool:
        if any(_is_accessory(x, y) or _lacks_extras(x, y) for x, y in ((a, b), (b, a))):
            return True
        for codes in product(*([c for c in x.codes if not y.has(c)] for x, y in ((a, b), (b, a)))):
            # A bare number, or a code beside the shared one, may be a seller's own.
            are_models = not (has_code or any(map(str.isdecimal, codes)))
            is_longer = codes[0].startswith(codes[1]) or codes[1].startswith(codes[0])
            if (are_models or Indel.normalized_similarity(*codes) >= _LIKE_CODES) and not (
                is_longer and self.plenty and _ends_in_letters(*codes)
            ):
                return True
        if not has_code and any(self._keeps(w) > _PADDING for w in (a.words ^ b.words) & EDITIONS):
            return True
        return any(
            not any(x == y or (has_code and _is_rounded(x, y)) for x in values for y in others)
            for name, values in a.specs.items()
            if (others := b.specs.get(name))
            and not (name.endswith("#") and (has_code or _is_respaced(name, a, b)))
        )

    def _words_differ(self, a: Title, b: Title, has_code: bool, texts: Sequence[str]) -> bool:
        """Each has a word that stays with a product, or there is one difference and no padding."""
        own, other = (
            [self._keeps(w) for w in x.words - y.words if len(w) < 4 or w not in y.letters]
            for x, y in ((a, b), (b, a))
        )
        least = min(max(own, default=0), max(other, default=0))
        if least >= _ESSENTIAL and not has_code:
            return True
        is_padded = own and other and least < _PADDING
        if is_padded or len(a.words ^ b.words) > 4 or (has_code and self.plenty):
            return False
        found = conflict(*texts, is_prose=False)
        return bool(found and found.is_alone)


def listings_in(fields: Sequence[Field], *, are_chosen: bool) -> Listings | None:
    """If the table is mostly products' titles. Its sellers and their prices are then set aside."""
    sellers = [field for field in fields if field.is_named(SELLER_COLUMNS)]
    prices = [field for field in fields if not field.has_words and field.is_named(PRICE_COLUMNS)]
    rest = [field for field in fields if not (field in sellers + prices or field.is_aside)]
    offers = [field for field in rest if sellers and field.is_named(PRODUCT_COLUMNS)]
    titles = [f for f in rest if f.has_titles or (f in offers and f.has_words)]
    if not titles:
        return None
    main = max(titles, key=lambda field: field.weight + field.is_named(names.TITLE))
    others = [field for field in rest if field is not main]
    if (
        main.is_named(ADDRESS_COLUMNS)
        or any(map(_is_of_an_order, others))
        or sum(field.weight for field in others) > 2 * main.weight
        or not ((main in offers and main.has_titles) or _state_specs(main))
    ):
        return None
    for field in () if are_chosen or not sellers else sellers + prices:
        field.is_aside, field.is_option, field.weight = True, False, LEAST_WEIGHT
    has_many = sellers and len(sellers[0].values) > 2
    codes = sellers[0].codes if has_many else np.zeros_like(main.codes)
    return Listings(main, codes, prices[0] if prices else None)


def _is_of_an_order(field: Field) -> bool:
    """Two purchases of one product are no duplicates."""
    return field.kind in ("date", "phone") or field.is_named(names.KEY | BUYER_COLUMNS)


def _state_specs(field: Field) -> bool:
    """Whether a third of these titles have a model number or a measure. A postcode is neither."""
    titles = list(map(read_title, field.texts[1 :: len(field.texts) // 300 + 1]))
    stating = sum(
        not (UNITS.keys().isdisjoint(t.specs) and all(map(str.isdecimal, t.codes))) for t in titles
    )
    return 3 * stating >= len(titles) > 0


def _shared_codes(a: Title, b: Title) -> set[str]:
    shared = {*filter(b.has, a.codes), *filter(a.has, b.codes)}
    return {code for code in shared if not (a.is_for(code) or b.is_for(code))}


def _only_adds(a: Title, b: Title) -> bool:
    """Whether one has every word of the other, which is long enough to name a product."""
    short, long = sorted((a.words, b.words), key=len)
    return len(short) >= _FULL_TITLE and short <= long


def _is_accessory(a: Title, b: Title) -> bool:
    """Whether `a` is for the product that `b` is, or is another thing for the same as `b`."""
    if a.purpose is None:
        return False
    stem = a.noun.removesuffix("s")
    if stem and any(word.startswith(stem) for word in b.words - b.extras):
        return False
    if b.purpose is not None and not a.noun:
        return False
    starts_alike = b.purpose is None and a.purpose.has(b.letters[: b.joints[:3][-1]])
    return starts_alike or any(map(a.is_for, b.codes))


def _lacks_extras(a: Title, b: Title) -> bool:
    """As "body only" does beside "with a lens"."""
    is_bare = not (_BARE.isdisjoint(a.words) or _BARE & b.words)
    return is_bare and bool((b.extras | (b.words & _BUNDLED)) - a.words)


def _is_respaced(name: str, a: Title, b: Title) -> bool:
    """As `master 3s` is in `master 3 s`."""
    return any(
        not value[-1].isdecimal() and y.has(name.removesuffix(" #") + value)
        for x, y in ((a, b), (b, a))
        for value in x.specs[name]
    )


def _ends_in_letters(code: str, other: str) -> bool:
    """What the longer adds, as for a market."""
    return max(code, other, key=len)[min(len(code), len(other)) :].isalpha()


def _is_rounded(amount: str, other: str) -> bool:
    """As 54.6 is to 54 or 55."""
    whole, exact = sorted((amount, other), key=len)
    part, _, decimals = exact.partition(".")
    are_numbers = (whole + part).isdecimal() and decimals.isdecimal() and len(whole) > 1
    return are_numbers and int(whole) - int(part) in (0, 1)
