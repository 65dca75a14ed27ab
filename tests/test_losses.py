"""`RankingLoss` in plain Keras. Nothing here needs TensorFlow, so it runs on every backend."""

import math

import keras
import numpy as np
import pytest

from re2_keras import RE2
from re2_keras.errors import UsageError
from re2_keras.losses import QueryBatches, RankingLoss

# Query 7 has its right answer at odds of 3 to 1, and query 2 has none.
LABELS_AND_QUERIES = np.array([[1, 7], [0, 2], [0, 7], [0, 2]])
SCORES = np.float32([[math.log(3)], [500], [0], [0]])


def test_candidates_are_compared_within_their_own_query():
    two_logits = np.pad(SCORES, [(0, 0), (1, 0)]) + 5
    flipped = np.abs(LABELS_AND_QUERIES - [1, 0])
    losses = [
        RankingLoss()(LABELS_AND_QUERIES, SCORES),
        RankingLoss()(LABELS_AND_QUERIES, two_logits),
        RankingLoss(positive_class=0)(flipped, two_logits[:, ::-1].copy()),
    ]
    assert list(map(float, losses)) == pytest.approx([-math.log(0.75)] * 3, abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_the_loss_is_the_weighted_mean_of_each_lists_cross_entropy(seed):
    random = np.random.default_rng(seed)
    gains, weights, scores = random.random((3, 20), np.float32)
    queries = random.integers(1000, 1006, 20)
    log_sums = np.array([np.log(np.exp(scores[queries == query]).sum()) for query in queries])
    listwise = np.average(log_sums - scores, weights=gains * weights)
    loss = RankingLoss(keras.losses.MeanSquaredError())
    value = loss(np.stack([gains, queries], 1).astype("float32"), scores[:, None], weights)
    assert float(value) == pytest.approx(listwise + np.mean(weights * (gains - scores) ** 2), 1e-5)


def test_a_batch_without_a_relevant_candidate_has_no_loss():
    assert float(RankingLoss()(LABELS_AND_QUERIES * [0, 1], SCORES)) == 0


def test_batches_hold_whole_queries_and_change_with_each_epoch():
    queries = [f"query {number}" for number in np.random.default_rng(0).integers(0, 11, 50)]
    batches = QueryBatches([np.arange(50)] * 2, np.arange(50) / 50, queries, queries_per_batch=3)

    def epoch():
        lists = []
        for index in range(len(batches)):
            (_, rows), targets = batches[index]
            np.testing.assert_allclose(targets[:, 0], rows / 50, atol=1e-6)
            lists += [rows[targets[:, 1] == number].tolist() for number in set(targets[:, 1])]
        batches.on_epoch_end()
        return lists

    first, second = epoch(), epoch()
    whole = [[row for row in range(50) if queries[row] == query] for query in set(queries)]
    assert sorted(first) == sorted(second) == sorted(whole)
    assert first != second


def test_sorted_rows_fit_without_shuffling():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", RankingLoss())
    targets = np.float32([[1, 0], [0, 0], [0, 1], [1, 1]])
    history = model.fit(np.ones((4, 1)), targets, batch_size=2, shuffle=False, verbose=0).history
    assert history["loss"] == pytest.approx([math.log(2)])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: RankingLoss()(LABELS_AND_QUERIES[:, 0], SCORES), "label, query number"),
        (lambda: RankingLoss()(LABELS_AND_QUERIES, np.zeros((4, 3), "float32")), "one or two"),
        (lambda: QueryBatches([["a"], ["b"]], [1, 0], ["a"]), "one label and one query"),
        (lambda: RankingLoss("mse"), "must be a `keras.losses.Loss`"),
        (lambda: RankingLoss(positive_class=2), "must be 0 or 1"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake()


@pytest.mark.slow
def test_re2_learns_to_rank_with_it_and_reloads_with_it(tmp_path):
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    candidates = np.array([random.permutation(8)[:4] + 1 for _ in range(64)])
    queries = np.repeat(candidates[:, 0], 4)
    ids = [queries[:, None], candidates.reshape(-1, 1)]
    targets = np.stack([queries == candidates.ravel(), np.arange(256) // 4], 1).astype("float32")

    model = RE2(vocabulary_size=9, num_outputs=1, embedding_dim=16, hidden_size=16, dropout=0.0)
    loss = RankingLoss(keras.losses.BinaryCrossentropy(from_logits=True))
    model.compile(keras.optimizers.Adam(0.01), loss)
    with pytest.raises(ValueError, match="QueryBatches"):  # Keras wraps it in its own
        model.fit(ids, targets, verbose=0)
    model.compile(keras.optimizers.Adam(0.01), loss)
    mixed = random.permutation(256)
    batches = QueryBatches([side[mixed] for side in ids], *targets[mixed].T)
    model.fit(batches, epochs=10, verbose=0)
    scores = model.predict(ids, verbose=0)
    assert np.mean(scores.reshape(-1, 4).argmax(axis=1) == 0) > 0.95

    model.save(tmp_path / "ranker.keras")
    reloaded = keras.saving.load_model(tmp_path / "ranker.keras")
    assert reloaded.loss.get_config() == loss.get_config()
    value = reloaded.evaluate(ids, targets, batch_size=256, verbose=0)
    assert value == pytest.approx(float(loss(targets, scores)), abs=1e-5)
