import csv

import keras
import numpy as np
import pytest
from keras.callbacks import CSVLogger, EarlyStopping, LambdaCallback, ModelCheckpoint

from re2_keras import Matcher
from re2_keras.errors import UsageError
from tests.toy import TINY, scored_rows, toy_rows

pytestmark = pytest.mark.slow


def train(*callbacks, rows=toy_rows, **training):
    """Four steps an epoch."""
    config = TINY | {"training": TINY["training"] | {"averaging": 0.5} | training}
    return Matcher.train(rows(64), validation=rows(20, 2), config=config, callbacks=callbacks)


def test_callbacks_see_every_step_and_check_and_change_nothing(tmp_path):
    events, saved = [], tmp_path / "{epoch}.keras"
    watcher = LambdaCallback(
        on_train_begin=lambda logs: events.append("begin"),
        on_epoch_begin=lambda epoch, logs: events.append(f"epoch {epoch}"),
        on_train_batch_end=lambda batch, logs: events.append(batch),
        on_epoch_end=lambda epoch, logs: events.append(f"checked {epoch}"),
        on_train_end=lambda logs: events.append("end"),
    )
    matcher = train(watcher, CSVLogger(tmp_path / "log.csv"), ModelCheckpoint(saved), epochs=2)

    first, second = ([f"epoch {n}", 0, 1, 2, 3, f"checked {n}"] for n in range(2))
    assert events == ["begin", *first, *second, "end"]
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    metrics = {f"val_{name}" for name in matcher.dev_metrics.keys() - {"precision", "recall"}}
    assert rows[0].keys() == {"epoch", "loss", "val_loss"} | metrics
    logged = [[float(row[name]) for name in ("loss", "val_loss", "val_accuracy")] for row in rows]
    history = matcher._trained.history
    assert logged == [[point.train_loss, point.dev_loss, point.dev_metric] for point in history]

    best = max(range(2), key=lambda n: (logged[n][2], -logged[n][1]))
    weights = matcher.model.get_weights()
    kept = keras.saving.load_model(tmp_path / f"{best + 1}.keras")
    np.testing.assert_equal(kept.get_weights(), weights)
    np.testing.assert_equal(train(epochs=2).model.get_weights(), weights)


def test_early_stopping_stops_and_its_restored_weights_are_kept(capsys):
    # No later check can be better by so much, so the first one's weights come back.
    stopper = EarlyStopping("val_spearman", min_delta=9, patience=3, restore_best_weights=True)
    other = EarlyStopping("val_mae", patience=99)
    matcher = train(stopper, other, rows=scored_rows)
    assert (stopper.mode, other.mode) == ("max", "min")
    assert len(matcher._trained.history) == 4
    np.testing.assert_equal(matcher.model.get_weights(), stopper.best_weights)
    assert "Kept the weights that a callback chose" in capsys.readouterr().err


def test_a_stop_within_an_epoch_ends_with_a_check():
    class StopAtSecondBatch(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs):
            self.model.stop_training = batch == 1

    assert [point.epoch for point in train(StopAtSecondBatch())._trained.history] == [0.5]


@pytest.mark.parametrize(
    ("callbacks", "message"),
    [
        ([keras.callbacks.ReduceLROnPlateau()], "training.schedule"),
        ([print], "takes Keras callbacks"),
        (EarlyStopping(), "takes a list"),
    ],
)
def test_what_cannot_work_is_refused_before_the_data_is_read(callbacks, message):
    with pytest.raises(UsageError, match=message):
        Matcher.train("no such file", callbacks=callbacks)
