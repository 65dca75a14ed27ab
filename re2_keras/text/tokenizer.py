"""WordPiece tokenising as TensorFlow ops, so that training and serving cannot differ."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Any, Self, get_args

import keras
import numpy as np
import tensorflow as tf
import tensorflow_text as text
from tensorflow_text.core.pybinds import pywrap_fast_wordpiece_tokenizer_model_builder as wordpieces

from re2_keras.config import LATEST_RULES, MAX_LENGTH, Rules
from re2_keras.data.pair import Pair, as_utf8
from re2_keras.errors import UsageError
from re2_keras.layers.common import Shape, positive, serializable
from re2_keras.model_folder.stored_model import read_model
from re2_keras.passage_sizes import stop_ids
from re2_keras.text.counts import TokenCounts
from re2_keras.text.rules import (
    LONGEST_WORD,
    PAD,
    SUFFIX,
    UNKNOWN,
    Alphabet,
    bytes_read,
    characters,
)
from re2_keras.text.shared_constant import SharedConstant
from re2_keras.text.spelling import Offsets, Speller, bert_spelling, source_characters
from re2_keras.utils.files import PathLike

# Under version 1 of the rules, a longer word is unknown. Under version 2, none is too long.
MAX_WORD_BYTES = 100
_WORD_BYTES = {1: MAX_WORD_BYTES, 2: 4 * LONGEST_WORD + 1}

_TEXTS_PER_CALL = 4096
_VOCABULARY_SIZE = 30_000


@dataclass(frozen=True)
class TokenIds:
    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def from_ragged(cls, batches: Iterable[Any]) -> Self:
        return cls.joined(cls(ids.values.numpy(), ids.row_lengths().numpy()) for ids in batches)

    @classmethod
    def joined(cls, parts: Iterable["TokenIds"]) -> Self:
        values, lengths = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        for part in parts:
            values.append(part.values)
            lengths.append(part.lengths)
        return cls(np.concatenate(values, dtype=np.int32), np.concatenate(lengths, dtype=np.int32))

    def __len__(self) -> int:
        return len(self.lengths)

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """Returns `int32[len(rows), longest]`, at least one column wide."""
        columns = np.arange(self.lengths[rows].max(initial=1))
        real = columns < self.lengths[rows, None]
        padded = np.zeros(real.shape, np.int32)
        padded[real] = self.values[(self.starts[rows, None] + columns)[real]]
        return padded

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths


@dataclass(frozen=True, eq=False)
class _WordPieces:
    """Kept apart from the layer, since Keras would wrap and search a list of this many tokens."""

    vocabulary: tuple[str, ...]
    # An array: tensorflow-text makes its constant from a Python list of every byte, which takes
    # seconds each time a graph is traced.
    model: SharedConstant
    speller: Speller | None


# One pipeline run loads the same tokenizer a dozen times, and the served model's beside it.
@lru_cache(maxsize=2)
def _word_pieces(tokens: tuple[str, ...], rules: Rules) -> _WordPieces:
    speller = None if rules == 1 else Speller(Alphabet(tokens))
    pieces = speller.alphabet.pieces if speller else tokens
    model = wordpieces.build_fast_wordpiece_model(
        pieces, _WORD_BYTES[rules], SUFFIX, UNKNOWN, False, False
    )
    return _WordPieces(tokens, SharedConstant(np.frombuffer(model, np.uint8)), speller)


@serializable
class Tokenizer(keras.Layer):
    """Turns texts into WordPiece ids, ignoring case, spacing and character width.

    As a layer of a model it is saved with that model, which then takes strings; that needs the
    TensorFlow backend. Called on a list or inside `tf.data`, it works under any backend.

    Input: `N` texts, as a list or a string tensor. Output: `int32[N, longest]`, padded with 0.
    One text in a scalar tensor, as `tf.data` gives before batching, becomes `int32[length]`.

    Args:
        vocabulary: The tokens in id order. The first is `[PAD]`, and one is `[UNK]`.
        max_length: Tokens beyond this many are cut off.
        rules: The version of the rules that split texts. Pass 1 only for the vocabulary of a
            model that was trained with it.

    Example:
        >>> tokenizer = Tokenizer(["[PAD]", "[UNK]", "reset", "pin", "##s"])
        >>> tokenizer(["Reset 2 PINs", "pin"]).numpy().tolist()
        [[2, 1, 3, 4], [3, 0, 0, 0]]
    """

    def __init__(
        self,
        vocabulary: Sequence[str],
        *,
        max_length: int = MAX_LENGTH,
        rules: Rules = LATEST_RULES,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        tokens = tuple(vocabulary)
        self.max_length = positive("max_length", max_length)
        self.rules = _known(rules)
        if len(tokens) < 3 or tokens[0] != PAD or UNKNOWN not in tokens:
            raise UsageError(
                f"`vocabulary` must start with {PAD} and hold {UNKNOWN} and some tokens. "
                f"Received: vocabulary={list(tokens[:5])}..."
            )
        try:
            self._pieces = _word_pieces(tokens, rules)
        except (AttributeError, RuntimeError, TypeError, UnicodeError) as error:
            raise UsageError(f"`vocabulary` cannot be used: {error}") from None
        self.supports_jit = False  # XLA has no strings
        self.built = True

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """A layer that was saved before the rules had versions has the first."""
        return super().from_config({"rules": 1} | config)

    @classmethod
    def from_preset(cls, preset: PathLike, **kwargs: Any) -> Self:
        """The tokenizer of a pretrained model's name, a model folder or `hf://owner/name`.

        Args:
            preset: The model, as `Matcher.load` takes it.
            **kwargs: Settings to override, such as `max_length`.

        Example:
            >>> Tokenizer.from_preset("similarity-en").tokens("Lost my card")
            ['lost', 'my', 'card']
        """
        stored = read_model(preset)
        config = stored.manifest.config
        settings: dict[str, Any] = {
            "max_length": config.max_length,
            "rules": config.tokenizer_rules,
        }
        return cls(stored.vocabulary, **settings | kwargs)

    @classmethod
    def learn(
        cls,
        texts: Iterable[str],
        *,
        vocabulary_size: int = _VOCABULARY_SIZE,
        max_length: int = MAX_LENGTH,
        rules: Rules = LATEST_RULES,
    ) -> Self:
        """Makes a vocabulary of the repeated words in `texts`, and characters to spell the rest.

        Args:
            texts: Those to learn from, which are read once.
            vocabulary_size: The most tokens. The characters are kept even if they are more.
            max_length: Tokens beyond this many are cut off.
            rules: Can only be the latest version.

        Example:
            >>> Tokenizer.learn(["go up", "go"]).tokens("Go pop")
            ['go', 'p', '##o', '##p']
        """
        check_is_latest(rules)
        return cls(learn_vocabulary(texts, rules, vocabulary_size), max_length=max_length)

    @property
    def vocabulary(self) -> tuple[str, ...]:
        """The tokens in id order."""
        return self._pieces.vocabulary

    @property
    def vocabulary_size(self) -> int:
        """How many ids there are, with those of `[PAD]` and `[UNK]`."""
        return len(self.vocabulary)

    @property
    def alphabet(self) -> Alphabet | None:
        """The rules as plain data, for other engines. Version 1 has none."""
        return self._pieces.speller.alphabet if self._pieces.speller else None

    @property
    def stop_ids(self) -> tuple[int, ...]:
        """Of the tokens that end a sentence."""
        return stop_ids(self.vocabulary)

    @property
    def unknown_id(self) -> int:
        """The id of `[UNK]`, which stands for whatever the vocabulary cannot spell."""
        return self.vocabulary.index(UNKNOWN)

    def __call__(self, texts: Any) -> Any:
        # Keras would turn each text of a list into a tensor of its backend, which may have none.
        return super().__call__(texts) if isinstance(texts, keras.KerasTensor) else self.call(texts)

    def call(self, texts: Any) -> tf.Tensor:
        texts = _as_tensor(texts)
        if texts.shape.rank == 0:
            return self.call(texts[None])[0]
        if texts.shape.rank is not None:
            self.compute_output_shape(tuple(texts.shape))
        ids = self.all_ids(texts[:, 0] if texts.shape.rank == 2 else texts)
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
        own = {
            "vocabulary": list(self.vocabulary),
            "max_length": self.max_length,
            "rules": self.rules,
        }
        return super().get_config() | own

    def tokens(self, text: str) -> list[str]:
        """Returns the tokens that the model sees of one text.

        Example:
            >>> Tokenizer(["[PAD]", "[UNK]", "pin", "##s"]).tokens("2 PINs")
            ['[UNK]', 'pin', '##s']
        """
        return [self.vocabulary[token] for token in self.ragged([text]).values.numpy()]

    def ragged(self, texts: Any) -> tf.RaggedTensor:
        """Returns the ids without padding, `int32[N, (length)]`.

        Args:
            texts: `N` texts, as a list or a string tensor.

        Example:
            >>> Tokenizer(["[PAD]", "[UNK]", "pin", "##s"]).ragged(["PINs", "pin"]).to_list()
            [[2, 3], [2]]
        """
        return self.all_ids(texts)[:, : self.max_length]

    def all_ids(self, texts: Any) -> tf.RaggedTensor:
        """Likewise, and also past `max_length`, as far as a text is read at all."""
        return self._splitter().tokenize(self._spelled(texts))

    def located_ids(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, Callable[..., tf.Tensor]]:
        """Returns `all_ids`, and a function that finds runs of those tokens in the texts.

        It takes the runs' `rows`, `starts` and `ends`, and gives `int32[2, runs]`: their starts and
        ends in characters. An empty run is at 0.
        """
        offsets: Offsets = []
        spelled = self._spelled(texts, offsets)
        ids, first_bytes, end_bytes = self._splitter().tokenize_with_offsets(spelled)

        def locate(rows: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
            is_run = tf.cast(ends > starts, tf.int32)
            before = tf.cast(tf.gather(ids.row_splits, rows), tf.int32)
            first = tf.gather(tf.pad(first_bytes.values, [(1, 0)]), (before + starts + 1) * is_run)
            last = tf.gather(tf.pad(end_bytes.values - 1, [(1, 0)]), (before + ends) * is_run)
            places = tf.concat([first, last], axis=0)
            found = source_characters(texts, spelled, offsets, tf.tile(rows, [2]), places)
            return (tf.reshape(found, [2, tf.size(rows)]) + tf.constant([[0], [1]])) * is_run

        return ids, locate

    def _spelled(self, texts: Any, offsets: Offsets | None = None) -> tf.Tensor:
        starts = tf.strings.substr(_as_tensor(texts), 0, bytes_read(self.max_length))
        return (self._pieces.speller or bert_spelling)(starts, offsets)

    def _splitter(self) -> text.FastWordpieceTokenizer:
        return text.FastWordpieceTokenizer(
            model_buffer=self._pieces.model(), token_out_type=tf.int32
        )


def learn_vocabulary(texts: Iterable[str], rules: Rules, size: int = _VOCABULARY_SIZE) -> list[str]:
    """Also by the first rules, since a checkpoint holds no vocabulary and learns it again."""
    words = count_words(texts, rules)
    letters = sorted({character for word in words for character in word} | {"a"})
    inner = letters if rules == 1 else filter(characters().joining.__contains__, letters)
    spelling = [*letters, *(SUFFIX + letter for letter in inner)]
    repeated = sorted(
        (word for word, count in words.items() if count > 1 and len(word) > 1),
        key=lambda word: (-words[word], word),
    )
    return [PAD, UNKNOWN, *spelling, *repeated[: max(0, size - len(spelling) - 2)]]


def check_is_latest(rules: Rules) -> None:
    if _known(rules) != LATEST_RULES:
        raise UsageError(
            f"A new vocabulary has version {LATEST_RULES} of the rules, so leave out `rules`. For "
            f"a model that was trained with version {rules}, load its own tokenizer."
        )


def encode(tokenizer: Tokenizer, texts: Iterable[str]) -> TokenIds:
    return encode_and_count(tokenizer, texts)[0]


def each_texts_ids(tokenizer: Tokenizer, texts: Iterable[str]) -> Iterator[np.ndarray]:
    """Keeps only a few thousand texts in memory."""
    for chunk in _chunks(texts):
        ids = encode(tokenizer, chunk)
        yield from np.split(ids.values, ids.starts[1:])


def encode_and_count(
    tokenizer: Tokenizer, texts: Iterable[str], limit: int | None = None
) -> tuple[TokenIds, TokenCounts]:
    """`limit` takes the place of the tokenizer's `max_length`."""
    parts, counts, limit = [], TokenCounts(), limit or tokenizer.max_length
    for ids in map(tokenizer.all_ids, _chunks(texts)):
        values, splits = ids.values.numpy(), ids.row_splits.numpy()
        lengths = np.diff(splits)
        unknown = int(np.sum(values == tokenizer.unknown_id))
        counts += TokenCounts(len(values), unknown, int(np.sum(lengths > limit)))
        places = np.arange(len(values)) - np.repeat(splits[:-1], lengths)
        parts.append(TokenIds(values[places < limit], np.minimum(lengths, limit)))
    return TokenIds.joined(parts), counts


def count_tokens(
    tokenizer: Tokenizer, texts: Iterable[str], limit: int | None = None
) -> TokenCounts:
    counts = (encode_and_count(tokenizer, chunk, limit)[1] for chunk in _chunks(texts))
    return sum(counts, TokenCounts())


def count_pair_tokens(
    tokenizer: Tokenizer, pairs: Iterable[Pair], limits: tuple[int, int]
) -> TokenCounts:
    """`pairs` is read once for each side."""
    first = count_tokens(tokenizer, (pair.text_a for pair in pairs), limits[0])
    return first + count_tokens(tokenizer, (pair.text_b for pair in pairs), limits[1])


def share_losing_marks(tokenizer: Tokenizer, texts: Iterable[str]) -> float:
    """The share of `texts` that have an accent, tone or vowel sign which `tokenizer` drops."""
    if tokenizer.alphabet:
        lost = tokenizer.alphabet.lost_marks
    else:
        marks = sorted(characters().marks | {"\u0338"})
        lost = frozenset(m for m, left in zip(marks, normalized(marks, 1), strict=True) if not left)
    loses = Counter(
        not (text.isascii() or lost.isdisjoint(characters().decompose(text))) for text in texts
    )
    return loses[True] / (loses.total() or 1)


def normalized(texts: Sequence[str], rules: Rules) -> list[str]:
    if rules == 1:
        return [spelling.decode() for spelling in bert_spelling(_as_tensor(texts)).numpy()]
    return [characters().fold(_readable(text)) for text in texts]


def count_words(texts: Iterable[str], rules: Rules) -> Counter[str]:
    """Counts words as `rules` normalise and separate them."""
    if rules == 1:
        return _count_bert_words(texts)
    words = (characters().words(_readable(text)) for chunk in _chunks(texts) for text in chunk)
    return Counter(chain.from_iterable(words))


def _readable(text: str | bytes) -> str:
    return (as_utf8(text) if isinstance(text, str) else text).decode(errors="replace")


def _count_bert_words(texts: Iterable[str]) -> Counter[str]:
    # With a vocabulary that matches nothing, each word is one unknown token with its offsets.
    splitter = Tokenizer([PAD, UNKNOWN, "A"], rules=1)._splitter()
    words: Counter[bytes] = Counter()
    for chunk in _chunks(texts):
        spelled = bert_spelling(_as_tensor(chunk))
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


def _known(rules: Rules) -> Rules:
    if rules not in get_args(Rules):
        raise UsageError(
            "`rules` must be 1 or 2; a model with later ones needs a later re2-keras. "
            f"Received: rules={rules!r}"
        )
    return rules


def _refuse_single(texts: Any) -> None:
    if isinstance(texts, str | bytes):
        raise UsageError(f"Expected a list of texts. Put {texts!r:.40} in one.")


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    _refuse_single(texts)
    remaining = iter(texts)
    while chunk := list(islice(remaining, _TEXTS_PER_CALL)):
        yield chunk
