"""Makes labelled pairs of queries: each text with its positives, and with mined negatives."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from re2_keras.data.layouts.holding_out import WORD, families, phrasing
from re2_keras.data.layouts.queries import Query
from re2_keras.data.pair import Pair, text_key

MATCH, NO_MATCH = "1", "0"
_WORD_OF_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\da-zA-Z_]+")

# Few rows are paired several times over, each time with other candidates.
_LISTS_TO_TRAIN_ON, _MOST_ROUNDS = 4000, 6
# A query is compared with at most so many texts, which keeps the time linear in the rows.
_POOL = 10_000
_QUERIES_AT_ONCE = 256
# A text this near to a query is more likely a match that nobody marked.
_DUPLICATE = 0.9


class Mix(NamedTuple):
    """A list's negatives: `hard` of the `nearest` texts, and `easy` ones at random."""

    nearest: int
    hard: int
    easy: int


_TO_TRAIN, _TO_JUDGE = Mix(nearest=12, hard=2, easy=1), Mix(nearest=6, hard=6, easy=2)
_POSITIVES_TO_JUDGE = 2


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

    def negatives(self, among: np.ndarray, mix: Mix, random: np.random.Generator) -> list[int]:
        """The hard ones first."""
        hard = random.permutation(self.nearest(among, mix.nearest))[: mix.hard]
        wrong = self.candidates[among]
        easy = random.choice(wrong, min(mix.easy, len(wrong)), replace=False)
        return list(dict.fromkeys([*hard.tolist(), *easy.tolist()]))


def pairs_to_train(rows: Sequence[Query], others: Sequence[str], seed: int) -> list[Pair]:
    """`others` are more texts to find negatives among. A group is one positive and its rivals."""
    random = np.random.default_rng(seed)
    if rows[0].intent is not None:
        names = _names_in_words(sorted({row.intent or "" for row in rows}))
        named = [*rows, *(Query(name, intent=intent) for intent, name in names.items())]
        return _numbered(_among_peers(_topics(named), _rounds(len(rows)), random))
    merged = _merged(rows)
    rounds = _rounds(sum(len(row.positives) for row in merged))
    lists = list(_with_negatives(merged, merged, others, random, rounds))
    # Questions with one answer are phrasings of each other, and an index compares them as such.
    answered = [Query(row.text, intent=text_key(row.positives[0])) for row in merged]
    if mostly_share_answers(merged):
        lists += _among_peers(_topics(answered), rounds, random)
    return _numbered(lists)


def pairs_to_judge(
    rows: Sequence[Query], known: Sequence[Query], others: Sequence[str]
) -> list[Pair]:
    """Sets each of `rows` against the texts of `known`, as a search does. A group is a query.

    A text whose intent has no other text in `known` gives no pair.
    """
    random = np.random.default_rng(0)
    if not rows:
        return []
    if rows[0].intent is not None:
        return _numbered(_against_peers(_topics(rows), _topics(known), random))
    return _numbered(_with_negatives(_merged(rows), _merged([*known, *rows]), others, random))


def mostly_share_answers(rows: Sequence[Query]) -> bool:
    answers = {text_key(text) for row in rows for text in row.positives}
    return 3 * len(answers) <= 2 * len({text_key(row.text) for row in rows})


def _names_in_words(intents: list[str]) -> dict[str, str]:
    """`card_arrival` is "card arrival". Codes such as `intent_17` say nothing, and are left out."""
    names = {intent: " ".join(_WORD_OF_A_NAME.findall(intent)) for intent in intents}
    if len(set(names.values())) < 0.8 * len(names):
        return {}
    return {intent: name for intent, name in names.items() if len(name) > 1}


def _rounds(lists: int) -> int:
    return min(_MOST_ROUNDS, max(1, round(_LISTS_TO_TRAIN_ON / lists)))


def _topics(rows: Iterable[Query]) -> list[tuple[str, str]]:
    """Each text once, with its intent, in an order that the source's does not change."""
    first: dict[str, tuple[str, str]] = {}
    for row in rows:
        first.setdefault(text_key(row.text), (row.text, row.intent or ""))
    return [first[key] for key in sorted(first)]


def _among_peers(
    rows: list[tuple[str, str]], rounds: int, random: np.random.Generator
) -> Iterator[Query]:
    texts = [text for text, _ in rows]
    topics = np.unique([intent for _, intent in rows], return_inverse=True)[1]
    members = defaultdict(list)
    for row in random.permutation(len(rows)).tolist():
        members[topics[row]].append(row)
    places = {row: place for peers in members.values() for place, row in enumerate(peers)}
    for row, near in enumerate(_compare(texts, texts, random)):
        peers, is_other = members[topics[row]], topics[near.candidates] != topics[row]
        for turn in range(rounds if len(peers) > 1 else 0):
            # The first turn makes a ring, so that the pairs alone tell which texts go together.
            peer = peers[(places[row] + 1 + turn % (len(peers) - 1)) % len(peers)]
            wrong = near.negatives(is_other, _TO_TRAIN, random)
            yield Query(texts[row], (texts[peer],), tuple(texts[at] for at in wrong))


def _against_peers(
    rows: list[tuple[str, str]], known: list[tuple[str, str]], random: np.random.Generator
) -> Iterator[Query]:
    texts, members = [text for text, _ in known], defaultdict(list)
    for row, (_, intent) in enumerate(known):
        members[intent].append(row)
    keys = {text_key(text): row for row, text in enumerate(texts)}
    nearness = _compare([text for text, _ in rows], texts, random)
    for (text, intent), near in zip(rows, nearness, strict=True):
        itself = keys.get(text_key(text), -1)
        peers = [row for row in members[intent] if row != itself]
        is_peer = np.isin(near.candidates, peers)
        right = near.nearest(is_peer, _POSITIVES_TO_JUDGE).tolist() or peers[:1]
        wrong = near.negatives(~is_peer & (near.candidates != itself), _TO_JUDGE, random)
        if right:
            yield Query(text, tuple(texts[at] for at in right), tuple(texts[at] for at in wrong))


def _merged(rows: Iterable[Query]) -> list[Query]:
    """One row for each query. A text that is given as right and as wrong is right."""
    alike = defaultdict(list)
    for row in rows:
        alike[text_key(row.text)].append(row)
    merged = []
    for _, same in sorted(alike.items()):
        right = {text for row in same for text in row.positives}
        wrong = {text for row in same for text in row.negatives} - right
        merged.append(Query(min(row.text for row in same), (*sorted(right),), (*sorted(wrong),)))
    return merged


def _with_negatives(
    rows: list[Query],
    known: list[Query],
    others: Sequence[str],
    random: np.random.Generator,
    rounds: int | None = None,
) -> Iterator[Query]:
    """With `rounds`, a list for each positive and round; without, one for each query."""
    texts = sorted({*others, *(text for row in known for text in row.positives + row.negatives)})
    family, numbers = families(known), dict[str, int]()

    def number(text: str) -> int:
        return numbers.setdefault(family.get(key := phrasing(text), key), len(numbers))

    kin = np.array(list(map(number, texts)))
    for row, near in zip(rows, _compare([row.text for row in rows], texts, random), strict=True):
        taken = list(map(number, (row.text, *row.positives, *row.negatives)))
        is_free = ~np.isin(kin[near.candidates], taken) & (near.cosines < _DUPLICATE)
        if rounds is None:
            mined = near.negatives(is_free, _TO_JUDGE, random)[len(row.negatives) :]
            yield Query(row.text, row.positives, (*row.negatives, *(texts[i] for i in mined)))
            continue
        lists = rounds * len(row.positives)
        for turn in range(lists):
            # Each given negative is used, and each list has one of them.
            given = row.negatives[turn % (len(row.negatives) or 1) :: lists]
            mined = near.negatives(is_free, _TO_TRAIN, random)[len(given) :]
            positive = row.positives[turn % len(row.positives)]
            yield Query(row.text, (positive,), (*given, *(texts[at] for at in mined)))


def _compare(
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


def _numbered(lists: Iterable[Query]) -> list[Pair]:
    return [
        Pair(query, text, label, str(number))
        for number, (query, positives, negatives, *_) in enumerate(lists)
        for label, texts in ((MATCH, positives), (NO_MATCH, negatives))
        for text in texts
    ]
