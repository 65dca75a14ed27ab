"""A small model with vectors and random weights, and a small FAQ."""

import string
from dataclasses import replace

from re2_keras.tasks.regression import Regression
from tests.engine.models import random_model

LETTERS = string.ascii_lowercase + string.digits
VOCABULARY = ["[PAD]", "[UNK]", *LETTERS, *(f"##{c}" for c in LETTERS), *"?!.,'我的卡丢了改密码"]
FAQ = [
    ("I lost my card", "lost_card"),
    ("my card is lost or stolen", "lost_card"),
    ("someone has stolen my card", "lost_card"),
    ("how do I change my PIN", "change_pin"),
    ("I want a new PIN number", "change_pin"),
    ("change the PIN please", "change_pin"),
    ("when will my transfer arrive", "transfer"),
    ("the transfer has not arrived", "transfer"),
    ("how long does a transfer take", "transfer"),
]


def small_model(vector_size=32):
    sizes = {"embedding_dim": 32, "hidden_size": 8, "num_blocks": 1, "vector_size": vector_size}
    model = random_model(sizes | {"soft_match": True}, VOCABULARY, tokenizer_rules=2)
    weights = {
        name: weight[..., :1].copy() if name.startswith("prediction/output") else weight
        for name, weight in model.weights.items()
    }
    # A shallow slope, since its alignment is noise.
    task = Regression(lowest=0, highest=1, slope=0.01)
    return replace(
        model, weights=weights, manifest=model.manifest.model_copy(update={"task": task})
    )
