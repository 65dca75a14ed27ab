"""Reads a product's title for its model numbers and specifications."""

import re
from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple

from re2_keras.records.cells import as_words, cleaned
from re2_keras.records.lexicon import COLOURS, FUNCTION_WORDS, SIZES, UNITS

_LONGEST = 400
_INCHES = re.compile(r"(?<=\d)(\"|''|”|in\b)")
_PLUS = re.compile(r"(?<=\d)\+")
_RUN = re.compile(r"[a-z\d]+(?:[-/][a-z\d]+)*")
_CODE = re.compile(r"(?=.*\d)([a-z\d]{5,}|[a-z]{2}\d\d)")
_MEASURE = re.compile(rf"(\d+x)*\d+({'|'.join(UNITS)}|p|x\d+|in\d|bit|pin|port|way|spin|th|nd)")


class Title(NamedTuple):
    """What a title states.

    Attributes:
        letters: All of it, without spaces and punctuation.
        joints: The places in `letters` where a word or a number starts or ends.
        codes: Its model numbers, written likewise.
        specs: Its colours, its sizes, its amounts of each unit, and as `word #` those after a word.
    """

    words: frozenset[str]
    letters: str
    joints: tuple[int, ...]
    codes: tuple[str, ...]
    specs: dict[str, tuple[str, ...]]

    def has(self, code: str) -> bool:
        """However it is spaced, but not as a part of a longer word or number."""
        at = self.letters.find(code)
        return code in self.codes or (at in self.joints and at + len(code) in self.joints)


def read_title(text: str) -> Title:
    """Takes it as it was written.

    Example:
        >>> title = read_title("Acme WX-200B kettle, 1.5 litres")
        >>> title.codes, title.specs["l"]
        (('wx200b',), ('1.5',))
    """
    text = _PLUS.sub(" plus ", _INCHES.sub(" inch ", cleaned(text[:_LONGEST])))
    words, specs, amounts = as_words(text).split(), defaultdict[str, tuple[str, ...]](tuple), set()
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if word[-1].isdecimal() and after in UNITS:
            specs[UNITS[after]] += (word,)
            amounts.add(word)
        elif word[-1].isdecimal() and before.isalpha() and len(word) < 5:
            if before not in FUNCTION_WORDS and before not in UNITS:
                specs[f"{before} #"] += (word,)
        elif word in COLOURS:
            specs["colour"] += (COLOURS[word],)
        elif word in SIZES and (len(word) > 1 or before == "size" or after in ("", "码")):
            specs["size"] += (word,)
    codes = {code for run in _RUN.findall(text) if (code := _as_code(run))} - amounts
    joints = tuple(accumulate(map(len, words), initial=0))
    return Title(frozenset(words), "".join(words), joints, tuple(codes), dict(specs))


def _as_code(run: str) -> str | None:
    """Not for `1400rpm`, `8-channel` or `18-55`."""
    parts = re.split("[-/]", run)
    if not _CODE.fullmatch(code := "".join(parts)) or _MEASURE.fullmatch(code):
        return None
    is_plain = all(part.isalpha() or part.isdecimal() for part in parts)
    is_phrase = is_plain and any(part.isalpha() and len(part) > 4 for part in parts)
    return None if is_phrase or (len(parts) == 2 and code.isdecimal()) else code
