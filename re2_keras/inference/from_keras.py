"""Makes a `TrainedModel` of a model that was trained with plain Keras."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from re2_keras.config import LEARNED_EMBEDDINGS, Architecture, Config, validated
from re2_keras.data.labels import find_positive, known_positive, label_key, listed
from re2_keras.errors import UsageError
from re2_keras.inference.trained_model import TrainedModel, build_model
from re2_keras.layers import PassageCounts
from re2_keras.models.pair_model import PairModel, as_two_logits, is_stock
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.regression import Regression
from re2_keras.text.tokenizer import Tokenizer
from re2_keras.utils.console import say

_SQUASHING = ("sigmoid", "softmax")
_LEAST_PROBABILITY = 1e-30
# These fit the outputs themselves to the labels, where a score is the sigmoid of an output.
_DISTANCES = ("mse", "mae", "meansquared", "meanabsolute", "huber", "logcosh")


def from_keras(
    model: keras.Model,
    tokenizer: Tokenizer | None,
    labels: Sequence[Any] | None,
    positive_label: Any,
    score_range: tuple[float, float] | None,
) -> TrainedModel:
    """Our own models are copied. Any other is used as it is, and so follows further training."""
    on_ids, tokenizer = _split(model, tokenizer)
    if not all(np.isfinite(weight).all() for weight in on_ids.get_weights()):
        raise UsageError("This model's weights hold NaN or infinity, so its training diverged.")
    outputs, are_logits = on_ids.output_shape[-1], not _ends_in_probabilities(on_ids)
    if are_logits:
        _refuse_distance_loss(model)
    task = _task(outputs, labels, positive_label, score_range)
    settings = {
        "embeddings": LEARNED_EMBEDDINGS,
        "max_length": tokenizer.max_length,
        "tokenizer_rules": tokenizer.rules,
    }
    readers = (one for one in on_ids._flatten_layers() if isinstance(one, PassageCounts))
    windows = {"window": next((one.window for one in readers), None)}
    config = validated(Config, settings | {"task": task.name, "model": windows})
    if not is_stock(on_ids):
        on_ids = _giving_logits(on_ids, are_logits, task.num_outputs)
        return TrainedModel(config, task, tokenizer, on_ids)

    known = on_ids.get_config() | {"family": type(on_ids).__name__.lower()}
    architecture = {name: known[name] for name in Architecture.model_fields if name in known}
    config = config.model_copy(update={"model": validated(Architecture, architecture)})
    embedding = on_ids.get_layer("embedding")
    # `embeddings` has LoRA's weights merged in.
    table = keras.ops.convert_to_numpy(embedding.embeddings)[: tokenizer.vocabulary_size]
    weights = [table, *on_ids.get_weights()[len(embedding.weights) :]]
    copy = build_model(config, task, tokenizer)
    for place, weight in enumerate(copy.weights):
        if weight.path == "rarity/values":
            weights[place] = weights[place][: tokenizer.vocabulary_size]
    if outputs < task.num_outputs:
        weights[-3:] = as_two_logits(*weights[-3:])
    copy.set_weights(weights)
    return TrainedModel(config, task, tokenizer, copy, base_model=on_ids.base_model)


def _split(model: keras.Model, tokenizer: Tokenizer | None) -> tuple[keras.Model, Tokenizer]:
    """The part of `model` from two texts' ids to its outputs, and the tokenizer that gives them."""
    inputs, outputs = (getattr(model, name, None) or [] for name in ("inputs", "outputs"))
    if len(inputs) != 2 or len(outputs) != 1 or len(outputs[0].shape) != 2:
        raise UsageError(
            "`from_keras` takes a functional model with two inputs, which are the texts or their "
            "ids, and one output of `[batch, outputs]`. Use `keras.Model(inputs, output)`."
        )
    if isinstance(model.input, Mapping):
        model = keras.Model(_in_order(model, model.input), outputs[0])
    if inputs[0].dtype == "string":
        model, tokenizer = _after_tokenizer(model, tokenizer)
    if not isinstance(tokenizer, Tokenizer):
        raise UsageError("This model takes ids. Pass the `Tokenizer` that made them as well.")
    if (type(tokenizer).call, type(tokenizer).__call__) != (Tokenizer.call, Tokenizer.__call__):
        raise UsageError(
            f"A matcher tokenises as `Tokenizer` does, so it would leave out what your "
            f"{type(tokenizer).__name__} adds. Do that to the texts first, in training and after."
        )
    if any(tuple(ids.shape[1:]) != (None,) for ids in model.inputs):
        raise UsageError('The ids must have any length: `keras.Input((None,), dtype="int32")`.')
    tables = [one for one in model._flatten_layers() if isinstance(one, keras.layers.Embedding)]
    if tables and (size := max(one.input_dim for one in tables)) < tokenizer.vocabulary_size:
        raise UsageError(
            f"The tokenizer has {tokenizer.vocabulary_size:,} tokens, and the model has vectors "
            f"for {size:,}. Pass the tokenizer that it was trained with."
        )
    return model, tokenizer


def _in_order(model: keras.Model, named: Mapping[str, Any]) -> list[keras.KerasTensor]:
    """Keras sorts a dict's inputs by name, which would put an "answer" before its "query"."""
    name_of = {id(tensor): name for name, tensor in named.items()}
    orders = [["text_a", "text_b"]]
    for node in _calls_of(PairModel, model):
        orders.append([name_of[id(_source(ids))] for ids in node.input_tensors])
    first, second = next((order for order in orders if set(order) == named.keys()), named)
    say(f"The input {first!r} is a pair's first text, and {second!r} its second.")
    return [named[first], named[second]]


def _source(tensor: keras.KerasTensor) -> keras.KerasTensor:
    operation, index, _ = tensor._keras_history
    read = operation._inbound_nodes[index].input_tensors
    return _source(read[0]) if read else tensor


def _calls_of(kind: type[keras.Layer], model: keras.Model) -> list[Any]:
    nodes = (node for nodes in model._nodes_by_depth.values() for node in nodes)
    return [node for node in nodes if isinstance(node.operation, kind)]


def _after_tokenizer(model: keras.Model, given: Tokenizer | None) -> tuple[keras.Model, Tokenizer]:
    calls = {id(node.input_tensors[0]): node for node in _calls_of(Tokenizer, model)}
    nodes = [calls[id(text)] for text in model.inputs if id(text) in calls]
    tokenizers = [node.operation for node in nodes] + ([given] if given else [])
    kinds = {(type(one).call, one.vocabulary, one.max_length, one.rules) for one in tokenizers}
    if len(nodes) != 2 or len(kinds) != 1:
        raise UsageError(
            "A model that takes strings must pass both straight to one `Tokenizer`, and no other "
            "tokenizer can be given."
        )
    ids = [node.output_tensors[0] for node in nodes]
    last, index, _ = model.outputs[0]._keras_history
    read = last._inbound_nodes[index].input_tensors
    if isinstance(last, keras.Model) and list(map(id, read)) == list(map(id, ids)):
        return last, tokenizers[0]
    return keras.Model(ids, model.outputs[0]), tokenizers[0]


def _ends_in_probabilities(model: keras.Model) -> bool:
    last = model.outputs[0]._keras_history.operation
    if getattr(last, "outputs", None):
        return _ends_in_probabilities(last)
    name = getattr(getattr(last, "activation", None), "__name__", type(last).__name__).lower()
    if name == "sigmoid" and model.output_shape[-1] > 1:
        raise UsageError("A pair has one label, so several outputs need a softmax, not a sigmoid.")
    return name in _SQUASHING


def _refuse_distance_loss(model: keras.Model) -> None:
    loss = getattr(model, "loss", None)
    name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
    if name.lower().replace("_", "").startswith(_DISTANCES):
        raise UsageError(
            f"This model was fitted with {name}, so its output is no logit and the scores would "
            "differ. Scale the labels to 0..1, fit with `BinaryCrossentropy(from_logits=True)`, "
            "and pass the labels' own `score_range`."
        )


def _task(
    outputs: int,
    labels: Sequence[Any] | None,
    positive_label: Any,
    score_range: tuple[float, float] | None,
) -> Classification | Regression:
    if labels is None and outputs == 1 and positive_label is None:
        lowest, highest = score_range or (0, 1)
        if not lowest < highest:
            raise UsageError(f"`score_range` is (lowest, highest). Received: {score_range}")
        return validated(Regression, {"lowest": lowest, "highest": highest})
    if score_range is not None:
        raise UsageError("`score_range` is for a model with one output and no `labels`.")
    count = max(2, outputs)
    classes = tuple(map(str, range(count) if labels is None else labels))
    if isinstance(labels, str) or not len(classes) == len(set(map(label_key, classes))) == count:
        raise UsageError(
            f"`labels` takes {count} different names, in the order of the model's outputs. "
            f"Received: {listed(classes)}"
        )
    requested = None if positive_label is None else str(positive_label)
    if requested is None and count == 2:
        requested = known_positive(classes) or classes[1]
    positive = find_positive(dict.fromkeys(classes, 1), requested)
    return Classification(classes=classes, positive=positive, threshold=0.5 if count == 2 else None)


def _giving_logits(model: keras.Model, are_logits: bool, count: int) -> keras.Model:
    """`model` on a list of two `int32`, with `count` logits in float32."""
    ops = keras.ops
    ids = [keras.Input((None,), dtype="int32") for _ in "ab"]
    inputs = [ops.cast(own, its.dtype) for own, its in zip(ids, model.inputs, strict=True)]
    (outputs,) = keras.tree.flatten(model(keras.tree.pack_sequence_as(model.input, inputs)))
    logits = values = ops.cast(outputs, "float32")
    if not are_logits:
        logits = ops.log(ops.maximum(values, _LEAST_PROBABILITY))
        if values.shape[-1] == 1:
            logits = logits - ops.log(ops.maximum(1 - values, _LEAST_PROBABILITY))
    if values.shape[-1] < count:
        logits = ops.pad(logits, [(0, 0), (1, 0)])
    return keras.Model(ids, logits)
