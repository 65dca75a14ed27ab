"""What the models share: two texts' ids go in, through one embedding table."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

import keras
import numpy as np

from re2_keras.errors import UsageError
from re2_keras.layers.arithmetic import Dropout
from re2_keras.layers.common import positive
from re2_keras.layers.token_match import BigramMatch, ExactMatch, SoftMatch, WithoutUnknown
from re2_keras.models.token_batch import TokenBatch, Tokens
from re2_keras.utils.console import warn

# The spread at which the layers' initialisation keeps activations near one.
VECTOR_SCALE = 0.35


class PairModel(keras.Model):
    """A functional model from `[ids_a, ids_b]` to logits, rebuilt from its own arguments."""

    settings: dict[str, Any]
    base_model: str | None = None

    def get_config(self) -> dict[str, Any]:
        embedding = self.get_layer("embedding")
        return {
            **self.settings,
            "vocabulary_size": embedding.input_dim,
            "embedding_dim": embedding.output_dim,
            "trainable_embeddings": embedding.trainable,
            "name": self.name,
            "trainable": self.trainable,
            "dtype": self.dtype_policy.name,
        } | ({"base_model": self.base_model} if self.base_model else {})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        # The first release had no `unknown_id`, and its models keep their scores.
        return cls(**{"unknown_id": None} | config)


class Vocabulary(Protocol):
    """What a model takes from a `Tokenizer`."""

    @property
    def vocabulary_size(self) -> int: ...

    @property
    def unknown_id(self) -> int: ...

    @property
    def stop_ids(self) -> tuple[int, ...]: ...


def size_and_unknown_id(
    tokenizer: Vocabulary | None,
    vocabulary_size: int | None,
    unknown_id: int | Literal["auto"] | None,
    *,
    matches_tokens: bool,
) -> tuple[int, int | None]:
    """A model's arguments of these names, with the tokenizer's values for those left out."""
    if tokenizer is not None:
        size = vocabulary_size or tokenizer.vocabulary_size
        if size < tokenizer.vocabulary_size:
            raise UsageError(
                f"The tokenizer has {tokenizer.vocabulary_size:,} tokens, and the model would have "
                f"vectors for {size:,}. Leave out `vocabulary_size`, or pass the right tokenizer."
            )
        return size, tokenizer.unknown_id if unknown_id == "auto" else unknown_id
    if vocabulary_size is None:
        raise UsageError("Pass `tokenizer`, or for ids that you make yourself, `vocabulary_size`.")
    if unknown_id == "auto" and matches_tokens:
        warn(
            "This model will take any two unknown tokens for the same word. Pass `tokenizer` in "
            "place of `vocabulary_size`; or `unknown_id`, which is `None` if no id means unknown."
        )
    return vocabulary_size, None if unknown_id == "auto" else unknown_id


@dataclass
class InputLayers:
    """From ids to what a model's first encoder reads of each token."""

    embedding: keras.layers.Embedding
    drop: Dropout
    exact_match: ExactMatch | None
    bigram_match: BigramMatch | None
    soft_match: SoftMatch | None
    without_unknown: WithoutUnknown | None

    @classmethod
    def around(
        cls,
        embedding: keras.layers.Embedding,
        dropout: float,
        exact_match: bool,
        soft_match: type[SoftMatch] | None = None,
        unknown_id: int | None = None,
        bigram_match: bool = False,
    ) -> Self:
        policy = embedding.dtype_policy
        return cls(
            embedding,
            Dropout(dropout, dtype=policy, name="embedding_dropout"),
            ExactMatch(dtype=policy, name="exact_match") if exact_match else None,
            BigramMatch(dtype=policy, name="bigram_match") if bigram_match else None,
            soft_match(dtype=policy, name="soft_match") if soft_match else None,
            None
            if unknown_id is None
            else WithoutUnknown(unknown_id, dtype=policy, name="without_unknown"),
        )

    def __call__(self, batch: TokenBatch) -> Tokens:
        vectors = batch.embed(self.embedding)
        return self.matched([self.drop(text, **batch.mode) for text in vectors], vectors, batch)

    def matched(self, features: Tokens, vectors: Tokens, batch: TokenBatch) -> Tokens:
        """`features`, with a column for each kind of match with the other text."""
        for layer in filter(None, (self.exact_match, self.bigram_match, self.soft_match)):
            compared = vectors if layer is self.soft_match else batch.ids
            features = batch.match(layer, features, self._known(compared, batch))
        return features

    def _known(self, tokens: Tokens, batch: TokenBatch) -> Tokens:
        if self.without_unknown is None:
            return tokens
        return [self.without_unknown(list(text)) for text in zip(tokens, batch.ids, strict=True)]


def token_embedding(
    vocabulary_size: int, dim: int | None, initializer: Any, trainable: bool | None, dtype: Any
) -> keras.layers.Embedding:
    """Given vectors set the width and are frozen, unless `dim` or `trainable` say otherwise."""
    if isinstance(initializer, keras.initializers.Constant) and np.ndim(initializer.value):
        initializer = initializer.value
    vectors = np.asarray(initializer) if np.ndim(initializer) else None
    if dim is None:
        dim = 300 if vectors is None else vectors.shape[-1]
    if vectors is not None and vectors.shape != (vocabulary_size, dim):
        raise UsageError(
            "`embeddings_initializer` must have the shape (vocabulary_size, embedding_dim), "
            f"which is {(vocabulary_size, dim)}. Received: shape={vectors.shape}"
        )
    if vectors is not None:
        initializer = "zeros"
    return keras.layers.Embedding(
        positive("vocabulary_size", vocabulary_size),
        positive("embedding_dim", dim),
        embeddings_initializer=initializer or keras.initializers.RandomNormal(stddev=VECTOR_SCALE),
        weights=vectors,
        mask_zero=True,
        trainable=vectors is None if trainable is None else trainable,
        dtype=dtype,
        name="embedding",
    )


def as_two_logits(direction: np.ndarray, scale: np.ndarray, bias: np.ndarray) -> list[np.ndarray]:
    """A last layer's one logit becomes the second class's, against a first that is always 0."""
    return [np.tile(direction, 2), np.pad(scale, (1, 0)), np.pad(bias, (1, 0))]


def is_stock(model: keras.Model) -> bool:
    """Whether `model` is one of ours with no layer of a user's, so that its settings say it all."""
    modules = (type(layer).__module__ for layer in model._flatten_layers())
    return isinstance(model, PairModel) and all(
        module.startswith(("re2_keras.", "keras.")) for module in modules
    )
