"""What the tests of layers and models need that `keras.ops` lacks, for each of Keras's backends."""

import keras
import numpy as np

NAME = keras.backend.backend()


def array(tensor):
    return keras.ops.convert_to_numpy(keras.ops.cast(tensor, "float32"))


def dtype_of(tensor):
    return keras.backend.standardize_dtype(tensor.dtype)


def compiled(function, shapes):
    """`function` as one graph. TensorFlow gets a single trace, for `shapes` with `None` in them."""
    if NAME == "tensorflow":
        import tensorflow as tf

        specs = keras.tree.map_structure(lambda spec: tf.TensorSpec(spec.shape, spec.dtype), shapes)
        traced = tf.function(function).get_concrete_function(*specs)
        return lambda *arrays: traced(*keras.tree.map_structure(tf.constant, arrays))
    if NAME == "jax":
        import jax

        return jax.jit(function)
    return function


def quickest(function):
    """For a single call. JAX would otherwise compile each op by itself, for each shape."""
    return compiled(function, None) if NAME == "jax" else function


def outputs_and_gradients(function, arrays, layer):
    """`function(arrays)`, and the gradients of its sum for `arrays` and for `layer`'s weights."""
    weights = layer.trainable_weights

    def total(outputs):
        return sum(keras.ops.sum(keras.ops.cast(output, "float32")) for output in outputs)

    if NAME == "jax":
        import jax

        def pure(tensors, values):
            with keras.StatelessScope(list(zip(weights, values, strict=True))):
                outputs = function(tensors)
            return total(outputs), outputs

        differentiate = jax.jit(jax.grad(pure, (0, 1), has_aux=True))
        gradients, outputs = differentiate(arrays, [weight.value for weight in weights])
        return outputs, [array(gradient) for gradient in keras.tree.flatten(gradients)]

    tensors = [keras.ops.convert_to_tensor(np.copy(one)) for one in arrays]
    sources = [*tensors, *(weight.value for weight in weights)]
    if NAME == "torch":
        import torch

        outputs = function([tensor.requires_grad_() for tensor in tensors])
        gradients = torch.autograd.grad(total(outputs), sources, materialize_grads=True)
    else:
        import tensorflow as tf

        with tf.GradientTape() as tape:
            tape.watch(tensors)
            loss = total(outputs := function(tensors))
        gradients = map(tf.convert_to_tensor, tape.gradient(loss, sources, None, "zero"))
    return outputs, [array(gradient) for gradient in gradients]
