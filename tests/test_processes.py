"""A `Matcher` that is pickled, or whose process is forked."""

import pickle
import subprocess
from pathlib import Path

import keras
import pytest

from re2_keras import Matcher
from tests.forks import forked_python
from tests.toy import toy_rows

ESIM = Path(__file__).parent / "data" / "format1" / "esim" / "model"
PAIRS = [row[:2] for row in toy_rows(8)]

FORKING = """
import multiprocessing, sys
from re2_keras import Matcher, RE2Error

def load_and_predict(pairs):
    return Matcher.load(sys.argv[1]).predict(pairs)

def use_inherited(pairs):
    return matcher.predict(pairs)

def use_inherited_esim(pairs):
    return esim.predict(pairs)

def in_a_fork(function):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(function, [pairs]).get(timeout=100)
        except RE2Error as error:
            return str(error)

pairs = [("where is my card", "my card is late")]
before_loading = in_a_fork(load_and_predict)
matcher, esim = Matcher.load(sys.argv[1]), Matcher.load(sys.argv[2])
assert before_loading == matcher.predict(pairs), before_loading
for function in (use_inherited, matcher.predict, load_and_predict):
    assert in_a_fork(function) == before_loading, function
for function in (use_inherited_esim, esim.predict):
    assert "spawn" in in_a_fork(function), function
"""


class Halved(keras.Layer):
    def call(self, values):
        return values / 2


def test_a_pickled_matcher_is_the_same_model(matcher, tmp_path):
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(matcher))))
    assert (copy.predict(PAIRS), copy.dev_metrics) == (matcher.predict(PAIRS), matcher.dev_metrics)
    copy.save(tmp_path / "model")
    assert Matcher.load(tmp_path / "model").explain(*PAIRS[0]) == matcher.explain(*PAIRS[0])


def test_a_model_with_an_unregistered_layer_is_pickled(matcher):
    ids = [keras.Input((None,), dtype="int32") for _ in "ab"]
    embed = keras.layers.Embedding(matcher.tokenizer.vocabulary_size, 4)
    pooled = keras.layers.add([keras.layers.GlobalMaxPooling1D()(embed(side)) for side in ids])
    model = keras.Model(ids, keras.layers.Dense(1)(Halved()(pooled)))
    own = Matcher.from_keras(model, matcher.tokenizer)
    assert pickle.loads(pickle.dumps(own)).predict(PAIRS) == own.predict(PAIRS)


@pytest.mark.slow
def test_a_fork_predicts_or_gives_the_remedy(model_dir):
    subprocess.run([forked_python(), "-c", FORKING, model_dir, ESIM], check=True, timeout=600)
