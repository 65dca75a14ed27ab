"""A task's outputs as TensorFlow ops, for the graphs that must answer without Python."""

import tensorflow as tf

from re2_keras.tasks.classification import Classification
from re2_keras.tasks.registry import AnyTask
from re2_keras.tasks.regression import Regression


def graph_outputs(task: AnyTask, logits: tf.Tensor) -> dict[str, tf.Tensor]:
    """What `task.outputs` gives for `float32[N, outputs]` logits. A test holds the two equal."""
    if isinstance(task.pointwise, Regression):
        return _score(task.pointwise, logits)
    return _classes(task.pointwise, logits)


def _score(task: Regression, logits: tf.Tensor) -> dict[str, tf.Tensor]:
    share = tf.sigmoid(logits[:, 0] * task.slope + task.offset)
    return {"score": task.lowest + (task.highest - task.lowest) * share}


def _classes(task: Classification, logits: tf.Tensor) -> dict[str, tf.Tensor]:
    probabilities = tf.nn.softmax(logits * task.slope + tf.constant(task.offsets or 0.0))
    outputs = {"probabilities": probabilities}
    if task.positive is not None:
        outputs["score"] = probabilities[:, task.positive_index]
    if task.threshold is None:
        chosen = tf.argmax(probabilities, axis=1)
    else:
        outputs["threshold"] = tf.fill(tf.shape(logits)[:1], float(task.threshold))
        passes = outputs["score"] >= task.threshold
        chosen = tf.where(passes, task.positive_index, 1 - task.positive_index)
    classes = tf.constant(task.classes)
    return outputs | {
        "label": tf.gather(classes, chosen),
        "confidence": tf.gather(probabilities, chosen, batch_dims=1),
        "classes": tf.tile(classes[None], [tf.shape(logits)[0], 1]),
    }
