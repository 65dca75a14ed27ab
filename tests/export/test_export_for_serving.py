"""What TF Serving needs of an export."""

import json
import os
import sys
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2, saved_model_pb2
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from re2_keras import Matcher
from re2_keras.config import resolve_config
from re2_keras.data.pair import Pair
from re2_keras.training.prepare import prepare
from tests.conftest import PROJECT
from tests.toy import toy_rows

# TF Serving 2.20.0 links all of TensorFlow 2.20's core kernels and tensorflow-text 2.20's
# `ops_lib`. `make acceptance` checks this list against those two releases.
LINKED_OPS = set((PROJECT / "tests/data/tf_serving_ops.txt").read_text().split())

VARIANTS = {
    "symmetric regression": ({"task": "regression", "symmetric": True}, "float32"),
    "the paper's, in bfloat16": ({"preset": "snli"}, "bfloat16"),
    "esim": ({"preset": "esim"}, "float32"),
}


def nodes_in(export):
    saved = saved_model_pb2.SavedModel.FromString((export / "saved_model.pb").read_bytes())
    graph = saved.meta_graphs[0].graph_def
    inner = (node for function in graph.library.function for node in function.node_def)
    return [*graph.node, *inner]


def loops_with_variables(export):
    loops = [node for node in nodes_in(export) if node.op.endswith("While")]
    assert loops
    return [one.name for one in loops if tf.resource.as_datatype_enum in one.attr["T"].list.type]


def ops_in(export):
    return {node.op for node in nodes_in(export)}


def repeated_constants(export):
    """The sizes of those that are stored twice, unless they are as small as a bias."""
    values = (node.attr["value"].tensor for node in nodes_in(export) if node.op == "Const")
    counts = Counter(value.tensor_content for value in values)
    return [len(content) for content, count in counts.items() if count > 1 and len(content) > 1024]


def local_paths_in(export):
    contents = b"".join(file.read_bytes() for file in export.rglob("*") if file.is_file())
    places = (PROJECT, export.parent, sys.prefix, sys.base_prefix)
    return [place for place in places if os.fsencode(place) in contents]


def export_variant(name, folder):
    options, precision = VARIANTS[name]
    small = {"embeddings": "none", "model": {"hidden_size": 8, "embedding_dim": 8}}
    pairs = [Pair("a", "bạn bán", label) for label in "012"]
    trained = prepare(resolve_config(small, **options), pairs, [], None)
    Matcher(trained).export(folder, precision=precision)
    return folder


def test_the_graph_has_only_linked_ops_and_nothing_of_training(export_dir):
    assert ops_in(export_dir) - LINKED_OPS == set()
    assert not ops_in(export_dir) & {"Sqrt", "RandomUniform", "StatelessRandomUniformV2"}
    stored = tf.train.list_variables(str(export_dir / "variables" / "variables"))
    assert not [name for name, _ in stored if "optimizer" in name.lower()]


@pytest.mark.slow
def test_so_has_the_papers_model_in_bfloat16(tmp_path):
    """The tests of the tasks look at their exports of the other variants."""
    assert ops_in(export_variant("the paper's, in bfloat16", tmp_path)) - LINKED_OPS == set()


def test_tables_are_computed_on_loading_and_not_stored(matcher, export_dir):
    stored = tf.train.list_variables(str(export_dir / "variables" / "variables"))
    shapes = [shape for _, shape in stored if shape]
    assert any(shape[0] == 0 for shape in shapes)
    assert sum(map(np.prod, shapes)) <= matcher.model.count_params()


def test_chunks_can_run_side_by_side_and_no_table_is_copied(export_dir):
    """TensorFlow serialises a loop that has a variable, and copies one that is also gathered."""
    assert loops_with_variables(export_dir) == []
    assert "ResourceGather" not in ops_in(export_dir)


def test_tables_and_weights_are_stored_once(matcher, export_dir):
    stored = tf.train.list_variables(str(export_dir / "variables" / "variables"))
    embeddings = matcher.model.get_layer("embedding").embeddings
    assert [shape for _, shape in stored if shape and shape[0]] == [list(embeddings.shape)]
    assert repeated_constants(export_dir) == []


def test_it_holds_no_training_text_and_no_local_path(export_dir):
    contents = b"".join(file.read_bytes() for file in export_dir.rglob("*") if file.is_file())
    phrases = {text for row in toy_rows(600) for text in row[:2] if " " in text}
    assert phrases
    assert [text for text in phrases if text.encode() in contents] == []
    assert local_paths_in(export_dir) == []


def test_every_signature_is_warmed_up_with_requests_that_fit_any_batch_size(export_dir):
    sizes = {}
    file = export_dir / "assets.extra" / "tf_serving_warmup_requests"
    for record in tf.data.TFRecordDataset(str(file)).as_numpy_iterator():
        request = PredictionLog.FromString(record).predict_log.request
        (size,) = {len(tf.make_ndarray(tensor)) for tensor in request.inputs.values()}
        sizes.setdefault(request.model_spec.signature_name, set()).add(size)
    assert sizes == {"serving_default": {1}, "examples": {1}, "explain": {1}}


def test_the_labels_and_threshold_can_be_read(matcher, export_dir):
    assert json.loads((export_dir / "assets.extra" / "re2.json").read_text()) == {
        "format_version": 1,
        "task": "classification",
        "labels": ["different", "same"],
        "positive_label": "same",
        "threshold": matcher._trained.task.threshold,
        "score_range": [0, 1],
        "max_length": 256,
    }


@pytest.mark.slow
@pytest.mark.parametrize("signature", ["serving_default", "explain"])
def test_the_graph_itself_refuses_wrong_shapes(export_dir, signature):
    """Through the C API, since Python's `run` checks shapes and TF Serving does not."""
    graph = tf.Graph()
    session = tf.compat.v1.Session(graph=graph)
    with graph.as_default():
        loaded = tf.compat.v1.saved_model.load(session, ["serve"], str(export_dir))
    inputs, outputs = (
        loaded.signature_def[signature].inputs,
        loaded.signature_def[signature].outputs,
    )
    feeds = [inputs["text_a"].name, inputs["text_b"].name]
    run = session._make_callable_from_options(
        config_pb2.CallableOptions(feed=feeds, fetch=[outputs["score"].name])
    )

    def score(*texts):
        return run(*(np.array(text, object) for text in texts))[0]

    assert score([b"a"], [b"b"]).shape == (1,)
    for wrong in ([[b"a", b"b"]], b"a", [[]]):
        with pytest.raises(tf.errors.InvalidArgumentError, match="list of strings"):
            score(wrong, wrong)
    with pytest.raises(tf.errors.InvalidArgumentError, match="same length"):
        score([b"a"], [b"b", b"c"])
