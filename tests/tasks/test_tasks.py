import json
import math

import numpy as np
import pytest
import tensorflow as tf

from re2_keras import Matcher, RE2Error
from re2_keras.errors import ModelError
from re2_keras.inference.outputs import graph_outputs
from re2_keras.model_folder.manifest import load_task
from re2_keras.results import Match, rank_with
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.ranking import Ranking
from re2_keras.tasks.regression import Regression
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
    gold, logits, probability = two_classes(rate)
    task = Classification.from_labels(gold.labels, None).calibrated(gold, logits)
    assert np.abs(task.outputs(logits)["score"] - probability).mean() < 0.01


def test_a_dev_split_of_one_class_calibrates_nothing():
    gold, logits, _ = two_classes(0.5)
    task = Classification.from_labels(gold.labels, None)
    positives = gold._replace(labels=["1"] * 3)
    calibrated = task.calibrated(positives, logits[:3])
    np.testing.assert_array_equal(
        calibrated.outputs(logits)["score"], task.outputs(logits)["score"]
    )


def test_a_rare_positive_class_lowers_the_threshold_and_changes_the_metric():
    gold, logits, _ = two_classes(0.03)
    task = Classification.from_labels(gold.labels, None).calibrated(gold, logits)
    assert task.threshold < 0.35
    assert (task.main_metric, task.chance(gold).mean) == ("balanced_accuracy", 0.5)
    outputs = task.outputs(logits)
    positive = outputs["score"] >= task.threshold
    np.testing.assert_array_equal(outputs["label"] == b"1", positive)
    np.testing.assert_array_equal(outputs["confidence"][positive], outputs["score"][positive])


def test_a_small_dev_split_without_errors_does_not_make_the_model_certain():
    gold, logits = (
        GoldLabels(["0", "1"] * 3, [None] * 6),
        np.array([[1, 0], [0, 1]] * 3, "float32"),
    )
    task = Classification.from_labels(gold.labels, None).calibrated(gold, logits)
    assert task.threshold == 0.5
    assert task.outputs(logits)["confidence"].max() < 0.95


TWO = Classification(classes=("是", "no"), positive="是", threshold=0.3, slope=0.7, offsets=(1, -1))
GRADES = Regression(lowest=-2, highest=5, slope=1.5, offset=0.2)
TASKS = {
    "two classes": TWO,
    "three classes": Classification.from_labels(list("abc"), None),
    "three, one positive": Classification.from_labels(list("abc"), "b"),
    "regression": GRADES,
    "ranking by classes": Ranking(pointwise=TWO),
    "ranking by grades": Ranking(pointwise=GRADES),
}


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
@pytest.mark.parametrize("rows", [0, 200])
def test_the_graph_gives_the_tasks_own_outputs(task, rows):
    random = np.random.default_rng(0)
    scales = random.choice([0, 1, 1000], (rows, 1))
    logits = (random.normal(size=(rows, task.num_outputs)) * scales).astype("float32")
    ours, graphs = task.outputs(logits), graph_outputs(task, tf.constant(logits))
    assert list(ours) == list(graphs)
    for name, tensor in graphs.items():
        if tensor.dtype == tf.string:
            np.testing.assert_array_equal(ours[name], tensor.numpy(), strict=True)
        else:
            np.testing.assert_allclose(ours[name], tensor.numpy(), atol=1e-6, strict=True)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_task_is_read_from_the_manifest_alone(task, tmp_path):
    manifest = {"format_version": 1, "task": task.model_dump()}
    (tmp_path / "matcher.json").write_text(json.dumps(manifest))
    assert load_task(tmp_path) == task
    (tmp_path / "matcher.json").write_text(json.dumps(manifest | {"task": {"name": task.name}}))
    with pytest.raises(ModelError, match="damaged"):
        load_task(tmp_path)


def test_ranking_needs_a_score():
    task = Classification.from_labels(list("abc"), None)
    assert "score" not in task.outputs(np.zeros((1, 3), "float32"))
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
@pytest.mark.parametrize("preset", ["base", "esim"])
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


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1", "auc"])
def test_a_chosen_metric_judges_and_sets_the_threshold(metric):
    from sklearn import metrics

    gold, logits, _ = two_classes(0.1, count=3000)
    usual = Classification.from_labels(gold.labels, None)
    task = usual.judged_by(metric).calibrated(gold, logits)
    truth, outputs = np.array(gold.labels) == "1", task.outputs(logits)
    reference = getattr(metrics, f"{metric.replace('auc', 'roc_auc')}_score")
    if metric == "auc":
        value = reference(truth, outputs["score"])
    else:
        value = reference(truth, outputs["label"] == b"1")
        best = max(reference(truth, outputs["score"] >= at) for at in np.arange(0.05, 1, 0.05))
        assert value > best - 0.02
    assert task.judge(gold, outputs) == pytest.approx(value)
    assert task.estimate(gold, outputs) == task.estimates(gold, outputs)[metric]
    guess = task.outputs(np.random.default_rng(0).permutation(logits))
    assert task.judge(gold, guess) < task.chance(gold).clearly_above < value
    assert "metric" not in usual.canonical()


def test_the_model_keeps_its_metric_and_one_that_does_not_fit_is_refused(tmp_path):
    matcher = Matcher.train(toy_rows(200), config=TINY, metric="auc", epochs=1, verbose=False)
    matcher.save(tmp_path / "model")
    assert load_task(tmp_path / "model").main_metric == "auc"
    assert matcher._trained.history[0].dev_metric == pytest.approx(matcher.dev_metrics["auc"])
    with pytest.raises(RE2Error, match="one of: spearman, pearson"):
        Matcher.train(scored_rows(50), config=TINY, metric="f1", verbose=False)
