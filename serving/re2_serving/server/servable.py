"""One loaded version of a model, the tensors that it takes, and the errors that it gives."""

import math
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's ops)
from tensorflow_serving.apis.predict_pb2 import PredictResponse
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from re2_keras.errors import ModelError
from re2_keras.model_folder import WARM_UP_REQUESTS
from re2_serving.startup import (
    MAX_ALIGNMENT_WEIGHTS,
    MAX_REQUEST_BYTES,
    MAX_ROWS,
    MAX_ROWS_TO_EXPLAIN,
    THREADS_PER_OP,
)

DEFAULT_SIGNATURE = "serving_default"

_Arrays = Mapping[str, np.ndarray]

_VALUE_FIELDS = {
    tf.bool: "bool_val",
    tf.float32: "float_val",
    tf.float64: "double_val",
    tf.int32: "int_val",
    tf.int64: "int64_val",
    tf.string: "string_val",
}
# A session cannot be interrupted, so a large request runs in slices. One keeps eight cores busy.
_ROWS_PER_SLICE = 256
_LONGEST_DEADLINE = 24 * 3600
_STATUS_CODES = {code.value[0]: code for code in grpc.StatusCode}


class StatusError(Exception):
    """Fails a request with the status code that TF Serving gives for the same fault."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code
        # Escaped, this many characters still fit the 8 KiB that gRPC clients allow a status.
        self.details = message[:600]


def invalid_argument(message: str) -> StatusError:
    return StatusError(grpc.StatusCode.INVALID_ARGUMENT, message)


def not_found(message: str) -> StatusError:
    return StatusError(grpc.StatusCode.NOT_FOUND, message)


def queue_is_full() -> StatusError:
    return StatusError(grpc.StatusCode.UNAVAILABLE, "The request queue is full.")


class Caller:
    """Whoever waits for an answer, for at most `seconds` or until they cancel.

    Attributes:
        woken: Is set when the request's turn comes, or when it is cancelled.
    """

    def __init__(self, seconds: float | None = None) -> None:
        self.woken = threading.Event()
        self._end = None if seconds is None else time.monotonic() + seconds
        self._has_cancelled = False

    def cancel(self) -> None:
        self._has_cancelled = True
        self.woken.set()

    def seconds_left(self) -> float | None:
        """Raises once nobody is waiting."""
        left = None if self._end is None else self._end - time.monotonic()
        if left is not None and left <= 0:
            raise StatusError(grpc.StatusCode.DEADLINE_EXCEEDED, "It took too long.")
        if self._has_cancelled:
            raise StatusError(grpc.StatusCode.CANCELLED, "The caller has cancelled.")
        return left


class Servable:
    """A SavedModel in a session, as in TF Serving, so that what fails there fails here too.

    The session closes itself when the last request lets go of this object.
    """

    def __init__(self, version: int, folder: Path, threads_per_op: int = THREADS_PER_OP) -> None:
        self.version = version
        config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=threads_per_op)
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        with self._session.graph.as_default():
            meta_graph = tf.compat.v1.saved_model.load(
                self._session, [tf.saved_model.SERVING], str(folder.absolute())
            )
        # Copies, which do not keep the whole graph's message alive.
        self.signatures: Mapping[str, Any] = {
            name: type(signature).FromString(signature.SerializeToString())
            for name, signature in meta_graph.signature_def.items()
        }
        _check_is_matcher(self.signatures)
        self._warm_up(folder / WARM_UP_REQUESTS)

    def signature(self, name: str) -> Any:
        known = _public_names(self.signatures)
        if name not in known:
            raise StatusError(
                grpc.StatusCode.FAILED_PRECONDITION,
                f"There is no signature {name!r}. The model has {known}.",
            )
        return self.signatures[name]

    def predict(self, request: Any, caller: Caller | None = None) -> Any:
        """From TF Serving's request to its response."""
        signature_name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        signature = self.signature(signature_name)
        _check_input_names(signature, request.inputs)
        most = MAX_ROWS_TO_EXPLAIN if signature_name == "explain" else MAX_ROWS
        inputs = {
            name: decode_input(name, tensor, dtype=signature.inputs[name].dtype, most=most)
            for name, tensor in request.inputs.items()
        }
        spec = {"name": request.model_spec.name, "version": {"value": self.version}}
        response = PredictResponse(model_spec=spec | {"signature_name": signature_name})
        answer = self._explain if signature_name == "explain" else self._run_in_slices
        outputs = answer(signature, inputs, request.output_filter, caller or Caller())
        for name, values in outputs.items():
            encode_output(values, response.outputs[name], dtype=signature.outputs[name].dtype)
        return response

    def run(
        self,
        signature: Any,
        inputs: _Arrays,
        output_filter: Sequence[str] = (),
        seconds: float | None = None,
    ) -> dict[str, np.ndarray]:
        _check_output_filter(signature, output_filter)
        feeds = {signature.inputs[name].name: values for name, values in inputs.items()}
        fetches = {
            name: signature.outputs[name].name for name in output_filter or signature.outputs
        }
        options = None
        if seconds is not None and seconds < _LONGEST_DEADLINE:
            options = tf.compat.v1.RunOptions(timeout_in_ms=max(1, round(1000 * seconds)))
        try:
            return self._session.run(fetches, feeds, options)
        except tf.errors.OpError as error:
            raise StatusError(_STATUS_CODES[error.error_code], cause_of(error)) from error
        except ValueError as error:  # an input of the wrong shape
            raise invalid_argument(str(error)) from error

    def _run_in_slices(
        self, signature: Any, inputs: _Arrays, output_filter: Sequence[str], caller: Caller
    ) -> _Arrays:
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
        self, signature: Any, inputs: _Arrays, output_filter: Sequence[str], caller: Caller
    ) -> _Arrays:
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

    def _warm_up(self, requests: Path) -> None:
        """As in TF Serving, a version that fails one of its own requests does not load."""
        if requests.exists():
            for record in tf.compat.v1.io.tf_record_iterator(str(requests)):
                self.predict(PredictionLog.FromString(record).predict_log.request)


def cause_of(error: BaseException) -> str:
    """A kernel's own words, from before TensorFlow added Python's stack to them."""
    while isinstance(error.__context__, tf.errors.OpError):
        error = error.__context__
    return getattr(error, "message", str(error)).strip() or repr(error)


def decode_input(name: str, tensor: Any, *, dtype: int, most: int) -> np.ndarray:
    if tensor.dtype != dtype:
        raise invalid_argument(f"Input {name!r} must be of type {tf.as_dtype(dtype).name}.")
    shape = [dimension.size for dimension in tensor.tensor_shape.dim]
    if min(shape, default=0) < 0 or math.prod(shape) > most:
        raise invalid_argument(
            f"Input {name!r} has shape {shape}, but must hold 0 to {most:,} values."
        )
    # TensorFlow repeats the last value to fill a shape, so a few bytes can ask for gigabytes.
    repeats = math.prod(shape) - len(tensor.string_val)
    if tensor.string_val and repeats * len(tensor.string_val[-1]) > MAX_REQUEST_BYTES:
        raise invalid_argument(f"Input {name!r} is too large once it fills its shape {shape}.")
    try:
        return tf.make_ndarray(tensor)
    except (TypeError, ValueError):
        raise invalid_argument(f"The values of {name!r} do not fit its shape {shape}.") from None


def encode_output(values: Any, tensor: Any, *, dtype: int) -> None:
    """Fills the field for the type, such as `float_val`, where TF Serving's callers look."""
    field = _VALUE_FIELDS.get(tf.as_dtype(dtype))
    if field is None:
        tensor.CopyFrom(tf.make_tensor_proto(values))
        return
    array = np.asarray(values, tf.as_dtype(dtype).as_numpy_dtype)
    tensor.dtype = dtype
    tensor.tensor_shape.CopyFrom(tf.TensorShape(array.shape).as_proto())
    if field == "float_val" and array.size:
        # Packed floats are raw bytes under another tag, which spares `explain` millions of objects.
        raw = type(tensor)(tensor_content=array.astype("<f4").tobytes()).SerializeToString()
        tensor.MergeFromString(bytes([tensor.FLOAT_VAL_FIELD_NUMBER << 3 | 2]) + raw[1:])
    else:
        getattr(tensor, field).extend(array.ravel().tolist())


def _public_names(signatures: Collection[str]) -> list[str]:
    # Names with two underscores are the loader's own, such as the tables' initialiser.
    return sorted(name for name in signatures if not name.startswith("__"))


def _check_is_matcher(signatures: Mapping[str, Any]) -> None:
    """`explain` is not needed: a model with no alignment has none."""
    if (signature := signatures.get(DEFAULT_SIGNATURE)) is None:
        raise ModelError(
            f"It lacks the signature {DEFAULT_SIGNATURE!r}, and has {_public_names(signatures)}."
        )
    inputs = {name: tf.as_dtype(one.dtype).name for name, one in sorted(signature.inputs.items())}
    outputs = sorted(signature.outputs)
    if inputs != {"text_a": "string", "text_b": "string"} or not {"score", "label"} & {*outputs}:
        raise ModelError(
            f"It lacks a signature {DEFAULT_SIGNATURE!r} from the strings text_a and text_b to a "
            f"score or a label. Its own takes {inputs} and gives {outputs}."
        )


def _check_answer_size(pairs: int, outputs: _Arrays) -> None:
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
