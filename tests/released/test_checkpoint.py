"""Runs that were interrupted in their second epoch, with their config files and their data."""

import logging
import shutil

import pytest

from re2_keras import Matcher
from re2_keras.config import resolve_config
from tests.released.stored import FORMAT1, FORMAT2, assert_has, assert_scores, expected

pytestmark = pytest.mark.parametrize(
    "run", [FORMAT1 / "training", FORMAT2 / "training"], ids=["from scratch", "fine-tuning"]
)


def test_a_config_file_means_what_it_meant(run):
    config = resolve_config(run / "config.yaml")
    assert_has(config.model_dump(mode="json"), expected(run)["config"])


@pytest.mark.usefixtures("stored_archive")
def test_a_checkpoint_resumes_and_ends_where_its_run_would_have(run, tmp_path, capsys, caplog):
    caplog.set_level(logging.INFO, "re2_keras")
    matcher = Matcher.train(
        run / "train.tsv",
        validation=run / "dev.tsv",
        config=run / "config.yaml",
        checkpoints=shutil.copytree(run / "checkpoints", tmp_path / "checkpoints"),
    )
    said = capsys.readouterr().err + caplog.text
    assert f"Resuming from the checkpoint at step {expected(run)['step']}." in said
    assert_scores(matcher, expected(run)["scores"])
    assert matcher._trained.history[-1].epoch == 2
