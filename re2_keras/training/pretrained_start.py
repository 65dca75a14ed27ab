"""Makes a pretrained model, or one that came from it, ready to learn the user's labels."""

from collections.abc import Iterable

import numpy as np

from re2_keras.audit.word_overlap import sample
from re2_keras.config import Config
from re2_keras.data.pair import Pair
from re2_keras.inference.predictor import Scorer
from re2_keras.inference.trained_model import TrainedModel
from re2_keras.tasks.calibration import fit_scaling
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.registry import AnyTask
from re2_keras.training.batches import Examples
from re2_keras.training.fine_tuning import may_depend_on_order
from re2_keras.training.warm_start import has_outputs_of, warm_started

_PAIRS_TO_TRY = 2000


def pairs_to_try(train: Iterable[Pair]) -> list[Pair]:
    return sample(train)[:_PAIRS_TO_TRY]


def from_pretrained(
    start: TrainedModel, config: Config, task: AnyTask, train: Iterable[Pair]
) -> TrainedModel:
    is_new_task = start.name or not has_outputs_of(start, task)
    head = start.config.model.prediction
    if "prediction" in config.given:
        head = config.model.prediction
    elif head == "symmetric" and is_new_task and may_depend_on_order(task):
        head = "absolute"
    model = config.model.model_copy(update={"prediction": head})
    config = config.model_copy(update={"model": model, "preset": start.config.preset})
    trained = warm_started(start, config, task)
    if start.name:
        scale_to_labels(trained, train)
    return trained


def scale_to_labels(trained: TrainedModel, train: Iterable[Pair]) -> None:
    """Stretches and shifts the logits, which keeps their order.

    Otherwise the first steps would bend every layer only to move the mean score.
    """
    task = trained.task.pointwise
    examples = Examples.from_pairs(pairs_to_try(train), trained.tokenizer)
    logits = Scorer(trained.model).logits(examples.ids_a, examples.ids_b)
    targets = task.targets(examples.gold.labels)
    if isinstance(task, Classification):
        slope, offsets = fit_scaling(logits, np.eye(task.num_outputs)[targets.astype(int)])
        shift = offsets + np.log(task.class_weights or 1)
    else:
        scaled = task.calibrated(examples.gold, logits)
        slope, shift = scaled.slope, np.array([scaled.offset])
    # Rounded, so that a run that resumes on another CPU starts from the very same weights.
    slope, shift = float(f"{slope:.2g}"), shift.round(2)
    layer = trained.model.get_layer("prediction").logits
    layer.scale.assign(layer.scale.numpy() * slope)
    layer.bias.assign(layer.bias.numpy() * slope + shift)
