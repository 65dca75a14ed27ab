"""Models with random weights, made without Keras so that the sanitizers' run stays quick."""

import numpy as np

from re2_keras.config import Architecture, Config
from re2_keras.model_folder.stored_model import Manifest, StoredModel, weight_shapes
from re2_keras.tasks.classification import Classification

VOCABULARY = ["[PAD]", "[UNK]", *"abcdefghi", *(f"##{letter}" for letter in "abcdefghi")]
CHOICES = {
    "embedding_dim": [1, 16, 33, 70],
    "hidden_size": [1, 6, 16, 33, 70],
    "num_blocks": [1, 2, 3, 4],
    "encoder_layers": [1, 2, 3],
    "kernel_size": [1, 2, 3, 4, 5],
    "encoder_activation": ["gelu", "relu"],
    "residual": ["augmented", "plain", "none"],
    "alignment": ["projected", "identity"],
    "fusion": ["full", "simple"],
    "prediction": ["full", "absolute", "simple", "symmetric"],
    "exact_match": [False, True],
    "bigram_match": [False, True],
    "soft_match": [False, True],
    "unknown_id": [None, 1],
    "vector_size": [None, None, 3, 40],
}


def random_architecture(seed):
    random = np.random.default_rng(seed)
    return {name: values[random.integers(len(values))] for name, values in CHOICES.items()}


def random_window_architecture(seed):
    architecture = random_architecture(seed) | {"window": (16, 32, 48)[seed % 3]}
    architecture["stop_ids"] = ((), (4,), (2, 7))[seed // 2 % 3]
    # Few dimensions give cosines on every ramp.
    architecture["embedding_dim"] = (3, 5, 16, 33)[seed % 4]
    return architecture | {"prediction": ("absolute", "full", "simple")[seed // 2 % 3]}


def random_model(architecture=None, vocabulary=VOCABULARY, **settings):
    random = np.random.default_rng(0)
    config = Config(model=Architecture(**architecture or {"embedding_dim": 4}), **settings)
    task = Classification(classes=("x", "y", "z"), positive="y")
    weights = {}
    for name, shape in weight_shapes(config.model, len(vocabulary), task.num_outputs):
        mean, spread = {"scale": (1.1, 0.2), "temperature": (0.2, 0.03), "values": (0.6, 0.15)}.get(
            name.rpartition("/")[2], (0, 0.35)
        )
        weights[name] = np.array(random.normal(mean, spread, shape), np.float32)
    manifest = Manifest(config=config, task=task, columns=None, history=[], dev_metrics={})
    return StoredModel(manifest, vocabulary, weights)


def random_pairs(seed, count=14):
    """Two lists of ids, with empty texts, a repeated query, and lengths around a vector's width."""
    random = np.random.default_rng(seed)
    lengths = [(0, 0), (0, 3), (2, 0), (1, 1), (16, 17), (5, 5), (5, 5), (5, 50)]
    lengths += random.integers(1, 36, (count - len(lengths), 2)).tolist()
    first, second = (
        [
            random.integers(1, 8 if length < 9 else len(VOCABULARY), length).tolist()
            for length in side
        ]
        for side in zip(*lengths, strict=True)
    )
    first[6] = first[7] = first[5]
    return first, second


def random_passages(seed, longest=700):
    """Queries and passages as ids. Each passage lacks some ids, so that its windows differ."""
    random = np.random.default_rng(seed)
    lengths = [(0, 0), (0, 70), (3, 0), (1, 1), (8, 16), (16, 17), (17, 33), (7, longest)]
    lengths += [(7, length) for length in random.integers(30, 200, 6)]
    first = [random.integers(1, len(VOCABULARY), length).tolist() for length, _ in lengths]
    first[8:] = [first[7]] * 6
    odds = random.dirichlet([0.3] * (len(VOCABULARY) - 1), len(lengths))
    second = [
        (random.choice(len(shares), length, p=shares) + 1).tolist()
        for (_, length), shares in zip(lengths, odds, strict=True)
    ]
    second[-1] += first[-1]
    return first, second
