"""Intervals, counts and the word-overlap baseline."""

import logging
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from re2_keras import Matcher
from re2_keras.audit.evidence import Evidence, word_overlap
from re2_keras.data.pair import Pair
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.ranking import Ranking
from re2_keras.tasks.regression import Regression
from re2_keras.tasks.task import GoldLabels
from tests.toy import TINY, toy_rows

TWO = Classification(classes=("0", "1"), positive="1", threshold=0.5)
RARE = TWO.model_copy(update={"class_weights": (0.7, 3.0)})
THREE = Classification(classes=("0", "1", "2"), positive=None)
GRADES = Regression(lowest=0, highest=2)
TASKS = {
    "two": TWO,
    "rare": RARE,
    "three": THREE,
    "grades": GRADES,
    "ranks": Ranking(pointwise=TWO),
}


def drawn(task, count, random, noise=1.0):
    shares = [0.85, 0.15] if task is RARE else [0.4, 0.3, 0.3] if task in (THREE, GRADES) else None
    truth = random.choice(len(shares or "01"), count, p=shares)
    signal = truth[:, None] - 1.0 if task is GRADES else np.eye(task.num_outputs)[truth]
    logits = (signal + noise * random.normal(size=signal.shape)).astype(np.float32)
    gold = GoldLabels(list(map(str, truth)), [str(row // 5) for row in range(count)])
    return gold, task.outputs(logits)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_the_intervals_usually_hold_the_true_value(task):
    random, held = np.random.default_rng(0), Counter()
    truth = task.estimates(*drawn(task, 20_000, random))
    for _ in range(60):
        gold, outputs = drawn(task, 150, random)
        estimates = task.estimates(gold, outputs)
        held.update(name for name, e in estimates.items() if e.low <= truth[name].value <= e.high)
        assert estimates[task.main_metric].high - estimates[task.main_metric].low < 0.35
    # The ECE of a small sample is biased upwards, as the docs say.
    assert min(held[name] for name in truth if name != "ece") >= 51
    measured = Evidence("", estimates).metrics
    assert {n: measured[n] for n in measured.keys() - {"precision", "recall"}} == task.measure(
        gold, outputs
    )
    assert task.estimate(gold, outputs) == estimates[task.main_metric]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
@pytest.mark.parametrize("count", [1, 2, 5, 22])
def test_a_few_right_answers_prove_little(task, count):
    estimates = task.estimates(*drawn(task, count, np.random.default_rng(0), noise=0.01))
    # These three measure distances, which a few pairs can show to be small.
    for name in estimates.keys() - {"mae", "ece", "pearson"}:
        assert estimates[name].low < 0.98
        assert estimates[name].low <= estimates[name].value <= estimates[name].high


def test_accuracy_has_wilsons_interval():
    accuracy = TWO.estimate(*drawn(TWO, 22, np.random.default_rng(0), noise=0))
    expected = stats.binomtest(22, 22).proportion_ci(method="wilson")
    assert (accuracy.low, accuracy.high) == pytest.approx(expected, abs=1e-4)
    assert accuracy.describe() == "1.0000 on 22 pairs (95% interval 0.851 to 1.000)"


def test_each_metric_counts_what_it_is_a_mean_of():
    gold = GoldLabels(list("1001000"), list("aabbccc"))
    logits = np.array([[0, one] for one in (2, 1, -1, 1, -1, -1, -1)], np.float32)
    estimates = TASKS["ranks"].estimates(gold, TWO.outputs(logits))
    sizes = [estimates[name].size for name in ("mrr", "accuracy", "precision", "recall")]
    assert sizes == ["2 queries", "7 pairs", "3 pairs", "2 pairs"]
    assert (estimates["precision"].value, estimates["recall"].value) == (2 / 3, 1)


def overlapping(count, told):
    """One pair in ten is positive. With `told`, those are the ones that share a word."""
    shares = np.arange(count) % 10 == 0
    labels = shares if told else np.random.default_rng(count).permutation(shares)
    return [
        Pair(f"w{row} a", f"{'w' if same else 'x'}{row} b", str(int(label)), str(row // 10))
        for row, (same, label) in enumerate(zip(shares, labels, strict=True))
    ]


@pytest.mark.parametrize("task", [RARE, GRADES, TASKS["ranks"]], ids=["rare", "grades", "ranks"])
@pytest.mark.parametrize("is_fitted", [True, False])
def test_word_overlap_is_measured_by_the_main_metric(task, is_fitted):
    good, blind = (
        word_overlap(task, overlapping(300, told), overlapping(400, told) if is_fitted else None)
        for told in (True, False)
    )
    assert good.estimate.value == pytest.approx(1, abs=0.5 if task is GRADES else 0)
    assert blind.estimate.value < good.estimate.value - 0.3


def test_too_few_pairs_or_queries_give_no_baseline():
    assert word_overlap(TWO, overlapping(9, True)) is None
    assert word_overlap(TASKS["ranks"], overlapping(40, True)) is None


@pytest.mark.slow
def test_training_and_evaluate_say_what_their_figures_rest_on(tmp_path, caplog):
    caplog.set_level(logging.INFO, "re2_keras")
    dev = toy_rows(22, seed=1)
    matcher = Matcher.train(toy_rows(99), validation=dev, config=TINY, max_steps=2, verbose=False)
    assert "Warning: the dev split is small, with 22 pairs" in caplog.text
    metrics = matcher.evaluate(dev, report=tmp_path / "page.html")
    assert type(metrics) is dict
    assert set(metrics) == {
        "accuracy",
        "balanced_accuracy",
        "f1",
        "auc",
        "ece",
        "precision",
        "recall",
    }
    said = [line for line in caplog.messages if "on 22 pairs (95% interval" in line]
    assert [line.endswith("for word overlap alone.") for line in said] == [True, True]
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(part in page for part in ("<dt>Recall", "<dt>Word overlap", "Precision and recall"))
