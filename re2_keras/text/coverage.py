"""Whether a vocabulary can read some texts, which also chooses `--embeddings auto`."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from re2_keras.config import LEARNED_EMBEDDINGS
from re2_keras.embedding_sources import ENGLISH, MULTILINGUAL
from re2_keras.errors import DataError
from re2_keras.text.counts import TokenCounts
from re2_keras.text.rules import Alphabet, characters
from re2_keras.text.scripts import embeddings_for, language_of

_MOST_TEXTS = 50_000
_MOST_WORDS_LOST = 0.03
# Some emoji are not worth the vectors of all the words around them.
_MOST_SYMBOLS_LOST = 0.2
_TOKENS_TO_JUDGE_BY, _TEXTS_TO_JUDGE_BY = 100, 10


def best_covering(texts: Iterable[str], vocabulary_of: Callable[[str], Sequence[str]]) -> str:
    """The vectors for the texts' script if they fit, or else the multilingual ones, or `none`."""
    if (words := _words_unless_ascii(texts)) is None:
        return ENGLISH
    # All of them were made without these marks, which takes no download to know.
    accents = [mark for mark in characters().marks if unicodedata.category(mark) == "Mn"]
    if _confused(words, accents) <= _MOST_WORDS_LOST * words.total():
        for source in dict.fromkeys([embeddings_for(texts), MULTILINGUAL]):
            if _covers(Alphabet(vocabulary_of(source)), words):
                return source
    return LEARNED_EMBEDDINGS


def can_read(vocabulary: Sequence[str], texts: Iterable[str]) -> bool:
    words = _words_unless_ascii(texts)
    return words is None or _covers(Alphabet(vocabulary), words)


def known_languages(name: str | None, recorded: tuple[str, ...]) -> tuple[str, ...]:
    """From a manifest's `name` and `languages`. Empty if a model may have learned any script.

    A pretrained vocabulary also spells scripts, such as Thai and Cyrillic, that its model never
    learned to read.
    """
    if name is None:
        return recorded
    return ("en", "zh") if "-zh@" in name else ("en",)


def refuse_unreadable(texts: Sequence[str], counts: TokenCounts, known: tuple[str, ...]) -> None:
    """For a file's rows, and a model's `known_languages`. A few odd texts stop nothing."""
    foreign = sum(language_of([text]) not in known for text in texts) if known else 0
    if counts.unknown > max(counts.tokens / 2, _TOKENS_TO_JUDGE_BY):
        cause = f"{counts.unknown_share:.0%} of their tokens are unknown to it"
    elif foreign > max(len(texts) / 2, _TEXTS_TO_JUDGE_BY):
        cause = "most are not in its language"
    else:
        return
    raise DataError(
        f"The model cannot read these texts, since {cause}, and unrelated ones would score as "
        "matches. For Chinese, there are `similarity-zh` and `rerank-zh`; for another language, "
        "`re2 train` makes a model."
    )


def _words_unless_ascii(texts: Iterable[str]) -> Counter[str] | None:
    is_ascii = Counter(map(str.isascii, texts))
    if not is_ascii[False]:
        return None
    step = is_ascii.total() // _MOST_TEXTS | 1  # Odd, since first and second texts alternate.
    sample = islice(texts, 0, None, step)
    return Counter(word for text in sample for word in characters().words(text))


def _covers(alphabet: Alphabet, words: Counter[str]) -> bool:
    lost, symbols = _confused(words, alphabet.lost_marks), 0
    for word, count in words.items():
        if unknown := set(word).difference(alphabet.spelling):
            if any(map(str.isalnum, unknown)):
                lost += count
            else:
                symbols += count
    total = words.total()
    return lost <= _MOST_WORDS_LOST * total and symbols <= _MOST_SYMBOLS_LOST * total


def _confused(words: Counter[str], marks: Iterable[str]) -> int:
    """How many words, without `marks`, would be nothing or would read as a commoner word."""
    dropped = dict.fromkeys(map(ord, marks))
    commonest: Counter[str] = Counter()
    for word, count in words.items():
        if bare := word.translate(dropped):
            commonest[bare] = max(commonest[bare], count)
    return words.total() - commonest.total()
