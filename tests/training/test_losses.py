import numpy as np
import pytest
import tensorflow as tf

from re2_keras.tasks.classification import Classification
from re2_keras.tasks.ranking import Ranking
from re2_keras.tasks.regression import Regression
from re2_keras.training.losses import loss_for, y_true_for

TWO = Classification(classes=("a", "b"), positive="a", class_weights=(2, 0.5), smoothing=0.1)
GRADES = Regression(lowest=0, highest=1)
LOGITS = np.float32([[1, -1], [0.5, 2], [-3, 0], [0, 0.2], [4, 1], [9, -9]])
TARGETS, LISTS = np.float32([0, 1, 1, 0, 1, 0]), np.int32([5, 5, 5, 2, 2, 6])


# The values are from an independent implementation of each loss, in TensorFlow's own ops.
@pytest.mark.parametrize(
    ("task", "expected"),
    [
        (TWO, 0.747370),
        (GRADES, 1.109445),
        (Ranking(pointwise=TWO), 2.385482),
        (Ranking(pointwise=GRADES), 2.939104),
    ],
    ids=["classes", "grades", "ranking by classes", "ranking by grades"],
)
def test_a_tasks_loss_is_the_same_under_xla_with_a_row_that_only_fills_the_batch(task, expected):
    loss, logits = loss_for(task), LOGITS[:, : task.num_outputs]
    y_true = y_true_for(task, TARGETS, LISTS)
    assert float(loss(y_true[:5], logits[:5])) == pytest.approx(expected, abs=1e-5)
    filled = tf.function(loss, jit_compile=True)(y_true, logits, np.float32([1, 1, 1, 1, 1, 0]))
    assert float(filled) == pytest.approx(expected, abs=1e-5)
