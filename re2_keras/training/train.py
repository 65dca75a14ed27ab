"""The one entry to training: from a user's options to a trained model."""

from collections.abc import Callable

from re2_keras.config import Config
from re2_keras.data.pair import DEV, TRAIN
from re2_keras.data.training_data import TrainingData
from re2_keras.inference.trained_model import TrainedModel, save_trained_model
from re2_keras.inference.warm_start import has_outputs_of
from re2_keras.report.evaluate import record_dev_results
from re2_keras.training.batches import Examples
from re2_keras.training.callbacks import check_callbacks
from re2_keras.training.checkpoints import Checkpoints
from re2_keras.training.distribution import distribution_for
from re2_keras.training.fine_tuning import at_a_lower_rate
from re2_keras.training.fit import RunContext, fit
from re2_keras.training.options import TrainingOptions
from re2_keras.training.prepare import load_start, prepare
from re2_keras.training.tuning import at_best_trial, tune, tuned
from re2_keras.utils.console import say, warn
from re2_keras.utils.files import PathLike

Stage = Callable[[TrainedModel, TrainingData, RunContext], None]


def train(
    options: TrainingOptions,
    *,
    output: PathLike | None = None,
    pretrain: Stage | None = None,
    get_data: Callable[[], TrainingData] | None = None,
) -> TrainedModel:
    """Reads the data, builds or loads the model, and fits it to the labels.

    Args:
        output: Where the chief saves the model, before it clears the checkpoints away.
        pretrain: Trains the model in place before it sees the labels, which then fine-tune it.
        get_data: In place of reading `options.data`. It may run TensorFlow.
    """
    check_callbacks(options.callbacks)
    devices, search = options.devices(), options.tuning()
    checkpoints = None if options.checkpoints is None else Checkpoints(options.checkpoints)
    context = RunContext(
        distribution_for(devices), checkpoints, options.tensorboard, options.callbacks
    )
    data = get_data() if get_data else options.training_data
    train_pairs, dev_pairs = data.splits[TRAIN], data.splits[DEV]
    if not dev_pairs:
        say("No dev pairs, so no early stopping or calibration. Pass some with --validation.")

    trained, knows_the_task = _starting_model(data, options.init, context)
    if pretrain:
        pretrain(trained, data, context)
    if trained.config.pretrained:
        say(f"Fine-tuning at a learning rate of {trained.config.training.learning_rate:g}.")
    elif pretrain or knows_the_task:
        trained.config = at_a_lower_rate(trained.config)
    train_blocks, dev_blocks = (
        [Examples.from_pairs(pairs, trained.tokenizer)] for pairs in (train_pairs, dev_pairs)
    )
    if search:
        tuning = tune(trained, train_blocks, dev_blocks, context, search)
        trained, context = tuned(trained, tuning), at_best_trial(context, tuning)
    scored = fit(trained, train_blocks, dev_blocks, context)
    record_dev_results(trained, scored, dev_pairs, train_pairs)

    if output is not None and context.distribution.cluster.is_chief:
        save_trained_model(trained, output)
    context.clear_checkpoints()
    return trained


def _starting_model(
    data: TrainingData, init: PathLike | None, context: RunContext
) -> tuple[TrainedModel, bool]:
    """Also returns whether its last layer has been trained for these labels."""
    start = None if init is None else load_start(init, data.config)
    config = data.config if start else _with_rules_of_stopped_run(data.config, context)
    trained = prepare(config, data.splits[TRAIN], data.splits[DEV], data.columns, start)
    if start is None:
        return trained, False
    same_outputs = has_outputs_of(start, trained.task)
    anew = "" if same_outputs or start.name else ", with a new last layer for your labels"
    say(f"Starting from the weights of {start.name or init}{anew}.")
    return trained, same_outputs


def _with_rules_of_stopped_run(config: Config, context: RunContext) -> Config:
    if config.tokenizer_rules == 1 or context.checkpoints is None:
        return config
    if not context.distribution.from_chief(b"1" if context.checkpoints.has_first_rules() else b""):
        return config
    warn(
        "The checkpoint was made with the tokenizer's first rules, so this run keeps them. "
        "Delete it to train with the new ones."
    )
    return config.from_scratch().model_copy(update={"tokenizer_rules": 1})
