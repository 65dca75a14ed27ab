import numpy as np
import pytest

from re2_keras import Matcher
from re2_keras.data.pair import Pair
from re2_keras.training.batches import Examples
from re2_keras.training.contrast import with_contrast
from re2_keras.training.losses import loss_for
from tests.toy import TINY, intent_rows, untrained

CHAIN = [("a", "b", 1), ("a", "x", 0), ("b", "c", 1), ("b", "y", 0), ("x", "y", 0)]


@pytest.mark.parametrize("transitive", [True, False])
def test_the_loss_is_the_tasks_plus_a_softmax_over_the_batchs_distinct_texts(transitive):
    trained, _ = untrained(CHAIN * 3, TINY | {"task": "ranking"})
    pairs = [Pair(a, b, str(label), a) for a, b, label in CHAIN]
    blocks = [Examples.from_pairs(part, trained.tokenizer) for part in (pairs[:2], pairs[2:])]
    objective, blocks = with_contrast(trained.task, blocks, transitive=transitive)
    random = np.random.default_rng(0)
    vectors = {text: random.normal(0, 0.2, 4) for text in "abcxy"}
    logits, lists = random.normal(size=(5, 2)), [0, 0, 1, 1, 2]

    matches = {"a": "bc", "b": "ac", "c": "ab"} if transitive else {"a": "b", "b": "ac", "c": "b"}
    expected = float(loss_for(trained.task)(np.c_[[row[2] for row in CHAIN], lists], logits))
    temperature, weight = (0.05, 30) if transitive else (0.07, 3)
    for text, right in matches.items():
        odds = np.exp([vectors[text] @ vectors[other] / temperature for other in right + "xy"])
        expected -= weight * np.log(odds[: len(right)].sum() / odds.sum()) / len(CHAIN)

    rows = objective.targets([label for block in blocks for label in block.gold.labels])
    outputs = np.c_[logits, [np.r_[vectors[a], vectors[b]] for a, b, _ in CHAIN]]
    # A row that only fills the batch comes with the target 0.
    y_true = np.float32(np.r_[np.c_[rows, lists], [[0, 3]]])
    y_pred, weights = np.float32(np.r_[outputs, np.ones((1, 10))]), np.float32([1] * 5 + [0])
    assert float(loss_for(objective)(y_true, y_pred, weights)) == pytest.approx(expected, 1e-4)


@pytest.mark.slow
def test_intents_train_both_the_vectors_and_the_score(tmp_path):
    rows = intent_rows(16)
    known, new = rows[::2], rows[1::2]
    config = TINY | {"model": TINY["model"] | {"vector_size": 16}, "training": {"batch_size": 64}}
    config["training"] |= {"learning_rate": 0.02, "max_steps": 60}
    Matcher.train(known, config=config, verbose=False).save(tmp_path / "model")
    matcher = Matcher.load(tmp_path / "model")
    cosines = matcher.embed([text for text, _ in new]) @ matcher.embed([t for t, _ in known]).T
    same = np.array([[one == other for _, other in known] for _, one in new])
    assert same[np.arange(len(new)), cosines.argmax(axis=1)].mean() > 0.9
    assert cosines[same].mean() > cosines[~same].mean() + 0.5
    assert matcher.evaluate(new)["mrr"] > 0.9
