"""Sentence encoders and cross-encoders from Hugging Face, on ONNX Runtime's fused int8 kernels.

The teachers read a million texts, which takes a third of the time this way that it takes in
TensorFlow. The benchmarks run the same models as peers, and need them at their best too.
"""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import quantize_dynamic
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from re2_keras.data.pair import Texts
from re2_keras.errors import ModelError
from re2_keras.text.bert import FAMILIES, is_supported
from re2_keras.text.token_table import HubError, model_file

_TOKENS_PER_BATCH = 512


class OnnxTransformer:
    """Gives a unit vector for a text or, if the model has a head, logits for a pair."""

    def __init__(
        self,
        name: str,
        *,
        int8: bool = True,
        max_length: int = 128,
        threads: int = 0,
        keep_in: Path | None = None,
    ) -> None:
        """`keep_in` is a folder that gets the finished `model.onnx` and `tokenizer.json`."""
        try:
            config = json.loads(model_file(name, "config.json").read_bytes())
            if not is_supported(config):
                raise HubError(f"it is not a plain {', '.join(FAMILIES)} model")
            self.is_cross_encoder = "SequenceClassification" in config["architectures"][0]
            first_only = self.is_cross_encoder or _pools_first_token(name)
            weights = load_file(model_file(name, "model.safetensors"))
            described = json.loads(model_file(name, "tokenizer.json").read_bytes())
        except HubError as cause:
            raise ModelError(f"Cannot load {name!r}: {cause}.") from None
        cut = {"max_length": max_length, "strategy": "LongestFirst", "direction": "Right"}
        described |= {"padding": None, "truncation": cut | {"stride": 0}}
        self._tokenizer = Tokenizer.from_str(json.dumps(described)).compile()
        graph = _Graph(config, weights).model(first_only, self.is_cross_encoder)
        self._session = _session(graph, int8, threads, keep_in)
        if keep_in:
            (keep_in / "tokenizer.json").write_text(json.dumps(described))

    def __call__(self, inputs: Sequence[str] | Sequence[Texts]) -> np.ndarray:
        """Returns `float32[len(inputs), width]`, computed in small batches of like length."""
        encodings = self._tokenizer.encode_batch(list(inputs))
        lengths = np.array([len(one) for one in encodings], np.int32)
        order, outputs, start = np.argsort(-lengths), [], 0
        while start < len(order):
            longest = lengths[order[start]]
            rows = order[start : start + max(1, _TOKENS_PER_BATCH // longest)]
            ids = np.zeros((2, len(rows), longest), np.int32)
            for place, row in enumerate(rows):
                ids[:, place, : lengths[row]] = encodings[row].ids, encodings[row].type_ids
            feed = {"ids": ids[0], "types": ids[1], "lengths": lengths[rows]}
            (output,) = self._session.run(None, feed)
            outputs.append(output if self.is_cross_encoder else _vectors(output, lengths[rows]))
            start += len(rows)
        return np.concatenate(outputs)[np.argsort(order)]


def _pools_first_token(name: str) -> bool:
    pooling = json.loads(model_file(name, "1_Pooling/config.json").read_bytes())
    return bool(pooling["pooling_mode_cls_token"])


def _vectors(output: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    if output.ndim == 3:
        real = np.arange(output.shape[1]) < lengths[:, None]
        output = (real[:, None].astype(np.float32) @ output)[:, 0]
    return output / np.linalg.norm(output, axis=1, keepdims=True)


def _session(
    model: onnx.ModelProto, int8: bool, threads: int, keep_in: Path | None
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    with TemporaryDirectory() as folder:
        path = Path(keep_in or folder, "model.onnx")
        onnx.save(model, path)
        if int8:
            logging.disable(logging.WARNING)  # it advises a step that finds the fusions made here
            try:
                quantize_dynamic(
                    path,
                    path,
                    ["MatMul", "Attention"],
                    per_channel=True,
                    # Without VNNI, x86 adds products in 16 bits, which 8-bit weights overflow.
                    reduce_range=True,
                    extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
                )
            finally:
                logging.disable(logging.NOTSET)
        return onnxruntime.InferenceSession(path, options)


class _Graph:
    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> None:
        self._config = config
        prefix, self._pooler, self._head = FAMILIES[config["model_type"]]
        self._weights = {name.removeprefix(prefix): values for name, values in weights.items()}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def model(self, first_only: bool, with_head: bool) -> onnx.ModelProto:
        tokens, layers = self._embeddings(), self._config["num_hidden_layers"]
        for number in range(layers):
            is_last = number == layers - 1
            tokens = self._layer(tokens, f"encoder.layer.{number}.", first_only and is_last)
        if first_only:
            tokens = self._op("Flatten", tokens)
        if with_head:
            tokens = self._dense(self._op("Tanh", self._dense(tokens, self._pooler)), self._head)
        described, int32 = onnx.helper.make_tensor_value_info, onnx.TensorProto.INT32
        inputs = [described(name, int32, ["batch", "length"]) for name in ("ids", "types")]
        graph = onnx.helper.make_graph(
            self._nodes,
            "transformer",
            [*inputs, described("lengths", int32, ["batch"])],
            [described(tokens, onnx.TensorProto.FLOAT, None)],
            self._constants,
        )
        opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("com.microsoft", 1)]
        return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def _embeddings(self) -> str:
        words, places, types = (
            self._weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        )
        if self._config["model_type"] != "bert":
            places = places[self._config["pad_token_id"] + 1 :]
        inputs = ["ids", "types", words, places, types[[0, -1]], *self._norm("embeddings.")]
        embedded = self._fused("EmbedLayerNormalization", *inputs, epsilon=self._epsilon)
        self._nodes[-1].output.append("unused_mask")
        return embedded

    def _layer(self, tokens: str, name: str, first_only: bool) -> str:
        roles = [f"{name}attention.self.{role}" for role in ("query", "key", "value")]
        kernel, bias = (
            np.concatenate([self._weights[f"{role}.{part}"] for role in roles]).T
            for part in ("weight", "bias")
        )
        heads = self._config["num_attention_heads"]
        attended = self._fused("Attention", tokens, kernel, bias, "lengths", num_heads=heads)
        if first_only:
            tokens, attended = (
                self._op("Gather", values, np.array([0]), axis=1) for values in (tokens, attended)
            )
        tokens = self._residual(attended, tokens, f"{name}attention.output.")
        hidden = self._fused("BiasGelu", *self._product(tokens, f"{name}intermediate.dense"))
        return self._residual(hidden, tokens, f"{name}output.")

    def _residual(self, inputs: str, skipped: str, name: str) -> str:
        product, bias = self._product(inputs, f"{name}dense")
        arguments = [product, skipped, *self._norm(name), bias]
        return self._fused("SkipLayerNormalization", *arguments, epsilon=self._epsilon)

    def _dense(self, inputs: str, name: str) -> str:
        return self._op("Add", *self._product(inputs, name))

    def _product(self, inputs: str, name: str) -> tuple[str, np.ndarray]:
        """And the bias, which the next kernel adds."""
        product = self._op("MatMul", inputs, self._weights[f"{name}.weight"].T)
        return product, self._weights[f"{name}.bias"]

    def _norm(self, name: str) -> list[np.ndarray]:
        return [self._weights[f"{name}LayerNorm.{part}"] for part in ("weight", "bias")]

    @property
    def _epsilon(self) -> float:
        return self._config.get("layer_norm_eps", 1e-12)

    def _fused(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self._op(kind, *inputs, domain="com.microsoft", **attributes)

    def _op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(onnx.helper.make_node(kind, names, [output], output, **attributes))
        return output

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant_{len(self._constants)}"
        values = values if values.dtype.kind == "i" else values.astype(np.float32)
        self._constants.append(onnx.numpy_helper.from_array(values, name))
        return name
