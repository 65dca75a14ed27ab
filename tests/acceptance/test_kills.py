"""`kill -9` in the middle of a write leaves the earlier output whole."""

import random
import subprocess
import sys
import time

import pytest

from re2_keras import Index, Matcher
from tests.search.models import FAQ, small_model
from tests.toy import toy_rows, write_tsv

pytestmark = pytest.mark.acceptance

SAVING_FOR_EVER = """
import sys
import re2_keras
loaded = getattr(re2_keras, sys.argv[1]).load(sys.argv[2])
while True:
    loaded.save(sys.argv[3])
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
        command = ["-c", SAVING_FOR_EVER, "Matcher", model_dir, tmp_path / "model"]
        kill_once_writing(command, tmp_path, delays.random() / 50)
        assert Matcher.load(tmp_path / "model").predict(toy_rows(3)) == matcher.predict(toy_rows(3))


def test_a_killed_prediction(model_dir, tmp_path):
    pairs, output = write_tsv(tmp_path / "pairs.tsv", toy_rows(200_000)), tmp_path / "out.csv"
    output.write_text("earlier")
    kill_once_writing(["-m", "re2_keras", "predict", model_dir, pairs, "-o", output], tmp_path)
    assert output.read_text() == "earlier"


def test_a_killed_index_is_the_earlier_or_the_new_one(tmp_path):
    earlier, new = (Index.build(rows, model=Matcher(small_model())) for rows in (FAQ, FAQ[:5]))
    new.save(tmp_path / "new")
    delays = random.Random(0)
    for _ in range(8):
        earlier.save(tmp_path / "index")
        command = ["-c", SAVING_FOR_EVER, "Index", tmp_path / "new", tmp_path / "index"]
        kill_once_writing(command, tmp_path, delays.random() / 100)
        found = Index.load(tmp_path / "index").search("my card")
        assert found in (earlier.search("my card"), new.search("my card"))


def test_a_killed_dedupe_leaves_the_earlier_output(tmp_path):
    Matcher(small_model()).save(tmp_path / "model")
    (tmp_path / "in.txt").write_text("".join(f"ticket {n % 50}\n" for n in range(100_000)))
    (output := tmp_path / "out.csv").write_text("earlier")
    flags = [tmp_path / "in.txt", "--model", tmp_path / "model", "-o", output]
    kill_once_writing(["-m", "re2_keras", "dedupe", *flags], tmp_path)
    assert output.read_text() == "earlier"
