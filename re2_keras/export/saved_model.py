"""Writes the SavedModel that servers load: strings in, named outputs out, and warm-up requests."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import partial, wraps
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from re2_keras.export.columns import COLUMNS_SIGNATURE, NO_COLUMNS, columns_by_role
from re2_keras.export.messages import PredictionLog, encode_request
from re2_keras.export.place import check_is_new_version
from re2_keras.export.search import SearchGraph
from re2_keras.inference.chunks import Texts
from re2_keras.inference.network import Network
from re2_keras.inference.outputs import graph_outputs
from re2_keras.inference.pair_tokens import PairTokens
from re2_keras.inference.predictor import explain_outputs, in_fixed_order
from re2_keras.inference.trained_model import TrainedModel, from_stored
from re2_keras.model_folder.files import (
    EXPORT_DETAILS,
    EXPORT_FILES,
    EXPORT_FORMAT,
    WARM_UP_REQUESTS,
)
from re2_keras.results import MAX_TOP_K, TOP_K
from re2_keras.search.stored_index import StoredIndex
from re2_keras.utils.files import PathLike, atomic_folder

# A request has one row, since TF Serving drops a version whose warm-up exceeds `max_batch_size`.
_WARM_UP_LENGTHS = (7, 44)

_Signature = Callable[..., dict[str, tf.Tensor]]
_Endpoint = tuple[_Signature, list[tf.TensorSpec]]


def export_index(index: StoredIndex, folder: PathLike) -> None:
    export_saved_model(from_stored(index.searcher.comparer.model), folder, index=index)


def export_saved_model(
    trained: TrainedModel,
    folder: PathLike,
    precision: str = "float32",
    index: StoredIndex | None = None,
) -> None:
    """With an `index` of this model, the export holds its entries and can search them."""
    network = Network.for_export(trained.model, precision)

    @tf.function(autograph=False)
    def answer(text_a: tf.Tensor, text_b: tf.Tensor) -> dict[str, tf.Tensor]:
        tokens = PairTokens(trained, *in_fixed_order(trained.config, text_a, text_b))
        logits, *window = network.answers_in_chunks(*tokens.ids)
        return graph_outputs(trained.task, logits) | tokens.outputs(*window)

    def serving_default(text_a: tf.Tensor, text_b: tf.Tensor) -> dict[str, tf.Tensor]:
        return answer(*_lists_of_one_length(text_a, text_b))

    def explain(text_a: tf.Tensor, text_b: tf.Tensor) -> dict[str, tf.Tensor]:
        return explain_outputs(trained, network, *_lists_of_one_length(text_a, text_b))

    def embed(text: tf.Tensor) -> dict[str, tf.Tensor]:
        ids = trained.tokenizer.all_ids(*_lists_of_one_length(text))
        splits = tf.cast(ids.row_splits, tf.int32)
        lengths = tf.minimum(splits[1:] - splits[:-1], trained.tokenizer.max_length)
        return {"vector": network.vectors_in_chunks(Texts(ids.values, splits[:-1], lengths))}

    def from_examples(examples: tf.Tensor) -> dict[str, tf.Tensor]:
        text = tf.io.FixedLenFeature([], tf.string)
        pair = tf.io.parse_example(
            *_lists_of_one_length(examples), {"text_a": text, "text_b": text}
        )
        # TFMA takes every output for a prediction.
        return {name: one for name, one in answer(**pair).items() if name not in PairTokens.OUTPUTS}

    # The model is not tracked, so the archive keeps only the variables that the endpoints read.
    archive = keras.export.ExportArchive()
    texts = _strings("text_a", "text_b")
    endpoints: dict[str, _Endpoint] = {
        "serving_default": (serving_default, texts),
        "examples": (from_examples, _strings("examples")),
    }
    if network.aligns_tokens:
        endpoints["explain"] = explain, texts
    if network.has_vectors:
        endpoints["embed"] = embed, _strings("text")
    if by_role := columns_by_role(trained.columns):
        endpoints[COLUMNS_SIGNATURE] = _columns_endpoint(by_role)
    if index:
        graph = SearchGraph(index, trained.tokenizer, network, answer)
        endpoints |= _search_endpoints(graph)
    for name, (function, inputs) in endpoints.items():
        archive.add_endpoint(name, _traced(function, inputs), inputs)
    if network.folded:
        archive.track(network.folded.leave_tables_to_loader())
    still_new = partial(check_is_new_version, Path(folder))
    with atomic_folder(folder, replacing=EXPORT_FILES, check=still_new) as draft:
        archive.write_out(str(draft), verbose=False)
        _write_extras(trained, endpoints, draft)


def _traced(function: _Signature, inputs: list[tf.TensorSpec]) -> _Signature:
    """Traces now, which is what folds the weights. Saving would trace a plain function anew."""
    graph = tf.function(function, autograph=False).get_concrete_function(*inputs)
    return wraps(function)(lambda *tensors: graph(*tensors))


def _columns_endpoint(by_role: dict[str, str]) -> _Endpoint:
    def columns(role: tf.Tensor) -> dict[str, tf.Tensor]:
        [role] = _lists_of_one_length(role)
        answers = tf.fill(tf.shape(role), NO_COLUMNS)
        for name, answer in by_role.items():
            answers = tf.where(role == name, answer, answers)
        return {"columns": answers}

    return columns, _strings("role")


def _search_endpoints(graph: SearchGraph) -> dict[str, _Endpoint]:
    def search(query: tf.Tensor) -> dict[str, tf.Tensor]:
        [query] = _lists_of_one_length(query)
        return graph.outputs(query, tf.fill(tf.shape(query), TOP_K), TOP_K)

    def search_top_k(query: tf.Tensor, top_k: tf.Tensor) -> dict[str, tf.Tensor]:
        query, top_k = _lists_of_one_length(query, top_k, names="query and top_k")
        is_allowed = tf.reduce_all((top_k >= 1) & (top_k <= MAX_TOP_K))
        check = tf.debugging.Assert(is_allowed, [f"top_k must be from 1 to {MAX_TOP_K}"])
        with tf.control_dependencies([check]):
            top_k = tf.identity(top_k)
        return graph.outputs(query, top_k, tf.maximum(1, tf.reduce_max(top_k)))

    inputs = [*_strings("query"), tf.TensorSpec([None], tf.int32, name="top_k")]
    return {"search": (search, inputs[:1]), "search_top_k": (search_top_k, inputs)}


def _lists_of_one_length(*inputs: tf.Tensor, names: str = "text_a and text_b") -> list[tf.Tensor]:
    """TF Serving feeds a tensor of any shape, whatever the signature says."""
    # Raw ops, or Python would put in the signature's rank for the real one.
    ranks = tf.stack([tf.raw_ops.Rank(input=tensor) for tensor in inputs])
    checks = [
        tf.debugging.assert_equal(ranks, 1, "Each input must be a list of strings"),
        tf.debugging.assert_equal(
            tf.size(inputs[0]), tf.size(inputs[-1]), f"{names} must have the same length"
        ),
    ]
    with tf.control_dependencies(checks):
        return [tf.identity(tensor) for tensor in inputs]


def _strings(*names: str) -> list[tf.TensorSpec]:
    return [tf.TensorSpec([None], tf.string, name=name) for name in names]


def _write_extras(trained: TrainedModel, signatures: Iterable[str], export: Path) -> None:
    (export / EXPORT_DETAILS).parent.mkdir()
    details = json.dumps(export_details(trained), indent=2, ensure_ascii=False)
    (export / EXPORT_DETAILS).write_text(details + "\n", "utf-8")
    with tf.io.TFRecordWriter(str(export / WARM_UP_REQUESTS)) as records:
        for signature in signatures:
            for length in _WARM_UP_LENGTHS:
                request = encode_request(
                    _inputs(signature, length), name="re2", signature=signature
                )
                records.write(PredictionLog(predict_log={"request": request}).SerializeToString())


def export_details(trained: TrainedModel) -> dict[str, object]:
    pointwise, columns = trained.task.pointwise, trained.columns
    return {
        "format_version": EXPORT_FORMAT,
        "task": trained.task.name,
        "labels": pointwise.classes,
        "positive_label": pointwise.positive,
        "threshold": pointwise.threshold,
        "score_range": pointwise.score_range,
        "max_length": trained.config.max_length,
    } | ({"columns": asdict(columns)} if columns and columns_by_role(columns) else {})


def _inputs(signature: str, length: int) -> dict[str, list[Any]]:
    """A made-up text, since an export travels further than the user's data may."""
    text = b"a " * length
    pair = {"text_a": [text], "text_b": [text]}
    example = tf.train.Example()
    for name in pair:
        example.features.feature[name].bytes_list.value.append(text)
    others: dict[str, dict[str, list[Any]]] = {
        "examples": {"examples": [example.SerializeToString(deterministic=True)]},
        "embed": {"text": [text]},
        "search": {"query": [text]},
        "search_top_k": {"query": [text], "top_k": [TOP_K]},
        COLUMNS_SIGNATURE: {"role": [b"text_a"]},
    }
    return others.get(signature, pair)
