"""Carries a model's weights over to one for another task."""

import numpy as np

from re2_keras.config import Config
from re2_keras.data.labels import label_key
from re2_keras.inference.trained_model import TrainedModel, build_model
from re2_keras.layers.prediction import EVIDENCE, FEATURES
from re2_keras.tasks.registry import AnyTask, shares_of_logit
from re2_keras.tasks.regression import Regression
from re2_keras.text.tokenizer import Tokenizer

Weights = dict[str, np.ndarray]

_HEAD, _HIDDEN_LAYER, _OUTPUT_LAYER = "prediction/", "prediction/hidden/", "prediction/output/"
_OUTPUT = [_OUTPUT_LAYER + part for part in ("direction", "scale", "bias")]


def warm_started(start: TrainedModel, config: Config, task: AnyTask) -> TrainedModel:
    """`start`'s model for `task`.

    A pretrained model's logit goes to the score. Any other model's last layer is new if the
    outputs mean something else. The whole head is new if `config` asks for another kind, except
    that a symmetric one becomes the absolute one that computes the same.
    """
    chosen = config.model.model_dump(include={"dropout", "prediction"})
    architecture = start.config.model.model_copy(update=chosen)
    vectors = start.config.model_dump(
        include={"embeddings", "encoded_embeddings", "tokenizer_rules"}
    )
    config = config.model_copy(update={"model": architecture, **vectors})
    tokenizer = Tokenizer(
        start.tokenizer.vocabulary, max_length=config.max_length, rules=start.tokenizer.rules
    )
    model = build_model(config, task, tokenizer)
    fresh = {weight.path: weight.numpy() for weight in model.weights}
    weights = dict(zip(fresh, start.model.get_weights(), strict=True))
    heads = start.config.model.prediction, architecture.prediction
    if heads == ("symmetric", "absolute"):
        weights |= _widened(weights)
    if heads[0] == heads[1] or heads == ("symmetric", "absolute"):
        weights |= _last_layer(weights, fresh, start, task)
    else:
        weights |= {path: values for path, values in fresh.items() if path.startswith(_HEAD)}
    model.set_weights(list(weights.values()))
    return TrainedModel(config, task, tokenizer, model, base_model=start.name or start.base_model)


def has_outputs_of(start: TrainedModel, task: AnyTask) -> bool:
    """In any order, since a model from plain Keras has the order that its author chose."""
    return sorted(_class_keys(start.task)) == sorted(_class_keys(task))


def _class_keys(task: AnyTask) -> list[str]:
    return list(map(label_key, task.pointwise.classes or ()))


def _last_layer(weights: Weights, fresh: Weights, start: TrainedModel, task: AnyTask) -> Weights:
    if start.name and isinstance(start.task, Regression):
        direction, scale, bias = (weights[path] for path in _OUTPUT)
        scale, bias = scale * start.task.slope, bias * start.task.slope + start.task.offset
        layer = {path: fresh[path].copy() for path in _OUTPUT}
        for unit, share in shares_of_logit(task).items():
            for path, values in zip(_OUTPUT, (direction, scale * share, bias * share), strict=True):
                layer[path][..., unit] = values[..., 0]
        return layer
    if not has_outputs_of(start, task):
        return {path: fresh[path] for path in _OUTPUT}
    order = list(map(_class_keys(start.task).index, _class_keys(task))) or [0]
    return {path: weights[path][..., order] for path in _OUTPUT}


def _widened(weights: Weights) -> Weights:
    """What read the sum of two features reads each of them."""
    units = len(weights[_HIDDEN_LAYER + "bias"])
    evidence = (len(weights[_OUTPUT[0]]) - units) // len(EVIDENCE["symmetric"])
    widened: Weights = {}
    for layer in (_HIDDEN_LAYER, _OUTPUT_LAYER):
        direction = weights[layer + "direction"]
        own, figures = np.split(direction, [len(direction) - evidence * len(EVIDENCE["symmetric"])])
        own = _as_absolute(own, FEATURES) if layer == _HIDDEN_LAYER else own
        wider = np.concatenate([own, _as_absolute(figures, EVIDENCE)])
        growth = np.linalg.norm(wider, axis=0) / np.linalg.norm(direction, axis=0)
        widened |= {layer + "direction": wider, layer + "scale": weights[layer + "scale"] * growth}
    return widened


def _as_absolute(rows: np.ndarray, features: dict) -> np.ndarray:
    names = features["symmetric"]
    parts = dict(zip(names, np.split(rows, len(names)), strict=True))
    return np.concatenate([parts.get(name, parts["sum"]) for name in features["absolute"]])
