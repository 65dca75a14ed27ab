"""A model folder or an index on the engine, behind the signatures that its export would have."""

import json
import math
from collections.abc import Container, Mapping, Sequence
from typing import Any

import grpc
import numpy as np

from re2_keras.data.pair import as_utf8
from re2_keras.engine.engine import Engine, obstacle
from re2_keras.errors import ModelError, UsageError
from re2_keras.export.columns import COLUMNS_SIGNATURE, NO_COLUMNS, columns_by_role
from re2_keras.export.messages import DT_INT32
from re2_keras.model_folder.files import is_index
from re2_keras.model_folder.stored_model import read_model
from re2_keras.results import MAX_TOP_K, TOP_K, Result, detail_outputs, search_outputs
from re2_keras.search.passages import PassageSearcher
from re2_keras.search.stored_index import read_index
from re2_keras.text.rules import bytes_read
from re2_keras.utils.files import PathLike
from re2_serving.server.bodies import parse_message
from re2_serving.server.protocol import Example, SignatureDef
from re2_serving.server.servable import DEFAULT_SIGNATURE, Servable
from re2_serving.server.slices import Arrays, joined
from re2_serving.server.status import StatusError, invalid_argument

_PAIR = ("text_a", "text_b")
_INPUT_TYPES = {"top_k": np.int32}
_TYPE_OF_KIND = {"b": "DT_BOOL", "f": "DT_FLOAT", "i": "DT_INT32", "O": "DT_STRING"}
# The outputs of `explain` that are as wide as the longest text.
_PADDED = ("tokens_a", "tokens_b", "alignment_a", "alignment_b")


class EngineServable(Servable):
    remarks = ("truncated", "span_start", "span_end")
    quick_signatures = (DEFAULT_SIGNATURE, "examples")

    def __init__(self, version: int, model: PathLike) -> None:
        self._index = index = read_index(model) if is_index(model) else None
        stored = index.searcher.comparer.model if index else read_model(model)
        if reason := obstacle(stored):
            raise ModelError(
                f"{model} must be exported before it is served, since {reason}. "
                f"Run `re2 export {model} serving/re2/1`, then `re2 serve serving/re2`."
            )
        self._engine = index.searcher.comparer.engine if index else Engine(stored)
        self.max_length = self._engine.max_length
        self._bytes_read = bytes_read(self._engine.max_length)
        scores = self._engine.outputs([], [])
        signatures = {
            DEFAULT_SIGNATURE: _signature(_PAIR, scores),
            "examples": _signature(
                ["examples"], self._engine.task.outputs(self._engine.logits([], [])[0])
            ),
            "explain": _signature(_PAIR, self._explanations([], []), _PADDED),
        }
        if stored.manifest.config.model.vector_size:
            signatures["embed"] = _signature(["text"], self._vectors([]))
        self.columns = stored.manifest.columns
        if columns_by_role(self.columns):
            signatures[COLUMNS_SIGNATURE] = _signature(["role"], self._columns_of([]))
        if index:
            hits = self._search_outputs([], TOP_K)
            signatures["search"] = _signature(["query"], hits)
            signatures["search_top_k"] = _signature(["query", "top_k"], hits, hits)
            signatures["search_where"] = _signature(["query", "top_k", "where"], hits, hits)
        super().__init__(version, signatures, self._engine.task.pointwise.score_range)

    def run(
        self,
        signature: Any,
        inputs: Arrays,
        output_filter: Sequence[str] = (),
        seconds: float | None = None,
    ) -> Arrays:
        """A batch takes the engine so little time that it is not stopped for `seconds`."""
        if {values.ndim for values in inputs.values()} != {1}:
            raise invalid_argument("Each input must be a list of strings.")
        try:
            outputs = self._outputs(signature, inputs)
        except ModelError as error:
            raise StatusError(grpc.StatusCode.INTERNAL, str(error)) from None
        return {name: outputs[name] for name in output_filter or signature.outputs}

    def _decode(self, tensor: Any, shape: list[int]) -> np.ndarray:
        if tensor.dtype != DT_INT32:
            return super()._decode(tensor, shape)
        numbers = np.frombuffer(tensor.tensor_content, "<i4").tolist() or list(tensor.int_val)
        repeats = (numbers[-1:] or [0]) * (math.prod(shape) - len(numbers))
        return np.array(numbers + repeats, np.int32).reshape(shape)

    def _outputs(self, signature: Any, inputs: Arrays) -> Arrays:
        if "query" in inputs:
            return self._hits(_decoded(inputs["query"]), inputs.get("top_k"), inputs.get("where"))
        if "role" in inputs:
            return self._columns_of(_decoded(inputs["role"]))
        if "text" in inputs:
            return self._vectors(self._as_far_as_read(inputs["text"]))
        if "examples" in inputs:
            pairs = [_pair_in(example) for example in inputs["examples"]]
            inputs = dict(zip(_PAIR, np.array(pairs, object).reshape(-1, 2).T, strict=True))
        texts_a, texts_b = [self._as_far_as_read(inputs[name]) for name in _PAIR]
        if len(texts_a) != len(texts_b):
            raise invalid_argument("text_a and text_b must have the same length.")
        if "alignment_a" in signature.outputs:
            return self._explanations(texts_a, texts_b)
        return self._engine.outputs(texts_a, texts_b)

    def _columns_of(self, roles: list[str]) -> Arrays:
        known = columns_by_role(self.columns)
        return {"columns": np.array([known.get(one, NO_COLUMNS).encode() for one in roles], object)}

    def _as_far_as_read(self, texts: np.ndarray) -> list[str]:
        """With a few bytes more, by which the engine sees that a text goes on."""
        return [text[: self._bytes_read + 8].decode(errors="replace") for text in texts.tolist()]

    def _vectors(self, texts: list[str]) -> Arrays:
        vectors, counts = self._engine.embed(texts)
        are_cut = [
            len(as_utf8(text)) > self._bytes_read
            or (counts.truncated and self._engine.count_tokens([text]).truncated)
            for text in texts
        ]
        return {"vector": vectors, "truncated": np.array(are_cut, bool)}

    def _hits(
        self, queries: list[str], asked: np.ndarray | None, where: np.ndarray | None
    ) -> Arrays:
        assert self._index is not None
        counts = np.full(len(queries), TOP_K) if asked is None else asked
        if len(counts) != len(queries):
            raise invalid_argument("query and top_k must have the same length.")
        filters = ["{}"] * len(queries) if where is None else _decoded(where)
        if len(filters) != len(queries):
            raise invalid_argument("query and where must have the same length.")
        if np.any((counts < 1) | (counts > MAX_TOP_K)):
            raise invalid_argument(f"top_k must be from 1 to {MAX_TOP_K}.")
        results: dict[int, Result] = {}
        alike: dict[tuple[int, str], list[int]] = {}
        for row, key in enumerate(zip(counts.tolist(), filters, strict=True)):
            alike.setdefault(key, []).append(row)
        searcher, threshold = self._index.searcher, self._index.threshold
        for (count, wanted), rows in alike.items():
            texts = [queries[row] for row in rows]
            try:
                found = searcher.results(texts, count, threshold, _filter_in(wanted))
            except UsageError as error:
                raise invalid_argument(str(error)) from None
            results.update(zip(rows, found, strict=True))
        width = TOP_K if asked is None else asked.max(initial=1)
        outputs = self._search_outputs([results[row] for row in range(len(queries))], width)
        return {name: _encoded(values) for name, values in outputs.items()}

    def _search_outputs(self, results: Sequence[Result], width: int) -> Arrays:
        assert self._index is not None
        searcher = self._index.searcher
        has_details = isinstance(searcher, PassageSearcher) or searcher.entries.field_names
        details = detail_outputs(results, width) if has_details else {}
        return search_outputs(results, width) | details

    def _explanations(self, texts_a: list[str], texts_b: list[str]) -> Arrays:
        rows = list(map(self._engine.explain_outputs, texts_a, texts_b))
        # A batch without rows has the outputs' types and ranks all the same.
        first = rows[0] if rows else self._engine.explain_outputs("", "")
        rows.append({name: values[:0] for name, values in first.items()})
        return joined([{**row, **{name: _encoded(row[name]) for name in _PADDED}} for row in rows])


def _encoded(values: np.ndarray) -> np.ndarray:
    return np.vectorize(as_utf8, [object])(values) if values.dtype == object else values


def _decoded(texts: np.ndarray) -> list[str]:
    return [text.decode(errors="replace") for text in texts.tolist()]


def _filter_in(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise invalid_argument('Each of `where` must be JSON, as {"product": "web"} is.') from None


def _pair_in(example: bytes) -> list[bytes]:
    try:
        features = parse_message(Example, bytearray(example)).features.feature
        [text_a], [text_b] = (features[name].bytes_list.value for name in _PAIR)
    except (StatusError, ValueError):
        raise invalid_argument(
            "Each of `examples` must be a tf.Example with one text_a and one text_b."
        ) from None
    return [text_a, text_b]


def _signature(
    inputs: Sequence[str], outputs: Mapping[str, np.ndarray], padded: Container[str] = ()
) -> Any:
    def describe(name: str, values: np.ndarray) -> dict[str, Any]:
        sizes = [-1] * values.ndim if name in padded else [-1, *values.shape[1:]]
        shape = {"dim": [{"size": size} for size in sizes]}
        return {"name": name, "dtype": _TYPE_OF_KIND[values.dtype.kind], "tensor_shape": shape}

    return SignatureDef(
        inputs={
            name: describe(name, np.empty(0, _INPUT_TYPES.get(name, object))) for name in inputs
        },
        outputs={name: describe(name, values) for name, values in outputs.items()},
        method_name="tensorflow/serving/predict",
    )
