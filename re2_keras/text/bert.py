"""A BERT-like model's forward pass, from the weights that Hugging Face stores.

`transformers` cannot be installed beside the release of `tokenizers` that the ONNX export is for,
and would bring gigabytes of PyTorch for this one pass.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from re2_keras.layers.common import Tensor

# By `model_type`: the start of the encoder's weights' names, and the head's two layers.
FAMILIES = {
    "bert": ("bert.", "pooler.dense", "classifier"),
    "roberta": ("roberta.", "classifier.dense", "classifier.out_proj"),
    "xlm-roberta": ("roberta.", "classifier.dense", "classifier.out_proj"),
}
_USUAL = {"hidden_act": "gelu", "position_embedding_type": "absolute"}


def is_supported(config: Mapping[str, Any]) -> bool:
    is_usual = all(config.get(setting, value) == value for setting, value in _USUAL.items())
    return is_usual and config.get("model_type") in FAMILIES


class Transformer:
    """Takes sequences of one length, without padding."""

    def __init__(
        self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray], dtype: tf.DType
    ) -> None:
        self._config, self._dtype = config, dtype
        prefix, self._pooler, self._head = FAMILIES[config["model_type"]]
        self._weights = {
            name.removeprefix(prefix): tf.constant(
                _for_matmul(name, values), tf.float32 if "Norm" in name else dtype
            )
            for name, values in weights.items()
            if name.endswith(("weight", "bias"))
        }
        # RoBERTa counts positions from after the padding's id.
        self._first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        self.max_length = config["max_position_embeddings"] - self._first_position

    def logits(self, ids: Tensor, types: Tensor) -> Tensor:
        """A classifier's, `float32[batch, labels]`."""
        pooled = tf.tanh(self._dense(self.outputs(ids, types, first=1), self._pooler))
        return tf.cast(self._dense(pooled, self._head)[:, 0], tf.float32)

    def outputs(self, ids: Tensor, types: Tensor, first: int | None = None) -> Tensor:
        """The last layer's, `[batch, length, width]`, for all tokens or the `first` few."""
        name, layers = "embeddings.", self._config["num_hidden_layers"]
        rows = {
            "word": ids,
            "position": self._first_position + tf.range(tf.shape(ids)[1]),
            "token_type": tf.minimum(types, self._config["type_vocab_size"] - 1),
        }
        tables = (self._weights[f"{name}{kind}_embeddings.weight"] for kind in rows)
        tokens = self._normalized(sum(map(tf.gather, tables, rows.values())), name)
        for number in range(layers):
            queries = tokens[:, :first] if number == layers - 1 else tokens
            tokens = self._layer(queries, tokens, f"encoder.layer.{number}.")
        return tokens

    def _layer(self, queries: Tensor, tokens: Tensor, name: str) -> Tensor:
        heads = self._config["num_attention_heads"]
        width = self._config["hidden_size"] // heads

        def by_head(inputs: Tensor, role: str) -> Tensor:
            values = self._dense(inputs, f"{name}attention.self.{role}")
            split = tf.reshape(values, [tf.shape(inputs)[0], tf.shape(inputs)[1], heads, width])
            return tf.transpose(split, [0, 2, 1, 3])

        scores = tf.matmul(by_head(queries, "query"), by_head(tokens, "key"), transpose_b=True)
        weights = tf.cast(tf.nn.softmax(tf.cast(scores, tf.float32) * width**-0.5), self._dtype)
        attended = tf.transpose(tf.matmul(weights, by_head(tokens, "value")), [0, 2, 1, 3])
        attended = self._dense(
            tf.reshape(attended, tf.shape(queries)), f"{name}attention.output.dense"
        )
        attended = self._normalized(queries + attended, f"{name}attention.output.")
        hidden = self._dense(attended, f"{name}intermediate.dense", gelu=True)
        return self._normalized(
            attended + self._dense(hidden, f"{name}output.dense"), f"{name}output."
        )

    def _dense(self, inputs: Tensor, name: str, *, gelu: bool = False) -> Tensor:
        kernel = self._weights[f"{name}.weight"]
        flat = tf.matmul(tf.reshape(inputs, [-1, kernel.shape[0]]), kernel)
        flat = tf.nn.bias_add(flat, self._weights[f"{name}.bias"])
        shape = [tf.shape(inputs)[0], tf.shape(inputs)[1], kernel.shape[1]]
        return tf.reshape(tf.nn.gelu(flat) if gelu else flat, shape)

    def _normalized(self, inputs: Tensor, name: str) -> Tensor:
        scale, offset = (self._weights[f"{name}LayerNorm.{part}"] for part in ("weight", "bias"))
        values = tf.cast(inputs, tf.float32)
        centred = values - tf.reduce_mean(values, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
        normalized = centred * tf.math.rsqrt(variance + self._config.get("layer_norm_eps", 1e-12))
        return tf.cast(normalized * scale + offset, self._dtype)


def _for_matmul(name: str, values: np.ndarray) -> np.ndarray:
    """PyTorch stores a kernel transposed."""
    return (values if "embeddings" in name else values.T).astype(np.float32)
