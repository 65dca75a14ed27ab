"""Finds an entry by rare words that its answer has, and that no question has."""

import re
from collections import defaultdict
from functools import cache, cached_property, lru_cache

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
        self._entries, self._dictionary = entries, dictionary

    def scores(self, query: str, within: np.ndarray | None = None) -> dict[int, float]:
        """The least score of some rows, by the share of the query's words that they have."""
        if not self._rows_by_answer:
            return {}
        terms, scores = _terms(query), {}
        for answer in sorted(
            {one for term in terms for one in self._answers_by_term.get(term, ())}
        ):
            rows = self._rows_by_answer[answer]
            for row in (rows if within is None else np.intersect1d(rows, within).tolist())[:1]:
                share = len(terms & _terms(f"{self._entries.texts[row]}\n{answer}")) / len(terms)
                if share >= _LEAST_SHARE:
                    scores[row] = _BEST_SCORE * share
        return scores

    @cached_property
    def _rows_by_answer(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, label in enumerate(self._entries.labels):
            if label:
                rows[label].append(row)
        are_answers = 3 * sum(bool(_SENTENCE.search(label)) for label in rows) >= len(rows)
        return rows if are_answers else {}

    @cached_property
    def _answers_by_term(self) -> dict[str, list[str]]:
        answers, ordinary = defaultdict(list), _ordinary_terms(self._dictionary)
        for answer in self._rows_by_answer:
            for term in (_terms(answer) - ordinary) | _codes(answer):
                answers[term].append(answer)
        taken = _terms("\n".join(self._entries.texts)) | _everyday_terms()
        return {
            term: some
            for term, some in answers.items()
            if term not in taken and len(some) <= _MOST_ANSWERS
        }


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
