"""Trains the reranker on a finished trunk. It needs only Keras, so any backend and device will do.

Its two paths learn apart. Taught together, the window would learn what the counts leave over,
which does not carry to other kinds of text. The counts have no weights, so each pair's are taken
once, and a step costs the same for a title as for an article.
"""

from collections.abc import Callable, Mapping, Sequence

import keras
import numpy as np
from keras import ops

from pretraining.passages import CANDIDATES, Lists
from pretraining.recipes import Recipe
from re2_keras.engine.engine import Engine
from re2_keras.layers.common import Tensor
from re2_keras.layers.weight_norm import WeightNormDense
from re2_keras.model_folder.stored_model import StoredModel
from re2_keras.models.re2 import RE2
from re2_keras.models.token_batch import TokenBatch
from re2_keras.passage_sizes import COUNTS, PASSAGE_LENGTH, stop_ids
from re2_keras.utils.console import say

_WINDOW, _QUERY_TOKENS = 32, 32
_TOKENS_AT_ONCE, _LISTS_PER_STEP = 1 << 16, 32
# With fewer queries, a gate that reads the tokens' vectors learns them by heart.
_QUERIES_TO_LEARN_MEANING = 2000
# A cross-encoder's logits reach 11, where a sigmoid would give ties.
_TEMPERATURE = 2.0
_WEIGHT_OF_OVERLAP, _USUAL_OVERLAP, _COST_OF_BURIAL = 6.0, 0.2, 0.1

Teacher = Callable[[Sequence[tuple[str, str]]], np.ndarray]


def target_logits(lists: Lists, teacher: Teacher) -> np.ndarray:
    """The teacher's logits and, beyond a sentence, BM25, which judges unfamiliar words better.

    A passage that is read in parts gets their soft maximum.
    """
    read = [lists.parts(one.lines) for one in lists.passages]
    asked = (query.text for query in lists.queries for _ in range(CANDIDATES))
    pairs = [(query, part) for query, some in zip(asked, read, strict=True) for part in some]
    odds, sizes = np.exp(teacher(pairs)[:, 0], dtype=np.float64), np.array(list(map(len, read)))
    logits = np.log(np.add.reduceat(odds, sizes.cumsum() - sizes) / sizes) / _TEMPERATURE
    weights = _WEIGHT_OF_OVERLAP * (np.repeat(lists.sizes, CANDIDATES) != "sentence")
    mixed = (logits + weights * (lists.overlap - _USUAL_OVERLAP)) / (1 + weights / 20)
    burial = np.log1p([len(one.before) + len(one.after) for one in lists.passages])
    return (mixed - _COST_OF_BURIAL * burial).astype(np.float32)


def train_reranker(
    start: StoredModel, lists: Lists, targets: np.ndarray, recipe: Recipe
) -> StoredModel:
    """`start` gives the trunk. If it is a reranker, it gives the window's layers too."""
    keras.utils.set_random_seed(0)
    before = start.manifest.config
    aligning = before.model.model_copy(
        update={"prediction": "absolute", "window": None, "stop_ids": ()}
    )
    architecture = aligning.model_copy(
        update={"window": _WINDOW, "stop_ids": stop_ids(start.vocabulary)}
    )
    aligner, model = (
        RE2(vocabulary_size=len(start.vocabulary), num_outputs=1, **one.arguments())
        for one in (aligning, architecture)
    )
    _copy(start.weights, aligner)
    _copy(start.weights, model)

    ids_of = Engine(start).ids
    lines = [np.array(ids_of(line), np.int32) for line in lists.lines]
    model.get_layer("rarity").adapt(lines[: len(lines) // 2])  # the rest are their titles
    asked = [ids_of(query.text)[:_QUERY_TOKENS] for query in lists.queries]
    queries = _padded(asked, _QUERY_TOKENS).repeat(CANDIDATES, axis=0)
    windows, counts = _read(model, queries, lists, lines)

    if aligning != before.model:
        say(f"The window's layers learn from {len(targets):,} pairs.")
        for layer in aligner.text_encoder.layers:
            layer.trainable = False
        _fit(aligner, [queries, windows], targets, recipe.window_epochs, 0.003)
    weights = _weights(aligner)
    _copy(weights, model)
    say(f"The counts learn from {len(targets):,} pairs.")
    last = aligner.get_layer("prediction").logits
    of_counts = _train_counts(model, queries, counts, targets - _array(last.bias), recipe)
    _set_kernel(model.get_layer("prediction").logits, np.vstack([_array(last.kernel), of_counts]))
    _set_trust(model, *recipe.trust)

    config = before.model_copy(update={"model": architecture, "max_length": PASSAGE_LENGTH})
    manifest = start.manifest.model_copy(update={"config": config, "name": None, "history": []})
    return StoredModel(manifest, start.vocabulary, _weights(model))


def _read(
    model: RE2, queries: np.ndarray, lists: Lists, lines: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Each pair's window and counts."""
    ids = TokenBatch().ids
    vectors = map(model.get_layer("embedding"), ids)
    read = model.get_layer("passage_counts")([*ids, *vectors, model.get_layer("rarity")(ids[0])])
    reader = keras.Model(ids, read[:2])
    passages = [one.all_lines for one in lists.passages]
    sizes = list(map(len, lines))
    lengths = np.array([sum(map(sizes.__getitem__, passage)) for passage in passages])
    widths = 2 ** np.ceil(np.log2(np.maximum(lengths, _WINDOW))).astype(int)
    counts = np.zeros((*queries.shape, COUNTS), np.float32)
    windows = np.zeros((len(queries), 2 * _WINDOW), np.int32)
    for width in np.unique(widths).tolist():
        say(f"Counting in the passages of up to {width:,} tokens.")
        alike = np.flatnonzero(widths == width)
        at_once = max(1, _TOKENS_AT_ONCE // width)
        for start in range(0, len(alike), at_once):
            rows = alike[start : start + at_once]
            texts = [np.concatenate([lines[line] for line in passages[row]]) for row in rows]
            padded = _padded(texts, width)
            counts[rows], windows[rows] = map(_array, reader([queries[rows], padded]))
    return [windows, counts]


def _padded(texts: Sequence[Sequence[int] | np.ndarray], width: int) -> np.ndarray:
    padded = np.zeros((len(texts), width), np.int32)
    padded[np.arange(width) < np.array(list(map(len, texts)))[:, None]] = np.concatenate(texts)
    return padded


def _train_counts(
    model: RE2, queries: np.ndarray, counts: np.ndarray, targets: np.ndarray, recipe: Recipe
) -> np.ndarray:
    """Trains the `CountSummary`, and returns the kernel from its summary to a logit."""
    embedding, summary = model.get_layer("embedding"), model.get_layer("count_summary")
    embedding.trainable = summary.trust.trainable = False
    if len(queries) < _QUERIES_TO_LEARN_MEANING * CANDIDATES:
        summary.meaning.scale.assign(ops.zeros_like(summary.meaning.scale))
        summary.meaning.trainable = False
    inputs = [keras.Input(array.shape[1:], dtype=array.dtype) for array in (counts, queries)]
    score = keras.layers.Dense(1, use_bias=False)
    counter = keras.Model(inputs, score(summary([*inputs, embedding(inputs[1])])[0]))
    _fit(counter, [counts, queries], targets, recipe.count_epochs, 0.02)
    return _array(score.kernel)


def _set_trust(model: RE2, in_a_sentence: float, in_a_passage: float) -> None:
    high, low = (np.log(share / (1 - share)) for share in (in_a_sentence, in_a_passage))
    trust = model.get_layer("count_summary").trust
    _set_kernel(trust, np.array([[0.0], [high - low]]))
    trust.bias.assign([low])


def _fit(
    model: keras.Model, arrays: list[np.ndarray], targets: np.ndarray, epochs: int, rate: float
) -> None:
    """Each example is a query's list, so that shuffling keeps its candidates together."""
    arrays = [array.reshape(-1, CANDIDATES, *array.shape[1:]) for array in arrays]
    inputs = [keras.Input(array.shape[1:], dtype=array.dtype) for array in arrays]
    logits = model([ops.reshape(one, (-1, *one.shape[2:])) for one in inputs])
    on_lists = keras.Model(inputs, ops.reshape(logits, (-1, CANDIDATES)))
    steps = epochs * -(-len(arrays[0]) // _LISTS_PER_STEP)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps, warmup_target=rate, warmup_steps=steps // 30 + 1
    )
    on_lists.compile(keras.optimizers.Adam(schedule, global_clipnorm=5.0), _list_loss)
    targets = targets.reshape(-1, CANDIDATES)
    losses = on_lists.fit(arrays, targets, _LISTS_PER_STEP, epochs, verbose=0).history["loss"]
    say(f"The loss fell from {losses[0]:.2f} to {losses[-1]:.2f}.")


def _list_loss(targets: Tensor, logits: Tensor) -> Tensor:
    """The logits' level makes a score mean the same for any query; the softmax, the top's order."""
    errors = logits - targets
    in_order = errors - ops.mean(errors, axis=1, keepdims=True)
    squares = ops.mean(ops.square(errors) + 2 * ops.square(in_order), axis=1)
    return 0.3 * squares - 3 * ops.sum(ops.softmax(targets) * ops.log_softmax(logits), axis=1)


def _array(tensor: Tensor) -> np.ndarray:
    return np.asarray(ops.convert_to_numpy(tensor))


def _weights(model: keras.Model) -> dict[str, np.ndarray]:
    return {weight.path: _array(weight) for weight in model.weights}


def _copy(weights: Mapping[str, np.ndarray], model: keras.Model) -> None:
    """Those that fit."""
    for weight in model.weights:
        if weight.path in weights and weights[weight.path].shape == weight.shape:
            weight.assign(weights[weight.path])


def _set_kernel(dense: WeightNormDense, kernel: np.ndarray) -> None:
    dense.direction.assign(kernel)
    dense.scale.assign(np.linalg.norm(kernel, axis=0))
