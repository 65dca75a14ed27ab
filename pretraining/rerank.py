"""Trains the reranker on a finished trunk. It needs only Keras, so any backend and device will do.

The counts have no weights, so each pair's are taken once. A step then costs the same for a title
as for an article, and every batch has one shape.
"""

from collections.abc import Callable, Sequence
from itertools import chain

import keras
import numpy as np
from keras import ops

from pretraining.passages import CANDIDATES, Lists
from pretraining.recipes import Recipe
from re2_keras.engine.engine import Engine
from re2_keras.layers.common import Tensor
from re2_keras.model_folder.stored_model import StoredModel
from re2_keras.models.re2 import RE2
from re2_keras.models.token_batch import TokenBatch
from re2_keras.passage_sizes import COUNTS, PASSAGE_LENGTH
from re2_keras.utils.console import say

_WINDOW, _QUERY_TOKENS = 32, 32
_TOKENS_AT_ONCE, _LISTS_PER_STEP, _LEARNING_RATE = 1 << 18, 128, 0.003
# A cross-encoder's logits reach 11, where a sigmoid would give ties.
_TEMPERATURE = 2.0
_WEIGHT_OF_OVERLAP, _USUAL_OVERLAP, _COST_OF_BURIAL = 6.0, 0.2, 0.1

Teacher = Callable[[Sequence[tuple[str, str]]], np.ndarray]


def target_logits(lists: Lists, teacher: Teacher) -> np.ndarray:
    """The teacher's logits, and BM25 beside them, which is the better judge of unfamiliar words.

    A passage that is read in parts gets their soft maximum.
    """
    parts = {lines: lists.parts(lines) for lines in {one.lines for one in lists.passages}}
    read = [parts[one.lines] for one in lists.passages]
    asked = (query.text for query in lists.queries for _ in range(CANDIDATES))
    pairs = [(query, part) for query, some in zip(asked, read, strict=True) for part in some]
    odds, sizes = np.exp(teacher(pairs)[:, 0], dtype=np.float64), np.array(list(map(len, read)))
    logits = np.log(np.add.reduceat(odds, sizes.cumsum() - sizes) / sizes) / _TEMPERATURE
    mixed = logits + _WEIGHT_OF_OVERLAP * (lists.overlap - _USUAL_OVERLAP)
    burial = np.log1p([len(one.before) + len(one.after) for one in lists.passages])
    return (mixed / (1 + _WEIGHT_OF_OVERLAP / 20) - _COST_OF_BURIAL * burial).astype(np.float32)


def train_reranker(
    start: StoredModel, lists: Lists, targets: np.ndarray, recipe: Recipe
) -> StoredModel:
    """`start` gives the trunk, which stays as it is, and whatever else of its weights fits."""
    keras.utils.set_random_seed(0)
    before = start.manifest.config
    architecture = before.model.model_copy(update={"prediction": "absolute", "window": _WINDOW})
    model = RE2(vocabulary_size=len(start.vocabulary), num_outputs=1, **architecture.arguments())
    for weight in model.weights:
        if np.shape(start.weights.get(weight.path, ())) == weight.shape:
            weight.assign(start.weights[weight.path])
    for layer in model.text_encoder.layers:
        layer.trainable = False

    ids_of = Engine(start).ids
    lines = [ids_of(line) for line in lists.lines]
    model.get_layer("rarity").adapt(lines[: len(lines) // 2])  # the rest are their titles
    queries = _padded(
        [ids_of(query.text)[:_QUERY_TOKENS] for query in lists.queries], _QUERY_TOKENS
    )
    inputs = _read(model, queries.repeat(CANDIDATES, axis=0), lists, lines)

    say(f"Learning from {len(targets):,} pairs.")
    steps = recipe.rerank_epochs * -(-len(queries) // _LISTS_PER_STEP)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps, warmup_target=_LEARNING_RATE, warmup_steps=steps // 50 + 1
    )
    student = _on_lists(model)
    student.compile(keras.optimizers.Adam(rate, global_clipnorm=5.0), _list_loss)
    student.fit(
        [array.reshape(len(queries), CANDIDATES, *array.shape[1:]) for array in inputs],
        targets.reshape(-1, CANDIDATES, 1),
        batch_size=_LISTS_PER_STEP,
        epochs=recipe.rerank_epochs,
        verbose=2,
    )
    config = before.model_copy(update={"model": architecture, "max_length": PASSAGE_LENGTH})
    manifest = start.manifest.model_copy(update={"config": config, "name": None, "history": []})
    weights = {weight.path: np.asarray(ops.convert_to_numpy(weight)) for weight in model.weights}
    return StoredModel(manifest, start.vocabulary, weights)


def _read(
    model: RE2, queries: np.ndarray, lists: Lists, lines: Sequence[Sequence[int]]
) -> list[np.ndarray]:
    """Each pair's query, window and counts."""
    ids = TokenBatch().ids
    vectors = map(model.get_layer("embedding"), ids)
    read = model.get_layer("passage_counts")([*ids, *vectors, model.get_layer("rarity")(ids[0])])
    reader = keras.Model(ids, read[:2])
    passages = [one.all_lines for one in lists.passages]
    sizes = list(map(len, lines))
    lengths = np.array([sum(map(sizes.__getitem__, passage)) for passage in passages])
    widths = 2 ** np.ceil(np.log2(np.maximum(lengths, _WINDOW))).astype(int)
    arrays = [np.array(line, np.int32) for line in lines]
    counts = np.zeros((*queries.shape, COUNTS), np.float32)
    windows = np.zeros((len(queries), _WINDOW), np.int32)
    for width in np.unique(widths).tolist():
        say(f"Counting in the passages of up to {width:,} tokens.")
        alike = np.flatnonzero(widths == width)
        at_once = min(len(alike), _TOKENS_AT_ONCE // width)
        for start in range(0, len(alike), at_once):
            rows = (
                alike[start : start + at_once] if start + at_once < len(alike) else alike[-at_once:]
            )
            padded = np.zeros((at_once, width), np.int32)
            padded[np.arange(width) < lengths[rows, None]] = np.concatenate(
                [arrays[line] for row in rows.tolist() for line in passages[row]]
            )
            counts[rows], windows[rows] = reader.predict_on_batch([queries[rows], padded])
    return [queries, windows, counts]


def _padded(texts: Sequence[Sequence[int]], width: int) -> np.ndarray:
    padded = np.zeros((len(texts), width), np.int32)
    padded[np.arange(width) < np.array(list(map(len, texts)))[:, None]] = list(chain(*texts))
    return padded


def _on_lists(model: RE2) -> keras.Model:
    """From what `_read` gives to three logits: the model's, and each of its two paths' alone.

    Taught only together, the window would learn what the counts leave over, which does not carry
    to other kinds of text.
    """
    shapes = [(_QUERY_TOKENS,), (_WINDOW,), (_QUERY_TOKENS, COUNTS)]
    inputs = [
        keras.Input((CANDIDATES, *shape), dtype=dtype)
        for shape, dtype in zip(shapes, ("int32", "int32", "float32"), strict=True)
    ]
    query, window, counts = (ops.reshape(one, (-1, *one.shape[2:])) for one in inputs)
    wiring, batch = model.wiring, TokenBatch([query, window])
    vectors = model.get_layer("embedding")(query)
    summary, trust = model.get_layer("count_summary")([counts, query, vectors])
    encoded = wiring.encode(batch)
    features = [*wiring.interact(encoded, batch), *encoded.evidence, summary]
    logits = [wiring.prediction([*features, share]) for share in (trust, trust * 0, trust * 0 + 1)]
    return keras.Model(inputs, ops.reshape(ops.concatenate(logits, axis=1), (-1, CANDIDATES, 3)))


def _list_loss(targets: Tensor, logits: Tensor) -> Tensor:
    """The logits' level makes a score mean the same for any query; the softmax, the top's order."""
    errors = logits - targets
    in_order = errors - ops.mean(errors, axis=1, keepdims=True)
    squares = ops.mean(ops.square(errors) + 2 * ops.square(in_order), axis=1)
    surprise = -ops.sum(ops.softmax(targets, axis=1) * ops.log_softmax(logits, axis=1), axis=1)
    return ops.sum(0.3 * squares + 3 * surprise, axis=1)
