"""Writes a model for ONNX Runtime: ids in, named outputs out, with its tokenizer beside it."""

import json
import logging

import tensorflow as tf

from re2_keras.errors import UsageError
from re2_keras.export.tokenizer_json import tokenizer_json
from re2_keras.inference.network import Network, can_pack
from re2_keras.inference.outputs import graph_outputs
from re2_keras.inference.trained_model import TrainedModel
from re2_keras.model_folder.files import ONNX_FILES, ONNX_FORMAT
from re2_keras.utils.files import PathLike, atomic_folder

_OPSET = 17


def export_onnx(trained: TrainedModel, folder: PathLike) -> None:
    if not can_pack(trained.model):
        raise UsageError(
            "Only RE2 with its own layers can be exported to ONNX. Leave out --format."
        )
    try:
        import onnx
        import tf2onnx
    except ImportError as error:
        raise UsageError(
            f"The ONNX export needs {error.name}. Install the `onnx` extra: pip install '.[onnx]'"
        ) from None
    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    network = Network.for_export(trained.model, round_shapes=False)

    @tf.function(autograph=False)
    def answer(ids_a: tf.Tensor, ids_b: tf.Tensor) -> dict[str, tf.Tensor]:
        # A tokenizer gives no columns at all for a batch of empty texts.
        ids = (tf.pad(side, [(0, 0), (0, 1)]) for side in (ids_a, ids_b))
        return graph_outputs(
            trained.task, network(*(tf.cast(side, tf.int32) for side in ids)).logits
        )

    inputs = [tf.TensorSpec([None, None], tf.int64, name) for name in ("ids_a", "ids_b")]
    model, _ = tf2onnx.convert.from_function(answer, inputs, opset=_OPSET)
    details = {"format_version": ONNX_FORMAT, "task": trained.task.model_dump()}
    onnx.helper.set_model_props(model, {"re2": json.dumps(details)})
    model_file, tokenizer_file = ONNX_FILES
    with atomic_folder(folder, replacing=ONNX_FILES) as draft:
        onnx.save(model, draft / model_file)
        (draft / tokenizer_file).write_text(tokenizer_json(trained.tokenizer), "utf-8")
