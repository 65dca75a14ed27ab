"""What each version of the rules does to a text before WordPiece, as TensorFlow ops."""

from functools import cache

import numpy as np
import tensorflow as tf
from tensorflow_text.core.pybinds import pywrap_fast_bert_normalizer_model_builder as normalizers

from re2_keras.text.character_map import CharacterMap, normalize
from re2_keras.text.rules import (
    LONGEST_WORD,
    UNREADABLE,
    Alphabet,
    character_class,
    characters,
    ranges_of,
)
from re2_keras.text.shared_constant import SharedConstant

_SEPARATOR = "\x02"  # Folding leaves no control character.
_BREAK = "\t"  # in a long word. It splits as a space does, and can be told from one.
_COMBINING_CLASSES = 256

Offsets = list[tf.RaggedTensor]


def bert_spelling(texts: tf.Tensor, offsets: Offsets | None = None) -> tf.Tensor:
    """Version 1, which is tensorflow-text's: it drops every accent."""
    return normalize(_bert_model(), texts, offsets)


@cache
def _bert_model() -> SharedConstant:
    model = normalizers.build_fast_bert_normalizer_model(True)
    return SharedConstant(np.frombuffer(model, np.uint8))


class Speller:
    """Version 2: steps 1 to 4 of `re2_keras.text.rules`, which leave spaces between words."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self._spell = CharacterMap(alphabet.spelling, default=UNREADABLE)

    def __call__(self, texts: tf.Tensor, offsets: Offsets | None = None) -> tf.Tensor:
        folded = _folding()(texts, offsets)
        spelled = self._spell(_sort_marks(folded) if self.alphabet.sorts_marks else folded, offsets)
        return tf.strings.regex_replace(spelled, f"[^ ]{{{LONGEST_WORD}}}", rf"\0{_BREAK}")


def source_characters(
    texts: tf.Tensor, spelled: tf.Tensor, offsets: Offsets, rows: tf.Tensor, places: tf.Tensor
) -> tf.Tensor:
    """Which character of `texts[row]` became the byte at `place` of `spelled[row]`.

    `offsets` is the list that was given to the spelling.
    """

    def before(strings: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        return tf.strings.substr(tf.gather(strings, rows), tf.zeros_like(ends), ends)

    unbroken = tf.strings.regex_replace(before(spelled, places), _BREAK, "")
    places = tf.cast(tf.strings.length(unbroken), tf.int64)
    for step in reversed(offsets):
        places = tf.gather(step.values, tf.gather(step.row_splits, rows) + places)
    return tf.strings.length(before(texts, places + 1), unit="UTF8_CHAR") - 1


@cache
def _folding() -> CharacterMap:
    return CharacterMap({chr(code): new for code, new in characters().folding.items()})


def _sort_marks(texts: tf.Tensor) -> tf.Tensor:
    """Cuts the texts at each mark, sorts the parts, and joins them again."""
    pattern, classes = _marks()
    cut = tf.strings.regex_replace(texts, pattern, rf"{_SEPARATOR}\0{_SEPARATOR}")
    split = tf.raw_ops.StringSplit(input=cut, delimiter=_SEPARATOR, skip_empty=True)
    parts, rows = split.values, split.indices[:, 0]
    places = tf.strings.to_number(classes(tf.strings.substr(parts, 0, 4)), tf.int64)
    runs = tf.cumsum(tf.cast(places == 0, tf.int64)) + rows
    # Of equal keys, `top_k` puts the earlier first.
    order = tf.math.top_k(-(runs * _COMBINING_CLASSES + places), tf.size(parts)).indices
    return tf.strings.unsorted_segment_join(tf.gather(parts, order), rows, tf.size(texts))


@cache
def _marks() -> tuple[str, CharacterMap]:
    """A pattern for one mark, and a map of marks to their classes' digits and all else to 0."""
    classes = characters().combining_class
    digits = {mark: str(number) for mark, number in classes.items()}
    return f"[{character_class(ranges_of(classes))}]", CharacterMap(digits, default="0")
