"""Small edits that change a text's meaning, and others that do not.

A sentence encoder hardly notices a "not", another amount or a reversed direction, so its scores
cannot teach them. These pairs' scores are set by rule.
"""

import random
import re
from collections.abc import Callable, Iterator, Sequence

Edit = Callable[[str, random.Random], str | None]
ScoredPair = tuple[str, str, float]

# What a short text scores against its edited self. The same edit is less of a longer text.
_CHANGED, _UNCHANGED, _SHORT_BYTES = 0.45, 0.96, 70

_AUXILIARY = re.compile(r"(?<=\w) (am|is|are|was|were|can|could|will|would|should|did|has) (?=\w)")
_VERB = re.compile(
    r"\b(I|[Ww]e|[Yy]ou|[Tt]hey) (?=(want|need|like|have|know|think|see|love|get)\b)"
)
_CHINESE_VERB = re.compile("(?<![但还只就于总主重])(?=是|想|需要|要|可以|能|会|喜欢|知道|应该|有)")
_NEGATED = re.compile(r"\b(no|not|never|cannot)\b|n['’]t|[不没沒无未别]", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\d.,])\d{1,4}(?!\d)")
_NUMBER_WORDS = ["two", "three", "four", "five", "six", "ten", "twenty"]
_NUMBER_WORD = re.compile(rf"\b({'|'.join(_NUMBER_WORDS)})\b|[两三四五六](?=[个天次年元人])")
_PLACE = r"((?:(?:the|my|your|a|one|another) )?\w+(?: [A-Z]\w+)?)"
_ROUTE = re.compile(rf"\bfrom {_PLACE} (to|into) {_PLACE}")
_CHINESE_ROUTE = re.compile(r"(从|由)(\w{2,5}?)(到|转到|变成|改为)(\w{2,4})")
_COMPARISON = re.compile(rf"{_PLACE}( (?:is|are) \w+er than | before | after ){_PLACE}")
_FILLER = re.compile(r"\b(the|a|an|please|just|that) |[.?!。？！的了呢吗]")
_WORD = re.compile(r"\b[A-Za-z]{4,}\b")


def edited_pairs(texts: Sequence[str], per_edit: int, rng: random.Random) -> Iterator[ScoredPair]:
    """Up to `per_edit` pairs of each kind. Harmless noise is on both, so that it tells nothing."""
    kinds: list[tuple[Edit, bool]] = [
        (negated, True),
        (with_another_amount, True),
        (reversed_route, True),
        (rephrased_route, False),
        (_negated_in_two_ways, False),
        (lambda text, _: text, False),
    ]
    short = [text for text in texts if len(text.encode()) < 2 * _SHORT_BYTES]
    for edit, changes_meaning in kinds:
        rng.shuffle(short)
        pairs = [(text, edited) for text in short if (edited := edit(text, rng))][:per_edit]
        # Few texts have a direction, so those are used more than once.
        for text, edited in (pairs * 4)[:per_edit]:
            if edit is _negated_in_two_ways:
                text = negated(text, rng) or text
            loss = (1 - _CHANGED) * min(1, _SHORT_BYTES / len(text.encode()))
            yield (
                noisy(text, rng),
                noisy(edited, rng),
                1 - loss if changes_meaning else _UNCHANGED,
            )


def with_other_words(texts: Sequence[str], words: Sequence[str], rng: random.Random) -> list[str]:
    """Puts each of `words` into a text, so that rare ones are met in a sentence at least once."""
    hosts = [text for text in texts if len(text) < 50 and _WORD.search(text)]
    swapped = []
    for word in words if hosts else ():
        text = rng.choice(hosts)
        start, end = max(_WORD.finditer(text), key=lambda found: len(found[0])).span()
        swapped.append(text[:start] + word + text[end:])
    return swapped


def negated(text: str, rng: random.Random) -> str | None:
    if _NEGATED.search(text):
        return None
    if verb := _VERB.search(text):
        negation = rng.choice(["do not ", "don't ", "never ", "no longer "])
        return text[: verb.end()] + negation + text[verb.end() :]
    if auxiliary := _AUXILIARY.search(text):
        short = {"am": "am not", "can": "can't", "will": "won't"}.get(auxiliary[1])
        negated = rng.choice([f"{auxiliary[1]} not", short or f"{auxiliary[1]}n't"])
        return f"{text[: auxiliary.start()]} {negated} {text[auxiliary.end() :]}"
    if verb := _CHINESE_VERB.search(text):
        start, rest = text[: verb.start()], text[verb.start() :]
        return start + ("没" if rest[0] == "有" else "不") + rest
    return None


def _negated_in_two_ways(text: str, rng: random.Random) -> str | None:
    return negated(text, rng)


def with_another_amount(text: str, rng: random.Random) -> str | None:
    if numbers := list(_NUMBER.finditer(text)):
        found = rng.choice(numbers)
        amount = int(found[0])
        others = [str(one) for one in (amount * 10, amount * 100, rng.randrange(2 * amount + 9))]
    elif word := _NUMBER_WORD.search(text):
        found, others = word, _NUMBER_WORDS if word[0].isascii() else list("两三四五六八十")
    else:
        return None
    other = rng.choice(others)
    return None if other == found[0] else text[: found.start()] + other + text[found.end() :]


def reversed_route(text: str, _: random.Random) -> str | None:
    swaps = (_ROUTE, r"from \3 \2 \1"), (_CHINESE_ROUTE, r"\1\4\3\2"), (_COMPARISON, r"\3\2\1")
    edited = (pattern.sub(swap, text, count=1) for pattern, swap in swaps)
    return next((one for one in edited if one != text), None)


def rephrased_route(text: str, _: random.Random) -> str | None:
    edited = _ROUTE.sub(r"\2 \3 from \1", text, count=1)
    return None if edited == text else edited


def noisy(text: str, rng: random.Random) -> str:
    return _FILLER.sub(lambda found: "" if rng.random() < 0.25 else found[0], text) or text
