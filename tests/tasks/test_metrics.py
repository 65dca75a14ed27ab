import math

import numpy as np
import pytest
from scipy import stats

from re2_keras.tasks import metrics


def test_ranking_metrics_by_hand_leave_out_queries_whose_order_cannot_matter():
    gains = np.array([0, 1, 1, 0, 0, 1, 1.0])
    scores = np.array([0.9, 0.8, 0.1, 0.5, 0.4, 0.3, 0.2])
    ndcg = (1 / math.log2(3) + 1 / 2) / (1 + 1 / math.log2(3))
    expected = {"map": (1 / 2 + 2 / 3) / 2, "mrr": 1 / 2, "ndcg": ndcg}
    assert metrics.ranking_metrics(gains, scores, "aaabbcc") == pytest.approx(expected)


@pytest.mark.parametrize("gains", [[1, 0, 0], [0, 0, 1]])
def test_ties_are_not_broken_by_file_order(gains):
    assert metrics.ranking_metrics(np.array(gains), np.ones(3), "qqq")["mrr"] == 1 / 3


def test_spearman_handles_ties_as_scipy_does():
    truth, scores = np.random.default_rng(0).integers(0, 5, (2, 50)).astype(float)
    expected = stats.spearmanr(truth, scores).statistic
    assert metrics.regression_metrics(truth, scores)["spearman"] == pytest.approx(expected)
    assert metrics.regression_metrics(truth, np.ones(50)).keys() == {"mae"}


def test_three_classes_by_hand():
    probabilities = np.array([[0.9, 0.1, 0], [0.9, 0.1, 0], [0.3, 0.2, 0.5], [0.2, 0.3, 0.5]])
    truth = np.array([0, 1, 2, 2])
    result = metrics.classification_metrics(truth, probabilities.argmax(1), probabilities, None)
    expected = {"accuracy": 0.75, "balanced_accuracy": 2 / 3, "f1": 5 / 9, "ece": 0.45}
    assert {name: result[name] for name in expected} == pytest.approx(expected)
