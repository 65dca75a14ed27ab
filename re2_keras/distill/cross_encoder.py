"""A Hugging Face cross-encoder as a teacher."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 that some weights are stored in)
import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file

from re2_keras.data.pair import Texts, as_utf8
from re2_keras.errors import ModelError, UsageError
from re2_keras.inference.predictor import IDS
from re2_keras.tasks.metrics import rows_by_group
from re2_keras.text.bert import FAMILIES, Transformer, is_supported
from re2_keras.utils.hub import HubError, model_file

_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_TOKENS_PER_BATCH = 1024
_MOST_TOKENS, _MOST_CHARACTERS = 512, 10_000
_ELSEWHERE = "Check its name. A teacher of another kind needs --write-pairs and then --scores."


class CrossEncoder:
    """Reads JSON and plain arrays only, so a teacher cannot run code.

    Attributes:
        labels: The names of its outputs.
        identity: A digest of its files.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        try:
            self._config = _checked_config(
                name, json.loads(model_file(name, _FILES[0]).read_bytes())
            )
            self._files = [model_file(name, file) for file in _FILES]
            self.identity = "".join(map(_digest, self._files))
        except (HubError, OSError, ValueError, AttributeError) as error:
            raise ModelError(f"Cannot load the teacher {name!r}: {error}. {_ELSEWHERE}") from None
        names = self._config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        self.labels = [str(names[str(index)]) for index in range(len(names))]

    def logits(self, pairs: Sequence[Texts]) -> np.ndarray:
        """Returns `float32[pairs, labels]`."""
        encoder, forward = self._parts
        texts = [
            tuple(as_utf8(text[:_MOST_CHARACTERS]).decode() for text in pair) for pair in pairs
        ]
        encodings = encoder.encode_batch(texts)
        logits = np.zeros((len(pairs), len(self.labels)), np.float32)
        for rows in rows_by_group(map(len, encodings)):
            size = max(1, _TOKENS_PER_BATCH // len(encodings[rows[0]]))
            for batch in np.split(rows, range(size, len(rows), size)):
                ids = np.array(
                    [(encodings[row].ids, encodings[row].type_ids) for row in batch], "i4"
                )
                logits[batch] = forward(tf.constant(ids[:, 0]), tf.constant(ids[:, 1]))
        return logits

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        try:
            from tokenizers import Tokenizer
        except ImportError:
            raise UsageError(
                "--teacher needs the `distill` extra: pip install '.[distill]'"
            ) from None
        try:
            transformer = Transformer(self._config, load_file(self._files[2]), _fastest_dtype())
            longest = min(_MOST_TOKENS, transformer.max_length)
            cut = {"max_length": longest, "strategy": "LongestFirst", "direction": "Right"}
            described = json.loads(self._files[1].read_bytes())
            described |= {"padding": None, "truncation": cut | {"stride": 0}}
            forward = tf.function(transformer.logits, autograph=False).get_concrete_function(
                IDS, IDS
            )
            return Tokenizer.from_str(json.dumps(described)).compile(), forward
        except Exception as error:  # `tokenizers` raises nothing narrower
            cause = f"{type(error).__name__}: {error}"
            raise ModelError(
                f"The teacher {self.name!r} is damaged or incomplete ({cause:.200})."
            ) from None


def _checked_config(name: str, config: dict[str, Any]) -> dict[str, Any]:
    if not any("SequenceClassification" in kind for kind in config.get("architectures") or ()):
        raise ModelError(
            f"{name} is no cross-encoder: it has no head that scores a pair. Name one such as "
            "cross-encoder/ms-marco-MiniLM-L6-v2."
        )
    if not is_supported(config):
        raise ModelError(f"{name} is not a plain {', '.join(FAMILIES)} model. {_ELSEWHERE}")
    return config


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fastest_dtype() -> tf.DType:
    flags = Path("/proc/cpuinfo")
    has_bfloat16 = flags.exists() and "avx512_bf16" in flags.read_text()
    return tf.bfloat16 if has_bfloat16 and not tf.config.get_visible_devices("GPU") else tf.float32
