"""What people type into a search box: questions, keywords and claims, made from a corpus."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, cycle, islice
from typing import NamedTuple

from pretraining.corpus import Corpus, unique

# Chinese has no spaces, and most of its words have two characters.
_WORD = re.compile(r"[\u4e00-\u9fff]{1,2}|[^\W\u4e00-\u9fff]+(?:['-][a-z0-9]+)*")
_QUESTION = re.compile(r".{6,150}[?？]$")
_NAME = re.compile(r"(?<=\w )[A-Z][a-z]+(?: [A-Z][a-z]+)*")
_CLAIM_WORDS, _DROPPED_SHARE = 28, 0.15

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
_ABOUT_A_PHRASE = {
    "en": ["what is {}", "what are {}", "how to {}", "how does {} work", "define {}", "{} meaning"],
    "zh": ["什么是{}", "{}是什么", "{}怎么办", "如何{}", "为什么{}", "{}有哪些", "{}是什么意思"],
}


class Query(NamedTuple):
    """`source` is the line that it was made from or that answers it, if there is one."""

    kind: str
    text: str
    source: int | None = None


def queries(
    corpus: Corpus, lines: Sequence[str], rarity: Callable[[str], float], count: int
) -> list[Query]:
    """Returns about `count` queries, in no order. A kind that runs out repeats itself."""
    rng, maker = random.Random(0), _Maker(corpus.language, lines, rarity)
    number_of = {line: number for number, line in enumerate(lines)}
    answered = [
        Query("answered", question, number_of[answer])
        for question, answer in chain(*corpus.answers)
        if answer in number_of
    ]
    asked = [Query("asked", text) for text in unique(chain(*corpus.texts)) if _QUESTION.match(text)]
    made_up = (
        Query("made up", text, number)
        for number in rng.sample(range(len(lines)), len(lines))
        if (text := _question_of(lines[number], rng))
    )
    kinds: list[tuple[float, Iterator[Query]]] = [
        (0.30, cycle(rng.sample(answered, len(answered)))),
        (0.12, cycle(rng.sample(asked, len(asked)))),
        (0.20, chain(islice(made_up, count * 3 // 20), maker.endless(maker.question))),
        (0.20, maker.endless(maker.keywords)),
        (0.18, maker.endless(maker.claim)),
    ]
    chosen = [one for share, some in kinds for one in islice(some, round(share * count))]
    rng.shuffle(chosen)
    return chosen


def phrase(line: str, words: int, rarity: Callable[[str], float], rng: random.Random) -> str:
    """Up to this many `words` in a row, around one of the line's rarer ones."""
    found = list(_WORD.finditer(line))
    if not found:
        return line
    [centre] = rng.choices(range(len(found)), [rarity(word[0]) ** 3 + 1e-6 for word in found])
    start = max(0, min(centre - rng.randrange(words), len(found) - words))
    return line[found[start].start() : found[start : start + words][-1].end()]


class _Maker:
    def __init__(self, language: str, lines: Sequence[str], rarity: Callable[[str], float]) -> None:
        self._language, self._lines, self._rarity = language, lines, rarity
        self._space, self._rng = "" if language == "zh" else " ", random.Random(1)

    def endless(self, make: Callable[[int], Query]) -> Iterator[Query]:
        while True:
            yield make(self._rng.randrange(len(self._lines)))

    def question(self, source: int) -> Query:
        form = self._rng.choice(_ABOUT_A_PHRASE[self._language])
        return Query("made up", form.format(self._phrase(source, 1, 3)), source)

    def keywords(self, source: int) -> Query:
        """A phrase, or a few short ones from lines near each other."""
        rng, last = self._rng, len(self._lines) - 1
        if rng.random() < 0.4:
            return Query("keywords", self._phrase(source, 1, 4), source)
        others = [min(last, source + rng.choice((0, 0, 1, 2))) for _ in range(rng.randint(1, 3))]
        parts = unique(self._phrase(line, 1, 2) for line in (source, *others))
        return Query("keywords", self._space.join(parts), source)

    def claim(self, source: int) -> Query:
        words = _WORD.findall(self._lines[source])[:_CLAIM_WORDS]
        kept = [word for word in words if self._rng.random() > _DROPPED_SHARE]
        return Query("claim", self._space.join(kept) or self._lines[source], source)

    def _phrase(self, line: int, fewest: int, most: int) -> str:
        return phrase(self._lines[line], self._rng.randint(fewest, most), self._rarity, self._rng)


def _question_of(statement: str, rng: random.Random) -> str | None:
    lowered = statement.lower()
    if (found := _DEFINITION.match(lowered)) and not _NO_SUBJECT.search(found[1]):
        verb = found[2].replace("refers to", "is")
        forms = [f"what {verb} {{}}", f"what {verb} {{}}", f"who {verb} {{}}", "what does {} mean"]
        return rng.choice(forms).format(found[1].strip())
    # Such statements far outnumber the definitions.
    if rng.random() > 0.6 or not (names := _NAME.findall(statement)):
        return None
    forms = [form for cue, some in _CUES.items() if re.search(cue, lowered) for form in some]
    verbs = re.findall(r"\b[a-z]{3,}ed\b", statement)
    subject = " ".join([rng.choice(names).lower(), *verbs[:1]])
    return rng.choice(forms).format(subject) if forms else None
