"""The packed batch and its arithmetic against the padded graph, over random shapes."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from re2_keras import RE2
from re2_keras.inference.network import Network
from re2_keras.inference.packed_arithmetic import PackedArithmetic
from re2_keras.inference.packing import Packed
from tests.attention import with_attention

VARIANTS = {
    "base": {"soft_match": True, "alignment": "identity"},
    "deep": {"num_blocks": 3, "prediction": "absolute", "kernel_size": 5},
    "matches": {"encoder_layers": 3, "exact_match": True, "soft_match": True, "kernel_size": 1},
    "dual": {"vector_size": 5, "exact_match": True, "bigram_match": True, "soft_match": True}
    | {"num_blocks": 2, "prediction": "symmetric", "unknown_id": 3, "encoder_layers": 1},
    "plain": {"num_blocks": 3, "residual": "plain", "fusion": "simple", "prediction": "simple"}
    | {"encoder_layers": 1},
    "bare": {
        "num_blocks": 2,
        "residual": "none",
        "encoder_layers": 1,
        "encoder_activation": "relu",
        "prediction": "symmetric",
        "kernel_size": 4,
    },
}
NAMES = [pytest.param(name, marks=() if name == "base" else pytest.mark.slow) for name in VARIANTS]
TEXT = st.lists(st.integers(1, 19), max_size=9)
PAIRS = st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=5)


@functools.cache
def model_of(variant):
    model = RE2(
        vocabulary_size=20, num_outputs=3, embedding_dim=7, hidden_size=6, **VARIANTS[variant]
    )
    random = np.random.default_rng(0)
    model.set_weights([random.normal(0, 0.7, weight.shape) for weight in model.weights])
    return model


@functools.cache
def plain_graph_of(variant):
    return with_attention(model_of(variant))


def padded(pairs):
    return [
        tf.constant([text + [0] * (1 + max(map(len, side)) - len(text)) for text in side])[
            :, : max(1, *map(len, side))
        ]
        for side in zip(*pairs, strict=True)
    ]


def traced(network):
    return tf.function(network, [tf.TensorSpec([None, None], tf.int32)] * 2, autograph=False)


@functools.cache
def networks_of(variant):
    """A graph with all of the embeddings' products folded; for two variants, also some and none."""
    model = model_of(variant)
    networks = [traced(Network.for_export(model))]
    if variant in ("base", "dual"):
        some = Network.for_export(model, fold_bytes=1000, round_shapes=False)
        networks += [traced(some), Network(model)]
    return networks


@pytest.mark.parametrize("variant", NAMES)
@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(pairs=PAIRS)
@example(pairs=[([], [])])
@example(pairs=[([1, 2, 3], [3, 2]), ([4, 5, 6], [6, 1])])
def test_packed_and_folded_equal_the_plain_graph(variant, pairs):
    ids = padded(pairs)
    logits, *attention = plain_graph_of(variant)(ids)
    real = (ids[0] != 0)[:, :, None] & (ids[1] != 0)[:, None, :]
    masks = real, np.swapaxes(real, 1, 2)
    for network in networks_of(variant):
        answer = network(*ids)
        np.testing.assert_allclose(answer.logits, logits, atol=1e-5, rtol=0)
        for vectors, side in zip(answer.vectors, ids, strict=variant == "dual"):
            np.testing.assert_allclose(vectors, model_of(variant).text_encoder(side), atol=1e-5)
        for weights, plain, mask in zip(answer.attention, attention, masks, strict=True):
            np.testing.assert_allclose(weights[mask], plain[mask], atol=1e-5, rtol=0)
            np.testing.assert_allclose(np.where(mask, weights, 0).sum(2), np.any(mask, 2), 1e-6)


def test_an_export_looks_up_the_embeddings_products_while_its_budget_lasts():
    def tables(function):
        variables = function.get_concrete_function().variables
        return sorted(one.numpy().shape for one in variables if one.shape[-1:] == [6])

    everything, some, _ = networks_of("base")
    # The first convolution's has a row for each place in its window; then G1, G2 and G3.
    assert tables(everything) == [(20, 6)] * 3 + [(60, 6)]
    assert tables(some) == [(20, 6)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_packed_training_has_the_plain_graphs_gradients(variant):
    model, ids = model_of(variant), padded([([1, 2, 3, 4], [3, 2]), ([], [6]), ([7], [8, 9, 7])])

    def gradients(forward):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(forward()))
        return list(map(tf.convert_to_tensor, tape.gradient(loss, model.trainable_weights)))

    padded_gradients = gradients(lambda: model(ids))
    in_a_graph = tf.function(gradients, autograph=False)(lambda: Network(model)(*ids).logits)
    for weight, plain, packed in zip(
        model.trainable_weights, padded_gradients, in_a_graph, strict=True
    ):
        np.testing.assert_allclose(packed, plain, atol=1e-5, rtol=1e-4, err_msg=weight.path)


def test_byte_dropout_keeps_the_mean_and_follows_its_seed():
    ones = tf.ones([301, 299])
    layout = Packed(padded([([1], [2])]), 3, 1, training=True)
    drop, again, other = (
        functools.partial(PackedArithmetic(layout, seed=tf.constant([0, step])).dropout, 0.2)
        for step in (1, 1, 2)
    )
    first = drop(ones).numpy()
    assert (np.mean(first == 0), first.mean()) == pytest.approx((0.2, 1), abs=0.01)
    assert np.array_equal(first, again(ones))
    assert not np.array_equal(first, drop(ones))
    assert not np.array_equal(first, other(ones))
