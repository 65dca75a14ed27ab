"""An export, served by TensorFlow. No other part of the server imports that."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's ops)
from tensorflow.core.framework.tensor_pb2 import TensorProto

from re2_keras.data.pair import Columns
from re2_keras.errors import ModelError, UsageError
from re2_keras.export.messages import DT_STRING
from re2_keras.model_folder.files import EXPORT_DETAILS, WARM_UP_REQUESTS
from re2_keras.utils.cuda import why_no_gpu
from re2_serving.server.protocol import PredictionLog, SignatureDef
from re2_serving.server.servable import DEFAULT_SIGNATURE, Servable, public_names
from re2_serving.server.slices import Arrays
from re2_serving.server.status import StatusError, invalid_argument
from re2_serving.startup import THREADS_PER_OP

_LONGEST_DEADLINE = 24 * 3600
_STATUS_CODES = {code.value[0]: code for code in grpc.StatusCode}


class SavedModelServable(Servable):
    """A SavedModel in a session, as in TF Serving, so that what fails there fails here too.

    The session closes itself when the last request lets go of this object.
    """

    def __init__(self, version: int, folder: Path, threads_per_op: int = THREADS_PER_OP) -> None:
        config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=threads_per_op)
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        try:
            with self._session.graph.as_default():
                meta_graph = tf.compat.v1.saved_model.load(
                    self._session, [tf.saved_model.SERVING], str(folder.absolute())
                )
        except Exception as error:  # the loader raises many kinds
            raise ModelError(_cause_of(error)) from None
        signatures = {
            name: SignatureDef.FromString(signature.SerializeToString())
            for name, signature in meta_graph.signature_def.items()
        }
        _check_is_matcher(signatures)
        details = _details(folder / EXPORT_DETAILS)
        self.max_length = details.get("max_length")
        self.columns = Columns(**details["columns"]) if "columns" in details else None
        # A SavedModel that is not from `re2 export` is taken to give probabilities.
        lowest, highest = details.get("score_range") or (0, 1)
        super().__init__(version, signatures, (lowest, highest))
        self._warm_up(folder / WARM_UP_REQUESTS)

    def run(
        self,
        signature: Any,
        inputs: Arrays,
        output_filter: Sequence[str] = (),
        seconds: float | None = None,
    ) -> Arrays:
        feeds = {signature.inputs[name].name: values for name, values in inputs.items()}
        wanted = output_filter or signature.outputs
        # The session takes half a second to optimise the graph for each new set of outputs. So it
        # gets the set that was warmed up, unless that has alignments, which can be large.
        fetched = wanted if "alignment_a" in signature.outputs else signature.outputs
        fetches = {name: signature.outputs[name].name for name in fetched}
        options = None
        if seconds is not None and seconds < _LONGEST_DEADLINE:
            options = tf.compat.v1.RunOptions(timeout_in_ms=max(1, round(1000 * seconds)))
        try:
            outputs = self._session.run(fetches, feeds, options)
        except tf.errors.OpError as error:
            raise StatusError(_STATUS_CODES[error.error_code], _cause_of(error)) from error
        except ValueError as error:  # an input of the wrong shape
            raise invalid_argument(str(error)) from error
        return {
            name: np.asarray(outputs[name], object if isinstance(outputs[name], bytes) else None)
            for name in wanted
        }

    def _decode(self, tensor: Any, shape: list[int]) -> np.ndarray:
        if tensor.dtype == DT_STRING:
            return super()._decode(tensor, shape)
        return tf.make_ndarray(TensorProto.FromString(tensor.SerializeToString()))

    def _warm_up(self, requests: Path) -> None:
        """As in TF Serving, a version that fails one of its own requests does not load."""
        if requests.exists():
            for record in tf.compat.v1.io.tf_record_iterator(str(requests)):
                self.predict(PredictionLog.FromString(record).predict_log.request)


def check_has_gpu() -> None:
    if not tf.config.list_physical_devices("GPU"):
        raise UsageError(f"Leave out --gpu, since {why_no_gpu(tf.test.is_built_with_cuda())}.")


def _cause_of(error: BaseException) -> str:
    """A kernel's own words, from before TensorFlow added Python's stack to them."""
    while isinstance(error.__context__, tf.errors.OpError):
        error = error.__context__
    return getattr(error, "message", str(error)).strip() or repr(error)


def _details(file: Path) -> dict[str, Any]:
    return json.loads(file.read_bytes()) if file.is_file() else {}


def _check_is_matcher(signatures: Mapping[str, Any]) -> None:
    """`explain` is not needed: a model with no alignment has none."""
    if (signature := signatures.get(DEFAULT_SIGNATURE)) is None:
        raise ModelError(
            f"It lacks the signature {DEFAULT_SIGNATURE!r}, and has {public_names(signatures)}."
        )
    inputs = {name: tf.as_dtype(one.dtype).name for name, one in sorted(signature.inputs.items())}
    outputs = sorted(signature.outputs)
    if inputs != {"text_a": "string", "text_b": "string"} or not {"score", "label"} & {*outputs}:
        raise ModelError(
            f"It lacks a signature {DEFAULT_SIGNATURE!r} from the strings text_a and text_b to a "
            f"score or a label. Its own takes {inputs} and gives {outputs}."
        )
