import functools
import json
import random
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.forks import forked_python
from tests.toy import FRAMES, THINGS, toy_rows

PAIRS = [("where is my", "help"), ("", "card"), ("card " * 500, "card problem"), ("密码", "")]

UNDER_THE_SESSION_LOADER = """
import json, sys
import tensorflow as tf, tensorflow_text
a, b = zip(*json.load(sys.stdin))
examples = [tf.train.Example() for _ in a]
for example, *texts in zip(examples, a, b):
    for name, text in zip(("text_a", "text_b"), texts):
        example.features.feature[name].bytes_list.value.append(text.encode())
inputs = {"text_a": a, "text_b": b, "examples": [e.SerializeToString() for e in examples]}
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    signatures = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1]).signature_def
    results = {
        name: session.run(
            {key: tensor.name for key, tensor in signature.outputs.items()},
            {tensor.name: inputs[key] for key, tensor in signature.inputs.items()},
        )
        for name, signature in signatures.items() if not name.startswith("__")
    }
json.dump(results, sys.stdout, default=lambda x: x.decode() if isinstance(x, bytes) else x.tolist())
"""


@functools.cache
def loaded(folder):
    return tf.saved_model.load(str(folder))


@pytest.mark.slow
def test_every_signature_runs_under_the_session_loader(matcher, export_dir):
    command = [forked_python(), "-c", UNDER_THE_SESSION_LOADER, export_dir]
    results = json.loads(subprocess.check_output(command, input=json.dumps(PAIRS), text=True))
    assert results.keys() == {"serving_default", "examples", "explain"}
    expected = matcher.predict(PAIRS)
    for outputs in results.values():
        assert {len(values) for values in outputs.values()} == {len(PAIRS)}
        assert outputs["label"] == [match.label for match in expected]
        assert outputs["classes"][0] == ["different", "same"]
        np.testing.assert_allclose(outputs["score"], [match.score for match in expected], atol=1e-5)


def scores_of(folder, pairs):
    text_a, text_b = (tf.constant([pair[side] for pair in pairs], tf.string) for side in (0, 1))
    return loaded(folder).signatures["serving_default"](text_a=text_a, text_b=text_b)["score"]


@pytest.mark.slow
@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(count=st.integers(0, 140))
@example(count=0)
@example(count=33)
def test_any_request_is_sorted_into_chunks_and_answered_as_by_the_plain_graph(
    matcher, export_dir, count
):
    choose = random.Random(count)
    words = " ".join(THINGS + FRAMES).split()
    texts = [" ".join(choose.choices(words, k=choose.randrange(30))) for _ in range(2 * count)]
    pairs = list(zip(texts[:count], texts[count:], strict=True))
    scores = scores_of(export_dir, pairs)
    assert len(scores) == count
    if count:
        logits = matcher.model([matcher.tokenizer(texts[:count]), matcher.tokenizer(texts[count:])])
        np.testing.assert_allclose(
            scores, matcher._trained.task.outputs(logits.numpy())["score"], atol=1e-5
        )


@pytest.mark.slow
def test_bfloat16_is_near_float32(matcher, export_dir, tmp_path):
    matcher.export(tmp_path, precision="bfloat16")
    pairs = [*toy_rows(100, seed=3), ("", "")]
    difference = np.abs(scores_of(tmp_path, pairs) - scores_of(export_dir, pairs))
    assert 0 < difference.max() < 0.03
