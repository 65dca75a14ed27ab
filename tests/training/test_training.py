import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from re2_keras import Matcher, RE2Error
from re2_keras.config import resolve_config
from re2_keras.training.batches import Examples, epoch_batches, training_batches
from re2_keras.training.schedule import Average, learning_rate
from tests.toy import TINY, toy_rows, untrained


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(0, 50), max_size=300), st.integers(1, 9))
def test_an_epoch_has_each_row_once(lengths, size):
    batches = training_batches(
        np.array(lengths, int), np.arange(len(lengths)), size, np.random.default_rng(0)
    )
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert all(1 <= len(batch) <= size for batch in batches)


def test_a_querys_candidates_share_a_batch_unless_they_are_too_many():
    random = np.random.default_rng(0)
    lists = random.permutation(np.repeat(np.arange(40), [*[5] * 39, 70]))
    batches = training_batches(random.integers(1, 30, len(lists)), lists, 16, random)
    assert sorted(np.concatenate(batches)) == list(range(len(lists)))
    assert max(map(len, batches)) <= 16
    assert all(sum(number in lists[rows] for rows in batches) == 1 for number in range(39))


@pytest.mark.parametrize("rate", [0, 0.25, 0.95])
def test_word_dropout_leaves_out_other_tokens_in_each_epoch_and_empties_no_text(rate):
    text = "a b c d e f g h"
    rows = [(text, ["", "a"][row % 2], row % 2) for row in range(400)]
    trained, pairs = untrained(rows, TINY | {"training": {"word_dropout": rate, "batch_size": 400}})
    blocks, whole = [Examples.from_pairs(pairs, trained.tokenizer)], trained.tokenizer([text])[0]
    first, again, second = (
        next(epoch_batches(trained.config, trained.task, blocks, epoch)) for epoch in (0, 0, 1)
    )
    for ids in first.ids_a:
        kept = [token for token in whole.numpy() if token in ids]
        assert kept
        assert list(ids) == kept + [0] * (len(ids) - len(kept))
    assert np.array_equal(first.ids_b[:, 0] > 0, first.targets > 0)
    assert np.mean(first.ids_a > 0) == pytest.approx(1 - rate + rate**8, abs=0.05)
    assert np.array_equal(first.ids_a, again.ids_a)
    assert np.array_equal(first.ids_a, second.ids_a) == (not rate)


def test_buckets_leave_little_padding():
    random = np.random.default_rng(0)
    lengths = random.integers(5, 100, 5000)
    padded = sum(
        lengths[rows].max() * len(rows)
        for rows in training_batches(lengths, np.arange(5000), 32, random)
    )
    assert padded < 1.1 * lengths.sum()


@pytest.mark.parametrize(
    ("preset", "seen", "rate"),
    [
        ("snli", 1_024_000, 0.00105),
        ("snli", 2_048_000 + 255_999, 0.002),
        ("snli", 2_048_000 + 512_000, 0.002 * 0.94**2),
        ("snli", 10**8, 1e-4),
        ("quora", 256_000, 0.0012 * 0.95),
        ("scitail", 10**7, 0.001),
    ],
)
def test_the_papers_schedules(preset, seen, rate):
    assert learning_rate(resolve_config(preset=preset).training, seen, 10**9) == pytest.approx(rate)


@pytest.mark.slow
def test_the_seed_fixes_the_model():
    config = TINY | {"model": TINY["model"] | {"dropout": 0.2}}
    first, again = (Matcher.train(toy_rows(80), config=config, epochs=1, seed=7) for _ in range(2))
    assert first.predict(toy_rows(5, seed=9)) == again.predict(toy_rows(5, seed=9))
    assert first._trained.config.seed == 7
    first, other = (untrained(toy_rows(80), config | {"seed": seed})[0] for seed in (1, 2))
    assert not np.array_equal(first.model.get_weights()[0], other.model.get_weights()[0])


@pytest.mark.slow
def test_training_stops_early_and_keeps_its_best_weights(capsys):
    flipped = [(a, b, "same" if y != "same" else "different") for a, b, y in toy_rows(60, 1)]
    config = TINY | {"training": TINY["training"] | {"epochs": 30, "patience": 4}}
    matcher = Matcher.train(toy_rows(400), validation=flipped, config=config)
    printed = capsys.readouterr()
    assert "dev loss" in printed.err
    assert "not clearly above guessing" in printed.err
    assert not printed.out
    scores = [checkpoint.dev_metric for checkpoint in matcher._trained.history]
    assert len(scores) < 30
    texts_a, texts_b, labels = zip(*flipped, strict=True)
    uncalibrated = matcher.model([matcher.tokenizer(texts_a), matcher.tokenizer(texts_b)])
    right = np.argmax(uncalibrated, axis=1) == (np.array(labels) == "same")
    assert right.mean() == max(scores) > scores[-1]


@pytest.mark.slow
def test_a_model_that_loses_to_word_overlap_is_told_so(capsys):
    rows = [(f"w{n} a", f"w{n + n % 2} a", ["same", "different"][n % 2]) for n in range(400)]
    Matcher.train(rows, config=TINY | {"model": TINY["model"] | {"soft_match": False}}, max_steps=1)
    assert "1.000 for word overlap alone.\nWarning: word overlap" in capsys.readouterr().err


def test_a_validation_label_that_training_lacks_is_refused():
    with pytest.raises(RE2Error, match="lack: 'maybe'"):
        Matcher.train(toy_rows(50), validation=[("a", "b", "maybe")], config=TINY)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"precision": "bfloat16"},
        # The test of the TPU's step learns under XLA too.
        pytest.param({"xla": True}, marks=pytest.mark.acceptance),
        pytest.param({"xla": True, "precision": "float16"}, marks=pytest.mark.acceptance),
    ],
    ids=str,
)
def test_training_learns_in_other_precisions_and_under_xla(options):
    config = TINY | {
        "model": TINY["model"] | {"dropout": 0.05},
        "training": TINY["training"] | options,
    }
    matcher = Matcher.train(toy_rows(600), config=config, verbose=False)
    assert matcher.evaluate(toy_rows(100, seed=1))["accuracy"] > 0.95
    assert {layer.compute_dtype for layer in matcher.model._flatten_layers()} == {"float32"}


def test_the_average_smooths_the_jitter_and_leaves_the_weights_alone():
    weight = keras.Variable(np.full(100, 50, np.float32))
    average, random = Average([weight], 0.2), np.random.default_rng(0)
    for steps in range(1, 1004):
        weight.assign(last := random.normal(3, 1, 100).astype(np.float32))
        average.follow(steps)
    with average.placed_in([weight], steps):
        np.testing.assert_allclose(weight.numpy(), 3, atol=0.6)
    np.testing.assert_array_equal(weight.numpy(), last)
