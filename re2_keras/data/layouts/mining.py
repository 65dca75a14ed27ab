"""Finds hard negatives: the texts that share the most words with a query, and yet are wrong."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from re2_keras.data.layouts.holding_out import WORD
from re2_keras.data.pair import text_key

# A query is compared with at most so many texts, which keeps the time linear in the rows.
_POOL = 10_000
_QUERIES_AT_ONCE = 256
# A text this near to a query is more likely a match that nobody marked.
_DUPLICATE = 0.9


class Nearness(NamedTuple):
    """Some candidates by number, and the TF-IDF cosine of each with one query."""

    candidates: np.ndarray
    cosines: np.ndarray

    def nearest(self, among: np.ndarray, count: int) -> np.ndarray:
        """`among` is a mask over `candidates`."""
        places = np.flatnonzero(among)
        if len(places) > count:
            places = places[np.argpartition(-self.cosines[places], count)[:count]]
        return self.candidates[np.sort(places)]

    def may_be_wrong(self) -> np.ndarray:
        return self.cosines < _DUPLICATE


def compare(
    queries: Sequence[str], candidates: Sequence[str], random: np.random.Generator
) -> Iterator[Nearness]:
    """By words and pairs of words; in Chinese, by characters."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    if not queries:
        return
    counter = HashingVectorizer(
        preprocessor=text_key,
        token_pattern=WORD,
        ngram_range=(1, 2),
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    )
    weigher = TfidfTransformer(sublinear_tf=True)
    known = weigher.fit_transform(counter.transform(candidates))
    asked = weigher.transform(counter.transform(queries))
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        pool = random.choice(len(candidates), min(_POOL, len(candidates)), replace=False)
        for cosines in (asked[start : start + _QUERIES_AT_ONCE] @ known[pool].T).toarray():
            yield Nearness(pool, cosines)
