"""Named settings: ours, and those of the RE2 and ESIM papers, which stay as published."""

from typing import Any

from re2_keras.errors import UsageError

# Chosen on dev at the size of `fast`. A soft match ranks better than an exact one, and identity
# alignment is as accurate with fewer weights. A small dev split often picks the middle of a run,
# where averaged weights are better. Less than the paper's dropout hurts ranking.
_OUR_MODEL: dict[str, Any] = {"soft_match": True, "alignment": "identity"}
_OUR_TRAINING = {"label_smoothing": 0.1, "averaging": 0.2}
_CONSTANT_RATE = {"schedule": "staircase", "learning_rate": 0.001, "batch_size": 128, "epochs": 30}

# The architecture of the pretrained models, and the settings that fine-tune them.
PRETRAINED_PRESET = "dual"

PRESETS: dict[str, dict[str, Any]] = {
    "base": {
        "encoded_embeddings": True,
        "model": _OUR_MODEL,
        "training": _OUR_TRAINING | {"learning_rate": 0.002},
    },
    "fast": {
        "encoded_embeddings": True,
        "model": _OUR_MODEL | {"embedding_dim": 128, "hidden_size": 64},
        "training": _OUR_TRAINING | {"learning_rate": 0.003, "epochs_factor": 1.5},
    },
    PRETRAINED_PRESET: {
        "encoded_embeddings": True,
        "model": _OUR_MODEL
        | {"embedding_dim": 256, "hidden_size": 64, "vector_size": 256}
        | {"exact_match": True, "bigram_match": True},
        "training": _OUR_TRAINING | {"learning_rate": 0.003},
    },
    "passages": {
        "encoded_embeddings": True,
        "model": _OUR_MODEL | {"hidden_size": 64, "prediction": "absolute", "window": 32},
        "training": _OUR_TRAINING | {"learning_rate": 0.003},
    },
    "snli": {
        "model": {"num_blocks": 3, "encoder_layers": 2, "hidden_size": 150},
        "training": {
            "schedule": "staircase",
            "learning_rate": 0.002,
            "batch_size": 512,
            "epochs": 30,
            "patience": 10,
            "warmup_examples": 2_048_000,
            "decay_rate": 0.94,
            "min_learning_rate": 1e-4,
        },
    },
    "scitail": {
        "model": {
            "num_blocks": 2,
            "encoder_layers": 3,
            "hidden_size": 200,
            "alignment": "identity",
        },
        "training": _CONSTANT_RATE,
    },
    "quora": {
        "max_length": 100,
        "model": {
            "num_blocks": 2,
            "encoder_layers": 2,
            "hidden_size": 200,
            "prediction": "absolute",
        },
        "training": {
            "schedule": "staircase",
            "learning_rate": 0.0012,
            "batch_size": 512,
            "epochs": 30,
            "patience": 10,
            "decay_rate": 0.95,
            "min_learning_rate": 6e-5,
        },
    },
    "wikiqa": {
        "model": {"num_blocks": 2, "encoder_layers": 3, "hidden_size": 200, "prediction": "simple"},
        "training": {**_CONSTANT_RATE, "validate_every": 1280},
    },
    "esim": {
        "model": {"family": "esim", "hidden_size": 300, "dropout": 0.5, "prediction": "simple"},
        "training": {"schedule": "staircase", "learning_rate": 0.0004, "batch_size": 32},
    },
}


def preset_settings(name: str) -> dict[str, Any]:
    if not isinstance(name, str) or name not in PRESETS:
        raise UsageError(f"There is no preset {name!r}. Choose one of: {', '.join(PRESETS)}.")
    return PRESETS[name]
