"""Models as earlier code saved them, with the scores that it gave. Never regenerate these."""

import json
from pathlib import Path

import pytest

from re2_keras import Matcher

FOLDER = Path(__file__).parent / "data" / "format1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("task", EXPECTED["scores"])
def test_a_stored_model_gives_the_same_scores(task):
    scores = [match.score for match in Matcher.load(FOLDER / task).predict(EXPECTED["pairs"])]
    assert scores == pytest.approx(EXPECTED["scores"][task], abs=1e-5)
