import json
import logging
from itertools import product

import numpy as np
import pytest
import yaml

from re2_keras import Matcher
from re2_keras.config import resolve_config
from re2_keras.errors import UsageError
from re2_keras.model_folder.trials import as_yaml, value_in
from re2_keras.training.checkpoints import Checkpoints
from re2_keras.training.fine_tuning import for_fine_tuning
from re2_keras.training.step import TrainingStep
from re2_keras.training.trial_choice import best_trial
from re2_keras.training.tuning_options import tuning_options
from tests.toy import BARE, toy_rows

# Too low to learn anything, so that a search has something to find.
TIMID = BARE | {"training": {"epochs": 3, "batch_size": 16, "learning_rate": 1e-7}}
SPACE = {"training": {"learning_rate": [0.02, 1e30]}}


def asked_for(space, first, trials, seed=0, score=lambda _: 0.0):
    asked = []
    best = best_trial(lambda one: asked.append(one) or score(one), space, first, trials, seed)
    return asked, best


@pytest.mark.parametrize("seed", range(3))
def test_the_usual_settings_come_first_win_ties_and_nothing_is_tried_twice(seed):
    space, first = {"a": [0.1, 0.2, 0.3], "b": [False, True]}, {"a": None, "b": True}
    asked, best = asked_for(space, first, 20, seed)
    assert (asked[0], best) == (first, 1)
    assert sorted(tuple(one.values()) for one in asked[1:]) == list(product(*space.values()))
    assert {type(one["b"]) for one in asked} == {bool}
    again, best = asked_for(space, first, 4, seed, lambda one: one["a"] or 0)
    assert again == asked[:4]
    assert best == 1 + np.argmax([one["a"] or 0 for one in again])


def test_the_default_space_lies_around_the_runs_own_settings():
    scratch = resolve_config(preset="base")
    for config in scratch, for_fine_tuning(scratch, 300), resolve_config(preset="snli"):
        for name, values in tuning_options(4, None).space_around(config).items():
            assert min(values) < value_in(config, name) < max(values)


@pytest.mark.parametrize(
    ("tune", "space", "cause"),
    [
        (1, None, "2 trials or more"),
        (None, "training: {epochs: [1]}", "--space needs --tune"),
        (2, "", "space is empty"),
        (2, "learning_rate: [0.1]", "line 1: .*under `training`"),
        (2, "training:\n  learning_rate: 0.1", "line 2: .*needs a list"),
        (2, "training:\n  epochs: []", "needs a list"),
        (2, "training:\n  learning_rat: [0.1]", "Did you mean `training.learning_rate`"),
        (2, "training:\n  epochs: [1, [2]]", "cannot be"),
        (2, "model:\n  dropout: [0.1, 1]", "`model.dropout` cannot be '1'"),
        (2, "model:\n  hidden_size: [8]", "cannot be searched"),
        (2, "training:\n  epochs_factor: [2]", "Search `training.epochs`"),
    ],
)
def test_a_mistake_in_the_search_is_named(tune, space, cause, tmp_path):
    file = tmp_path / "space.yaml"
    file.write_text(space or "")
    with pytest.raises(UsageError, match=cause):
        tuning_options(tune, None if space is None else file)


def test_a_spaces_file_has_typed_values_and_the_printed_settings_are_a_config(tmp_path):
    file = tmp_path / "space.yaml"
    file.write_text("training: {learning_rate: [1e-5, 0.00001, 1], xla: [no]}")
    space = tuning_options(2, file).space
    assert space == {"training.learning_rate": [1e-5, 1.0], "training.xla": [False]}
    file.write_text(as_yaml({"training.learning_rate": 1e-5, "model.dropout": 0.3}))
    config = resolve_config(file)
    assert (config.training.learning_rate, config.model.dropout) == (1e-5, 0.3)


@pytest.mark.slow
def test_a_stopped_search_takes_no_step_twice_and_keeps_the_best(tmp_path, monkeypatch, caplog):
    def train(**options):
        options = {"config": TIMID, "validation": toy_rows(60, 1), "verbose": False} | options
        return Matcher.train(toy_rows(160), **options)

    step, save, rates = TrainingStep.__call__, Checkpoints.save, []

    def count(self, batch, number, rate):
        rates.append(self._settings.learning_rate)
        return step(self, batch, number, rate)

    def stop_in_the_good_trial(self, *arguments):
        save(self, *arguments)
        if rates[-1] == 0.02:
            monkeypatch.setattr(Checkpoints, "save", save)
            raise OSError("as good as a kill")

    monkeypatch.setattr(TrainingStep, "__call__", count)
    monkeypatch.setattr(Checkpoints, "save", stop_in_the_good_trial)
    search = {"tune": 5, "space": SPACE, "checkpoints": tmp_path / "checkpoints"}
    with pytest.raises(OSError, match="as good as a kill"):
        train(**search)
    with caplog.at_level(logging.INFO, "re2_keras"):
        train(**search).save(tmp_path / "model")
    assert (rates.count(1e-7), rates.count(0.02)) == (30, 30)
    assert "no more than these 3 trials" in caplog.text
    assert not (tmp_path / "checkpoints").exists()

    found = Matcher.load(tmp_path / "model")
    tuning = json.loads((tmp_path / "model" / "matcher.json").read_text())["tuning"]
    scores = {t["settings"]["training.learning_rate"]: t["dev_metric"] for t in tuning["trials"]}
    assert (next(iter(scores)), scores[1e30]) == (1e-7, None)
    assert scores[1e-7] < scores[0.02] == found.dev_metrics["accuracy"]
    found.evaluate(toy_rows(60, 1), report=tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text()
    assert f"{tuning['best']} (chosen)" in report
    assert "diverged" in report

    best = yaml.safe_load(caplog.text.partition("Its settings: ")[2].splitlines()[0])
    plain = train(config=TIMID | {"training": TIMID["training"] | best["training"]})
    np.testing.assert_equal(found.model.get_weights(), plain.model.get_weights())
