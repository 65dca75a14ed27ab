"""A table of six columns at two sizes. RE2_ROWS sets the larger."""

import csv
import os
import random

import pytest

from tests.acceptance.usage import measure
from tests.records.tables import people, retyped

pytestmark = pytest.mark.acceptance

ROWS = int(os.environ.get("RE2_ROWS", "1000000"))


def run(rows, folder):
    with (folder / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    _, seconds, megabytes = measure("dedupe", folder / "in.csv", "-o", folder / "out.csv")
    with (folder / "out.csv").open(encoding="utf-8-sig") as file:
        return [row["cluster"] for row in csv.DictReader(file)], seconds, megabytes


@pytest.mark.parametrize("repeats", [False, True])
def test_time_and_memory_grow_about_linearly(repeats, tmp_path):
    """With `repeats`, a tenth of the rows are copies of one, and another tenth share a street."""
    times = []
    for count in (ROWS // 10, ROWS):
        tenth, chance = count // 10, random.Random(0)
        rows = people(count - tenth)
        if repeats:
            rows[tenth : 2 * tenth] = [rows[tenth]] * tenth
            rows[-tenth:] = [row | {"street": "1 Long Road"} for row in rows[-tenth:]]
        rows += [retyped(row, chance) for row in rows[:tenth]]
        clusters, seconds, megabytes = run(rows, tmp_path)
        found = sum(a == b for a, b in zip(clusters[:tenth], clusters[-tenth:], strict=True))
        assert found >= 0.99 * tenth
        assert len(set(clusters)) == pytest.approx(count - tenth - repeats * tenth, rel=0.002)
        times.append(seconds)
    assert times[1] <= 15 * times[0]
    assert megabytes < 6000
