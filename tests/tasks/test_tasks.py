import math

import numpy as np
import pytest
import tensorflow as tf

from re2_keras import Matcher, RE2Error
from re2_keras.inference.predictor import outputs_of
from re2_keras.results import Match, rank_with
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.ranking import Ranking
from re2_keras.tasks.task import GoldLabels
from tests.toy import TINY, ranking_rows, scored_rows, toy_rows


def two_classes(rate, count=20_000, seed=0):
    """Labels drawn from known probabilities, and logits that are far too sure of them."""
    random = np.random.default_rng(seed)
    log_odds = random.normal(math.log(rate / (1 - rate)), 1.5, count)
    probability = 1 / (1 + np.exp(-log_odds))
    labels = np.where(random.random(count) < probability, "1", "0").tolist()
    logits = np.stack([np.zeros(count), 3 * log_odds + 1], axis=1).astype("float32")
    return GoldLabels(labels, [None] * count), logits, probability


@pytest.mark.parametrize("rate", [0.5, 0.03])
def test_calibration_recovers_the_true_probabilities(rate):
    truth, logits, probability = two_classes(rate)
    task = Classification.from_labels(truth.labels, None).calibrated(truth, logits)
    assert np.abs(outputs_of(task, logits)["score"] - probability).mean() < 0.01


def test_a_rare_positive_class_lowers_the_threshold_and_changes_the_metric():
    truth, logits, _ = two_classes(0.03)
    task = Classification.from_labels(truth.labels, None).calibrated(truth, logits)
    assert task.threshold < 0.35
    assert (task.main_metric, task.chance(truth).mean) == ("balanced_accuracy", 0.5)
    outputs = outputs_of(task, logits)
    positive = outputs["score"] >= task.threshold
    np.testing.assert_array_equal(outputs["label"] == b"1", positive)
    np.testing.assert_array_equal(outputs["confidence"][positive], outputs["score"][positive])


def test_a_small_dev_split_without_errors_does_not_make_the_model_certain():
    truth, logits = (
        GoldLabels(["0", "1"] * 3, [None] * 6),
        np.array([[1, 0], [0, 1]] * 3, "float32"),
    )
    task = Classification.from_labels(truth.labels, None).calibrated(truth, logits)
    assert task.threshold == 0.5
    assert outputs_of(task, logits)["confidence"].max() < 0.95


def test_the_listwise_loss_compares_candidates_within_their_own_query():
    task = Ranking.from_labels(["0", "1"], None)
    logits = tf.constant([[0, math.log(3)], [0, 0], [0, 50.0], [0, 0]])
    arguments = (tf.constant([1.0, 0, 0, 0]), logits, tf.constant([7, 7, 2, 2]))
    listwise = task.loss(*arguments) - task.pointwise.loss(*arguments)
    assert float(listwise) == pytest.approx(-math.log(0.75), abs=1e-5)


def test_ranking_needs_a_score():
    task = Classification.from_labels(list("abc"), None)
    assert "score" not in outputs_of(task, np.zeros((1, 3), "float32"))
    with pytest.raises(RE2Error, match="--positive-label"):
        rank_with(lambda pairs: [Match(label="a")], "query", ["candidate"], None)


@pytest.mark.slow
def test_regression_answers_on_the_labels_own_scale(tmp_path):
    Matcher.train(scored_rows(600), config=TINY, verbose=False).save(tmp_path)
    matcher = Matcher.load(tmp_path)
    [match] = matcher.predict([("card problem", "where is my card")])
    assert 40 < match.score < 50
    assert match.label is match.probabilities is None
    metrics = matcher.evaluate(scored_rows(100, seed=1))
    assert metrics["pearson"] > 0.9
    assert metrics["mae"] < 4  # the labels' own noise accounts for 2.5


@pytest.mark.slow
@pytest.mark.parametrize("graded", [False, True])
def test_ranking_orders_candidates(graded):
    rows = [
        (a, b, 2 * mark or int("card" in b)) if graded else (a, b, mark)
        for a, b, mark in ranking_rows(150)
    ]
    matcher = Matcher.train(rows, config=TINY, verbose=False)
    assert matcher.evaluate(ranking_rows(30, seed=1))["mrr"] > 0.95
    candidates = [f"about your {thing}" for thing in ("parcel", "wallet", "refund")]
    best, second = matcher.rank("where is my wallet 0 5", candidates, top_k=2)
    assert (best.index, best.text) == (1, candidates[1])
    assert best.score > second.score
    assert matcher.rank("anything", []) == []


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["base", pytest.param("esim", marks=pytest.mark.acceptance)])
def test_a_symmetric_model_learns_and_ignores_order_exactly_also_once_exported(preset, tmp_path):
    sizes = {"embedding_dim": 16, "hidden_size": 16, "dropout": 0, "exact_match": True}
    config = TINY | {"model": sizes}
    Matcher.train(toy_rows(500), preset=preset, config=config, symmetric=True).save(
        tmp_path / "model"
    )
    matcher = Matcher.load(tmp_path / "model")
    assert matcher.evaluate(toy_rows(100, seed=1))["accuracy"] > 0.9
    a, b = ["where is my", "", "card " * 99, ""], ["help so now", "card", "parcel problem", ""]
    matches = matcher.predict(list(zip(a, b, strict=True)))
    assert matches == matcher.predict(list(zip(b, a, strict=True)))

    matcher.export(tmp_path / "1")
    answer = tf.saved_model.load(str(tmp_path / "1")).signatures["serving_default"]
    forth, back = (
        answer(text_a=tf.constant(x), text_b=tf.constant(y)) for x, y in ((a, b), (b, a))
    )
    np.testing.assert_array_equal(forth["score"], back["score"])
    np.testing.assert_allclose(forth["score"], [match.score for match in matches], atol=1e-5)
