"""Picks the pretrained vocabulary that can spell a set of texts."""

import re
from collections.abc import Iterable

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
CHINESE = "google-bert/bert-base-chinese"
MULTILINGUAL = "google-bert/bert-base-multilingual-uncased"

# So that a change on the Hub does not change what the defaults train.
REVISIONS = {
    ENGLISH: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    CHINESE: "8f23c25b06e129b6c986331a13d8d025a92cf0ea",
    MULTILINGUAL: "7cbf9a625e29989f6b9c6c2fa68234c304f7e38f",
}

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_LATIN = "A-Za-z\u00aa-\u02ff\u1e00-\u1eff\uff21-\uff5a"
_HAN_LETTER = re.compile(f"[{HAN}]")
_OTHER_LETTER = re.compile(rf"[^\W\d_{_LATIN}{HAN}]")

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
