"""What the models share: two texts' ids go in, through one embedding table."""

from typing import Any, Self

import keras
import numpy as np

from re2_keras.errors import UsageError
from re2_keras.layers import Alignment
from re2_keras.layers.common import Tensor, positive
from re2_keras.layers.token_match import ExactMatch, SoftMatch

# The spread at which the layers' initialisation keeps activations near one.
VECTOR_SCALE = 0.35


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


def embed_pair(
    embedding: keras.layers.Embedding, dropout: float, exact_match: bool, soft_match: bool = False
) -> tuple[list[Any], list[Any]]:
    """Returns a model's two inputs, and what its first layer reads of each."""
    policy = embedding.dtype_policy
    drop = keras.layers.Dropout(dropout, dtype=policy, name="embedding_dropout")
    ids = [keras.Input((None,), dtype="int32", name=name) for name in ("ids_a", "ids_b")]
    vectors = [embedding(text) for text in ids]
    embedded = [drop(text) for text in vectors]
    if exact_match:
        flag = ExactMatch(dtype=policy, name="exact_match")
        embedded = [flag([embedded[side], ids[side], ids[1 - side]]) for side in (0, 1)]
    if soft_match:
        near = SoftMatch(dtype=policy, name="soft_match")
        embedded = [near([embedded[side], vectors[side], vectors[1 - side]]) for side in (0, 1)]
    return ids, embedded


class PairModel(keras.Model):
    """A functional model from `[ids_a, ids_b]` to logits, rebuilt from its own arguments."""

    settings: dict[str, Any]

    def with_attention(self) -> keras.Model:
        """The same graph, with the last alignment's two attention maps after the logits."""
        alignment = [layer for layer in self.layers if isinstance(layer, Alignment)][-1]
        return keras.Model(self.inputs, [self.output, *_Attention(alignment)(alignment.input)])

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
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


class _Attention(keras.Layer):
    def __init__(self, alignment: Alignment) -> None:
        super().__init__(dtype=alignment.dtype_policy)
        self.alignment = alignment

    def call(self, inputs: list[Tensor], mask: list[Tensor] | None = None) -> list[Tensor]:
        return self.alignment.attention([self.alignment.project(text) for text in inputs], mask)

    def compute_mask(self, inputs: list[Tensor], previous_mask: Any = None) -> None:
        return None
