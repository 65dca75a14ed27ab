"""From a model's window, which starts and ends anywhere, to the sentences that answer a query.

It needs only the two texts, so a client and a server arrive at the same span.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from re2_keras.passage_sizes import Span

# The characters of scripts that put no spaces between their words.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"

# How far outside the window a sentence's end is looked for, and failing that, a word's.
_SENTENCE_REACH, _WORD_REACH = 300, 30
# A line that is shorter than this was not broken for lack of room.
_FULL_LINE = 50
_STEM_LETTERS = 5

_LETTER = rf"[^\W{UNSPACED}]"
_CLOSERS = "\"'”’»)\\]）」』》】*_"
# One set of characters comes first, since `re` skips to those quickly.
_BREAK = re.compile(
    r"[\n。！？｡.!?…](?:(?<=\n)"
    rf"|(?<=[。！？｡])[。！？{_CLOSERS}]*"
    rf"|[{_CLOSERS}]{{0,3}}(?:\[\d+\]){{0,5}}(?=\s|\Z)"
    rf"|(?:(?<=[!?])|(?<=[{UNSPACED}]\.))[{_CLOSERS}]{{0,3}}(?=[{UNSPACED}]))"
)
# What a full stop follows without ending a sentence, and what it ends one after only by chance.
_TITLE = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Mt|Gen|Sen|Rev|[Ff]igs?|[Ee]q|vs?|cf|e\.g|i\.e)"
    r"|(?<![\w°])[A-Z]|^[ \t]*\d\d?)\Z",
    re.MULTILINE,
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:etc|al|inc|ltd|co|corp|jr|sr|no|vol|pp?|approx|ca?|jan|feb|aug|sept?|oct|nov|dec)"
    r"|\.[a-z]?\.?[a-z]|\.)\Z",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"[ \t]*(?:[-*+•>]\s|#|\||\d+[.)]\s|\r?\n)")
_WORD, _UNSPACED_RUN = re.compile(rf"{_LETTER}+"), re.compile(rf"[{UNSPACED}]+")
_WORD_START, _WORD_END = re.compile(rf"{_LETTER}*\Z"), re.compile(rf"{_LETTER}*")
_STATEMENT_END = re.compile(rf"[.!…。！｡][{_CLOSERS}\[\d]*\Z")
_ENDINGS = ("ing", "ed", "es", "e", "s")
_COMMON_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a about an and are as at be been but by can could did do does for from had has have how "
        "i if in into is it its many me much my not of on or s should so than that the their "
        "there these they this to was we were what when where which who why will with would you "
        "your",
    )
)
_COMMON_CHINESE = re.compile("为什么|什么|怎么|怎样|如何|哪[里些个]?|多少|可以|一个|[的了是吗呢]")


def answer_span(query: str, text: str, window: Span | None) -> Span:
    """The sentences in `window` that match `query`. Without a window, it is all of `text`.

    Example:
        >>> text = "It was a dry year. The moon causes the tides. Bread is made of flour."
        >>> text[slice(*answer_span("what causes tides", text, (9, 54)))]
        'The moon causes the tides.'
    """
    if window is None:
        return 0, len(text)
    sentences = list(_sentences(text, *window))
    if not sentences:
        return window
    chosen = _matching(query, text, sentences, window) or _mostly_inside(sentences, window)
    first, last = min(chosen), max(chosen)
    # A heading or a question has the query's words, and what comes next has the answer.
    if last + 1 < len(sentences) and not _STATEMENT_END.search(text, *sentences[last]):
        last += 1
    return sentences[first][0], sentences[last][1]


def around(text: str, span: Span, most: int) -> tuple[str, str, str]:
    """What comes before `span`, the span, and what follows: at most `most` characters a side."""
    start, end = span
    before = text[:start] if start <= most else "…" + text[start - most : start]
    after = text[end:] if len(text) - end <= most else text[end : end + most] + "…"
    return before, text[start:end], after


def _sentences(text: str, start: int, end: int) -> Iterator[Span]:
    """Those that touch the window. One that runs on out of reach stops at the window's word."""
    low, high = max(0, start - _SENTENCE_REACH), min(len(text), end + _SENTENCE_REACH)
    breaks = _BREAK.finditer(text, low, high + 1)
    edges = [0] * (low == 0) + [found.end() for found in breaks if _ends_sentence(text, found)]
    edges = [edge for edge in edges if edge <= high] + [high] * (high == len(text))
    if not edges or edges[0] > start:
        word = _WORD_START.search(text, max(0, start - _WORD_REACH), start)
        edges.insert(0, word.start() if word else start)
    if edges[-1] < end:
        word = _WORD_END.match(text, end, end + _WORD_REACH)
        edges.append(word.end() if word else end)
    for left, right in pairwise(edges):
        sentence = text[left:right]
        left, right = right - len(sentence.lstrip()), left + len(sentence.rstrip())
        if max(left, start) < min(right, end):
            yield left, right


def _ends_sentence(text: str, found: re.Match[str]) -> bool:
    place, following = found.start(), text[found.end() : found.end() + 8].lstrip()[:1]
    if found[0] == "\n":
        line = text[max(0, place - _FULL_LINE) : place].rpartition("\n")[2]
        is_markup = _MARKUP.match(text, place + 1) or line.startswith("#")
        is_unspaced = following.isalpha() and not re.match(_LETTER, following)
        return bool(is_markup or is_unspaced or (len(line) < _FULL_LINE and following.isupper()))
    if found[0] != ".":
        return not (following.islower() and len(found[0]) > 1)  # as in: "Why?" she asked.
    before = max(0, place - 8), place
    if _TITLE.search(text, *before):
        return False
    return not (_ABBREVIATION.search(text, *before) and not following.isupper())


def _matching(query: str, text: str, sentences: list[Span], window: Span) -> list[int]:
    """The sentence with the most of the query's terms, and each that adds others in the window."""
    wanted = _terms(query)
    whole = [wanted & _terms(text[left:right]) for left, right in sentences]
    inside = [
        terms and terms & _terms(text[max(left, window[0]) : min(right, window[1])])
        for terms, (left, right) in zip(whole, sentences, strict=True)
    ]
    chosen: list[int] = []
    while True:
        gains = [(len(a & wanted), len(b & wanted)) for a, b in zip(whole, inside, strict=True)]
        best = max(range(len(gains)), key=lambda place: gains[place] if gains[place][1] else (0, 0))
        if not gains[best][1]:
            return chosen
        chosen.append(best)
        wanted -= whole[best]


def _mostly_inside(sentences: list[Span], window: Span) -> list[int]:
    """For a window that the model chose for words which only mean the same as the query's."""
    shared = [min(right, window[1]) - max(left, window[0]) for left, right in sentences]
    return [
        place
        for place, (left, right) in enumerate(sentences)
        if 2 * shared[place] >= right - left or shared[place] == max(shared)
    ]


def _terms(text: str) -> set[str]:
    """Rough stems; in Chinese, pairs of characters."""
    terms = set(map(_stem, set(_WORD.findall(text.casefold())) - _COMMON_WORDS))
    if not text.isascii():
        for run in _UNSPACED_RUN.findall(_COMMON_CHINESE.sub(" ", text)):
            terms.update(run[place : place + 2] for place in range(len(run) - 1 or 1))
    return terms


def _stem(word: str) -> str:
    if len(word) <= 3 or not word.isalpha():
        return word
    for ending in _ENDINGS:
        if word.endswith(ending, 3):
            return word.removesuffix(ending)[:_STEM_LETTERS]
    return word[:_STEM_LETTERS]
