"""WordPiece tokenising as TensorFlow ops, so that training and serving cannot differ."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cache, cached_property
from itertools import islice
from operator import add
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
import tensorflow_text as text
from tensorflow_text.core.pybinds import pywrap_fast_bert_normalizer_model_builder as normalizers
from tensorflow_text.core.pybinds import pywrap_fast_wordpiece_tokenizer_model_builder as wordpieces

from re2_keras.config import MAX_LENGTH
from re2_keras.data.pair import as_utf8
from re2_keras.errors import UsageError
from re2_keras.layers.common import Shape, positive, serializable
from re2_keras.utils.console import say, warn

PAD, UNKNOWN, SUFFIX = "[PAD]", "[UNK]", "##"
MAX_WORD_BYTES = 100

_TEXTS_PER_CALL = 4096
_BYTES_READ_A_TOKEN, _LEAST_BYTES_READ = 128, 32_768

_UNKNOWN_SHARE_TO_WARN_OF = 0.01


@dataclass(frozen=True)
class TokenIds:
    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def from_ragged(cls, batches: Iterable[Any]) -> Self:
        values, lengths = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        for batch in batches:
            values.append(batch.values.numpy())
            lengths.append(batch.row_lengths().numpy())
        return cls(np.concatenate(values, dtype=np.int32), np.concatenate(lengths, dtype=np.int32))

    def __len__(self) -> int:
        return len(self.lengths)

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """Returns `int32[len(rows), longest]`, at least one column wide."""
        columns = np.arange(self.lengths[rows].max(initial=1))
        real = columns < self.lengths[rows, None]
        padded = np.zeros(real.shape, np.int32)
        padded[real] = self.values[(self._starts[rows, None] + columns)[real]]
        return padded

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths


@dataclass(frozen=True, eq=False)
class _WordPieces:
    """Kept apart from the layer, since Keras would wrap and search a list of this many tokens."""

    vocabulary: tuple[str, ...]
    # An array: tensorflow-text makes its constant from a Python list of every byte, which takes
    # seconds each time a graph is traced.
    model: np.ndarray


@serializable
class Tokenizer(keras.Layer):
    """Turns texts into WordPiece ids, ignoring case, accents, spacing and character width.

    As a layer of a model it is saved with that model, which then takes strings; that needs the
    TensorFlow backend. Called on a list or inside `tf.data`, it works under any backend.

    Input: `N` texts, as a list or a string tensor. Output: `int32[N, longest]`, padded with 0.
    One text in a scalar tensor, as `tf.data` gives before batching, becomes `int32[length]`.

    Args:
        vocabulary: The tokens in id order. The first is `[PAD]`, and one is `[UNK]`.
        max_length: Tokens beyond this many are cut off.

    Example:
        >>> tokenizer = Tokenizer(["[PAD]", "[UNK]", "reset", "pin", "##s"])
        >>> tokenizer(["Reset my PINs", "pin"]).numpy().tolist()
        [[2, 1, 3, 4], [3, 0, 0, 0]]
    """

    def __init__(
        self, vocabulary: Sequence[str], *, max_length: int = MAX_LENGTH, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        tokens = tuple(vocabulary)
        self.max_length = positive("max_length", max_length)
        if len(tokens) < 3 or tokens[0] != PAD or UNKNOWN not in tokens:
            raise UsageError(
                f"`vocabulary` must start with {PAD} and hold {UNKNOWN} and some tokens. "
                f"Received: vocabulary={list(tokens[:5])}..."
            )
        try:
            model = wordpieces.build_fast_wordpiece_model(
                tokens, MAX_WORD_BYTES, SUFFIX, UNKNOWN, False, False
            )
        except (RuntimeError, TypeError) as error:
            raise UsageError(f"`vocabulary` cannot be used: {error}") from None
        self._pieces = _WordPieces(tokens, np.frombuffer(model, np.uint8))
        self.supports_jit = False  # XLA has no strings
        self.built = True

    @classmethod
    def learn(
        cls, texts: Iterable[str], *, vocabulary_size: int = 30_000, max_length: int = MAX_LENGTH
    ) -> Self:
        """Makes a vocabulary of the repeated words in `texts`, and characters to spell the rest.

        Example:
            >>> Tokenizer.learn(["go up", "go"]).tokens("Go pop")
            ['go', 'p', '##o', '##p']
        """
        words = count_words(texts)
        characters = sorted({character for word in words for character in word} | {"a"})
        spelling = [*characters, *(SUFFIX + character for character in characters)]
        repeated = sorted(
            (word for word, count in words.items() if count > 1 and len(word) > 1),
            key=lambda word: (-words[word], word),
        )
        room = max(0, vocabulary_size - len(spelling) - 2)
        return cls([PAD, UNKNOWN, *spelling, *repeated[:room]], max_length=max_length)

    @property
    def vocabulary(self) -> tuple[str, ...]:
        return self._pieces.vocabulary

    @property
    def vocabulary_size(self) -> int:
        return len(self.vocabulary)

    def __call__(self, texts: Any) -> Any:
        # Keras would turn each text of a list into a tensor of its backend, which may have none.
        return super().__call__(texts) if isinstance(texts, keras.KerasTensor) else self.call(texts)

    def call(self, texts: Any) -> tf.Tensor:
        texts = _as_tensor(texts)
        if texts.shape.rank == 0:
            return self.call(texts[None])[0]
        if texts.shape.rank is not None:
            self.compute_output_shape(tuple(texts.shape))
        ids = self._all_ids(texts[:, 0] if texts.shape.rank == 2 else texts)
        longest = tf.clip_by_value(tf.reduce_max(ids.row_lengths()), 1, self.max_length)
        padded = ids.to_tensor(shape=tf.stack([ids.nrows(), longest]))
        return tf.ensure_shape(padded, [None, None])

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        if input_shape[1:] not in ((), (1,)):
            raise UsageError(
                "`Tokenizer` takes one text for each row, as from `keras.Input((), "
                f'dtype="string")`. Call it once for each side. Received: shape={input_shape}'
            )
        return (input_shape[0], None)

    def compute_output_spec(self, texts: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(texts.shape), "int32")

    def get_config(self) -> dict[str, Any]:
        own = {"vocabulary": list(self.vocabulary), "max_length": self.max_length}
        return super().get_config() | own

    def tokens(self, text: str) -> list[str]:
        """Returns the tokens that the model sees of one text."""
        return [self.vocabulary[token] for token in self.ragged([text]).values.numpy()]

    def ragged(self, texts: Any) -> tf.RaggedTensor:
        """Returns the ids without padding, `int32[N, (length)]`."""
        return self._all_ids(texts)[:, : self.max_length]

    def _all_ids(self, texts: Any) -> tf.RaggedTensor:
        # So that a huge text costs no more than a long one.
        most_bytes = max(_LEAST_BYTES_READ, _BYTES_READ_A_TOKEN * self.max_length)
        starts = tf.strings.substr(_as_tensor(texts), 0, most_bytes)
        return self._splitter().tokenize(_normalize(starts))

    def _splitter(self) -> text.FastWordpieceTokenizer:
        return text.FastWordpieceTokenizer(
            model_buffer=tf.constant(self._pieces.model), token_out_type=tf.int32
        )


def encode(tokenizer: Tokenizer, texts: Iterable[str]) -> TokenIds:
    return TokenIds.from_ragged(tokenizer.ragged(chunk) for chunk in _chunks(texts))


@dataclass(frozen=True)
class TokenCounts:
    tokens: int = 0
    unknown: int = 0
    truncated: int = 0

    @property
    def unknown_share(self) -> float:
        return self.unknown / (self.tokens or 1)

    def __add__(self, other: "TokenCounts") -> "TokenCounts":
        return TokenCounts(*map(add, astuple(self), astuple(other)))


def count_tokens(tokenizer: Tokenizer, texts: Iterable[str]) -> TokenCounts:
    """`truncated` counts texts."""
    counts, unknown = TokenCounts(), tokenizer.vocabulary.index(UNKNOWN)
    for ids in map(tokenizer._all_ids, _chunks(texts)):
        values, lengths = ids.values.numpy(), ids.row_lengths().numpy()
        too_long = lengths > tokenizer.max_length
        counts += TokenCounts(len(values), int(np.sum(values == unknown)), int(too_long.sum()))
    return counts


def normalized(texts: Sequence[str]) -> list[str]:
    return [spelling.decode() for spelling in _normalize(texts).numpy()]


def count_words(texts: Iterable[str]) -> Counter[str]:
    """Counts words as every `Tokenizer` normalises and separates them."""
    # With a vocabulary that matches nothing, each word is one unknown token with its offsets.
    splitter = Tokenizer([PAD, UNKNOWN, "A"])._splitter()
    words: Counter[bytes] = Counter()
    for chunk in _chunks(texts):
        spelled = _normalize(chunk)
        _, starts, ends = splitter.tokenize_with_offsets(spelled)
        sources = spelled.numpy()[starts.value_rowids().numpy()]
        spans = zip(sources, starts.values.numpy(), ends.values.numpy(), strict=True)
        words.update(source[start:end] for source, start, end in spans)
    return Counter(
        {word.decode(): count for word, count in words.items() if len(word) <= MAX_WORD_BYTES}
    )


def _as_tensor(texts: Any) -> tf.Tensor:
    _refuse_single(texts)
    if tf.is_tensor(texts):
        return texts
    return tf.constant([as_utf8(x) if isinstance(x, str) else x for x in texts], tf.string)


def _normalize(texts: Any) -> tf.Tensor:
    normalizer = text.FastBertNormalizer(model_buffer=tf.constant(_normalizer_model()))
    return normalizer.normalize(_as_tensor(texts))


@cache
def _normalizer_model() -> np.ndarray:
    return np.frombuffer(normalizers.build_fast_bert_normalizer_model(True), np.uint8)


def _refuse_single(texts: Any) -> None:
    if isinstance(texts, str | bytes):
        raise UsageError(f"Expected a list of texts. Put {texts!r:.40} in one.")


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    _refuse_single(texts)
    remaining = iter(texts)
    while chunk := list(islice(remaining, _TEXTS_PER_CALL)):
        yield chunk


def say_what_is_lost(counts: TokenCounts, max_length: int, *, inherited: bool = False) -> None:
    """`inherited` says that the vocabulary is that of the model which training starts from."""
    if counts.unknown_share > _UNKNOWN_SHARE_TO_WARN_OF:
        start = "without --init, and " if inherited else ""
        say(
            f"Warning: {counts.unknown_share:.1%} of the tokens are unknown to the vocabulary, so "
            f"the model cannot read them. Train {start}with --embeddings that fit the language, "
            "or `none`."
        )
    if counts.truncated:
        warn(f"Texts truncated to {max_length} tokens (max_length): {counts.truncated:,}.")
