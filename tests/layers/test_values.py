"""Values worked out by hand, and the errors."""

import math

import numpy as np
import pytest

from re2_keras import RE2Error, layers
from re2_keras.layers.token_match import BigramMatch


def array(values):
    return np.array(values, "float32")


def test_the_residual_reads_only_the_last_two_outputs():
    joined = layers.AugmentedResidual()([array([[[value]]]) for value in (1, 100, 2, 4)])
    np.testing.assert_allclose(joined, [[[1, 6 * math.sqrt(0.5)]]], rtol=1e-6)


def test_alignment_is_a_softmax_over_the_other_texts_real_tokens():
    a, b = array([[[math.log(3)]]]), array([[[1], [0], [50]]])
    masks = [np.array([[True]]), np.array([[True, True, False]])]
    aligned_a, aligned_b = layers.Alignment(1, mode="identity")([a, b], mask=masks)
    np.testing.assert_allclose(aligned_a, [[[0.75]]], rtol=1e-6)
    np.testing.assert_allclose(aligned_b[0, :2], [[math.log(3)]] * 2, rtol=1e-6)


def test_an_empty_text_aligns_and_pools_to_zero():
    tokens, real, empty = array([[[-3], [-2]]]), np.ones((1, 2), bool), np.zeros((1, 2), bool)
    aligned, _ = layers.Alignment(4)([tokens, tokens + 1], mask=[real, empty])
    assert not np.any(aligned)
    assert layers.Pooling()(tokens, mask=real) == -2
    assert layers.Pooling()(tokens, mask=empty) == 0


@pytest.mark.parametrize("mode", ["full", "absolute", "simple", "symmetric"])
def test_only_the_symmetric_head_ignores_order(mode):
    v1, v2 = np.random.default_rng(0).normal(size=(2, 3, 8)).astype("float32")
    head = layers.Prediction(2, mode=mode)
    assert np.array_equal(head([v1, v2]), head([v2, v1])) == (mode == "symmetric")


def test_dropout_acts_only_in_training():
    encoder, tokens = layers.Encoder(32, dropout=0.5), np.ones((2, 4, 3), "float32")
    assert np.array_equal(encoder(tokens), encoder(tokens))
    assert not np.array_equal(encoder(tokens, training=True), encoder(tokens))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: layers.Encoder(0), "units=0"),
        (lambda: layers.Fusion(mode="ful"), "mode='ful'"),
        (lambda: layers.Alignment()(np.ones((2, 3, 4))), "list of two"),
        (lambda: layers.Fusion()([np.ones((1, 3, 4)), np.ones((1, 3, 5))]), "same last dimension"),
        (lambda: layers.AugmentedResidual()(np.ones((1, 3, 4))), "takes a list"),
        (lambda: layers.SoftMatch()([np.ones((1, 3, 4))] * 2), "other_tokens"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(RE2Error, match=message):
        mistake()


def test_soft_match_is_twice_the_best_cosine_with_a_real_token():
    own = np.float32([[[3, 0], [0, 2], [-1, 0]]])
    others = np.float32([[[5, 0], [1, 1], [-1, 0]]])
    masks = [None, None, np.array([[True, True, False]])]
    result = layers.SoftMatch().call([own, own, others], masks)
    np.testing.assert_allclose(np.array(result)[0, :, 2], [2, 2**0.5, 0], atol=1e-6)


def test_a_bigram_matches_only_after_the_same_token():
    ids, others = np.array([[5, 6, 7, 8, 0, 0]]), np.array([[7, 8, 6, 5, 0, 0]])
    flags = BigramMatch()([np.zeros((1, 6, 0), "float32"), ids, others])
    assert np.ravel(flags).tolist() == [0, 0, 0, 1, 0, 0]
