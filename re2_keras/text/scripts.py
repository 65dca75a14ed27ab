"""Picks the pretrained vocabulary that can spell a set of texts."""

import re
from collections.abc import Iterable

from re2_keras.embedding_sources import CHINESE, ENGLISH, MULTILINGUAL

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
LATIN = "A-Za-z\u00aa-\u02ff\u1e00-\u1eff\uff21-\uff5a"
_HAN_LETTER = re.compile(f"[{HAN}]")
_OTHER_LETTER = re.compile(rf"[^\W\d_{LATIN}{HAN}]")

_LEAST_SHARE_OF_TEXTS = 0.02
# A Greek letter in a formula does not make a text Greek.
_LEAST_SHARE_OF_A_TEXT = 0.25


def language_of(texts: Iterable[str]) -> str | None:
    """The pretrained models' language that has these texts' script."""
    return {ENGLISH: "en", CHINESE: "zh"}.get(embeddings_for(texts))


def embeddings_for(texts: Iterable[str]) -> str:
    total = chinese = other = 0
    for text in texts:
        total += 1
        if text.isascii():
            continue
        if len(_OTHER_LETTER.findall(text)) > _LEAST_SHARE_OF_A_TEXT * len(text):
            other += 1
        elif _HAN_LETTER.search(text):
            chinese += 1
    if other > _LEAST_SHARE_OF_TEXTS * total:
        return MULTILINGUAL
    return CHINESE if chinese > _LEAST_SHARE_OF_TEXTS * total else ENGLISH
