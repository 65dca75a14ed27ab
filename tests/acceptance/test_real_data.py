"""Training on public data, and the demo. Training from scratch downloads the embeddings."""

import json
import os
import re
import subprocess
import sys

import pytest
import tensorflow as tf

from benchmarks.datasets import DATASETS
from benchmarks.results.cells import Cell
from re2_keras import Matcher
from re2_keras.data.pair import ReadOptions, unzip_texts
from re2_keras.data.reader import PairReader
from re2_keras.tasks.task import gold_labels
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer
from tests.conftest import PROJECT

pytestmark = pytest.mark.acceptance


def test_the_demo_beats_word_overlap_by_ten_points_and_searches_offline(tmp_path, offline):
    command = [sys.executable, PROJECT / "examples/demo.py", tmp_path / "demo"]
    output = subprocess.check_output(command, env=os.environ | offline)
    print(output.decode())
    ours, overlap = map(float, re.findall(rb"([\d.]+)%", output)[-2:])
    assert ours >= overlap + 10
    assert re.findall(rb"-> (.*?) \(", output) == [
        b"order_track",
        b"payment_charged_twice",
        b"no match",
    ]


def test_sick_through_the_pipeline_and_over_grpc(run_re2, shared_data, tmp_path):
    sick, label = shared_data / "sick", "entailment_judgment"
    files = [sick / "SICK_train.txt", "--validation", sick / "SICK_trial.txt"]
    result = run_re2("pipeline", "run", *files, "--label", label, "--root", tmp_path)
    assert result.returncode == 0, result.stderr
    test = list(PairReader(sick / "SICK_test_annotated.txt", ReadOptions(label=label)))
    with (
        EmbeddedServer(tmp_path / "serving/re2", port=0) as server,
        Client(server.address) as client,
    ):
        matches = client.predict(test)
    right = sum(match.label == pair.label for match, pair in zip(matches, test, strict=True))
    print(f"SICK accuracy over gRPC: {right / len(test):.4f}")
    assert len(test) == 4927
    assert right >= 0.86 * len(test)


@pytest.mark.parametrize(
    ("dataset", "metric", "lowest", "highest"),
    [
        ("wikiqa", "mrr", 0.72, 1),
        ("stsb", "spearman", 0.75, 1),
        ("lcqmc", "accuracy", 0.74, 1),
        ("sick", "ece", 0, 0.04),
    ],
)
def test_training_from_scratch(shared_data, dataset, metric, lowest, highest):
    result = Cell("base", dataset, 0).measure(shared_data)
    print(dataset, result)
    assert lowest <= result["test"][metric] <= highest


def test_bfloat16_moves_no_metric_by_a_fifth_of_a_point(shared_data, tmp_path):
    train, dev, test = (
        DATASETS["sick"].read(shared_data, split) for split in ("train", "dev", "test")
    )
    matcher = Matcher.train(train, validation=dev, preset="fast", verbose=False)
    text_a, text_b = map(tf.constant, unzip_texts(test))
    matcher.export(tmp_path, precision="bfloat16")
    export = tf.saved_model.load(str(tmp_path))
    outputs = export.signatures["serving_default"](text_a=text_a, text_b=text_b)
    arrays = {name: tensor.numpy() for name, tensor in outputs.items()}
    reduced, full = matcher._trained.task.measure(gold_labels(test), arrays), matcher.evaluate(test)
    print({name: reduced[name] - full[name] for name in reduced})
    assert reduced == pytest.approx({name: full[name] for name in reduced}, abs=0.002)


def test_the_benchmark_runs(tmp_path):
    command = [sys.executable, "-m", "benchmarks.speed", "--models", "fast", "--output", tmp_path]
    subprocess.run(command, cwd=PROJECT, check=True)
    results = json.loads((tmp_path / "speed.json").read_text())
    ours = {"fast engine", "fast", "fast bfloat16", "fast onnx"}
    assert results["inference"].keys() == {"TinyBERT-L2 float32", "TinyBERT-L2 int8", *ours}
    assert results["startup"]["fast, re2 predict"]["peak_mb"] < 200
    assert 0 < results["summary"]["share_of_peak"]["fast"] < 1
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")
