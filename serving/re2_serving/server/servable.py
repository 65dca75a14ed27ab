"""One loaded version of a model: its signatures, and the checks on a request for one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import grpc
import numpy as np

from re2_serving.server.protocol import DATA_TYPES, VALUE_FIELDS, PredictResponse
from re2_serving.server.status import Caller, StatusError, invalid_argument
from re2_serving.startup import (
    MAX_ALIGNMENT_WEIGHTS,
    MAX_PADDED_ROWS,
    MAX_REQUEST_BYTES,
    MAX_ROWS,
)

DEFAULT_SIGNATURE = "serving_default"

Arrays = Mapping[str, np.ndarray]

# A run cannot be interrupted, so a large request runs in slices. One keeps eight cores busy.
_ROWS_PER_SLICE = 256


class Servable(ABC):
    """What the engine and a SavedModel have in common. Texts are arrays of `bytes`.

    Attributes:
        signatures: Each one's `SignatureDef`, by name.
        score_range: The lowest and the highest `score`.
        beside_score: Outputs that a REST reply puts beside its scores, if those are all the rest.
            An export has none, since it must answer as it does in TF Serving.
    """

    beside_score: tuple[str, ...] = ()

    def __init__(
        self, version: int, signatures: Mapping[str, Any], score_range: tuple[float, float]
    ) -> None:
        self.version, self.signatures, self.score_range = version, signatures, score_range

    @abstractmethod
    def run(
        self,
        signature: Any,
        inputs: Arrays,
        output_filter: Sequence[str] = (),
        seconds: float | None = None,
    ) -> Arrays:
        """Runs one batch, for the outputs that are named, or else for all."""

    def signature(self, name: str) -> Any:
        if name not in self.signatures or name.startswith("__"):
            raise StatusError(
                grpc.StatusCode.FAILED_PRECONDITION,
                f"There is no signature {name!r}. The model has {public_names(self.signatures)}.",
            )
        return self.signatures[name]

    def predict(self, request: Any, caller: Caller | None = None) -> Any:
        """From TF Serving's request to its response."""
        signature_name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        signature = self.signature(signature_name)
        _check_input_names(signature, request.inputs)
        inputs = {}
        for name, tensor in request.inputs.items():
            if tensor.dtype != (dtype := signature.inputs[name].dtype):
                kind = DATA_TYPES.get(dtype, dtype)
                raise invalid_argument(f"Input {name!r} must be of type {kind}.")
            shape = [dimension.size for dimension in tensor.tensor_shape.dim]
            _check_shape(signature_name, name, shape)
            try:
                inputs[name] = self._decode(tensor, shape)
            except (TypeError, ValueError):
                raise invalid_argument(
                    f"The values of {name!r} do not fit its shape {shape}, or fill it with over "
                    f"{MAX_REQUEST_BYTES:,} bytes."
                ) from None
        outputs = self.answer(signature_name, inputs, request.output_filter, caller or Caller())
        response = PredictResponse()
        spec = response.model_spec
        spec.name, spec.signature_name = request.model_spec.name, signature_name
        spec.version.value = self.version
        for name, values in outputs.items():
            _encode(values, response.outputs[name], dtype=signature.outputs[name].dtype)
        return response

    def answer(
        self, signature_name: str, inputs: Arrays, output_filter: Sequence[str], caller: Caller
    ) -> Arrays:
        signature = self.signature(signature_name)
        _check_input_names(signature, inputs)
        for name, values in inputs.items():
            _check_shape(signature_name, name, list(values.shape))
        if output_filter:
            _check_output_filter(signature, output_filter)
        run = self._explain if signature_name == "explain" else self._run_in_slices
        return run(signature, inputs, output_filter, caller)

    def _decode(self, tensor: Any, shape: list[int]) -> np.ndarray:
        texts = list(tensor.string_val)
        # TensorFlow repeats the last value to fill a shape, so a few bytes can ask for gigabytes.
        last, repeats = texts[-1] if texts else b"", math.prod(shape) - len(texts)
        if tensor.tensor_content or repeats * len(last) > MAX_REQUEST_BYTES:
            raise ValueError
        return np.array(texts + [last] * repeats, object).reshape(shape)

    def _run_in_slices(
        self, signature: Any, inputs: Arrays, output_filter: Sequence[str], caller: Caller
    ) -> Arrays:
        shape, *other_shapes = {values.shape for values in inputs.values()}
        # Inputs that do not fit together get the model's own error.
        if other_shapes or len(shape) != 1 or shape[0] <= _ROWS_PER_SLICE:
            return self.run(signature, inputs, output_filter, caller.seconds_left())
        parts = []
        for start in range(0, shape[0], _ROWS_PER_SLICE):
            rows = {name: texts[start : start + _ROWS_PER_SLICE] for name, texts in inputs.items()}
            parts.append(self.run(signature, rows, output_filter, caller.seconds_left()))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _explain(
        self, signature: Any, inputs: Arrays, output_filter: Sequence[str], caller: Caller
    ) -> Arrays:
        pairs = max(texts.size for texts in inputs.values())
        gives_weights = not output_filter or {"alignment_a", "alignment_b"} & {*output_filter}
        if pairs <= 1 or not gives_weights:
            return self.run(signature, inputs, output_filter, caller.seconds_left())
        # One pair, of each side's longest text, shows what the rest would be padded to.
        longest = {
            name: np.array([max(texts.flat, key=len, default=b"")], object)
            for name, texts in inputs.items()
        }
        _check_answer_size(pairs, self.run(signature, longest, (), caller.seconds_left()))
        outputs = self.run(signature, inputs, output_filter, caller.seconds_left())
        _check_answer_size(pairs, outputs)  # a text with fewer bytes may have had more tokens
        return outputs


def _encode(values: np.ndarray, tensor: Any, *, dtype: int) -> None:
    """Fills the field for the type, such as `float_val`, where TF Serving's callers look."""
    tensor.dtype, shape = dtype, tensor.tensor_shape
    shape.SetInParent()
    for size in values.shape:
        shape.dim.add(size=size)
    if (field := VALUE_FIELDS.get(dtype)) is None:
        tensor.tensor_content = values.tobytes()
    elif field == "float_val" and values.size > _ROWS_PER_SLICE:
        # Packed floats are raw bytes under another tag, which spares `explain` millions of objects.
        raw = type(tensor)(tensor_content=values.astype("<f4").tobytes()).SerializeToString()
        tensor.MergeFromString(bytes([tensor.FLOAT_VAL_FIELD_NUMBER << 3 | 2]) + raw[1:])
    else:
        getattr(tensor, field).extend(values.ravel().tolist())


def public_names(signatures: Collection[str]) -> list[str]:
    # Names with two underscores are the loader's own, such as the tables' initialiser.
    return sorted(name for name in signatures if not name.startswith("__"))


def _check_shape(signature_name: str, name: str, shape: list[int]) -> None:
    most = (
        MAX_PADDED_ROWS
        if signature_name in ("explain", "search_top_k", "search_where")
        else MAX_ROWS
    )
    if min(shape, default=0) < 0 or math.prod(shape) > most:
        raise invalid_argument(
            f"Input {name!r} has shape {shape}, but must hold 0 to {most:,} values."
        )


def _check_answer_size(pairs: int, outputs: Arrays) -> None:
    _, rows, columns = outputs["alignment_a" if "alignment_a" in outputs else "alignment_b"].shape
    if (weights := 2 * pairs * rows * columns) > MAX_ALIGNMENT_WEIGHTS:
        raise invalid_argument(
            f"The answer would hold {weights:,} alignment weights, for {pairs} pairs padded to "
            f"{rows} and {columns} tokens, and the limit is {MAX_ALIGNMENT_WEIGHTS:,}. "
            "Send fewer pairs, and long texts apart from short ones."
        )


def _check_input_names(signature: Any, names: Collection[str]) -> None:
    if set(names) != set(signature.inputs):
        raise invalid_argument(
            f"The signature takes the inputs {sorted(signature.inputs)}, not {sorted(names)}."
        )


def _check_output_filter(signature: Any, names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise invalid_argument(f"output_filter names an output twice: {list(names)}.")
    if unknown := set(names) - set(signature.outputs):
        raise invalid_argument(
            f"The signature has the outputs {sorted(signature.outputs)}, not {sorted(unknown)}."
        )
