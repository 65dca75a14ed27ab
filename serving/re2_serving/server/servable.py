"""One loaded version of a model: its signatures, and the checks on a request for one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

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


class Ports(NamedTuple):
    """A signature's inputs and outputs with their types, which its message is slow to list."""

    inputs: dict[str, int]
    outputs: dict[str, int]
    # The values in each output's row. A size that is not fixed counts as 1.
    widths: dict[str, int]

    @classmethod
    def of(cls, signature: Any) -> "Ports":
        inputs, outputs = dict(signature.inputs), dict(signature.outputs)
        return cls(
            {name: tensor.dtype for name, tensor in inputs.items()},
            {name: tensor.dtype for name, tensor in outputs.items()},
            {
                name: math.prod(max(1, axis.size) for axis in tensor.tensor_shape.dim)
                for name, tensor in outputs.items()
            },
        )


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
        self._ports = {name: Ports.of(signatures[name]) for name in public_names(signatures)}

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
        self.ports(name)
        return self.signatures[name]

    def ports(self, name: str) -> Ports:
        if name not in self._ports:
            raise not_for_this_model(
                f"There is no signature {name!r}. The model has {list(self._ports)}."
            )
        return self._ports[name]

    def predict(self, request: Any, caller: Caller | None = None) -> Any:
        """From TF Serving's request to its response."""
        asked, tensors, caller = request.model_spec, request.inputs, caller or Caller()
        signature_name = asked.signature_name or DEFAULT_SIGNATURE
        ports, inputs = self.ports(signature_name), {}
        _check_input_names(ports, tensors)
        for name, dtype in ports.inputs.items():
            if (tensor := tensors[name]).dtype != dtype:
                kind = DATA_TYPES.get(dtype, dtype)
                raise invalid_argument(f"Input {name!r} must be of type {kind}.")
            # Slicing a repeated field is several times quicker than iterating over it.
            shape = [dimension.size for dimension in tensor.tensor_shape.dim[:]]
            _check_shape(signature_name, name, shape)
            caller.weigh(math.prod(shape))
            try:
                inputs[name] = self._decode(tensor, shape)
            except (TypeError, ValueError):
                raise invalid_argument(
                    f"The values of {name!r} do not fit its shape {shape}, or fill it with over "
                    f"{limits.MAX_REQUEST_BYTES:,} bytes."
                ) from None
        outputs = self._answer(signature_name, inputs, request.output_filter[:], caller)
        layout = tuple((name, ports.outputs[name], one.shape) for name, one in outputs.items())
        blank = _blank_response(asked.name, signature_name, self.version, layout)
        response = PredictResponse.FromString(blank)
        tensors = response.outputs
        for name, values in outputs.items():
            _fill(tensors[name], values, ports.outputs[name])
        return response

    def answer(
        self, signature_name: str, inputs: Arrays, output_filter: Sequence[str], caller: Caller
    ) -> Arrays:
        _check_input_names(self.ports(signature_name), inputs)
        for name, values in inputs.items():
            _check_shape(signature_name, name, list(values.shape))
        return self._answer(signature_name, inputs, output_filter, caller)

    def _answer(
        self, name: str, inputs: Arrays, output_filter: Sequence[str], caller: Caller
    ) -> Arrays:
        signature, ports = self.signatures[name], self._ports[name]
        if output_filter:
            _check_output_filter(ports, output_filter)
        wanted = output_filter or list(ports.outputs)
        if name not in self.quick_signatures:
            caller.weigh(INLINE_WEIGHT + 1)
        elif {values.size for values in inputs.values()} == {1}:
            # The usual request: there is nothing to slice, and it weighs what its body does.
            return self.run(signature, inputs, wanted)
        width = sum([ports.widths[one] for one in wanted if one not in self.remarks])

        def run(rows: Arrays) -> Arrays:
            return self.run(signature, rows, wanted, caller.seconds_left())

        return run_in_slices(run, name, inputs, width, caller)

    def _decode(self, tensor: Any, shape: list[int]) -> np.ndarray:
        texts = tensor.string_val[:]
        # TensorFlow repeats the last value to fill a shape, so a few bytes can ask for gigabytes.
        last, repeats = texts[-1] if texts else b"", math.prod(shape) - len(texts)
        if tensor.tensor_content or repeats * len(last) > limits.MAX_REQUEST_BYTES:
            raise ValueError
        return np.array(texts + [last] * repeats, object).reshape(shape)


@lru_cache(maxsize=256)
def _blank_response(
    model: str, signature: str, version: int, layout: tuple[tuple[str, int, tuple[int, ...]], ...]
) -> bytes:
    """All but the values, which is the same for most requests and is slow to build."""
    spec = {"name": model, "signature_name": signature, "version": {"value": version}}
    outputs = {
        name: {"dtype": dtype, "tensor_shape": {"dim": [{"size": size} for size in shape]}}
        for name, dtype, shape in layout
    }
    return PredictResponse(model_spec=spec, outputs=outputs).SerializeToString()


def _fill(tensor: Any, values: np.ndarray, dtype: int) -> None:
    """Fills the field for the type, such as `float_val`, where TF Serving's callers look."""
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


def _check_input_names(ports: Ports, names: Collection[str]) -> None:
    if set(names) != ports.inputs.keys():
        raise invalid_argument(
            f"The signature takes the inputs {sorted(ports.inputs)}, not {sorted(names)}."
        )


def _check_output_filter(ports: Ports, names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise invalid_argument(f"output_filter names an output twice: {list(names)}.")
    if unknown := set(names) - set(ports.outputs):
        raise invalid_argument(
            f"The signature has the outputs {sorted(ports.outputs)}, not {sorted(unknown)}."
        )
