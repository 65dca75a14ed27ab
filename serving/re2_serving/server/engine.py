"""A model folder on the engine, behind the signatures that its export would have."""

from collections.abc import Mapping, Sequence
from typing import Any

import grpc
import numpy as np
from google.protobuf.message import DecodeError

from re2_keras.data.pair import as_utf8
from re2_keras.engine.engine import Engine, obstacle
from re2_keras.errors import ModelError
from re2_keras.inference.stored_model import read_model
from re2_keras.utils.files import PathLike
from re2_serving.server.protocol import Example, SignatureDef
from re2_serving.server.servable import DEFAULT_SIGNATURE, Arrays, Servable
from re2_serving.server.status import StatusError, invalid_argument

_PAIR = ("text_a", "text_b")
_TYPE_OF_KIND = {"f": "DT_FLOAT", "i": "DT_INT32", "O": "DT_STRING"}
# The outputs of `explain` that are padded, and the side whose length each further axis has.
_PADDED = {"tokens_a": "a", "tokens_b": "b", "alignment_a": "ab", "alignment_b": "ba"}


class EngineServable(Servable):
    def __init__(self, version: int, model: PathLike) -> None:
        stored = read_model(model)
        if reason := obstacle(stored):
            raise ModelError(
                f"{model} must be exported before it is served, since {reason}. "
                f"Run `re2 export {model} serving/re2/1`, then `re2 serve serving/re2`."
            )
        self._engine = Engine(stored)
        scores = self._engine.outputs([], [])
        signatures = {
            DEFAULT_SIGNATURE: _signature(_PAIR, scores),
            "examples": _signature(["examples"], scores),
            "explain": _signature(_PAIR, self._explanations([], [])),
        }
        if stored.manifest.config.model.vector_size:
            signatures["embed"] = _signature(["text"], {"vector": self._engine.embed([])[0]})
        super().__init__(version, signatures, self._engine.task.pointwise.score_range)

    def run(
        self,
        signature: Any,
        inputs: Arrays,
        output_filter: Sequence[str] = (),
        seconds: float | None = None,
    ) -> Arrays:
        """A batch takes the engine so little time that it is not stopped for `seconds`."""
        if any(values.ndim != 1 for values in inputs.values()):
            raise invalid_argument("Each input must be a list of strings.")
        try:
            outputs = self._outputs(signature, inputs)
        except ModelError as error:
            raise StatusError(grpc.StatusCode.INTERNAL, str(error)) from None
        return {name: outputs[name] for name in output_filter} if output_filter else outputs

    def _outputs(self, signature: Any, inputs: Arrays) -> Arrays:
        if "text" in inputs:
            return {"vector": self._engine.embed(_decoded(inputs["text"]))[0]}
        if "examples" in inputs:
            pairs = [_pair_in(example) for example in inputs["examples"]]
            inputs = dict(zip(_PAIR, np.array(pairs, object).reshape(-1, 2).T, strict=True))
        texts_a, texts_b = _decoded(inputs["text_a"]), _decoded(inputs["text_b"])
        if len(texts_a) != len(texts_b):
            raise invalid_argument("text_a and text_b must have the same length.")
        if "alignment_a" in signature.outputs:
            return self._explanations(texts_a, texts_b)
        return self._engine.outputs(texts_a, texts_b)

    def _explanations(self, texts_a: list[str], texts_b: list[str]) -> Arrays:
        rows = list(map(self._engine.explain_outputs, texts_a, texts_b))
        # A batch without rows has the outputs' types and ranks all the same.
        first = rows[0] if rows else self._engine.explain_outputs("", "")
        outputs = {
            name: np.concatenate([first[name][:0], *(row[name] for row in rows)])
            for name in first
            if name not in _PADDED
        }
        for name, sides in _PADDED.items():
            shape = len(rows), *(outputs[f"length_{side}"].max(initial=1) for side in sides)
            is_text = first[name].dtype == object
            padded = np.full(shape, "" if is_text else 0, first[name].dtype)
            for index, row in enumerate(rows):
                padded[index][tuple(map(slice, row[name].shape[1:]))] = row[name][0]
            outputs[name] = np.vectorize(as_utf8, [object])(padded) if is_text else padded
        return outputs


def _decoded(texts: np.ndarray) -> list[str]:
    return [text.decode(errors="replace") for text in texts.tolist()]


def _pair_in(example: bytes) -> list[bytes]:
    try:
        features = Example.FromString(example).features.feature
        [text_a], [text_b] = (features[name].bytes_list.value for name in _PAIR)
    except (DecodeError, ValueError):
        raise invalid_argument(
            "Each of `examples` must be a tf.Example with one text_a and one text_b."
        ) from None
    return [text_a, text_b]


def _signature(inputs: Sequence[str], outputs: Mapping[str, np.ndarray]) -> Any:
    def describe(name: str, values: np.ndarray) -> dict[str, Any]:
        sizes = [-1] * values.ndim if name in _PADDED else [-1, *values.shape[1:]]
        shape = {"dim": [{"size": size} for size in sizes]}
        return {"name": name, "dtype": _TYPE_OF_KIND[values.dtype.kind], "tensor_shape": shape}

    return SignatureDef(
        inputs={name: describe(name, np.empty(0, object)) for name in inputs},
        outputs={name: describe(name, values) for name, values in outputs.items()},
        method_name="tensorflow/serving/predict",
    )
