"""Describes a `Tokenizer` to Hugging Face's `tokenizers`, which needs no TensorFlow.

That library's BERT components keep full-width letters, drop private-use characters, and differ
on control characters, case folding and CJK ranges. So the classes of characters are ours: those of
`re2_keras.text.rules`, or for version 1, what the tokenizer itself says of each code point.
"""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from re2_keras.text.rules import (
    LONGEST_WORD,
    PAD,
    SUFFIX,
    UNKNOWN,
    Alphabet,
    Ranges,
    character_class,
    characters,
    ranges_of,
)
from re2_keras.text.tokenizer import MAX_WORD_BYTES, Tokenizer, normalized

# Left out: surrogates, and planes that are empty or private, where every character is a letter.
_CODE_POINTS = (range(0xD800), range(0xE000, 0x40000), range(0xE0000, 0xE1000))
_CHARACTERS_BY_BYTES = {2: r"\x{80}-\x{7ff}", 3: r"\x{800}-\x{ffff}", 4: r"\x{10000}-\x{10ffff}"}


# From here on, Unicode adds emoji and ideographs, which no library folds.
_FIRST_EMOJI = 0x1F000


class _Steps(NamedTuple):
    normalizers: list[dict[str, Any]]
    word_pattern: str
    pieces: Sequence[str]


class _Characters(NamedTuple):
    """The first three are the insides of regular expressions' character classes."""

    dropped: str
    spaces: str
    standalone: str
    respelled: dict[str, str]


def tokenizer_json(tokenizer: Tokenizer) -> str:
    """Returns the text of a `tokenizer.json` that gives the same ids as `tokenizer`.

    A batch is cut at `max_length` and padded with 0 to its longest text, so a batch of empty
    texts has no columns. No special token is added, and none is recognised in a text.
    """
    alphabet = tokenizer.alphabet
    normalizers, word, pieces = _steps(alphabet) if alphabet else _first_steps(tokenizer.vocabulary)
    description: dict[str, Any] = {
        "version": "1.0",
        "truncation": {
            "direction": "Right",
            "max_length": tokenizer.max_length,
            "strategy": "LongestFirst",
            "stride": 0,
        },
        "padding": {
            "strategy": "BatchLongest",
            "direction": "Right",
            "pad_to_multiple_of": None,
            "pad_id": 0,
            "pad_type_id": 0,
            "pad_token": PAD,
        },
        "added_tokens": [],
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"Regex": word},
            "behavior": "Removed",
            "invert": True,
        },
        "post_processor": None,
        "decoder": {"type": "WordPiece", "prefix": SUFFIX, "cleanup": False},
        "model": {
            "type": "WordPiece",
            "unk_token": UNKNOWN,
            "continuing_subword_prefix": SUFFIX,
            "max_input_chars_per_word": LONGEST_WORD if alphabet else MAX_WORD_BYTES,
            "vocab": {token: index for index, token in enumerate(pieces)},
        },
    }
    return json.dumps(description, ensure_ascii=False)


def _steps(alphabet: Alphabet) -> _Steps:
    known = characters()
    apart = f"[{character_class(known.abbreviations)}]"
    unassigned = f"[{character_class(known.unassigned)}]"
    learned = f"(?![{_ranges(alphabet.alone | {' '})}])"
    codes = (code for code in sorted(map(ord, alphabet.alone)) if code < _FIRST_EMOJI)
    stand_ins = {
        chr(code): f"\x01{code}" for code in codes if any(code in span for span in known.unassigned)
    }
    normalizers = [
        _replace_any(known.ignored, ""),
        _replace_any(known.spaces, " "),
        # The library would fold those that its later Unicode knows, so it must not see them.
        _replace(f"(?={unassigned}){learned}.", " \x01 "),
        *(_replace(character, f" {stand_in} ") for character, stand_in in stand_ins.items()),
        _replace(f"(?={apart})|(?<={apart})", " "),
        {"type": "NFKD"},
        {"type": "Lowercase"},
        _replace("\u00df", "ss"),
        _replace("\u03c2", "\u03c3"),
        *(_replace(form, plain) for form, plain in alphabet.plain_forms.items()),
    ]
    if alphabet.lost_marks:
        normalizers.append(_replace_any(ranges_of(alphabet.lost_marks), ""))
    joined = f"[{_ranges(alphabet.joining)}]{{1,{LONGEST_WORD}}}|" if alphabet.joining else ""
    pieces = [stand_ins.get(piece, piece) for piece in alphabet.pieces]
    return _Steps(normalizers, f"{joined}\x01[0-9]*|[^ ]", pieces)


def _replace_any(ranges: Ranges, content: str) -> dict[str, Any]:
    return _replace(f"[{character_class(ranges)}]", content)


def _first_steps(vocabulary: Sequence[str]) -> _Steps:
    known = _first_characters()
    letter = f"[^{known.spaces}{known.standalone}]"
    normalizers = [
        {"type": "NFKD"},
        {"type": "Lowercase"},
        _replace(f"[{known.dropped}]", ""),
        *_respell(known.respelled, vocabulary),
        *_limit_bytes(letter),
    ]
    return _Steps(normalizers, f"{letter}+|[{known.standalone}]", vocabulary)


def _respell(respelled: dict[str, str], vocabulary: Sequence[str]) -> Iterator[dict[str, Any]]:
    alphabet = set("".join(vocabulary))
    for old, new in respelled.items():
        # Each rule is a pass over the text: skip those that leave a word unknown either way.
        if old in alphabet or alphabet.issuperset(new):
            yield {"type": "Replace", "pattern": {"String": old}, "content": new}


def _limit_bytes(letter: str) -> Iterator[dict[str, Any]]:
    """WordPiece counts characters there, so words are measured with a filler per extra byte."""
    filler = "X"  # No capital is left in the text by now.
    for size, members in _CHARACTERS_BY_BYTES.items():
        yield _replace(f"(?<=[{members}])", filler * (size - 1))
    yield _replace(f"{letter}{{{MAX_WORD_BYTES + 1},}}", "a" * (MAX_WORD_BYTES + 1))
    yield _replace(f"{filler}+", "")


def _replace(pattern: str, content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


@cache
def _first_characters() -> _Characters:
    characters = [chr(code) for code in chain(*_CODE_POINTS)]
    spellings = dict(zip(characters, normalized(characters, 1), strict=True))
    # With a vocabulary that matches nothing, each word is one unknown token.
    tokenizer = Tokenizer([PAD, UNKNOWN, "A"], rules=1)
    counts = tokenizer.ragged([f"a{c}a" for c in characters]).row_lengths()
    words = dict(zip(characters, counts.numpy().tolist(), strict=True))
    return _Characters(
        dropped=_ranges(c for c in characters if not spellings[c]),
        spaces=_ranges(c for c in characters if words[c] == 2),
        standalone=_ranges(c for c in characters if words[c] == 3),
        respelled={
            old: new
            for old, new in spellings.items()
            if new != old and new.strip() and _survives_nfkd_and_lowercase(old)
        },
    )


def _survives_nfkd_and_lowercase(character: str) -> bool:
    """True of ß and the final sigma, which only case folding changes."""
    # A character that is newer than Python's tables is left to those of `tokenizers`.
    is_known = unicodedata.category(character) != "Cn"
    return is_known and unicodedata.normalize("NFKD", character).lower() == character


def _ranges(members: Iterable[str]) -> str:
    return character_class(ranges_of(members))
