import keras
import numpy as np
import pytest

from re2_keras import Matcher
from re2_keras.config import resolve_config
from re2_keras.data.pair import Pair
from re2_keras.data.training_data import for_task
from re2_keras.inference.trained_model import load_trained_model
from re2_keras.model_folder.history import CurvePoint, first_or_last
from re2_keras.model_folder.manifest import config_of
from re2_keras.model_folder.stored_model import read_model
from re2_keras.training.prepare import prepare
from tests.toy import intent_rows, ranking_rows, scored_rows, toy_rows

pytestmark = pytest.mark.usefixtures("archives")

ROWS = toy_rows(60)


def logits(trained):
    sides = list(zip(*ROWS, strict=True))[:2]
    return trained.model([trained.tokenizer(side) for side in sides]).numpy()


def relabelled(*labels):
    return [(a, b, labels[index % len(labels)]) for index, (a, b, _) in enumerate(ROWS)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rows", "options", "head"),
    [
        ("similarity-en", scored_rows(60), {"task": "regression"}, "symmetric"),
        ("similarity-en", ROWS, {}, "symmetric"),
        ("similarity-en", relabelled("entails", "neutral"), {}, "absolute"),
        ("similarity-en", relabelled("1", "0"), {"symmetric": True}, "symmetric"),
        ("similarity-en", relabelled("entailment", "neutral", "contradiction"), {}, "absolute"),
        ("rerank-en", ranking_rows(12), {"task": "ranking"}, "full"),
    ],
)
def test_the_first_score_is_the_pretrained_logit_stretched(name, rows, options, head):
    start, config = load_trained_model(name), resolve_config(init=config_of(name), **options)
    pairs = list(for_task((Pair(a, b, str(label)) for a, b, label in rows), config.task))
    trained = prepare(config, pairs, [], None, start)
    assert trained.config.model.prediction == head
    assert not trained.model.get_layer("embedding").trainable

    task, found = trained.task.pointwise, logits(trained)
    score = found[:, task.positive_index if task.classes else 0]
    if task.num_outputs == 2:
        score = score - found[:, 1 - task.positive_index]
    slope, offset = np.polyfit(logits(start)[:, 0], score, 1)
    assert slope > 0.1
    np.testing.assert_allclose(score, slope * logits(start)[:, 0] + offset, atol=1e-5)


@pytest.mark.slow
def test_a_widened_head_learns_order(tmp_path):
    rows = [(f"my {a}", a, "entails") for a, _, _ in toy_rows(150)]
    rows += [(b, a, "neutral") for a, b, _ in rows]
    settings = {"training": {"learning_rate": 0.02, "epochs": 12}, "model": {"dropout": 0}}
    matcher = Matcher.train(rows, init="similarity-en", config=settings, verbose=False)
    assert matcher.evaluate(rows, split="all")["accuracy"] > 0.9
    assert matcher._trained.config.training.learning_rate == 0.02

    matcher.save(tmp_path / "model")
    assert (
        "started from the pretrained `similarity-en@2`"
        in (tmp_path / "model/README.md").read_text()
    )
    again = prepare(
        resolve_config(init=config_of(tmp_path / "model")),
        [Pair(*row) for row in rows],
        [],
        None,
        load_trained_model(tmp_path / "model"),
    )
    assert (again.base_model, again.name) == ("similarity-en@2", None)
    assert np.array_equal(logits(again), logits(matcher._trained))


@pytest.mark.slow
@pytest.mark.parametrize("dev_size", [30, 300])
def test_harmful_labels_leave_the_start(dev_size):
    pretrained = Matcher.load("similarity-en")

    def as_scored(rows):
        found = np.array([match.score for match in pretrained.predict(rows)])
        found = (found - found.min()) / np.ptp(found)
        return [(*row[:2], round(float(score), 4)) for row, score in zip(rows, found, strict=True)]

    epochs = []
    noise = np.random.default_rng(0)
    matcher = Matcher.train(
        [(a, b, round(score / 2 + noise.uniform(0, 0.5), 4)) for a, b, score in as_scored(ROWS)],
        validation=as_scored(toy_rows(dev_size, 1)),
        task="regression",
        init="similarity-en",
        config={"training": {"learning_rate": 1.0}},
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=lambda n, logs: epochs.append(n))],
        verbose=False,
    )
    assert matcher._trained.history[0].epoch == 0
    assert epochs == list(range(len(matcher._trained.history) - 1))
    assert all(
        map(np.array_equal, matcher.model.get_weights()[:-2], pretrained.model.get_weights())
    )


@pytest.mark.parametrize(
    ("last", "kept"), [((0.7, 0.6), 0), ((0.8, 0.6), 0), ((0.7, 0.4), 2), ((0.9, 0.6), 2)]
)
def test_a_small_dev_split_cannot_pick_a_lucky_check(last, kept):
    history = [
        CurvePoint(epoch=epoch, train_loss=None, dev_metric=metric, dev_loss=loss)
        for epoch, (metric, loss) in enumerate([(0.8, 0.5), (1.0, 0.1), last])
    ]
    assert first_or_last(history).epoch == kept


@pytest.mark.slow
def test_intents_teach_the_encoder_under_word_dropout():
    rows = [{"text": text, "intent": intent} for text, intent in intent_rows(6)]
    start, moved = load_trained_model("similarity-en").model, set()

    def compare(batch, logs):
        for own, first in zip(
            watcher.model.text_encoder.weights, start.text_encoder.weights, strict=True
        ):
            if not np.array_equal(own, first):
                moved.add(own.path)

    watcher = keras.callbacks.LambdaCallback(on_train_batch_end=compare)
    matcher = Matcher.train(rows, max_steps=3, callbacks=[watcher], verbose=False)
    assert moved == {weight.path for weight in start.text_encoder.weights} - {
        "embedding/embeddings"
    }
    assert matcher._trained.config.training.word_dropout > 0


def test_a_model_that_was_changed_in_keras_no_longer_passes_for_the_pretrained_one(tmp_path):
    matcher = Matcher.load("similarity-en")
    bias = matcher.model.get_layer("prediction").logits.bias
    matcher.save(tmp_path / "same")
    bias.assign(bias + 1)
    matcher.save(tmp_path / "changed")
    same, changed = (read_model(tmp_path / name).manifest for name in ("same", "changed"))
    assert (same.name, changed.name) == ("similarity-en@2", None)
    assert changed.base_model == "similarity-en@2"
    assert "started from the pretrained" in (tmp_path / "changed" / "README.md").read_text()
