"""Reads a product's title for its model numbers and specifications."""

import re
from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple

from re2_keras.records.cells import as_words, cleaned
from re2_keras.records.lexicon import COLOURS, FUNCTION_WORDS, PRODUCT_KINDS, SIZES, UNITS

_LONGEST = 400
_INCHES = re.compile(r"(?<=\d)(\"|''|”|in\b)")
_PLUS = re.compile(r"(?<=\d)\+")
_RUN = re.compile(r"[a-z\d]+(?:[-/][a-z\d]+)*")
_SUFFIXED = re.compile(r"(?<![\d.])(\d{1,4})([a-z]{1,2})(?![a-z\d])")
_FOR = r"\b(?:for|fits|compatible with)\b|适用于?|适配|兼容"
_PURPOSE = re.compile(rf"(?:{_FOR})(.+?)(?= [-–] |[,;|(]|$)")
_WITH = re.compile(r"\bwith\b|\bw/|\binclud")
_CODE = re.compile(r"(?=.*\d)([a-z\d]{5,}|[a-z]{2}\d\d)")
_MEASURE = re.compile(rf"(\d+x)*\d+({'|'.join(UNITS)}|p|x\d+|in\d|bit|pin|port|way|spin|th|nd)")


class Title(NamedTuple):
    """What a title states.

    Attributes:
        words: With each unit in its usual form.
        letters: All of it, without spaces and punctuation.
        joints: The places in `letters` where a word or a number starts or ends.
        codes: Its model numbers, written likewise.
        specs: Its colours, its sizes, its amounts of each unit, and as `word #` those after a word.
        extras: The words after "with", which name what comes with the product.
        purpose: What it is for, as in "case for ...", or what it fits.
        noun: The word before that, which is what it is.
    """

    words: frozenset[str]
    letters: str
    joints: tuple[int, ...]
    codes: tuple[str, ...]
    specs: dict[str, tuple[str, ...]]
    extras: frozenset[str] = frozenset()
    purpose: "Title | None" = None
    noun: str = ""

    def has(self, code: str) -> bool:
        """However it is spaced, but not as a part of a longer word or number."""
        return code in self.codes or (
            code in self.letters
            and any(
                self.letters.startswith(code, at) and at + len(code) in self.joints
                for at in self.joints
            )
        )

    def is_for(self, code: str) -> bool:
        """Whether that is the model number of another product, which this one fits."""
        return self.purpose is not None and self.purpose.has(code)


def read_title(text: str) -> Title:
    """Takes it as it was written.

    Example:
        >>> title = read_title("Acme WX-200B kettle, 1.5 litres")
        >>> title.codes, title.specs["l"]
        (('wx200b',), ('1.5',))
    """
    text = _PLUS.sub(" plus ", _INCHES.sub(" inch ", cleaned(text[:_LONGEST])))
    title = _read(text)
    if found := _WITH.search(text):
        own, extras = (set(as_words(part).split()) for part in _WITH.split(text, 1))
        title = title._replace(extras=frozenset(extras - own))
    if found := _PURPOSE.search(text):
        head = as_words(text[: found.start()]).split()
        nouns = [word for word in head if word.isalpha() and word not in COLOURS]
        title = title._replace(purpose=_read(found[1]), noun="".join(nouns[-1:]))
    return title


def _read(text: str) -> Title:
    suffixed, usual = set(_SUFFIXED.findall(text)), set()
    words, specs, amounts = as_words(text).split(), defaultdict[str, tuple[str, ...]](tuple), set()
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        usual.add(UNITS.get(word, word))
        if word[-1].isdecimal() and after in UNITS:
            specs[UNITS[after]] += (word,)
            amounts.add(word)
        elif word[-1].isdecimal() and before.isalpha() and len(word) < 5:
            if before not in FUNCTION_WORDS and before not in UNITS:
                specs[f"{before} #"] += (word + after * ((word, after) in suffixed),)
        elif word in PRODUCT_KINDS:
            group, kind = PRODUCT_KINDS[word]
            specs[f"kind {group}"] += (kind,)
        elif len(word) == 1 and (before, word) in suffixed:
            continue
        elif word in COLOURS:
            specs["colour"] += (COLOURS[word],)
        elif word in SIZES and (len(word) > 1 or before == "size" or after in ("", "码")):
            specs["size"] += (word,)
    codes = {code for run in _RUN.findall(text) if (code := _as_code(run))} - amounts
    joints = tuple(accumulate(map(len, words), initial=0))
    return Title(frozenset(usual), "".join(words), joints, tuple(codes), dict(specs))


def _as_code(run: str) -> str | None:
    """Not for `1400rpm`, `8-channel` or `18-55`."""
    parts = re.split("[-/]", run)
    if not _CODE.fullmatch(code := "".join(parts)) or _MEASURE.fullmatch(code):
        return None
    is_plain = all(part.isalpha() or part.isdecimal() for part in parts)
    is_phrase = is_plain and any(part.isalpha() and len(part) > 4 for part in parts)
    return None if is_phrase or (len(parts) == 2 and code.isdecimal()) else code
