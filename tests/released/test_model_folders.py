"""Folders that `Matcher.save` wrote."""

import pytest

from re2_keras import Matcher
from tests.released.stored import FORMAT1, expected, scores

SCORES = expected()["scores"] | {"esim/model": expected("esim")["scores"]}


@pytest.mark.parametrize("folder", SCORES)
def test_a_stored_model_gives_the_same_scores(folder):
    assert scores(Matcher.load(FORMAT1 / folder)) == pytest.approx(SCORES[folder], abs=1e-5)
