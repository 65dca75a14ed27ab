"""Tunes the training settings, by the main metric on dev.

Each trial keeps its last checkpoint, so tuning that starts again passes through the finished
ones without a step.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from re2_keras.errors import DataError, UsageError
from re2_keras.inference.trained_model import TrainedModel, build_model
from re2_keras.model_folder.trials import Trial, Tuning, as_yaml, value_in, with_settings
from re2_keras.training.batches import Blocks
from re2_keras.training.fine_tuning import LEAST_DEV_TO_CHOOSE_BY
from re2_keras.training.fit import DivergedError, RunContext, dev_scores, fit
from re2_keras.training.tuning_options import TuningOptions
from re2_keras.utils.console import counted, say

_Values = Mapping[str, Any]


def tune(
    start: TrainedModel, train: Blocks, dev: Blocks, context: RunContext, asked: TuningOptions
) -> Tuning:
    """Trains a copy of `start` in each trial. Of equally good trials, the first is the best."""
    from re2_keras.training.trial_choice import best_trial  # KerasTuner is slow to import

    if not any(map(len, dev)):
        raise DataError("--tune has no dev pairs to compare trials on. Pass --validation.")
    metric, space = start.task.main_metric, asked.space_around(start.config)
    if start.config.training.max_steps and "training.epochs" in space:
        raise UsageError("`max_steps` takes the place of `epochs`, so the space cannot have those.")
    trials, dev_size = list[Trial](), 0.0

    def measure(settings: _Values) -> float:
        nonlocal dev_size
        number, score = len(trials) + 1, math.nan
        say(f"Trial {number} of {asked.trials}: {as_yaml(settings)}")
        trained = _with(start, settings)
        try:
            scored = fit(trained, train, dev, context.for_stage(_stage(number)))
            score = dev_scores(trained.task, scored, context.distribution)["dev_metric"]
            dev_size = trained.task.effective_size(scored.gold)
            say(f"Trial {number} has a dev {metric} of {score:.4f}.")
        except DivergedError:
            say(f"Trial {number} diverged.")
        finite = score if math.isfinite(score) else None
        trials.append(Trial(settings=dict(settings), dev_metric=finite))
        return -math.inf if finite is None else finite

    usual = {name: value_in(start.config, name) for name in space}
    best = best_trial(measure, space, usual, asked.trials, start.config.seed)
    tuning = Tuning(metric=metric, trials=trials, best=best)
    if tuning.chosen.dev_metric is None:
        raise UsageError("Every trial diverged. Lower `training.learning_rate`.")
    if len(trials) < asked.trials:
        say(f"The space has no more than these {counted(len(trials), 'trial')}.")
    say(_outcome(tuning))
    if best > 1 and dev_size < LEAST_DEV_TO_CHOOSE_BY:
        say("Warning: on so small a dev split, the best trial may be only the luckiest.")
    return tuning


def tuned(start: TrainedModel, tuning: Tuning) -> TrainedModel:
    """A copy of `start`, to train with the chosen settings."""
    return replace(_with(start, tuning.chosen.settings), tuning=tuning)


def at_best_trial(context: RunContext, tuning: Tuning) -> RunContext:
    """Lets `fit` take the best trial's weights from its checkpoint, unless callbacks must watch."""
    # Every trial's is claimed, to be cleared with this run: the pipeline tunes in another process.
    trials = [context.for_stage(_stage(number + 1)) for number in range(len(tuning.trials))]
    if context.callbacks:
        return context
    say(f"Going back to trial {tuning.best} for its weights.")
    return replace(context, checkpoints=trials[tuning.best - 1].checkpoints)


def _stage(number: int) -> str:
    return f"trial-{number}"


def _with(start: TrainedModel, settings: _Values) -> TrainedModel:
    config = with_settings(start.config, settings)
    model = build_model(config, start.task, start.tokenizer)
    model.set_weights(start.model.get_weights())
    return replace(start, config=config, model=model)


def _outcome(tuning: Tuning) -> str:
    if tuning.best == 1:
        return "No trial beat the first, so its settings stay."
    first = tuning.trials[0].dev_metric
    against = "diverged" if first is None else f"has {first:.4f}"
    return (
        f"Trial {tuning.best} is the best, with a dev {tuning.metric} of "
        f"{tuning.chosen.dev_metric:.4f}, where the first {against}. "
        f"Its settings: {as_yaml(tuning.chosen.settings)}"
    )
