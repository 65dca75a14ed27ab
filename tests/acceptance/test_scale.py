"""From 100,000 rows to 1,000,000."""

import json
import subprocess
import sys

import pytest

from tests.toy import toy_rows, write_tsv

pytestmark = pytest.mark.acceptance

SIZES = (100_000, 1_000_000)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    def rows(count):
        return ((f"{a} {n}", f"{b} {n}", label) for n, (a, b, label) in enumerate(toy_rows(count)))

    folder = tmp_path_factory.mktemp("large")
    return {count: write_tsv(folder / f"{count}.tsv", rows(count)) for count in SIZES}


def measure(*arguments):
    """Returns the output, the processor's seconds (which other work cannot inflate) and peak MB."""
    command = [sys.executable, "-m", "re2_keras", *arguments]
    # Through a small parent, since a child starts with its parent's memory on its account.
    parent = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
    peak = "import atexit, resource; atexit.register(lambda: print(*resource.getrusage(-1)[:3])); "
    *output, usage = subprocess.check_output(
        [sys.executable, "-c", peak + parent, *command]
    ).splitlines()
    user, system, kilobytes = map(float, usage.split())
    print(f"re2 {arguments[0]}: {user + system:.1f} s, {kilobytes / 1024:.0f} MB")
    return b"".join(output), user + system, kilobytes / 1024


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
