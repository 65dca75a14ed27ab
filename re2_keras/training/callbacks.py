"""Lets Keras callbacks follow the training loop, and stop it."""

import math
from collections.abc import Mapping, Sequence

import keras
import numpy as np

from re2_keras.errors import UsageError
from re2_keras.training.distribution import Distribution
from re2_keras.training.schedule import Schedule

_LOWER_IS_BETTER = frozenset({"loss", "ece", "mae"})

# These need the optimizer of a compiled model, and the loop keeps its own.
_OFFERED_AS = {
    keras.callbacks.LearningRateScheduler: "the setting `training.schedule`",
    keras.callbacks.ReduceLROnPlateau: "the setting `training.schedule`",
    keras.callbacks.SwapEMAWeights: "the setting `training.averaging`",
    keras.callbacks.BackupAndRestore: "`checkpoints=`",
    keras.callbacks.TensorBoard: "`tensorboard=`",
}


def check_callbacks(callbacks: Sequence[keras.callbacks.Callback]) -> None:
    if not isinstance(callbacks, Sequence):
        raise UsageError("`callbacks` takes a list, such as [keras.callbacks.EarlyStopping()].")
    for callback in callbacks:
        if not isinstance(callback, keras.callbacks.Callback):
            raise UsageError(f"`callbacks` takes Keras callbacks, not {callback!r:.80}.")
        for kind, instead in _OFFERED_AS.items():
            if isinstance(callback, kind):
                raise UsageError(f"{kind.__name__} needs Keras's own `fit`. Use {instead}.")


class Callbacks:
    """To a callback, an epoch is the stretch that ends with one check on the dev split.

    Attributes:
        in_use: Whether any worker has a callback.
    """

    def __init__(
        self,
        callbacks: Sequence[keras.callbacks.Callback],
        model: keras.Model,
        schedule: Schedule,
        distribution: Distribution,
    ) -> None:
        self._model, self._distribution = model, distribution
        self.in_use = self._on_any_worker(bool(callbacks))
        for callback in callbacks:
            _set_direction(callback)
        checks = math.ceil(schedule.total / schedule.check_interval)
        self._list = keras.callbacks.CallbackList(
            list(callbacks), model=model, epochs=checks, steps=None, verbose=1
        )
        self._batch, self._logs = 0, dict[str, float]()

    def begin_training(self) -> None:
        self._model.stop_training = False
        self._list.on_train_begin()

    def begin_batch(self, epoch: int) -> None:
        if self._batch == 0:
            self._list.on_epoch_begin(epoch)
        self._list.on_train_batch_begin(self._batch)

    def end_batch(self, losses: Sequence[float]) -> None:
        """As in `fit`, the loss is the epoch's mean so far."""
        if self._list.callbacks:
            self._list.on_train_batch_end(self._batch, {"loss": sum(losses) / len(losses)})
        self._batch += 1

    def end_epoch(self, epoch: int, loss: float, dev: Mapping[str, float]) -> None:
        self._logs = {"loss": loss} | {f"val_{name}": value for name, value in dev.items()}
        self._list.on_epoch_end(epoch, self._logs)
        self._batch = 0

    def end_training(self) -> None:
        self._list.on_train_end(self._logs)

    def ask_to_stop(self) -> bool:
        """The workers stop together, whichever of them was asked to."""
        return self.in_use and self._on_any_worker(self._model.stop_training)

    def _on_any_worker(self, holds: bool) -> bool:
        return bool(self._distribution.sum(np.array([holds], np.float32))[0])


def _set_direction(callback: keras.callbacks.Callback) -> None:
    """Keras tells whether more is better from a model's compiled metrics, and ours has none."""
    if getattr(callback, "mode", None) == "auto" and hasattr(callback, "monitor"):
        lower = callback.monitor.removeprefix("val_") in _LOWER_IS_BETTER
        callback.mode = "min" if lower else "max"
