"""What every layer must do."""

from dataclasses import dataclass

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from re2_keras import layers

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
    "pooling": Case(layers.Pooling, {}, (0,), (None,)),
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
        assert mask is None if text is None else np.array_equal(mask, masks[text])


@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(rows=st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=1, max_size=3))
def test_a_row_alone_without_a_mask_equals_it_padded_in_a_batch(case, rows):
    layer = case.make()
    tensors, masks = case.inputs(list(zip(*rows, strict=True)))
    batched = case.call(layer, tensors, masks)
    for row, lengths in enumerate(rows):

        def cut(tensor, text, row=row, lengths=lengths):
            one = np.asarray(tensor)[row : row + 1]
            return one if text is None else one[:, : lengths[text]]

        alone = case.call(layer, list(map(cut, tensors, case.texts)))
        for actual, expected in zip(map(cut, batched, case.output_texts), alone, strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-5)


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
        np.testing.assert_array_equal(actual, wanted)


def test_one_trace_serves_every_shape(case):
    layer = case.make()
    shapes = [(WIDTH,) if text is None else (None, WIDTH) for text in case.texts]
    declared = case.call(layer, [keras.Input(shape) for shape in shapes])
    traced = tf.function(lambda *arguments: case.call(layer, *arguments)).get_concrete_function(
        [tf.TensorSpec((None, *shape)) for shape in shapes],
        [tf.TensorSpec((None, None), tf.bool)] * 2,
    )
    for lengths in (LENGTHS, [(7,), (1,)]):
        inputs = case.inputs(lengths)
        outputs = traced(*keras.tree.map_structure(tf.constant, inputs))
        for actual, eager, spec in zip(outputs, case.call(layer, *inputs), declared, strict=True):
            np.testing.assert_allclose(actual, eager, atol=1e-5)
            assert tf.TensorShape(spec.shape).is_compatible_with(actual.shape)
            assert spec.shape[-1] == actual.shape[-1]


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16", "float16", "bfloat16"])
def test_half_precision_is_finite_and_close_even_with_empty_texts(case, policy):
    tensors, masks = case.inputs(LENGTHS)
    full, half = case.make(), case.make(dtype=policy)
    expected = case.call(full, tensors, masks)
    case.call(half, tensors, masks)
    half.set_weights(full.get_weights())
    variables = [tf.Variable(tensor) for tensor in tensors]
    with tf.GradientTape() as tape:
        outputs = case.call(half, [tf.identity(variable) for variable in variables], masks)
        total = sum(tf.reduce_sum(tf.cast(output, tf.float32)) for output in outputs)
    for output, wanted in zip(outputs, expected, strict=True):
        assert output.dtype.name == policy.removeprefix("mixed_")
        np.testing.assert_allclose(tf.cast(output, tf.float32), wanted, atol=0.1, rtol=0.1)
    sources = [*variables, *(weight.value for weight in half.trainable_weights)]
    for gradient in tape.gradient(total, sources, unconnected_gradients="zero"):
        assert np.isfinite(tf.cast(gradient, tf.float32)).all()
