"""A run that was interrupted in its second epoch, with its config file and its data."""

import logging
import shutil

import pytest

from re2_keras import Matcher
from re2_keras.config import resolve_config
from tests.released.stored import FORMAT1, expected, scores

RUN, EXPECTED = FORMAT1 / "training", expected("training")


def test_a_config_file_means_what_it_meant():
    stored = EXPECTED["config"]
    known = {name: set(part) if isinstance(part, dict) else True for name, part in stored.items()}
    assert resolve_config(RUN / "config.yaml").model_dump(include=known) == stored


def test_a_checkpoint_resumes_and_ends_where_its_run_would_have(tmp_path, capsys, caplog):
    caplog.set_level(logging.INFO, "re2_keras")
    matcher = Matcher.train(
        RUN / "train.tsv",
        validation=RUN / "dev.tsv",
        config=RUN / "config.yaml",
        checkpoints=shutil.copytree(RUN / "checkpoints", tmp_path / "checkpoints"),
    )
    said = capsys.readouterr().err + caplog.text
    assert f"Resuming from the checkpoint at step {EXPECTED['step']}." in said
    assert scores(matcher) == pytest.approx(EXPECTED["scores"], abs=1e-5)
