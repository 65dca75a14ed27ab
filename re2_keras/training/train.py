"""From pairs in memory to a trained model."""

import math

from re2_keras.audit.baseline import sampled_baseline
from re2_keras.config import Config
from re2_keras.data.pair import DEV, TRAIN, Pair
from re2_keras.data.training_data import TrainingData
from re2_keras.distill.distill import imitate
from re2_keras.distill.options import DistillOptions
from re2_keras.inference.trained_model import TrainedModel
from re2_keras.report.evaluate import record_dev_results
from re2_keras.training.batches import Examples
from re2_keras.training.fit import RunContext, fit
from re2_keras.training.prepare import has_outputs_of, load_start, prepare
from re2_keras.training.schedule import epochs_for
from re2_keras.utils.console import say
from re2_keras.utils.files import PathLike


def train(
    data: TrainingData,
    context: RunContext,
    init: PathLike | None = None,
    options: DistillOptions | None = None,
) -> TrainedModel:
    """The labels come last, after whatever `init` knows and `teaching` teaches."""
    train_pairs, dev_pairs = data.splits[TRAIN], data.splits[DEV]
    if not dev_pairs:
        say("No dev pairs, so no early stopping or calibration. Pass some with --validation.")
    start = None if init is None else load_start(init, data.config)
    trained = prepare(data.config, train_pairs, dev_pairs, data.columns, start)
    if start:
        anew = (
            "" if has_outputs_of(start, trained.task) else ", with a new last layer for your labels"
        )
        say(f"Starting from the weights of {init}{anew}.")
    if options:
        imitate(trained, data, options, context.for_stage("imitation"))
        say("Learning from your labels.")
        usual = epochs_for(data.config.training, len(train_pairs))
        epochs = data.config.training.epochs or math.ceil(usual / 2)
        trained.config = trained.config.with_training(epochs=epochs)
    if options or (start and has_outputs_of(start, trained.task)):
        trained.config = _for_fine_tuning(trained.config)
    train_blocks, dev_blocks = (
        [Examples.from_pairs(pairs, trained.tokenizer)] for pairs in (train_pairs, dev_pairs)
    )
    record_dev_results(trained, fit(trained, train_blocks, dev_blocks, context), dev_pairs)
    _compare_with_word_overlap(trained, train_pairs, dev_pairs)
    return trained


def _compare_with_word_overlap(trained: TrainedModel, train: list[Pair], dev: list[Pair]) -> None:
    metric = trained.task.main_metric
    baseline = sampled_baseline(trained.task.name, train, dev, trained.config.positive_label)
    if baseline is None or metric not in baseline.metrics.keys() & trained.dev_metrics:
        return
    ours, theirs = round(trained.dev_metrics[metric], 3), round(baseline.metrics[metric], 3)
    say(f"Dev {metric}: {ours:.3f}, against {theirs:.3f} for word overlap alone.")
    if ours < theirs:
        say("Warning: word overlap does better. Add pairs or --epochs, or try `re2 distill`.")


def _for_fine_tuning(config: Config) -> Config:
    training = config.training
    rate = max(training.min_learning_rate, training.learning_rate * training.fine_tuning_factor)
    say(f"Fine-tuning at a learning rate of {rate:g} (training.fine_tuning_factor).")
    return config.with_training(learning_rate=rate)
