"""Lets `keras.saving.load_model` find our classes, without importing Keras to tell it of them.

Keras imports no foreign module when it loads a file. So once Keras is imported, by anyone, each
class gets a stand-in in its registry, which imports the real one when a file asks for it. To import
the classes at that moment would fail whenever it was one of their own modules that imported Keras.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from re2_keras.utils.import_hook import after_import

PACKAGE = "re2_keras"

# Saved files hold these names, so none may change.
SAVED_CLASSES = {
    "Alignment": "layers.alignment",
    "AugmentedResidual": "layers.augmented_residual",
    "BigramMatch": "layers.token_match",
    "CountSummary": "layers.passage",
    "Dropout": "layers.arithmetic",
    "Encoder": "layers.encoder",
    "ExactMatch": "layers.token_match",
    "Fusion": "layers.fusion",
    "MeanPooling": "layers.pooling",
    "PassageCounts": "layers.passage",
    "PassagePrediction": "layers.passage",
    "PlainResidual": "layers.plain_residual",
    "Pooling": "layers.pooling",
    "Prediction": "layers.prediction",
    "Rarity": "layers.passage",
    "SoftMatch": "layers.token_match",
    "WeightedPooling": "layers.pooling",
    "WeightNormConv1D": "layers.weight_norm",
    "WeightNormDense": "layers.weight_norm",
    "WithoutUnknown": "layers.token_match",
    "RankingLoss": "losses",
    "Tokenizer": "text.tokenizer",
    "ESIM": "models.esim",
    "RE2": "models.re2",
}


@dataclass(frozen=True)
class _StandIn:
    name: str

    def from_config(self, config: dict[str, Any]) -> Any:
        module = import_module(f"{PACKAGE}.{SAVED_CLASSES[self.name]}")
        return getattr(module, self.name).from_config(config)


def register_with_keras() -> None:
    after_import("keras", _add_stand_ins)


def _add_stand_ins(keras: Any) -> None:
    for name in SAVED_CLASSES:
        keras.saving.get_custom_objects().setdefault(f"{PACKAGE}>{name}", _StandIn(name))
