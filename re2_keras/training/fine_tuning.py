"""The settings with which a pretrained model is fine-tuned."""

import math
from collections.abc import Collection
from typing import Any

from re2_keras.config import Config
from re2_keras.data.labels import SYMMETRIC, label_key
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.registry import AnyTask

# With fewer pairs or queries, the best of many checks on dev is only the luckiest.
LEAST_DEV_TO_CHOOSE_BY = 200


def _settings_for(config: Config, pairs: int) -> dict[str, Any]:
    """Chosen on dev sets. Mined pairs repeat each text, and so need fewer epochs."""
    if config.paraphrases:
        # The more texts in a batch, the more intents each is told from.
        size = 64 if pairs < 5000 else 256
        # Without word dropout, the encoder would learn an intent's few texts by heart.
        dropouts = {"dropout": 0.1, "word_dropout": 0.15}
        return {"learning_rate": 0.001, "epochs": 3, "batch_size": size, **dropouts}
    return {
        "learning_rate": float(f"{min(0.002, 0.001 * (pairs / 300) ** 0.25):.2g}"),
        "epochs": 8 if 2000 <= pairs < 15_000 and not config.has_mined_pairs else 4,
        "batch_size": 32 if pairs < 2000 else 64,
        "dropout": 0.1,
    }


def for_fine_tuning(config: Config, pairs: int) -> Config:
    """What the user has set stays."""
    training = config.training
    settings = _settings_for(config, pairs)
    settings["epochs"] = math.ceil(settings["epochs"] * training.epochs_factor)
    settings["learning_rate"] = max(settings["learning_rate"], training.min_learning_rate)
    chosen = {name: value for name, value in settings.items() if name not in config.given}
    model = config.model.model_copy(update={"dropout": chosen.pop("dropout", config.model.dropout)})
    return config.model_copy(update={"model": model}).with_training(**chosen)


def at_a_lower_rate(config: Config, given: Collection[str]) -> Config:
    """For a model that is not pretrained, and has learned the task already.

    A rate that the user has `given` stays, unless a factor was written beside it.
    """
    training = config.training
    is_final = "learning_rate" in given and "fine_tuning_factor" not in given
    factor = 1 if is_final else training.fine_tuning_factor
    rate = max(training.min_learning_rate, training.learning_rate * factor)
    return config.with_training(learning_rate=rate)


def may_depend_on_order(task: AnyTask) -> bool:
    """Scores and duplicates do not, and few labels go further in a head that knows it."""
    if isinstance(task, Classification):
        return task.num_outputs > 2 or label_key(task.positive or "") not in SYMMETRIC
    return task.name == "ranking"
