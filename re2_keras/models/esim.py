from typing import Any, Literal

import keras
from keras import layers

from re2_keras.layers import Alignment, Pooling, Prediction
from re2_keras.layers.common import serializable
from re2_keras.layers.pooling import MeanPooling
from re2_keras.models.pair_model import (
    InputLayers,
    PairModel,
    Vocabulary,
    size_and_unknown_id,
    token_embedding,
)
from re2_keras.models.token_batch import TokenBatch


@serializable
class ESIM(PairModel):
    """ESIM (Chen et al., ACL 2017), the model that RE2 is measured against.

    It shares our `Alignment` and `Prediction`, so unlike the paper's it learns its attention's
    temperature (from 1) and has GELU for tanh in the head.

    Input: `[ids_a, ids_b]`, each `int32[batch, length]` with 0 for padding.
    Output: logits, `[batch, num_outputs]`.

    Args:
        hidden_size: The width of each LSTM, in each direction. The other arguments are `RE2`'s.

    Example:
        >>> ESIM(vocabulary_size=100, num_outputs=3, hidden_size=8).output_shape
        (None, 3)
    """

    def __init__(
        self,
        *,
        tokenizer: Vocabulary | None = None,
        vocabulary_size: int | None = None,
        num_outputs: int,
        embedding_dim: int | None = None,
        embeddings_initializer: Any = None,
        trainable_embeddings: bool | None = None,
        hidden_size: int = 300,
        dropout: float = 0.5,
        prediction: str = "simple",
        exact_match: bool = False,
        unknown_id: int | Literal["auto"] | None = "auto",
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        vocabulary_size, unknown_id = size_and_unknown_id(
            tokenizer, vocabulary_size, unknown_id, matches_tokens=exact_match
        )
        policy = keras.dtype_policies.get(dtype)
        embedding = token_embedding(
            vocabulary_size, embedding_dim, embeddings_initializer, trainable_embeddings, policy
        )
        encode, compose = (_bilstm(hidden_size, policy, name) for name in ("encoder", "composer"))
        align = Alignment(1, mode="identity", dtype=policy, name="alignment")
        project = layers.Dense(hidden_size, activation="relu", dtype=policy, name="projection")
        drop = layers.Dropout(dropout, dtype=policy)
        predict = Prediction(
            num_outputs,
            units=hidden_size,
            mode=prediction,
            dropout=dropout,
            dtype=policy,
            name="prediction",
        )

        batch = TokenBatch()
        embedded = InputLayers.around(embedding, dropout, exact_match, None, unknown_id)(batch)
        encoded = [encode(text) for text in embedded]
        vectors = []
        for text, aligned in zip(encoded, align(encoded), strict=True):
            difference = layers.subtract([text, aligned], dtype=policy)
            product = layers.multiply([text, aligned], dtype=policy)
            compared = layers.concatenate([text, aligned, difference, product], dtype=policy)
            composed = compose(drop(project(compared)))
            pooled = [pool(dtype=policy)(composed) for pool in (MeanPooling, Pooling)]
            vectors.append(layers.concatenate(pooled, dtype=policy))
        super().__init__(inputs=batch.ids, outputs=predict(vectors), **kwargs)

        self.dtype_policy = policy
        self.settings = {
            "num_outputs": predict.num_outputs,
            "hidden_size": hidden_size,
            "dropout": dropout,
            "prediction": prediction,
            "exact_match": exact_match,
            "unknown_id": unknown_id,
        }


def _bilstm(units: int, policy: Any, name: str) -> keras.Layer:
    lstm = layers.LSTM(units, return_sequences=True, use_cudnn=False, dtype=policy, name="lstm")
    bilstm = layers.Bidirectional(lstm, dtype=policy, name=name)
    # They read and compute masks, but Keras 3.16 declares that they do not, and would drop them.
    for layer in (bilstm, bilstm.forward_layer, bilstm.backward_layer):
        layer.supports_masking = True
    return bilstm
