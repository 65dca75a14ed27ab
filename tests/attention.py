import keras

from re2_keras.layers import Alignment


def with_attention(model):
    """The same graph, with the last alignment's two attention maps after the logits."""
    alignment = [layer for layer in model.layers if isinstance(layer, Alignment)][-1]
    return keras.Model(model.inputs, [model.output, *_Attention(alignment)(alignment.input)])


class _Attention(keras.Layer):
    def __init__(self, alignment):
        super().__init__(dtype=alignment.dtype_policy)
        self.alignment, self.supports_masking = alignment, True

    def call(self, inputs, mask=None):
        return self.alignment.attention([self.alignment.project(text) for text in inputs], mask)
