"""The steps of training, in their order: `begin`, then `tune` if asked, then `finish`.

`train` runs them in one process. The pipeline runs them in Prepare, the Tuner and the Trainer.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import keras

from re2_keras.config import Config
from re2_keras.data.pair import Columns, Pair
from re2_keras.inference.trained_model import TrainedModel
from re2_keras.model_folder.trials import Tuning
from re2_keras.report.evaluate import record_dev_results
from re2_keras.training.batches import Blocks
from re2_keras.training.checkpoints import Checkpoints
from re2_keras.training.distribution import Distribution
from re2_keras.training.fine_tuning import at_a_lower_rate
from re2_keras.training.fit import RunContext, fit
from re2_keras.training.prepare import load_start, prepare
from re2_keras.training.tuning import at_best_trial, tune, tuned
from re2_keras.training.warm_start import has_outputs_of
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike

__all__ = ["Start", "begin", "finish", "run_context", "tune"]


class Start(NamedTuple):
    """A stored model to train further.

    Attributes:
        called: Its name in a message, if the user is to be told of it.
        lowers_rate: Whether to go on at a lower learning rate, if it knows the labels already.
    """

    folder: PathLike
    called: PathLike | None = None
    lowers_rate: bool = True


def run_context(
    distribution: Distribution,
    checkpoints: PathLike | None,
    tensorboard: PathLike | None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> RunContext:
    kept = None if checkpoints is None else Checkpoints(checkpoints)
    return RunContext(distribution, kept, tensorboard, callbacks)


def begin(
    config: Config,
    train: Iterable[Pair],
    held_out: Iterable[Pair],
    columns: Columns | None,
    start: Start | None = None,
    *,
    latest: int | None = None,
    pretrain: Callable[[TrainedModel], None] | None = None,
    reused: Tuning | None = None,
) -> TrainedModel:
    """Builds or loads the model to fit, and settles its task, vocabulary and learning rate.

    Args:
        latest: The newest version of a pretrained model that it may choose to start from.
        pretrain: Trains the model in place before it sees the labels, which then fine-tune it.
        reused: An earlier model's tuning, whose settings this one takes.
    """
    earlier = start and load_start(start.folder, config)
    trained = prepare(config, train, held_out, columns, earlier, latest)
    knows_the_task = False
    if start and earlier:
        same_outputs = has_outputs_of(earlier, trained.task)
        knows_the_task = same_outputs and start.lowers_rate
        if start.called:
            anew = "" if same_outputs or earlier.name else ", with a new last layer for your labels"
            say(f"Starting from the weights of {earlier.name or start.called}{anew}.")
    if pretrain:
        pretrain(trained)
    if trained.config.pretrained or pretrain or knows_the_task:
        if not trained.config.pretrained:
            trained.config = at_a_lower_rate(trained.config, config.given)
        say(f"Fine-tuning at a learning rate of {trained.config.training.learning_rate:g}.")
    return tuned(trained, reused) if reused else trained


def finish(
    trained: TrainedModel,
    train: Blocks,
    dev: Blocks,
    context: RunContext,
    tuning: Tuning | None,
    *,
    train_pairs: Iterable[Pair],
    dev_pairs: Sequence[Pair],
    save: Callable[[TrainedModel], None] | None,
) -> TrainedModel:
    """Fits the model, with the best trial's settings if it was tuned, and writes its report.

    Args:
        train_pairs: What word overlap is fitted on. It may be a sample of `train`.
        dev_pairs: What the report shows. It may be a sample of `dev`.
        save: The chief calls it, and only then clears the checkpoints away.
    """
    if tuning:
        trained, context = tuned(trained, tuning), at_best_trial(context, tuning)
    record_dev_results(trained, fit(trained, train, dev, context), dev_pairs, train_pairs)
    if save and context.distribution.cluster.is_chief:
        save(trained)
    context.clear_checkpoints()
    return trained
