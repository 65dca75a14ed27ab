"""Which pretrained model suits a collection, and which texts are in a script that it lacks."""

import re
from collections.abc import Container, Sequence

from re2_keras.text.scripts import HAN, LATIN

KANA = "\u3041-\u309f\u30a1-\u30fa\u30fc\uff66-\uff9f"
_HAN_LETTER, _KANA_LETTER = re.compile(f"[{HAN}]"), re.compile(f"[{KANA}]")
# A Chinese character says about as much as a short word does.
_LATIN_PIECE = re.compile(f"[{LATIN}]{{1,3}}")
_OTHER_LETTER = re.compile(rf"[^\W\d_{LATIN}{HAN}]")
_SAMPLE = 5000
# Shorter ones are in an English vocabulary whatever their language.
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")


def majority_language(texts: Sequence[str]) -> str:
    """`"zh"` if most texts have Chinese characters, and else `"en"`."""
    sample = texts[:: len(texts) // _SAMPLE + 1]
    return (
        "zh" if 2 * sum(bool(_HAN_LETTER.search(text)) for text in sample) > len(sample) else "en"
    )


def is_english(texts: Sequence[str], dictionary: Container[str]) -> bool:
    words = _LONG_WORD.findall(" ".join(texts).lower())
    return 2 * sum(word in dictionary for word in words) >= len(words)


def is_foreign(text: str, language: str) -> bool:
    """Whether the model for `language` knows the script of under half of the text."""
    other = len(_OTHER_LETTER.findall(text))
    if not other and language == "zh":
        return False
    latin, han = len(_LATIN_PIECE.findall(text)), len(_HAN_LETTER.findall(text))
    is_japanese = 4 * len(_KANA_LETTER.findall(text)) > han
    if language == "zh" and not is_japanese:
        return other > latin + han
    return other + han > latin
