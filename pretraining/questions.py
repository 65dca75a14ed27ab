"""Questions with candidate answers: the right one, its neighbours, and others on its topic."""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from pretraining.corpus import Corpus, unique

# A Chinese character, or else a word.
_TERM = r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+"
_NEARBY_LINES, _RETRIEVED, _RANDOM_SHARE = 4, 5, 0.25
_STATEMENT_BYTES = range(50, 260)
_MADE_UP_SHARE = 0.45

_DEFINITION = re.compile(
    r"((?:(?:the|an?) )?(?:[\w-]+ ){1,4}?)"
    r"(?:\([^)]*\) )?(is|are|was|were|refers to) (?:an?|the|one) "
)
_NO_SUBJECT = re.compile(r"\b(it|this|that|there|these|they|he|she|here|in|if|one|which|what)\b")
# What a sentence must have for a question of each kind to be asked of it.
_CUES = {
    r"\b(1[5-9]|20)\d\d\b": ["when did {}", "when was {}", "what year was {}"],
    r"\b(million|billion|percent|population|\d+,\d{3})\b": ["how many {}", "how much {}"],
    r"\b(located|found in|born in|situated|based in)\b": ["where is {}", "where was {}"],
    r"\b\w+ed by\b": ["who {}"],
    r"\b(because|caused|due to)\b": ["why {}", "what causes {}"],
    r"\b(used (to|for)|process|by \w+ing)\b": ["how does {} work", "what is {} used for"],
}


class Question(NamedTuple):
    text: str
    candidates: list[str]  # The first is the one that it was asked of.


def questions(corpus: Corpus, count: int) -> list[Question]:
    """The corpus's own, and in English some made of its statements, worded as people search."""
    rng = random.Random(0)
    own = [one for pairs in corpus.answers for one in _with_neighbours(pairs, rng)]
    files = [*corpus.texts, unique(first for first, _ in corpus.same)]
    files += [unique(answer for _, answer in pairs) for pairs in corpus.answers]
    statements = [list(filter(_is_statement, lines)) for lines in files]
    asked = ([(_question_of(line, rng), line) for line in lines] for lines in statements)
    made_up = [one for pairs in asked for one in _with_neighbours(pairs, rng)]
    rng.shuffle(own)
    rng.shuffle(made_up)
    made_up = made_up[: round(_MADE_UP_SHARE * count)]
    chosen = list({one.text: one for one in own[: count - len(made_up)] + made_up}.values())

    pool = unique(chain(*statements))
    for question, retrieved in zip(chosen, _retrieve(chosen, pool, corpus.language), strict=True):
        rng.shuffle(retrieved)
        others = [text for text in retrieved if text not in question.candidates][:2]
        question.candidates.extend(others + rng.sample(pool, rng.random() < _RANDOM_SHARE))
    return chosen


def _with_neighbours(pairs: Sequence[tuple[str | None, str]], rng: random.Random) -> list[Question]:
    found = []
    for row, (question, answer) in enumerate(pairs):
        if question and not answer.endswith("?"):
            nearby = pairs[max(0, row - _NEARBY_LINES) : row + _NEARBY_LINES + 1]
            others = unique(text for _, text in nearby if text != answer)
            found.append(Question(question, [answer, *rng.sample(others, min(1, len(others)))]))
    return found


def _is_statement(text: str) -> bool:
    return len(text.encode()) in _STATEMENT_BYTES and not text.endswith(("?", "？"))


def _question_of(statement: str, rng: random.Random) -> str | None:
    lowered = statement.lower()
    if (found := _DEFINITION.match(lowered)) and not _NO_SUBJECT.search(found[1]):
        verb = found[2].replace("refers to", "is")
        forms = [f"what {verb} {{}}", f"what {verb} {{}}", f"who {verb} {{}}", "what does {} mean"]
        return rng.choice(forms).format(found[1].strip())
    names = re.findall(r"(?<=\w )[A-Z][a-z]+(?: [A-Z][a-z]+)*", statement)
    forms = [form for cue, some in _CUES.items() if re.search(cue, lowered) for form in some]
    verbs = re.findall(r"\b[a-z]{3,}ed\b", statement)
    # Such statements far outnumber the definitions.
    if names and forms and rng.random() < 0.4:
        return rng.choice(forms).format(" ".join([rng.choice(names).lower(), *verbs[:1]]))
    return None


def _retrieve(asked: Sequence[Question], pool: Sequence[str], language: str) -> Iterator[list[str]]:
    """Statements with each question's rarer words, which share its topic but may not answer it."""
    lengths = (2, 2) if language == "zh" else (1, 1)
    tfidf = TfidfVectorizer(
        token_pattern=_TERM, ngram_range=lengths, max_df=max(50, len(pool) // 200)
    )
    terms = tfidf.fit_transform(pool).T.tocsr()
    for row in tfidf.transform([one.text for one in asked]) @ terms:
        yield [pool[index] for index in row.indices[np.argsort(-row.data)[:_RETRIEVED]]]
