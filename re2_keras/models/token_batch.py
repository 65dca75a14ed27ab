"""A batch of pairs as tensors, for a model that is written once for padded and packed texts."""

from typing import Any

import keras

from re2_keras.layers import Alignment, Pooling, WeightedPooling
from re2_keras.layers.common import Tensor
from re2_keras.layers.token_match import TokenMatch

# The tokens of all the texts. Layers that see one text at a time are applied to each tensor.
Tokens = list[Tensor]


class TokenBatch:
    """Padded, as usual: a `[batch, length, ...]` for the first texts, and one for the second.

    Its methods are the steps that depend on the padding. `Packed` overrides them.

    Attributes:
        ids: The tokens' ids.
        mode: Arguments for the layers that have dropout. Here Keras passes `training` by itself.
    """

    def __init__(self, ids: Tokens | None = None) -> None:
        names = "ids_a", "ids_b"
        self.ids = ids or [keras.Input((None,), dtype="int32", name=name) for name in names]
        self.mode: dict[str, Any] = {}

    def embed(self, layer: keras.layers.Embedding) -> Tokens:
        return [layer(text) for text in self.ids]

    def match(self, layer: TokenMatch, features: Tokens, compared: Tokens) -> Tokens:
        return [layer([features[side], compared[side], compared[1 - side]]) for side in (0, 1)]

    def align(self, layer: Alignment, tokens: Tokens) -> Tokens:
        return layer(tokens)

    def pool(self, layer: Pooling, tokens: Tokens) -> list[Tensor]:
        """Returns a `[batch, width]` for the first texts, and one for the second."""
        return [layer(text) for text in tokens]

    def average(self, layer: WeightedPooling, tokens: Tokens, values: Tokens) -> list[Tensor]:
        """Likewise."""
        return [layer(list(text)) for text in zip(tokens, values, strict=True)]
