"""`kill -9` in the middle of a write leaves the earlier output whole."""

import random
import subprocess
import sys
import time

import pytest

from re2_keras import Matcher
from tests.toy import toy_rows, write_tsv

pytestmark = pytest.mark.acceptance

SAVING_FOR_EVER = """
import sys
from re2_keras import Matcher
matcher = Matcher.load(sys.argv[1])
while True:
    matcher.save(sys.argv[2])
"""


def kill_once_writing(command, folder, delay=0.0):
    earlier = set(folder.glob(".*.partial"))
    process = subprocess.Popen([sys.executable, *command])
    try:
        while not _has_begun(set(folder.glob(".*.partial")) - earlier):
            assert process.poll() is None, "it ended before it could be killed"
        time.sleep(delay)
    finally:
        process.kill()
        process.wait()


def _has_begun(drafts):
    try:
        return any(f.is_file() and f.stat().st_size for d in drafts for f in d.rglob("*"))
    except FileNotFoundError:
        return False


def test_a_killed_save(matcher, model_dir, tmp_path):
    matcher.save(tmp_path / "model")
    delays = random.Random(0)
    for _ in range(4):
        command = ["-c", SAVING_FOR_EVER, model_dir, tmp_path / "model"]
        kill_once_writing(command, tmp_path, delays.random() / 50)
        assert Matcher.load(tmp_path / "model").predict(toy_rows(3)) == matcher.predict(toy_rows(3))


def test_a_killed_prediction(model_dir, tmp_path):
    pairs, output = write_tsv(tmp_path / "pairs.tsv", toy_rows(200_000)), tmp_path / "out.csv"
    output.write_text("earlier")
    kill_once_writing(["-m", "re2_keras", "predict", model_dir, pairs, "-o", output], tmp_path)
    assert output.read_text() == "earlier"
