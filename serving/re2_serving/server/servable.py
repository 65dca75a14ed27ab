"""One loaded version of a model: its signatures, and the checks on a request for one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from re2_keras.data.pair import Columns
from re2_serving import limits
from re2_serving.server.lanes import INLINE_WEIGHT
from re2_serving.server.protocol import DATA_TYPES, VALUE_FIELDS, PredictResponse
from re2_serving.server.slices import Arrays, run_in_slices
from re2_serving.server.status import Caller, invalid_argument, not_for_this_model

DEFAULT_SIGNATURE = "serving_default"

_PADDED_SIGNATURES = ("explain", "search_top_k", "search_where")
_FEW_VALUES = 256


class Servable(ABC):
    """What the engine and a SavedModel have in common. Texts are arrays of `bytes`.

    Attributes:
        signatures: Each one's `SignatureDef`, by name.
        score_range: The lowest and the highest `score`.
        max_length: The most tokens that are read of a text, if that is known.
        columns: Those of the table that the model was trained on.
        remarks: Outputs that a REST reply puts beside the only other one, which then stays bare.
            An export has none, since it must answer as it does in TF Serving.
        quick_signatures: Those that answer for a short text too quickly to be worth a thread.
    """

    max_length: int | None = None
    columns: Columns | None = None
    remarks: tuple[str, ...] = ()
    quick_signatures: tuple[str, ...] = ()

    def __init__(
        self, version: int, signatures: Mapping[str, Any], score_range: tuple[float, float]
    ) -> None:
        self.version, self.signatures, self.score_range = version, signatures, score_range
        self._row_widths = {name: self._row_width(one) for name, one in signatures.items()}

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
            raise not_for_this_model(
                f"There is no signature {name!r}. The model has {public_names(self.signatures)}."
            )
        return self.signatures[name]

    def predict(self, request: Any, caller: Caller | None = None) -> Any:
        """From TF Serving's request to its response."""
        signature_name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        signature = self.signature(signature_name)
        _check_input_names(signature, request.inputs)
        inputs, caller = {}, caller or Caller()
        for name, tensor in request.inputs.items():
            if tensor.dtype != (dtype := signature.inputs[name].dtype):
                kind = DATA_TYPES.get(dtype, dtype)
                raise invalid_argument(f"Input {name!r} must be of type {kind}.")
            shape = [dimension.size for dimension in tensor.tensor_shape.dim]
            _check_shape(signature_name, name, shape)
            caller.weigh(math.prod(shape))
            try:
                inputs[name] = self._decode(tensor, shape)
            except (TypeError, ValueError):
                raise invalid_argument(
                    f"The values of {name!r} do not fit its shape {shape}, or fill it with over "
                    f"{limits.MAX_REQUEST_BYTES:,} bytes."
                ) from None
        outputs = self._answer(signature_name, inputs, request.output_filter, caller)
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
        return self._answer(signature_name, inputs, output_filter, caller)

    def _answer(
        self, name: str, inputs: Arrays, output_filter: Sequence[str], caller: Caller
    ) -> Arrays:
        signature, width = self.signatures[name], self._row_widths[name]
        if output_filter:
            _check_output_filter(signature, output_filter)
            width = self._row_width(signature, output_filter)
        if name not in self.quick_signatures:
            caller.weigh(INLINE_WEIGHT + 1)

        def run(rows: Arrays) -> Arrays:
            return self.run(signature, rows, output_filter, caller.seconds_left())

        return run_in_slices(run, name, inputs, width, caller)

    def _decode(self, tensor: Any, shape: list[int]) -> np.ndarray:
        texts = list(tensor.string_val)
        # TensorFlow repeats the last value to fill a shape, so a few bytes can ask for gigabytes.
        last, repeats = texts[-1] if texts else b"", math.prod(shape) - len(texts)
        if tensor.tensor_content or repeats * len(last) > limits.MAX_REQUEST_BYTES:
            raise ValueError
        return np.array(texts + [last] * repeats, object).reshape(shape)

    def _row_width(self, signature: Any, output_filter: Sequence[str] = ()) -> int:
        """The values in a row's answer, but for remarks. A size that is not fixed counts as 1."""
        names = set(output_filter or signature.outputs) - set(self.remarks)
        shapes = (signature.outputs[name].tensor_shape.dim for name in names)
        return sum(math.prod(max(1, axis.size) for axis in shape) for shape in shapes)


def _encode(values: np.ndarray, tensor: Any, *, dtype: int) -> None:
    """Fills the field for the type, such as `float_val`, where TF Serving's callers look."""
    tensor.dtype, shape = dtype, tensor.tensor_shape
    shape.SetInParent()
    for size in values.shape:
        shape.dim.add(size=size)
    if (field := VALUE_FIELDS.get(dtype)) is None:
        tensor.tensor_content = values.tobytes()
    elif field == "float_val" and values.size > _FEW_VALUES:
        # Packed floats are raw bytes under another tag, which spares `explain` millions of objects.
        raw = type(tensor)(tensor_content=values.astype("<f4").tobytes()).SerializeToString()
        tensor.MergeFromString(bytes([tensor.FLOAT_VAL_FIELD_NUMBER << 3 | 2]) + raw[1:])
    else:
        getattr(tensor, field).extend(values.ravel().tolist())


def public_names(signatures: Collection[str]) -> list[str]:
    # Names with two underscores are the loader's own, such as the tables' initialiser.
    return sorted(name for name in signatures if not name.startswith("__"))


def _check_shape(signature_name: str, name: str, shape: list[int]) -> None:
    most = limits.MAX_PADDED_ROWS if signature_name in _PADDED_SIGNATURES else limits.MAX_ROWS
    if min(shape, default=0) < 0 or math.prod(shape) > most:
        raise invalid_argument(
            f"Input {name!r} has shape {shape}, but must hold 0 to {most:,} values."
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
