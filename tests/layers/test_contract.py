"""What every layer must do, under any backend."""

from dataclasses import dataclass

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from re2_keras import layers
from tests import backend
from tests.backend import array

WIDTH = 6


@dataclass
class Case:
    kind: type
    options: dict
    # Which text each input describes; `None` is one vector a pair.
    texts: tuple
    output_texts: tuple

    def make(self, **kwargs):
        return self.kind(**self.options, **kwargs)

    def call(self, layer, tensors, masks=None, **kwargs):
        single = self.kind in (layers.Encoder, layers.Pooling)
        if masks is not None:
            tensors = [
                tensor if text is None else WithMask(dtype=layer.dtype_policy)(tensor, masks[text])
                for tensor, text in zip(tensors, self.texts, strict=True)
            ]
        return keras.tree.flatten(layer(tensors[0] if single else list(tensors), **kwargs))

    def inputs(self, lengths, seed=0):
        """Random everywhere, padding included, with `lengths[text][row]` real tokens."""
        random = np.random.default_rng(seed)
        masks = [np.arange(max(text) + 1) < np.array(text)[:, None] for text in lengths]
        shapes = [(len(lengths[0]),) if text is None else masks[text].shape for text in self.texts]
        return [random.normal(size=(*shape, WIDTH)).astype("float32") for shape in shapes], masks


class WithMask(keras.Layer):
    def __call__(self, tensor, mask):
        return super().__call__([tensor, mask])

    def call(self, inputs):
        return inputs[0] * 1

    def compute_mask(self, inputs, previous_mask=None):
        return inputs[1]


CASES = {
    "residual-1": Case(layers.AugmentedResidual, {}, (0,), (0,)),
    "residual-2": Case(layers.AugmentedResidual, {}, (0, 0), (0,)),
    "residual-4": Case(layers.AugmentedResidual, {}, (0, 0, 0, 0), (0,)),
    "encoder": Case(layers.Encoder, {"units": 5, "num_layers": 3}, (0,), (0,)),
    "encoder-even": Case(
        layers.Encoder, {"units": 5, "kernel_size": 4, "activation": "relu"}, (0,), (0,)
    ),
    "alignment": Case(layers.Alignment, {"units": 5, "dropout": 0.1}, (0, 1), (0, 1)),
    "alignment-identity": Case(layers.Alignment, {"mode": "identity"}, (0, 1), (0, 1)),
    "fusion": Case(layers.Fusion, {"units": 5}, (0, 0), (0,)),
    "fusion-simple": Case(layers.Fusion, {"units": 5, "mode": "simple"}, (0, 0), (0,)),
    "soft-match": Case(layers.SoftMatch, {}, (0, 0, 1), (0,)),
    "weighted-pooling": Case(layers.WeightedPooling, {}, (0, 0), (None,)),
    "pooling": Case(layers.Pooling, {}, (0,), (None,)),
    "passage-prediction": Case(
        layers.PassagePrediction, {"num_outputs": 3, "units": WIDTH}, (None,) * 4, (None,)
    ),
    **{
        f"prediction-{mode}": Case(
            layers.Prediction, {"num_outputs": 3, "units": 4, "mode": mode}, (None, None), (None,)
        )
        for mode in ("full", "absolute", "simple", "symmetric")
    },
}
LENGTHS = [(4, 1, 0, 3, 0), (2, 5, 3, 0, 0)]

pytestmark = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@pytest.fixture(autouse=True)
def _seeded():
    keras.utils.set_random_seed(0)


def test_masks_follow_their_texts(case):
    tensors, masks = case.inputs(LENGTHS)
    outputs = case.call(case.make(), tensors, masks)
    for output, text in zip(outputs, case.output_texts, strict=True):
        mask = getattr(output, "_keras_mask", None)
        assert mask is None if text is None else np.array_equal(array(mask), masks[text])


@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(rows=st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=1, max_size=3))
def test_a_row_alone_without_a_mask_equals_it_padded_in_a_batch(case, rows):
    layer = case.make()
    tensors, masks = case.inputs(list(zip(*rows, strict=True)))
    batched = case.call(layer, tensors, masks)
    for row, lengths in enumerate(rows):

        def cut(tensor, text, row=row, lengths=lengths):
            one = array(tensor)[row : row + 1]
            return one if text is None else one[:, : lengths[text]]

        alone = case.call(layer, list(map(cut, tensors, case.texts)))
        for actual, expected in zip(map(cut, batched, case.output_texts), alone, strict=True):
            np.testing.assert_allclose(actual, array(expected), atol=1e-5)


def test_config_round_trip(case):
    layer = case.make(name="mine")
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    assert copy.get_config() == layer.get_config()
    assert case.options.items() <= copy.get_config().items()
    tensors, masks = case.inputs(LENGTHS)
    expected = case.call(layer, tensors, masks)
    case.call(copy, tensors, masks)
    copy.set_weights(layer.get_weights())
    for actual, wanted in zip(case.call(copy, tensors, masks), expected, strict=True):
        np.testing.assert_array_equal(array(actual), array(wanted))


def test_one_trace_serves_every_shape(case):
    layer = case.make()
    shapes = [(WIDTH,) if text is None else (None, WIDTH) for text in case.texts]
    declared = case.call(layer, [keras.Input(shape) for shape in shapes])
    traced = backend.compiled(
        lambda *arguments: case.call(layer, *arguments),
        [[keras.Input(shape) for shape in shapes], [keras.Input((None,), dtype="bool")] * 2],
    )
    for lengths in (LENGTHS, [(7,), (1,)]):
        inputs = case.inputs(lengths)
        outputs = traced(*inputs)
        for actual, eager, spec in zip(outputs, case.call(layer, *inputs), declared, strict=True):
            np.testing.assert_allclose(array(actual), array(eager), atol=1e-5)
            assert all(d in (None, n) for d, n in zip(spec.shape, actual.shape, strict=True))
            assert spec.shape[-1] == actual.shape[-1]


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16", "float16", "bfloat16"])
def test_half_precision_is_finite_and_close_even_with_empty_texts(case, policy):
    tensors, masks = case.inputs(LENGTHS)
    full, half = case.make(), case.make(dtype=policy)
    expected = case.call(full, tensors, masks)
    case.call(half, [keras.Input(tensor.shape[1:]) for tensor in tensors])
    half.set_weights(full.get_weights())
    outputs, gradients = backend.outputs_and_gradients(
        lambda inputs: case.call(half, inputs, masks), tensors, half
    )
    for output, wanted in zip(outputs, expected, strict=True):
        assert backend.dtype_of(output) == policy.removeprefix("mixed_")
        np.testing.assert_allclose(array(output), array(wanted), atol=0.1, rtol=0.1)
    assert all(np.isfinite(gradient).all() for gradient in gradients)
