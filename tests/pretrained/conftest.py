"""Tiny archives take the place of the shipped ones."""

import numpy as np
import pytest

from re2_keras import Tokenizer
from re2_keras.config import resolve_config
from re2_keras.inference.trained_model import TrainedModel, build_model, save_trained_model
from re2_keras.model_folder.archive import write_archive
from re2_keras.pretrained import names
from re2_keras.tasks.regression import Regression
from tests.toy import ranking_rows, toy_rows

SCORE = Regression(lowest=0, highest=1, slope=1.5, offset=-0.2)
TEXTS = {
    "en": [text for row in toy_rows(200) + ranking_rows(20) for text in row[:2]],
    "zh": ["我的卡在哪里？怎么修改密码"],
}


def two_heads(folder, language):
    """Folders of untrained models on one trunk, which have no weight left at zero."""
    tokenizer, trunk = Tokenizer.learn(TEXTS[language]), None
    noise = np.random.default_rng(0)
    for head, prediction in (("similarity", "symmetric"), ("rerank", "full")):
        sizes = {"embedding_dim": 16, "hidden_size": 8, "vector_size": 12, "dropout": 0}
        model = sizes | {"prediction": prediction, "trainable_embeddings": True}
        config = resolve_config({"model": model}, preset="dual", task="regression")
        network = build_model(config, SCORE, tokenizer)
        network.set_weights([w + noise.normal(0, 0.05, w.shape) for w in network.get_weights()])
        trunk = trunk or network
        for layer in network.text_encoder.layers:
            if layer.weights:
                layer.set_weights(trunk.get_layer(layer.name).get_weights())
        save_trained_model(TrainedModel(config, SCORE, tokenizer, network), folder / head)
    return {head: folder / head for head in names.HEADS}


@pytest.fixture(scope="session")
def heads(tmp_path_factory):
    return {language: two_heads(tmp_path_factory.mktemp(language), language) for language in TEXTS}


@pytest.fixture(scope="session")
def tiny_archives(heads, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archives")
    for language, version in (("en", 1), ("en", 2), ("zh", 1)):
        archive = write_archive(language, version, heads[language], folder)
        (archive / "README.md").write_text(f"# The card of {archive.name}\n")
    return folder


@pytest.fixture
def archives(tiny_archives, monkeypatch):
    monkeypatch.setattr(names, "ARCHIVES", tiny_archives)
    return tiny_archives
