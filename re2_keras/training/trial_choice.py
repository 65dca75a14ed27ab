"""KerasTuner's part of tuning: which settings to try, and which did best.

Its own files are thrown away: a kill can leave them half written, and they do not notice new data.
The trials follow from the seed instead, so tuning that starts again asks for the same ones.
"""

import tempfile
from collections.abc import Callable, Mapping
from typing import Any

import keras_tuner
from keras_tuner.engine.base_tuner import BaseTuner

from re2_keras.training.tuning_options import Space

Values = Mapping[str, Any]


def best_trial(
    measure: Callable[[Values], float], space: Space, first: Values, trials: int, seed: int
) -> int:
    """Measures each trial in turn, and returns the number, from 1, of the first that is highest."""
    oracle = _Oracle(space, first, trials, seed)

    class Tuner(BaseTuner):
        def run_trial(self, trial: Any) -> float:
            try:
                return measure(oracle.settings_of(trial))
            except Exception as error:  # KerasTuner would print it and go on
                raise keras_tuner.errors.FatalError from error

    with tempfile.TemporaryDirectory() as folder:
        try:
            Tuner(oracle, directory=folder).search()
        except keras_tuner.errors.FatalError as error:
            raise error.__cause__ or error from None
    return int(oracle.get_best_trials()[0].trial_id) + 1


class _Oracle(keras_tuner.oracles.RandomSearchOracle):
    """Random search without repeats, after a first trial that need not lie in the space."""

    def __init__(self, space: Space, first: Values, trials: int, seed: int) -> None:
        # By position, since a `Choice` would turn `True` into 1.
        choices = keras_tuner.HyperParameters()
        for name, values in space.items():
            choices.Choice(name, list(range(len(values))))
        # KerasTuner takes a seed of 0 for none.
        super().__init__(keras_tuner.Objective("dev", "max"), trials, seed + 1, choices)
        self.verbose = 0
        self._max_collisions = 1000  # or it gives up on a small space before it is exhausted
        self._values = {name: list(dict.fromkeys([*space[name], first[name]])) for name in space}
        self._first = {name: self._values[name].index(first[name]) for name in space}

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        if self.trials:
            return super().populate_space(trial_id)
        return {"status": "RUNNING", "values": self._first}

    def settings_of(self, trial: Any) -> Values:
        return {name: values[trial.hyperparameters[name]] for name, values in self._values.items()}
