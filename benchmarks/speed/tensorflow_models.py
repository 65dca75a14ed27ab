"""Our models in TensorFlow. A preset's weights are untrained, which does not change its speed."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

from benchmarks.speed.cases import Request
from re2_keras import Matcher
from re2_keras.config import resolve_config
from re2_keras.data.pair import Pair, unzip_texts
from re2_keras.inference.network import Network
from re2_keras.inference.outputs import graph_outputs
from re2_keras.inference.predictor import IDS
from re2_keras.inference.trained_model import TrainedModel
from re2_keras.pretrained.names import is_name
from re2_keras.training.batches import Batch
from re2_keras.training.distribution import Distribution
from re2_keras.training.prepare import prepare
from re2_keras.training.step import TrainingStep, training_forward
from re2_keras.utils.console import muted
from re2_serving.server.saved_model import SavedModelServable


def untrained(preset: str, **training: Any) -> TrainedModel:
    config = resolve_config({"training": training | {"batch_size": 128}}, preset=preset)
    with muted():
        trained = prepare(config, [Pair("a", "b", "0"), Pair("a", "a", "1")], [], None)
    for weight in trained.model.weights:
        if weight.path.endswith("/bias"):  # TensorFlow would not add a bias of zeros
            weight.assign_add(np.full(weight.shape, 0.01, np.float32))
    return trained


def write_export(folder: Path, preset: str, form: str) -> None:
    """`preset` may also be a pretrained model's name."""
    trained = Matcher.load(preset)._trained if is_name(preset) else untrained(preset)
    if form == "padded":
        _export_padded(trained, folder)
    elif form == "engine":
        Matcher(trained).save(folder)
    elif form == "onnx":
        Matcher(trained).export(folder, format="onnx")
    else:
        Matcher(trained).export(folder, precision="bfloat16" if form == "bfloat16" else "float32")


def saved_model(folder: Path, threads_per_op: int) -> Callable[[Request], Any]:
    """Loaded and called as the server does it."""
    servable = SavedModelServable(1, folder, threads_per_op)
    signature = servable.signature("serving_default")

    def score(pairs: Request) -> np.ndarray:
        text_a, text_b = np.array(pairs, object).T
        return servable.run(signature, {"text_a": text_a, "text_b": text_b})["score"]

    return score


def trainer(preset: str, form: str) -> Callable[[Request], Any]:
    precision = "bfloat16" if form == "bfloat16" else "float32"
    trained = untrained(preset, precision=precision, xla=form == "xla")
    step = TrainingStep(trained, Distribution(), partial(training_forward, pack=form != "padded"))
    tokenize = tf.function(trained.tokenizer, input_signature=[tf.TensorSpec([None], tf.string)])

    def train(pairs: Request) -> float:
        rows = np.arange(len(pairs), dtype=np.int32)
        a, b = (tokenize(tf.constant(texts)).numpy() for texts in unzip_texts(pairs))
        targets = (rows % 2).astype(np.float32)
        return step(Batch(a, b, targets, rows, np.ones_like(targets)), 0, 1e-4)

    return train


def product_flops(preset: str, requests: list[Request]) -> float:
    """The mean arithmetic in the matrix products that the export really runs, after folding."""
    trained = untrained(preset)
    network, matmul = Network.for_export(trained.model), tf.matmul
    flops = tf.Variable(0, dtype=tf.int64)

    def counting(left: tf.Tensor, right: tf.Tensor, **options: Any) -> tf.Tensor:
        product = matmul(left, right, **options)
        flops.assign_add(2 * tf.size(product, tf.int64) * tf.shape(left, tf.int64)[-1])
        return product

    run = tf.function(network.logits_in_chunks, input_signature=[IDS, IDS], autograph=False)
    with mock.patch.object(tf, "matmul", counting):
        for pairs in requests:
            run(*map(trained.tokenizer, unzip_texts(pairs)))
    return int(flops) / len(requests)


def peak_flops(size: int = 2048, repeats: int = 20) -> float:
    """The best rate of a large float32 matrix product."""
    square, seconds = tf.random.normal([size, size]), []
    for _ in range(repeats):
        started = time.perf_counter()
        tf.matmul(square, square)
        seconds.append(time.perf_counter() - started)
    return 2 * size**3 / min(seconds)


def _export_padded(trained: TrainedModel, folder: Path) -> None:
    def answer(text_a: tf.Tensor, text_b: tf.Tensor) -> dict[str, tf.Tensor]:
        ids = [trained.tokenizer(text_a), trained.tokenizer(text_b)]
        return graph_outputs(trained.task, trained.model(ids, training=False))

    archive = keras.export.ExportArchive()
    texts = [tf.TensorSpec([None], tf.string, name) for name in ("text_a", "text_b")]
    archive.add_endpoint("serving_default", answer, texts)
    archive.write_out(str(folder), verbose=False)
