"""The models fit, save and load under whichever backend Keras has."""

import keras
import numpy as np
import pytest

from re2_keras import RE2
from re2_keras.models.esim import ESIM
from tests.backend import NAME, array, quickest

SIZES = {"vocabulary_size": 12, "num_outputs": 2, "embedding_dim": 8, "hidden_size": 8}
# Under TensorFlow, the tests of plain Keras and of the tasks fit and load these models already.
REPEATS_A_TEST = pytest.mark.acceptance if NAME == "tensorflow" else ()
FAMILIES = [
    pytest.param(RE2, {"num_blocks": 2, "soft_match": True}, marks=REPEATS_A_TEST),
    (RE2, {"window": 16}),
    pytest.param(ESIM, {}, marks=REPEATS_A_TEST),
]


def shared_token_task(count):
    """Whether two texts start with the same token. The rest is noise and padding."""
    random = np.random.default_rng(0)
    ids = random.integers(5, 12, (2, count, 4)) * (np.arange(4) < random.integers(1, 5, (count, 1)))
    labels, first = np.arange(count) % 2, random.integers(0, 4, count)
    ids[0, :, 0], ids[1, :, 0] = 1 + first, 1 + (first + 1 - labels) % 4
    return list(ids.astype("int32")), labels


@pytest.mark.slow
@pytest.mark.parametrize(("family", "options"), FAMILIES)
def test_a_model_fits_and_loads(family, options, tmp_path):
    keras.utils.set_random_seed(0)
    ids, labels = shared_token_task(256)
    if "window" in options:
        ids[1] = np.pad(ids[1], [(0, 0), (30, 0)], constant_values=11)
    model = family(**SIZES, **options, exact_match=True, dropout=0.05)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.02), loss)
    # Or TensorFlow would trace the step twice, the first time to create these variables.
    model.optimizer.build(model.trainable_weights)
    model.fit(ids, labels, batch_size=32, epochs=8, verbose=0)
    logits = array(quickest(model)(ids))
    assert np.mean(logits.argmax(axis=1) == labels) > 0.95

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    padded = [np.pad(side, [(0, 0), (0, 3)]) for side in ids]
    np.testing.assert_allclose(array(quickest(loaded)(padded)), logits, atol=1e-4)
