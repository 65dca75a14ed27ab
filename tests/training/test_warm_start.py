import numpy as np
import pytest

from re2_keras.config import resolve_config
from re2_keras.data.pair import Pair
from re2_keras.model_folder.manifest import config_of
from re2_keras.training import steps
from re2_keras.training.prepare import prepare
from tests.toy import scored_rows, toy_rows


@pytest.mark.parametrize(
    ("rows", "task", "keeps_the_last_layer"),
    [
        (toy_rows(20), "classification", True),
        ([("a", "b", "no"), ("a", "a", "yes")], "classification", False),
        (scored_rows(20), "regression", False),
    ],
)
def test_the_last_layer_is_kept_only_for_the_same_labels(matcher, rows, task, keeps_the_last_layer):
    pairs = [Pair(a, b, str(label)) for a, b, label in rows]
    trained = prepare(resolve_config(task=task), pairs, [], None, matcher._trained)
    assert trained.tokenizer.vocabulary == matcher.tokenizer.vocabulary
    kept = list(map(np.array_equal, trained.model.get_weights(), matcher.model.get_weights()))
    assert kept == [True] * (len(kept) - 3) + [keeps_the_last_layer] * 3


def test_unknown_tokens_are_put_down_to_the_earlier_model(matcher, caplog):
    pairs = [Pair("密码", "包裹", "0"), Pair("密码", "密码", "1")]
    prepare(resolve_config(task="classification"), pairs, [], None, matcher._trained)
    assert "Train without --init" in caplog.text


@pytest.mark.parametrize(
    ("written", "rate"),
    [
        ({}, 0.0004),
        ({"learning_rate": 0.002}, 0.002),  # which is the preset's too
        ({"learning_rate": 0.002, "fine_tuning_factor": 0.5}, 0.001),
    ],
)
def test_only_a_rate_that_was_not_written_is_lowered(model_dir, written, rate):
    pairs, init = [Pair(*row) for row in toy_rows(20)], config_of(model_dir)
    config = resolve_config({"training": written}, init=init, task="classification")
    # As a pod gets the settings that were compiled.
    assert resolve_config(config.model_dump(mode="json"), init=init) == config
    trained = steps.begin(config, pairs, [], None, steps.Start(model_dir))
    assert trained.config.training.learning_rate == pytest.approx(rate)
