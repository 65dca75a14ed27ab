"""The one entry to training: from a user's options to a trained model."""

from collections.abc import Callable

from re2_keras.config import Config
from re2_keras.data.pair import DEV, TRAIN
from re2_keras.data.training_data import TrainingData
from re2_keras.inference.trained_model import TrainedModel, save_trained_model
from re2_keras.model_folder.files import report_beside
from re2_keras.training import steps
from re2_keras.training.batches import Examples
from re2_keras.training.callbacks import check_callbacks
from re2_keras.training.distribution import distribution_for
from re2_keras.training.fit import RunContext
from re2_keras.training.options import TrainingOptions
from re2_keras.utils.console import say, warn
from re2_keras.utils.files import PathLike, atomic_file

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
    devices, asked = options.devices(), options.tuning()
    context = steps.run_context(
        distribution_for(devices), options.checkpoints, options.tensorboard, options.callbacks
    )
    data = get_data() if get_data else _data_of_stopped_run(options, context)
    train_pairs, dev_pairs = data.splits[TRAIN], data.splits[DEV]
    if not dev_pairs:
        say("No dev pairs, so no early stopping or calibration. Pass some with --validation.")

    start = None if options.init is None else steps.Start(options.init, called=options.init)
    trained = steps.begin(
        data.config if start else _with_rules_of_stopped_run(data.config, context),
        train_pairs,
        dev_pairs,
        data.columns,
        start,
        latest=_version_of_stopped_run(context),
        pretrain=(lambda model: pretrain(model, data, context)) if pretrain else None,
    )
    train_blocks, dev_blocks = (
        [Examples.from_pairs(pairs, trained.tokenizer)] for pairs in (train_pairs, dev_pairs)
    )
    tuning = steps.tune(trained, train_blocks, dev_blocks, context, asked) if asked else None
    return steps.finish(
        trained,
        train_blocks,
        dev_blocks,
        context,
        tuning,
        train_pairs=train_pairs,
        dev_pairs=dev_pairs,
        save=None if output is None else lambda model: _save(model, output),
    )


def _data_of_stopped_run(options: TrainingOptions, context: RunContext) -> TrainingData:
    if context.checkpoints is not None:
        keeps_shared = any(run.keeps_shared for run in context.checkpoints.stopped_runs())
        if context.distribution.from_chief(b"1" if keeps_shared else b""):
            return options.read_data(keep_shared=True)
    return options.training_data


def _version_of_stopped_run(context: RunContext) -> int | None:
    if context.checkpoints is None:
        return None
    return int(context.distribution.from_chief(b"%d" % context.checkpoints.pretrained_version()))


def _with_rules_of_stopped_run(config: Config, context: RunContext) -> Config:
    if config.tokenizer_rules == 1 or context.checkpoints is None:
        return config
    has_first_rules = any(run.tokenizer_rules == 1 for run in context.checkpoints.stopped_runs())
    if not context.distribution.from_chief(b"1" if has_first_rules else b""):
        return config
    warn(
        "The checkpoint was made with the tokenizer's first rules, so this run keeps them. "
        "Delete it to train with the new ones."
    )
    return config.model_copy(update={"pretrained": False, "tokenizer_rules": 1})


def _save(trained: TrainedModel, folder: PathLike) -> None:
    save_trained_model(trained, folder)
    with atomic_file(report_beside(folder)) as draft:
        draft.write_text(trained.report or "", "utf-8")
