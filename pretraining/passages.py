"""Queries with candidate passages of every length, from a title to several pages.

A passage is a run of the corpus's lines. A query's candidates are the passage that it came from,
that passage's neighbours, and those that BM25 finds for it.
"""

import random
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from pretraining.corpus import Corpus, unique
from pretraining.queries import Query, phrase, queries

CANDIDATES = 8

# For each size of passage, its bytes and its share of the queries.
_SIZES = {
    "title": ((0, 0), 0.10),
    "sentence": ((0, 0), 0.36),
    "paragraph": ((150, 550), 0.28),
    "section": ((550, 1800), 0.22),
    "article": ((2500, 8000), 0.04),
}
_SHORTEST_LINE, _LONGEST_LINE = 45, 700
# The teacher reads this many bytes at once, and a longer passage in parts.
_READ_WHOLE, _PART = 2100, 1100
_TITLED_SHARE, _BURIED_SHARE, _RANDOM_SHARE, _CLAIM_LEFT_OUT = 0.3, 0.1, 0.4, 0.7
_RETRIEVED, _QUERIES_AT_ONCE = 40, 500
_K1, _B = 1.2, 0.75
_TERM = re.compile(r"[\u4e00-\u9fff]+|[^\W\u4e00-\u9fff]+")


class Passage(NamedTuple):
    """Line numbers. `before` and `after` are unrelated text that the passage is buried in."""

    lines: tuple[int, ...]
    before: Sequence[int] = ()
    after: Sequence[int] = ()

    @property
    def all_lines(self) -> tuple[int, ...]:
        return (*self.before, *self.lines, *self.after)


@dataclass(frozen=True)
class Lists:
    """`passages` holds `CANDIDATES` for each query in turn, and `overlap` their share of BM25."""

    lines: list[str]
    queries: list[Query]
    sizes: list[str]
    passages: list[Passage]
    overlap: np.ndarray

    def text(self, lines: Sequence[int]) -> str:
        return " ".join([self.lines[line] for line in lines])

    def parts(self, lines: Sequence[int]) -> list[str]:
        """What the teacher reads of a passage."""
        if len((whole := self.text(lines)).encode()) <= _READ_WHOLE:
            return [whole]
        ends = np.cumsum([len(self.lines[line].encode()) for line in lines]) // _PART
        cuts = [0, *(np.flatnonzero(np.diff(ends)) + 1), len(ends)]
        return [self.text(lines[start:end]) for start, end in pairwise(cuts)]


def candidate_lists(corpus: Corpus, count: int) -> Lists:
    """The same corpus and `count` give the same lists."""
    rng, files = random.Random(0), _prose(corpus)
    body = list(chain(*files))
    words = _Words(body)
    asked = queries(corpus, body, words.rarity, count)
    # A line's title is at its own number plus `len(body)`.
    titles = [phrase(line, rng.randint(3, 10), words.rarity, rng) for line in body]
    counts = sparse.vstack([words.counts, words.count(titles)], format="csr")
    terms = words.count([query.text for query in asked]).sign()
    sizes = rng.choices(list(_SIZES), [share for _, share in _SIZES.values()], k=len(asked))

    passages: list[Passage] = [Passage(())] * (len(asked) * CANDIDATES)
    overlap = np.zeros(len(passages), np.float32)
    for size in _SIZES:
        if not (rows := [row for row, own in enumerate(sizes) if own == size]):
            continue
        pool = _Pool(list(_runs(files, size, rng)), counts, len(body))
        chosen = [
            passage
            for row, found in zip(rows, pool.retrieve(terms[rows]), strict=True)
            for passage in pool.candidates(asked[row], found, rng)
        ]
        places = [row * CANDIDATES + place for row in rows for place in range(CANDIDATES)]
        overlap[places] = pool.overlap(terms[np.repeat(rows, CANDIDATES)], chosen)
        for place, passage in zip(places, chosen, strict=True):
            passages[place] = passage
    return Lists(body + titles, asked, sizes, passages, overlap)


def _prose(corpus: Corpus) -> list[list[str]]:
    """Each file's statements, in order."""
    answers = [[answer for _, answer in pairs] for pairs in corpus.answers]
    others = filter(_is_prose, [*corpus.texts, [first for first, _ in corpus.same]])
    return [unique(filter(_is_statement, lines)) for lines in (*answers, *others)]


def _is_prose(lines: Sequence[str]) -> bool:
    """A file of short lines is one of dialogue, which no passage resembles."""
    return sum(len(line.encode()) for line in lines) > 66 * len(lines)


def _is_statement(line: str) -> bool:
    return _SHORTEST_LINE <= len(line.encode()) <= _LONGEST_LINE and line[-1] not in "?？"


def _runs(files: Sequence[Sequence[str]], size: str, rng: random.Random) -> Iterator[Passage]:
    """Cuts every file into passages of one size, which together hold each line once."""
    body, number = sum(map(len, files)), 0
    for lines in files:
        run, room = list[int](), rng.randint(*_SIZES[size][0])
        for place, line in enumerate(lines, 1):
            run.append(number + body * (size == "title"))
            number, room = number + 1, room - len(line.encode())
            if room < 0 or place == len(lines):
                is_titled = len(run) > 1 and rng.random() < _TITLED_SHARE
                yield Passage((rng.choice(run) + body, *run) if is_titled else tuple(run))
                run, room = [], rng.randint(*_SIZES[size][0])


def _terms(text: str) -> list[str]:
    """Chinese gives its characters and their pairs. Other words are cut down to a rough stem."""
    found = []
    for word in _TERM.findall(text.lower()):
        if "\u4e00" <= word[0] <= "\u9fff":
            found += [*word, *map("".join, pairwise(word))]
        else:
            found.append(word.removesuffix("s")[:6] or word)
    return found


class _Words:
    def __init__(self, lines: Sequence[str]) -> None:
        self._vectorizer = CountVectorizer(analyzer=_terms, dtype=np.float32)
        self.counts = self._vectorizer.fit_transform(lines)
        self._idf = _idf(self.counts)
        self.rarity = cache(self._rarity)

    def count(self, texts: Sequence[str]) -> sparse.csr_matrix:
        return self._vectorizer.transform(texts)

    def _rarity(self, word: str) -> float:
        columns = (self._vectorizer.vocabulary_.get(term) for term in _terms(word))
        known = [self._idf[column] for column in columns if column is not None]
        return float(sum(known) / max(1, len(known)))


def _idf(counts: sparse.csr_matrix) -> np.ndarray:
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.log1p((counts.shape[0] - holders + 0.5) / (holders + 0.5)).astype(np.float32)


class _Pool:
    """The passages of one size, and BM25 over them."""

    def __init__(self, passages: list[Passage], line_counts: sparse.csr_matrix, body: int) -> None:
        self._passages, self._line_counts, self._body = passages, line_counts, body
        self._holder = {
            line % body: row for row, passage in enumerate(passages) for line in passage.lines
        }
        counts = self._counts(passages)
        self._idf, self._mean_length = _idf(counts), counts.sum() / len(passages)
        # Words that are everywhere would make the search slow, and hardly change its result.
        holders = np.bincount(counts.indices, minlength=counts.shape[1])
        is_rare = holders <= max(2000, len(passages) // 100)
        self._postings = self._weights(counts).multiply(is_rare).T.tocsr()
        self._postings.eliminate_zeros()

    def retrieve(self, terms: sparse.csr_matrix) -> Iterator[list[int]]:
        def best(start: int) -> list[list[int]]:
            scores = terms[start : start + _QUERIES_AT_ONCE] @ self._postings
            rows = [slice(*ends) for ends in pairwise(scores.indptr)]
            orders = (np.argsort(-scores.data[row], kind="stable")[:_RETRIEVED] for row in rows)
            return [
                scores.indices[row][top].tolist() for row, top in zip(rows, orders, strict=True)
            ]

        with ThreadPoolExecutor() as threads:
            return chain(*threads.map(best, range(0, terms.shape[0], _QUERIES_AT_ONCE)))

    def candidates(self, query: Query, found: list[int], rng: random.Random) -> list[Passage]:
        """The first holds the query's source, if it has one."""
        size = len(self._passages)
        own = [] if query.source is None else [self._holder[query.source]]
        near = [(row + rng.choice((-2, -1, 1, 2))) % size for row in own * 2]
        drawn = [rng.randrange(size)] * (rng.random() < _RANDOM_SHARE)
        top, rest = found[:8], found[8:]
        mined = [*rng.sample(top, min(3, len(top))), *rng.sample(rest, min(5, len(rest)))]
        rows = list(dict.fromkeys([*own, *near, *drawn, *mined, *top]))[:CANDIDATES]
        rows += rng.choices(range(size), k=CANDIDATES - len(rows))
        chosen = [self._passages[row] for row in rows]
        if query.kind == "claim" and rng.random() < _CLAIM_LEFT_OUT:
            # Or the passage would only have to repeat the claim.
            others = tuple(line for line in chosen[0].lines if line % self._body != query.source)
            chosen[0] = Passage(others) if others else chosen[0]
        if rng.random() < _BURIED_SHARE:
            most = rng.choice((3, 3, 10, 10, 40))
            return [
                Passage(one.lines, self._unrelated(most, rng), self._unrelated(most, rng))
                for one in chosen
            ]
        return chosen

    def overlap(self, terms: sparse.csr_matrix, passages: Sequence[Passage]) -> np.ndarray:
        """BM25 of each row of `terms` and its passage, as a share of the highest that it can be."""
        shares = []
        for start in range(0, len(passages), 50_000):
            rows = slice(start, start + 50_000)
            scores = terms[rows].multiply(self._weights(self._counts(passages[rows]))).sum(axis=1)
            shares.append(np.asarray(scores).ravel() / np.maximum(terms[rows] @ self._idf, 1e-6))
        return np.concatenate(shares)

    def _unrelated(self, most: int, rng: random.Random) -> range:
        start = rng.randrange(self._body)
        return range(start, min(self._body, start + rng.randint(0, most)))

    def _counts(self, passages: Sequence[Passage]) -> sparse.csr_matrix:
        lines = np.fromiter(chain(*(passage.lines for passage in passages)), np.int64)
        starts = np.cumsum([0, *(len(passage.lines) for passage in passages)])
        shape = len(passages), self._line_counts.shape[0]
        holds = sparse.csr_matrix((np.ones(len(lines), np.float32), lines, starts), shape)
        return holds @ self._line_counts

    def _weights(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        lengths = np.asarray(counts.sum(axis=1)).ravel() / self._mean_length
        damping = np.repeat(_K1 * (1 - _B + _B * lengths), np.diff(counts.indptr))
        weights = counts.copy()
        weights.data = self._idf[counts.indices] * counts.data / (counts.data + damping)
        return weights
