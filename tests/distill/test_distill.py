import random

import numpy as np
import pytest
import tensorflow as tf

from re2_keras import Matcher
from re2_keras.distill.imitation import ImitationLoss
from re2_keras.errors import UsageError
from re2_keras.training import checkpoints
from tests.toy import BARE, THINGS, TINY, ranking_rows, scored_rows, toy_rows, write_tsv

pytestmark = pytest.mark.slow

BRIEF = TINY | {"training": TINY["training"] | {"epochs": 1, "fine_tuning_factor": 0.01}}


def teachers_scores(count):
    rows = toy_rows(count, seed=5)
    return [{"a": a, "b": b, "score": 0.9 if label == "same" else 0.1} for a, b, label in rows]


def ranking_scores(queries):
    rows = ranking_rows(queries, seed=5)
    return [{"a": a, "b": b, "score": 20 * label - 11} for a, b, label in rows]


@pytest.mark.parametrize(
    ("rows", "scores", "metric", "lowest"),
    [
        (toy_rows, teachers_scores(500), "accuracy", 0.95),
        (scored_rows, teachers_scores(500), "pearson", 0.9),
        (lambda count, seed=0: ranking_rows(count // 5, seed), ranking_scores(100), "mrr", 0.95),
    ],
    ids=["classes", "numbers", "ranking"],
)
def test_the_teacher_teaches_what_the_labels_alone_cannot(rows, scores, metric, lowest):
    options = {"validation": rows(10, seed=1), "config": BRIEF, "verbose": False}
    student = Matcher.distill(rows(60), scores=scores, passes=4, shared_answers=True, **options)
    assert student.evaluate(rows(200, seed=2))[metric] > lowest
    if metric == "accuracy":
        assert Matcher.train(rows(60), **options).evaluate(rows(200, seed=2))[metric] < 0.9


def test_held_out_texts_are_not_learned_from_and_a_wrong_teacher_is_told_of(
    capsys, tmp_path, monkeypatch
):
    def stop(_, lessons, *others):
        assert sum(map(len, lessons)) == 80
        raise KeyboardInterrupt

    monkeypatch.setattr("re2_keras.distill.distill.fit", stop)
    train, dev, test = (
        [(f"{a} {split} {row}", f"{b} {split}", label) for row, (a, b, label) in enumerate(rows)]
        for split, rows in enumerate([toy_rows(80), toy_rows(10), toy_rows(7)])
    )
    backwards = [
        {"a": a.upper() if (a, b, label) in test else a, "b": b, "score": int(label != "same")}
        for a, b, label in train + dev + test
    ]
    files = [write_tsv(tmp_path / "one.tsv", test[:3]), write_tsv(tmp_path / "two.tsv", test[3:])]
    with pytest.raises(KeyboardInterrupt):
        Matcher.distill(train, validation=dev, exclude=files, scores=backwards, config=BRIEF)
    said = capsys.readouterr().err
    assert "Left out 17 scored pairs" in said
    assert "scores for 80 pairs" in said
    assert "for being in --exclude too" not in said
    assert "Warning: that is not clearly above guessing" in said


def test_a_run_that_is_cut_off_in_either_stage_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    def run(**options):
        config = BARE | {"training": BARE["training"] | {"epochs": 2}}
        scores = teachers_scores(80)
        return Matcher.distill(toy_rows(60), scores=scores, passes=2, config=config, **options)

    save, saved = checkpoints.Checkpoints.save, []

    def save_and_stop(*arguments):
        saved.append(save(*arguments))
        if len(saved) in (1, 3):
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints.Checkpoints, "save", save_and_stop)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            run(checkpoints=tmp_path / "kept")
    resumed = run(checkpoints=tmp_path / "kept")
    assert len(saved) == 4
    np.testing.assert_equal(resumed.model.get_weights(), run().model.get_weights())
    assert not (tmp_path / "kept").exists()


def test_the_loss_ignores_filler_rows_and_what_a_softmax_ignores():
    taught = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
    loss = tf.function(ImitationLoss(taught), jit_compile=True)
    rows_and_lists, weights = np.float32([[4, 0], [2, 0], [0, 1]]), np.float32([1, 1, 0])
    same = taught[[4, 2, 1]] + np.float32([[7], [-3], [0]])
    assert float(loss(rows_and_lists, same, weights)) == pytest.approx(0, abs=1e-6)
    assert float(loss(rows_and_lists, taught[[2, 4, 0]], weights)) > 0.1


def renamed(rows):
    return [(a, b, "yes" if label == "same" else "no") for a, b, label in rows]


@pytest.mark.parametrize("symmetric", [False, True])
def test_init_learns_new_labels_from_few_pairs(model_dir, matcher, symmetric):
    config = {"training": {"epochs": 10, "batch_size": 16, "learning_rate": 0.01}}
    few, dev = renamed(toy_rows(32, seed=3)), renamed(toy_rows(20, seed=4))
    tuned = Matcher.train(few, validation=dev, init=model_dir, symmetric=symmetric, config=config)
    assert tuned.evaluate(renamed(toy_rows(200, seed=5)))["accuracy"] > 0.95
    assert tuned.tokenizer.vocabulary == matcher.tokenizer.vocabulary
    pair = random.Random(0).sample(THINGS, 2)
    forward, backward = tuned.predict([pair, pair[::-1]])
    assert (forward.score == pytest.approx(backward.score, rel=1e-5)) == symmetric


@pytest.mark.parametrize(
    ("options", "message"),
    [({"preset": "fast"}, "model.hidden_size"), ({"embeddings": "other"}, "keeps its embeddings")],
)
def test_init_refuses_another_architecture(model_dir, options, message):
    with pytest.raises(UsageError, match=message):
        Matcher.train(toy_rows(40), init=model_dir, **options)
