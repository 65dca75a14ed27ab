"""Finds the one difference that makes two similar texts mean different things."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from itertools import pairwise, permutations, product
from typing import Literal, NamedTuple

from rapidfuzz.distance import OSA, Indel, LCSseq

from re2_keras.records.cells import sentences_of
from re2_keras.records.lexicon import (
    FUNCTION_WORDS,
    HAN_ALIKE,
    HAN_NUMERALS,
    NEGATING_PREFIXES,
    NEGATIONS,
    NICKNAMES,
    RIVAL_PREFIXES,
    RIVALS,
    SIZES,
    VARIANTS,
)
from re2_keras.text.scripts import HAN

Reason = Literal["number", "code", "negation", "opposite", "symbol", "variant", "roles", "word"]

_SYMBOL = re.compile(r"[^\w]+")
_HAN = re.compile(f"[{HAN}]")
# In Chinese, a question may put a word beside its own negation.
_EITHER_WAY = re.compile(rf"([{HAN}]) [不没] \1")
_ENDING = re.compile(r"(ations?|ions?|ments?|ings?|ie[sd]|e[sdr]|ly|al|[esy])$")
# In a longer text, one more number is rather a date or a page.
_SHORT_TEXT = 40
_LIKE_NAMES = 0.6
_RIVAL_PREFIXES = [pair for group in RIVAL_PREFIXES for pair in permutations(group, 2)]
_RIVAL_STARTS = tuple({own for own, _ in _RIVAL_PREFIXES})
_COORDINATORS = frozenset(("and", "or", "vs", "versus", "=", "和", "与", "或", "跟", "及"))


class Conflict(NamedTuple):
    """Why two texts differ.

    Attributes:
        is_alone: Whether they are otherwise the same, or nearly.
        words: If the reason is a `word`, what each has in place of the other's, where a model can
            tell whether they are synonyms. It cannot for Han, or for words that look alike.
    """

    reason: Reason
    is_alone: bool
    words: tuple[str, str] | None = None


def conflict(
    text: str, other: str, *, is_prose: bool, known: Container[str] = ()
) -> Conflict | None:
    """Takes texts as `as_words` gives them. Two `known` words are not each other's typo.

    Example:
        >>> conflict("i can log in", "i cannot log in", is_prose=True).reason
        'negation'
    """
    a, b = (_EITHER_WAY.sub(r"\1", one).split() for one in (text, other))
    only_a, only_b = _unshared(a, b), _unshared(b, a)
    size = sum(0.5 if _HAN.match(word) else 1 for word in only_a + only_b)
    if reason := _reason(a, b, only_a, only_b, size <= 2, is_prose):
        return Conflict(reason, size <= 4)
    if words := _replacement(a, b, only_a, only_b):
        own = set("".join(words))
        if _HAN.match(words[0]) and not own <= FUNCTION_WORDS:
            return None if own in HAN_ALIKE else Conflict("word", size <= 3)
        return Conflict("word", size <= 3, words)
    if size <= 4 and any(_are_other_words(x, y, known) for x, y in product(only_a, only_b)):
        return Conflict("word", size <= 3)
    return None


def are_other_options(cell: str, other: str) -> bool:
    """Whether two sizes or colours differ by more than their spelling."""
    a, b = cell.split(), other.split()
    x, y = "".join(_unshared(a, b)), "".join(_unshared(b, a))
    is_word = min(len(x), len(y)) > 2 and (x + y).isalpha() and not {x, y} <= SIZES
    return x != y and not (is_word and _is_respelled(x, y))


def are_other_people(name: str, other: str, row: str, other_row: str) -> bool:
    """Whether each short name has a part like nothing in the other, nor elsewhere in its row."""
    a, b = name.split(), other.split()
    only_a, only_b = _unshared(a, b), _unshared(b, a)
    if not (only_a and only_b) or max(len(a), len(b)) > 3:
        return False
    if not _HAN.match(name) and (set(a) <= set(other_row.split()) or set(b) <= set(row.split())):
        return False
    return not any(
        _is_respelled(x, y)
        or NICKNAMES.get(x, x) == NICKNAMES.get(y, y)
        or x[:3] == y[:3]
        or Indel.normalized_similarity(x, y) >= _LIKE_NAMES
        or (OSA.distance(x, y) == 1 and not _HAN.match(x))
        for x, y in (*product(only_a, only_b), ("".join(only_a), "".join(only_b)))
    )


def share_only_boilerplate(text: str, other: str) -> bool:
    """Whether they have whole sentences in common, and each says another thing beside those."""
    a, b = sentences_of(text), sentences_of(other)
    if len(a) < 2 or set(a).isdisjoint(b):
        return False
    x, y = " ".join(_unshared(a, b)), " ".join(_unshared(b, a))
    is_much = len(x) > len(text) / 10 and len(y) > len(other) / 10
    return is_much and Indel.normalized_similarity(x.casefold(), y.casefold()) < 0.5


def has_same_words(text: str, other: str) -> bool:
    """In any order, and but for typos in at most half of them."""
    a, b = text.split(), other.split()
    if len(a) != len(b) or 2 * len(only_a := _unshared(a, b)) > len(a):
        return False
    return all(
        max(len(x), len(y)) > 3 and OSA.distance(x, y) == 1 and _is_respelled(x, y)
        for x, y in zip(only_a, _unshared(b, a), strict=True)
    )


def _reason(
    a: list[str], b: list[str], only_a: list[str], only_b: list[str], is_close: bool, is_prose: bool
) -> Reason | None:
    if _numbers_differ(a, b, only_a, only_b):
        return "number"
    if _has_extra_number(a, b, only_a + only_b, is_prose):
        return "number"
    if not is_prose and _codes_differ(a, b):
        return "code"
    if _are_rivals(only_a, only_b):
        return "opposite"
    symbols = [any(map(_SYMBOL.fullmatch, only)) for only in (only_a, only_b)]
    if all(symbols):
        return "symbol"
    if (is_prose or is_close) and (
        _is_negated(only_a) != _is_negated(only_b) or _denies_another(a, b)
    ):
        return "negation"
    if (is_close or not is_prose) and VARIANTS.isdisjoint(only_a) != VARIANTS.isdisjoint(only_b):
        return "variant"
    # A longer name is rather a list, such as of authors, whose order is free.
    is_statement = is_prose or (not (only_a or only_b) and (len(a) <= 4 or _HAN.match(a[0])))
    if is_statement and _are_swapped(a, b):
        return "roles"
    return None


def _unshared(words: Sequence[str], others: Sequence[str]) -> list[str]:
    left, only = Counter(others), []
    for word in words:
        if left.get(word):
            left[word] -= 1
        else:
            only.append(word)
    return only


def _is_number(word: str) -> bool:
    return word[-1].isdecimal() or word in HAN_NUMERALS or word in "十百千万亿"


def _numbers_differ(a: list[str], b: list[str], only_a: list[str], only_b: list[str]) -> bool:
    """Each has a number of its own, and those stand in one place, or no other number is shared."""
    own_a, own_b = ([word for word in only if _is_number(word)] for only in (only_a, only_b))
    if not (own_a and own_b):
        return False
    digits = ("".join(HAN_NUMERALS.get(word, word) for word in own) for own in (own_a, own_b))
    if len(set(digits)) == 1:
        return False
    if len(own_a) == sum(map(_is_number, a)) or len(own_b) == sum(map(_is_number, b)):
        return True
    return not _places(a, own_a).isdisjoint(_places(b, own_b))


def _has_extra_number(a: list[str], b: list[str], unshared: list[str], is_prose: bool) -> bool:
    """One has all the other's numbers and more. A 1 may be the word, as in "a new one"."""
    is_listed = len(unshared) <= 3 and not _COORDINATORS.isdisjoint(unshared)
    if not (is_prose or is_listed) or min(len(a), len(b)) > _SHORT_TEXT:
        return False
    x, y = ([w for w in words if w[-1].isdecimal() and w != "1"] for words in (a, b))
    return "".join(x) != "".join(y) and (set(x) < set(y) or set(y) < set(x))


def _places(words: list[str], numbers: list[str]) -> set[tuple[int, str]]:
    wanted = set(numbers)
    return {
        (side, words[at + side])
        for at, word in enumerate(words)
        if word in wanted
        for side in (-1, 1)
        if 0 <= at + side < len(words)
    }


def _codes_differ(a: list[str], b: list[str]) -> bool:
    """A number that they share has other letters beside it, as in `kv 32 b` and `kv 32 w`."""
    for number in filter(_is_number, set(a) & set(b)):
        for side in (-1, 1):
            at, other = a.index(number) + side, b.index(number) + side
            if 0 <= at < len(a) and 0 <= other < len(b):
                x, y = sorted((a[at], b[other]), key=len)
                are_letters = len(y) <= 3 and (x + y).isalpha() and (x + y).isascii()
                if are_letters and x not in y and a[at] not in b and b[other] not in a:
                    return True
    return False


def _is_negated(words: list[str]) -> bool:
    return not NEGATIONS.isdisjoint(words)


def _denies_another(a: list[str], b: list[str]) -> bool:
    """Whether the negation has moved, as from "fever and no cough" to "no fever and a cough"."""
    if not (_is_negated(a) and _is_negated(b)):
        return False
    own, other = (
        {
            word
            for before, word in pairwise(w for w in words if w not in FUNCTION_WORDS)
            if before in NEGATIONS
        }
        for words in (a, b)
    )
    return not ((own - other).isdisjoint(b) or (other - own).isdisjoint(a))


def _are_rivals(only_a: list[str], only_b: list[str]) -> bool:
    a, b = ({RIVALS[word] for word in only if word in RIVALS} for only in (only_a, only_b))
    if not {group for group, _ in a - b}.isdisjoint(group for group, _ in b - a):
        return True
    if len(only_a) + len(only_b) <= 10 and any(
        word.startswith(own) and len(word) > len(own) + 3 and other + word[len(own) :] in only_b
        for word in only_a
        if word.startswith(_RIVAL_STARTS)
        for own, other in _RIVAL_PREFIXES
    ):
        return True
    return _is_negated(only_a) == _is_negated(only_b) and any(
        word.startswith(prefix) and len(word) > len(prefix) + 3 and word[len(prefix) :] in others
        for words, others in ((only_a, only_b), (only_b, only_a))
        for word in words
        if word.startswith(NEGATING_PREFIXES)
        for prefix in NEGATING_PREFIXES
    )


def _are_swapped(a: list[str], b: list[str]) -> bool:
    """Whether `x ... y` became `y ... x` round words that stayed, as in "from x to y"."""
    shared = set(a) & set(b)
    a, b = ([w for w in words if w in shared and w not in ("the", "a", "my")] for words in (a, b))
    if a == b or len(a) != len(b):
        return False
    differ = [at for at in range(len(a)) if a[at] != b[at]]
    start, end = differ[0], differ[-1] + 1
    for head, tail in product(range(1, 7), repeat=2):
        x, middle, y = a[start : start + head], a[start + head : end - tail], a[end - tail : end]
        if head + tail < end - start and y + middle + x == b[start:end]:
            if _COORDINATORS.isdisjoint(middle):
                return True
        elif head + tail == end - start and y + x == b[start:end]:
            return all(map(_is_number, x + y))
    return False


def _replacement(
    a: list[str], b: list[str], only_a: list[str], only_b: list[str]
) -> tuple[str, str] | None:
    """A few words that were replaced by others, in texts that are otherwise the same."""
    if not (only_a and only_b) or len(only_a) + len(only_b) > 10:
        return None
    changes = [change for change in Indel.opcodes(a, b) if change.tag != "equal"]
    first, last = changes[0], changes[-1]
    old, new = a[first.src_start : last.src_end], b[first.dest_start : last.dest_end]
    if len(old) + len(new) > len(only_a) + len(only_b) + 2:
        return None
    old, new = (
        [w for w in only if len(w) == 1 == len(only) or w not in FUNCTION_WORDS]
        for only in (only_a, only_b)
    )
    if not (old and new) or _is_respelled("".join(old), "".join(new)):
        return None
    if all(
        any(_is_respelled(x, y) for y in max(new, old, key=len)) for x in min(old, new, key=len)
    ):
        return None
    joint = "" if _HAN.match(old[0]) else " "
    return joint.join(old), joint.join(new)


def _are_other_words(word: str, other: str, known: Container[str]) -> bool:
    """They look alike, but both are words, and not forms or national spellings of one."""
    if not all(len(w) > 3 and w in known and w not in FUNCTION_WORDS for w in (word, other)):
        return False
    is_form = word.startswith(other) or other.startswith(word) or _stem(word) == _stem(other)
    return not is_form and _is_respelled(word, other)


def _stem(word: str) -> str:
    for british, american in (("our", "or"), ("is", "iz"), ("ys", "yz"), ("tre", "ter")):
        word = word.replace(british, american)
    return re.sub(r"(.)\1", r"\1", _ENDING.sub("", word.replace("ence", "ense")))


def _is_respelled(word: str, other: str) -> bool:
    """A typo, another ending or an abbreviation."""
    short, long = sorted((word, other), key=len)
    if len(long) > 3 and OSA.distance(short, long) <= 1 + (len(short) > 7):
        return len(short) > 4 or len(short) < len(long) or sorted(short) == sorted(long)
    return short[0] == long[0] and LCSseq.similarity(short, long) == len(short)
