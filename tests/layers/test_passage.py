"""The layers that read a whole passage, under any backend.

They take ids in place of masks, so they have the layers' contract here, beside their values.
"""

import math

import keras
import numpy as np
import pytest

from re2_keras import RE2, RE2Error, layers
from tests import backend
from tests.backend import array

UNKNOWN, STOPS = 1, [2, 3]
# Few dimensions, so that the cosines fall in every range.
TABLE = np.random.default_rng(0).normal(size=(40, 4)).astype("float32")
RARITY = np.random.default_rng(1).uniform(0.05, 1, 40).astype("float32")
LENGTHS = [(5, 131), (1, 8), (0, 20), (3, 0), (4, 33), (2, 49), (5, 16)]


def padded(texts):
    return np.array([[*text] + [0] * (max(map(len, texts)) - len(text)) for text in texts], "int32")


def pairs(seed=0):
    random = np.random.default_rng(seed)
    made = [[random.integers(1, 40, length).tolist() for length in pair] for pair in LENGTHS]
    made[0][1][90:93] = made[0][0][1:4]
    return [*made, [[UNKNOWN, 7], [UNKNOWN, 7] * 30]]


def inputs_of(texts):
    a, b = map(padded, zip(*texts, strict=True))
    return [a, b, TABLE[a], TABLE[b], RARITY[a] * (a > 0)]


def by_hand(query, passage, window):
    """The docstring of `PassageCounts`, one token at a time."""
    units = TABLE.astype(float) / np.linalg.norm(TABLE, axis=1, keepdims=True)
    units[UNKNOWN] = 0
    cosines = units[query] @ units[passage].T

    def best(i, start, size):
        return max([0, *cosines[i, start : start + size]])

    def worth(start, size):
        tokens = enumerate(RARITY[query])
        return sum(round(10 * rare) * round(16 * best(i, start, size) ** 2) for i, rare in tokens)

    def same(i, j):
        is_inside = 0 <= i < len(query) and 0 <= j < len(passage)
        return np.interp(cosines[i, j], [0.99, 0.995], [0, 1]) if is_inside else 0

    starts = range(0, max(1, len(passage) - window + 8), 8)
    start = max(starts, key=lambda start: 4 * worth(start, window) + worth(start, window // 2))
    stops = [j for j, token in enumerate(passage) if token in STOPS]
    inner = sum(j + 3 < len(passage) and not {j - 1, j - 2, j - 3} & {*stops} for j in stops)
    is_sentence = np.clip(min(1.5 - 0.75 * inner, (88 - len(passage)) / 32), 0, 1)
    rows = []
    for i, token in enumerate(query):
        soft = [np.interp(cosines[i], [x, x + 0.15], [0, 1]).sum() for x in (0.35, 0.5, 0.65, 0.8)]
        exact = [
            sum(min(same(i, j), same(i + step, j + step)) for j in range(len(passage)))
            for step in (0, -1, 1)
        ]
        nearest = best(i, 0, len(passage)), best(i, 0, 16), best(i, start, window)
        others = is_sentence, (math.log1p(len(passage)) - 4) / 2, 2 * RARITY[token] - 1
        rows.append([*np.log1p(soft + exact), *nearest, *others])
    is_long = len(passage) > 2 * window or is_sentence <= 0.5
    aligned = passage[start : start + window] if is_long else passage
    return np.reshape(rows, (-1, 13)), aligned + [0] * (2 * window - len(aligned)), start * is_long


@pytest.mark.parametrize("window", [16, 48])
def test_one_trace_gives_the_counts_and_the_window_of_the_definition(window):
    layer = layers.PassageCounts(window, unknown_id=UNKNOWN, stop_ids=STOPS)
    shapes = [keras.Input((None, *x.shape[2:]), dtype=str(x.dtype)) for x in inputs_of(pairs())]
    traced = backend.compiled(layer, [shapes])
    for texts in (pairs(0), pairs(1), pairs(2)[1:2]):
        counts, ids, starts = map(array, traced(inputs_of(texts)))
        for row, (query, passage) in enumerate(texts):
            expected, *place = by_hand(query, passage, window)
            assert [ids[row].tolist(), starts[row]] == place
            np.testing.assert_allclose(counts[row, : len(query)], expected, atol=1e-4)


def test_rarity_counts_texts_and_not_tokens():
    rarity = layers.Rarity(4)
    rarity.adapt([[1, 2, 2, 2], [1], []])
    expected = [*(math.log(4 / (texts + 0.5)) / 10 for texts in (2, 1, 0)), 0]
    np.testing.assert_allclose(array(rarity(np.array([[1, 2, 3, 0]]))), [expected], rtol=1e-6)


def test_the_summary_ignores_padding():
    ids = padded([[3, 4], [5, 6, 7, 8]])
    inputs = [np.random.default_rng(0).normal(size=(2, 4, 13)).astype("float32"), ids, TABLE[ids]]
    layer = layers.CountSummary(4)
    for batched, alone in zip(layer(inputs), layer([x[:1, :2] for x in inputs]), strict=True):
        np.testing.assert_allclose(array(batched)[:1], array(alone), atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (layers.Rarity, {"vocabulary_size": 9}),
        (layers.PassageCounts, {"window": 48, "unknown_id": 2, "stop_ids": [3]}),
        (layers.CountSummary, {"units": 3}),
    ],
)
def test_config_round_trip(kind, options):
    stored = keras.saving.serialize_keras_object(kind(**options))
    assert options.items() <= keras.saving.deserialize_keras_object(stored).get_config().items()


def test_a_window_that_cannot_work_is_refused():
    with pytest.raises(RE2Error, match="multiple of 16"):
        layers.PassageCounts(24)
    with pytest.raises(RE2Error, match="not symmetric"):
        RE2(vocabulary_size=9, num_outputs=1, window=16, prediction="symmetric")


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16", "float16", "bfloat16"])
def test_half_precision_is_finite_and_close_even_with_empty_texts(policy):
    keras.utils.set_random_seed(0)
    a, *_ = inputs = inputs_of(pairs())
    half_counts = backend.quickest(layers.PassageCounts(16, dtype=policy))(inputs)[0]
    assert backend.dtype_of(half_counts) == "float32"
    counts = array(backend.quickest(layers.PassageCounts(16))(inputs)[0])
    np.testing.assert_allclose(array(half_counts), counts, atol=1e-6)

    full, half = layers.CountSummary(4), layers.CountSummary(4, dtype=policy)
    expected = full([counts, a, TABLE[a]])
    half.build([x.shape for x in (counts, a, TABLE[a])])
    half.set_weights(full.get_weights())
    outputs, gradients = backend.outputs_and_gradients(
        lambda floats: half([floats[0], keras.ops.array(a), floats[1]]), [counts, TABLE[a]], half
    )
    for output, wanted in zip(outputs, expected, strict=True):
        assert backend.dtype_of(output) == policy.removeprefix("mixed_")
        np.testing.assert_allclose(array(output), array(wanted), atol=0.1, rtol=0.1)
    assert all(np.isfinite(gradient).all() for gradient in gradients)
