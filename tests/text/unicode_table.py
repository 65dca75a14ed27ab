"""Derives `re2_keras/text/characters.json` from Unicode 14.0, which Python 3.11 has.

Saved models depend on that file, so it never changes: other classes need new rules.
"""

import unicodedata
from itertools import groupby

VERSION = "14.0.0"

_DEFAULT_IGNORABLE = """
    ad 34f 61c 115f-1160 17b4-17b5 180b-180f 200b-200f 202a-202e 2060-206f 3164 fe00-fe0f feff
    ffa0 fff0-fff8 1bca0-1bca3 1d173-1d17a e0000-e0fff
"""
# Thai and Lao, Myanmar, Khmer, the Tai scripts, Balinese, Javanese, kana, Bopomofo, Han, Yi,
# Tangut and Nushu.
_UNSPACED = """
    e00-eff 1000-109f 1780-17ff 1950-19ff 1a20-1aaf 1b00-1b7f 3000-312f 31a0-31ff 3400-a4cf
    a980-a9ff aa60-aadf f900-faff 17000-18d7f 1aff0-1b2ff 20000-3ffff
"""
_NEGATING_STROKE = "\u0338"
_HANGUL = range(0xAC00, 0xD7A4)


def derive():
    everything = list(map(chr, range(0x110000)))
    ignored, unspaced = _expand(_DEFAULT_IGNORABLE), _expand(_UNSPACED)
    kinds = {c: unicodedata.category(c) for c in everything if c not in ignored}
    assigned = [c for c, kind in kinds.items() if kind not in ("Cn", "Co", "Cs")]
    spaces = {c for c in assigned if kinds[c][0] == "Z" or kinds[c] == "Cc"}
    marks = {c for c in assigned if kinds[c][0] == "M"} - {_NEGATING_STROKE}
    letters = {c for c in assigned if kinds[c][0] in "LN"}
    folded = {c: _fold(c) for c in assigned if c not in spaces and ord(c) not in _HANGUL}
    folded = {old: new for old, new in folded.items() if old != new}
    classes = sorted((unicodedata.combining(c), c) for c in assigned if unicodedata.combining(c))
    return {
        "unicode": VERSION,
        "ignored": _ranges(ignored),
        "spaces": _ranges(spaces),
        "unassigned": _ranges(c for c, kind in kinds.items() if kind == "Cn"),
        "marks": _ranges(marks),
        "joining": _ranges((letters | marks) - unspaced),
        "abbreviations": _ranges(
            c
            for c, new in folded.items()
            if (kinds[c][0] == "S" or kinds[c] == "No")
            and any(part in letters for part in new)
            and not unicodedata.decomposition(c).startswith("<sub>")
        ),
        "composed": _ranges(c for c in folded if folded[c] == unicodedata.normalize("NFD", c)),
        "combining_classes": {
            str(number): _ranges(c for _, c in members)
            for number, members in groupby(classes, key=lambda item: item[0])
        },
        "folded": folded,
    }


def _fold(character):
    lower = "".join(part.lower() for part in unicodedata.normalize("NFKD", character))
    return unicodedata.normalize("NFKD", lower).replace("ß", "ss").replace("ς", "σ")


def _expand(ranges):
    spans = ([int(end, 16) for end in span.split("-")] for span in ranges.split())
    return {chr(code) for span in spans for code in range(span[0], span[-1] + 1)}


def _ranges(characters):
    runs = groupby(enumerate(sorted(map(ord, characters))), key=lambda item: item[1] - item[0])
    spans = ([code for _, code in run] for _, run in runs)
    return " ".join(f"{span[0]:x}-{span[-1]:x}" for span in spans)
