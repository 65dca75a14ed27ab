"""Training with a window: from scratch, and from a reranker that has one."""

import shutil

import keras
import numpy as np
import pytest

from re2_keras import RE2, Matcher
from re2_keras.config import resolve_config
from re2_keras.data.pair import Pair
from re2_keras.data.training_data import for_task
from re2_keras.errors import UsageError
from re2_keras.inference.trained_model import (
    TrainedModel,
    build_model,
    load_trained_model,
    save_trained_model,
)
from re2_keras.model_folder.archive import write_archive
from re2_keras.model_folder.manifest import config_of
from re2_keras.passage_sizes import PASSAGE_LENGTH
from re2_keras.pretrained import names
from re2_keras.tasks.registry import task_for
from re2_keras.training.batches import Batch
from re2_keras.training.default_start import default_start
from re2_keras.training.prepare import prepare
from re2_keras.utils.console import shown
from tests.toy import WITH_WINDOW, passage_rows, ranking_rows, untrained


@pytest.fixture(scope="module")
def with_window(tiny_archives, heads, tmp_path_factory):
    """The tiny archives, and `rerank-en@3`, which has a window."""
    folder, model = tmp_path_factory.mktemp("archives"), tmp_path_factory.mktemp("model")
    shutil.copytree(tiny_archives, folder, dirs_exist_ok=True)
    before = load_trained_model(heads["en"]["rerank"])
    settings = before.config.model.model_dump() | {"window": 16}
    config = resolve_config({"model": settings}, preset="dual", task="regression")
    network = build_model(config, before.task, before.tokenizer)
    save_trained_model(TrainedModel(config, before.task, before.tokenizer, network), model)
    write_archive("en", 3, {"rerank": model}, folder)
    return folder


@pytest.fixture(autouse=True)
def _archives(with_window, monkeypatch):
    monkeypatch.setattr(names, "ARCHIVES", with_window)


def pairs_of(rows, task="ranking"):
    return list(for_task((Pair(a, b, str(label)) for a, b, label in rows), task))


def test_a_window_reads_a_whole_passage_unless_told_otherwise():
    assert resolve_config(preset="passages").limits == (256, PASSAGE_LENGTH)
    assert resolve_config({"model": {"window": 16}, "max_length": 256}).limits == (256, 256)
    assert resolve_config({"max_length": 100}, init=config_of("rerank-en")).limits == (100, 100)
    with pytest.raises(UsageError, match="cannot be symmetric"):
        resolve_config(init=config_of("rerank-en"), symmetric=True)


@pytest.mark.parametrize(
    ("lengths", "window", "buckets"),
    [((9, 5000), 16, (16, 8192)), ((300, 20), 16, (256, 32)), ((9, 40), None, (64, 64))],
)
def test_under_xla_a_passage_does_not_pad_its_query(lengths, window, buckets):
    batch = Batch(*(np.ones((2, length), "int32") for length in lengths), *np.ones((3, 2)))
    batch = batch.in_bucket(resolve_config({"model": {"window": window}}))
    assert (batch.ids_a.shape[1], batch.ids_b.shape[1]) == buckets


def test_a_new_model_learns_rarity_from_the_passages_and_says_what_it_cuts(capsys):
    rows = [*passage_rows(8), ("card " * 300, "parcel", 1), ("card " * 300, "card", 0)]
    with shown():
        trained, _ = untrained(rows, WITH_WINDOW | {"task": "ranking"})
    assert "32768 tokens (max_length), or queries to 256: 2." in capsys.readouterr().err
    [[about, card]] = trained.model.get_layer("rarity")(trained.tokenizer(["about card"])).numpy()
    assert about == pytest.approx(np.log(43 / 40.5) / 10)
    assert card > 0.1


@pytest.mark.parametrize(
    ("query", "changes", "latest", "expected"),
    [
        ("card", {}, None, "rerank-en@3"),
        ("card", {}, 1, "rerank-en@1"),
        ("card " * 200, {}, None, "rerank-en@2"),
        ("card", {"paraphrases": True}, None, "similarity-en@2"),
    ],
)
def test_ranking_starts_from_a_window_where_that_suits(query, changes, latest, expected):
    config = resolve_config(task="ranking").model_copy(update=changes)
    pairs, task = pairs_of([(query, "card", 1)]), task_for(config, ["0", "1"])
    assert default_start(config, "en", task, pairs, latest).manifest.name == expected


@pytest.mark.slow
@pytest.mark.parametrize(("given", "length"), [({}, PASSAGE_LENGTH), ({"max_length": 256}, 256)])
def test_the_default_start_reads_as_far_as_it_can_or_the_user_says(given, length):
    trained = prepare(resolve_config(given, task="ranking"), pairs_of(ranking_rows(1)), [], None)
    assert (trained.base_model, trained.tokenizer.max_length) == ("rerank-en@3", length)
    assert (trained.config.max_length, trained.config.given) == (length, ())


@pytest.mark.slow
def test_fine_tuning_for_classes_warns_if_they_are_symmetric(capsys):
    rows = [(a, b, ["different", "same"][label]) for a, b, label in passage_rows(8)]
    settings = {"training": {"word_dropout": 0.1, "precision": "bfloat16"}}
    with shown():
        tuned = Matcher.train(rows, init="rerank-en", config=settings, max_steps=2)._trained
    said = capsys.readouterr().err
    assert "best 16 tokens" in said
    assert "truncated" not in said
    start = RE2.from_preset("rerank-en", num_outputs=2)
    assert (tuned.config.model.window, start.output_shape) == (16, (None, 2))
    assert np.isfinite(tuned.history[-1].train_loss)


@pytest.mark.slow
def test_a_run_that_was_stopped_before_the_window_came_resumes(
    with_window, tiny_archives, monkeypatch, tmp_path, capsys
):
    def train(*callbacks):
        settings = {"training": {"validate_every": 1}}
        options = {"task": "ranking", "max_steps": 2, "checkpoints": tmp_path / "checkpoints"}
        return Matcher.train(ranking_rows(2), config=settings, callbacks=callbacks, **options)

    def interrupt(epoch, logs):
        if epoch:
            raise KeyboardInterrupt

    monkeypatch.setattr(names, "ARCHIVES", tiny_archives)
    with pytest.raises(KeyboardInterrupt):
        train(keras.callbacks.LambdaCallback(on_epoch_begin=interrupt))
    monkeypatch.setattr(names, "ARCHIVES", with_window)
    with shown():
        assert train()._trained.base_model == "rerank-en@2"
    assert "Resuming from the checkpoint at step 1." in capsys.readouterr().err
