import subprocess

import keras
import numpy as np
import pytest
import tensorflow as tf

from re2_keras import RE2, RE2Error
from tests.forks import forked_python

SMALL = {"vocabulary_size": 30, "num_outputs": 3, "embedding_dim": 8, "hidden_size": 8}
IDS = [
    np.array([[3, 4, 5], [6, 0, 0], [0, 0, 0], [0, 0, 0]]),
    np.array([[4, 0], [0, 0], [7, 8], [0, 0]]),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"num_blocks": 3, "exact_match": True, "soft_match": True},
        {"num_blocks": 3, "residual": "plain", "encoder_activation": "relu"},
        {"num_blocks": 2, "residual": "none", "fusion": "simple", "alignment": "identity"},
    ],
    ids=str,
)
def test_padding_changes_nothing_and_saving_loses_nothing(options, tmp_path):
    model = RE2(**SMALL, **options)
    padded = [np.pad(ids, [(0, 0), (0, extra)]) for ids, extra in zip(IDS, (500, 3), strict=True)]
    np.testing.assert_allclose(model(padded), model(IDS), atol=1e-5)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.get_config() == model.get_config()
    np.testing.assert_array_equal(loaded(IDS), model(IDS))


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_half_precision_gradients_are_finite_with_empty_texts(policy):
    model = RE2(**SMALL, num_blocks=2, exact_match=True, soft_match=True, dtype=policy)
    with tf.GradientTape() as tape:
        logits = model(IDS, training=True)
    assert logits.dtype.name == policy.removeprefix("mixed_")
    for tensor in [logits, *tape.gradient(logits, model.trainable_weights)]:
        assert np.isfinite(tf.cast(tf.convert_to_tensor(tensor), tf.float32)).all()


@pytest.mark.parametrize("wrap", [np.asarray, keras.initializers.Constant])
def test_given_vectors_set_the_width_and_are_frozen(wrap):
    vectors = np.random.default_rng(0).normal(size=(30, 5)).astype("float32")
    model = RE2(vocabulary_size=30, num_outputs=2, embeddings_initializer=wrap(vectors))
    np.testing.assert_array_equal(model.get_layer("embedding").embeddings, vectors)
    for copy in (model, RE2.from_config(model.get_config())):
        assert [weight.path for weight in copy.non_trainable_weights] == ["embedding/embeddings"]


def test_given_vectors_keep_their_width_under_a_preset():
    model = RE2.from_preset(
        "fast", vocabulary_size=9, num_outputs=2, embeddings_initializer=np.ones((9, 5))
    )
    assert model.get_config()["embedding_dim"] == 5


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: RE2.from_preset("huge", **SMALL), "no preset 'huge'.*base"),
        (lambda: RE2(**SMALL, residual="dense"), "residual='dense'"),
        (lambda: RE2(**SMALL, embeddings_initializer=np.ones((29, 8))), r"\(30, 8\)"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(RE2Error, match=message):
        mistake()


@pytest.mark.slow
def test_a_process_that_has_only_imported_the_package_loads_a_model(tmp_path):
    model = RE2.from_preset("base", **SMALL)
    model.save(tmp_path / "model.keras")
    np.savez(tmp_path / "case.npz", a=IDS[0], b=IDS[1], logits=model(IDS))
    script = """
import keras, numpy as np, re2_keras
case, model = np.load("case.npz"), keras.saving.load_model("model.keras")
np.testing.assert_allclose(model([case["a"], case["b"]]), case["logits"], atol=1e-5)
"""
    subprocess.run([forked_python(), "-c", script], cwd=tmp_path, check=True)
