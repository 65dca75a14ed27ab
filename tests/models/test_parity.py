"""Our model against outputs of the authors' implementation."""

from pathlib import Path

import keras
import numpy as np
import pytest

from re2_keras import RE2
from tests.backend import array, quickest

REFERENCE = Path(__file__).with_name("parity")
SMALL = {"vocabulary_size": 40, "embedding_dim": 10, "hidden_size": 8}


@pytest.mark.parametrize("name", ["snli", "scitail", "quora", "wikiqa", "simple-fusion"])
def test_every_block_and_the_logits_match(name):
    stored = dict(np.load(REFERENCE / f"{name}.npz"))
    sizes = SMALL | {"num_outputs": stored["expected/logits"].shape[1]}
    if name == "simple-fusion":
        model = RE2(num_blocks=2, encoder_layers=1, fusion="simple", **sizes)
    else:
        model = RE2.from_preset(name, **sizes)
    stored["embedding/embeddings"] = stored.pop("embedding")
    model.set_weights([stored.pop(weight.path.replace("_", "/")) for weight in model.weights])
    ids = {side: stored.pop(f"input/{side}") for side in "ab"}

    probes = {"expected/logits": model.output}
    for layer in model.layers:
        if layer.name.endswith("_fusion"):
            for side, node in zip("ab", layer._inbound_nodes, strict=True):
                probes[f"expected/{layer.name.split('_')[0]}/{side}"] = node.output_tensors[0]
    assert probes.keys() == stored.keys()
    for key, actual in quickest(keras.Model(model.inputs, probes))(list(ids.values())).items():
        real = ids[key[-1]][..., None] != 0 if "block" in key else 1
        np.testing.assert_allclose(
            array(actual) * real, stored[key], atol=1e-5, rtol=0, err_msg=key
        )
