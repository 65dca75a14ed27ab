"""RE2's layers. Masks are Keras masks, `bool[batch, length]`; no mask means all tokens are real."""

from re2_keras.layers.alignment import Alignment
from re2_keras.layers.augmented_residual import AugmentedResidual
from re2_keras.layers.encoder import Encoder
from re2_keras.layers.fusion import Fusion
from re2_keras.layers.passage import CountSummary, PassageCounts, PassagePrediction, Rarity
from re2_keras.layers.pooling import Pooling, WeightedPooling
from re2_keras.layers.prediction import Prediction
from re2_keras.layers.token_match import SoftMatch

__all__ = [
    "Alignment",
    "AugmentedResidual",
    "CountSummary",
    "Encoder",
    "Fusion",
    "PassageCounts",
    "PassagePrediction",
    "Pooling",
    "Prediction",
    "Rarity",
    "SoftMatch",
    "WeightedPooling",
]
