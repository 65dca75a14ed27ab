"""Tells what kind of thing a column holds, and writes each cell of that kind in one way."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from re2_keras.data import names
from re2_keras.records.lexicon import FUNCTION_WORDS, HAN_PHRASES, MONTHS, OPTION_FORMS, SHORT_FORMS
from re2_keras.text.scripts import HAN

Kind = Literal["sentence", "name", "code", "number", "date", "phone"]

_PLACEHOLDER = re.compile(
    r"[-–—_.?*/\\#,;:\s]*|[<(\[]?(n[./]?a\.?|#n/a|nan|nat|null|\\n|none|nil|unknown|undefined"
    r"|missing|blank|empty|tb[acd]|no data|not (available|applicable|known|provided|specified"
    r"|given|set)|unspecified|x{3,}|0[-0 /.]{5,}|无|暂无|未知|不详|空|未填写?|未提供|待定)[>)\]]?"
)
_SYMBOLS = "$¢-¥₠-₿%<>=≠≤≥±←-⇿☀-➿⬀-⯿\U0001f000-\U0001faff"
# `\w` leaves out the vowel signs of Indic scripts and Thai.
_LETTER = rf"[^\W\d_{HAN}]"
_WORD = re.compile(
    rf"(?:{_LETTER}|[\u0900-\u0e4f])+|(?:(?<![\w.)/-])(?<!\d )-)?\d+(?:\.\d+)*|[{HAN}{_SYMBOLS}]"
    r"|(?<=[a-z\d])[+#]+(?![a-z\d])|(?:(?<=(?<![a-z\d])[abo])|(?<=(?<![a-z\d])ab))-(?![a-z\d])"
)
_ACCENT = re.compile("[\u0300-\u036f]")
_FILLER = re.compile(r"(?<=\d)(,(?=\d{3}(?!\d))|(st|nd|rd|th|\.0+)\b(?!\.\d))|(?<=[a-z])'(?=[a-z])")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d\d?(?![\d,]))")
_NUMBER = re.compile(r"([-+(]?) ?([$€£¥]?) ?(-?\d[\d,. ]*|\.\d+) ?([$€£¥%元]?)\)?")
_PHONE = re.compile(r"\+?[\d(][\d ()./-]{5,20}\d")
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*"
_DATE = re.compile(
    rf"(\d{{1,4}}|{_MONTH})(?:st|nd|rd|th)?[-/.年 ]+(\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/.月, ]+"
    r"(\d{4}|\d\d?)日?(?:[t ]+(\d\d?:\d\d.*))?"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])")
_HAN_PHRASE = re.compile("|".join(map(" ".join, sorted(HAN_PHRASES, key=len, reverse=True))))
_MOST = 0.8


def cleaned(cell: str) -> str:
    """In lower case and without accents. A placeholder, such as `N/A`, is empty."""
    if not cell.isascii():
        bare = _ACCENT.sub("", unicodedata.normalize("NFKD", cell))
        cell = unicodedata.normalize("NFC", bare).replace("’", "'").replace("−", "-")
    cell = cell.casefold().strip()
    return "" if _PLACEHOLDER.fullmatch(cell) else cell


def as_words(cell: str) -> str:
    """Words, numbers and the symbols that bear meaning, with a space between each two.

    Example:
        >>> as_words("900 west orchard boulevard, pg540-xl")
        '900 w orchard blvd pg 540 xl'
    """
    words = _WORD.findall(_DECIMAL_COMMA.sub(".", _FILLER.sub("", cell)))
    return " ".join(map(SHORT_FORMS.get, words, words)) or cell


def as_option(cell: str) -> str:
    """The words of a size or a colour."""
    return " ".join(OPTION_FORMS.get(word, word) for word in as_words(cell).split())


def in_usual_phrases(words: str) -> str:
    """Takes a Chinese sentence as `as_words` gives it.

    Example:
        >>> in_usual_phrases(as_words("请问如何修改地址"))
        '怎 么 改 地 址'
    """
    if words.isascii():
        return words
    usual = _HAN_PHRASE.sub(lambda found: " ".join(HAN_PHRASES[found[0].replace(" ", "")]), words)
    # At the end, the word for "how" asks what a thing is like.
    return " ".join(usual.split() + ["样"] * usual.endswith("怎 么")) or words


def sentences_of(text: str) -> list[str]:
    return [part for part in map(str.strip, _SENTENCE_END.split(text)) if part]


def kind_of(name: str, sample: Sequence[str]) -> Kind:
    """By a sample of a column's cleaned cells, none of them empty."""

    def most(test: Callable[[str], object]) -> bool:
        return sum(bool(test(cell)) for cell in sample) >= _MOST * len(sample)

    if most(_DATE.fullmatch):
        return "date"
    if most(_PHONE.fullmatch) and (names.key(name) in names.PHONE or not most(_NUMBER.fullmatch)):
        return "phone"
    if most(_NUMBER.fullmatch):
        lengths = sorted(map(len, sample))
        has_one_length = lengths[len(sample) // 5] == lengths[-1 - len(sample) // 5] > 3
        return "code" if has_one_length and most(str.isdecimal) else "number"
    if most(lambda cell: cell.isascii() and " " not in cell and re.search(r"[\d@]|://", cell)):
        return "code"
    words = " ".join(map(as_words, sample)).split()
    is_prose = sum(word in FUNCTION_WORDS for word in words) > 0.12 * len(words)
    return "sentence" if is_prose and len(words) >= 3 * len(sample) else "name"


def writer_for(kind: Kind, sample: Sequence[str]) -> Callable[[str], str]:
    """From a cleaned cell to its usual form. `sample` shows whether days come before months."""
    if kind == "date":
        firsts = (found[1] for found in map(_DATE.fullmatch, sample) if found)
        day_first = any(first.isdecimal() and 12 < int(first) < 32 for first in firsts)
        return partial(_as_date, day_first=day_first)
    return {"number": _as_number, "phone": _as_phone, "code": _as_code}.get(kind, as_words)


def _as_code(cell: str) -> str:
    return cell if "@" in cell else as_words(cell).replace(" ", "")


def _as_phone(cell: str) -> str:
    return re.sub(r"\D", "", cell).lstrip("0")


def _as_number(cell: str) -> str:
    """The amount, and then its unit if it has one."""
    if not (found := _NUMBER.fullmatch(cell)):
        return as_words(cell)
    sign, before, digits, after = found.groups()
    digits = digits.replace(" ", "").rstrip(".,")
    if re.search(r",(\d\d?|\d{4,})$", digits):
        digits = digits.replace(".", "").replace(",", ".")
    digits = digits.replace(",", "")
    digits = digits.rstrip("0").rstrip(".") if digits.count(".") == 1 else digits
    return f"{'-' * (sign in ('-', '('))}{digits or 0} {before or after}".strip()


def _as_date(cell: str, day_first: bool) -> str:
    if not (found := _DATE.fullmatch(cell)):
        return _as_code(cell)
    *parts, time = found.groups()
    first, second, last = (int(p) if p.isdecimal() else MONTHS.index(p[:3]) + 1 for p in parts)
    if first > 31:
        year, month, day = first, second, last
    elif parts[1].isalpha() or first > 12 or (day_first and parts[0].isdecimal() and second <= 12):
        day, month, year = first, second, last
    else:
        month, day, year = first, second, last
    year += 0 if year > 99 else 2000 if year < 40 else 1900
    return f"{year}{month:02}{day:02} {'' if re.fullmatch('[0:.z]*', time or '') else time}".strip()
