"""What training starts from when no model is named, in the library and in a pipeline's root."""

import numpy as np
import pytest

from re2_keras import Matcher
from re2_keras.config import Config, resolve_config
from re2_keras.data.pair import Pair
from re2_keras.data.training_data import for_task
from re2_keras.errors import RefusedError, UsageError
from re2_keras.inference.trained_model import save_trained_model
from re2_keras.tasks.registry import task_for
from re2_keras.training.default_start import default_start, language_to_start_from
from re2_keras.training.prepare import prepare
from re2_pipeline import Data, PipelineSettings, Root
from re2_pipeline.data.survey import survey_here
from re2_pipeline.gate.checks import Verdict
from re2_pipeline.root import releases
from re2_pipeline.training.starting_point import choose_starting_point, in_line_with_served
from tests.toy import ranking_rows, toy_rows, untrained, write_tsv

pytestmark = pytest.mark.usefixtures("archives")


def pairs_of(rows, task=None):
    return list(for_task((Pair(a, b, str(label)) for a, b, label in rows), task))


@pytest.mark.parametrize(
    ("options", "language"),
    [
        ({}, "en"),
        ({"symmetric": True, "epochs": 2, "seed": 1, "task": "ranking"}, "en"),
        ({"config": {"max_length": 9, "model": {"dropout": 0}, "training": {"xla": True}}}, "en"),
        ({"config": {"pretrained": True}}, "en"),
        ({"config": {"pretrained": False}}, None),
        ({"preset": "base"}, None),
        ({"preset": "dual"}, None),
        ({"embeddings": "auto"}, None),
        ({"config": {"tokenizer_rules": 1}}, None),
        ({"config": {"model": {"hidden_size": 100}}}, None),
        ({"config": {"model": {"prediction": "simple"}}}, None),
    ],
)
def test_only_settings_that_describe_a_new_model_train_from_scratch(options, language):
    config = resolve_config(**options)
    assert language_to_start_from(config, ["where is my card"]) == language
    assert PipelineSettings(data=Data(train="spans"), config=config).config == config
    assert resolve_config(config.model_dump()) == config


def test_a_pretrained_model_takes_no_other_architecture():
    with pytest.raises(UsageError, match=r"its own model\.hidden_size"):
        resolve_config({"pretrained": True, "model": {"hidden_size": 9}})


@pytest.mark.parametrize(
    ("text", "language"),
    [("我的卡在哪里？", "zh"), ("где моя карта", None), ("龘靐齉", None), ("ma má mà mả", None)],
)
def test_the_model_must_be_able_to_read_the_texts(text, language):
    assert language_to_start_from(resolve_config(), [text]) == language


@pytest.mark.parametrize("task", ["classification", "ranking"])
@pytest.mark.parametrize("head", ["similarity", "rerank"])
def test_the_head_that_clearly_fits_the_labels_is_chosen(task, head):
    rows = ranking_rows(60)
    scores = np.reshape([one.score for one in Matcher.load(f"{head}-en").predict(rows)], (60, 5))
    least = scores.max(axis=1, keepdims=True) if task == "ranking" else np.median(scores)
    labels = (scores >= least).astype(int).ravel()
    pairs = pairs_of([(*row[:2], label) for row, label in zip(rows, labels, strict=True)], task)

    def chosen(pairs, **options):
        config = resolve_config(task=task, **options)
        return default_start(config, "en", task_for(config, ["0", "1"]), pairs).manifest.name

    assert chosen(pairs) == f"{head}-en@2"
    assert chosen(pairs, symmetric=True) == "similarity-en@2"
    assert chosen(pairs[:1]) == ("rerank-en@2" if task == "ranking" else "similarity-en@2")


@pytest.mark.slow
def test_training_with_no_flags_fine_tunes_and_keeps_what_is_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "similarity-en").mkdir()
    settings = {"training": {"learning_rate": 0.002}}
    trained = Matcher.train(toy_rows(60), config=settings, symmetric=True, max_steps=1)._trained
    assert (trained.base_model, trained.history[0].epoch) == ("similarity-en@2", 0)
    assert trained.config.training.learning_rate == 0.002
    assert trained.config.training.batch_size != resolve_config().training.batch_size


class Nights:
    """A root, with the pipeline's choice of a start and its push, but none of its training."""

    def __init__(self, folder):
        self.spans, self.root, self.model = folder / "spans", Root(folder / "root"), folder / "m"
        self.spans.mkdir()
        with self.root.claimed():
            self.add_span()

    def add_span(self):
        day = len(list(self.spans.iterdir()))
        write_tsv(self.spans / f"{day}.tsv", toy_rows(200, day))
        self.data = survey_here(Data(train=str(self.spans)), Config())

    def plan(self, config, warm_start=None):
        config = in_line_with_served(self.root, self.data, config, warm_start)
        return config, choose_starting_point(self.root, self.data, config, warm_start)

    def push(self, trained, origin):
        save_trained_model(trained, self.model)
        origin = origin.model_copy(update={"base_model": trained.base_model})
        provenance = releases.Provenance(origin=origin, data=self.data, shares={})
        verdict = Verdict(
            model="", metric="m", value=1, baseline=None, examples=1, checks=[], slices=[]
        )
        served = (release := releases.served_release(self.root)) and release.digest
        return releases.push(self.root, self.model, self.model, provenance, verdict, served)


def test_a_root_that_was_trained_from_scratch_goes_on_from_its_served_model(tmp_path):
    nights, default, before = Nights(tmp_path), resolve_config(), resolve_config(preset="base")
    first = nights.plan(before)[1].origin
    nights.push(untrained(toy_rows(20), {"embeddings": "none"})[0], first)
    config, start = nights.plan(default)
    assert (config, start.origin) == (before, first)
    assert nights.plan(default, warm_start=False)[0] == default
    nights.add_span()
    assert nights.plan(default)[1].model == nights.root.models / "1"


@pytest.mark.slow
def test_a_root_goes_on_from_a_fine_tuned_model_and_knows_it_once_rolled_back(tmp_path):
    nights, default = Nights(tmp_path), resolve_config()
    pairs = pairs_of(toy_rows(20))
    nights.push(prepare(default, pairs, [], None), nights.plan(default)[1].origin)
    nights.add_span()
    config, start = nights.plan(default)
    assert (config, start.model) == (default, nights.root.models / "1")
    assert "has another model." in nights.plan(resolve_config(preset="base"))[1].note

    nights.push(prepare(resolve_config(seed=1), pairs, [], None), start.origin)
    releases.roll_back(nights.root)
    with pytest.raises(RefusedError, match="rolled back"):
        nights.push(prepare(resolve_config(seed=2), pairs, [], None), start.origin)
    assert nights.push(untrained(toy_rows(20))[0], start.origin) == (4, True)
