"""Exports under TensorFlow's C++ loader, which is as near to TF Serving as a wheel comes."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tensorflow.core.protobuf import saved_model_pb2

from re2_keras import Index, Matcher

pytestmark = pytest.mark.acceptance

QUERIES = ["what causes tides", "", "Wie spät ist es? 密码", "how do I reset my PIN"]
TEXTS = ["Cats sleep. " * 150 + "The moon causes the tides.", "a card", "", "I forgot my PIN"]


def answers(export, *requests):
    """Each request is a signature's name, its inputs, and the name of an output of floats."""
    saved = saved_model_pb2.SavedModel.FromString((export / "saved_model.pb").read_bytes())
    runs = []
    for name, inputs, output in requests:
        signature = saved.meta_graphs[0].signature_def[name]
        feeds = {signature.inputs[key].name: texts for key, texts in inputs.items()}
        runs.append({"feeds": feeds, "fetches": [signature.outputs[output].name]})
    command = [sys.executable, "-P", Path(__file__).with_name("c_loader.py"), export]
    results = json.loads(subprocess.check_output(command, input=json.dumps(runs), text=True))
    return [values for [values] in results]


@pytest.mark.parametrize("name", ["similarity-en@1", "rerank-en"])
def test_a_model_scores_explains_and_embeds(name, tmp_path):
    matcher, pairs = Matcher.load(name), {"text_a": QUERIES, "text_b": TEXTS}
    scores, explained, vectors = answers(
        matcher.export(tmp_path / "1"),
        ("serving_default", pairs, "score"),
        ("explain", pairs, "score"),
        ("embed", {"text": QUERIES}, "vector"),
    )
    # From the Keras model, which is in float32 whatever precision the engine has.
    logits = matcher.model([matcher.tokenizer(QUERIES), matcher.tokenizer(TEXTS)]).numpy()
    expected = matcher._trained.task.outputs(logits)["score"]
    np.testing.assert_allclose([scores, explained], [expected] * 2, atol=1e-4)
    np.testing.assert_allclose(vectors, matcher.embed(QUERIES).ravel(), atol=1e-4)


def test_an_index_searches(tmp_path):
    entries = [("I forgot my PIN", "pin"), ("My card is lost", "card"), ("Close it", "close")]
    index = Index.build(entries, model="similarity-en@1")
    [scores] = answers(index.export(tmp_path / "1"), ("search", {"query": QUERIES[3:]}, "scores"))
    expected = [hit.score for hit in index.search(QUERIES[3]).hits]
    assert len(expected) == len(entries)
    np.testing.assert_allclose(scores[: len(expected)], expected, atol=1e-4)
