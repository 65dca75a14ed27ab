"""Both versions of the tokenizer's rules, as the tables that `native/tokenizer.c` reads."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from re2_keras.config import Config
from re2_keras.text.rules import SUFFIX, UNKNOWN, Alphabet, BertCharacters, bytes_read, characters

_CODE_POINTS = 0x110000
_FOLDED_LENGTH_BITS = 8
_UNREADABLE, _SPACE, _DROPPED, _ALONE, _JOINING, _SPELLED_SPACE = range(6)
# Under version 1 of the rules, every other space becomes the first of these.
_BERT_SPACES = " \u1680\u2028\u2029"


def spans_words(config: Config, vocabulary: Sequence[str]) -> bool:
    """Whether a token has a space inside it, which TensorFlow's WordPiece would match."""
    letters = "".join(vocabulary)
    return " " in letters or any(
        {token for token in vocabulary if space in token} != {space, SUFFIX + space}
        for space in (_BERT_SPACES if config.tokenizer_rules == 1 else "")
        if space in letters
    )


def tokenizer_fields(config: Config, vocabulary: Sequence[str]) -> dict[str, Any]:
    """What `_native.Model` takes, to give the ids that `Tokenizer` does."""
    kinds, classes = np.zeros((2, _CODE_POINTS), np.uint8)
    if config.tokenizer_rules == 1:
        bert = BertCharacters()
        pieces, folding = vocabulary, bert.folding
        kinds[:] = _JOINING
        for kind, spans in ((_SPACE, bert.spaces), (_ALONE, bert.alone)):
            for span in spans:
                kinds[span.start : span.stop] = kind
        kinds[_codes(space for space in _BERT_SPACES if space in vocabulary)] = _SPELLED_SPACE
    else:
        known, alphabet = characters(), Alphabet(vocabulary)
        pieces, folding = alphabet.pieces, _with_plain_forms(known.folding, alphabet.plain_forms)
        kinds[ord(" ")] = _SPACE
        kinds[_codes(alphabet.joining)] = _JOINING
        kinds[_codes(alphabet.alone)] = _ALONE
        kinds[_codes(alphabet.lost_marks)] = _DROPPED
        classes[_codes(known.combining_class)] = list(known.combining_class.values())

    # The replacements start at 1, so that no entry is 0.
    entries, lengths = np.zeros(_CODE_POINTS, np.uint32), _lengths(folding.values())
    entries[list(folding)] = (np.cumsum(lengths) - lengths + 1) << _FOLDED_LENGTH_BITS | lengths
    return {
        "vocabulary_size": len(pieces),
        "unknown_id": vocabulary.index(UNKNOWN),
        "max_length": config.max_length,
        "most_bytes": bytes_read(config.max_length),
        "splits_long_words": config.tokenizer_rules != 1,
        "kinds": kinds,
        "classes": classes,
        "folding": entries,
        "folded": _codes([" ", *folding.values()]),
        "letters": _codes(pieces),
        "lengths": _lengths(pieces),
    }


def _with_plain_forms(folding: dict[int, str], plain_forms: Mapping[str, str]) -> dict[int, str]:
    if not plain_forms:
        return folding
    plain, forms = str.maketrans(dict(plain_forms)), set(plain_forms)
    folded = {
        code: new.translate(plain) for code, new in folding.items() if not forms.isdisjoint(new)
    }
    return plain | folding | folded


def _codes(texts: Iterable[str]) -> np.ndarray:
    return np.frombuffer("".join(texts).encode("utf-32-le"), "<u4").astype(np.uint32)


def _lengths(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(len, texts), np.uint32)
