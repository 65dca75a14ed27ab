"""From 100,000 rows to 1,000,000."""

import json

import pytest

from tests.acceptance.usage import measure
from tests.toy import toy_rows, write_tsv

pytestmark = pytest.mark.acceptance

SIZES = (100_000, 1_000_000)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    def rows(count):
        return ((f"{a} {n}", f"{b} {n}", label) for n, (a, b, label) in enumerate(toy_rows(count)))

    folder = tmp_path_factory.mktemp("large")
    return {count: write_tsv(folder / f"{count}.tsv", rows(count)) for count in SIZES}


def test_check_grows_linearly(files):
    outputs, seconds, _ = zip(
        *(measure("check", files[size], "--json") for size in SIZES), strict=True
    )
    assert tuple(json.loads(output)["rows"] for output in outputs) == SIZES
    assert seconds[1] <= 12 * seconds[0]


def test_predict_grows_linearly_in_flat_memory(files, model_dir, tmp_path):
    output = tmp_path / "out.jsonl"
    runs = (measure("predict", model_dir, files[size], "-o", output) for size in SIZES)
    _, seconds, megabytes = zip(*runs, strict=True)
    with output.open() as lines:
        assert sum(1 for _ in lines) == SIZES[1]
    assert seconds[1] <= 12 * seconds[0]
    assert megabytes[1] <= 1.1 * megabytes[0]
