"""Chooses the tokens' first vectors, and reduces them to the model's width and scale."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from re2_keras.config import (
    AUTO_EMBEDDINGS,
    LATEST_RULES,
    LEARNED_EMBEDDINGS,
    MAX_LENGTH,
    Config,
    Rules,
)
from re2_keras.embedding_sources import ENGLISH, REVISIONS
from re2_keras.errors import EmbeddingsError, UsageError
from re2_keras.layers.common import positive
from re2_keras.models.pair_model import VECTOR_SCALE
from re2_keras.text.coverage import best_covering
from re2_keras.text.rules import PAD
from re2_keras.text.scripts import embeddings_for
from re2_keras.text.token_table import beside_outputs, read_token_table, read_vocabulary
from re2_keras.text.tokenizer import Tokenizer, check_is_latest, count_words, learn_vocabulary
from re2_keras.text.word_vectors import read_word_vectors
from re2_keras.utils.files import PathLike, atomic_file, cache_folder

_CACHE_VERSION = 1


class Embeddings(NamedTuple):
    tokenizer: Tokenizer
    vectors: np.ndarray


def load_embeddings(
    source: PathLike = ENGLISH,
    *,
    dim: int = 300,
    max_length: int = MAX_LENGTH,
    texts: Iterable[str] = (),
    encoded: bool = False,
    rules: Rules = LATEST_RULES,
) -> Embeddings:
    """Returns a tokenizer and its vectors, `float32[vocabulary_size, dim]`.

    Wider vectors are reduced to `dim` by PCA, narrower ones keep their width, and all are
    brought to one scale. A downloaded source is cached, and then needs no network.

    Args:
        source: A WordPiece model's name on Hugging Face, or its folder; or a GloVe, word2vec
            or fastText text file.
        dim: The most dimensions to keep.
        max_length: The tokenizer's limit.
        texts: Of a file of word vectors, the first 100,000 words are kept, and those in here.
        encoded: Whether to mix in a sentence encoder's output for each token, as our presets do.
        rules: The version of the tokenizer's rules, which can only be the latest.

    Example:
        >>> tokenizer, vectors = load_embeddings(dim=300)
        >>> vectors.shape
        (30522, 300)
    """
    positive("dim", dim)
    check_is_latest(rules)
    source = str(source)
    if source in (AUTO_EMBEDDINGS, LEARNED_EMBEDDINGS):
        raise UsageError(f"{source!r} names no vectors. `Tokenizer.learn` needs none.")
    vocabulary, vectors = _read(source, dim, encoded, texts, rules)
    return Embeddings(Tokenizer(vocabulary, max_length=max_length), vectors)


def _read(
    source: str, dim: int, encoded: bool, texts: Iterable[str], rules: Rules
) -> tuple[list[str], np.ndarray]:
    if Path(source).is_file():
        table = read_word_vectors(Path(source), count_words(texts, rules), rules)
        return _reduce(source, *table, dim)
    if Path(source).is_dir():
        return _from_model(source, dim, encoded)
    return _through_cache(source, dim, encoded)


def cache_file(name: str, dim: int, encoded: bool) -> Path:
    revision = f"@{REVISIONS[name][:12]}" if name in REVISIONS else ""
    kind = f"{dim}-encoded" if encoded else dim
    file_name = f"{quote(name, safe='')}{revision}-{kind}-v{_CACHE_VERSION}.safetensors"
    return cache_folder() / "embeddings" / file_name


def _read_cache(cached: Path) -> tuple[list[str], np.ndarray] | None:
    with suppress(OSError, SafetensorError), safe_open(cached, framework="numpy") as file:
        return json.loads(file.metadata()["vocabulary"]), file.get_tensor("vectors")
    return None


def _through_cache(name: str, dim: int, encoded: bool) -> tuple[list[str], np.ndarray]:
    cached = cache_file(name, dim, encoded)
    if table := _read_cache(cached):
        return table
    vocabulary, vectors = _from_model(name, dim, encoded)
    # A cache that cannot be written only costs time.
    with suppress(OSError, UsageError), atomic_file(cached) as draft:
        save_file({"vectors": vectors}, draft, {"vocabulary": json.dumps(vocabulary)})
    return vocabulary, vectors


def _from_model(source: str, dim: int, encoded: bool) -> tuple[list[str], np.ndarray]:
    vocabulary, table = read_token_table(source)
    return _reduce(
        source, vocabulary, beside_outputs(source, vocabulary, table) if encoded else table, dim
    )


def _reduce(
    source: str, vocabulary: list[str], vectors: np.ndarray, dim: int
) -> tuple[list[str], np.ndarray]:
    if not np.isfinite(vectors).all() or not vectors.std(axis=0).any():
        raise EmbeddingsError(f"The vectors of {source} are not finite, or are all the same.")
    vectors = vectors - vectors.mean(axis=0)
    if vectors.shape[1] > dim:
        vectors = vectors @ _principal_axes(vectors)[:, :dim]
    vectors = (vectors * (VECTOR_SCALE / vectors.std())).astype(np.float32)
    if vocabulary[0] != PAD:
        vocabulary = [PAD, *(token if token != PAD else "[UNUSED PAD]" for token in vocabulary)]
        vectors = np.pad(vectors, [(1, 0), (0, 0)])
    vectors[0] = 0
    return vocabulary, np.ascontiguousarray(vectors)


def _principal_axes(centred: np.ndarray) -> np.ndarray:
    axes = np.linalg.eigh((centred.T @ centred).astype(np.float64)).eigenvectors[:, ::-1]
    # An axis's sign is arbitrary; fixing it gives the same vectors on every machine.
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(len(axes))])


def choose_embeddings(
    config: Config, texts: Iterable[str]
) -> tuple[str, Tokenizer, np.ndarray | None]:
    """Returns the source that was used, and no vectors where they are to be learned."""
    source = (
        _automatic(config, texts) if config.embeddings == AUTO_EMBEDDINGS else config.embeddings
    )
    rules, dim = config.tokenizer_rules, config.model.embedding_dim
    if source == LEARNED_EMBEDDINGS:
        vocabulary, vectors = learn_vocabulary(texts, rules), None
    else:
        vocabulary, vectors = _read(source, dim, config.encoded_embeddings, texts, rules)
    return source, Tokenizer(vocabulary, max_length=config.max_length, rules=rules), vectors


def _automatic(config: Config, texts: Iterable[str]) -> str:
    def vocabulary_of(name: str) -> list[str]:
        cached = _read_cache(
            cache_file(name, config.model.embedding_dim, config.encoded_embeddings)
        )
        return cached[0] if cached else read_vocabulary(name)

    if config.tokenizer_rules == 1:
        return embeddings_for(texts)
    return best_covering(texts, vocabulary_of)
