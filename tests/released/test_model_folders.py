"""Folders that `Matcher.save` wrote, and an archive of pretrained models."""

import numpy as np
import pytest

from re2_keras import Matcher
from tests.released.stored import FORMAT1, FORMAT2, PAIRS, assert_scores, expected

SCORES = expected(FORMAT1)["scores"] | {"esim/model": expected(FORMAT1 / "esim")["scores"]}


@pytest.mark.parametrize("folder", SCORES)
def test_a_stored_model_gives_the_same_scores(folder):
    assert_scores(Matcher.load(FORMAT1 / folder), SCORES[folder])


def test_a_fine_tuned_model_gives_the_same_answers_without_the_one_it_started_from():
    folder = FORMAT2 / "fine-tuned"
    matcher, stored = Matcher.load(folder / "model"), expected(folder)
    assert_scores(matcher, stored["scores"])
    assert [match.label for match in matcher.predict(PAIRS)] == stored["labels"]
    np.testing.assert_allclose(matcher.embed([a for a, _ in PAIRS]), stored["vectors"], atol=1e-5)


@pytest.mark.usefixtures("stored_archive")
def test_an_archives_models_give_the_same_scores():
    for head, scores in expected(FORMAT2 / "pretrained").items():
        assert_scores(Matcher.load(f"{head}-en@1"), scores)
