"""From pairs in memory to a trained model."""

import math

from re2_core.atomic import PathLike
from re2_core.config import Config
from re2_core.console import say
from re2_core.distill.teaching import Teaching
from re2_core.pairs.pair import Pair
from re2_core.pairs.sampled_baseline import sampled_baseline
from re2_core.pairs.splits import DEV, TRAIN
from re2_core.pairs.training_data import TrainingData
from re2_keras.bundle import Bundle
from re2_keras.distill.imitate import imitate
from re2_keras.review import record_dev_results
from re2_keras.training.examples import Examples
from re2_keras.training.fit import Site, fit
from re2_keras.training.prepare import prepare
from re2_keras.training.schedule import epochs_for
from re2_keras.training.warm_start import has_outputs_of, load_start


def train(
    data: TrainingData, site: Site, init: PathLike | None = None, teaching: Teaching | None = None
) -> Bundle:
    """The labels come last, after whatever `init` knows and `teaching` teaches."""
    train_pairs, dev_pairs = data.splits[TRAIN], data.splits[DEV]
    if not dev_pairs:
        say("No dev pairs, so no early stopping or calibration. Pass some with --validation.")
    start = None if init is None else load_start(init, data.config)
    bundle = prepare(data.config, train_pairs, dev_pairs, data.columns, start)
    if start:
        anew = (
            "" if has_outputs_of(start, bundle.task) else ", with a new last layer for your labels"
        )
        say(f"Starting from the weights of {init}{anew}.")
    if teaching:
        imitate(bundle, data, teaching, site.for_stage("imitation"))
        say("Learning from your labels.")
        usual = epochs_for(data.config.training, len(train_pairs))
        epochs = data.config.training.epochs or math.ceil(usual / 2)
        bundle.config = bundle.config.with_training(epochs=epochs)
    if teaching or (start and has_outputs_of(start, bundle.task)):
        bundle.config = _for_fine_tuning(bundle.config)
    train_blocks, dev_blocks = (
        [Examples.from_pairs(pairs, bundle.tokenizer)] for pairs in (train_pairs, dev_pairs)
    )
    record_dev_results(bundle, fit(bundle, train_blocks, dev_blocks, site), dev_pairs)
    _compare_with_word_overlap(bundle, train_pairs, dev_pairs)
    return bundle


def _compare_with_word_overlap(bundle: Bundle, train: list[Pair], dev: list[Pair]) -> None:
    metric = bundle.task.main_metric
    baseline = sampled_baseline(bundle.task.name, train, dev, bundle.config.positive_label)
    if baseline is None or metric not in baseline.metrics.keys() & bundle.dev_metrics:
        return
    ours, theirs = round(bundle.dev_metrics[metric], 3), round(baseline.metrics[metric], 3)
    say(f"Dev {metric}: {ours:.3f}, against {theirs:.3f} for word overlap alone.")
    if ours < theirs:
        say("Warning: word overlap does better. Add pairs or --epochs, or try `re2 distill`.")


def _for_fine_tuning(config: Config) -> Config:
    training = config.training
    rate = max(training.min_learning_rate, training.learning_rate * training.fine_tuning_factor)
    say(f"Fine-tuning at a learning rate of {rate:g} (training.fine_tuning_factor).")
    return config.with_training(learning_rate=rate)
