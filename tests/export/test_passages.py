"""A model with a window answers as Keras does, in this process and in its exports."""

import json
import subprocess

import keras
import numpy as np
import pytest
import tensorflow as tf

from examples.onnx_runtime import OnnxMatcher
from re2_keras import RE2, Matcher, Tokenizer, layers
from re2_keras.inference.chunks import Texts, in_chunks
from re2_keras.inference.predictor import Predictor
from re2_keras.passage_sizes import PASSAGE_LENGTH
from tests.export.test_export import UNDER_THE_SESSION_LOADER
from tests.export.test_export_for_serving import (
    LINKED_OPS,
    loops_with_variables,
    ops_in,
    repeated_constants,
)
from tests.forks import forked_python

WORDS = "the moon makes tides and so on 月 亮 x é"
# Characters that grow, shrink and vanish, and a word that is broken up.
ODD = "ＡＮＤ ½ so\u00ad\u200b 😀 亮é " + "x" * 230 + " "
PAIRS = [
    ("moon tides", ODD * 2 + "The MOON makes tides" + " and so on" * 9),
    ("月亮", "and so on " * 2000 + "月亮"),
    ("tides " * 257, "tides"),
    ("tides " * 256, "on " * PASSAGE_LENGTH),
    ("moon", "on " * PASSAGE_LENGTH + "moon"),
    ("", " moon "),
    ("moon", ""),
]
IS_CUT = [False, False, True, False, True, False, False]


def model_for(tokenizer, **options):
    keras.utils.set_random_seed(0)
    sizes = {"embedding_dim": 32, "hidden_size": 4, "encoder_layers": 1, "vector_size": 4}
    known = {"vocabulary_size": tokenizer.vocabulary_size + 2, "unknown_id": tokenizer.unknown_id}
    model = RE2(num_outputs=1, window=16, **sizes, **known, **options)
    model.get_layer("rarity").adapt([[2, 3], [3]])
    return model


def scores_in_keras(model, tokenizer, pairs):
    return [float(tf.sigmoid(model([tokenizer([a]), tokenizer([b])]))[0, 0]) for a, b in pairs]


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.learn([WORDS] * 2, max_length=PASSAGE_LENGTH)


@pytest.fixture(scope="module")
def model(tokenizer):
    return model_for(tokenizer)


@pytest.fixture(scope="module")
def reranker(model, tokenizer):
    return Matcher.from_keras(model, tokenizer)


@pytest.fixture(scope="module")
def expected(model, tokenizer):
    return scores_in_keras(model, tokenizer, PAIRS)


def assert_answers(outputs, expected):
    np.testing.assert_allclose(outputs["score"], expected, atol=1e-5)
    assert list(outputs["truncated"]) == IS_CUT
    places = zip(PAIRS, outputs["span_start"], outputs["span_end"], strict=True)
    spans = [passage[start:end] for (_, passage), start, end in places]
    assert "The MOON makes tides" in spans[0]
    assert len(spans[0]) < 60
    assert spans[1].endswith(" on 月亮")
    assert len(spans[1]) < 60
    assert spans[2:] == ["tides", *[" ".join(["on"] * 16)] * 2, "moon", ""]


@pytest.mark.slow
def test_the_predictor(reranker, model, tokenizer, expected):
    predictor, (queries, passages) = Predictor(reranker._trained), zip(*PAIRS, strict=True)
    assert_answers(predictor.outputs(queries, passages), expected)
    assert predictor.matches(queries, passages)[1].truncated == sum(IS_CUT)
    why = predictor.explain(*PAIRS[1])
    assert why.tokens_b[-2:] == why.tokens_a == ["月", "亮"]
    assert np.shape(why.alignment_a) == (2, len(why.tokens_b))
    whole = model.text_encoder(tokenizer(passages[:2]))
    np.testing.assert_allclose(predictor.embed(passages[:2])[0], whole, atol=1e-5)


@pytest.mark.slow
def test_the_saved_model_under_the_session_loader(reranker, expected, tmp_path):
    reranker.export(tmp_path)
    assert ops_in(tmp_path) - LINKED_OPS == set()
    assert repeated_constants(tmp_path) == loops_with_variables(tmp_path) == []
    assert "ResourceGather" not in ops_in(tmp_path)
    script = UNDER_THE_SESSION_LOADER.replace('"text_b": b,', '"text_b": b, "text": b,')
    command = [forked_python(), "-c", script, tmp_path]
    results = json.loads(subprocess.check_output(command, input=json.dumps(PAIRS), text=True))
    assert_answers(results["serving_default"], expected)
    assert_answers(results["explain"], expected)
    assert np.shape(results["explain"]["alignment_a"]) == (len(PAIRS), 256, 16)
    vectors = reranker.model.text_encoder(reranker.tokenizer([b for _, b in PAIRS[:2]]))
    np.testing.assert_allclose(results["embed"]["vector"][:2], vectors, atol=1e-5)


@pytest.mark.slow
def test_onnx(reranker, expected, tmp_path):
    reranker.export(tmp_path, format="onnx")
    exported = OnnxMatcher(tmp_path)
    scores = [*exported.predict(PAIRS[:2]), *(exported.predict([pair])[0] for pair in PAIRS[2:])]
    np.testing.assert_allclose(scores, expected, atol=1e-5)


@pytest.mark.slow
def test_a_model_with_a_layer_of_the_users(tokenizer):
    class Own(layers.Pooling):
        pass

    model = model_for(tokenizer, custom_layers=[Own])
    predictor = Predictor(Matcher.from_keras(model, tokenizer)._trained)
    outputs = predictor.outputs(*zip(*PAIRS, strict=True))
    assert_answers(outputs, scores_in_keras(model, tokenizer, PAIRS))
    assert "moon" in predictor.explain(*PAIRS[0]).tokens_b


@pytest.mark.parametrize("rules", [1, 2])
def test_each_token_is_found_in_its_text(tokenizer, rules):
    text = "ＭＯＯＮ\u200b  😀 月亮 the"
    ids, locate = Tokenizer(tokenizer.vocabulary, rules=rules).located_ids(tf.constant(["", text]))
    places = tf.range(len(ids[1]))
    spans = locate(tf.ones_like(places), places, places + 1).numpy().T
    assert [text[start:end] for start, end in spans] == ["ＭＯＯＮ", "😀", "月", "亮", "the"]


def test_one_long_text_pads_no_other():
    ids = np.ones((40, 20_000), "int32")
    ids[:7, 3:] = ids[8:, 3:] = 0
    [widths] = in_chunks(lambda chunk: [chunk[:, 0] * tf.shape(chunk)[1]], [Texts.of(ids)])
    assert widths.numpy().tolist() == [3] * 7 + [20_000] + [3] * 32
