"""Fills the embeddings cache for pods without a network. The Dockerfile runs this module."""

import sys
from collections.abc import Iterable

from re2_keras.config import resolve_config
from re2_keras.embedding_sources import CHINESE, ENGLISH
from re2_keras.presets import PRESETS
from re2_keras.text.embeddings import load_embeddings
from re2_keras.utils.console import shown


@shown()
def bake(sources: Iterable[str]) -> None:
    configs = [resolve_config(preset=name) for name in PRESETS]
    for source in sources:
        for width, encoded in {
            (one.model.embedding_dim, one.encoded_embeddings) for one in configs
        }:
            load_embeddings(source, dim=width, encoded=encoded)


if __name__ == "__main__":
    bake([ENGLISH, CHINESE, *sys.argv[1:]])
