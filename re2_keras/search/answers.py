"""Finds an entry by rare words that its answer has, and that no question has."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import islice

import numpy as np

from re2_keras.search.bm25 import terms_of
from re2_keras.search.entries import Entries
from re2_keras.search.off_topic import everyday_questions
from re2_keras.text.scripts import HAN

# An intent's name is no answer. A sentence has several words, or Chinese punctuation.
_SENTENCE = re.compile(rf"(?:\s\S+){{3}}|\w[.!]$|[，。！、；]|[{HAN}]{{16}}")
_WORD = re.compile(r"[A-Za-z0-9]+")
# Such as "EMI", "PayPal" or "mp3".
_CODE = re.compile(r".[A-Z]|[A-Za-z]\d")
# A word that more answers have does not tell them apart.
_MOST_ANSWERS = 5
_LEAST_SHARE, _BEST_SCORE = 0.5, 0.8


class Answers:
    def __init__(self, entries: Entries, dictionary: frozenset[str]) -> None:
        self.entries, self._dictionary = entries, dictionary

    @cached_property
    def rows_by_answer(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, label in enumerate(self.entries.labels):
            if label:
                rows[label].append(row)
        return rows

    @cached_property
    def are_sentences(self) -> bool:
        labels = self.rows_by_answer
        return 3 * sum(bool(_SENTENCE.search(label)) for label in labels) >= len(labels) > 0

    @cached_property
    def by_term(self) -> dict[str, list[str]]:
        answers, ordinary = defaultdict(list), _ordinary_terms(self._dictionary)
        for answer in self.rows_by_answer:
            for term in ((_terms(answer) - ordinary) | _codes(answer)) - _everyday_terms():
                answers[term].append(answer)
        return answers

    @cached_property
    def terms_of_questions(self) -> set[str]:
        return _terms("\n".join(self.entries.texts))


def answer_scores(
    parts: Sequence[Answers],
    query: str,
    withins: Sequence[np.ndarray | None],
    is_live: Callable[[int, int], bool] = lambda part, row: True,
) -> list[dict[int, float]]:
    """For each part of an index, the least score of some rows, by their share of the query's words.

    `withins` are each part's only rows to search, if there is a filter.
    """
    scores: list[dict[int, float]] = [{} for _ in parts]
    if not parts[0].are_sentences:
        return scores
    terms = _terms(query)
    for answer in sorted({one for term in terms for one in _told_by(term, parts)}):
        places = (
            (at, row)
            for at, (part, within) in enumerate(zip(parts, withins, strict=True))
            for row in _among(part.rows_by_answer.get(answer, []), within)
            if is_live(at, row)
        )
        for at, row in islice(places, 1):
            share = len(terms & _terms(f"{parts[at].entries.texts[row]}\n{answer}")) / len(terms)
            if share >= _LEAST_SHARE:
                scores[at][row] = _BEST_SCORE * share
    return scores


def _told_by(term: str, parts: Sequence[Answers]) -> set[str]:
    answers = {one for part in parts for one in part.by_term.get(term, [])[: _MOST_ANSWERS + 1]}
    is_rare = 0 < len(answers) <= _MOST_ANSWERS
    return answers if is_rare and all(term not in p.terms_of_questions for p in parts) else set()


def _among(rows: list[int], within: np.ndarray | None) -> list[int]:
    return rows if within is None or not rows else np.intersect1d(rows, within).tolist()


def _terms(text: str) -> set[str]:
    return {term for term in terms_of(text) if len(term) > 1}


def _codes(answer: str) -> set[str]:
    words = [] if answer.isupper() and answer.isascii() else _WORD.findall(answer)
    return _terms(" ".join(filter(_CODE.search, words)))


@lru_cache(4)
def _ordinary_terms(dictionary: frozenset[str]) -> set[str]:
    return _terms(" ".join(filter(str.isalnum, dictionary)))


@cache
def _everyday_terms() -> set[str]:
    """Or "thank you" would find any answer that is polite."""
    return _terms("\n".join([*everyday_questions("en"), *everyday_questions("zh")]))
