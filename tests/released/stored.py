"""What the first release wrote, with the answers that it gave. Never regenerate these files."""

import json
from pathlib import Path

FORMAT1 = Path(__file__).parents[1] / "data" / "format1"
MOUNT = "/srv/re2"  # the folder that the stored pipeline's paths name


def expected(folder=""):
    return json.loads((FORMAT1 / folder / "expected.json").read_text("utf-8"))


def scores(scorer):
    """Of a `Matcher` or a `Client`, for the pairs that every stored score is of."""
    return [match.score for match in scorer.predict(expected()["pairs"])]
