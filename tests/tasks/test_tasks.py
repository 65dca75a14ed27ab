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
from tests.export.test_export_for_serving import LINKED_OPS, ops_in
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


def symmetric_model(folder, rows, **options):
    sizes = {"embedding_dim": 16, "hidden_size": 16, "dropout": 0, "exact_match": True}
    Matcher.train(rows, config=TINY | {"model": sizes}, symmetric=True, **options).save(folder)
    return Matcher.load(folder)


@pytest.fixture(scope="module")
def regression(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regression")
    return symmetric_model(folder, scored_rows(600), preset="base", metric="pearson")


@pytest.fixture(scope="module")
def esim(tmp_path_factory):
    return symmetric_model(tmp_path_factory.mktemp("esim"), toy_rows(500), preset="esim")


@pytest.mark.slow
def test_esim_learns(esim):
    assert esim.evaluate(toy_rows(100, seed=1))["accuracy"] > 0.9


@pytest.mark.slow
def test_regression_answers_on_the_labels_own_scale_and_keeps_its_metric(regression):
    [match] = regression.predict([("card problem", "where is my card")])
    assert 40 < match.score < 50
    assert match.label is match.probabilities is None
    metrics = regression.evaluate(scored_rows(100, seed=1))
    assert metrics["pearson"] > 0.9
    assert metrics["mae"] < 4  # the labels' own noise accounts for 2.5
    assert regression._trained.task.main_metric == "pearson"
    best = max(point.dev_metric for point in regression._trained.history)
    assert best == pytest.approx(regression.dev_metrics["pearson"], abs=1e-3)


@pytest.mark.slow
def test_ranking_by_grades_orders_candidates():
    rows = [(a, b, 2 * mark or int("card" in b)) for a, b, mark in ranking_rows(150)]
    matcher = Matcher.train(rows, config=TINY, verbose=False)
    assert matcher.evaluate(ranking_rows(30, seed=1))["mrr"] > 0.95
    candidates = [f"about your {thing}" for thing in ("parcel", "wallet", "refund")]
    best, second = matcher.rank("where is my wallet 0 5", candidates, top_k=2)
    assert (best.index, best.text) == (1, candidates[1])
    assert best.score > second.score
    assert matcher.rank("anything", []) == []


@pytest.mark.slow
@pytest.mark.parametrize("model", ["regression", "esim"])
def test_a_symmetric_model_ignores_order_exactly_also_once_exported(model, request, tmp_path):
    matcher = request.getfixturevalue(model)
    a, b = ["where is my", "", "card " * 99, ""], ["help so now", "card", "parcel problem", ""]
    matches = matcher.predict(list(zip(a, b, strict=True)))
    assert matches == matcher.predict(list(zip(b, a, strict=True)))

    matcher.export(tmp_path / "1")
    assert ops_in(tmp_path / "1") - LINKED_OPS == set()
    answer = tf.saved_model.load(str(tmp_path / "1")).signatures["serving_default"]
    forth, back = (
        answer(text_a=tf.constant(x), text_b=tf.constant(y)) for x, y in ((a, b), (b, a))
    )
    np.testing.assert_array_equal(forth["score"], back["score"])
    lowest, highest = matcher._trained.task.score_range
    expected = [match.score for match in matches]
    np.testing.assert_allclose(forth["score"], expected, atol=1e-5 * (highest - lowest))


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


def test_a_metric_that_does_not_fit_is_refused():
    with pytest.raises(RE2Error, match="one of: spearman, pearson"):
        Matcher.train(scored_rows(50), config=TINY, metric="f1", verbose=False)
