"""Reads a WordPiece model's vocabulary and vectors, from a folder or Hugging Face."""

import json
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 that some tables are stored in)
import numpy as np
import tensorflow as tf
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from re2_keras.embedding_sources import REVISIONS
from re2_keras.errors import EmbeddingsError
from re2_keras.text.bert import Transformer, is_supported
from re2_keras.utils.console import say
from re2_keras.utils.hub import HubError, model_file

_VOCABULARY, _WEIGHTS = "vocab.txt", "model.safetensors"

_CONFIG = "config.json"
_TOKENS_PER_BATCH = 512


def _file(source: str, file: str) -> Path:
    return model_file(source, file, REVISIONS.get(source))


def _fetch(source: str, file: str) -> Path:
    try:
        return _file(source, file)
    except HubError as cause:
        raise EmbeddingsError(
            f"Cannot load the embeddings {source!r}: {cause}. Pass `--embeddings none` to learn "
            "vectors from your data with no network, or `--embeddings FOLDER` with a WordPiece "
            f"model's {_VOCABULARY} and {_WEIGHTS}."
        ) from None


def read_vocabulary(source: str) -> list[str]:
    try:
        # Not splitlines(): some vocabularies have U+2028 as a token.
        return _fetch(source, _VOCABULARY).read_text("utf-8").removesuffix("\n").split("\n")
    except (OSError, UnicodeError) as error:
        raise _not_wordpiece(source, error) from None


def _not_wordpiece(source: str, error: Exception) -> EmbeddingsError:
    return EmbeddingsError(
        f"{source} is not a WordPiece model with {_VOCABULARY} and {_WEIGHTS}: {error}"
    )


def read_token_table(source: str) -> tuple[list[str], np.ndarray]:
    if not Path(source).is_dir():
        say(f"Fetching the embeddings of {source}, once.")
    vocabulary, weights_file = read_vocabulary(source), _fetch(source, _WEIGHTS)
    try:
        with safe_open(weights_file, framework="numpy") as weights:
            names = [name for name in weights.keys() if name.endswith("word_embeddings.weight")]  # noqa: SIM118
            table = weights.get_tensor(names[0]) if names else None
    except (OSError, SafetensorError) as error:
        raise _not_wordpiece(source, error) from None
    if table is None or len(table) < len(vocabulary):
        raise EmbeddingsError(
            f"{weights_file} has no `word_embeddings.weight` with a row for each of the "
            f"{len(vocabulary):,} tokens. Name a BERT-like model for --embeddings."
        )
    return vocabulary, table[: len(vocabulary)].astype(np.float32)


def beside_outputs(source: str, vocabulary: list[str], table: np.ndarray) -> np.ndarray:
    """Returns `table` alone for any other model, such as one that fills in masked words."""
    if Path(source).is_dir() and not Path(source, _CONFIG).exists():
        return table
    try:
        config = json.loads(_file(source, _CONFIG).read_bytes())
        if not (config.get("architectures") == ["BertModel"] and is_supported(config)):
            return table
        say(f"Passing each of its {len(vocabulary):,} tokens through the encoder.")
        weights = load_file(_file(source, "model.safetensors"))
        outputs = _outputs(Transformer(config, weights, tf.float32), vocabulary)
    except (HubError, OSError, AttributeError, KeyError, ValueError, SafetensorError) as error:
        raise EmbeddingsError(
            f"Cannot run the encoder of {source} ({type(error).__name__}: {error}). Set "
            "`encoded_embeddings: false` to use its input vectors alone."
        ) from None
    halves = (half - half.mean(axis=0) for half in (table, outputs))
    return np.concatenate([half / half.std() for half in halves], axis=1)


def _outputs(encoder: Transformer, vocabulary: list[str]) -> np.ndarray:
    start, end = vocabulary.index("[CLS]"), vocabulary.index("[SEP]")
    ids = np.array([(start, token, end) for token in range(len(vocabulary))], np.int32)
    batches = np.split(ids, range(_TOKENS_PER_BATCH, len(ids), _TOKENS_PER_BATCH))
    return np.concatenate([np.mean(encoder.outputs(some, 0 * some), axis=1) for some in batches])
